//! Cases that change with the hour, the weekday or the season. One other date shows those only by luck.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};

use super::{
    Original, Settings, Tripped, Wait,
    clock::{self, CLOCK},
    rerun::Habits,
    unstable::differs,
};
use crate::{Case, Origin, in_parallel};

/// An hour for each of seven days, which between them fall in every part of a day.
const HOURS: [u32; 7] = [3, 9, 12, 15, 19, 23, 0];
/// Those days lie this far apart, so that each has another weekday and another month.
const DAYS_APART: i64 = 8 * 7 + 1;
const DAYS_IN_MONTH: u32 = 31;
const LONG_MONTHS: [u32; 7] = [1, 3, 5, 7, 8, 10, 12];
/// The months and days on which programs like to be different.
const SPECIAL_DAYS: [(u32, u32); 12] = [
    (1, 1),
    (2, 14),
    (2, 29),
    (3, 14),
    (4, 1),
    (5, 4),
    (6, 21),
    (9, 19),
    (10, 31),
    (11, 11),
    (12, 25),
    (12, 31),
];

/// Tries the cases that read the clock at other instants. Many programs read it for nothing that shows, so
/// only a sample of the cases gets many instants, until one case is found to change.
///
/// Nothing foretells that, so the rest get theirs only while `has_time_for` their index. Says of each case whether it
/// has had all of its instants.
pub fn try_other_dates<O: Original>(
    original: &O,
    settings: &Settings,
    cases: &mut [Case],
    habits: &[Habits],
    has_time_for: impl Fn(usize) -> bool + Sync,
) -> Result<Vec<bool>, O::Error> {
    let first = examine(
        original,
        cases,
        habits,
        |case| runs(is_sampled(case)),
        |_| true,
    )?;
    let has_changed = first.iter().any(|trial| trial.first_change().is_some());
    settings.apply_all(cases, first.iter().map(Trial::tripped).collect());
    if !has_changed {
        return Ok(vec![true; cases.len()]);
    }

    let count = |case: &Case| if is_sampled(case) { 0 } else { runs(true) };
    let second = examine(original, cases, habits, count, has_time_for)?;
    settings.apply_all(cases, second.iter().map(Trial::tripped).collect());
    Ok(second
        .iter()
        .map(|trial| !trial.is_cut.load(Ordering::Relaxed))
        .collect())
}

/// What the jobs have found of one case.
#[derive(Default)]
struct Trial {
    /// The first instant at which the case changes, with its number.
    change: Mutex<Option<(usize, NaiveDateTime)>>,
    /// Whether there was no time for some instant.
    is_cut: AtomicBool,
}

impl Trial {
    fn first_change(&self) -> Option<(usize, NaiveDateTime)> {
        *self.change.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_change(&self, new: (usize, NaiveDateTime)) {
        let mut change = self.change.lock().unwrap_or_else(PoisonError::into_inner);
        *change = Some(change.map_or(new, |old| old.min(new)));
    }

    fn tripped(&self) -> Tripped {
        let reason =
            |(_, instant): (_, NaiveDateTime)| instant.format("%A %Y-%m-%d %H:%M").to_string();
        Vec::from_iter(self.first_change().map(|change| (&CLOCK, reason(change))))
    }
}

/// How often a case that reads the clock is run, if it does not change.
pub fn runs(at_many_instants: bool) -> u32 {
    let few = 1 + HOURS.len() as u32;
    if at_many_instants {
        few + DAYS_IN_MONTH + SPECIAL_DAYS.len() as u32
    } else {
        few
    }
}

/// An id is a hash, so its first digit draws a sample.
pub fn is_sampled(case: &Case) -> bool {
    case.origin == Origin::Authored || case.id.starts_with('0')
}

/// Tries each case that reads the clock at its `count` of instants. Those of one case are tried side by side, since a
/// slow case would otherwise hold up all.
fn examine<O: Original>(
    original: &O,
    cases: &[Case],
    habits: &[Habits],
    count: impl Fn(&Case) -> u32,
    has_time_for: impl Fn(usize) -> bool + Sync,
) -> Result<Vec<Trial>, O::Error> {
    let instants = instants(clock::now().naive_utc());
    let mut work = Vec::new();
    for (index, (case, habits)) in cases.iter().zip(habits).enumerate() {
        if case.required && habits.reads_clock {
            work.extend((0..count(case) as usize).map(|number| (index, number)));
        }
    }
    let trials = Vec::from_iter(cases.iter().map(|_| Trial::default()));
    in_parallel(original.jobs(), &work, |&(index, number)| {
        let case = &cases[index];
        let trial = &trials[index];
        if trial
            .first_change()
            .is_some_and(|(first, _)| first < number)
        {
            return Ok(());
        }
        if !has_time_for(index) {
            trial.is_cut.store(true, Ordering::Relaxed);
            return Ok(());
        }
        let by = (instants[number] - clock::now().naive_utc())
            .to_std()
            .unwrap_or_default();
        if differs(case, &original.run_later(&case.input, by, Wait::Hasty)?)
            && is_due_to_the_date(original, case, by)?
        {
            trial.note_change((number, instants[number]));
        }
        Ok(())
    })?;
    Ok(trials)
}

/// A case could seem to depend on the date if it varies by itself, is too slow to draw for a hasty run, or sees the
/// means of moving the clock.
fn is_due_to_the_date<O: Original>(
    original: &O,
    case: &Case,
    by: Duration,
) -> Result<bool, O::Error> {
    Ok(
        differs(case, &original.run_later(&case.input, by, Wait::Usual)?)
            && !differs(case, &original.run_perturbed(&case.input, &[])?),
    )
}

/// The instants to try a case at, all later than `now`. The first few have the next hour, each weekday and each part of
/// the day. The rest have each hour, each day of a month, each month, and the special days.
fn instants(now: NaiveDateTime) -> Vec<NaiveDateTime> {
    let mut instants = vec![now + TimeDelta::hours(1)];
    for (number, hour) in (1..).zip(HOURS) {
        let date = now.date() + TimeDelta::days(number * DAYS_APART);
        instants.extend(date.and_hms_opt(hour, 8 * number as u32, 0));
    }
    let days_of_a_month = LONG_MONTHS.into_iter().cycle().zip(1..=DAYS_IN_MONTH);
    for (number, (month, day)) in (0..).zip(days_of_a_month.chain(SPECIAL_DAYS)) {
        let mut later_years = now.year() + 1..;
        if let Some(date) = later_years.find_map(|year| NaiveDate::from_ymd_opt(year, month, day)) {
            instants.extend(date.and_hms_opt(number % 24, 7 * number % 60, 0));
        }
    }
    instants
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use chrono::{DateTime, Timelike};

    use super::*;

    #[test]
    fn the_instants_cover_every_weekday_hour_day_and_month() {
        let now = DateTime::from_timestamp(2_000_000_000, 0)
            .unwrap()
            .naive_utc();
        let kinds = |many, field: fn(&NaiveDateTime) -> u32| {
            BTreeSet::from_iter(instants(now)[..runs(many) as usize].iter().map(field)).len()
        };
        let weekday = |instant: &NaiveDateTime| instant.weekday().number_from_monday();
        assert_eq!(kinds(false, weekday), 7);
        let fields = [
            NaiveDateTime::hour,
            NaiveDateTime::day,
            NaiveDateTime::month,
        ];
        assert_eq!(fields.map(|field| kinds(true, field)), [24, 31, 12]);
    }
}
