//! How each test went in one run, and how a required test is found among those.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::abridged,
        junit::{MarkKind, TestCase},
    },
    task::patch::Required,
};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    Passed,
    ExpectedFailure,
    Skipped,
    Failed,
}

/// All that was reported under one name, which several tests may share.
#[derive(Clone, Debug)]
pub struct Seen {
    /// How many passes the task's own source of results has for it.
    pub passes: usize,
    /// The worst that any source has.
    pub worst: Status,
    /// Whether the runner's own report has a failure where what was printed has a pass.
    pub is_belied: bool,
    pub message: Option<String>,
}

#[derive(Debug, Default)]
pub struct Results {
    pub tests: BTreeMap<String, Seen>,
    pub retried: BTreeSet<String>,
}

/// The results of the required tests, by the names that the task has for them.
pub struct Matched<'a> {
    pub tests: HashMap<&'a str, &'a Seen>,
    /// The names that were found only once spaces and a last quote were trimmed.
    pub loose: Vec<String>,
}

impl Results {
    pub fn add(&mut self, name: String, status: Status, message: Option<String>) {
        let seen = self.tests.entry(name).or_insert(Seen {
            passes: 0,
            worst: status,
            is_belied: false,
            message: None,
        });
        seen.passes += usize::from(status == Status::Passed);
        seen.worst = seen.worst.max(status);
        seen.message = seen.message.take().or(message);
    }

    pub fn add_junit(&mut self, cases: Vec<TestCase>) {
        for case in cases {
            let mut status = Status::Passed;
            let mut message = None;
            for mark in case.marks {
                let is_expected = mark.subtype.as_deref() == Some("pytest.xfail");
                status = status.max(match mark.kind {
                    MarkKind::Failure | MarkKind::Error => Status::Failed,
                    MarkKind::Skipped if is_expected => Status::ExpectedFailure,
                    MarkKind::Skipped => Status::Skipped,
                    MarkKind::Retried => {
                        self.retried.insert(case.name.clone());
                        continue;
                    }
                });
                message = message.or(mark.text).or(mark.message);
            }
            self.add(case.name, status, message);
        }
    }

    /// Fails each test that a second reading of the logs says has failed.
    pub fn add_failures_of(&mut self, other: &Self) {
        for (name, seen) in &mut self.tests {
            if other.tests.get(name).is_some_and(Seen::has_failed) {
                seen.worst = Status::Failed;
            }
        }
    }

    /// Fails each test that pytest's own report says has failed.
    pub fn check_against(&mut self, report: &Self) {
        for (name, seen) in &mut self.tests {
            if let Some(reported) = report.tests.get(&junit_name(name))
                && reported.has_failed()
            {
                seen.is_belied = seen.has_passed();
                seen.worst = Status::Failed;
                seen.message = reported.message.clone();
            }
        }
    }

    pub fn matched<'a>(&'a self, required: &'a Required) -> Matched<'a> {
        let names = || required.fail_to_pass.iter().chain(&required.pass_to_pass);
        let exact_names: HashSet<_> = names().collect();
        let mut by_trimmed_name = HashMap::<_, Vec<_>>::new();
        for (name, seen) in &self.tests {
            if !exact_names.contains(name) {
                by_trimmed_name.entry(trimmed(name)).or_default().push(seen);
            }
        }

        let mut matched = Matched {
            tests: HashMap::new(),
            loose: Vec::new(),
        };
        for name in names() {
            let exact = self.tests.get(name);
            if let Some(seen) = exact.or_else(|| self.tests.get(&junit_name(name))) {
                matched.tests.insert(name, seen);
            } else if let Some([seen]) = by_trimmed_name.get(trimmed(name)).map(Vec::as_slice) {
                matched.tests.insert(name, seen);
                matched.loose.push(name.clone());
            }
        }
        // One test's pass does not stand for another of its name that was never run.
        matched.tests.retain(|name, seen| {
            let wanted = required.shared.get(*name);
            seen.has_failed() || wanted.is_none_or(|wanted| seen.passes >= *wanted)
        });
        matched
    }

    /// Says that these tests were not passed, and what the results have if they lack any of them.
    pub fn describe_failure(&self, names: &[String]) -> String {
        const NONE: &str = "the tests gave no results; a command must write JUnit XML to $CLONEJUDGE_JUNIT, \
            unless the task has a `parser` or other `results`";
        let Some(example) = self.tests.keys().next() else {
            return NONE.into();
        };
        let wanted = Required::only(names);
        let mut failure = format!("the real fix does not pass {}", abridged(names));
        if self.matched(&wanted).tests.is_empty() {
            failure +=
                &format!("; the results have no such name, but others such as `{example:.300}`");
        }
        failure
    }

    /// SWE-bench Pro's rule: each name has some pass, by exact string.
    pub fn has_a_pass_for_each(&self, required: &Required) -> bool {
        let mut names = required.fail_to_pass.iter().chain(&required.pass_to_pass);
        names.all(|name| self.tests.get(name).is_some_and(|seen| seen.has_passed()))
    }
}

impl Seen {
    pub fn has_passed(&self) -> bool {
        self.passes > 0
    }

    fn has_failed(&self) -> bool {
        self.worst == Status::Failed
    }
}

fn trimmed(name: &str) -> &str {
    let name = name.trim();
    name.strip_suffix('"').unwrap_or(name).trim_end()
}

/// The name that pytest's JUnit XML has for one of its ids, such as `tests/a.py::Class::test[1]`.
fn junit_name(id: &str) -> String {
    let (address, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    let Some((file, rest)) = address.split_once("::") else {
        return id.into();
    };
    let module = file.strip_suffix(".py").unwrap_or(file).replace('/', ".");
    format!("{module}.{}{parameters}", rest.replace("::", "."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(reported: &[&str], required: &[&str]) -> (usize, Vec<String>) {
        let mut results = Results::default();
        for name in reported {
            results.add(name.to_string(), Status::Passed, None);
        }
        let required = Required {
            fail_to_pass: required.iter().map(ToString::to_string).collect(),
            ..Required::default()
        };
        let matched = results.matched(&required);
        (matched.tests.len(), matched.loose)
    }

    #[test]
    fn a_name_is_found_exactly_or_as_an_id_of_pytest_s() {
        assert_eq!(found(&["a ", "a"], &["a "]), (1, vec![]));
        assert_eq!(
            found(&["t.a.C.test[x/y::z]"], &["t/a.py::C::test[x/y::z]"]),
            (1, vec![])
        );
        assert_eq!(found(&["test[a b]"], &["test[a"]).0, 0);
    }

    #[test]
    fn a_trimmed_name_is_flagged_and_must_be_the_only_one() {
        assert_eq!(
            found(&["says \"a\""], &["says \"a"]),
            (1, vec!["says \"a".into()])
        );
        assert_eq!(found(&["a ", " a"], &["a"]).0, 0);
        assert_eq!(found(&["a"], &["a", "a "]).0, 1);
    }

    #[test]
    fn a_shared_name_has_its_worst_status() {
        let mut results = Results::default();
        for status in [Status::Failed, Status::Skipped, Status::Passed] {
            results.add("a".into(), status, None);
        }
        assert!(results.tests["a"].has_passed() && results.tests["a"].has_failed());
    }
}
