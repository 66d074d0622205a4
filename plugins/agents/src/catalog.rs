//! All that is known about each agent: its tools, its hook events, its flags and its files. Data only.

use Moment::*;
use Tool::*;

pub struct Agent {
    /// Its program, and its name on the command line and in the gate.
    pub name: &'static str,
    pub title: &'static str,
    /// Its name for each hook event that is used.
    pub events: &'static [(&'static str, Moment)],
    pub dialect: Dialect,
    /// How its own permission prompt behaves while the [`Moment::Permission`] hook waits.
    pub dialog: Dialog,
    /// A tool that is not listed is judged by the names of its arguments.
    pub tools: &'static [(&'static str, Tool)],
    /// It calls no hook for what it types into a program that it has started.
    pub types_unseen: bool,
    /// The arguments that carry a first prompt, which is appended to the last of them.
    pub prompt: &'static [&'static str],
    pub wiring: Wiring,
    /// Flags and settings that may keep it from loading the hooks.
    pub unhooking_flags: &'static [&'static str],
    /// Its subcommands that run no tool, and so start with nothing added.
    pub manages: &'static [&'static str],
    /// The variable that moves its settings, and the folder that this stands in for.
    pub home: (&'static str, &'static str),
    /// What it must be able to write when it is confined.
    pub state: &'static [&'static str],
    /// What `integrate` changes.
    pub files: &'static [(&'static str, Part)],
    /// What is left for the person to do once the hooks are wired in.
    pub next_step: Option<&'static str>,
}

/// When a hook runs. In lower case it is the hook command's last argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    Prompt,
    /// Before a tool call. The only one that blocks when it fails.
    Call,
    /// The agent wants to ask the person about a tool call.
    Permission,
    /// After a tool call.
    Done,
    /// The turn has ended.
    Stop,
}

impl Moment {
    pub const ALL: [Self; 6] = [Start, Prompt, Call, Permission, Done, Stop];

    pub fn word(self) -> &'static str {
        match self {
            Start => "start",
            Prompt => "prompt",
            Call => "tool",
            Permission => "permission",
            Done => "done",
            Stop => "stop",
        }
    }
}

/// The shape of its hook settings and of a hook's reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Claude,
    Gemini,
    Copilot,
    /// Our own `opencode.js`.
    Script,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialog {
    /// It is shown meanwhile, and the first answer counts.
    Alongside,
    /// It is shown only once the hook has ended.
    Afterwards,
    /// The hook cannot tell whether there will be one, so it must never raise a question.
    Unknowable,
}

/// What a tool does, and the arguments that say what to.
#[derive(Clone, Copy)]
pub enum Tool {
    /// Runs `command`, a line or a list of words, in `folder` if that is given.
    Shell {
        command: &'static str,
        folder: Option<&'static str>,
    },
    /// Writes this argument to a running shell.
    Types(&'static str),
    Reads(&'static str),
    /// Reads under `paths`, or else the working folder, narrowed by the pattern in `only`.
    Searches {
        paths: &'static str,
        only: Option<&'static str>,
    },
    Writes(&'static str),
    /// Applies the patch in this argument, which names its files.
    Patches(&'static str),
    /// Asks the person something that is more than yes or no.
    Asks,
    /// Touches no file and runs nothing, whatever its arguments are called.
    Inert,
}

/// How hooks are given to one launch.
#[derive(Clone, Copy)]
pub enum Wiring {
    SettingsFlag,
    ConfigFlags,
    PluginFolder,
    ConfigVariable,
    Impossible,
}

/// What a file holds of ours.
#[derive(Clone, Copy)]
pub enum Part {
    /// Our hooks, among the person's own settings.
    HooksAmongSettings,
    /// The setting that turns Codex's shared daemon off.
    DaemonSetting,
    /// Our hooks and nothing else.
    OnlyHooks,
    Text(&'static str),
}

pub const OPENCODE_SCRIPT: &str = include_str!("opencode.js");

/// Nothing else is kept in it, so it goes when its files do.
pub const GEMINI_EXTENSION: &str = "~/.gemini/extensions/lockpane";

const SHELL: Tool = Shell { command: "command", folder: None };

pub static AGENTS: [Agent; 5] = [
    Agent {
        name: "claude",
        title: "Claude Code",
        events: &[
            ("SessionStart", Start),
            ("UserPromptSubmit", Prompt),
            ("PreToolUse", Call),
            ("PermissionRequest", Permission),
            ("PostToolUse", Done),
            ("PostToolUseFailure", Done),
            ("Stop", Stop),
        ],
        dialect: Dialect::Claude,
        dialog: Dialog::Alongside,
        tools: &[
            ("Bash", SHELL),
            ("PowerShell", SHELL),
            ("Read", Reads("file_path")),
            ("Grep", Searches { paths: "path", only: Some("glob") }),
            ("Glob", Searches { paths: "path", only: None }),
            ("Write", Writes("file_path")),
            ("Edit", Writes("file_path")),
            ("MultiEdit", Writes("file_path")),
            ("NotebookEdit", Writes("notebook_path")),
            ("AskUserQuestion", Asks),
            ("ExitPlanMode", Asks),
        ],
        types_unseen: false,
        prompt: &["--", ""],
        wiring: Wiring::SettingsFlag,
        unhooking_flags: &["--settings", "--bare", "--safe-mode"],
        manages: &[
            "accept-program",
            "attach",
            "auth",
            "auto-mode",
            "doctor",
            "gateway",
            "import",
            "install",
            "kill",
            "logs",
            "mcp",
            "plugin",
            "plugins",
            "purge",
            "respawn",
            "rm",
            "setup-token",
            "stop",
            "update",
            "upgrade",
        ],
        home: ("CLAUDE_CONFIG_DIR", "~/.claude/"),
        state: &["~/.claude", "~/.claude.json", "~/.cache/claude-cli-nodejs"],
        files: &[("~/.claude/settings.json", Part::HooksAmongSettings)],
        next_step: None,
    },
    Agent {
        name: "codex",
        title: "Codex",
        events: &[
            ("SessionStart", Start),
            ("UserPromptSubmit", Prompt),
            ("PreToolUse", Call),
            ("PermissionRequest", Permission),
        ],
        dialect: Dialect::Claude,
        dialog: Dialog::Afterwards,
        tools: &[
            ("Bash", Shell { command: "command", folder: Some("workdir") }),
            ("shell", Shell { command: "command", folder: Some("workdir") }),
            ("exec_command", Shell { command: "cmd", folder: Some("workdir") }),
            ("write_stdin", Types("chars")),
            ("view_image", Reads("path")),
            ("apply_patch", Patches("command")),
            ("request_user_input", Asks),
        ],
        types_unseen: true,
        prompt: &["--", ""],
        wiring: Wiring::ConfigFlags,
        unhooking_flags: &["--remote", "features.hooks", "hooks", "hooks.PreToolUse"],
        manages: &[
            "agents",
            "app-server",
            "archive",
            "completion",
            "debug",
            "delete",
            "doctor",
            "exec-server",
            "features",
            "help",
            "login",
            "logout",
            "mcp",
            "migrate-nfs-db",
            "migrate-rollouts",
            "plugin",
            "queue",
            "remote-control",
            "sandbox",
            "unarchive",
            "update",
        ],
        home: ("CODEX_HOME", "~/.codex/"),
        state: &["~/.codex"],
        files: &[("~/.codex/hooks.json", Part::HooksAmongSettings), ("~/.codex/config.toml", Part::DaemonSetting)],
        next_step: Some(
            "Codex asks once whether to trust the hooks, and is not gated until you do. \
             If its shared daemon is running, stop it: codex app-server daemon stop",
        ),
    },
    Agent {
        name: "gemini",
        title: "Gemini CLI",
        events: &[("SessionStart", Start), ("BeforeAgent", Prompt), ("BeforeTool", Call), ("AfterAgent", Stop)],
        dialect: Dialect::Gemini,
        dialog: Dialog::Unknowable,
        tools: &[
            ("run_shell_command", Shell { command: "command", folder: Some("dir_path") }),
            ("read_file", Reads("file_path")),
            ("read_many_files", Reads("include")),
            ("grep_search", Searches { paths: "dir_path", only: Some("include_pattern") }),
            ("glob", Searches { paths: "dir_path", only: None }),
            ("list_directory", Searches { paths: "dir_path", only: None }),
            ("write_file", Writes("file_path")),
            ("replace", Writes("file_path")),
        ],
        types_unseen: false,
        prompt: &["--prompt-interactive="],
        wiring: Wiring::Impossible,
        unhooking_flags: &["--extensions", "-e"],
        manages: &["extensions", "hooks", "mcp", "skills"],
        home: ("GEMINI_CLI_HOME", "~/"),
        state: &["~/.gemini"],
        files: &[
            ("~/.gemini/extensions/lockpane/hooks/hooks.json", Part::OnlyHooks),
            (
                "~/.gemini/extensions/lockpane/gemini-extension.json",
                Part::Text("{ \"name\": \"lockpane\", \"version\": \"1.0.0\" }\n"),
            ),
        ],
        next_step: None,
    },
    Agent {
        name: "opencode",
        title: "opencode",
        events: &[],
        dialect: Dialect::Script,
        dialog: Dialog::Alongside,
        tools: &[
            ("bash", Shell { command: "command", folder: Some("workdir") }),
            ("shell", Shell { command: "command", folder: Some("workdir") }),
            ("read", Reads("filePath")),
            ("grep", Searches { paths: "path", only: Some("include") }),
            ("glob", Searches { paths: "path", only: None }),
            ("list", Searches { paths: "path", only: None }),
            ("write", Writes("filePath")),
            ("edit", Writes("filePath")),
            ("apply_patch", Patches("patchText")),
            ("patch", Patches("patchText")),
            ("question", Asks),
            ("task", Inert),
        ],
        types_unseen: false,
        prompt: &["--prompt="],
        wiring: Wiring::ConfigVariable,
        unhooking_flags: &["--pure", "--server", "attach"],
        manages: &[
            "agent",
            "api",
            "auth",
            "completion",
            "db",
            "debug",
            "export",
            "import",
            "mcp",
            "models",
            "pair",
            "plug",
            "plugin",
            "providers",
            "reload",
            "service",
            "session",
            "stats",
            "uninstall",
            "update",
            "upgrade",
        ],
        home: ("XDG_CONFIG_HOME", "~/.config/"),
        state: &[
            "~/.cache/opencode",
            "~/.config/opencode",
            "~/.local/share/opencode",
            "~/.local/share/opentui",
            "~/.local/state/opencode",
        ],
        files: &[("~/.config/opencode/plugins/lockpane.js", Part::Text(OPENCODE_SCRIPT))],
        next_step: None,
    },
    Agent {
        name: "copilot",
        title: "Copilot CLI",
        events: &[
            ("sessionStart", Start),
            ("userPromptSubmitted", Prompt),
            ("preToolUse", Call),
            ("permissionRequest", Permission),
            ("agentStop", Stop),
        ],
        dialect: Dialect::Copilot,
        dialog: Dialog::Unknowable,
        tools: &[
            ("bash", SHELL),
            ("powershell", SHELL),
            ("write_bash", Types("input")),
            ("write_powershell", Types("input")),
            ("view", Reads("path")),
            ("grep", Searches { paths: "paths", only: Some("glob") }),
            ("rg", Searches { paths: "paths", only: Some("glob") }),
            ("glob", Searches { paths: "paths", only: None }),
            ("create", Writes("path")),
            ("edit", Writes("path")),
            ("str_replace_editor", Writes("path")),
            ("apply_patch", Patches("input")),
        ],
        types_unseen: false,
        prompt: &["--interactive="],
        wiring: Wiring::PluginFolder,
        unhooking_flags: &[],
        manages: &[
            "app",
            "completion",
            "config",
            "help",
            "instruction",
            "login",
            "lsp",
            "mcp",
            "memories",
            "plugin",
            "sandbox",
            "sessions",
            "skill",
            "update",
            "version",
        ],
        home: ("COPILOT_HOME", "~/.copilot/"),
        state: &["~/.copilot", "~/.cache/copilot"],
        files: &[("~/.copilot/hooks/lockpane.json", Part::OnlyHooks)],
        next_step: None,
    },
];

pub fn find(name: &str) -> Option<&'static Agent> {
    AGENTS.iter().find(|agent| agent.name.eq_ignore_ascii_case(name))
}

/// For a message.
pub fn names() -> String {
    AGENTS.iter().map(|agent| agent.name).collect::<Vec<_>>().join(", ")
}
