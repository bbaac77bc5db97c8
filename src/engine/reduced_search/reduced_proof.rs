//! Proves a formula without `X` on a reduced graph. That graph has runs which are not fair, so one
//! that it finds refutes nothing, and only ends the attempt.

use super::automaton::Automaton;
use super::components::fair_parts;
use super::depth_first::{DepthFirstSearch, Observation};
use super::fairness::{Demanded, FairPairs, Fairness};
use super::liveness::Runs;
use super::meter::Result;
use super::product::{Product, Query};
use super::questions::{LinearFormula, LinearQuestions};
use super::stepper::Stepper;

#[derive(Clone, Copy, PartialEq)]
pub enum ProofMethod {
    /// With stubborn sets and symmetry. Stubborn sets change which edges are enabled along a run, so
    /// all that is left of fairness is that runs make progress.
    ByProgress,
    /// With symmetry alone, and those conditions of fairness that it keeps.
    ByFairClasses,
}

/// In the order in which they are tried.
pub const PROOF_METHODS: [ProofMethod; 2] = [ProofMethod::ByProgress, ProofMethod::ByFairClasses];

impl LinearQuestions {
    /// What a reduced search must keep to prove `formula`, if one can.
    pub fn observation(
        &self,
        stepper: &Stepper<'_>,
        formula: &LinearFormula,
        method: ProofMethod,
    ) -> Option<Observation> {
        let (system, automata) =
            (&stepper.model.system, formula.premise.iter().chain([&formula.automaton]));
        let always_moves = stepper.model.network.extension.steps_take_edges;
        let has_fair_edges = self.demanded(formula.fairness) == Demanded::All;
        let is_provable = (has_fair_edges || always_moves && method == ProofMethod::ByProgress)
            && !formula.is_existential
            && system.environments.len() == 1
            && automata.clone().all(|automaton| automaton.ignores_stuttering);
        is_provable.then(|| Observation {
            conditions: automata.flat_map(|automaton| automaton.observed.clone()).collect(),
            is_urgent: (0..system.events.len())
                .map(|it| always_moves || self.pairs.is_fair(it))
                .collect(),
        })
    }
}

pub struct ReducedProof<'a> {
    /// Of its formula.
    pub position: usize,
    pub search: DepthFirstSearch<'a>,
    /// The conditions of fairness that can be judged in the search's graph.
    pub pairs: Option<FairPairs>,
}

impl ReducedProof<'_> {
    /// Builds more of the graph, and looks at all of it. Says whether a proof is still to be had.
    pub fn advance(
        &mut self,
        stepper: &Stepper<'_>,
        linear: &LinearQuestions,
        runs: &mut Runs,
        until: u64,
    ) -> Result<bool> {
        let (formula, search) = (&linear.formulas[self.position], &mut self.search);
        search.run(until)?;
        let mut has_run = |automaton: &Automaton, pairs: Option<&FairPairs>| -> Result<bool> {
            let fairness = match pairs {
                Some(pairs) => Fairness::new(stepper, pairs, Demanded::All),
                None => Fairness::new(stepper, &linear.pairs, Demanded::Nothing),
            };
            let query = Query::new(stepper, automaton, &linear.classes, fairness);
            let mut product = Product::new(&query, &mut search.graph, search.starts);
            Ok(!fair_parts(product.starts(), &mut product, 1)?.is_empty())
        };
        if has_run(&formula.automaton, self.pairs.as_ref())? {
            return Ok(false);
        }
        let has_premise =
            formula.premise.as_ref().map_or(Ok(true), |premise| has_run(premise, None))?;
        if search.graph.is_complete() {
            (runs.exists, runs.is_vacuous) = (Some(false), Some(!has_premise));
            runs.search =
                search.name() + if self.pairs.is_some() { ", under fairness" } else { "" };
        }
        Ok(true)
    }
}
