//! Turns octobench's cases into tasks. A case's own scripts are run as they are.

mod case;

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use case::{CASE, Case, SEQUENCE};
use clonejudge_testgen::text::{shell_path, shell_word};
use toml::toml;
use walkdir::WalkDir;

use super::{BadRow, MAX_ROWS, Report, write_task};
use crate::{
    Context, Error, Event, Result, Stage,
    base::{
        error::IoContext,
        git::{Repository, paths_of},
        store::{FORMAT, Scratch},
        tree::Walk,
    },
    original::build::fetch::copy_tree,
    stages::{
        harvest::split::{Side, Split},
        patch::{
            graft,
            roles::{self, Role},
        },
    },
    task::{
        MANIFEST,
        date::Date,
        patch::{FIX, SCRIPTS, SETUP, STATEMENT},
    },
};

const SETUP_SCRIPT: &str = include_str!("setup.sh");
const VALIDATE_SCRIPT: &str = include_str!("validate.sh");
const QUALITY: &str =
    r#"CASE_DIR=$CLONEJUDGE_SCRIPTS/case WORKDIR=$PWD bash "$CLONEJUDGE_SCRIPTS/case/quality.sh""#;
const FIXTURES: &str = "fixtures";

/// How to import octobench's cases.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OctobenchOptions {
    /// The image with the toolchains: `octobench-agent:latest`, as octobench builds it.
    pub image: String,
    /// The time limit of the set-up, and of the tests: four hours.
    pub timeout: Duration,
}

impl Default for OctobenchOptions {
    fn default() -> Self {
        Self {
            image: "octobench-agent:latest".into(),
            timeout: Duration::from_secs(4 * 3600),
        }
    }
}

/// Writes a task folder in `output` for each `case.yaml` below `cases`. It fetches each case's base and real
/// commit with the host's git. A bad case stops no other.
pub fn octobench(
    context: &Context,
    cases: &Path,
    output: &Path,
    options: &OctobenchOptions,
) -> Result<Report> {
    let folders = find_cases(cases)?;
    fs::create_dir_all(output).input_err(output)?;
    context.start(Stage::Fetching);
    let mut report = Report::default();
    let mut ids = HashSet::new();
    for (done, folder) in folders.iter().enumerate() {
        let total = folders.len();
        context.emit(Event::Progress { done, total });
        let imported = Case::read(folder).and_then(|case| {
            let id = &case.manifest.id;
            if !ids.insert(id.clone()) {
                return Err(Error::input("an earlier case has the same id"));
            }
            let warning = write_task(&output.join(id), |task| fill(task, &case, options))?;
            Ok((id.clone(), warning))
        });
        context.check_cancelled()?;
        match imported {
            Ok((id, warning)) => {
                report.tasks.push(id);
                report.warnings.extend(warning);
            }
            Err(error) => report.bad_rows.push(BadRow::of(
                done as u64 + 1,
                Some(folder.display().to_string()),
                error,
            )?),
        }
    }
    Ok(report)
}

fn find_cases(cases: &Path) -> Result<Vec<PathBuf>> {
    let root = if cases.ends_with(CASE) || cases.ends_with(SEQUENCE) {
        cases.with_file_name(".")
    } else {
        cases.into()
    };
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || ![".git", FIXTURES].contains(&roles::name_of(entry.path()))
    };
    let mut folders = Vec::new();
    for entry in WalkDir::new(&root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
    {
        let path = entry.map_err(Into::into).input_err(cases)?.into_path();
        if [CASE, SEQUENCE]
            .iter()
            .any(|name| path.join(name).is_file())
        {
            folders.push(path);
        }
    }
    if !(1..=MAX_ROWS).contains(&folders.len()) {
        let message = format!(
            "{} must have 1 to {MAX_ROWS} folders with a {CASE}",
            cases.display()
        );
        return Err(Error::input(message));
    }
    Ok(folders)
}

fn fill(task: &Path, case: &Case, options: &OctobenchOptions) -> Result<()> {
    let meta = &case.manifest.meta;
    let scratch = Scratch::new()?;
    let upstream = Repository::create(scratch.path())?;
    let base = &meta.base_sha.0;
    let gold = &meta.gold_sha.0;
    upstream.run(&["fetch", "--quiet", "--depth=1", "--", &meta.repo, base])?;
    let pack = upstream.run_fed(
        &["pack-objects", "--quiet", "--revs", "--stdout"],
        format!("{base}\n").as_bytes(),
    )?;
    upstream.run(&["fetch", "--quiet", "--depth=2", "--", &meta.repo, gold])?;

    // The fix is the real commit's own change, as octobench's verifier has it.
    let parent = upstream.text(&["rev-parse", &format!("{gold}^")])?;
    let side_of = |path: &Path| side_of(path, case, &upstream);
    let mut split = Split::of(&upstream, &parent, gold, &side_of)?;
    for path in paths_of(&upstream.run(&["ls-tree", "-rz", "--name-only", gold])?) {
        if case.lists_as_a_test(&path)
            && side_of(&path) == Side::Tests
            && !split.tests.contains(&path)
        {
            split.tests.push(path);
        }
    }
    split.write_tests(task)?;

    let setup = Path::new(SETUP);
    let scripts = Path::new(SCRIPTS);
    let mut files = vec![
        (
            MANIFEST.into(),
            manifest(case, &split, options)?.into_bytes(),
        ),
        (STATEMENT.into(), case.statement().into()),
        (FIX.into(), split.diff()?),
        (setup.join("base.pack"), pack),
        (setup.join("serve.sh"), SETUP_SCRIPT.into()),
        (setup.join("case/setup.sh"), case.setup.clone().into()),
        (scripts.join("serve.sh"), VALIDATE_SCRIPT.into()),
        (
            scripts.join("case/validate.sh"),
            case.validate.clone().into(),
        ),
    ];
    if let Some(quality) = &case.quality {
        files.push((scripts.join("case/quality.sh"), quality.clone().into()));
    }
    super::write_files(task, &files)?;
    let fixtures = case.folder.join(FIXTURES);
    for place in [setup, scripts].into_iter().filter(|_| fixtures.is_dir()) {
        copy_tree(
            &Walk::new(&fixtures),
            &task.join(place).join("case").join(FIXTURES),
        )?;
    }
    Ok(())
}

/// A file is a test if the case lists it, or if `validate.sh` names it and it has tests.
fn side_of(path: &Path, case: &Case, upstream: &Repository) -> Side {
    let is_listed = case.lists_as_a_test(path);
    if !is_listed && !case.validation_names(path) {
        return Side::Fix;
    }
    let content = upstream.file(&case.manifest.meta.gold_sha.0, path);
    if graft::is_source_with_tests(path, &content.unwrap_or_default()) {
        Side::Both
    } else if is_listed || roles::of(path) == Role::Test {
        Side::Tests
    } else {
        Side::Fix
    }
}

fn manifest(case: &Case, split: &Split, options: &OctobenchOptions) -> Result<String> {
    let meta = &case.manifest.meta;
    let id = case.manifest.id.as_str();
    let gold = meta.gold_sha.0.as_str();
    let image = options.image.as_str();
    let timeout = humantime::format_duration(options.timeout).to_string();
    let written_on = split.repository.text(&[
        "log",
        "--max-count=1",
        "--no-show-signature",
        "--format=%as",
        gold,
    ])?;
    let date = written_on.parse::<Date>()?.to_string();
    let setup = format!(
        "bash \"$CLONEJUDGE_SETUP/serve.sh\" {} {}",
        shell_word(&meta.repo),
        meta.base_sha.0
    );
    let mut command = format!("bash \"$CLONEJUDGE_SCRIPTS/serve.sh\" {gold}");
    for path in split
        .tests
        .iter()
        .chain(split.inner_tests.iter().map(|(path, _)| path))
    {
        command += &format!(" {}", shell_path(path));
    }
    let remove = split.removed_names();

    let mut manifest = toml! {
        format = FORMAT
        kind = "patch"
        name = id

        [origin]
        commit = gold
        date = date

        [repository]
        from_setup = true
        network = true
        setup = setup

        [sandbox]
        image = image
        memory = "30GiB"

        [tests]
        command = command
        results = "exit"
        remove = remove
        timeout = timeout
    };
    if let (Some(_), Some(tests)) = (&case.quality, manifest["tests"].as_table_mut()) {
        tests.insert("check".into(), QUALITY.into());
    }
    toml::to_string_pretty(&manifest).map_err(|error| Error::input(error.to_string()))
}
