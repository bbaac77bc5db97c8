//! Follows a log on a model, with the set of all states that the model can be in.

mod history;
mod late_draws;
mod state_set;
mod tolerance;
mod tracker;

pub use late_draws::LateDraws;
pub use tolerance::{Follower, Rejection};
pub use tracker::Tracker;
