//! Keeps each finding's input in the cache, and gives a command that compares the two programs on it in sandboxes.

use std::path::Path;

use clonejudge_testgen::text::{shell_path, shell_word};

use super::{Finding, Kind, Options};
use crate::{Context, Result, base::store, task::saving::CaseFileWriter};

/// Gives each finding its `replay` command. Returns a warning if the inputs cannot be kept.
pub fn attach(
    context: &Context,
    programs: [&Path; 2],
    options: &Options,
    findings: &mut [Finding],
) -> Option<String> {
    let command = command(programs, options);
    // One run cannot show how a time grows.
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.kind != Kind::Growth)
    {
        if let Err(error) = attach_one(context, &command, finding) {
            return Some(format!(
                "the findings cannot be replayed, since their inputs cannot be kept: {error}"
            ));
        }
    }
    None
}

fn attach_one(context: &Context, command: &str, finding: &mut Finding) -> Result<()> {
    let Some(case) = finding.case.to_case() else {
        return Ok(());
    };
    let folder = store::cache_dir()?.join("findings");
    let file = folder.join(format!("{}.toml", case.id));
    CaseFileWriter::begin(&file)?.add(context, [(case, finding.summary.as_str())].into_iter())?;
    finding.replay = Some(format!("{command} --execs 0 --cases {}", shell_path(&file)));
    Ok(())
}

/// The `diff` command, with every option that bears on how one input is run and compared.
fn command(programs: [&Path; 2], options: &Options) -> String {
    let mut words = vec!["clonejudge diff".to_owned()];
    words.extend(programs.map(shell_path));
    for channel in &options.ignore {
        words.push(format!("--ignore {}", channel.name()));
    }
    for mask in &options.masks {
        words.push(format!("--mask {}", shell_word(mask)));
    }
    for folder in &options.show {
        words.push(format!("--show {}", shell_path(folder)));
    }
    if let Some(name) = &options.argv0 {
        words.push(shell_word(format!("--argv0={name}")));
    }
    if let Some(image) = &options.image {
        words.push(shell_word(format!("--image={image}")));
    }
    if let Some(time) = options.timeout {
        words.push(format!("--timeout {}ms", time.as_millis().max(1)));
    }
    words.join(" ")
}
