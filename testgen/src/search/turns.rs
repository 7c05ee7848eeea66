//! Merges lists so that any start of the result has a fair part of each.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_queue_has_its_turns_and_nothing_is_lost() {
        let queues = [Queue::new(2, vec![1, 2, 3]), Queue::new(1, vec![7, 8, 9])];
        assert_eq!(take_turns(queues), [1, 2, 7, 3, 8, 9]);
    }
}
