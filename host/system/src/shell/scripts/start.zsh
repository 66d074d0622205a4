# lockpane starts zsh with this file as its .zshenv. It puts ZDOTDIR back, so that zsh reads the user's other files.

# From this file's own name, since zsh 5.9 garbles some non-ASCII values of ZDOTDIR once it has used them.
typeset __lockpane_script="${${(%):-%x}:h}/integration.zsh"
if (( ${+LOCKPANE_ZSH_ZDOTDIR} )); then
    ZDOTDIR="$LOCKPANE_ZSH_ZDOTDIR"
else
    unset ZDOTDIR
fi
if (( ${+LOCKPANE_ZSH_NO_RCS} )); then
    unsetopt rcs
fi
unset LOCKPANE_ZSH_ZDOTDIR LOCKPANE_ZSH_NO_RCS

# Ahead of the user's files, so that their aliases and options cannot change how it is parsed.
source "$__lockpane_script"
unset __lockpane_script

if [[ -o rcs && -r "${ZDOTDIR-$HOME}/.zshenv" ]]; then
    source "${ZDOTDIR-$HOME}/.zshenv"
fi
