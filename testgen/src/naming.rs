//! Names a generated case after what it shows, and on what.

use crate::{
    Bytes, Case, Input, Response, Step,
    harvest::{
        Interface,
        usage::{self, OptionUse},
    },
};

/// The part of a name that comes from variables and arguments has at most this many bytes.
const MAX_STEM: usize = 48;
/// A longer value is left out of a name.
const MAX_VALUE: usize = 8;

/// For example `width-3-on-csv`, `default-on-json` or `rejects-width-x`. Names may repeat; ids do not.
pub fn name(interface: &Interface, case: &Case) -> String {
    if let Some(condition) = case.made_for() {
        let condition = condition.name().replace(' ', "-");
        return format!("{condition}-{}", stem(interface, &case.input));
    }
    let response = case.response.unwrap_or(Response::Work);
    if !response.is_work() || !case.required {
        return by_arguments(interface, &case.input, response);
    }
    // A feature that has no effect in the case is left out of its name.
    let mut effective = case.input.clone();
    for id in interface.features_used(&case.input) {
        let is_shown = case.shows.contains(&interface.features.all[id].name);
        let is_choice = interface.features.option_of(id) != id;
        if !is_shown && !is_choice {
            effective = interface.without_feature(&effective, id);
        }
    }
    by_arguments(interface, &effective, response)
}

/// A name from all of an input's arguments, whether or not they have an effect.
pub fn by_arguments(interface: &Interface, input: &Input, response: Response) -> String {
    let name = stem(interface, input) + &terminal_suffix(input);
    let prefix = match response {
        Response::Complaint => "rejects-",
        Response::Warning => "warns-",
        Response::Help if !name.contains("help") && !name.contains("version") => "help-",
        Response::Help | Response::Work => "",
    };
    match largest_content(input) {
        Some(content) => format!("{prefix}{name}-on-{}", kind(content)),
        None => format!("{prefix}{name}"),
    }
}

/// The case's variables and the words of each step, cut short at a dash if they are too long.
fn stem(interface: &Interface, input: &Input) -> String {
    let name_step = |step| name_of_step(interface, input, step);
    let steps: Vec<_> = input.steps.iter().map(name_step).collect();
    let mut parts: Vec<_> = input.env.keys().map(|name| name.to_lowercase()).collect();
    parts.push(steps.join("-then-"));
    let mut stem = parts.join("-");
    if stem.len() > MAX_STEM {
        let end = (0..=MAX_STEM)
            .rfind(|at| stem.is_char_boundary(*at))
            .unwrap_or_default();
        stem.truncate(stem[..end].rfind('-').unwrap_or(end));
    }
    stem
}

fn terminal_suffix(input: &Input) -> String {
    let keys: usize = input.steps.iter().map(|step| step.scene.keys().len()).sum();
    match keys {
        0 if input.has_terminal() => "-in-terminal".into(),
        0 => String::new(),
        1 => "-1-key".into(),
        _ => format!("-{keys}-keys"),
    }
}

/// The longest of the input's files and standard inputs.
fn largest_content(input: &Input) -> Option<&Bytes> {
    let stdins = input.steps.iter().map(|step| &step.stdin);
    let contents = input
        .file_contents()
        .chain(stdins.filter(|stdin| !stdin.is_empty()));
    contents.max_by_key(|content| content.len())
}

/// Names options by their longest spellings, and other arguments by their letters and digits. The names of the input's
/// files are left out.
fn name_of_step(interface: &Interface, input: &Input, step: &Step) -> String {
    let options = usage::options(interface, step);
    let mut words: Vec<&[u8]> = Vec::new();
    for (at, arg) in step.args.iter().enumerate() {
        for option in options.iter().filter(|option| option.args.start == at) {
            words.push(option.flag.name().as_bytes());
            if let Some(value) = value_to_name(input, option) {
                words.push(value);
            }
        }
        let is_operand = !options.iter().any(|option| option.args.contains(&at));
        if is_operand && !names_a_file(input, arg) {
            words.push(shorten_absolute_path(arg));
        }
    }
    let parts: Vec<_> = words
        .into_iter()
        .flat_map(|word| word.split(|byte| !byte.is_ascii_alphanumeric()))
        .filter(|part| !part.is_empty())
        .collect();
    if !parts.is_empty() {
        String::from_utf8_lossy(&parts.join(&b'-')).into()
    } else if step.args.iter().all(|arg| names_a_file(input, arg)) {
        "default".into()
    } else {
        "symbols".into()
    }
}

/// An option's value, if that is short or a listed choice, and names no file.
fn value_to_name<'a>(input: &Input, option: &'a OptionUse) -> Option<&'a [u8]> {
    let value = option.value.as_deref()?;
    let choices = &option.flag.choices;
    let is_choice = choices.iter().any(|choice| choice.as_bytes() == value);
    let is_worth_naming = (value.len() <= MAX_VALUE || is_choice) && !names_a_file(input, value);
    is_worth_naming.then_some(value)
}

fn names_a_file(input: &Input, arg: &[u8]) -> bool {
    let relative = arg.strip_prefix(b"./").unwrap_or(arg);
    input
        .files
        .keys()
        .any(|path| path.relative()[..] == *relative)
}

/// The last part of an absolute path. Any other argument stays whole.
fn shorten_absolute_path(arg: &[u8]) -> &[u8] {
    match memchr::memrchr(b'/', arg) {
        Some(slash) if arg.starts_with(b"/") => &arg[slash + 1..],
        _ => arg,
    }
}

fn kind(content: &Bytes) -> &'static str {
    if content.starts_with(b"PK\x03\x04") {
        return "zip";
    }
    if content.starts_with(b"\x1f\x8b") {
        return "gzip";
    }
    let Some(text) = content.as_str().filter(|_| content.is_text()) else {
        return "binary";
    };
    if text.trim().is_empty() {
        "blank"
    } else if text.contains(['{', '[', '"']) && is_json(content) {
        "json"
    } else if text.lines().count() > 1 && text.lines().all(|line| line.contains(',')) {
        "csv"
    } else if !text.is_ascii() {
        "unicode"
    } else {
        "text"
    }
}

fn is_json(content: &[u8]) -> bool {
    let mut values =
        serde_json::Deserializer::from_slice(content).into_iter::<serde::de::IgnoredAny>();
    values.all(|value| value.is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Behaviour, Origin};

    #[test]
    fn a_name_has_what_is_shown_the_kind_of_input_and_the_outcome() {
        let interface = Interface::of_help("-w, --width N\n-q, --quiet");
        let input = Step {
            stdin: "a,b\n1,2\n".into(),
            ..Step::new(["-qw3"])
        }
        .into();
        let mut case = Case::new("", Origin::Generated, input, Behaviour::default());
        case.shows = vec!["--width".into()];
        assert_eq!(name(&interface, &case), "width-3-on-csv");
        case.response = Some(Response::Complaint);
        assert_eq!(name(&interface, &case), "rejects-quiet-width-3-on-csv");
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        let mut input = Input::from(Step::default());
        input.env.insert(format!("A{}", "É".repeat(40)), "1".into());
        assert_eq!(
            by_arguments(&Interface::default(), &input, Response::Work),
            format!("a{}", "é".repeat(23))
        );
    }
}
