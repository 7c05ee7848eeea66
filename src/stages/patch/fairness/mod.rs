//! Finds what a task's tests need and a solver could not know, and a statement that gives the fix away.

mod definitions;
mod messages;
mod needs;
#[cfg(test)]
mod tests;
mod wording;

use std::{collections::BTreeSet, path::Path};

pub use definitions::Definition;
use definitions::Sort;
use messages::Message;
use needs::{Needs, Use};
use serde::{Deserialize, Serialize};
pub use wording::Wording;

use super::{
    answer::MIN_LINE,
    environment::{Environment, Settings},
    grammar::Parsed,
    preparation::prepare,
    roles,
    sources::{Change, Sources},
};
use crate::{
    Context, Result, Stage,
    base::store::{self, FORMAT},
    task::patch::{
        PatchTask, Required,
        fairness::{Fairness, Pin, Underivable},
    },
};

/// How many names, and how many messages, are looked for in the base.
const MAX_SOUGHT: usize = 500;
const CACHED: &str = "fairness.json";

/// What the required tests need of the fix, whatever the statement says.
pub struct Pins {
    pub names: Vec<PinnedName>,
    pub messages: Vec<Message>,
    /// The fix's longer new lines.
    pub lines: Vec<Vec<u8>>,
    /// The strings of the required tests, as one text.
    pub tested: String,
    unread: Vec<String>,
}

/// A name that the fix defines and the required tests use.
pub struct PinnedName {
    pub definition: Definition,
    pub test: String,
    /// Whether the base has the word somewhere, perhaps for something else.
    pub is_in_base: bool,
    /// Whether the tests use it alone, so that it can hardly be anything else.
    pub is_used_bare: bool,
}

#[derive(Serialize, Deserialize)]
struct Cached {
    format: u32,
    fairness: Fairness,
}

/// Reads a task's fix, tests and statement, and runs no test. The required tests are those that
/// `verify` has admitted, or else those listed, or else all.
pub fn lint(context: &Context, task: &PatchTask) -> Result<Fairness> {
    let environment = prepare(context, task, &Settings::default())?;
    context.start(Stage::Deriving);
    let required = task.required().unwrap_or_else(|_| task.listed());
    let pins = Pins::of(&mut Sources::of(&environment)?, &required)?;
    Ok(pins.against(&task.statement()?))
}

/// The underivable names and messages that a patch adds.
pub fn underivable_in(
    patch: &[u8],
    environment: &Environment,
    required: &Required,
) -> Result<Vec<String>> {
    let patch = String::from_utf8_lossy(patch);
    let added = Vec::from_iter(patch.lines().filter(|line| line.starts_with('+')));
    let added = Wording::of(&added.join("\n"));
    let mut found = obtain(environment, required)?.underivable;
    found.retain(|one| match one.kind {
        Pin::Name => added.has_identifier(&one.text),
        Pin::Message => added.has_phrase(&one.text),
    });
    Ok(found.into_iter().map(|one| one.text).collect())
}

/// What `verify` or an earlier judging has found, or else a new finding.
fn obtain(environment: &Environment, required: &Required) -> Result<Fairness> {
    let task = &environment.task;
    let admission = task.admission_of_statement()?;
    if let Some(fairness) = admission.and_then(|admission| admission.fairness) {
        return Ok(fairness);
    }
    let statement = task.statement()?;
    let version = env!("CARGO_PKG_VERSION");
    let key = store::digest(&(task.sha256()?, &statement, required, version));
    let folder = store::cached("fairness", &key)?.get_or_put(|folder: &Path| {
        let pins = Pins::of(&mut Sources::of(environment)?, required)?;
        let cached = Cached {
            format: FORMAT,
            fairness: pins.against(&statement),
        };
        store::write_json(&folder.join(CACHED), &cached)
    })?;
    Ok(store::read_json::<Cached>(&folder.join(CACHED))?.fairness)
}

/// The lines of a fix that a statement has, if those are most of them. A statement may well give a
/// signature or a message that the fix must have.
pub fn quoted_lines<'a>(statement: &str, lines: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let lines: BTreeSet<_> = lines.map(String::from_utf8_lossy).collect();
    let quoted = lines
        .iter()
        .filter(|line| statement.contains(heart_of(line)));
    let quoted: Vec<_> = quoted.map(|line| line.to_string()).collect();
    if 2 * quoted.len() > lines.len() {
        quoted
    } else {
        Vec::new()
    }
}

/// A line of code as prose would quote it: without `return` and the last semicolon, unless little else is left.
pub fn heart_of(line: &str) -> &str {
    let heart = line.trim_start_matches("return ").trim_end_matches(';');
    if heart.len() < MIN_LINE { line } else { heart }
}

impl Pins {
    pub fn of(sources: &mut Sources, required: &Required) -> Result<Self> {
        let mut pins = Self::of_files(&sources.fix, &sources.tests, required);
        let unknown = pins.names.iter().filter(|pinned| !pinned.is_in_base);
        let names = Vec::from_iter(unknown.map(|pinned| pinned.definition.name.as_str()));
        let lines_with_names = Wording::of(&sources.search_base(&names, true)?);
        let messages = Vec::from_iter(pins.messages.iter().map(|message| message.text.as_str()));
        let lines_with_messages = Wording::of(&sources.search_base(&messages, false)?);
        pins.weigh_against(&lines_with_names);
        pins.weigh_against(&lines_with_messages);
        Ok(pins)
    }

    /// Of the base, it knows only the files that change.
    fn of_files(fix: &[Change], tests: &[Change], required: &Required) -> Self {
        let needs = Needs::of(tests, required);
        let mut pins = Self {
            names: Vec::new(),
            messages: Vec::new(),
            lines: Vec::new(),
            tested: Vec::from_iter(needs.texts.iter().map(|quoted| quoted.text.as_str()))
                .join("\n"),
            unread: Vec::new(),
        };
        let earlier = fix
            .iter()
            .filter_map(|file| Parsed::of(&file.path, &file.before));
        let earlier = Vec::from_iter(earlier.flat_map(|file| definitions::in_file(&file)));
        for file in fix {
            let lines = file.new_lines().into_iter();
            pins.lines
                .extend(lines.filter(|line| line.len() >= MIN_LINE).map(Vec::from));
            let Some(parsed) = Parsed::of(&file.path, &file.after) else {
                let language = roles::language_of(&file.path);
                pins.unread
                    .extend(language.map(|_| file.path.display().to_string()));
                continue;
            };
            let mut introduced = definitions::in_file(&parsed);
            introduced.retain(|new| !earlier.iter().any(|old| old.is_same_as(new)));
            if file.before.is_empty() && !file.after.is_empty() {
                introduced.extend(Definition::of_module(&parsed));
            }
            pins.add_names(introduced, &needs);
            pins.messages
                .extend(messages::shared(&parsed, &file.added_rows(), &needs.texts));
        }
        for file in fix.iter().chain(tests) {
            pins.weigh_against(&Wording::of(&String::from_utf8_lossy(&file.before)));
        }
        messages::keep_distinct(&mut pins.messages);
        let names = Vec::from_iter(pins.names.iter().map(|pinned| &pinned.definition.name));
        pins.messages
            .retain(|message| !names.contains(&&message.text));
        pins.names.truncate(MAX_SOUGHT);
        pins.messages.truncate(MAX_SOUGHT);
        pins
    }

    fn add_names(&mut self, introduced: Vec<Definition>, needs: &Needs) {
        for definition in introduced {
            let mut uses = needs.uses_of(&definition.name).iter();
            let Some((how, test)) = uses.find(|(how, _)| how.may_be_of(definition.sort)) else {
                continue;
            };
            let is_known = |pinned: &PinnedName| pinned.definition.is_same_as(&definition);
            if !self.names.iter().any(is_known) {
                self.names.push(PinnedName {
                    is_used_bare: *how == Use::Bare
                        && definition.sort == Sort::Item
                        && definition.owner.is_none(),
                    test: test.clone(),
                    is_in_base: false,
                    definition,
                });
            }
        }
    }

    /// Takes note of what this text of the base has.
    fn weigh_against(&mut self, base: &Wording) {
        for pinned in &mut self.names {
            pinned.is_in_base |= base.has_identifier(&pinned.definition.name);
        }
        self.messages
            .retain(|message| !base.has_phrase(&message.text));
    }

    pub fn against(&self, statement: &str) -> Fairness {
        let wording = Wording::of(statement);
        let mut underivable = Vec::<Underivable>::new();
        for pinned in &self.names {
            let name = &pinned.definition.name;
            let is_listed = underivable.iter().any(|found| found.text == *name);
            if !pinned.is_in_base && !wording.has_name(name) && !is_listed {
                underivable.push(Underivable {
                    kind: Pin::Name,
                    text: name.clone(),
                    fix: pinned.definition.place.clone(),
                    test: pinned.test.clone(),
                });
            }
        }
        for message in &self.messages {
            if !wording.has_phrase(&message.text) {
                underivable.push(Underivable {
                    kind: Pin::Message,
                    text: message.text.clone(),
                    fix: message.fix.clone(),
                    test: message.test.clone(),
                });
            }
        }
        let quoted = quoted_lines(statement, self.lines.iter().map(Vec::as_slice));
        Fairness {
            clean: underivable.is_empty() && quoted.is_empty(),
            underivable,
            quoted,
            unread: self.unread.clone(),
        }
    }
}
