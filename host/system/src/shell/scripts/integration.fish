# lockpane's integration for fish 3 and 4. Source it at the end of config.fish.
# It marks prompts and commands (OSC 133) and reports the folder (OSC 7) and the shell (OSC 9001).
# It does nothing in a script, in another terminal or a second time.

if status is-interactive
    and not set -q __lockpane_aid
    and contains -- "$TERM_PROGRAM" '' lockpane
    and not contains -- "$TERM" '' dumb linux

    set -g __lockpane_aid aid=$fish_pid

    function __lockpane_report_folder --on-variable PWD
        status is-command-substitution
        or printf '\e]7;file://%s%s\a' $hostname (string escape --style=url -- $PWD)
    end

    function __lockpane_report --on-event fish_prompt
        __lockpane_report_folder
        printf '\e]9001;ShellType;fish;%s\a' $version
    end

    # Start-up files and commands change PATH, and install programs. Only one that is installed gets its wrapper.
    function __lockpane_keep_wrappers_first --on-event fish_prompt --on-event fish_preexec
        test -n "$LOCKPANE_LAUNCHERS"; or return 0
        set -l wrappers (string split : -- $LOCKPANE_LAUNCHERS)
        set -l first
        set -l rest
        for folder in $PATH
            contains -- $folder $wrappers; or set -a rest $folder
        end
        for wrapper in $wrappers
            for file in $rest/(string replace -r '.*/' '' -- $wrapper)
                test -f $file; and test -x $file; and set -a first $wrapper; and break
            end
        end
        set -a first $rest
        set -l before $PATH
        test "$first" = "$before"; or set -gx PATH $first
    end

    # fish 4 writes the marks itself, unless that feature is off. The test gives 1 for off and 2 for no such feature.
    status test-feature mark-prompt
    if test $status = 1; or string match -q '3.*' -- $version
        function __lockpane_prompt_is_wrapped
            functions --details --verbose fish_prompt | string match -q 'The prompt with lockpane marks'
        end

        function __lockpane_wrap_prompt --on-event fish_prompt
            functions -q fish_prompt; and not __lockpane_prompt_is_wrapped; or return 0
            functions --erase __lockpane_user_prompt
            functions --copy fish_prompt __lockpane_user_prompt
            function fish_prompt --description 'The prompt with lockpane marks'
                # First, while $status and $pipestatus are the command's.
                set -l lines (__lockpane_user_prompt $argv)
                set -q lines[1]; or set lines ''
                set lines[1] \e"]133;A;$__lockpane_aid"\a"$lines[1]"
                set lines[-1] "$lines[-1]"\e"]133;B;$__lockpane_aid"\a
                printf '%s\n' $lines
            end
        end

        function __lockpane_preexec --on-event fish_preexec
            # Commands see the user's own prompt, so one that wraps it, as a virtual environment does, cannot loop.
            if __lockpane_prompt_is_wrapped
                functions --erase fish_prompt
                functions --copy __lockpane_user_prompt fish_prompt
            end
            printf '\e]133;C;%s;cmdline_url=%s\a' $__lockpane_aid (string escape --style=url -- $argv[1])
        end

        function __lockpane_postexec --on-event fish_postexec
            printf '\e]133;D;%s;%s\a' $status $__lockpane_aid
        end
    end
end
