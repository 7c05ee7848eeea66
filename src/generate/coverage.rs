//! Measures which lines of the original's own source a suite runs.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use clonejudge_testgen::{Case, Executor, in_parallel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Context, Result, Task,
    build::SOURCE,
    layout,
    runner::Runner,
    sandbox::{Engine, Sandbox, Spec},
    staging::Staging,
    store::Scratch,
    task::manifest::Language,
    tree::Walk,
};

/// Where instrumented runs add up their counts, apart from anything that a case observes.
const PROFILES: &str = "/profiles";

/// Prints gcov's JSON for the profile in `$1`. Objects that were never linked in have no data, and do not count.
const GCOV: &str = r#"cp -R "$1/." .; find . -name '*.gcda' -exec gcov --json-format --stdout {} +"#;
/// Prints LCOV for the profiles below `$1`, with the `llvm-cov` in `$2`.
const LLVM_COV: &str = r#""${2%cov}profdata" merge -sparse -o /tmp/all.profdata "$1"
    "$2" export -format=lcov -skip-functions -instr-profile=/tmp/all.profdata executable"#;

/// Line coverage of the original's own source.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    /// Lines that some required case runs.
    pub lines_hit: usize,
    /// Lines that hold code.
    pub lines_total: usize,
    /// The same for each file, by its path in the source.
    pub files: BTreeMap<String, FileCoverage>,
}

/// Line coverage of one file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileCoverage {
    /// Lines that some required case runs.
    pub lines_hit: usize,
    /// Lines that hold code.
    pub lines_total: usize,
}

impl Coverage {
    /// The share of lines hit, from 0 to 100.
    pub fn percent(&self) -> f64 {
        100.0 * self.lines_hit as f64 / self.lines_total.max(1) as f64
    }
}

/// Whether each line of each file ran.
#[derive(Default)]
struct Lines(BTreeMap<String, BTreeMap<u64, bool>>);

/// Runs the required cases on the instrumented build in `variant`. Failing that, gives the reason.
pub fn measure(
    context: &Context,
    task: &Task,
    staging: &Staging,
    variant: &Path,
    toolchain: &BTreeMap<String, String>,
    cases: &[Case],
) -> Result<Result<Coverage, String>> {
    let program = staging.variant("lines", &variant.join("executable"), false)?;
    let mut runner = Runner::new(context, staging, &program, layout::case_limits(task));
    runner.keep(PROFILES);
    let redirections =
        [("GCOV_PREFIX", PROFILES), ("GCOV_PREFIX_STRIP", "1"), ("LLVM_PROFILE_FILE", "/profiles/%m.profraw")];
    runner.variables.extend(redirections.map(|(name, value)| (name.into(), value.into())));
    let required: Vec<_> = cases.iter().filter(|case| case.required).collect();
    in_parallel(runner.jobs(), &required, |case| runner.run(&case.input).map(drop))?;
    let scratch = Scratch::new()?;
    let profiles = runner.collect(PROFILES, scratch.path())?;

    let mut spec = Spec::new(layout::BUILD_LIMITS, task.private_folders());
    spec.scratch = vec![SOURCE, PROFILES, "/tmp"];
    let mut sandbox = staging.engine.start(&spec)?;
    let mut lines = Lines::default();
    for (number, profile) in profiles.iter().enumerate() {
        let inside = format!("{PROFILES}/{number}");
        let report = match task.manifest.language {
            Language::Rust => {
                let tool = toolchain.get("llvm-cov").map_or("llvm-cov", String::as_str);
                report(
                    &staging.engine,
                    &mut sandbox,
                    [(variant, SOURCE), (profile, &inside)],
                    &[LLVM_COV, "sh", &inside, tool],
                )?
                .map(|text| lines.read_lcov(&text))
            }
            _ => report(
                &staging.engine,
                &mut sandbox,
                [(&variant.join("notes"), SOURCE), (profile, &inside)],
                &[GCOV, "sh", &inside],
            )?
            .and_then(|text| lines.read_gcov(&text)),
        };
        if let Err(reason) = report {
            return Ok(Err(reason));
        }
    }
    Ok(lines.summary().ok_or_else(|| {
        "no run left a profile; the build script may reuse old objects, or call its compiler by path".into()
    }))
}

/// Copies trees in, and returns what a script prints of them.
fn report(
    engine: &Engine,
    sandbox: &mut Sandbox,
    trees: [(&Path, &str); 2],
    script: &[&str],
) -> Result<Result<String, String>> {
    for (tree, target) in trees {
        if let Err(reason) = sandbox.put(&Walk::new(tree), target)? {
            return Ok(Err(reason));
        }
    }
    let done = sandbox.capture(engine.invocation([&["sh", "-ec"], script].concat(), SOURCE))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Ok(if done.succeeded() {
        Ok(text(&done.stdout))
    } else {
        Err(format!("the coverage tool failed: {}", text(&done.stderr)))
    })
}

impl Lines {
    /// The lines of `path`, if that is the program's own: not a system header, a dependency or cargo's output.
    fn of(&mut self, path: &Path) -> Option<&mut BTreeMap<u64, bool>> {
        let mut plain = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        let own = plain.strip_prefix(SOURCE).ok().filter(|own| !own.starts_with("target"))?;
        Some(self.0.entry(own.to_string_lossy().into_owned()).or_default())
    }

    fn read_lcov(&mut self, text: &str) {
        for record in text.split("end_of_record") {
            let path = record.lines().find_map(|line| line.strip_prefix("SF:"));
            let Some(lines) = path.and_then(|path| self.of(Path::new(path))) else { continue };
            for (number, count) in record.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(',')) {
                *lines.entry(number.parse().unwrap_or(0)).or_default() |= count != "0";
            }
        }
    }

    fn read_gcov(&mut self, text: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Object {
            current_working_directory: PathBuf,
            files: Vec<File>,
        }
        #[derive(Deserialize)]
        struct File {
            file: PathBuf,
            lines: Vec<Line>,
        }
        #[derive(Deserialize)]
        struct Line {
            line_number: u64,
            count: f64,
        }
        for object in serde_json::Deserializer::from_str(text).into_iter::<Object>() {
            let object = object.map_err(|error| format!("gcov's report cannot be read: {error}"))?;
            for file in object.files {
                let Some(lines) = self.of(&object.current_working_directory.join(file.file)) else { continue };
                file.lines.iter().for_each(|line| *lines.entry(line.line_number).or_default() |= line.count > 0.0);
            }
        }
        Ok(())
    }

    fn summary(self) -> Option<Coverage> {
        let count = |lines: BTreeMap<_, bool>| FileCoverage {
            lines_total: lines.len(),
            lines_hit: lines.into_values().filter(|hit| *hit).count(),
        };
        let files: BTreeMap<_, _> = self.0.into_iter().map(|(path, lines)| (path, count(lines))).collect();
        let (lines_hit, lines_total) =
            files.values().fold((0, 0), |(hit, total), file| (hit + file.lines_hit, total + file.lines_total));
        (lines_total > 0).then_some(Coverage { lines_hit, lines_total, files })
    }
}
