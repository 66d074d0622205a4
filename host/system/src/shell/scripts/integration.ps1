# lockpane's integration for PowerShell 7. Dot-source it anywhere in $PROFILE.
# It marks prompts and commands (OSC 133) and reports the folder (OSC 7) and the shell (OSC 9001).
# It does nothing in a script, in another terminal, a second time or in a restricted language mode.

if ($ExecutionContext.SessionState.LanguageMode -eq 'FullLanguage' -and
    (Test-Path Function:PSConsoleHostReadLine) -and -not (Test-Path Variable:__lockpane) -and
    "$env:TERM_PROGRAM" -in '', 'lockpane' -and "$env:TERM" -notin 'dumb', 'linux') {

    $global:__lockpane = @{ Ran = $false; LastError = $null; LastExitCode = $null }

    function global:__lockpane_prompt {
        $succeeded = $global:?
        $marks = ''
        if ($PWD.Provider.Name -eq 'FileSystem') {
            # Set-Location does not move the process, and a typed line is judged in the process's folder.
            if ([IO.Directory]::Exists($PWD.ProviderPath)) { [Environment]::CurrentDirectory = $PWD.ProviderPath }
            $parts = foreach ($part in $PWD.ProviderPath.Split([IO.Path]::DirectorySeparatorChar)) {
                [Uri]::EscapeDataString($part)
            }
            $marks += "`e]7;file://$([Net.Dns]::GetHostName())/$(($parts -join '/').TrimStart('/'))`a"
        }
        if ($__lockpane.Ran) {
            $__lockpane.Ran = $false
            # Only programs set LASTEXITCODE, so after a failed cmdlet it still holds an earlier program's code.
            $code = $ExecutionContext.SessionState.PSVariable.GetValue('global:LASTEXITCODE')
            $raised = $global:Error.Count -and -not [object]::ReferenceEquals($global:Error[0], $__lockpane.LastError)
            if ($succeeded) {
                $code = 0
            } elseif (-not $code -or ($raised -and $code -eq $__lockpane.LastExitCode)) {
                $code = 1
            }
            $marks += "`e]133;D;$code;aid=$PID`a"
        }
        [Console]::Write("$marks`e]9001;ShellType;pwsh;$($PSVersionTable.PSVersion)`a`e]133;A;aid=$PID`a")

        # An ignored error is the one way to make $? false again for the user's prompt.
        if (-not $succeeded) { Write-Error 'failed' -ErrorAction Ignore }
        $text = @(& $function:prompt)
        "$(if ($text.Count -and "$($text[0])") { $text[0] } else { 'PS>' })`e]133;B;aid=$PID`a"
    }

    # Profiles and commands change PATH, and install programs. Only one that is installed gets its wrapper.
    function global:__lockpane_keep_wrappers_first {
        $wrappers = $env:LOCKPANE_LAUNCHERS.Split(':')
        $rest = @("$env:PATH".Split(':') | Where-Object { $_ -cnotin $wrappers })
        $first = @(foreach ($wrapper in $wrappers) {
            $name = [IO.Path]::GetFileName($wrapper)
            foreach ($folder in $rest) { if ([IO.File]::Exists("$folder/$name")) { $wrapper; break } }
        })
        $env:PATH = ($first + $rest) -join ':'
    }

    function global:__lockpane_read_line {
        $line = & $function:PSConsoleHostReadLine
        if ($env:LOCKPANE_LAUNCHERS) { __lockpane_keep_wrappers_first }
        if (-not [string]::IsNullOrWhiteSpace($line)) {
            $__lockpane.Ran = $true
            $__lockpane.LastError = if ($global:Error.Count) { $global:Error[0] }
            $__lockpane.LastExitCode = $ExecutionContext.SessionState.PSVariable.GetValue('global:LASTEXITCODE')
            [Console]::Write("`e]133;C;aid=$PID;cmdline_url=$([Uri]::EscapeDataString($line))`a")
        }
        $line
    }

    # An alias outranks a function, so both functions stay the user's to redefine at any time.
    Set-Alias -Scope Global prompt __lockpane_prompt
    Set-Alias -Scope Global PSConsoleHostReadLine __lockpane_read_line
}
