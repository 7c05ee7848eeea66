//! Refuses a case that asks for a locale which the sandbox lacks.
//!
//! The C library falls back to the C locale in silence, so such a case would pass a rewrite that knows of no locales.

use std::collections::BTreeSet;

use clonejudge_testgen::{Input, Status, Step, text};

use super::{RunOverrides, Runner};
use crate::{Error, Result};

/// The C library's own tool, which complains if it cannot set the locale.
const TOOL: &str = "/usr/bin/locale";
/// These locales need no files, or are the sandbox's own.
const BUILT_IN: [&str; 5] = ["", "C", "POSIX", "C.UTF-8", "C.utf8"];

impl Runner {
    /// Checks the locales that each named case asks for.
    pub fn check_locales<'a>(
        &self,
        cases: impl IntoIterator<Item = (&'a str, &'a Input)>,
    ) -> Result<()> {
        let mut known = BTreeSet::from(BUILT_IN);
        for (name, input) in cases {
            for locale in locales(input) {
                if known.insert(locale) && !self.has_locale(locale)? {
                    return Err(missing(name, locale));
                }
            }
        }
        Ok(())
    }

    fn has_locale(&self, locale: &str) -> Result<bool> {
        let overrides = RunOverrides {
            variables: &[("LC_ALL", locale)],
            executable: Some(TOOL),
            ..RunOverrides::default()
        };
        let run = self.run_with_overrides(&Step::new(["charmap"]).into(), &overrides)?;
        let reply = run.behaviour.replies.first();
        Ok(reply.is_some_and(|reply| reply.status == Status::Exit(0) && reply.stderr.is_empty()))
    }
}

fn locales(input: &Input) -> impl Iterator<Item = &str> {
    let of_steps = input.steps.iter().flat_map(|step| &step.env);
    let variables = input.env.iter().chain(of_steps);
    variables
        .filter(|(name, _)| *name == "LANG" || is_category(name))
        .map(|(_, value)| value.as_str())
}

fn is_category(name: &str) -> bool {
    const CATEGORIES: &str = "ALL ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES MONETARY NAME NUMERIC PAPER TELEPHONE TIME";
    CATEGORIES
        .split(' ')
        .any(|category| name.strip_prefix("LC_") == Some(category))
}

fn missing(case: &str, locale: &str) -> Error {
    let message = format!(
        "the case `{}` asks for the locale `{}`, which the sandbox lacks, so it would run in the C locale",
        text::line(case),
        text::line(locale)
    );
    Error::input(message)
        .remedy("install it on this machine or in the image, as Debian's `locales-all` does, or use C.UTF-8")
}
