//! Which searches and reductions the engine uses. Tests force each of them alone.

#[derive(Clone, Copy, Debug)]
pub struct SearchChoice {
    pub walks: bool,
    pub best_first: bool,
    pub depth_first: bool,
    pub stubborn_sets: bool,
    pub symmetry: bool,
    pub cycles: bool,
    /// The work for each search in the first round.
    pub first_allowance: u64,
    /// The same in the last round, unless a search is left that could be complete.
    pub last_allowance: u64,
    /// The work that goes into making a run shorter. A lasso gets a multiple.
    pub shortening: u64,
}

impl Default for SearchChoice {
    fn default() -> SearchChoice {
        SearchChoice {
            walks: true,
            best_first: true,
            depth_first: true,
            stubborn_sets: true,
            symmetry: true,
            cycles: true,
            first_allowance: 30_000,
            last_allowance: 64_000_000,
            shortening: 1_500_000,
        }
    }
}
