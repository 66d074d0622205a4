//! Follows a command one level into the shell, Python or Node script that it runs from the disk.

use super::{Call, code, launch};
use crate::line::Line;
use crate::rules::program_name;
use crate::scripts::{Script, reachable_python};
use crate::shell;
use crate::unknown::OUTPUT;

/// Of the modules that inline code imports, this many are looked for.
const MAX_IMPORTS: usize = 8;

/// A program that is named by its path. It is `None` if that is no script.
pub(super) fn run_program(line: &mut Line, word: &str, call: Call) -> Option<String> {
    let script = first_level(line, word)?;
    let by_name = if word.ends_with(".py") { "python" } else { "sh" };
    let shebang = script.text.lines().next().and_then(|first| first.strip_prefix("#!")).unwrap_or(by_name);
    let mut programs = shebang.split_whitespace().map(program_name);
    if programs.clone().any(|program| line.programs.shells.has(program)) {
        return Some(run_shell(line, &script, call.arguments, call.input));
    }
    if programs.any(|program| is_python(program) || program == "uv") {
        run_python(line, &script, None);
    }
    None
}

/// The script that `word` names, unless another script is being followed already.
pub(super) fn first_level(line: &Line, word: &str) -> Option<Script> {
    (!line.reading.is_in_file).then(|| Script::named(line, word))?
}

pub(super) fn run_shell(line: &mut Line, script: &Script, parameters: &[String], input: &str) -> String {
    follow(line, script, |line| {
        line.scope.script = Some(script.path.as_str().into());
        launch::in_child_shell(line, &script.text, parameters, input)
    })
}

/// Judges a file that the shell reads itself. What it sets is not kept, since a reason could then quote it.
pub(super) fn source(line: &mut Line, word: &str, parameters: &[String]) -> String {
    let Some(script) = first_level(line, word) else { return OUTPUT.into() };
    follow(line, &script, |line| {
        line.scope.script = Some(script.path.as_str().into());
        line.scope.parameters = Some(parameters.into());
        shell::whole_script(line, &script.text, "")
    })
}

pub(super) fn is_python(program: &str) -> bool {
    program.starts_with("py") || program.starts_with("ipython")
}

/// `importer` is the code that imports it, if it is not run as a program.
pub(super) fn run_python(line: &mut Line, script: &Script, importer: Option<&str>) {
    follow(line, script, |line| {
        code::read_code(line, &reachable_python(&script.text, importer));
        String::new()
    });
}

/// A server's handlers run only when it is asked, and a built or installed file is no one's chore, so both are left out.
pub(super) fn run_node(line: &mut Line, script: &Script) {
    let is_built = script.path.split('/').any(|name| ["node_modules", "dist", "build"].contains(&name));
    if !is_built && !script.text.contains(".listen(") {
        run_python(line, script, None);
    }
}

/// Follows `python -m`, if the module is a file here.
pub(super) fn run_module(line: &mut Line, module: &str) {
    if let Some(script) = module_file(line, module, "__main__") {
        run_python(line, &script, None);
    }
}

/// Follows inline Python into the modules here that it imports.
pub(super) fn follow_imports(line: &mut Line, code: &str) {
    let mut modules = Vec::new();
    for statement in code.split(['\n', ';']) {
        let words: Vec<_> = statement.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["from", module, "import", name, ..] => modules.extend([module.to_owned(), format!("{module}.{name}")]),
            ["import", ref names @ ..] => modules.extend(names.iter().map(|name| name.to_string())),
            _ => {}
        }
    }
    for module in modules.iter().take(MAX_IMPORTS) {
        if let Some(script) = module_file(line, module, "__init__") {
            run_python(line, &script, Some(code));
        }
    }
}

/// `entry` is the file that stands for a package.
fn module_file(line: &Line, module: &str, entry: &str) -> Option<Script> {
    let path = module.replace('.', "/");
    let names = [format!("{path}.py"), format!("{path}/{entry}.py")];
    names.iter().find_map(|name| first_level(line, name).or_else(|| first_level(line, &format!("src/{name}"))))
}

fn follow(line: &mut Line, script: &Script, inside: impl FnOnce(&mut Line) -> String) -> String {
    let was_in_file = std::mem::replace(&mut line.reading.is_in_file, true);
    let output = script.follow(line, inside);
    line.reading.is_in_file = was_in_file;
    output
}
