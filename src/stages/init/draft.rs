//! A manifest in the making, and its text.

use toml::Value;

use super::{origin::Table, own_image::DOCKERFILE};
use crate::{base::store::FORMAT, task::manifest::Language};

#[derive(Clone)]
pub struct Draft {
    pub name: String,
    /// What the source was taken for, such as `a Cargo project`.
    pub kind: &'static str,
    pub language: Language,
    pub source: Table,
    /// The build script. A ready executable has none.
    pub script: Option<String>,
    pub executable: String,
    /// The names of the project's other programs.
    pub others: Vec<String>,
    pub docs: Vec<String>,
    pub assets: Vec<String>,
    pub toolchains: Toolchains,
}

/// Where a task is built and run.
#[derive(Clone)]
pub enum Toolchains {
    Host,
    Image(String),
    OwnImage,
}

impl Draft {
    pub fn new(name: String, source: Table, toolchains: Toolchains) -> Self {
        Self {
            executable: name.clone(),
            name,
            kind: "a ready executable",
            language: Language::Other,
            source,
            script: None,
            others: Vec::new(),
            docs: Vec::new(),
            assets: Vec::new(),
            toolchains,
        }
    }

    pub fn with_script(self, script: impl Into<String>) -> Self {
        Self {
            script: Some(script.into()),
            ..self
        }
    }

    pub fn to_toml(&self) -> String {
        let name = quoted(&self.name);
        let language = format!("{:?}", self.language).to_lowercase();
        let mut source = String::new();
        for (key, value) in &self.source {
            source += &format!("{key} = {}\n", quoted(value));
        }
        let script = self.script_lines();
        let docs = Value::from(self.docs.clone());
        let assets = Value::from(self.assets.clone());
        let image = match &self.toolchains {
            Toolchains::Image(image) => format!("image = {}", quoted(image)),
            Toolchains::OwnImage => format!("dockerfile = {}", quoted(DOCKERFILE)),
            Toolchains::Host => {
                "# image = \"debian:13\"    # in place of this machine's toolchains".into()
            }
        };
        format!(
            r#"format = {FORMAT}
name = {name}
# Decides how coverage is measured: c, cpp, rust, go or other.
language = "{language}"

[source]
{source}
[build]
{script}# What solvers may read. The search learns from it too.
docs = {docs}
# What the program reads when it runs. It appears under /assets.
assets = {assets}

[sandbox]
{image}
# timeout = "10s"        # for each case, in place of a time that follows from the original's

[coverage]
# exclude = []           # bundled code that the figures should leave out
"#
        )
    }

    /// The lines of `[build]` that a ready executable does without.
    fn script_lines(&self) -> String {
        let Some(script) = &self.script else {
            return String::new();
        };
        // The quotes that close a script of several lines get a line of their own.
        let ending = if script.contains('\n') { "\n" } else { "" };
        let script = quoted(&format!("{script}{ending}"));
        let executable = quoted(&self.executable);
        let kind = self.kind;
        format!(
            "# Run by `sh -e` in a copy of the source, with no network. This is for {kind}.\n\
             script = {script}\n\
             # The file that the script makes.\n\
             executable = {executable}\n"
        )
    }
}

/// Spells a string as TOML does.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
