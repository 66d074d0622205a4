use super::*;

/// Each process is a command line, with its executable after ` => ` if that matters.
fn agent_of(job: &[&str]) -> Option<String> {
    let parts = job.iter().map(|process| process.split_once(" => ").unwrap_or((process, "")));
    let job: Vec<_> = parts.map(|(line, executable)| (shell_words::split(line).unwrap(), executable)).collect();
    let found = Catalog::bundled().identify(job.iter().map(|(argv, executable)| Process { argv, executable }));
    found.map(|profile| profile.name.clone())
}

#[test]
fn an_agent_is_found_however_it_was_launched() {
    let cases = [
        ("claude", "claude"),
        ("/usr/local/bin/codex --model x", "codex"),
        ("'/opt/my tools/claude'", "claude"),
        ("Claude.EXE", "claude"),
        ("node /usr/bin/gemini", "gemini"),
        ("node --max-old-space-size=12051 --no-warnings /p/node_modules/.bin/gemini", "gemini"),
        ("node -r ./hook.js --import tsx /p/bin/copilot", "copilot"),
        ("node /p/node_modules/@anthropic-ai/claude-code/cli.js", "claude"),
        ("node /p/node_modules/.pnpm/x@1/node_modules/@github/copilot/npm-loader.js", "copilot"),
        ("nodejs bin/codex.js", "codex"),
        ("bun run --bun /p/opencode", "opencode"),
        ("bun x opencode-ai@latest", "opencode"),
        ("deno run -A npm:@google/gemini-cli@0.72.0", "gemini"),
        ("python3.13 -u -X utf8 /home/a/.local/bin/kimi", "kimi"),
        ("python -m hermes", "hermes"),
        ("/bin/sh /tmp/bin/claude --resume 1", "claude"),
        ("bash -e -o pipefail ./codex", "codex"),
        ("perl -w /usr/bin/amp", "amp"),
        ("npx -y @openai/codex@0.177.3", "codex"),
        ("npx -p @anthropic-ai/claude-code claude", "claude"),
        ("node /usr/bin/npx @google/gemini-cli", "gemini"),
        ("'npm exec @github/copilot' '' ''", "copilot"),
        ("pnpm dlx @qwen-code/qwen-code", "qwen"),
        ("bunx opencode-ai", "opencode"),
        ("uvx --python 3.13 kimi-cli==1.2", "kimi"),
        ("uv tool run --from hermes-agent hermes", "hermes"),
        ("env -i -u TERM A=1 B=codex claude", "claude"),
        ("sh -c 'A=1 exec claude --model \"a b\"'", "claude"),
        ("bash -lc codex", "codex"),
        ("timeout -s INT 60 nice -n 5 gemini", "gemini"),
        ("sudo -u codex claude", "claude"),
        ("bwrap --ro-bind / / --bind /a/codex /b/codex --chdir gemini --new-session claude", "claude"),
        ("/opt/lockpane __launch claude --model x", "claude"),
        ("bwrap --dev /dev -- env A=1 npx opencode-ai", "opencode"),
        ("/home/a/.local/share/claude/versions/2.1.358", "claude"),
        ("2.1.358 => /home/a/.local/share/claude/versions/2.1.358 (deleted)", "claude"),
        ("./codex-x86_64-unknown-linux-musl", "codex"),
        ("copilot-linux-x64", "copilot"),
        ("claude-2.1.358", "claude"),
        ("/nix/store/a/bin/.claude-wrapped", "claude"),
        ("claude '' '' => /usr/bin/node", "claude"),
        ("'opencode: my project   ' => /usr/bin/bun", "opencode"),
        ("'busy thinking' => /usr/bin/cursor-agent", "cursor"),
    ];
    for (process, agent) in cases {
        assert_eq!(agent_of(&[process]).as_deref(), Some(agent), "{process}");
    }
}

#[test]
fn an_agent_that_is_only_mentioned_is_not_found() {
    let cases = [
        "",
        "vim claude",
        "'vim claude'",
        "man codex",
        "grep gemini x",
        "git commit -m claude",
        "less /usr/bin/claude",
        "tail -f /p/node_modules/@openai/codex/log",
        "'/opt/claude tools/vim'",
        "/home/claude/bin/htop",
        "/home/claude/versions/notes",
        "claude-monitor",
        "claude-agent-acp",
        "codex-acp",
        "pip install claude",
        "pi-3",
        "node server.js claude",
        "node -e claude",
        "node -r codex server.js",
        "node /src/claude/index.js",
        "node /p/node_modules/@openai/codex/node_modules/other/cli.js",
        "python gemini.py",
        "python -c claude",
        "python -m pytest codex",
        "npm install @openai/codex",
        "npx eslint claude",
        "uv pip install kimi-cli",
        "env AGENT=claude vim",
        "env -u claude vim",
        "sudo -u claude vim",
        "sudo -e claude",
        "sh build.sh claude",
        "sh -c 'echo claude' claude",
        "sh -c 'claude; sleep 9'",
        "bwrap --bind /a/claude /b/claude bash",
        "bwrap --setenv A",
    ];
    for process in cases {
        assert_eq!(agent_of(&[process]), None, "{process}");
    }
}

#[test]
fn the_outermost_agent_of_a_job_names_the_pane() {
    assert_eq!(agent_of(&["sh wrapper.sh", "tee log", "codex"]).as_deref(), Some("codex"));
    assert_eq!(agent_of(&["claude", "bash -c codex", "codex"]).as_deref(), Some("claude"));
}

#[test]
fn an_endless_chain_of_launchers_is_given_up() {
    for launcher in ["env ", "node ", "sh "] {
        assert_eq!(agent_of(&[&format!("{}claude", launcher.repeat(50_000))]), None, "{launcher}");
    }
}
