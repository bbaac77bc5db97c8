//! The limits that `at-least` and `at-most` set on a measure.

use serde::{Deserialize, Serialize};

use super::Verdict;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Requirement {
    pub at_least: Option<f64>,
    pub at_most: Option<f64>,
}

impl Requirement {
    pub fn is_given(self) -> bool {
        self.at_least.or(self.at_most).is_some()
    }

    /// The two intervals hold the least and the greatest value that the measure can have.
    pub fn verdict(self, [least, greatest]: [[f64; 2]; 2]) -> Verdict {
        let (floor, ceiling) =
            (self.at_least.unwrap_or(f64::NEG_INFINITY), self.at_most.unwrap_or(f64::INFINITY));
        if least[1] < floor || greatest[0] > ceiling {
            Verdict::Fails
        } else if least[0] >= floor && greatest[1] <= ceiling {
            Verdict::Holds
        } else {
            Verdict::Unknown
        }
    }

    pub fn text(self) -> String {
        let limits = [("at least", self.at_least), ("at most", self.at_most)].into_iter();
        // A computed limit may be off in its last digits.
        let rounded = |limit: f64| format!("{limit:.13e}").parse().unwrap_or(limit);
        Vec::from_iter(
            limits.filter_map(|(words, limit)| Some(format!("{words} {:?}", rounded(limit?)))),
        )
        .join(" and ")
    }
}
