# lockpane's integration for bash 3.2 and later. Source it at the end of ~/.bashrc.
# It marks prompts and commands (OSC 133) and reports the folder (OSC 7) and the shell (OSC 9001).
# It does nothing in a script, in another terminal, a second time, or where PROMPT_COMMAND is read-only.
# shellcheck shell=bash disable=SC2016

if [[ $- == *i* && -t 1 && -z ${__lockpane_aid-} && ${TERM_PROGRAM:-lockpane} == lockpane &&
    ${TERM:-dumb} != dumb && $TERM != linux ]] && (builtin unset PROMPT_COMMAND) 2>/dev/null; then

    __lockpane_aid="aid=$$"
    __lockpane_has_ps0=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404))
    __lockpane_has_hook_array=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501))

    # Entries for PROMPT_COMMAND. The first hands on $? and $_; its `&&` keeps a failure from the ERR trap.
    # bash-preexec takes whatever runs after its own hook for the user's command, unless its output is redirected.
    __lockpane_first='__lockpane_before_hooks "$_" && __lockpane_pass "$_"'
    __lockpane_last='{ __lockpane_after_hooks; } >/dev/null'
    __lockpane_once='__lockpane_wrap_trap "$(builtin trap -p DEBUG)"'

    # Parts of prompts. The arithmetic prints nothing, and notes the history number that the next line will get.
    __lockpane_start='\[\e]133;A;'$__lockpane_aid'\a\]'
    __lockpane_continue='\[\e]133;A;k=s;'$__lockpane_aid'\a\]'
    __lockpane_input='\[\e]133;B;'$__lockpane_aid'\a\]'
    __lockpane_note_entry='${__lockpane_aid:0:0*(__lockpane_entry=\!)}'
    __lockpane_output='\e]133;C;'$__lockpane_aid'\a'
    __lockpane_output_with_line='${__lockpane_aid:0:0*(__lockpane_open=1)}$(__lockpane_mark_output)'
    # If the command removed our hooks, it is still open when the prompt is drawn, and the prompt ends it.
    __lockpane_end_if_open='\[${__lockpane_if[__lockpane_open]+\e]133;D;$?;'$__lockpane_aid'\a}\]'
    __lockpane_end_if_open+='${__lockpane_aid:0:(__lockpane_open=0)}'

    # Arrays, which `set -a` cannot export when a prompt sets them.
    __lockpane_entry=(0) __lockpane_open=(0) __lockpane_if=([1]=true)
    __lockpane_arranged='' __lockpane_reported='' __lockpane_at_prompt='' __lockpane_ran='' __lockpane_count=''
    __lockpane_pwd='' __lockpane_pwd_url='' __lockpane_url='' __lockpane_has_history=''

    __lockpane_pass() { return 0; }

    # Percent-encodes $1 into __lockpane_url, in one pass for each distinct byte that needs it.
    __lockpane_encode() {
        local LC_ALL=C left byte code
        __lockpane_url=${1//\%/%25}
        left=${1//[-a-zA-Z0-9_.~%\/]/}
        while [[ $left ]]; do
            byte=${left:0:1}
            left=${left:1}
            left=${left//"$byte"/}
            builtin printf -v code %d "'$byte"
            builtin printf -v code %%%02X $((code & 255))
            __lockpane_url=${__lockpane_url//"$byte"/$code}
        done
    }

    # The line comes from the history in memory. If that did not just gain it (ignorespace, ignoredups, history off),
    # the last entry is some other command, so none is sent and the terminal reads the line from its screen.
    __lockpane_mark_output() {
        local entry='' number line=''
        if [[ $__lockpane_has_history ]]; then
            entry=$(HISTTIMEFORMAT='' builtin history 1)
        fi
        entry=${entry#"${entry%%[0-9]*}"}
        number=${entry%%[!0-9]*}
        if [[ $number == "${__lockpane_entry[0]}" ]]; then
            __lockpane_encode "${entry:${#number}+2}"
            line=";cmdline_url=$__lockpane_url"
        fi
        builtin printf '\e]133;C;%s%s\a' "$__lockpane_aid" "$line"
    } 2>/dev/null

    # Before bash 4.4 there is no PS0, and the DEBUG trap tells when a command starts.
    __lockpane_debug() {
        local status=$?
        if [[ $__lockpane_at_prompt && -z ${COMP_LINE-}${READLINE_LINE+bound} ]]; then
            __lockpane_at_prompt='' __lockpane_ran=1
            __lockpane_mark_output >/dev/tty
        fi
        return $status
    } 2>/dev/null

    # Hides our hooks from the user's DEBUG trap, which would take them for a command. $1 is from `trap -p`.
    __lockpane_wrap_trap() {
        local action ours=''
        builtin eval "builtin set -- $1"
        action=${3-}
        ((__lockpane_has_ps0)) || ours='__lockpane_debug "$_" && __lockpane_pass "$_"; '
        if [[ $action$ours && $action != *__lockpane_* ]]; then
            [[ $action ]] || action='__lockpane_pass "$_"'
            # Other tools read the trap back as one line, so it gains a line only to end a comment.
            [[ $action != *#* ]] || action=$action$'\n'
            builtin trap -- "case \${FUNCNAME[*]-}\$BASH_COMMAND in *__lockpane_*) ;; *) $ours$action ;; esac" DEBUG
        fi
    }
    builtin declare -ft __lockpane_wrap_trap # Or bash puts the old trap back when the function returns.

    # Ends the command, if one ran, with the status $1 if that is known.
    __lockpane_report() {
        local count='\#'
        if ((__lockpane_has_ps0)); then
            count=${count@P}
            [[ ${__lockpane_count:-$count} == "$count" ]] || __lockpane_ran=1
            __lockpane_count=$count
        fi
        if [[ ${PWD-} != "$__lockpane_pwd" ]]; then
            __lockpane_encode "${PWD-}"
            __lockpane_pwd=${PWD-} __lockpane_pwd_url=$__lockpane_url
        fi
        builtin printf '\e]7;file://%s%s\a' "${HOSTNAME-}" "$__lockpane_pwd_url"
        if [[ $__lockpane_ran ]]; then
            builtin printf '\e]133;D%s;%s\a' "${1:+;$1}" "$__lockpane_aid"
        elif [[ $1 == 2 || $1 == 258 ]]; then
            # The status of a syntax error. If it is only left over, the line was empty and the terminal ignores this.
            builtin printf '\e]133;D;2;err=syntax;%s\a' "$__lockpane_aid"
        fi
        builtin printf '\e]9001;ShellType;bash;%s\a' "$BASH_VERSION"
        __lockpane_ran='' __lockpane_at_prompt='' __lockpane_reported=1 __lockpane_open=(0)
    } >/dev/tty

    __lockpane_before_hooks() {
        local status=$?
        # If a hook was just put ahead of this one, $? is that hook's.
        if [[ ${PROMPT_COMMAND-} == "$__lockpane_first"* ]]; then
            __lockpane_report $status
        fi
        return $status
    } 2>/dev/null

    __lockpane_after_hooks() {
        local status=$?
        # Only as an element of the array does this hook get the command's own status.
        ((__lockpane_has_hook_array)) || status=
        [[ $__lockpane_reported ]] || __lockpane_report "$status"
        [[ ${PROMPT_COMMAND[*]-} == "$__lockpane_arranged" ]] || __lockpane_arrange_hooks
        __lockpane_mark_prompts
        [[ -z ${LOCKPANE_LAUNCHERS-} ]] || __lockpane_keep_wrappers_first
        __lockpane_reported='' __lockpane_at_prompt=1 __lockpane_has_history=''
        # Without cmdhist, the lines of one command are separate entries.
        if [[ -o history ]] && builtin shopt -q cmdhist; then __lockpane_has_history=1; fi
        # Exported, these would take marks and calls of missing functions to child shells.
        builtin export -n PS0 PS1 PS2 PROMPT_COMMAND "${!__lockpane_@}"
    } 2>/dev/null

    # Start-up files and commands change PATH, and install programs. Only one that is installed gets its wrapper.
    __lockpane_keep_wrappers_first() {
        local left=$LOCKPANE_LAUNCHERS: rest=:${PATH-}: first='' wrapper folders
        while [[ $left ]]; do
            wrapper=${left%%:*} left=${left#*:}
            while [[ $rest == *":$wrapper:"* ]]; do rest=${rest/":$wrapper:"/:}; done
            folders=${rest#:}
            while [[ $folders && ! (-f ${folders%%:*}/${wrapper##*/} && -x ${folders%%:*}/${wrapper##*/}) ]]; do
                folders=${folders#*:}
            done
            first=$first${folders:+$wrapper:}
        done
        rest=$first${rest#:}
        # An assignment empties the table of commands, and would end this hook if PATH were read-only.
        if [[ ${rest%:} != "${PATH-}" ]] && (builtin unset PATH); then PATH=${rest%:}; fi
    }

    # Runs after the user's hooks at every prompt, since they may have rebuilt or added to the prompts.
    __lockpane_mark_prompts() {
        local first=${PS1-} second=${PS2-} zeroth=${PS0-} mark note='' output=$__lockpane_output
        for mark in "$__lockpane_start" "$__lockpane_continue" "$__lockpane_input" "$__lockpane_note_entry" \
            "$__lockpane_output" "$__lockpane_output_with_line" "$__lockpane_end_if_open"; do
            first=${first//"$mark"/} second=${second//"$mark"/} zeroth=${zeroth//"$mark"/}
        done
        if builtin shopt -q promptvars; then
            note=$__lockpane_end_if_open$__lockpane_note_entry output=$__lockpane_output_with_line
        fi
        PS1=$note$__lockpane_start$first$__lockpane_input
        PS2=$__lockpane_continue$second$__lockpane_input
        if ((__lockpane_has_ps0)); then PS0=$zeroth$output; fi
    }

    # Puts our hooks on both sides of the user's, whose first element stays the first, so that assigning to
    # PROMPT_COMMAND still replaces it. $1, if given, runs at the next prompt only.
    __lockpane_arrange_hooks() {
        local hook own hooks=() newline=$'\n' first=$__lockpane_first
        for hook in "${PROMPT_COMMAND[@]-}"; do
            [[ $hook == "$__lockpane_last" && ${#hooks[@]} != 0 ]] && continue
            for own in "$__lockpane_once" "$__lockpane_last" "$__lockpane_first"; do
                hook=${hook//"$own$newline"/}
                hook=${hook//"$own;"/}
                hook=${hook%"$newline$own"}
                [[ $hook == "$own" ]] && hook=
                hook=${hook//"$own"/:}
            done
            hooks[${#hooks[@]}]=$hook
        done
        hook=${hooks[0]}
        # Anything ahead of the user's hook resets PIPESTATUS. Where that is read and the last hook can do the whole
        # job, it does, at the price of the hook's output counting as the command's.
        if ((__lockpane_has_hook_array)) && [[ $hook ]] &&
            [[ $hook$(builtin declare -f -- "${hook%%[ ;$'\n']*}") == *PIPESTATUS* ]]; then
            first=
        fi
        first=$first${first:+${1:+$newline}}${1-}
        hook=$first${first:+${hook:+$newline}}$hook
        if ((__lockpane_has_hook_array)); then
            PROMPT_COMMAND=("$hook" "${hooks[@]:1}" "$__lockpane_last")
        else
            PROMPT_COMMAND[0]=$hook$newline$__lockpane_last
        fi
        __lockpane_arranged=${1:+never}${PROMPT_COMMAND[*]}
    }

    # The DEBUG trap is hidden from a file that is being sourced, so it is wrapped at the first prompt.
    __lockpane_arrange_hooks "$__lockpane_once"
fi
