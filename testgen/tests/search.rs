//! The search, on a program that lives in this process.

use std::convert::Infallible;

use clonejudge_testgen::{
    Executor, Input, Observation, Provenance, Reply, Status,
    harvest::{Interface, Material},
    search::{Budget, Finding, Search},
};

const LOCKS: [&str; 4] = ["--one", "--two", "--three", "--four"];

/// A program that always prints the same, and takes one more edge for each option that comes in
/// its right place.
struct Safe {
    jobs: usize,
    instrumented: bool,
}

/// How many of the [`LOCKS`] the input gives in order, counting from its last argument.
fn opened(input: &Input) -> usize {
    let args = &input.steps[0].args;
    args.iter()
        .rev()
        .zip(LOCKS)
        .take_while(|(arg, lock)| arg.as_str() == Some(lock))
        .count()
}

impl Executor for Safe {
    type Error = Infallible;

    fn run(&self, input: &Input) -> Result<Observation, Infallible> {
        let spare = (0..30).map(|number| format!("--spare{number}"));
        let help: String = spare
            .chain(LOCKS.map(String::from))
            .map(|name| format!("  {name}\n"))
            .collect();
        let mut run = Observation::default();
        run.behaviour.replies = vec![Reply::new(Status::Exit(0), help, ""); input.steps.len()];
        if self.instrumented {
            run.edges = (0..=opened(input) as u32).map(|edge| (edge, 1)).collect();
        }
        Ok(run)
    }

    fn jobs(&self) -> usize {
        self.jobs
    }
}

fn search(safe: &Safe, known: &[Input]) -> Vec<Input> {
    let known: Vec<_> = known
        .iter()
        .map(|input| Finding::new(input.clone(), Provenance::default()))
        .collect();
    let Ok(interface) = Interface::learn(safe, Material::default());
    let Ok(mut search) = Search::new(safe, &interface, &known, 7);
    let Ok(progress) = search.explore(Budget::Execs(20_000), |_| {});
    assert_eq!(progress.execs, 20_000);
    let Ok(found) = search.finish(usize::MAX);
    found.into_iter().map(|finding| finding.input).collect()
}

#[test]
fn coverage_leads_where_behaviour_alone_does_not() {
    let deepest = |instrumented| {
        let safe = Safe {
            jobs: 1,
            instrumented,
        };
        search(&safe, &[]).into_iter().max_by_key(opened).unwrap()
    };
    let guided = deepest(true);
    assert_eq!((opened(&guided), guided.steps[0].args.len()), (4, 4));
    assert!(opened(&deepest(false)) < 2);
}

#[test]
fn the_number_of_jobs_does_not_change_what_is_found() {
    let found_with = |jobs| {
        let safe = Safe {
            jobs,
            instrumented: true,
        };
        search(&safe, &[])
    };
    assert_eq!(found_with(1), found_with(5));
}

#[test]
fn what_is_known_is_not_found_again() {
    let safe = Safe {
        jobs: 1,
        instrumented: true,
    };
    assert_eq!(search(&safe, &search(&safe, &[])), []);
}
