//! Fuzz targets: each gives any bytes to some of this crate's parsers, and panics only if one is at fault.

use std::{
    collections::BTreeMap,
    fs,
    io::BufReader,
    path::{Path, PathBuf},
};

use crate::{
    Task,
    base::{
        archive,
        elf::Elf,
        store::Scratch,
        tree::{Quota, Writer},
    },
    original::{
        copies::{CopyDetector, Decoder},
        coverage::Lines,
        language,
        mutants::{sites, weave},
        seal,
    },
    sandbox::{
        image::layers::Layers,
        protocol,
        protocol::{Request, Response},
        report::Item,
    },
    stages::{
        generate::model::proposals,
        import::literal,
        init::{recipes, recipes::Project},
        lint::pytest,
        patch::submitted::Submitted,
    },
    task::authored,
};

#[path = "sandbox/guest/supervisor/go_counters.rs"]
mod go_counters;

type Target = (&'static str, fn(&[u8]));

/// Each target with its name.
pub const TARGETS: [Target; 14] = [
    ("protocol", messages),
    ("manifest", manifest),
    ("archive", archives),
    ("elf", executable),
    ("disguise", disguise),
    ("coverage", coverage),
    ("counters", counters),
    ("source", source),
    ("project", project),
    ("pytest", python),
    ("reply", reply),
    ("relay", crate::runs::agent::relay::fuzz),
    ("junit", |data| {
        drop(crate::kinds::programbench::junit::parse(data))
    }),
    ("patch", patch_texts),
];

fn patch_texts(data: &[u8]) {
    let mended = Submitted::of(data).bytes;
    assert!(mended.is_empty() || mended.ends_with(b"\n"));
    let _ = literal::list(&String::from_utf8_lossy(data));
}

/// A scratch folder, which must be kept alive, and a folder inside it with `data` at each of these paths.
fn folder_with(paths: &[&str], data: &[u8]) -> (Scratch, PathBuf) {
    let scratch = Scratch::new().expect("a writable folder");
    let root = scratch.folder("root").expect("a writable folder");
    for path in paths {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&root)).expect("a writable folder");
        fs::write(path, data).expect("a writable folder");
    }
    (scratch, root)
}

/// A message that is read can be sent, and is then read as the same.
fn messages(data: &[u8]) {
    let length = (data.len() as u32).to_le_bytes();
    let framed = [&length, data].concat();
    for frames in [data, &framed] {
        check_round_trips::<Request>(frames);
        check_round_trips::<Response>(frames);
        check_round_trips::<Item>(frames);
    }
}

fn check_round_trips<T: serde::Serialize + serde::de::DeserializeOwned>(mut frames: &[u8]) {
    let encode = |message: &T| {
        let mut frame = Vec::new();
        protocol::send(&mut frame, message).expect("it was read");
        frame
    };
    while let Ok(message) = protocol::receive::<T>(&mut frames) {
        let frame = encode(&message);
        let read_again = protocol::receive::<T>(&mut &frame[..]).expect("it was sent");
        assert_eq!(frame, encode(&read_again));
    }
}

/// Every case that is read is valid.
fn manifest(data: &[u8]) {
    let (_scratch, root) = folder_with(&["task.toml", "cases/a.toml"], data);
    let task = Task::load(&root).unwrap_or_else(|_| {
        let plain = "format = 1\nname = 't'\n[source]\nbinary = 'b'";
        Task::of_text(&root, plain).expect("a valid manifest")
    });
    let cases = authored::read(&task, &mut Vec::new());
    for (_, input) in cases.iter().flatten() {
        assert!(input.validate().is_ok());
    }
}

/// Nothing lands beside the folder that is unpacked to.
fn archives(data: &[u8]) {
    const QUOTA: Quota = Quota {
        bytes: 1 << 20,
        entries: 100,
    };
    let (_scratch, root) = folder_with(&["archive"], data);
    let writer = |name| Writer::new(&root.join(name), QUOTA);
    let file = BufReader::new(fs::File::open(root.join("archive")).expect("it was written"));
    for name in ["zip", "tar"] {
        fs::create_dir(root.join(name)).expect("a writable folder");
    }
    let _ = archive::read_zip(file, &mut writer("zip"), |_| false);
    if let Ok(plain) = archive::decompressed(data) {
        let _ = archive::read_tar(plain, &mut writer("tar"), |_| false);
    }
    if let Ok(mut layers) = Layers::new(&root.join("layers"))
        && layers.apply(&mut &data[..]).is_ok()
    {
        let _ = layers.finish();
    }
    let count = |folder: &Path| fs::read_dir(folder).into_iter().flatten().count();
    assert_eq!(count(&root), 4);
    // The scratch folder also holds its lock.
    assert_eq!(count(&root.join("..")), 2);
}

fn executable(data: &[u8]) {
    if let Some(file) = Elf::parse(data) {
        let _ = file.symbols().count();
        let _ = file.search_path().count();
        let _ = file.links("main");
    }
    let detector = CopyDetector::of(data.into());
    let all_but_last = &data[..data.len().saturating_sub(1)];
    let _ = detector.proof(&detector.traces_in(all_but_last), "it");
    let libraries = seal::needed_among(data, |_| Ok(Some(data.into()))).unwrap_or_default();
    let _ = seal::seal(data, &libraries[..libraries.len().min(2)], &BTreeMap::new());
}

/// Whatever else the decoder finds in the bytes, it also gives them as they are.
fn disguise(data: &[u8]) {
    let decoder = Decoder::with_text(256..=1024, 1 << 20);
    let mut sees_it_plain = data.is_empty();
    decoder
        .visit_layers(&mut &data[..], &mut |bytes, trail| {
            sees_it_plain |= trail.is_empty() && bytes == data
        })
        .expect("memory can be read");
    assert!(sees_it_plain);
}

fn coverage(data: &[u8]) {
    let (_scratch, root) = folder_with(&["a.go"], data);
    let report = String::from_utf8_lossy(data);
    for &language in language::ALL {
        let read_report = language::describe(language).coverage_tool.read_report;
        let mut lines = Lines::default();
        lines.add_report(read_report(&report, &root).unwrap_or_default());
        let summary = lines.summary();
        assert!(summary.lines_hit <= summary.lines_total);
    }
}

fn counters(data: &[u8]) {
    let (_scratch, root) = folder_with(&["covcounters.1"], data);
    go_counters::collect(&root, &mut vec![0; protocol::EDGE_COUNT]);
    assert!(!root.join("covcounters.1").exists());
}

/// Weaving moves no line.
fn source(data: &[u8]) {
    let count_lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    for &language in language::ALL {
        let Some(ending) = language::describe(language).endings.first() else {
            continue;
        };
        let sites = sites::find(language, &format!("a.{ending}"), data);
        if let Some(first) = sites.first() {
            let added = count_lines(first.dialect.switch_definition(0).as_bytes());
            let woven = weave::weave(data, 0, sites.iter().enumerate().collect());
            assert_eq!(count_lines(&woven), count_lines(data) + added);
        }
    }
}

fn project(data: &[u8]) {
    let names = [
        "Cargo.toml",
        "go.mod",
        "debian/control",
        "main.go",
        "configure.ac",
        "Makefile",
        "CMakeLists.txt",
        "a.c",
    ];
    let (_scratch, root) = folder_with(&names, data);
    let files = names.map(|name| (name.to_owned(), data.len() as u64));
    recipes::all(&Project {
        root: &root,
        files: &files,
        name: "tool",
        is_debian: data.len().is_multiple_of(2),
    });
}

fn python(data: &[u8]) {
    let (_scratch, root) = folder_with(&["test_a.py"], data);
    let _ = pytest::run(&root, &pytest::Options::default());
}

fn reply(data: &[u8]) {
    proposals::find(&String::from_utf8_lossy(data), &["tool".into()]);
}

#[test]
fn each_target_takes_files_that_are_cut_anywhere() {
    for file in [
        crate::sandbox::MARKER,
        include_bytes!("../programs/tally/task.toml"),
        include_bytes!("main.rs"),
    ] {
        for end in (0..=file.len()).rev().step_by(file.len() / 6) {
            for (_, target) in TARGETS {
                target(&file[..end]);
            }
        }
    }
}
