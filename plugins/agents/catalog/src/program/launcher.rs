//! The programs whose job is to run another, and where their command lines name it.
//!
//! A launcher that is missing here costs little: the agent is still found once it is a process of the job.

#[derive(Debug)]
pub enum Launch<'a> {
    Command(&'a [&'a str]),
    ShellLine(Vec<String>),
    Script(&'a str),
    Package(&'a str),
}

/// A launcher's options, as lists split by spaces. An option that is not listed takes no value.
#[derive(Default)]
struct Options {
    one_value: &'static str,
    two_values: &'static str,
    /// With one of these it runs none of its arguments.
    runs_nothing: &'static str,
}

const fn valued(one_value: &'static str) -> Options {
    Options { one_value, two_values: "", runs_nothing: "" }
}

const JAVASCRIPT: Options = Options {
    runs_nothing: "-e --eval -p --print -c --check --test --run",
    ..valued(
        "-r --require --import --loader --experimental-loader --preload -C --conditions --env-file --title --cwd \
         --disable-warning --inspect-port --max-old-space-size --stack-size --config --import-map",
    )
};
const PYTHON: Options = Options { runs_nothing: "-c", ..valued("-W -X --check-hash-based-pycs") };
const NODE_PACKAGES: Options = Options {
    runs_nothing: "-c --call",
    ..valued("-p --package --registry --cache --prefix -w --workspace -C --dir --filter")
};
const PYTHON_PACKAGES: Options = valued(
    "--from --with -w --with-requirements --python -p --spec --index --index-url --project --directory --extra --group",
);
const BUBBLEWRAP: Options = Options {
    two_values: "--bind --bind-try --ro-bind --ro-bind-try --dev-bind --dev-bind-try --bind-fd --ro-bind-fd --symlink \
                 --setenv --file --bind-data --ro-bind-data --chmod",
    ..valued(
        "--chdir --dev --proc --tmpfs --dir --mqueue --unsetenv --uid --gid --hostname --remount-ro --perms --size \
         --argv0 --args --cap-add --cap-drop --seccomp --add-seccomp-fd --lock-file --sync-fd --info-fd --block-fd \
         --json-status-fd --userns --pidns --overlay-src --tmp-overlay --ro-overlay",
    )
};

/// What `program` runs, given its arguments.
pub fn launch<'a>(program: &str, arguments: &'a [&'a str]) -> Option<Launch<'a>> {
    // `python3.13`, `node22`, and `-bash` for a login shell.
    let program = program.trim_start_matches('-').trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let command = |options: Options| operands(arguments, &options).map(Launch::Command);
    let package = |arguments, options: &Options| Some(Launch::Package(operands(arguments, options)?.first()?));
    match program {
        "node" | "nodejs" | "bun" | "deno" | "tsx" => match operands(arguments, &JAVASCRIPT)? {
            ["x", rest @ ..] if program == "bun" => package(rest, &NODE_PACKAGES),
            ["run", rest @ ..] => operands(rest, &JAVASCRIPT).and_then(script),
            words => script(words),
        },
        "python" | "Python" | "pypy" => script(operands(arguments, &PYTHON)?),
        "perl" | "ruby" => script(operands(arguments, &Options { runs_nothing: "-e -c", ..valued("-I -r") })?),
        "sh" | "bash" | "dash" | "zsh" | "ksh" | "fish" => shell(arguments),
        "npx" | "npx-cli.js" | "pnpx" | "bunx" => package(arguments, &NODE_PACKAGES),
        "npm" | "npm-cli.js" | "pnpm" | "pnpm.cjs" | "yarn" | "yarn.js" => match operands(arguments, &NODE_PACKAGES)? {
            ["exec" | "x" | "dlx", rest @ ..] => package(rest, &NODE_PACKAGES),
            _ => None,
        },
        "uvx" => package(arguments, &PYTHON_PACKAGES),
        "uv" | "pipx" => match operands(arguments, &PYTHON_PACKAGES)? {
            ["tool", "run" | "uvx", rest @ ..] | ["run", rest @ ..] => package(rest, &PYTHON_PACKAGES),
            _ => None,
        },
        "env" => Some(Launch::Command(without_variables(operands(arguments, &valued("-u --unset -C --chdir -a"))?))),
        "timeout" => Some(Launch::Command(operands(arguments, &valued("-s --signal -k --kill-after"))?.get(1..)?)),
        "sudo" | "doas" => command(Options { runs_nothing: "-e --edit -l --list", ..valued("-u -g -C -D -p -R -T") }),
        "exec" | "nice" | "nohup" | "setsid" | "time" | "caffeinate" => command(valued("-a -n -o -t")),
        "unshare" | "firejail" => command(Options::default()),
        "sandbox-exec" => command(valued("-f -n -p -D")),
        "bwrap" => command(BUBBLEWRAP),
        // A wrapper is lockpane itself until it has been told what to add.
        _ => arguments.strip_prefix(&["__launch"]).map(Launch::Command),
    }
}

/// What follows the options.
fn operands<'a>(mut words: &'a [&'a str], options: &Options) -> Option<&'a [&'a str]> {
    loop {
        let word = *words.first()?;
        let listed = |list: &str| list.split(' ').any(|option| option == word);
        let values = match word {
            "--" => return Some(&words[1..]),
            _ if !word.starts_with('-') => return Some(words),
            _ if listed(options.runs_nothing) => return None,
            _ if listed(options.two_values) => 2,
            _ => usize::from(listed(options.one_value)),
        };
        words = words.get(1 + values..)?;
    }
}

fn script<'a>(words: &'a [&'a str]) -> Option<Launch<'a>> {
    let (path, arguments) = words.split_first()?;
    if path.starts_with("npm:") {
        return Some(Launch::Package(path));
    }
    // The script may itself be a launcher: `npx` is one.
    launch(super::file_name(path).trim_end_matches(".mjs"), arguments.get(..MAX_NESTED_WORDS).unwrap_or(arguments))
        .or(Some(Launch::Script(path)))
}

/// Bounds how deep `node node node ...` can recurse.
const MAX_NESTED_WORDS: usize = 32;

fn shell<'a>(arguments: &'a [&'a str]) -> Option<Launch<'a>> {
    let words = operands(arguments, &Options { runs_nothing: "-n -s", ..valued("-o -O --rcfile --init-file") })?;
    let flags = &arguments[..arguments.len() - words.len()];
    if !flags.iter().any(|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c')) {
        return script(words);
    }
    // A list or a pipeline goes on without the agent, so there only the agent's own process counts.
    let line = words.first().filter(|line| !line.contains([';', '&', '|', '\n']))?;
    let words = shell_words::split(line).ok()?;
    Some(Launch::ShellLine(without_variables(&words).to_vec()))
}

fn without_variables<W: AsRef<str>>(words: &[W]) -> &[W] {
    &words[words.iter().take_while(|word| word.as_ref().contains('=')).count()..]
}
