//! Grades a suite, by looking for each reason to distrust its verdicts.

use std::collections::BTreeMap;

use clonejudge_testgen::{
    Case, Executor, Response,
    feature::{self, ENOUGH_CASES, Kind},
    harvest::Interface,
    lint::{self, Category},
};

use super::{Feature, Grade, Quality, Reason, acceptance, digests};
use crate::{
    Error, Result, Task,
    base::error::abridged,
    original::executable,
    task::{coverage::Coverage, manifest::Source},
};

/// A help and docs with fewer words than this say little more than the program's name.
const LEAST_WORDS: usize = 30;
/// The percentages below which a suite is no longer strong.
const FEATURES_SHOWN: usize = 95;
const WORK_IN_SCORE: usize = 60;
const EMPTIED_KILLED: usize = 90;
const LINES_RUN: usize = 70;
const LINES_MUTABLE: usize = 90;
/// The percentage of the score that may need a hash before it is worth saying.
const HASHED: usize = 5;

/// What came of emptying the original's functions.
#[derive(Clone, Copy, Debug)]
pub enum Emptied {
    /// So many were emptied, and the suite kills so many of those.
    Counted {
        tried: usize,
        killed: usize,
    },
    /// There was none to empty, or no call for it.
    NotTried,
    Unbuildable,
}

/// The answer of [`assess`].
pub struct Assessment {
    /// The original's features, and how many required cases use and show each.
    pub features: Vec<Feature>,
    pub quality: Quality,
}

/// What a grade is made from.
struct Evidence<'a> {
    task: &'a Task,
    interface: &'a Interface,
    cases: &'a [Case],
    features: &'a [Feature],
    emptied: Emptied,
}

/// Counts the cases that show each feature, and grades them. They have been linted, and their features tested.
pub fn assess(
    task: &Task,
    original: &impl Executor<Error = Error>,
    interface: &Interface,
    cases: &[Case],
    emptied: Emptied,
    coverage: Option<&Coverage>,
) -> Result<Assessment> {
    let features = feature::tally(interface, cases);
    let evidence = Evidence {
        task,
        interface,
        cases,
        features: &features,
        emptied,
    };
    let is_input_accepted = acceptance::is_any_input_accepted(original, cases)?;
    let found = [
        (!is_input_accepted).then(|| evidence.no_input_accepted()),
        evidence.features_not_shown(),
        // Where no input is accepted, the lack of work goes without saying.
        evidence.little_work().filter(|_| is_input_accepted),
        evidence.mostly_set_aside(),
        evidence.functions_unchecked(),
        match coverage {
            Some(coverage) => evidence.lines_not_run(coverage),
            None => Some(lines_unknown()),
        },
        coverage.and_then(files_unmutated),
        evidence.undocumented_algorithm(),
        evidence.thin_docs(),
        evidence.script()?,
    ];
    let mut reasons: Vec<_> = found.into_iter().flatten().collect();
    reasons.sort_by_key(|reason| reason.grade);
    let grade = reasons.first().map_or(Grade::Strong, |reason| reason.grade);
    Ok(Assessment {
        features,
        quality: Quality { grade, reasons },
    })
}

fn reason(name: &str, grade: Grade, message: String, remedy: impl Into<String>) -> Reason {
    Reason {
        name: name.into(),
        grade,
        message,
        remedy: remedy.into(),
    }
}

fn lines_unknown() -> Reason {
    let message = "nothing measures how much of the original the cases run";
    let remedy = "give the task its source, and check `language` in task.toml; lines are measured for C, C++, Rust and Go";
    reason("lines_unknown", Grade::Fair, message.into(), remedy)
}

fn functions_unknown() -> Reason {
    let message = "nothing shows that the cases would notice a missing function";
    let remedy =
        "the warning `no mutants` says why the original has no build with emptied functions";
    reason("functions_unknown", Grade::Fair, message.into(), remedy)
}

fn files_unmutated(coverage: &Coverage) -> Option<Reason> {
    let files = coverage.unmutated.iter();
    let unmutated: usize = files.map(|file| coverage.files[file].lines_hit).sum();
    let run = coverage.lines_hit;
    if !is_below(run - unmutated, run, LINES_MUTABLE) {
        return None;
    }
    let message = format!(
        "{unmutated} of the {run} lines that run are in files whose functions cannot be emptied: {}",
        abridged(&coverage.unmutated)
    );
    let remedy = "have the build script compile the source's own files, not a joined or copied form of them, and split any that is over 4 MiB";
    Some(reason("files_unmutated", Grade::Fair, message, remedy))
}

fn is_below(part: usize, whole: usize, percent: usize) -> bool {
    100 * part < percent * whole
}

/// A fault that concerns most of something makes a suite weak.
fn grade_by_share(faulty: usize, whole: usize) -> Grade {
    if 2 * faulty > whole {
        Grade::Weak
    } else {
        Grade::Fair
    }
}

impl Evidence<'_> {
    fn scored(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.scored)
    }

    fn samples_remedy(&self) -> String {
        let command = self.task.command("gen");
        format!(
            "give typical inputs with `{command} --samples PATH`, or write cases in cases/*.toml"
        )
    }

    fn no_input_accepted(&self) -> Reason {
        let message = "the original accepts the input of no case, so a rewrite that only complains would pass";
        let remedy = self.samples_remedy();
        reason("no_input_accepted", Grade::Weak, message.into(), remedy)
    }

    fn features_not_shown(&self) -> Option<Reason> {
        let is_counted = |feature: &&Feature| !feature.default && feature.kind != Kind::Condition;
        let counted = || self.features.iter().filter(is_counted);
        let all = counted().count();
        let mut lacking: Vec<_> = counted()
            .filter(|feature| feature.shown < ENOUGH_CASES)
            .collect();
        if !is_below(all - lacking.len(), all, FEATURES_SHOWN) {
            return None;
        }
        lacking.sort_by_key(|feature| feature.shown);
        let never_shown = lacking.iter().filter(|feature| feature.shown == 0).count();
        let names: Vec<_> = lacking.iter().map(|feature| feature.name.clone()).collect();
        let message = format!(
            "{} of {all} features are shown by fewer than {ENOUGH_CASES} cases: {}",
            lacking.len(),
            abridged(&names)
        );
        let command = self.task.command("cases");
        let remedy = format!("`{command} --count` says why; {}", self.samples_remedy());
        let grade = grade_by_share(never_shown, all);
        Some(reason("features_not_shown", grade, message, remedy))
    }

    fn little_work(&self) -> Option<Reason> {
        let responses = || self.scored().filter_map(|case| case.response);
        let scored = self.scored().count();
        let work = responses()
            .filter(|response| *response == Response::Work)
            .count();
        if scored > 0 && !is_below(work, scored, WORK_IN_SCORE) {
            return None;
        }
        let grade = if responses().any(Response::is_work) {
            Grade::Fair
        } else {
            Grade::Weak
        };
        let message = format!("only {work} of {scored} scored cases are work on well-formed input");
        Some(reason("little_work", grade, message, self.samples_remedy()))
    }

    fn mostly_set_aside(&self) -> Option<Reason> {
        let mut counts = BTreeMap::<_, usize>::new();
        for case in self.cases.iter().filter(|case| !case.required) {
            for flag in &case.flags {
                *counts.entry(flag).or_default() += 1;
            }
        }
        let rules = counts
            .into_iter()
            .filter_map(|(flag, count)| Some((lint::rule(flag)?, count)));
        let (rule, count) = rules.max_by_key(|(_, count)| *count)?;
        let all = self.cases.len();
        if 2 * count <= all {
            return None;
        }
        let message = format!(
            "the rule `{}` set {count} of {all} cases aside: {}",
            rule.name, rule.explanation
        );
        let remedy = match rule.category {
            Category::Unstable => "mask what varies with [[mask]] in task.toml",
            Category::Unfair => "add the docs that name it to `docs` in task.toml",
            _ => {
                "mend the original or its limits, or change the rule's severity under [lint] in task.toml"
            }
        };
        let remedy = format!("{remedy}; `{}` lists the cases", self.task.command("lint"));
        Some(reason("mostly_set_aside", Grade::Weak, message, remedy))
    }

    fn functions_unchecked(&self) -> Option<Reason> {
        let (tried, killed) = match self.emptied {
            Emptied::Counted { tried, killed } => (tried, killed),
            Emptied::NotTried => return None,
            Emptied::Unbuildable => return Some(functions_unknown()),
        };
        if !is_below(killed, tried, EMPTIED_KILLED) {
            return None;
        }
        let survivors = tried - killed;
        let message =
            format!("{survivors} of {tried} functions can be emptied, and no case notices");
        let command = self.task.command("verify");
        let remedy = format!("`{command}` names them; write cases that need them");
        let grade = grade_by_share(survivors, tried);
        Some(reason("functions_unchecked", grade, message, remedy))
    }

    fn lines_not_run(&self, coverage: &Coverage) -> Option<Reason> {
        let total = coverage.lines_total;
        if !is_below(coverage.lines_hit, total, LINES_RUN) {
            return None;
        }
        let missed = total - coverage.lines_hit;
        let message = format!("no case runs {missed} of the original's {total} lines");
        let remedy = format!(
            "{}; leave bundled code out with `exclude` under [coverage] in task.toml",
            self.samples_remedy()
        );
        Some(reason(
            "lines_not_run",
            grade_by_share(missed, total),
            message,
            remedy,
        ))
    }

    fn undocumented_algorithm(&self) -> Option<Reason> {
        if digests::names_an_algorithm(self.interface.docs()) {
            return None;
        }
        let scored: Vec<_> = self.scored().collect();
        let all = scored.len();
        let needing = digests::count_needing_algorithm(&scored);
        if needing == 0 || is_below(needing, all, HASHED) {
            return None;
        }
        let message = format!(
            "{needing} of {all} scored cases seem to need a hash or a random sequence that the docs do not give"
        );
        let remedy =
            "describe the algorithm in the docs, or mask its output with [[mask]] in task.toml";
        let grade = grade_by_share(needing, all);
        Some(reason("undocumented_algorithm", grade, message, remedy))
    }

    fn thin_docs(&self) -> Option<Reason> {
        let docs = self.interface.docs();
        let is_word = |word: &&str| word.contains(char::is_alphabetic);
        let words = docs.split_whitespace().filter(is_word).count();
        if words >= LEAST_WORDS {
            return None;
        }
        let message =
            format!("the help and the docs have {words} words, which is too few to solve from");
        let remedy = "name a manual in `docs` under [build] in task.toml";
        Some(reason("thin_docs", Grade::Fair, message, remedy))
    }

    fn script(&self) -> Result<Option<Reason>> {
        if !executable::is_script(&self.task.executable())? {
            return Ok(None);
        }
        let message = "the original is a script and cannot be sealed, so a solver can read it";
        let remedy = match self.task.source {
            Source::Binary(_) => {
                "name a compiled program as `binary`, or use the task for porting alone"
            }
            _ => "have the build script compile it, or use the task for porting alone",
        };
        Ok(Some(reason("script", Grade::Fair, message.into(), remedy)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_makes_a_suite_weak_only_in_more_than_half() {
        assert_eq!(grade_by_share(5, 10), Grade::Fair);
        assert_eq!(grade_by_share(6, 10), Grade::Weak);
    }
}
