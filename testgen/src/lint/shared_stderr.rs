//! Cases that print a line on stderr which nearly always comes with output that varies, such as the heading
//! of a progress meter. They repeat only by luck, which more runs would seldom show.

use std::collections::{HashMap, HashSet};

use super::{
    Tripped,
    unstable::{CaseCounts, UNSTABLE, is_flagged},
};
use crate::Case;

/// A shorter line says too little of where it came from.
const LENGTH: std::ops::Range<usize> = 12..200;
const MAX_LINES: usize = 50;
/// At least so many of the cases with a line must be unstable.
const LEAST_UNSTABLE: usize = 8;
/// They must also be at least so many times as many as the stable ones.
const LEAST_RATIO: usize = 3;

fn stderr_lines(case: &Case) -> HashSet<&[u8]> {
    let mut found = HashSet::new();
    for reply in &case.expect.replies {
        let lines = reply.stderr.split(|byte| b"\r\n".contains(byte));
        let trimmed = lines.take(MAX_LINES).map(<[u8]>::trim_ascii);
        found.extend(trimmed.filter(|line| LENGTH.contains(&line.len())));
    }
    found
}

pub fn examine(cases: &[Case]) -> Vec<Tripped> {
    let mut counts = HashMap::<_, CaseCounts>::new();
    for case in cases {
        for line in stderr_lines(case) {
            counts.entry(line).or_default().add(is_flagged(case));
        }
    }
    let is_telling = |line: &&[u8]| {
        let with_line = counts[line];
        let mostly_vary = with_line.unstable >= LEAST_UNSTABLE.max(LEAST_RATIO * with_line.stable);
        // A line that every case prints tells none from another.
        mostly_vary && with_line.total() < cases.len()
    };
    let examine_case = |case: &Case| -> Tripped {
        if case.required
            && let Some(line) = stderr_lines(case).into_iter().filter(is_telling).min()
        {
            let line = String::from_utf8_lossy(line);
            return vec![(&UNSTABLE, format!("most cases vary that print `{line}`"))];
        }
        Vec::new()
    };
    cases.iter().map(examine_case).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Behaviour, Origin, Reply, Status, Step};

    #[test]
    fn a_steady_case_goes_only_where_nearly_all_with_its_line_vary() {
        let case = |text: &str, flags: &[&str]| {
            let replies = vec![Reply::new(
                Status::Exit(0),
                "",
                format!("a line of every case\n{text}"),
            )];
            let case = Case::new(
                "",
                Origin::Generated,
                Step::default().into(),
                Behaviour {
                    replies,
                    ..Behaviour::default()
                },
            );
            Case {
                flags: flags.iter().map(|flag| flag.to_string()).collect(),
                ..case
            }
        };
        let set_aside = |steady: usize| {
            let mut cases = vec![case("bytes and speed\r1 2", &["unstable"]); 9];
            cases.extend(vec![case("bytes and speed\r0 0", &[]); steady]);
            cases.push(case("", &[]));
            examine(&cases)[9..]
                .iter()
                .filter(|tripped| !tripped.is_empty())
                .count()
        };
        assert_eq!([2, 4].map(set_aside), [2, 0]);
    }
}
