//! Follows each tutorial as a reader would, and checks the links of the whole manual.
//!
//! A block of `sh` is run, unless `<!-- not run -->` stands before it. A plain block right after it has lines that it must
//! print, in which `…` stands for anything. A block of Python is saved under the name in its first line.

use std::{fs, path::Path, process::Command};

use regex::Regex;
use walkdir::WalkDir;

use crate::fixture::{Fixture, Run, binary, copy_env};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Block<'a> {
    is_run: bool,
    language: &'a str,
    text: &'a str,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let fenced = Regex::new(r"(?ms)^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$").unwrap();
    let mut blocks = Vec::new();
    for found in fenced.captures_iter(page) {
        blocks.push(Block {
            is_run: found.get(1).is_none(),
            language: found.get(2).unwrap().as_str(),
            text: found.get(3).unwrap().as_str(),
        });
    }
    blocks
}

/// Runs a script where the commands and the package are as the wheel would install them.
fn shell(f: &Fixture, script: &str) -> Run {
    let mut command = Command::new("bash");
    copy_env(&f.command(&[]), &mut command);
    let path = format!(
        "{}:{}",
        f.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    command
        .args(["-ec", script])
        .current_dir(f.path("reader"))
        .env("PATH", path)
        .env("PYTHONPATH", format!("{ROOT}/python"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("PYTEST_PLUGINS", "clonejudge.pytest_plugin")
        .env("CLONEJUDGE_PROGRAM", binary());
    Run::from(command.output().unwrap())
}

fn follow(name: &str) {
    let f = Fixture::new();
    f.sh(&format!(
        "mkdir bin reader; ln -s '{}' bin/clonejudge; ln -s /usr/bin/python3 bin/python",
        binary()
    ));
    let page = fs::read_to_string(format!("{ROOT}/docs/tutorials/{name}.md")).unwrap();
    let blocks = blocks(&page);
    let mut checked_lines = 0;
    for (number, block) in blocks.iter().enumerate().filter(|(_, block)| block.is_run) {
        if block.language == "python" {
            let file = block.text.lines().next().unwrap().trim_start_matches("# ");
            f.write(&format!("reader/{file}"), block.text);
        }
        if block.language != "sh" {
            continue;
        }
        let run = shell(&f, block.text);
        let printed = run.stdout + &run.stderr;
        let output = blocks
            .get(number + 1)
            .filter(|next| next.language.is_empty());
        // A negative answer is in order only where the tutorial shows it.
        assert!(
            run.code == 0 || (run.code == 1 && output.is_some()),
            "{}{printed}",
            block.text
        );
        for line in output.iter().flat_map(|output| output.text.lines()) {
            let pattern = regex::escape(line).replace('…', ".*");
            let is_printed = Regex::new(&format!("(?m)^{pattern}$"))
                .unwrap()
                .is_match(&printed);
            assert!(
                is_printed,
                "{}did not print {line:?}, but:\n{printed}",
                block.text
            );
            checked_lines += 1;
        }
    }
    assert!(checked_lines > 0);
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_tutorial_on_rewards_works() {
    follow("rewards");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_tutorial_on_porting_works() {
    follow("porting");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_tutorial_on_evaluating_works() {
    follow("evaluating");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn the_tutorial_on_sandboxes_works() {
    follow("sandboxes");
}

/// The anchor that GitHub gives each heading of a page.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
        words.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let root = Path::new(ROOT);
    let top = WalkDir::new(root).max_depth(1).into_iter();
    let mut broken = Vec::new();
    for entry in top.chain(WalkDir::new(root.join("docs"))).flatten() {
        let page = entry.path();
        if page.extension().is_none_or(|ending| ending != "md") {
            continue;
        }
        for found in link.captures_iter(&fs::read_to_string(page).unwrap()) {
            let target = match &found[1] {
                "" => page.into(),
                path => page.with_file_name(path),
            };
            let has_anchor = |anchor: regex::Match| {
                anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.as_str().into())
            };
            if !target.exists() || !found.get(2).is_none_or(has_anchor) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
