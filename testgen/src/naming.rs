//! Names a generated case after what it asks for, and of what.

use crate::{Bytes, Input, Node, Step, harvest::Interface};

const MAX_WORDS: usize = 48;

/// For example `sum-2-on-csv` or `rejects-width-x`. Names may repeat; ids do not.
pub fn name(interface: &Interface, input: &Input, failed: bool) -> String {
    let steps: Vec<_> = input.steps.iter().map(|step| words(interface, input, step)).collect();
    let mut name =
        input.env.keys().map(|name| name.to_lowercase()).chain([steps.join("-then-")]).collect::<Vec<_>>().join("-");
    if name.len() > MAX_WORDS {
        let end = (0..=MAX_WORDS).rfind(|at| name.is_char_boundary(*at)).unwrap_or_default();
        name.truncate(name[..end].rfind('-').unwrap_or(end));
    }
    let files = input.files.values().filter_map(Node::content);
    let stdin = input.steps.iter().map(|step| &step.stdin).filter(|stdin| !stdin.is_empty());
    let on = files.chain(stdin).max_by_key(|content| content.len()).map(|content| format!("-on-{}", kind(content)));
    let keys = input.steps.iter().map(|step| step.scene.keys().len()).sum::<usize>();
    name += &match keys {
        0 => if input.has_terminal() { "-in-terminal" } else { "" }.into(),
        1 => "-1-key".into(),
        _ => format!("-{keys}-keys"),
    };
    format!("{}{name}{}", if failed { "rejects-" } else { "" }, on.unwrap_or_default())
}

/// Options by their long names, and other arguments by their letters and digits. Files speak for themselves.
fn words(interface: &Interface, input: &Input, step: &Step) -> String {
    let is_file =
        |arg: &&Bytes| input.files.keys().any(|path| arg.strip_prefix(b"./").unwrap_or(arg) == &path.relative()[..]);
    let spelt = step.args.iter().filter(|arg| !is_file(arg)).map(|arg| match interface.flag(arg) {
        Some(flag) if !arg.contains(&b'=') => flag.name().as_bytes(),
        _ if arg.starts_with(b"/") => arg.rsplit(|&byte| byte == b'/').next().unwrap_or(arg),
        _ => arg,
    });
    let parts: Vec<_> =
        spelt.flat_map(|arg| arg.split(|byte| !byte.is_ascii_alphanumeric())).filter(|part| !part.is_empty()).collect();
    match parts.is_empty() {
        true if step.args.iter().all(|arg| is_file(&arg)) => "default".into(),
        true => "symbols".into(),
        false => String::from_utf8_lossy(&parts.join(&b'-')).into(),
    }
}

fn kind(content: &Bytes) -> &'static str {
    let is_json = || {
        serde_json::Deserializer::from_slice(content).into_iter::<serde::de::IgnoredAny>().all(|value| value.is_ok())
    };
    match content.as_str().filter(|_| content.is_text()) {
        _ if content.starts_with(b"PK\x03\x04") => "zip",
        _ if content.starts_with(b"\x1f\x8b") => "gzip",
        None => "binary",
        Some(text) if text.trim().is_empty() => "blank",
        Some(text) if text.contains(['{', '[', '"']) && is_json() => "json",
        Some(text) if text.lines().count() > 1 && text.lines().all(|line| line.contains(',')) => "csv",
        Some(text) if !text.is_ascii() => "unicode",
        Some(_) => "text",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harvest::{Command, Flag};

    #[test]
    fn a_name_has_the_long_option_the_kind_of_input_and_the_outcome() {
        let flags = vec![Flag { spellings: vec!["-w".into(), "--width".into()], ..Flag::default() }];
        let interface = Interface { commands: vec![Command { flags, ..Command::default() }], ..Interface::default() };
        let input = Step { stdin: "a,b\n1,2\n".into(), ..Step::new(["-w", "3"]) }.into();
        assert_eq!(
            [false, true].map(|failed| name(&interface, &input, failed)),
            ["width-3-on-csv", "rejects-width-3-on-csv"]
        );
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        let mut input = Input::from(Step::default());
        input.env.insert(format!("A{}", "É".repeat(40)), "1".into());
        assert_eq!(name(&Interface::default(), &input, false), format!("a{}", "é".repeat(23)));
    }
}
