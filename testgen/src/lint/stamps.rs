//! Cases whose output tells when or where the original was built.

use std::{collections::BTreeSet, sync::LazyLock};

use chrono::{DateTime, NaiveDate, TimeDelta};
use memchr::memmem;
use regex::bytes::Regex;

use super::{Category, Rule, Settings, Tripped, clock, outputs};
use crate::{Case, patterns::byte_pattern};

/// A date in the executable that is this recent is taken for that of its build.
const RECENT: TimeDelta = TimeDelta::days(31);
const MAX_PATHS: usize = 64;

pub const BUILD_STAMP: Rule = Rule {
    name: "build_stamp",
    category: Category::Unstable,
    explanation: "the output holds the date of the build",
};

pub const BUILD_PATH: Rule = Rule {
    name: "build_path",
    category: Category::Unstable,
    explanation: "the output holds a path of the build",
};

/// Each spelling of a date, and how to read it. The first is that of C's `__DATE__`.
static DATES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"[A-Z][a-z]{2} [ 1-3][0-9] [12][0-9]{3}", "%b %e %Y"),
        (r"2[0-9]{3}-[01][0-9]-[0-3][0-9]", "%Y-%m-%d"),
        (r"[0-3][0-9] [A-Z][a-z]{2} 2[0-9]{3}", "%d %b %Y"),
        (
            r"[A-Z][a-z]{2} [ 1-3][0-9] [0-9:]{8} UTC 2[0-9]{3}",
            "%b %e %H:%M:%S UTC %Y",
        ),
    ]
    .map(|(spelling, form)| (byte_pattern(spelling), form))
});
static PATH: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"(?-u)(?:^|[^\w./~-])(/[\w+@-][\w.+@/-]*[\w])"));
static SOURCE_FILE: LazyLock<Regex> =
    LazyLock::new(|| byte_pattern(r"/.*/.*\.(c|h|cc|cpp|cxx|hpp|rs|go)$"));

/// What the original's executable holds of when and where it was built.
pub struct Stamps<'a> {
    settings: &'a Settings,
    /// The dates in the executable that may be that of its build, as they are spelt there.
    dates: BTreeSet<&'a [u8]>,
}

impl<'a> Stamps<'a> {
    pub fn of(settings: &'a Settings) -> Self {
        let today = clock::now().date_naive();
        let build_day = settings
            .build_time
            .and_then(|time| DateTime::from_timestamp(time.as_secs() as i64, 0))
            .map(|instant| instant.date_naive());
        let mut dates = BTreeSet::new();
        for (number, (spelling, form)) in DATES.iter().enumerate() {
            let is_spelt_by_compiler = number == 0;
            for found in spelling.find_iter(&settings.executable) {
                let text = String::from_utf8_lossy(found.as_bytes());
                let Ok(date) = NaiveDate::parse_from_str(&text, form) else {
                    continue;
                };
                let is_of_build = match build_day {
                    Some(day) => date == day,
                    // Of a ready executable's build nothing is known but the compiler's own spelling.
                    None => is_spelt_by_compiler,
                };
                if is_of_build || (today - RECENT..=today).contains(&date) {
                    dates.insert(found.as_bytes());
                }
            }
        }
        Self { settings, dates }
    }

    pub fn examine(&self, case: &Case) -> Tripped {
        let mut tripped = Tripped::new();
        if let Some(date) = self.date_shown(case) {
            tripped.push((&BUILD_STAMP, String::from_utf8_lossy(date).into()));
        }
        if let Some(path) = self.path_shown(case) {
            tripped.push((&BUILD_PATH, String::from_utf8_lossy(path).into()));
        }
        tripped
    }

    /// A date of the build that is in the case's output and not in its input.
    fn date_shown(&self, case: &Case) -> Option<&[u8]> {
        let is_shown =
            |date| outputs(&case.expect).any(|output| memmem::find(output, date).is_some());
        let mut dates = self.dates.iter().copied();
        dates.find(|date| is_shown(date) && !case.input.contains_text(date))
    }

    /// A path of the build that is in the case's output and in the executable, and not in the case's input.
    fn path_shown<'c>(&self, case: &'c Case) -> Option<&'c [u8]> {
        let is_in_executable = |path| memmem::find(&self.settings.executable, path).is_some();
        outputs(&case.expect)
            .flat_map(paths_in)
            .filter(|path| self.could_be_of_build(path))
            .take(MAX_PATHS)
            .find(|path| !case.input.contains_text(path) && is_in_executable(path))
    }

    fn could_be_of_build(&self, path: &[u8]) -> bool {
        match &self.settings.build_folder {
            Some(folder) => matches!(path.strip_prefix(folder.as_bytes()), Some([] | [b'/', ..])),
            None => SOURCE_FILE.is_match(path),
        }
    }
}

/// The absolute paths in one output.
fn paths_in(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    PATH.captures_iter(output)
        .filter_map(|found| Some(found.get(1)?.as_bytes()))
}
