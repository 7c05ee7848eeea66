//! The sandbox in which the original and its instrumented variants are compiled.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{MAX_MUTANTS, SOURCE, Variant, fetch::Fetched, libraries, missing, trial::Failure};
use crate::{
    Context, Error, Result, Task,
    base::{
        store::{Scratch, TREE_QUOTA},
        tree::Walk,
    },
    original::language::{
        self,
        instrumentation::{EdgeSource, Instrumentation},
    },
    sandbox::{
        self, Captured, Ending, Engine, Invocation, Sandbox, Spec, ending, paths, protocol,
        provide_file,
    },
    task::{limits, manifest::Language},
};

/// Where files are gathered before they are taken out of the builder.
pub const OUT: &str = "/out";
/// Where our shims and runtimes are, in a folder for each variant.
const TOOLS: &str = "/tools";
const DEPENDENCIES: &str = "/dependencies";

const CONFIG_SITE: &str = include_str!("shims/config.site");
const EDGES_RUNTIME: &str = include_str!("shims/edges.c");
const FORK_SERVER: &str = include_str!("shims/fork_server.c");
/// The linker's arguments for the edge runtime, which also sees the operands of these functions.
const EDGES_LINKING: &str = "/tmp/edges.o,--wrap=strcmp,--wrap=strncmp,--wrap=strcasecmp,--wrap=strncasecmp,\
                             --wrap=memcmp,--wrap=bcmp";
/// The linker's arguments for the fork server, in which every symbol is bound once for all runs.
const SERVER_LINKING: &str = "/tmp/fork_server.o,--wrap=__libc_start_main,-z,now";
const PROFILE_RUNTIME: &str = include_str!("shims/profile.c");
const MUTANTS_RUNTIME: &str = include_str!("shims/mutants.h");
/// How many bytes of a build's output are searched for the mutants that it refuses.
const MAX_COMPLAINTS: usize = 32 << 20;

/// Everything of ours that goes into a variant's build, for its key in the cache.
pub fn additions(language: Language, variant: Variant) -> Vec<&'static str> {
    let mut parts = language::instrumentation_key(language, variant);
    parts.extend([
        EDGES_RUNTIME,
        FORK_SERVER,
        SERVER_LINKING,
        language::describe(language).coverage_tool.take_notes,
        libraries::STRIP,
        PROFILE_RUNTIME,
        MUTANTS_RUNTIME,
        env!("CARGO_PKG_VERSION"),
    ]);
    parts
}

pub struct Builder<'a> {
    task: &'a Task,
    instrumentation: &'static Instrumentation,
    engine: Arc<Engine>,
    pub(super) sandbox: Sandbox,
    /// The host's side of [`TOOLS`], which must outlive the sandbox.
    _tools: Scratch,
}

impl<'a> Builder<'a> {
    pub(super) fn start(context: &Context, task: &'a Task, source: &Fetched) -> Result<Self> {
        let instrumentation = &language::describe(task.manifest.language).instrumentation;
        let tools = Scratch::new()?;
        let mut spec = Spec::new(limits::BUILD_LIMITS, task.private_folders());
        spec.scratch = [&paths::TEMPORARY[..], &[SOURCE, OUT]].concat();
        spec.read_only.push((TOOLS.into(), tools.folder("tools")?));
        if let Some(folder) = &source.dependencies {
            spec.read_only.push((DEPENDENCIES.into(), folder.clone()));
        }
        provide_tools(&tools, instrumentation)?;
        let engine = task.engine(context)?;
        Ok(Self {
            task,
            instrumentation,
            sandbox: engine.start(&spec)?,
            engine,
            _tools: tools,
        })
    }

    /// Runs the task's script on a fresh copy of the source.
    pub(super) fn make(&mut self, source: &Fetched, variant: Variant) -> Result<()> {
        self.prepare(source, variant)?;
        let (ending, log) = self.run_script(variant)?;
        if !ending.is_success() {
            return Err(self.script_failure(source, ending, &log).error);
        }
        let executable = self.executable();
        if !self.shell(r#"test -f "./$1""#, &[executable])?.succeeded() {
            let task = self.task.given.display();
            let message = format!("the build script of {task} ran, but made no `{executable}`");
            let remedy = "`executable` in task.toml names the file that the script makes";
            return Err(Error::input(message).remedy(remedy));
        }
        Ok(())
    }

    /// Runs the task's script on the source as it stands, and gives the end of its log.
    pub(super) fn run_script(&mut self, variant: Variant) -> Result<(Ending, String)> {
        self.sandbox.run_logged(self.script(variant))
    }

    pub(super) fn script_failure(&self, source: &Fetched, ending: Ending, log: &str) -> Failure {
        let task = self.task.given.display();
        let message = format!(
            "the build script of {task} failed ({})",
            ending::describe(ending)
        );
        Failure::new(&message, log, missing::of_build(self.task, source, log))
    }

    /// Builds the source with the mutated files of `overlay` in the place of its own. Gives the log if the build fails.
    pub fn make_with_overlay(
        &mut self,
        source: &Fetched,
        overlay: &Path,
    ) -> Result<Option<String>> {
        self.prepare(source, Variant::Mutants)?;
        let copied = self.sandbox.put(&Walk::new(overlay), SOURCE)?;
        copied.map_err(Error::input)?;
        let script = self.script(Variant::Mutants);
        let mut log = Vec::new();
        let ending = self.sandbox.stream(script, |_, bytes| {
            let room = MAX_COMPLAINTS - log.len();
            log.extend(bytes.iter().take(room));
        })?;
        if ending.is_success() {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&log).into_owned()))
    }

    /// Takes an instrumented executable out, with its libraries and the notes that its coverage tool needs.
    pub fn take_variant(&mut self, variant: Variant, target: &Path) -> Result<()> {
        self.step(
            r#"cp "./$1" /out/executable; mkdir /out/notes"#,
            &[self.executable()],
        )?;
        if variant == Variant::Lines {
            let tool = &language::describe(self.task.manifest.language).coverage_tool;
            self.step(tool.take_notes, &[])?;
        }
        self.take(OUT, target)?;
        libraries::take_built(self, target)
    }

    /// Copies a file or folder out to `target`. Links are followed inside, so that none can lead to the host's files.
    pub(super) fn take(&mut self, path: &str, target: &Path) -> Result<()> {
        let taken = self.sandbox.get(path, true, target, TREE_QUOTA)?;
        taken.map_err(Error::input)
    }

    /// Runs a script of ours in the source's folder, with `args` as `$1` and so on.
    pub(super) fn shell(&mut self, script: &str, args: &[&str]) -> Result<Captured> {
        let argv = [&["sh", "-ec", script, "sh"], args].concat();
        self.sandbox.capture(self.engine.invocation(argv, SOURCE))
    }

    /// As [`Builder::shell`], for a step that only the machine can make fail.
    fn step(&mut self, script: &str, args: &[&str]) -> Result<()> {
        let done = self.shell(script, args)?;
        if done.succeeded() {
            return Ok(());
        }
        let log = String::from_utf8_lossy(&done.stderr);
        let mut error = Error::infrastructure(format!(
            "cannot prepare the builder ({}): {}",
            ending::describe(done.ending),
            log.trim_end()
        ));
        error.remedy = missing::remedy(&log);
        Err(error)
    }

    /// Puts a fresh copy of the source in place, with all that the variant's build needs.
    pub(super) fn prepare(&mut self, source: &Fetched, variant: Variant) -> Result<()> {
        self.clear()?;
        let copied = source.walk(|walk| self.sandbox.put(walk, SOURCE))?;
        copied.map_err(|reason| Error::input(format!("cannot copy the source: {reason}")))?;
        self.remove_ready_executable()?;
        if let Some(config) = &source.cargo_config {
            let config = config.replace("@DEPENDENCIES@", DEPENDENCIES);
            self.step(
                r#"mkdir -p ~/.cargo; printf %s "$1" > ~/.cargo/config.toml"#,
                &[&config],
            )?;
        }
        if variant == Variant::Edges && self.instrumentation.edge_source == EdgeSource::Runtime {
            self.compile_edge_runtime()?;
            self.compile_fork_server()?;
        }
        if variant == Variant::Sanitized {
            self.compile_fork_server()?;
        }
        if variant == Variant::Lines
            && let Some(writer) = self.instrumentation.profile_writer
        {
            let signal = protocol::PROFILE_SIGNAL;
            self.compile_runtime(
                "profile",
                &format!("-DPROFILE_SIGNAL={signal} -DWRITE_PROFILE={writer}"),
            )?;
        }
        Ok(())
    }

    /// Removes what an earlier build left, apart from the language's compiled dependencies.
    fn clear(&mut self) -> Result<()> {
        let kept = self.instrumentation.kept_folder.unwrap_or_default();
        let script = r#"chmod -R u+rwX . /out; find . /out -mindepth 1 -maxdepth 1 ! -name "$1" -exec rm -rf {} +"#;
        self.step(script, &[kept])
    }

    /// A ready executable in the source would keep make from building one. A script stays, as it is its own source.
    fn remove_ready_executable(&mut self) -> Result<()> {
        let script = r#"if [ "$(head -c 4 -- "$1" 2>/dev/null | tail -c 3)" = ELF ]; then rm -f -- "$1"; fi"#;
        self.step(script, &[self.executable()])
    }

    fn compile_edge_runtime(&mut self) -> Result<()> {
        use protocol::{EDGE_COUNT, EDGE_FD, OPERAND_COUNT};
        let counts = format!("-DEDGE_COUNT={EDGE_COUNT} -DOPERAND_COUNT={OPERAND_COUNT}");
        self.compile_runtime("edges", &format!("-DEDGE_FD={EDGE_FD} {counts}"))
    }

    fn compile_fork_server(&mut self) -> Result<()> {
        use protocol::{MAX_FORK_REQUEST, SERVER_FD};
        // In a static program the server's entry runs before the stack can be guarded.
        let flags = format!(
            "-fno-stack-protector -DSERVER_FD={SERVER_FD} -DMAX_FORK_REQUEST={MAX_FORK_REQUEST}"
        );
        self.compile_runtime("fork_server", &flags)
    }

    /// Compiles `NAME.c` of the tools to `/tmp/NAME.o`.
    fn compile_runtime(&mut self, name: &str, flags: &str) -> Result<()> {
        self.step(
            "cc -O2 -fPIC $2 -c /tools/$1.c -o /tmp/$1.o",
            &[name, flags],
        )
    }

    fn script(&self, variant: Variant) -> Invocation {
        let build = &self.task.manifest.build;
        let script = build.script.as_deref().unwrap_or_default();
        Invocation::new(["sh", "-ec", script], self.variables(variant), SOURCE)
    }

    /// The executable's path from the source's folder.
    pub(super) fn executable(&self) -> &'a str {
        let build = &self.task.manifest.build;
        build.executable.as_ref().map_or("", |path| path.as_str())
    }

    /// The variables of the task's script. Those of every language are set, since a project may mix languages.
    pub(super) fn variables(&self, variant: Variant) -> BTreeMap<String, String> {
        let mut variables = self.engine.variables(SOURCE);
        let mut set = |name: &str, value: &str| variables.insert(name.into(), value.into());
        set("CC", "cc");
        set("CXX", "c++");
        set("CFLAGS", "-O2");
        set("CXXFLAGS", "-O2");
        set("LDFLAGS", "");
        set("CONFIG_SITE", &format!("{TOOLS}/config.site"));
        set("CARGO_NET_OFFLINE", "true");
        set("GOPROXY", &format!("file://{DEPENDENCIES}"));
        set("GOSUMDB", "off");
        set("GOTOOLCHAIN", "local");
        let epoch = sandbox::FILE_TIME.as_secs().to_string();
        set("SOURCE_DATE_EPOCH", &epoch);
        if variant != Variant::Plain {
            self.add_shim_variables(variant, &mut variables);
        }
        variables
    }

    /// Puts a variant's shims ahead of the compilers, and tells them what to add.
    fn add_shim_variables(&self, variant: Variant, variables: &mut BTreeMap<String, String>) {
        let shims = format!("{TOOLS}/{variant:?}");
        let path = variables.get("PATH").cloned().unwrap_or_default();
        let mut set = |name: &str, value: &str| {
            variables.insert(name.into(), value.into());
        };
        set("PATH", &format!("{shims}:{path}"));
        for (name, shim) in self.instrumentation.shim_variables {
            set(name, &format!("{shims}/{shim}"));
        }
        set("CLONEJUDGE_PATH", &path);
        set("CLONEJUDGE_FLAGS", self.instrumentation.flags(variant));
        set("CLONEJUDGE_RUNTIME", "");
        set("CLONEJUDGE_PROGRAM_FLAGS", "");
        match variant {
            Variant::Edges => set(
                "CLONEJUDGE_RUNTIME",
                &format!("{EDGES_LINKING},{SERVER_LINKING}"),
            ),
            Variant::Sanitized => {
                set("CLONEJUDGE_RUNTIME", SERVER_LINKING);
                // Where addresses are very random, AddressSanitizer collides with a program that may be put anywhere.
                set("CLONEJUDGE_PROGRAM_FLAGS", "-no-pie");
            }
            // One build then names the refused mutants of every file.
            Variant::Mutants => set("MAKEFLAGS", "--keep-going"),
            Variant::Lines => {
                set("CLONEJUDGE_RUNTIME", "/tmp/profile.o");
                set(
                    "CLONEJUDGE_PROFILE_SIGNAL",
                    &protocol::PROFILE_SIGNAL.to_string(),
                );
            }
            Variant::Plain => {}
        }
        // These are for instrumented programs that the build itself runs.
        set("ASAN_OPTIONS", "detect_leaks=0");
        set("LLVM_PROFILE_FILE", "/tmp/profiles/%m.profraw");
        set("GCOV_PREFIX", "/tmp/profiles");
    }
}

/// Writes the shims and runtimes to the folder `tools` in `scratch`.
fn provide_tools(scratch: &Scratch, instrumentation: &Instrumentation) -> Result<()> {
    for variant in [
        Variant::Edges,
        Variant::Lines,
        Variant::Sanitized,
        Variant::Mutants,
    ] {
        let folder = scratch.folder(format!("tools/{variant:?}"))?;
        for name in instrumentation.shim_names {
            // Debian's packaging calls a compiler by its full name.
            let name = name.replace("@ARCH@", std::env::consts::ARCH);
            provide_file(&folder.join(name), instrumentation.shim.as_bytes(), 0o755)?;
        }
    }
    let tools = scratch.path().join("tools");
    for (name, source) in [
        ("edges.c", EDGES_RUNTIME),
        ("fork_server.c", FORK_SERVER),
        ("profile.c", PROFILE_RUNTIME),
    ] {
        provide_file(&tools.join(name), source.as_bytes(), 0o644)?;
    }
    let switch = MUTANTS_RUNTIME
        .replace("@COUNT@", &MAX_MUTANTS.to_string())
        .replace("@FD@", &protocol::EDGE_FD.to_string());
    provide_file(&tools.join("Mutants/mutants.h"), switch.as_bytes(), 0o644)?;
    provide_file(&tools.join("config.site"), CONFIG_SITE.as_bytes(), 0o644)
}
