//! The cases that a task shows to its solver. The choice follows from the suite and `visible_share` alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use clonejudge_testgen::{Case, compare, suite::Portable};

use super::{Task, suite::Suite};
use crate::{
    Result,
    base::error::IoContext,
    sandbox::{paths::EXAMPLES, provide_file},
};

/// The place in the suite of each case that is shown.
#[derive(Debug, Default)]
pub struct Visible(BTreeSet<usize>);

/// A scored case.
struct Candidate {
    id: String,
    place: usize,
    /// The features that the case shows. A case that shows none is about its kind of response.
    topics: Vec<String>,
}

impl Visible {
    pub fn of(task: &Task, suite: &Suite) -> Result<Self> {
        let share = task.manifest.submission.visible_share;
        if share == 0.0 {
            return Ok(Self::default());
        }
        let mut candidates = Vec::new();
        for batch in suite.batches()? {
            for (place, entry) in batch? {
                if !entry.required() || !entry.scored() {
                    continue;
                }
                let topics = match entry.shows() {
                    [] => vec![format!("{:?}", entry.response())],
                    features => features.into(),
                };
                let id = entry.id().into();
                candidates.push(Candidate { id, place, topics });
            }
        }
        Ok(Self(choose(&candidates, share)))
    }

    pub fn has(&self, place: usize) -> bool {
        self.0.contains(&place)
    }

    /// Writes each case to `folder` twice: for reading, and whole as JSON.
    pub fn write(&self, suite: &Suite, folder: &Path) -> Result<()> {
        let mut number = 0;
        for batch in suite.batches()? {
            for (_, entry) in batch?.iter().filter(|(place, _)| self.has(*place)) {
                let stored = entry.load().map_err(|error| suite.unreadable(error))?;
                // Where an input came from may name the original's source, so only the case itself is shown.
                let case = Case::new(stored.name, stored.origin, stored.input, stored.expect);
                number += 1;
                let path = |ending| folder.join(format!("{number:04}.{ending}"));
                let input = compare::describe("./executable", &case.input);
                let behaviour = compare::describe_behaviour(&case.expect);
                let text = format!("{}\n\n{}\n", input.trim_end(), behaviour.trim_end());
                provide_file(&path("txt"), text.as_bytes(), 0o444)?;
                let json = serde_json::to_vec_pretty(&Portable::new(&case));
                provide_file(
                    &path("json"),
                    &json.map_err(Into::into).infra_err(folder)?,
                    0o444,
                )?;
            }
        }
        Ok(())
    }
}

/// Adds to a solver's statement what it should know of the task's visible cases, if there are any.
pub fn add_to_statement(task: &Task, statement: &str) -> String {
    if task.manifest.submission.visible_share == 0.0 {
        return statement.into();
    }
    format!(
        "{}\n\nSome of the test cases are in {EXAMPLES}, each as text and in full as JSON. They must pass too, but only the\n\
         hidden ones are scored.\n",
        statement.trim_end()
    )
}

/// Takes the same share of each topic, and leaves every topic a hidden case.
fn choose(candidates: &[Candidate], share: f64) -> BTreeSet<usize> {
    let mut hidden = BTreeMap::<&String, usize>::new();
    for topic in candidates.iter().flat_map(|case| &case.topics) {
        *hidden.entry(topic).or_default() += 1;
    }
    // A case with several topics stands for its rarest.
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for case in candidates {
        let rarest = case.topics.iter().min_by_key(|topic| hidden[topic]);
        groups.entry(rarest).or_default().push(case);
    }

    let mut visible = BTreeSet::new();
    // What rounding takes from one group goes to the next.
    let mut owed = 0.0;
    for group in groups.values_mut() {
        // An id is a hash, so this order is as good as random, and changes little as the suite grows.
        group.sort_by_key(|case| &case.id);
        owed += share * group.len() as f64;
        for case in group {
            if owed < 0.5 || case.topics.iter().any(|topic| hidden[topic] == 1) {
                continue;
            }
            for topic in &case.topics {
                hidden.entry(topic).and_modify(|count| *count -= 1);
            }
            visible.insert(case.place);
            owed -= 1.0;
        }
        owed = f64::min(owed, 0.5);
    }
    visible
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates(groups: &[(&str, usize)]) -> Vec<Candidate> {
        let topics = groups
            .iter()
            .flat_map(|(topics, count)| vec![*topics; *count]);
        let candidate = |(place, topics): (usize, &str)| Candidate {
            id: format!("{place:04}"),
            place,
            topics: topics.split(' ').map(String::from).collect(),
        };
        topics.enumerate().map(candidate).collect()
    }

    #[test]
    fn each_topic_gives_its_share() {
        let visible = choose(&candidates(&[("-a", 100), ("-a -b", 10), ("-c", 20)]), 0.2);
        let counts = [0..100, 100..110, 110..130].map(|places| visible.range(places).count());
        assert_eq!(counts, [20, 2, 4]);
    }

    #[test]
    fn a_topic_s_last_case_stays_hidden() {
        let visible = choose(&candidates(&[("-a", 1), ("-b", 1), ("-c", 2)]), 0.5);
        assert_eq!(visible, BTreeSet::from([2]));
    }
}
