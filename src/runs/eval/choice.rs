//! Which tasks of a set one command works on.

use std::str::FromStr;

use regex::Regex;

use super::Options;
use crate::{
    Error, Result, kinds,
    runs::folder::set::{self, Member},
};

const MAX_FILTER: usize = 64 << 10;

/// Part of a list, as Python writes one: `STOP`, `START:STOP` or `START:STOP:STEP`. Any number may
/// be left out, and a negative one counts from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    start: Option<i64>,
    stop: Option<i64>,
    step: i64,
}

impl FromStr for Slice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::input("expected a slice such as 0:5, 10: or ::2");
        let mut numbers = Vec::new();
        for part in text.split(':').map(str::trim) {
            if part.is_empty() {
                numbers.push(None);
            } else {
                numbers.push(Some(part.parse().map_err(|_| invalid())?));
            }
        }
        let (start, stop, step) = match numbers[..] {
            [stop] => (None, stop, 1),
            [start, stop] | [start, stop, None] => (start, stop, 1),
            [start, stop, Some(step)] if step != 0 => (start, stop, step),
            _ => return Err(invalid()),
        };
        Ok(Self { start, stop, step })
    }
}

impl Slice {
    /// Whether this slice of a list of `length` items has the item at `place`.
    fn holds(self, place: usize, length: usize) -> bool {
        let place = place as i64;
        let length = length as i64;
        let from_start = |at: i64| if at < 0 { at + length } else { at };
        let start = self.start.map(from_start);
        let stop = self.stop.map(from_start);
        if self.step > 0 {
            let start = start.unwrap_or(0).max(0);
            let stop = stop.unwrap_or(length);
            (start..stop).contains(&place) && (place - start) % self.step == 0
        } else {
            let last = length - 1;
            let start = start.unwrap_or(last).min(last);
            let stop = stop.unwrap_or(-1);
            stop < place && place <= start && (start - place) % self.step == 0
        }
    }
}

/// The places in `set` of the tasks that the filter, the date, and then the slice leave.
pub fn choose(set: &[Member], options: &Options) -> Result<Vec<usize>> {
    let pattern = options.filter.as_deref().unwrap_or_default();
    if pattern.len() > MAX_FILTER {
        return Err(Error::input(format!(
            "the filter is past the limit of {} KiB",
            MAX_FILTER >> 10
        )));
    }
    let filter =
        Regex::new(pattern).map_err(|error| Error::input(format!("the filter: {error}")))?;
    let matches = |name: &str| filter.find(name).is_some_and(|found| found.start() == 0);
    let mut matched: Vec<_> = (0..set.len()).collect();
    matched.retain(|place| matches(&set[*place].name));
    if let Some(day) = &options.after {
        let date = |member: &Member| (kinds::presumed(&member.path).labels)(&member.path).date;
        matched.retain(|place| date(&set[*place]).is_some_and(|date| date > *day));
        if matched.is_empty() {
            return Err(set::none_after(day));
        }
    }
    let mut chosen = Vec::new();
    for (at, place) in matched.iter().enumerate() {
        if options
            .slice
            .is_none_or(|slice| slice.holds(at, matched.len()))
        {
            chosen.push(*place);
        }
    }
    if chosen.is_empty() {
        let error = Error::input(format!("none of the {} tasks is chosen", set.len()));
        return Err(error.remedy("`--filter` must match from the start of a task's name, and `--slice` counts those that it leaves"));
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_holds_what_pythons_does() {
        let cases = [
            ("2", "01"),
            ("1:3", "12"),
            ("3:", "34"),
            ("-2:", "34"),
            (":-3", "01"),
            ("1::2", "13"),
            ("::-2", "024"),
            ("3:0:-2", "13"),
            ("-9:9", "01234"),
            ("4:2", ""),
        ];
        for (text, held) in cases {
            let slice: Slice = text.parse().unwrap();
            assert_eq!(
                (0..5)
                    .filter(|at| slice.holds(*at, 5))
                    .map(|at| at.to_string())
                    .collect::<String>(),
                held,
                "{text}"
            );
        }
        assert!(
            ["a", "::0", "1:2:3:4"]
                .iter()
                .all(|text| text.parse::<Slice>().is_err())
        );
    }
}
