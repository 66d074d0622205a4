//! Cuts a Python module down to what may run, so that a function that nothing calls raises no question.
//!
//! JavaScript that is indented in the usual way has the same outline, so it is cut down alike.

use std::collections::BTreeMap;

/// `importer` is the code that imports the module. With none, the module is run as a program.
pub fn reachable_python(module: &str, importer: Option<&str>) -> String {
    let blocks = blocks(module);
    let (mut definitions, mut pending) = (BTreeMap::<&str, Vec<usize>>::new(), Vec::new());
    for (index, block) in blocks.iter().enumerate() {
        // A decorator hands the function to a framework, which a program may then have call it.
        let is_decorated = index > 0 && blocks[index - 1].starts_with('@');
        match defined_name(block).filter(|_| !is_decorated || importer.is_some()) {
            Some(name) => definitions.entry(name).or_default().push(index),
            None if importer.is_some() && block.starts_with("if __name__") => {}
            None => pending.push(index),
        }
    }
    let mut named_in =
        |code: &str| names(code).filter_map(|name| definitions.remove(name)).flatten().collect::<Vec<_>>();
    pending.extend(named_in(importer.unwrap_or_default()));
    let mut reached = Vec::new();
    while let Some(index) = pending.pop() {
        reached.push(index);
        pending.extend(named_in(blocks[index]));
    }
    reached.sort_unstable();
    reached.into_iter().map(|index| blocks[index]).collect()
}

/// Each statement that starts in the first column, with the lines that belong to it.
fn blocks(module: &str) -> Vec<&str> {
    let (mut starts, mut at, mut is_in_string) = (vec![0], 0, false);
    for line in module.split_inclusive('\n') {
        if !is_in_string && line.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '@') {
            starts.push(at);
        }
        is_in_string ^= (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
        at += line.len();
    }
    starts.push(module.len());
    starts.windows(2).map(|pair| &module[pair[0]..pair[1]]).collect()
}

fn defined_name(block: &str) -> Option<&str> {
    names(
        ["def ", "async def ", "class ", "function ", "async function "]
            .iter()
            .find_map(|keyword| block.strip_prefix(keyword))?,
    )
    .next()
}

fn names(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}
