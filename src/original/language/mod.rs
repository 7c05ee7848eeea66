//! The languages that an original may be written in.
//!
//! Each language has one [`Description`], which says how to recognise, instrument, measure and mutate it. To add a
//! language, give [`Language`] a variant, write its description in a module here, and add a line to the list below.

mod c;
mod cpp;
mod go;
mod other;
mod rust;

pub mod coverage_tool;
pub mod dialect;
pub mod instrumentation;
pub mod syntax;

use std::path::Path;

use clonejudge_testgen::text::shell_word;
use coverage_tool::CoverageTool;
pub use cpp::is_cpp_ending;
use dialect::Dialect;
use instrumentation::{Instrumentation, Variant};

use crate::task::manifest::Language;

/// Makes both [`ALL`] and [`describe`] from one list, so that the compiler refuses a language that is left out.
macro_rules! languages {
    ($($variant:ident => $module:ident,)*) => {
        /// Every language. Where a project has as much of one as of another, the earlier is taken for its language.
        pub const ALL: &[Language] = &[$(Language::$variant),*];

        pub fn describe(language: Language) -> &'static Description {
            match language {
                $(Language::$variant => &$module::DESCRIPTION,)*
            }
        }
    };
}

languages! {
    C => c,
    Cpp => cpp,
    Rust => rust,
    Go => go,
    Other => other,
}

/// Everything that differs from one language to another.
pub struct Description {
    /// The endings, without the dot, that show a file to be in this language. Headers are ambiguous, and not listed.
    pub endings: &'static [&'static str],
    /// The value of `language` in a ProgramBench task.
    pub programbench_name: &'static str,
    /// Whether the program's own source may be a script.
    pub may_be_script: bool,
    /// Whether the compiler leaves the paths of source files in a stripped executable.
    pub leaves_source_paths: bool,
    /// Whether there is a [`Variant::Sanitized`] build.
    pub has_sanitizers: bool,
    /// Gives the command that compiles a project with no build system.
    pub compile_loose_files: Option<fn(&LooseFiles) -> String>,
    pub package_manager: Option<PackageManager>,
    pub shared_cache: Option<SharedCache>,
    pub instrumentation: Instrumentation,
    pub coverage_tool: CoverageTool,
    /// Gives the dialect in which a project of this language mutates its files with a given ending.
    pub dialect_for_ending: fn(&str) -> Option<&'static dyn Dialect>,
}

/// The tool that fetches a project's dependencies ahead of its build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackageManager {
    Cargo,
    GoModules,
}

/// What the compiler would make afresh for every submission, and can instead be made once for all of them.
pub struct SharedCache {
    /// The shell script that fills the empty folder `$1`.
    pub fill: &'static str,
    /// The shell script that lets the builds in one sandbox use the folder `$1`, which is read-only there.
    pub adopt: &'static str,
}

/// The source files of a project that has no build system.
pub struct LooseFiles<'a> {
    /// The files' paths from the source's folder. There is at least one.
    pub paths: &'a [&'a str],
    /// Gives the text of the file at such a path.
    pub read: &'a dyn Fn(&str) -> String,
    /// The executable to make, quoted for a shell.
    pub output: &'a str,
}

/// Quotes paths for a shell. Each starts with `./`, so that a compiler cannot take it for an option.
fn shell_paths(paths: &[&str]) -> String {
    let words: Vec<_> = paths
        .iter()
        .map(|path| shell_word(format!("./{path}").as_bytes()))
        .collect();
    words.join(" ")
}

/// The language that a file's ending shows.
pub fn language_of(path: &str) -> Language {
    let ending = path.rsplit_once('.').map_or("", |(_, ending)| ending);
    let has_ending = |language: &Language| describe(*language).endings.contains(&ending);
    ALL.iter().copied().find(has_ending).unwrap_or_default()
}

/// The dialect in which a project in `language` mutates the file at `path`, if it mutates that file at all.
pub fn dialect_of(language: Language, path: &str) -> Option<&'static dyn Dialect> {
    let ending = Path::new(path).extension()?.to_str()?;
    (describe(language).dialect_for_ending)(ending)
}

/// The flags and shims that shape a variant's build, for its key in the cache.
pub fn instrumentation_key(language: Language, variant: Variant) -> Vec<&'static str> {
    // Cached builds are stored under these parts in this order. A language adds only what is not among them.
    let mut parts = vec![
        c::INSTRUMENTATION.flags(variant),
        rust::INSTRUMENTATION.flags(variant),
        go::INSTRUMENTATION.flags(variant),
        go::INSTRUMENTATION.shim,
        c::INSTRUMENTATION.shim,
        rust::INSTRUMENTATION.shim,
    ];
    let own = &describe(language).instrumentation;
    for part in [own.flags(variant), own.shim] {
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_languages_claim_one_ending() {
        for &language in ALL {
            for ending in describe(language).endings {
                assert_eq!(language_of(&format!("src/a.{ending}")), language);
            }
        }
        assert_eq!(language_of("a.h"), Language::Other);
        assert_eq!(language_of("go"), Language::Other);
    }

    #[test]
    fn a_header_is_mutated_in_its_project_s_dialect() {
        let dialect = |language, path| format!("{:?}", dialect_of(language, path));
        assert_eq!(dialect(Language::C, "a.h"), "Some(C)");
        assert_eq!(dialect(Language::C, "a.hpp"), "Some(Cpp)");
        assert_eq!(dialect(Language::Cpp, "a.h"), "Some(Cpp)");
        assert_eq!(dialect(Language::Cpp, "a.c"), "Some(C)");
        assert_eq!(dialect(Language::Rust, "a.c"), "None");
    }

    #[test]
    fn a_variant_s_key_holds_the_language_s_flags_and_shim() {
        for &language in ALL {
            let own = &describe(language).instrumentation;
            let key = instrumentation_key(language, Variant::Lines);
            assert!(key.contains(&own.lines_flags) && key.contains(&own.shim));
        }
    }
}
