//! Rust, which LLVM instruments and measures.

mod dialect;

use std::path::Path;

use super::{
    Description, LooseFiles, PackageManager,
    coverage_tool::{CoverageTool, DoctorCheck, FileLines},
    dialect::Dialect,
    instrumentation::{EdgeSource, Instrumentation, Toolchain, Variant},
    shell_paths,
};

pub static DESCRIPTION: Description = Description {
    endings: &["rs"],
    programbench_name: "rs",
    may_be_script: false,
    leaves_source_paths: true,
    has_sanitizers: false,
    compile_loose_files: Some(compile_loose_files),
    package_manager: Some(PackageManager::Cargo),
    shared_cache: None,
    instrumentation: INSTRUMENTATION,
    coverage_tool: LLVM_COV,
    dialect_for_ending,
};

pub const INSTRUMENTATION: Instrumentation = Instrumentation {
    probed_tools: &["rustc", "cargo", "cc", "llvm", "llvm-cov"],
    cannot_build,
    shim: include_str!("rustc.sh"),
    shim_names: &["rustc", "workspace-rustc"],
    // Each variant has its own folder of shims. When the wrapper's path changes, Cargo rebuilds the workspace's own
    // crates and no others.
    shim_variables: &[("RUSTC_WORKSPACE_WRAPPER", "workspace-rustc")],
    kept_folder: Some("target"),
    edge_source: EdgeSource::Runtime,
    edges_flags: "-Copt-level=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
                  -Cllvm-args=-sanitizer-coverage-trace-pc-guard -Cllvm-args=-sanitizer-coverage-trace-compares",
    lines_flags: "-Copt-level=1 -Cinstrument-coverage -Cstrip=none",
    profile_writer: Some("__llvm_profile_write_file"),
    mutants_flags: "-Copt-level=1 --cap-lints allow",
};

const LLVM_COV: CoverageTool = CoverageTool {
    name: Some("llvm-cov"),
    variables: &[("LLVM_PROFILE_FILE", "/profiles/%m.profraw")],
    take_notes: "",
    working_folder: "",
    // The probe prints the path of the llvm-cov that matches rustc, and llvm-profdata lies beside it.
    script: r#""${2%cov}profdata" merge -sparse -o /tmp/all.profdata "$1"
                "$2" export -format=lcov -skip-functions -instr-profile=/tmp/all.profdata executable"#,
    read_report,
    doctor_check: Some(DoctorCheck {
        name: "Rust coverage",
        compiler: "rustc",
        tools: &["llvm", "llvm-cov"],
    }),
};

fn compile_loose_files(files: &LooseFiles) -> String {
    let has_main = |path: &&str| (files.read)(path).contains("fn main(");
    let main = files.paths.iter().copied().find(has_main);
    let input = shell_paths(&[main.unwrap_or(files.paths[0])]);
    format!(
        "rustc -O --edition 2021 --crate-name main {input} -o {}",
        files.output
    )
}

fn dialect_for_ending(ending: &str) -> Option<&'static dyn Dialect> {
    (ending == "rs").then_some(&dialect::Rust)
}

fn cannot_build(variant: Variant, tools: &Toolchain) -> Option<String> {
    if variant != Variant::Lines || tools.contains_key("llvm-cov") {
        return None;
    }
    let major = tools.get("llvm").map_or("N", String::as_str);
    Some(format!(
        "Rust's line figures need LLVM {major} tools: `rustup component add llvm-tools`, \
         or `apt-get install llvm-{major}`"
    ))
}

/// Reads a report in LCOV's format.
fn read_report(report: &str, _source: &Path) -> Result<Vec<FileLines>, String> {
    Ok(report
        .split("end_of_record")
        .filter_map(read_record)
        .collect())
}

fn read_record(record: &str) -> Option<FileLines> {
    let path = record.lines().find_map(|line| line.strip_prefix("SF:"))?;
    Some(FileLines {
        path: path.into(),
        lines: record.lines().filter_map(read_count).collect(),
        functions: Vec::new(),
    })
}

/// Reads `DA:LINE,COUNT` as the line's number and whether it ran.
fn read_count(line: &str) -> Option<(u64, bool)> {
    let (number, count) = line.strip_prefix("DA:")?.split_once(',')?;
    Some((number.parse().ok()?, count != "0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lcov_gives_each_file_s_lines() {
        let report = "SF:/src/a.rs\nDA:1,10\nDA:2,0\nLF:2\nend_of_record\n";
        let expected = FileLines {
            path: "/src/a.rs".into(),
            lines: vec![(1, true), (2, false)],
            functions: Vec::new(),
        };
        assert_eq!(read_report(report, Path::new("")), Ok(vec![expected]));
    }
}
