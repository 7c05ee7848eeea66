//! Divides a budget of time or of runs.

use clonejudge_testgen::search::Budget;

/// A budget in two.
pub struct SplitBudget {
    pub main: Budget,
    pub reserve: Budget,
}

impl SplitBudget {
    /// Reserves one of so many `parts` of `budget`.
    pub fn new(budget: Budget, parts: u32) -> Self {
        match budget {
            Budget::Time(time) => {
                let reserve = time / parts;
                Self {
                    main: Budget::Time(time - reserve),
                    reserve: Budget::Time(reserve),
                }
            }
            Budget::Execs(execs) => {
                let reserve = execs / u64::from(parts);
                Self {
                    main: Budget::Execs(execs - reserve),
                    reserve: Budget::Execs(reserve),
                }
            }
            _ => Self {
                main: budget,
                reserve: Budget::Execs(0),
            },
        }
    }

    /// Gives the whole of `budget` to both uses, for when only one of them will spend any.
    pub fn undivided(budget: Budget) -> Self {
        Self {
            main: budget,
            reserve: budget,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_budget_add_up_to_the_whole() {
        let split = SplitBudget::new(Budget::Execs(10), 4);
        assert!(matches!(split.main, Budget::Execs(8)));
        assert!(matches!(split.reserve, Budget::Execs(2)));
    }
}
