# lockpane's integration for zsh. Source it anywhere in ~/.zshrc.
# It marks prompts and commands (OSC 133) and reports the folder (OSC 7) and the shell (OSC 9001).
# It does nothing in a script, in another terminal or a second time.

if [[ -o interactive && -z "${__lockpane_aid-}" && "${TERM_PROGRAM:-lockpane}" == lockpane &&
    "${TERM:-dumb}" != (dumb|linux) ]] && { true >/dev/tty } 2>/dev/null; then

    typeset -g __lockpane_aid="aid=$$" __lockpane_ran= __lockpane_entry=
    typeset -g __lockpane_start=$'%{\e]133;A;'"$__lockpane_aid"$'\a%}'
    typeset -g __lockpane_continue=$'%{\e]133;A;k=s;'"$__lockpane_aid"$'\a%}'
    typeset -g __lockpane_input=$'%{\e]133;B;'"$__lockpane_aid"$'\a%}'
    typeset -g __lockpane_end=$'%{\e]133;D;%?;'"$__lockpane_aid"$'\a%}'
    typeset -g __lockpane_default_eol='%B%S%#%s%b'

    # Percent-encodes $1 into REPLY.
    __lockpane_encode() {
        builtin emulate -L zsh -o extended_glob -o no_multibyte
        local MATCH MBEGIN MEND
        REPLY=${1//(#m)[^-a-zA-Z0-9_.~\/]/%${(l:2::0:)$(( [##16] #MATCH & 255 ))}}
    }

    # Also a chpwd hook, where the output may be redirected and a subshell's folder is of no interest.
    __lockpane_report_folder() {
        builtin emulate -L zsh
        (( ZSH_SUBSHELL )) && return 0
        local REPLY
        __lockpane_encode "$PWD"
        builtin print -rn -- $'\e]7;file://'"$HOST$REPLY"$'\a' >/dev/tty
    }

    # The prompts hold marks only while they are showing, so commands and the user's hooks see their own.
    __lockpane_unmark_prompts() {
        builtin emulate -L zsh
        PS1=${${PS1//$__lockpane_start}//$__lockpane_input}
        PS2=${${PS2//$__lockpane_continue}//$__lockpane_input}
    }

    # Hooks added since the last time may have displaced ours.
    __lockpane_arrange_hooks() {
        builtin emulate -L zsh
        typeset -ga precmd_functions preexec_functions chpwd_functions
        precmd_functions=(__lockpane_before_hooks ${precmd_functions:#__lockpane_*} __lockpane_after_hooks)
        preexec_functions=(${preexec_functions:#__lockpane_*} __lockpane_preexec)
        chpwd_functions=(${chpwd_functions:#__lockpane_*} __lockpane_report_folder)
    }

    __lockpane_preexec() {
        builtin emulate -L zsh
        local REPLY
        __lockpane_arrange_hooks
        __lockpane_unmark_prompts
        # zsh prints its sign for an unended line before any hook runs. The end mark goes inside that sign, so that
        # neither it nor the output of `precmd` counts as the command's.
        typeset -g +x PROMPT_EOL_MARK=$__lockpane_end${${PROMPT_EOL_MARK-$__lockpane_default_eol}//$__lockpane_end}
        __lockpane_ran=1
        __lockpane_encode "${1:-$3}"
        builtin print -rn -- $'\e]133;C;'"$__lockpane_aid;cmdline_url=$REPLY"$'\a' >/dev/tty
    }

    __lockpane_before_hooks() {
        local -i code=$?
        builtin emulate -L zsh
        __lockpane_unmark_prompts
        if [[ -z $__lockpane_ran ]]; then
            # A line that entered the history and failed without running had a syntax error.
            if (( code && code != 130 && HISTCMD != __lockpane_entry )); then
                builtin print -rn -- $'\e]133;D;'"$code;err=syntax;$__lockpane_aid"$'\a' >/dev/tty
            fi
            return 0
        fi
        __lockpane_ran=
        if [[ ! -o prompt_sp || ! -o prompt_cr || $PROMPT_EOL_MARK != *$__lockpane_end* ]]; then
            builtin print -rn -- $'\e]133;D;'"$code;$__lockpane_aid"$'\a' >/dev/tty
        fi
        PROMPT_EOL_MARK=${PROMPT_EOL_MARK//$__lockpane_end}
        if [[ $PROMPT_EOL_MARK == $__lockpane_default_eol ]]; then unset PROMPT_EOL_MARK; fi
    }

    # Start-up files and commands change PATH, and install programs. Only one that is installed gets its wrapper.
    __lockpane_keep_wrappers_first() {
        builtin emulate -L zsh
        local -a wrappers first rest found
        local wrapper
        wrappers=(${(s.:.)LOCKPANE_LAUNCHERS})
        rest=("${(@)path:|wrappers}")
        for wrapper in $wrappers; do
            found=(${^rest}/${wrapper:t}(N-*))
            (( $#found )) && first+=($wrapper)
        done
        first+=("${(@)rest}")
        [[ ${(j.:.)first} == "$PATH" || ${(t)PATH} == *readonly* ]] || path=("${(@)first}")
    }

    __lockpane_after_hooks() {
        builtin emulate -L zsh
        [[ -z $LOCKPANE_LAUNCHERS ]] || __lockpane_keep_wrappers_first
        __lockpane_entry=$HISTCMD
        __lockpane_arrange_hooks
        __lockpane_report_folder
        builtin print -rn -- $'\e]9001;ShellType;zsh;'"$ZSH_VERSION"$'\a' >/dev/tty
        if [[ -o prompt_percent ]]; then
            __lockpane_unmark_prompts
            PS1=$__lockpane_start$PS1$__lockpane_input
            PS2=$__lockpane_continue$PS2$__lockpane_input
        else
            builtin print -rn -- $'\e]133;A;'"$__lockpane_aid"$'\a' >/dev/tty
        fi
    }

    # The command may have emptied the list of hooks, or added one that rebuilt the prompt after ours.
    __lockpane_check_prompt() {
        builtin emulate -L zsh
        [[ $CONTEXT == start && -o prompt_percent && $PS1 != *$__lockpane_start* ]] || return 0
        if [[ -n $__lockpane_ran ]]; then
            __lockpane_ran=
            PROMPT_EOL_MARK=${PROMPT_EOL_MARK//$__lockpane_end}
        fi
        __lockpane_after_hooks
        builtin zle .reset-prompt
    }

    __lockpane_first_prompt() {
        builtin emulate -L zsh
        __lockpane_after_hooks
        if [[ -o zle ]]; then
            builtin autoload -Uz add-zle-hook-widget
            add-zle-hook-widget line-init __lockpane_check_prompt 2>/dev/null
        fi
    }

    # A scheduled command runs just before the first prompt, whatever the start-up files do to the lists of hooks.
    builtin zmodload zsh/sched && builtin sched +0 __lockpane_first_prompt
fi
