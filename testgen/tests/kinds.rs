//! The search finds its way into each kind of program, tried on small ones that live in this process.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use clonejudge_testgen::{
    Executor, Input, Node, Observation, Reply, Status, Step,
    harvest::{Document, Interface, Material},
    search::{Budget, Search},
};
use flate2::Crc;

/// What a program prints and the edges that it takes, unless it refuses.
type Answer = Option<(String, Vec<u32>)>;

struct Program(fn(&Input, &Step) -> Answer);

impl Executor for Program {
    type Error = Infallible;

    fn run(&self, input: &Input) -> Result<Observation, Infallible> {
        let mut run = Observation::default();
        let mut taken = BTreeSet::new();
        for step in &input.steps {
            run.behaviour.replies.push(match self.0(input, step) {
                Some((printed, edges)) => {
                    taken.extend(edges);
                    Reply::new(Status::Exit(0), printed, "")
                }
                None => Reply::new(Status::Exit(1), "", "error: refused\n"),
            });
        }
        run.edges = taken.into_iter().map(|edge| (edge, 1)).collect();
        Ok(run)
    }
}

/// All that the program prints for the inputs that a short search finds.
fn printed(program: Program, docs: &str, samples: Vec<Document>) -> String {
    let mut material = Material::default();
    material.docs = vec![Document::new("README", docs)];
    material.samples = samples;
    printed_with(program, material)
}

fn printed_with(program: Program, material: Material) -> String {
    let Ok(interface) = Interface::learn(&program, material);
    let Ok(mut search) = Search::new(&program, &interface, &[], 3);
    let Ok(_) = search.explore(Budget::Execs(4000), |_| {});
    let Ok(found) = search.finish(usize::MAX);
    let mut all = String::new();
    for input in found.into_iter().map(|finding| finding.input) {
        let answers = input
            .steps
            .iter()
            .filter_map(|step| program.0(&input, step));
        all.extend(answers.map(|(printed, _)| printed));
    }
    all
}

#[test]
fn an_interpreter_is_given_calls_of_the_functions_in_its_docs() {
    fn interpret(_: &Input, step: &Step) -> Answer {
        let value = step
            .stdin
            .as_str()?
            .strip_prefix("print(")?
            .strip_suffix(")\n")?;
        if value == "6*7" {
            return Some(("42\n".into(), vec![0]));
        }
        let arguments = value.strip_prefix("text.pad(\"")?.strip_suffix(')')?;
        let (text, width) = arguments.split_once("\", ")?;
        let width = width.parse::<u8>().ok()?.into();
        Some((format!("padded: {text:width$}|\n"), vec![1]))
    }
    let docs = "An interpreter.\n\ntext.pad (s, width)\n  Pads a text.\n";
    assert!(printed(Program(interpret), docs, Vec::new()).contains("padded"));
}

#[test]
fn a_lisp_is_given_calls_of_the_functions_that_its_docs_only_list() {
    fn interpret(_: &Input, step: &Step) -> Answer {
        let program = step.stdin.as_str()?;
        let value = program.strip_prefix("(display ")?.strip_suffix(")\n")?;
        match value {
            "(* 6 7)" => Some(("42".into(), vec![0])),
            "char->code" => Some(("#<procedure>".into(), vec![1])),
            _ => {
                let character = value.strip_prefix("(char->code #\\")?.strip_suffix(')')?;
                Some((format!("code of {character}"), vec![2]))
            }
        }
    }
    let docs = "An interpreter.\n\nCharacters: char->code, and soon char->name.\n";
    assert!(printed(Program(interpret), docs, Vec::new()).contains("code of"));
}

#[test]
fn functions_and_methods_that_only_the_source_names_are_called() {
    fn interpret(_: &Input, step: &Step) -> Answer {
        let program = step.stdin.as_str()?;
        let value = program.strip_prefix("print(")?.strip_suffix(")\n")?;
        let is_call = |start: &str, name: &str| {
            value.starts_with(start) && value.contains(&format!("{name}(")) && value.ends_with(')')
        };
        let (printed, edge) = match value {
            "6*7" => ("42", 0),
            "[3, 1, 2]" => ("3,1,2", 1),
            "[3, 1, 2].rotate" | "Maths.cube" | "Clock.prototype.tick" => ("a function", 2),
            _ if is_call("[", "].rotate") => ("rotated", 3),
            _ if is_call("Maths", ".cube") => ("cubed", 4),
            _ if is_call("new Clock(", ").tick") => ("ticked", 5),
            _ => ("undefined", 6),
        };
        Some((printed.into(), vec![edge]))
    }
    let mut material = Material::default();
    material.docs = vec![Document::new("README", "An interpreter of the standard.")];
    let names = ["closure", "rotate", "Maths.cube", "Clock.prototype.tick"];
    material.quoted_names = names.map(String::from).into();
    let printed = printed_with(Program(interpret), material);
    for result in ["rotated", "cubed", "ticked"] {
        assert!(printed.contains(result), "nothing was {result}");
    }
}

#[test]
fn an_interpreter_with_no_examples_is_given_a_loop() {
    fn interpret(_: &Input, step: &Step) -> Answer {
        let program = step.stdin.as_str()?;
        if program == "puts 6*7\n" {
            return Some(("42\n".into(), vec![0]));
        }
        let (_, body) = program.split_once(".each do |x|\n")?;
        let is_sound = body.contains("puts ") && body.trim_end().ends_with("end");
        is_sound.then(|| ("looped".into(), vec![1]))
    }
    assert!(printed(Program(interpret), "An interpreter.", Vec::new()).contains("looped"));
}

#[test]
fn blocks_of_one_sample_are_nested_in_those_of_another() {
    fn check(_: &Input, step: &Step) -> Answer {
        let mut open = Vec::new();
        let mut nestings = BTreeSet::new();
        for line in step.stdin.as_str()?.lines() {
            let indented = "  ".repeat(open.len());
            if let Some(block) = line
                .strip_prefix(&indented)
                .filter(|rest| ["if x", "while y"].contains(rest))
            {
                open.push(block);
            } else if line == format!("{indented}work") {
                nestings.insert(open.join(" > "));
            } else if indented.get(2..)?.to_owned() + "end" == line {
                open.pop();
            } else {
                return None;
            }
        }
        let edges = nestings
            .iter()
            .map(|nesting| nesting.len() as u32)
            .collect();
        open.is_empty().then(|| (format!("{nestings:?}\n"), edges))
    }
    let samples =
        ["if x\n  work\nend\n", "while y\n  work\nend\n"].map(|text| Document::new("a.src", text));
    assert!(printed(Program(check), "A formatter.", samples.into()).contains("while y > if x"));
}

fn crc(bytes: &[u8]) -> [u8; 4] {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum().to_be_bytes()
}

#[test]
fn changed_records_get_past_their_lengths_and_checksums() {
    fn read(_: &Input, step: &Step) -> Answer {
        let mut rest = step.stdin.strip_prefix(b"\x01FMT")?;
        let mut kinds = BTreeSet::new();
        while let Some((length, after)) = rest.split_first_chunk() {
            let (payload, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            rest = after.strip_prefix(&crc(payload))?;
            kinds.insert(match payload {
                [1, _, _, _, _, _, _, _] => "as given",
                [_, _, _, _, _, _, _, _] => "another type",
                [_, ..] if payload.len() > 8 => "longer",
                _ => "shorter",
            });
        }
        Some((
            format!("{kinds:?}\n"),
            kinds.iter().map(|kind| kind.len() as u32).collect(),
        ))
    }
    let mut sample = b"\x01FMT".to_vec();
    for payload in [b"\x01payload", b"\x01another", b"\x01the end"] {
        sample.extend([&8u32.to_be_bytes()[..], payload, &crc(payload)].concat());
    }
    let found = printed(
        Program(read),
        "A reader.",
        vec![Document::new("a.fmt", sample)],
    );
    for kind in ["another type", "longer", "shorter"] {
        assert!(found.contains(kind), "{kind}");
    }
}

#[test]
fn trees_get_the_ignore_files_and_the_repository_that_the_docs_speak_of() {
    fn list(input: &Input, _: &Step) -> Answer {
        let has = |name: &str| {
            let mut files = input.files.iter();
            files.any(|(path, node)| path.key().ends_with(name) && *node != Node::file(""))
        };
        let found = [".listignore", ".git/HEAD"].map(|name| if has(name) { name } else { "" });
        Some((
            format!("found {found:?}\n"),
            found.map(|name| name.len() as u32).into(),
        ))
    }
    let found = printed(
        Program(list),
        "Lists a git repository, less what .listignore names.",
        Vec::new(),
    );
    assert!(found.contains(r#"[".listignore", ".git/HEAD"]"#));
    assert!(!printed(Program(list), "Lists.", Vec::new()).contains(".git"));
}

/// The content of the file at `path`, as text.
fn text_of<'a>(input: &'a Input, path: &str) -> &'a str {
    let found = input.files.iter().find(|(own, _)| own.key() == path);
    match found {
        Some((_, Node::File { content, .. })) => content.as_str().unwrap_or(""),
        _ => "",
    }
}

fn has_option(step: &Step, option: &str) -> bool {
    step.args.iter().any(|arg| arg.as_str() == Some(option))
}

const LISTER_DOCS: &str =
    "Lists a folder, each folder in it, and so on, as a tree of folders. It skips no directory.
  -P PATTERN  lists only the files of this name
  --blind     makes -P ignore case
  --notes     prints the notes in .notes files";

#[test]
fn an_option_gets_the_file_that_its_description_names() {
    fn list(input: &Input, step: &Step) -> Answer {
        let mut listed = String::from("files\n");
        for path in input.files.keys().map(|path| path.key()) {
            let name = path.rsplit('/').next()?;
            let notes = format!("{}.notes", path.strip_suffix(name)?);
            let is_noted = text_of(input, &notes).contains(&format!("{name}\n\t"));
            if is_noted && has_option(step, "--notes") {
                listed += "a note\n";
            }
        }
        Some((listed, Vec::new()))
    }
    let found = printed(Program(list), LISTER_DOCS, Vec::new());
    assert!(found.matches("a note").count() >= 3);
}

#[test]
fn an_option_about_case_gets_a_pattern_that_differs_from_a_name_only_in_case() {
    fn list(input: &Input, step: &Step) -> Answer {
        let Some(at) = step.args.iter().position(|arg| arg.as_str() == Some("-P")) else {
            return Some(("all files\n".into(), Vec::new()));
        };
        let wanted = step.args.get(at + 1)?.as_str()?;
        let mut listed = String::from("some files\n");
        for path in input.files.keys().map(|path| path.key()) {
            let name = path.rsplit('/').next()?;
            // A lucky swap of case is not enough here, since the name must be in capitals.
            if has_option(step, "--blind") && name != wanted && name.to_uppercase() == wanted {
                listed += "in another case\n";
            }
        }
        Some((listed, Vec::new()))
    }
    let found = printed(Program(list), LISTER_DOCS, Vec::new());
    assert!(found.matches("in another case").count() >= 5);
}

#[test]
fn a_program_gets_the_file_of_settings_that_its_docs_name() {
    fn greet(input: &Input, _: &Step) -> Answer {
        let settings = text_of(input, "~/.config/greet/config");
        if settings.lines().any(|line| line == "loud = true") {
            return Some(("HELLO\n".into(), vec![1]));
        }
        Some(("hello\n".into(), vec![2]))
    }
    let docs = "Each option may be set in ~/.config/greet/config too.\n  --loud  shouts";
    assert!(printed(Program(greet), docs, Vec::new()).contains("HELLO"));
}

#[test]
fn the_kinds_of_value_in_a_placeholder_are_no_choices() {
    struct Filter;
    impl Executor for Filter {
        type Error = Infallible;

        fn run(&self, input: &Input) -> Result<Observation, Infallible> {
            let args = Vec::from_iter(input.steps[0].args.iter().flat_map(|arg| arg.as_str()));
            let refusal = |why: String| Reply::new(Status::Exit(2), "", format!("error: {why}\n"));
            let reply = match args[..] {
                [] | ["--order", "old" | "new"] => Reply::new(Status::Exit(0), "files\n", ""),
                ["--after" | "--order", value] => refusal(format!("bad value '{value}'")),
                ["--after" | "--order"] => refusal("the option requires a value".into()),
                [other, ..] => refusal(format!("unknown option '{other}'")),
            };
            let mut run = Observation::default();
            run.behaviour.replies.push(reply);
            Ok(run)
        }
    }
    let mut material = Material::default();
    let docs = "  --after <date|span>  x\n  --order <old|new>  x";
    material.docs = vec![Document::new("README", docs)];
    let Ok(interface) = Interface::learn(&Filter, material);
    assert_eq!(
        Vec::from_iter(interface.feature_names()),
        ["--after", "--order", "--order=old", "--order=new"]
    );
}

/// A program that answers by its arguments alone, with a status and a text.
struct Parser(fn(&[&str]) -> (i32, String));

impl Executor for Parser {
    type Error = Infallible;

    fn run(&self, input: &Input) -> Result<Observation, Infallible> {
        let args = input.steps[0].args.iter().filter_map(|arg| arg.as_str());
        let (status, text) = self.0(&Vec::from_iter(args));
        let mut run = Observation::default();
        let reply = Reply::new(Status::Exit(status), text, "");
        run.behaviour.replies.push(reply);
        Ok(run)
    }
}

fn feature_names(parser: Parser, manual: &str) -> Vec<String> {
    let mut material = Material::default();
    material.docs = vec![Document::new("tool.1", manual)];
    let Ok(interface) = Interface::learn(&parser, material);
    interface.feature_names().map(String::from).collect()
}

#[test]
fn values_that_have_a_paragraph_each_are_choices() {
    let parser = Parser(|args| match args {
        [] | ["-t", "A" | "B" | "7"] => (0, "done".into()),
        ["-t", other] => (1, format!("no style is called {other}")),
        ["-t"] => (1, "-t requires a value".into()),
        _ => (1, "bad usage".into()),
    });
    let mut manual = String::from(".TH TOOL 1\n.TP\n.B \\-t <output style>\nSets the style.\n");
    for style in ["A", "B", "Gone", "7"] {
        manual += &format!(".IP\n.B {style}\n{}", "It is a style.\n".repeat(20));
    }
    assert_eq!(
        feature_names(parser, &manual),
        ["-t", "-t=A", "-t=B", "-t=7"]
    );
}

#[test]
fn options_and_settings_in_a_further_part_of_the_help_are_features() {
    let parser = Parser(|args| match args {
        ["--help"] => (0, "Usage: tool\n  --help-all  lists the rest".into()),
        ["--help-all"] => (0, "  --rare  x\nname  type\ntab-size  number".into()),
        [] | ["--rare"] | ["--tab-size", _] => (0, "done".into()),
        ["--tab-size"] => (1, "a number is due".into()),
        [other, ..] => (1, format!("unknown option {other}")),
    });
    assert_eq!(feature_names(parser, ""), ["--rare", "--tab-size"]);
}

/// Answers at once on pipes. On a terminal it takes a second, of which a hasty run would wait a tenth.
struct EventLoop;

impl Executor for EventLoop {
    type Error = Infallible;

    fn run(&self, input: &Input) -> Result<Observation, Infallible> {
        let mut run = Observation::default();
        run.elapsed = Duration::from_millis(1);
        for step in &input.steps {
            let printed = format!("{:?} {}", step.args, step.stdin.len());
            let mut reply = Reply::new(Status::Exit(0), printed, "");
            if let Some(terminal) = &step.scene.terminal {
                reply.screens = vec![format!("{:?}", terminal.keys).as_str().into(); 2];
                run.terminal_use.is_raw = true;
                run.terminal_use.drawing_time = Duration::from_millis(100);
            }
            run.behaviour.replies.push(reply);
        }
        Ok(run)
    }
}

#[test]
fn inputs_that_are_quick_only_in_haste_wait_for_those_that_are_quick() {
    let mut material = Material::default();
    material.docs = vec![Document::new(
        "README",
        "Options:\n  --all  Shows all.\n  --brief  Shows less.\n",
    )];
    let Ok(interface) = Interface::learn(&EventLoop, material);
    let Ok(mut search) = Search::new(&EventLoop, &interface, &[], 3);
    // Time plays a part in the order only once a search has had a budget of time.
    let Ok(_) = search.explore(Budget::Time(Duration::from_millis(200)), |_| {});
    let Ok(_) = search.explore(Budget::Execs(3000), |_| {});
    let chosen = search.chosen();
    let count_slow = |inputs: &[&Input]| inputs.iter().filter(|input| input.has_terminal()).count();
    assert!(count_slow(&chosen) > 50);
    assert!((1..8).contains(&count_slow(&chosen[..100])));
}
