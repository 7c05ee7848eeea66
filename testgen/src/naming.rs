//! Names a generated case after its arguments.

use crate::Input;

const MAX_NAME: usize = 56;

/// For example `sum-2-in-csv`. Names may repeat; ids do not.
pub fn name(input: &Input) -> String {
    let mut words: Vec<&[u8]> = Vec::new();
    for (index, step) in input.steps.iter().enumerate() {
        words.extend((index > 0).then_some(&b"then"[..]));
        let before = words.len();
        let parts = step.args.iter().flat_map(|arg| arg.split(|byte| !byte.is_ascii_alphanumeric()));
        words.extend(parts.filter(|part| !part.is_empty()));
        match (words.len() > before, step.stdin.is_empty()) {
            (_, false) => words.push(b"stdin"),
            (false, true) if step.args.is_empty() => words.push(b"no-arguments"),
            (false, true) => words.push(b"symbols"),
            (true, true) => {}
        }
    }
    let mut name = words.join(&b'-');
    name.truncate(MAX_NAME);
    String::from_utf8_lossy(&name).trim_end_matches('-').into()
}
