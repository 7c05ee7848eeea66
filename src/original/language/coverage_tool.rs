//! How a language's profiles are turned into the lines that ran.

use std::path::{Path, PathBuf};

/// Where instrumented runs add up their counts, apart from anything that a case observes.
pub const PROFILES: &str = "/profiles";

/// Reads a report. It is also given the source's folder on the host.
type ReadReport = fn(&str, &Path) -> Result<Vec<FileLines>, String>;

pub struct CoverageTool {
    /// The tool's name among the probed tools, unless it is part of the compiler. It has no say in what is built.
    pub name: Option<&'static str>,
    /// The variables that send an instrumented run's profile to [`PROFILES`].
    pub variables: &'static [(&'static str, &'static str)],
    /// Runs after the instrumented build, and puts in `/out/notes` what else the tool needs.
    pub take_notes: &'static str,
    /// The folder of the instrumented build that the script runs in. It is empty for the whole build.
    pub working_folder: &'static str,
    /// Prints a report of the profiles in `$1`. `$2` is what the probe printed for the tool.
    pub script: &'static str,
    pub read_report: ReadReport,
    pub doctor_check: Option<DoctorCheck>,
}

/// How `doctor` finds out whether a machine that has the compiler can also give line figures.
pub struct DoctorCheck {
    /// The check's name in the report.
    pub name: &'static str,
    /// The check is left out where this compiler is missing.
    pub compiler: &'static str,
    /// The tools to probe for, besides the compiler.
    pub tools: &'static [&'static str],
}

/// Some of a file's lines in a report. A report may name a file or a line many times.
#[derive(Debug, PartialEq, Eq)]
pub struct FileLines {
    /// The file's path in the builder.
    pub path: PathBuf,
    /// Each line's number, and whether it ran.
    pub lines: Vec<(u64, bool)>,
    /// The names of the file's functions, where the tool gives them.
    pub functions: Vec<String>,
}
