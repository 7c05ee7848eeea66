//! C, which GCC instruments and gcov measures. C++ shares both.

pub(super) mod dialect;
pub(super) mod signature;

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{
    Description, LooseFiles,
    coverage_tool::{CoverageTool, DoctorCheck, FileLines, PROFILES},
    cpp,
    dialect::Dialect,
    instrumentation::{EdgeSource, Instrumentation, Toolchain, Variant},
    shell_paths,
};

pub static DESCRIPTION: Description = Description {
    endings: &["c"],
    programbench_name: "c",
    may_be_script: false,
    leaves_source_paths: false,
    has_sanitizers: true,
    compile_loose_files: Some(compile_loose_files),
    package_manager: None,
    shared_cache: None,
    instrumentation: INSTRUMENTATION,
    coverage_tool: CoverageTool {
        doctor_check: Some(DoctorCheck {
            name: "C coverage",
            compiler: "cc",
            tools: &["gcov"],
        }),
        ..GCOV
    },
    dialect_for_ending,
};

pub const INSTRUMENTATION: Instrumentation = Instrumentation {
    probed_tools: &["cc", "ld", "gcov"],
    cannot_build,
    shim: include_str!("cc.sh"),
    shim_names: &[
        "cc",
        "gcc",
        "c++",
        "g++",
        "@ARCH@-linux-gnu-gcc",
        "@ARCH@-linux-gnu-g++",
    ],
    shim_variables: &[],
    kept_folder: None,
    edge_source: EdgeSource::Runtime,
    edges_flags: "-O1 -fno-if-conversion -fno-builtin-strcmp -fno-builtin-strncmp -fno-builtin-memcmp \
                  -fsanitize-coverage=trace-pc,trace-cmp",
    lines_flags: "-O0 --coverage",
    profile_writer: Some("__gcov_dump"),
    mutants_flags: "-w -include /tools/Mutants/mutants.h",
};

pub const GCOV: CoverageTool = CoverageTool {
    name: Some("gcov"),
    variables: &[("GCOV_PREFIX", PROFILES), ("GCOV_PREFIX_STRIP", "1")],
    take_notes: "find . -name '*.gcno' -print0 | tar --null -T - -cf - | tar -C /out/notes -xf -",
    working_folder: "notes",
    // Objects that were never linked in have no data, and do not count.
    script: r#"cp -R "$1/." .; find . -name '*.gcda' -exec gcov --json-format --stdout {} +"#,
    read_report,
    doctor_check: None,
};

fn compile_loose_files(files: &LooseFiles) -> String {
    let inputs = shell_paths(files.paths);
    format!("$CC $CFLAGS {inputs} -o {} $LDFLAGS -lm", files.output)
}

fn dialect_for_ending(ending: &str) -> Option<&'static dyn Dialect> {
    match ending {
        "c" | "h" => Some(&dialect::C),
        _ => cpp::dialect_for_ending(ending),
    }
}

fn cannot_build(variant: Variant, tools: &Toolchain) -> Option<String> {
    if variant == Variant::Lines && !tools.contains_key("gcov") {
        return Some("line figures for C and C++ need gcov: `apt-get install gcc`".into());
    }
    None
}

/// The JSON that gcov prints for each object file.
#[derive(Deserialize)]
struct Object {
    current_working_directory: PathBuf,
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    file: PathBuf,
    lines: Vec<Line>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    demangled_name: String,
}

#[derive(Deserialize)]
struct Line {
    line_number: u64,
    count: f64,
}

fn read_report(report: &str, _source: &Path) -> Result<Vec<FileLines>, String> {
    let mut files = Vec::new();
    for object in serde_json::Deserializer::from_str(report).into_iter::<Object>() {
        let object = object.map_err(|error| format!("gcov's report cannot be read: {error}"))?;
        for file in object.files {
            let lines = file
                .lines
                .iter()
                .map(|line| (line.line_number, line.count > 0.0));
            let functions = file.functions.into_iter();
            files.push(FileLines {
                path: object.current_working_directory.join(&file.file),
                lines: lines.collect(),
                functions: functions.map(|function| function.demangled_name).collect(),
            });
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gcov_s_paths_are_taken_from_the_compiler_s_folder() {
        let report = r#"{"current_working_directory": "/src/lib", "files": [{"file": "a.c", "lines": [
            {"line_number": 3, "count": 2}, {"line_number": 4, "count": 0}],
            "functions": [{"demangled_name": "main"}]}]}"#;
        let expected = FileLines {
            path: "/src/lib/a.c".into(),
            lines: vec![(3, true), (4, false)],
            functions: vec!["main".into()],
        };
        assert_eq!(read_report(report, Path::new("")), Ok(vec![expected]));
        assert!(read_report("{", Path::new("")).is_err());
    }
}
