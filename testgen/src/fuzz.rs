//! Fuzz targets: each gives any bytes to some of this crate's parsers, and panics only if one is at fault.

use std::{convert::Infallible, fs, path::Path};

use sha2::{Digest, Sha256};

use crate::{
    Behaviour, Bytes, Case, Executor, FilePath, Input, Observation, Origin, Reply, Status, Step,
    compare,
    harvest::{Document, Interface, Material},
    lint::{Examination, Original, Perturbation, Settings, Wait},
    mask::{Mask, Masks},
    scene::Key,
    search::{Budget, Search},
    suite, text,
};

/// A target's name, and the target.
pub type Target = (&'static str, fn(&[u8]));

/// Every fuzz target of this crate.
pub const TARGETS: [Target; 5] = [
    ("suite", stored_cases),
    ("docs", docs),
    ("samples", samples),
    ("lint", lint),
    ("diff", diff),
];

/// A program that prints the given bytes on both streams. Without any, it prints its standard input there.
struct FakeProgram(Option<Bytes>);

impl Executor for FakeProgram {
    type Error = Infallible;

    fn run(&self, input: &Input) -> Result<Observation, Infallible> {
        input.validate().expect("only valid inputs are run");
        let reply_to = |step: &Step| {
            let printed = self.0.as_ref().unwrap_or(&step.stdin);
            Reply::new(Status::Exit(0), printed.clone(), printed.clone())
        };
        let replies = input.steps.iter().map(reply_to).collect();
        Ok(Observation {
            behaviour: Behaviour {
                replies,
                ..Behaviour::default()
            },
            ..Observation::default()
        })
    }

    fn run_sanitized(&self, input: &Input) -> Result<Option<Observation>, Infallible> {
        self.run(input).map(Some)
    }
}

impl Original for FakeProgram {
    fn run_perturbed(&self, input: &Input, _: &[Perturbation]) -> Result<Observation, Infallible> {
        self.run(input)
    }

    fn run_later(
        &self,
        input: &Input,
        _: std::time::Duration,
        _: Wait,
    ) -> Result<Observation, Infallible> {
        self.run(input)
    }

    fn run_unmasked(&self, input: &Input) -> Result<Observation, Infallible> {
        self.run(input)
    }
}

/// The parts of `data` around its first NUL.
fn halves(data: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(0, data).map_or((data, &[]), |at| (&data[..at], &data[at + 1..]))
}

fn stored_cases(data: &[u8]) {
    if let Ok(path) = FilePath::parse(&String::from_utf8_lossy(data)) {
        assert_eq!(FilePath::parse(&path.key()).ok(), Some(path));
    }
    let dir = std::env::temp_dir().join(format!("clonejudge-fuzz-{}", std::process::id()));
    fs::create_dir_all(&dir).expect("a writable folder");
    fs::write(dir.join("cases.jsonl"), data).expect("a writable folder");
    let cases = valid_cases(&dir, &hex::encode(Sha256::digest(data)));
    let sha256 = suite::write(&dir, &cases).expect("a writable folder");
    assert_eq!(valid_cases(&dir, &sha256), cases);
    fs::remove_dir_all(&dir).expect("a writable folder");
}

/// The cases in `dir` that can be loaded.
fn valid_cases(dir: &Path, sha256: &str) -> Vec<Case> {
    let Ok(reader) = suite::Reader::open(dir, sha256) else {
        return Vec::new();
    };
    reader.flatten().flat_map(|entry| entry.load()).collect()
}

fn search(program: &FakeProgram, material: Material) {
    let Ok(interface) = Interface::learn(program, material);
    let Ok(mut search) = Search::new(program, &interface, &[], 0);
    let Ok(_) = search.explore(Budget::Execs(48), |_| {});
}

fn docs(data: &[u8]) {
    let (help, manual) = halves(data);
    let docs = ["tool.1", "README.md"]
        .map(|name| Document::new(name, manual))
        .to_vec();
    search(
        &FakeProgram(Some(help.into())),
        Material {
            names: vec!["tally".into()],
            tests: docs.clone(),
            docs,
            ..Material::default()
        },
    );
}

fn samples(data: &[u8]) {
    search(
        &FakeProgram(None),
        Material {
            samples: vec![Document::new("sample", data)],
            ..Material::default()
        },
    );
}

fn lint(data: &[u8]) {
    let (words, printed) = halves(data);
    let program = FakeProgram(Some(printed.into()));
    let mut settings = Settings {
        executable: printed.into(),
        ..Settings::default()
    };
    let readme = Document::new("README.md", printed);
    settings.vocabulary.read(&readme);
    let input = Input::from(Step::new(words.split(|&byte| byte == b' ').take(8)));
    let Ok(run) = program.run(&input);
    let mut cases = vec![Case::new("", Origin::Generated, input, run.behaviour)];
    let Ok(_) = Examination::default().examine(&program, &settings, &mut cases, None, |_, _| {});
}

fn diff(data: &[u8]) {
    let printing = |bytes: &[u8]| {
        let reply = Reply {
            screens: vec![bytes.into()],
            ..Reply::new(Status::Exit(0), bytes, "")
        };
        Behaviour {
            replies: vec![reply],
            ..Behaviour::default()
        }
    };
    if let Ok(key) = Key::try_from(String::from_utf8_lossy(data).into_owned()) {
        key.sent(true);
    }
    let (old, new) = halves(data);
    let differences = compare::differences(&printing(old), &printing(new));
    assert_eq!(differences.is_empty(), old == new);
    let diffs = differences.into_iter().map(|found| found.diff);
    for shown in diffs.chain([text::line(data), text::shell_word(data)]) {
        assert!(
            !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{shown:?}"
        );
    }
    let pattern = String::from_utf8_lossy(&old[..old.len().min(24)]);
    if let Ok(masks) = Masks::new(&[Mask::new("mask", pattern)]) {
        masks.apply(&mut printing(new));
    }
}

#[test]
fn each_target_takes_text_that_is_cut_anywhere() {
    let text = "-é --x=\0Usage: tally [-é] <FILE>\n  -s, --sum <N>  é\n.TH \\fB\n$ tally 'a\n{\"id\":[1,\n".as_bytes();
    for end in (0..text.len()).step_by(5) {
        for (_, target) in TARGETS {
            target(&text[..end]);
        }
    }
}
