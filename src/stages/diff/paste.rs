//! Writes a case as one line for a shell.

use std::{io::Write, path::Path};

use clonejudge_testgen::{
    Bytes, FilePath, Input, Node, Octal, Step, compare,
    scene::{Sink, Source},
    search::{Divergence, Kind},
    text::{self, shell_word},
};

use flate2::{Compression, write::GzEncoder};

use crate::sandbox::FILE_TIME;

/// Longer content is compressed.
const MAX_SPELT_OUT: usize = 2 << 10;
/// With so many files, a case may depend on how many a process can have open in a sandbox.
const MANY_FILES: usize = 500;

/// How a program is run outside a sandbox.
pub struct Call {
    /// Its absolute path, as a word for the shell.
    pub word: String,
    /// A script's `argv[0]` is its path, whatever the caller asks for.
    pub is_script: bool,
    /// A path in the sandbox at which it has the name that it has outside.
    pub own_name: Option<String>,
}

impl Call {
    pub fn of(path: &Path, is_script: bool) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self {
            word: shell_word(path.as_os_str().as_encoded_bytes()),
            is_script,
            own_name: None,
        }
    }
}

/// The line that runs the case of `found`. It does so in a new folder, and a new home if the case has files there,
/// since an input may ask to overwrite or remove things. `argv0` is given if the program must see that name.
pub fn command(found: &Divergence, call: &Call, argv0: Option<&str>, sets_zone: bool) -> String {
    let input = &found.case.input;
    let shows_status = matches!(
        found.kind,
        Kind::Crash | Kind::Rejects | Kind::Accepts | Kind::Status
    );
    let mut steps = Vec::new();
    for step in &input.steps {
        let mut command = invocation(step, &variables(input, step, sets_zone), call, argv0);
        command = with_output(command, step, shows_status);
        let mut line = with_input(command, step, input.checks.offset);
        if found.kind == Kind::Growth {
            line = format!("time ({line}) > /dev/null");
        }
        steps.push(line);
    }
    if found.kind == Kind::Files
        && let Some(path) = first_differing_file(found)
    {
        let mut format = String::from("%A");
        if input.checks.links {
            format += " %h";
        }
        if input.checks.times.contains(path) {
            format += " %y";
        }
        let path = path_word(path);
        steps.push(format!("stat -c '{format} %N' {path} && cat {path}"));
    }

    let setup = setup(found).join(" && ");
    let line = match &steps[..] {
        [step] if !step.contains("; ") => format!("({setup} && {step})"),
        _ => format!("({setup} && {{ {}; }})", steps.join("; ")),
    };
    // No shell can play a terminal or a peer for the reader, so the line only says what is needed.
    let mut needs = Vec::new();
    for step in &input.steps {
        needs.extend(compare::describe_interaction(&step.scene));
    }
    if needs.is_empty() {
        return line;
    }
    let note = shell_word(format!("needs {}", needs.join(";")));
    format!("{line}; : {note}")
}

/// The commands that make the case's folders and files.
fn setup(found: &Divergence) -> Vec<String> {
    let input = &found.case.input;
    let mut commands = vec![r#"cd "$(mktemp -d)""#.to_owned()];
    let uses_home = input.files.keys().any(FilePath::in_home)
        || found.case.expect.files.keys().any(FilePath::in_home)
        || found.rewrite.behaviour.files.keys().any(FilePath::in_home);
    if uses_home {
        commands.push(r#"export HOME="$(mktemp -d)""#.into());
    }
    let mut nodes = input.tree();
    nodes.retain(|path, _| input.resolve(path) == path);
    for (path, node) in nodes {
        let path = path_word(&path);
        match node {
            Node::File {
                content,
                executable,
            } => {
                commands.push(format!("{} > {path}", print(&content)));
                if executable {
                    commands.push(format!("chmod +x {path}"));
                }
            }
            Node::Link(target) => commands.push(format!("ln -s -- {} {path}", shell_word(target))),
            _ => commands.push(format!("mkdir {path}")),
        }
    }
    commands.extend(adjustments(input));
    commands
}

/// The commands that make hard links, and set times, modes, the limit on open files and the umask.
fn adjustments(input: &Input) -> Vec<String> {
    let mut commands = Vec::new();
    for (path, node) in &input.files {
        if let Node::HardLink(target) = node {
            commands.push(format!("ln {} {}", path_word(target), path_word(path)));
        }
    }
    if !input.checks.times.is_empty() {
        let seconds = FILE_TIME.as_secs();
        commands.push(format!("find . -exec touch -h -d @{seconds} {{}} +"));
    }
    // A folder's content comes first, since the folder's own mode may close it.
    for (path, attributes) in input.attributes.iter().rev() {
        let path = path_word(path);
        if let Some(seconds) = attributes.modified {
            commands.push(format!("touch -d @{seconds} {path}"));
        }
        if let Some(mode) = attributes.mode {
            commands.push(format!("chmod {} {path}", Octal(mode)));
        }
    }
    if input.files.len() >= MANY_FILES {
        commands.push("ulimit -Sn 1024".into());
    }
    if input.umask.is_some() || input.checks.modes {
        commands.push(format!("umask {}", Octal(input.umask.unwrap_or(0o022))));
    }
    commands
}

/// The variables to set for a step: the sandbox's locale and time zone unless the case sets them, and then the case's.
fn variables<'a>(input: &'a Input, step: &'a Step, sets_zone: bool) -> Vec<(&'a str, &'a str)> {
    let own = || input.env.iter().chain(&step.env);
    let mut variables = Vec::new();
    if !own().any(|(name, _)| is_locale(name)) {
        variables.push(("LC_ALL", "C.UTF-8"));
    }
    if sets_zone && !own().any(|(name, _)| name == "TZ") {
        variables.push(("TZ", "UTC"));
    }
    variables.extend(own().map(|(name, value)| (name.as_str(), value.as_str())));
    variables
}

/// The command that starts one step's program.
fn invocation(step: &Step, variables: &[(&str, &str)], call: &Call, argv0: Option<&str>) -> String {
    let mut words = Vec::new();
    let signal = step.scene.streams.signal;
    let needs_env = signal.is_some() || variables.iter().any(|(name, _)| !is_identifier(name));
    if let Some(signal) = signal {
        words.push(format!("timeout --preserve-status -s {} 1", signal as u8));
    }
    if needs_env {
        words.push("env --".to_owned());
    }
    for (name, value) in variables {
        words.push(format!("{}={}", shell_word(name), shell_word(value)));
    }
    let argv0 = argv0.filter(|_| !call.is_script && !needs_env);
    if let Some(name) = argv0 {
        words.push(format!("exec -a {}", shell_word(name)));
    }
    words.push(call.word.clone());
    words.extend(step.args.iter().map(shell_word));

    let command = words.join(" ");
    match argv0 {
        // `exec` needs a subshell, and in zsh the last part of a pipeline is none.
        Some(_) => format!("({command})"),
        None => command,
    }
}

/// `command` with its standard output where the step has it.
fn with_output(command: String, step: &Step, shows_status: bool) -> String {
    let status = if shows_status {
        r#"; echo "exit $?" >&2"#
    } else {
        ""
    };
    match step.scene.streams.stdout {
        Sink::Pipe if !shows_status => command,
        Sink::Pipe => format!(r#"{{ {command}; echo "exit $?"; }}"#),
        Sink::File => format!(r#"{{ out=$(mktemp); {command} > "$out"{status}; cat "$out"; }}"#),
        Sink::Full => format!("{{ {command} > /dev/full{status}; }}"),
        Sink::Closed => format!("{{ {command} >&-{status}; }}"),
        Sink::Unwritable => format!("{{ {command} 1< /dev/null{status}; }}"),
        Sink::Broken => format!("{{ sleep 1; {command}{status}; }} | true"),
    }
}

/// `command` with its standard input as the step has it. With `shows_rest`, what it leaves of a file is printed.
fn with_input(command: String, step: &Step, shows_rest: bool) -> String {
    let streams = step.scene.streams;
    let content = || print(&step.stdin);
    let hold = if streams.signal.is_some() {
        "; sleep 2"
    } else {
        ""
    };
    match streams.stdin {
        Source::Pipe if step.scene.terminal.is_some() && step.stdin.is_empty() => command,
        Source::Pipe if streams.signal.is_none() => format!("{} | {command}", content()),
        Source::Pipe => format!("{{ {}{hold}; }} | {command}", content()),
        Source::Lines => {
            let pause = "pause() { sleep 1; echo '(a second later)' >&2; }";
            let lines = step.stdin.split_inclusive(|byte| *byte == b'\n');
            let slowly =
                String::from_iter(lines.map(|line| format!("; {}; pause", print(&line.into()))));
            format!("{{ {pause}{slowly}{hold}; }} | {command} | cat")
        }
        Source::File => {
            let content = content();
            let skip = match streams.offset {
                0 => String::new(),
                offset => format!("dd bs={offset} count=1 status=none > /dev/null; "),
            };
            let rest = if shows_rest {
                "; echo '(left unread)'; cat"
            } else {
                ""
            };
            format!(r#"in=$(mktemp); {content} > "$in"; {{ {skip}{command}{rest}; }} < "$in""#)
        }
    }
}

fn first_differing_file(found: &Divergence) -> Option<&FilePath> {
    let original = &found.case.expect;
    let rewrite = &found.rewrite.behaviour;
    let differs = |path: &&FilePath| {
        original.files.get(*path) != rewrite.files.get(*path)
            || original.metadata.get(*path) != rewrite.metadata.get(*path)
    };
    let sides = [original, rewrite].into_iter();
    let paths = sides.flat_map(|side| side.files.keys().chain(side.metadata.keys()));
    paths.filter(differs).min()
}

fn is_locale(name: &str) -> bool {
    name.starts_with("LC_") || name.starts_with("LANG")
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A case's path as a word that no command takes for an option.
fn path_word(path: &FilePath) -> String {
    let start = if path.in_home() {
        "~/"
    } else if path.relative().starts_with(b"-") {
        "./"
    } else {
        ""
    };
    format!("{start}{}", shell_word(path.relative()))
}

/// The command that prints `bytes`. `printf` takes the escapes of a line of text, and unlike a word can give a NUL.
fn print(bytes: &Bytes) -> String {
    if bytes.len() > MAX_SPELT_OUT
        && let Ok(packed) = compressed(bytes)
    {
        return format!("printf {} | base64 -d | gzip -d", packed.to_base64());
    }
    let format = text::line(bytes).replace('%', "%%").replace('\'', r"'\''");
    let end_of_options = if format.starts_with('-') { "-- " } else { "" };
    format!("printf {end_of_options}'{format}'")
}

fn compressed(bytes: &[u8]) -> std::io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_that_sets_a_locale_is_given_no_other() {
        let mut step = Step::new(["-n"]);
        let input = Input::default();
        let usual = [("LC_ALL", "C.UTF-8"), ("TZ", "UTC")];
        assert_eq!(variables(&input, &step, true), usual);
        step.env.insert("LANG".into(), "C".into());
        assert_eq!(variables(&input, &step, false), [("LANG", "C")]);
    }

    #[test]
    fn input_that_comes_by_line_keeps_a_nul_and_an_unfinished_line() {
        let mut step = Step::new(["-"]);
        step.stdin = "a\0b\nlast".into();
        step.scene.streams.stdin = Source::Lines;
        let output = std::process::Command::new("bash")
            .args(["-c", &with_input("cat".into(), &step, false)])
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"a\0b\nlast");
        assert_eq!(output.stderr, b"(a second later)\n".repeat(2));
    }

    #[test]
    fn bash_prints_every_byte_back() {
        let all: Vec<u8> = (0..=255).flat_map(|byte| [byte, b'1']).collect();
        for bytes in [
            &all[..],
            &all.repeat(8),
            b"",
            b"-v",
            b"%s\\n'$HOME`id`\\c",
            "é\u{202e}".as_bytes(),
        ] {
            let output = std::process::Command::new("bash")
                .args(["-c", &print(&bytes.into())])
                .output()
                .unwrap();
            assert_eq!(output.stdout, bytes);
        }
    }
}
