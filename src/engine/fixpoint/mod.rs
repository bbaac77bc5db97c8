//! Model checking by fixpoints over sets of states, for any engine that implements
//! [`Graph`](super::graph::Graph). The BDD engine and the explicit engine both use it.
//!
//! `goals` compiles the claims, `evaluator` computes their sets, and `witness` finds their runs.
//! `decide` calls these in order and posts the answers.

mod backward;
mod checker;
mod countdown;
mod counterexample;
mod critical_tree;
mod decide;
mod distance;
mod evaluator;
mod fair_hull;
mod formula_dag;
mod formula_tree;
mod goals;
mod lasso;
mod parity_game;
mod path_formula;
mod reachability;
mod shortest_path;
mod stuck;
mod tableau;
mod well_formed;
mod witness;

pub use checker::Checker;
pub use evaluator::Evaluator;
pub use formula_dag::FormulaDag;
pub use formula_tree::FormulaTree;
pub use goals::{Goals, uncheckable_claims};
pub use parity_game::winning_strategy;
pub use reachability::Reachability;
pub use shortest_path::{Layers, NoRun, RunResult, pick, step_forward};
pub use well_formed::static_defects;
