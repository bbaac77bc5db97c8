//! Markov chains and decision processes whose states are listed, solved with guaranteed bounds.
//!
//! Probabilities, expected times and long-run ratios all become [`equations`] for an expected total
//! reward, which are solved one strongly connected component at a time. No method subtracts, so a
//! tiny result is as precise as a large one, and each accounts for its rounding errors.

mod bounds;
mod components;
mod decisions;
mod elimination;
mod equations;
mod instants;
mod iteration;
mod long_run;
mod lumping;
mod policy;
mod predecessors;
mod process;
mod reachability;
mod total_reward;
mod transient;
mod wide;

pub use bounds::{Bounds, LEAST_PROBABILITY, NEGLIGIBLE, accurate_sum};
pub use components::{has_time_lock, timeless_states};
pub use long_run::long_run_ratio;
pub use lumping::lumped;
pub use policy::{Solved, reached_decisions};
pub use process::{Branch, Optimum, Process, Query};
pub use reachability::{Until, expected_time, until_probability};
pub use transient::{continuous_until, discrete_until};
