//! How a language's compiler is made to build the variants of an original.

use std::collections::BTreeMap;

/// Where the source is built. Being the same everywhere, it leaves no machine's paths in the original.
pub const SOURCE: &str = "/src";

const SANITIZER_FLAGS: &str =
    "-O1 -g -w -fno-omit-frame-pointer -U_FORTIFY_SOURCE -fsanitize=address,undefined";

/// The version of each tool that a sandbox has, by the tool's name.
pub type Toolchain = BTreeMap<String, String>;

/// A way to build the original's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// The original itself. Expectations come from this build alone.
    Plain,
    /// A build that reports the edges that it takes, to guide the search.
    Edges,
    /// A build that records the lines that it runs.
    Lines,
    /// A build with AddressSanitizer and UBSan.
    Sanitized,
    /// A build of a source with mutants in it.
    Mutants,
}

/// Where the search learns which edges a run took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeSource {
    /// Our runtime, which is linked into the [`Variant::Edges`] build. It also notes the operands of comparisons, and
    /// has a fork server.
    Runtime,
    /// The counter files that Go's [`Variant::Lines`] build leaves, so that one build serves for both.
    GoCounters,
}

pub struct Instrumentation {
    /// The tools whose versions are recorded with a build.
    pub probed_tools: &'static [&'static str],
    /// Says why a variant is of no use with a toolchain, and what to install.
    pub cannot_build: fn(Variant, &Toolchain) -> Option<String>,
    /// A script that stands in for the compiler and adds the variant's flags, whatever the build script does.
    pub shim: &'static str,
    /// The names under which the shim is put on the `PATH`. `@ARCH@` stands for the machine's architecture.
    pub shim_names: &'static [&'static str],
    /// Variables through which a build tool finds the shim, each with the name of the shim that it points to.
    pub shim_variables: &'static [(&'static str, &'static str)],
    /// The folder of compiled dependencies, which is kept from one variant's build to the next.
    pub kept_folder: Option<&'static str>,
    pub edge_source: EdgeSource,
    pub edges_flags: &'static str,
    pub lines_flags: &'static str,
    /// The C function that writes out the lines which have run. A language without one sees to that in its shim.
    pub profile_writer: Option<&'static str>,
    pub mutants_flags: &'static str,
}

impl Instrumentation {
    /// The flags that the shim adds to the compiler's command.
    pub fn flags(&self, variant: Variant) -> &'static str {
        match variant {
            Variant::Plain => "",
            Variant::Edges => self.edges_flags,
            Variant::Lines => self.lines_flags,
            Variant::Sanitized => SANITIZER_FLAGS,
            Variant::Mutants => self.mutants_flags,
        }
    }
}
