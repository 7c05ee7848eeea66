//! Go, whose own toolchain instruments and measures it.

mod dialect;
mod report;

use super::{
    Description, PackageManager, SharedCache,
    coverage_tool::{CoverageTool, PROFILES},
    dialect::Dialect,
    instrumentation::{EdgeSource, Instrumentation, Toolchain, Variant},
};

pub static DESCRIPTION: Description = Description {
    endings: &["go"],
    programbench_name: "go",
    may_be_script: false,
    leaves_source_paths: true,
    has_sanitizers: false,
    // `go build` is the build system even of a single file.
    compile_loose_files: None,
    package_manager: Some(PackageManager::GoModules),
    shared_cache: Some(SharedCache {
        fill: include_str!("fill_cache.sh"),
        adopt: include_str!("adopt_cache.sh"),
    }),
    instrumentation: INSTRUMENTATION,
    coverage_tool: COVDATA,
    dialect_for_ending,
};

const COVER_FLAGS: &str = "-cover -covermode=count";

pub const INSTRUMENTATION: Instrumentation = Instrumentation {
    probed_tools: &["go", "cc"],
    cannot_build,
    shim: include_str!("go.sh"),
    shim_names: &["go"],
    shim_variables: &[],
    kept_folder: None,
    edge_source: EdgeSource::GoCounters,
    edges_flags: COVER_FLAGS,
    lines_flags: COVER_FLAGS,
    profile_writer: None,
    mutants_flags: "-gcflags=-e",
};

const COVDATA: CoverageTool = CoverageTool {
    name: None,
    variables: &[("GOCOVERDIR", PROFILES)],
    // Newer versions of Go compile the tool when it is first used, which takes seconds.
    take_notes: r#"cd /; cp "$(go tool -n covdata)" /out/notes/covdata"#,
    working_folder: "notes",
    script: r#"touch /tmp/all; ./covdata textfmt -i="$1" -o=/tmp/all >&2; cat /tmp/all"#,
    read_report: report::read,
    doctor_check: None,
};

fn dialect_for_ending(ending: &str) -> Option<&'static dyn Dialect> {
    (ending == "go").then_some(&dialect::Go)
}

fn cannot_build(_: Variant, tools: &Toolchain) -> Option<String> {
    let minor = minor_version(tools.get("go")?)?;
    (minor < 20).then(|| "coverage of a whole Go program needs Go 1.20 or later".into())
}

/// Reads 19 from `go version go1.19.8 linux/amd64`.
fn minor_version(version: &str) -> Option<u32> {
    let (_, rest) = version.split_once("go1.")?;
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_that_is_known_to_be_old_is_refused() {
        let is_refused = |version: &str| {
            let tools = Toolchain::from([("go".into(), version.into())]);
            cannot_build(Variant::Lines, &tools).is_some()
        };
        assert!(is_refused("go version go1.19.8 linux/amd64"));
        assert!(!is_refused("go version go1.20rc1 linux/amd64"));
        assert!(!is_refused("go version devel"));
    }
}
