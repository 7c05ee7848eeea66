//! Reads a failed build's log for what the machine lacks, and names the command that installs it.

use std::{
    collections::BTreeSet,
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

use regex::Regex;

use super::fetch::Fetched;
use crate::{Task, base::store::Scratch, task::manifest::Source};

/// What a build lacks.
#[derive(Clone, Debug)]
pub struct Lack {
    /// The Debian packages to install. There are none if the package of what is missing is not known.
    pub packages: Vec<String>,
    /// Whether the build's log names what is missing. Otherwise the packages are all that its packaging lists.
    pub is_named: bool,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Need {
    Program,
    Header,
    Library,
    PkgConfig,
    AutoconfMacro,
    GoPackage,
    PerlModule,
    PythonModule,
}

/// How build tools and interpreters say that something is not there.
static COMPLAINTS: LazyLock<Vec<(Need, Regex)>> = LazyLock::new(|| {
    let patterns = [
        (
            Need::Header,
            r"fatal error: '?([\w./+-]+?)'?:? (?:No such file|file not found)",
        ),
        (
            Need::Library,
            r"(?:cannot find|unable to find library) -l([\w.+-]+)",
        ),
        (
            Need::PkgConfig,
            r"(?:No package '|Package '?|The system library `)([\w.+-]+)(?:' found|'?,? was not found|', required|` required)",
        ),
        (
            Need::Program,
            r"(?m): ([\w+-][\w.+-]*): (?:command )?not found$",
        ),
        (
            Need::Program,
            r"(?m)^make(?:\[\d+\])?: ([\w+-]+): No such file or directory$",
        ),
        (Need::Program, r"linker `([\w+-]+)` not found"),
        (Need::Program, r#"Can't exec "([\w+-]+)""#),
        (Need::Program, r"ERROR: Program '([\w+-]+)' not found"),
        (
            Need::PkgConfig,
            r#"ERROR: Dependency "([\w.+-]+)" not found"#,
        ),
        (Need::Library, r"CMake Error[^\n]*\n\s*Could NOT find (\w+)"),
        (Need::AutoconfMacro, r"Libtool library used but '(LIBTOOL)'"),
        (
            Need::AutoconfMacro,
            r"(?:possibly undefined macro: |near unexpected token[^\n]*\n[^\n]*`\s*)((?:LT|PKG|AX)_\w+|A[CM]_PROG_LIBTOOL|AM_GNU_GETTEXT)",
        ),
        (Need::GoPackage, r#"cannot find package "([\w./-]+)""#),
        (Need::PerlModule, r"Can't locate ([\w/]+)\.pm in @INC"),
        (Need::PythonModule, r"No module named '(\w+)"),
    ];
    let compile = |pattern| Regex::new(pattern).expect("the pattern is a constant");
    Vec::from(patterns.map(|(need, pattern)| (need, compile(pattern))))
});

/// Programs, headers and libraries whose Debian package cannot be guessed from their names, each with that package.
const PACKAGES: &[(&[&str], &str)] = &[
    (&["cc", "gcov"], "gcc"),
    (&["c++"], "g++"),
    (&["ld", "ar", "as", "strip"], "binutils"),
    (&["yacc"], "bison"),
    (&["lex"], "flex"),
    (&["autoreconf", "autoheader"], "autoconf"),
    (&["aclocal"], "automake"),
    (
        &[
            "libtoolize",
            "lt_init",
            "ac_prog_libtool",
            "am_prog_libtool",
        ],
        "libtool",
    ),
    (&["pkg_check_modules", "pkg_prog_pkg_config"], "pkg-config"),
    (&["am_gnu_gettext"], "autopoint"),
    (&["ninja"], "ninja-build"),
    (&["makeinfo"], "texinfo"),
    (&["msgfmt"], "gettext"),
    (&["go"], "golang-go"),
    (&["dpkg-buildflags", "dpkg-architecture"], "dpkg-dev"),
    (&["z", "zlib"], "zlib1g-dev"),
    (&["bzlib"], "libbz2-dev"),
    (&["openssl", "crypto"], "libssl-dev"),
    (
        &["curses", "ncurses", "ncursesw", "term", "tinfo"],
        "libncurses-dev",
    ),
    (&["curl"], "libcurl4-openssl-dev"),
    (&["oniguruma"], "libonig-dev"),
    (&["pcre2-8"], "libpcre2-dev"),
];

/// The kind and name of what a log says is missing.
fn needs(log: &str) -> Option<(Need, &str)> {
    COMPLAINTS.iter().find_map(|(need, pattern)| {
        let last = pattern.captures_iter(log).last()?;
        Some((*need, last.get(1)?.as_str()))
    })
}

fn output(command: &mut Command) -> Option<Output> {
    command.env("LC_ALL", "C").stdin(Stdio::null());
    command.output().ok()
}

/// The Debian package that provides what is missing.
fn package(need: Need, name: &str) -> Option<String> {
    let lower = name.to_lowercase();
    let mut stem = lower.split('/').next()?.trim_end_matches(".h");
    if matches!(need, Need::Header | Need::Library | Need::PkgConfig) {
        stem = stem.trim_start_matches("lib");
    }
    let known = PACKAGES.iter().find(|(names, _)| names.contains(&stem));
    let guesses = match (need, known) {
        (Need::GoPackage, _) => Vec::new(),
        (Need::PerlModule, _) => vec![format!("lib{}-perl", lower.replace('/', "-"))],
        (Need::PythonModule, _) => vec![format!("python3-{}", stem.replace('_', "-"))],
        (_, Some((_, package))) => return Some((*package).into()),
        (Need::AutoconfMacro, _) if stem.starts_with("ax_") => vec!["autoconf-archive".into()],
        (Need::AutoconfMacro | Need::Program, _) => vec![stem.into()],
        _ => vec![format!("lib{stem}-dev"), format!("{stem}-dev")],
    };
    guesses.into_iter().find(|guess| is_known_to_apt(guess))
}

fn is_known_to_apt(package: &str) -> bool {
    let mut command = Command::new("apt-cache");
    command.args(["show", "--no-all-versions", "--", package]);
    // apt takes a name that no package has for a pattern, and then shows other packages.
    let heading = format!("Package: {package}\n");
    output(&mut command).is_some_and(|shown| shown.stdout.starts_with(heading.as_bytes()))
}

/// Says how to install what a log says is missing.
pub fn remedy(log: &str) -> Option<String> {
    Some(named_in(log, &[])?.remedy)
}

/// What a task's build lacks, going by its log and, for a Debian package, by the build dependencies that it lists.
pub fn of_build(task: &Task, source: &Fetched, log: &str) -> Option<Lack> {
    let unmet = unmet_dependencies(task, source).unwrap_or_default();
    // The listed tools mostly make the package and its docs. The listed libraries are likely to be missed next.
    let mut libraries = unmet.clone();
    libraries.retain(|package| package.ends_with("-dev"));
    let named = named_in(log, &libraries);
    let is_settled = named.as_ref().is_some_and(|lack| !lack.packages.is_empty());
    if is_settled || unmet.is_empty() {
        return named;
    }
    Some(Lack {
        remedy: format!(
            "the package lists build dependencies that are missing; run `apt-get install {}`",
            unmet.join(" ")
        ),
        packages: unmet,
        is_named: false,
    })
}

/// What a log says is missing, to be installed along with `more` packages.
fn named_in(log: &str, more: &[String]) -> Option<Lack> {
    let (need, name) = needs(log)?;
    let (noun, file) = match need {
        Need::Program => ("program", format!("bin/{name}")),
        Need::Header => ("header", name.into()),
        Need::Library => ("library", format!("lib{name}.so")),
        Need::PkgConfig => ("library", format!("{name}.pc")),
        Need::AutoconfMacro => ("macro", format!("{}.m4", name.to_lowercase())),
        Need::GoPackage => ("Go package", format!("gocode/src/{name}/")),
        Need::PerlModule => ("Perl module", format!("/{name}.pm")),
        Need::PythonModule => ("Python module", format!("dist-packages/{name}")),
    };
    let mut packages = Vec::from_iter(package(need, name));
    // Debian's packaging knows best which package has a library, and knows nothing else that the log names.
    if !packages.is_empty() || !matches!(need, Need::Program | Need::AutoconfMacro) {
        packages.retain(|package| !more.contains(package));
        packages.extend_from_slice(more);
    }
    let advice = if packages.is_empty() {
        format!("`apt-file search {file}` names its package, for `apt-get install`")
    } else {
        let packages = packages.join(" ");
        format!("on Debian or Ubuntu, run `apt-get install {packages}`")
    };
    Some(Lack {
        packages,
        is_named: true,
        remedy: format!("the {noun} `{name}` is missing; {advice}"),
    })
}

/// The build dependencies that a Debian source package lists for its programs, and that the machine lacks. Nothing is
/// known to be installed in an image.
fn unmet_dependencies(task: &Task, source: &Fetched) -> Option<Vec<String>> {
    let Source::Deb(_) = task.source else {
        return None;
    };
    let mut command = Command::new("dpkg-checkbuilddeps");
    command.args(["-B", "-I", "-P", "nocheck,nodoc,noudeb"]);
    let no_packages = Scratch::new().ok()?;
    let sandbox = &task.manifest.sandbox;
    if sandbox.image.is_some() || sandbox.dockerfile.is_some() {
        std::fs::write(no_packages.path().join("status"), "").ok()?;
        command.arg(format!("--admindir={}", no_packages.path().display()));
    }
    let checked = output(command.arg(source.root.join("debian/control")))?;
    let complaint = String::from_utf8_lossy(&checked.stderr);
    let (_, unmet) = complaint
        .lines()
        .find_map(|line| line.split_once("build dependencies: "))?;
    // `apt-get install` takes no versions, alternatives or architectures in this form.
    let qualifiers = Regex::new(r" \([^)]*\)| \| \S+|:\w+").expect("the pattern is a constant");
    let unmet = qualifiers
        .replace_all(unmet, "")
        .replace("debhelper-compat", "debhelper");
    let packages = BTreeSet::from_iter(unmet.split_whitespace());
    Some(packages.into_iter().map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_s_complaint_is_understood() {
        for (log, need, name) in [
            (
                "a.c:1:10: fatal error: zlib.h: No such file or directory",
                Need::Header,
                "zlib.h",
            ),
            (
                "a.c:1:10: fatal error: 'curl/curl.h' file not found",
                Need::Header,
                "curl/curl.h",
            ),
            (
                "/usr/bin/ld: cannot find -lonig: No such file or directory",
                Need::Library,
                "onig",
            ),
            (
                "Package libgit2 was not found in the pkg-config search path.",
                Need::PkgConfig,
                "libgit2",
            ),
            ("sh: 1: cmake: not found", Need::Program, "cmake"),
            (
                "./x: line 3: yacc: command not found\n",
                Need::Program,
                "yacc",
            ),
            (
                "make[1]: bison: No such file or directory",
                Need::Program,
                "bison",
            ),
            (
                "Can't exec \"autopoint\": No such file or directory at FileUtils.pm line 293.",
                Need::Program,
                "autopoint",
            ),
            (
                "configure.ac:9: error: possibly undefined macro: AC_PROG_LIBTOOL",
                Need::AutoconfMacro,
                "AC_PROG_LIBTOOL",
            ),
            (
                "./configure: line 9: syntax error near unexpected token `Z,'\n./configure: line 9: `PKG_CHECK_MODULES(Z, zlib)'",
                Need::AutoconfMacro,
                "PKG_CHECK_MODULES",
            ),
            (
                "CMake Error at Find.cmake:230 (message):\n  Could NOT find ZLIB (missing: ZLIB_LIBRARY)",
                Need::Library,
                "ZLIB",
            ),
            (
                "ModuleNotFoundError: No module named 'yaml'",
                Need::PythonModule,
                "yaml",
            ),
        ] {
            assert_eq!(needs(log), Some((need, name)), "{log}");
        }
        assert_eq!(
            needs("a.c:3: error: expected `;`\nsh: 1: ./configure: not found"),
            None
        );
    }
}
