//! The manifest of a harvested task.

use std::{fs, path::Path};

use toml::{Table, Value, toml};

use super::{
    Options,
    history::Commit,
    projects::{self, Project, Recipe},
    split::Split,
};
use crate::{
    Error, Result,
    base::{error::IoContext, store::FORMAT},
    stages::patch::{Results, StatementSource, roles},
    task::{
        MANIFEST,
        patch::{PatchTask, Required},
    },
};

pub struct Draft {
    manifest: Table,
}

/// Refuses options that would make every task a bad one.
pub fn check(options: &Options) -> Result<()> {
    if options
        .test
        .as_ref()
        .is_some_and(|test| test.trim().is_empty())
    {
        return Err(Error::input("the test command is empty"));
    }
    if options.results == Some(Results::Parser)
        || (options.results.is_some() && options.test.is_none())
    {
        return Err(Error::input(
            "`--results` goes with `--test`, and is junit, cargo, go or exit",
        ));
    }
    if options.setup_network && options.setup.is_none() {
        return Err(Error::input("`--setup-network` needs a `--setup`"));
    }
    Ok(())
}

/// How a commit's tests are run: as the options say, or else as its kind of project has it.
pub fn recipe(project: Option<&Project>, split: &Split, options: &Options) -> Option<Recipe> {
    let usual = project.map(|project| (project.recipe)(split));
    let Some(command) = &options.test else {
        return usual;
    };
    let results = options.results.unwrap_or(projects::results_of(command));
    Some(Recipe {
        command: command.clone(),
        results,
        quick: None,
        ..usual.unwrap_or(Recipe::new("", results))
    })
}

fn value(of: impl serde::Serialize) -> Value {
    Value::try_from(of).expect("it is made of strings, lists and tables")
}

impl Draft {
    pub fn new(
        name: &str,
        commit: &Commit,
        split: &Split,
        recipe: Recipe,
        options: &Options,
    ) -> Self {
        let id = commit.id.as_str();
        let date = commit.date.to_string();
        let timeout = humantime::format_duration(options.timeout).to_string();
        let mut draft = Self {
            manifest: toml! {
                format = FORMAT
                kind = "patch"
                name = name

                [origin]
                commit = id
                date = date

                [tests]
                timeout = timeout
            },
        };
        let fixed = split.fix.iter().map(|entry| entry.path.as_path());
        if let Some(language) = roles::main_language(fixed) {
            draft.set("origin", "language", language);
        }
        draft.set_recipe(&recipe);
        if !split.removed.is_empty() {
            draft.set("tests", "remove", split.removed_names());
        }
        let scripts = recipe.setup.into_iter().chain(options.setup.as_deref());
        let setup = Vec::from_iter(scripts.map(str::trim_end)).join("\n");
        if !setup.is_empty() {
            draft.set("repository", "setup", setup + "\n");
            draft.set("repository", "snapshot", true);
        }
        if options.setup_network {
            draft.set("repository", "network", true);
        }
        if let Some(image) = &options.image {
            // A path in a manifest starts from the task's folder.
            let path = Path::new(image)
                .canonicalize()
                .ok()
                .filter(|_| image.contains('/'));
            let image = path.map_or(image.clone(), |path| path.to_string_lossy().into());
            draft.set("sandbox", "image", image);
        }
        draft
    }

    fn set_recipe(&mut self, recipe: &Recipe) {
        self.set("tests", "command", &recipe.command);
        self.set("tests", "results", recipe.results);
        if let Some(quick) = &recipe.quick {
            self.set("tests", "quick", quick);
        }
        if !recipe.protect.is_empty() {
            self.set("tests", "protect", recipe.protect);
        }
        if !recipe.env.is_empty() {
            let variables = recipe
                .env
                .iter()
                .map(|&(name, text)| (name.into(), text.into()));
            self.set("sandbox", "env", Table::from_iter(variables));
        }
    }

    /// Lists the tests, so that the task can be judged wherever it is copied to.
    pub fn set_lists(&mut self, required: &Required) {
        if self.manifest["tests"]["results"] != value(Results::Exit) {
            self.set("tests", "fail_to_pass", &required.fail_to_pass);
            self.set("tests", "pass_to_pass", &required.pass_to_pass);
        }
        if !required.shared.is_empty() {
            self.set("tests", "shared", &required.shared);
        }
    }

    pub fn set_statement(&mut self, source: StatementSource, model: Option<&str>) {
        self.set("origin", "statement", source);
        if let Some(model) = model {
            self.set("origin", "model", model);
        }
    }

    fn set(&mut self, table: &str, key: &str, to: impl serde::Serialize) {
        let table = self.manifest.entry(table).or_insert(Table::new().into());
        if let Value::Table(table) = table {
            table.insert(key.into(), value(to));
        }
    }

    /// Writes the manifest in a folder that has the rest of the task, and reads the task.
    pub fn write(&self, folder: &Path) -> Result<PatchTask> {
        let text = toml::to_string_pretty(&self.manifest).expect("a table can be written");
        fs::write(folder.join(MANIFEST), text).infra_err(folder)?;
        PatchTask::load(folder)
    }
}
