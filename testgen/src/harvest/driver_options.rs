//! Takes out of a project's tests the undocumented options that their driver adds to every call.
//!
//! No solver could know of such an option. Lint would set aside each of those tests, and all that is built on them.

use std::collections::{BTreeSet, HashMap};

use super::Call;
use crate::Bytes;

/// An option is taken for a driver's if at least one in so many calls has it, and no fewer than [`LEAST_CALLS`].
const ONE_IN: usize = 5;
const LEAST_CALLS: usize = 5;

/// `docs` are the help and the manuals.
pub fn take_out(calls: &mut [Call], docs: &str) {
    let mut counts = HashMap::<String, usize>::new();
    for call in &*calls {
        let args = call.input.steps.iter().flat_map(|step| &step.args);
        for name in BTreeSet::from_iter(args.filter_map(long_option)) {
            *counts.entry(name.into()).or_default() += 1;
        }
    }
    let least = LEAST_CALLS.max(calls.len().div_ceil(ONE_IN));
    counts.retain(|name, count| *count >= least && !docs.contains(name));
    let is_of_driver = |arg: &Bytes| long_option(arg).is_some_and(|name| counts.contains_key(name));
    for step in calls.iter_mut().flat_map(|call| &mut call.input.steps) {
        step.args.retain(|arg| !is_of_driver(arg));
    }
}

/// The name of the long option that `arg` is, without its dashes and its value.
fn long_option(arg: &Bytes) -> Option<&str> {
    arg.as_str()?.strip_prefix("--")?.split('=').next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;

    #[test]
    fn only_an_option_that_is_common_and_undocumented_goes() {
        let call = |args: &str| Call::new(Step::new(args.split(' ')).into(), None);
        let mut calls = vec![call("--testing=1 --sort -- a"); LEAST_CALLS];
        calls.push(call("--rare --testing"));
        take_out(&mut calls, "  --sort  Sorts.");
        assert_eq!(calls[0].input, call("--sort -- a").input);
        assert_eq!(calls[LEAST_CALLS].input, call("--rare").input);
    }
}
