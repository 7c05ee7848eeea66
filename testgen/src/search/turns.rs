//! Orders items so that any start of the result has a fair part of each sort.

use std::{collections::VecDeque, time::Duration};

/// An item is slow if it takes more than this many times as long as the quickest tenth do.
const SLOW_FACTOR: u32 = 8;

/// Items with the best first, of which so many `turns` are taken in each round.
#[derive(Debug)]
pub struct Queue<T> {
    turns: usize,
    items: std::vec::IntoIter<T>,
}

impl<T> Queue<T> {
    /// A queue has at least one turn.
    pub fn new(turns: usize, items: Vec<T>) -> Self {
        Self {
            turns: turns.max(1),
            items: items.into_iter(),
        }
    }
}

/// Takes from each queue in turn, until all are empty.
pub fn take_turns<T, const N: usize>(mut queues: [Queue<T>; N]) -> Vec<T> {
    let mut merged = Vec::new();
    while queues.iter().any(|queue| queue.items.len() > 0) {
        for queue in &mut queues {
            merged.extend(queue.items.by_ref().take(queue.turns));
        }
    }
    merged
}

/// Holds slow items back until the quick ones have had as much time. One slow item may take the time of a thousand others.
pub fn share_time<T>(items: Vec<T>, time_of: impl Fn(&T) -> Duration) -> Vec<T> {
    let mut times = Vec::from_iter(items.iter().map(&time_of));
    times.sort();
    let Some(usual) = times.get(times.len() / 10) else {
        return items;
    };
    let mut ordered = Vec::new();
    let mut waiting = VecDeque::new();
    let mut for_quick = Duration::ZERO;
    let mut for_slow = Duration::ZERO;
    for item in items {
        if time_of(&item) > *usual * SLOW_FACTOR {
            waiting.push_back(item);
        } else {
            for_quick += time_of(&item);
            ordered.push(item);
        }
        while for_slow <= for_quick
            && let Some(slow) = waiting.pop_front()
        {
            for_slow += time_of(&slow);
            ordered.push(slow);
        }
    }
    ordered.extend(waiting);
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_queue_has_its_turns_and_nothing_is_lost() {
        let queues = [Queue::new(2, vec![1, 2, 3]), Queue::new(1, vec![7, 8, 9])];
        assert_eq!(take_turns(queues), [1, 2, 7, 3, 8, 9]);
    }

    #[test]
    fn a_slow_item_waits_until_the_quick_ones_have_had_as_much_time() {
        let millis = vec![20, 21, 22, 2, 2, 2, 15, 15, 2, 2];
        let ordered = share_time(millis, |millis| Duration::from_millis(*millis));
        assert_eq!(ordered, [20, 2, 2, 2, 15, 21, 15, 2, 2, 22]);
    }
}
