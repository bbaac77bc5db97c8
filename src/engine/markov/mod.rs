//! Markov chains and decision processes whose states are listed, solved with guaranteed bounds.
//!
//! Probabilities, expected times and long-run ratios all become [`equations`] for an expected total
//! reward, which are solved one strongly connected component at a time. Each method either never
//! subtracts or has its result proved, so a tiny value is as precise as a large one, and each accounts
//! for its rounding errors.

mod bounds;
mod components;
mod contraction;
mod decisions;
mod dense;
mod elimination;
mod equations;
mod estimator;
mod instants;
mod iteration;
mod linear;
mod long_run;
mod lumping;
mod multifrontal;
mod policy;
mod predecessors;
mod process;
mod ratio_policies;
mod reachability;
mod regeneration;
mod squaring;
mod stage;
mod total_reward;
mod transient;
mod uniformisation;
mod wide;

pub use bounds::{AccurateSum, Bounds, LEAST_PROBABILITY, NEGLIGIBLE, accurate_sum};
pub use components::{has_time_lock, timeless_states};
pub use instants::without_silent_instants;
pub use long_run::long_run_ratio;
pub use lumping::lumped;
pub use policy::{Solved, reached_decisions};
pub use process::{Branch, Method, Optimum, Process, Query};
pub use reachability::{Until, expected_time, until_probability};
pub use transient::discrete_until;
pub use uniformisation::continuous_until;
