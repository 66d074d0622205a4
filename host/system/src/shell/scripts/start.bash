# lockpane starts bash with this file. It undoes the means by which it was reached, reads the files that bash would
# have read, and loads the integration. It has no functions, so that the user's `declare` makes globals.
# shellcheck shell=bash disable=SC1090,SC1091

__lockpane_route=${LOCKPANE_BASH_ROUTE-bashrc}
__lockpane_file=
case $__lockpane_route in
bashrc) __lockpane_file=~/.bashrc ;;
rcfile)
    case $LOCKPANE_BASH_VALUE in
    \~/*) __lockpane_file=~/${LOCKPANE_BASH_VALUE#*/} ;;
    /*) __lockpane_file=$LOCKPANE_BASH_VALUE ;;
    *) __lockpane_file=./$LOCKPANE_BASH_VALUE ;;
    esac
    ;;
prompt)
    unset PROMPT_COMMAND
    [[ ${LOCKPANE_BASH_VALUE+set} ]] && export PROMPT_COMMAND=$LOCKPANE_BASH_VALUE
    ;;
posix)
    unset ENV
    [[ ${LOCKPANE_BASH_VALUE+set} ]] && export ENV=$LOCKPANE_BASH_VALUE
    # Leaving POSIX mode does not undo all that starting in it did.
    set +o posix
    shopt -u inherit_errexit 2>/dev/null
    [[ ${HISTFILE-} == ~/.sh_history && $(declare -p HISTFILE) != 'declare -x'* ]] && HISTFILE=~/.bash_history
    [[ ${MAILCHECK-} == 600 ]] && MAILCHECK=60
    ;;
esac
unset LOCKPANE_BASH_START LOCKPANE_BASH_ROUTE LOCKPANE_BASH_VALUE

if [[ $__lockpane_route == posix || $__lockpane_route == profile ]]; then
    [[ -r /etc/profile ]] && builtin source /etc/profile
    for __lockpane_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        [[ -r $__lockpane_file ]] && break
    done
fi
if [[ -r $__lockpane_file ]]; then
    builtin source "$__lockpane_file"
fi

builtin source "${BASH_SOURCE[0]%/*}/integration.bash"

if [[ $__lockpane_route == prompt ]]; then
    # This file ran in place of the hooks for the first prompt.
    for __lockpane_file in ${PROMPT_COMMAND[@]+"${PROMPT_COMMAND[@]}"}; do
        builtin eval "$__lockpane_file"
    done
fi
builtin unset __lockpane_route __lockpane_file
