//! Decides linear formulas on the fly, in the graph of all steps.

use super::automaton::Automaton;
use super::components::{ComponentSearch, FairPart, fair_parts};
use super::fairness::{Demanded, Fairness};
use super::goals::Path;
use super::lasso::path_into;
use super::lasso_shortening::shorten_lasso;
use super::meter::{Halt, Result};
use super::product::{Node, Product, Query};
use super::questions::{LinearFormula, LinearQuestions};
use super::state_graph::{Expander, StateGraph};
use super::stepper::Stepper;
use super::walks::Walker;
use crate::base::limits::Stop;
use crate::model::{self, MachineId};

/// The work that the search at the end of a walk may spend on new states, for each step of the walk.
const SEARCH_PER_STEP: u64 = 64;

/// What is asked about a formula, in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Many formulas hold without fairness to the edges, and the result says if one does not.
    UnfairRun,
    FairRun,
    Premise,
}

/// What is known of the runs that a formula's automaton accepts.
#[derive(Clone, Default)]
pub struct Runs {
    /// Whether there is a fair one. If so, `path` is one.
    pub exists: Option<bool>,
    pub path: Path,
    /// Whether there is one if the edges need no fairness.
    pub exists_unfairly: Option<bool>,
    pub is_vacuous: Option<bool>,
    /// How many ways to prove it on a reduced graph have come to nothing.
    pub failed_proofs: usize,
    /// Of the search that has settled `exists`.
    pub search: String,
}

/// What the bottom components of the complete graph show.
#[derive(Clone, Copy)]
pub struct Endings {
    pub all_are_fair: bool,
    /// In each of them, every machine changes its node or is at a final one.
    pub has_no_stuck_machine: bool,
}

impl LinearQuestions {
    fn query<'a>(
        &'a self,
        stepper: &'a Stepper<'a>,
        automaton: &'a Automaton,
        demanded: Demanded,
    ) -> Query<'a> {
        Query::new(stepper, automaton, &self.classes, Fairness::new(stepper, &self.pairs, demanded))
    }

    pub fn demanded(&self, fairness: model::Fairness) -> Demanded {
        let counts_edges = fairness == model::Fairness::Strong && self.pairs.has_fair_edges();
        if counts_edges { Demanded::All } else { Demanded::Declared }
    }

    /// `None` if nothing is left to ask.
    pub fn stage(&self, formula: &LinearFormula, runs: &Runs) -> Option<Stage> {
        let has_two_kinds =
            self.demanded(formula.fairness) == Demanded::All && !formula.is_existential;
        match runs.exists {
            None if has_two_kinds && runs.exists_unfairly.is_none() => Some(Stage::UnfairRun),
            None => Some(Stage::FairRun),
            Some(false) if formula.premise.is_some() && runs.is_vacuous.is_none() => {
                Some(Stage::Premise)
            }
            Some(_) => None,
        }
    }
}

/// `None` if there are no `parts`. Only a fair run is ever shown, so for another the path is empty.
fn path_for(stage: Stage, product: &Product<'_, '_>, parts: &[FairPart]) -> Result<Option<Path>> {
    match stage {
        _ if parts.is_empty() => Ok(None),
        Stage::FairRun => path_into(product, parts).map(Some),
        Stage::UnfairRun | Stage::Premise => Ok(Some(Path::default())),
    }
}

/// Where a walk ends, if it can be accepted from there for all that its phase says.
fn walk(
    product: &mut Product<'_, '_>,
    walker: &mut Walker<'_>,
    mut node: Node,
    length: usize,
) -> Result<Option<Node>> {
    let mut arcs = Vec::new();
    for _ in 0..length {
        product.query.stepper.meter.poll(|| product.graph.bytes())?;
        product.expand(node)?;
        arcs.clear();
        product.for_each_arc(node, &[], |arc| arcs.push(arc));
        match walker.choose(arcs.iter().map(|arc| arc.event)) {
            Some(chosen) => node = arcs[chosen].to,
            None => return Ok(product.phase(node).is_final.then_some(node)),
        }
    }
    Ok(product.phase(node).may_accept.then_some(node))
}

/// The searches on the graph of all steps, which grows as far as they need it.
pub struct CycleSearch<'a> {
    stepper: &'a Stepper<'a>,
    questions: &'a LinearQuestions,
    pub graph: StateGraph,
    expander: Expander<'a>,
    /// By formula.
    paused: Vec<Option<(Stage, ComponentSearch)>>,
    /// The work that goes into making a run shorter, for a formula that one refutes or proves.
    shortening: [u64; 2],
}

impl<'a> CycleSearch<'a> {
    pub fn new(
        stepper: &'a Stepper<'a>,
        questions: &'a LinearQuestions,
        shortening: [u64; 2],
    ) -> Self {
        let graph = StateGraph::new(stepper, &stepper.starts.concat());
        let paused = questions.formulas.iter().map(|_| None).collect();
        CycleSearch {
            stepper,
            questions,
            graph,
            expander: Expander::new(stepper),
            paused,
            shortening,
        }
    }

    pub fn name(&self) -> String {
        format!("search for cycles among {} states", self.graph.states.len())
    }

    fn paused_bytes(&self) -> usize {
        self.paused.iter().flatten().map(|paused| paused.1.bytes()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.graph.bytes() + self.paused_bytes()
    }

    /// Drops the searches for all other formulas.
    pub fn keep_only(&mut self, open: &[usize]) {
        let closed = self.paused.iter_mut().enumerate().filter(|it| !open.contains(&it.0));
        closed.for_each(|(_, paused)| *paused = None);
    }

    fn query(&self, formula: &'a LinearFormula, stage: Stage) -> Query<'a> {
        let (automaton, demanded) = match (stage, &formula.premise) {
            (Stage::Premise, Some(premise)) => (premise, Demanded::Nothing),
            (Stage::UnfairRun, _) => (&formula.automaton, Demanded::Declared),
            _ => (&formula.automaton, self.questions.demanded(formula.fairness)),
        };
        self.questions.query(self.stepper, automaton, demanded)
    }

    /// Records how a stage has ended. `path` is the run that it has found.
    fn record(
        &mut self,
        (formula, stage): (&'a LinearFormula, Stage),
        runs: &mut Runs,
        path: Option<Path>,
    ) -> Result<()> {
        match (stage, path) {
            (Stage::Premise, path) => runs.is_vacuous = Some(path.is_none()),
            (Stage::UnfairRun, Some(_)) => runs.exists_unfairly = Some(true),
            (_, None) => runs.exists = Some(false),
            (Stage::FairRun, Some(mut path)) => {
                let allowance = self.shortening[usize::from(formula.is_existential)];
                match shorten_lasso(
                    &self.query(formula, stage),
                    &mut self.expander,
                    &mut path,
                    allowance,
                ) {
                    Ok(()) | Err(Halt::Stopped(Stop::Memory | Stop::Time)) => {}
                    Err(halt) => return Err(halt),
                }
                // The last step of a finite run only serves to test the state that it leaves.
                if path.loop_to.is_none() && !formula.tests_steps {
                    path.steps.pop();
                }
                (runs.exists, runs.path) = (Some(true), path);
            }
        }
        Ok(())
    }

    /// Goes on with the complete search for the formula at `position`.
    pub fn advance(&mut self, position: usize, runs: &mut Runs, until: u64) -> Result<()> {
        let (stepper, formula) = (self.stepper, &self.questions.formulas[position]);
        while let Some(stage) = self.questions.stage(formula, runs) {
            let paused = self.paused[position].take().filter(|paused| paused.0 == stage);
            let others = stepper.meter.other_bytes.get();
            stepper.meter.other_bytes.set(others + self.paused_bytes());
            let (query, starts) = (self.query(formula, stage), stepper.starts.len() as u32);
            let product = Product::new(&query, &mut self.graph, starts);
            let mut product = product.growing(&mut self.expander, u64::MAX);
            let mut search = paused
                .map_or_else(|| ComponentSearch::new(product.starts(), &product, 1), |it| it.1);
            let has_ended = search.run(&mut product, until)?;
            stepper.meter.other_bytes.set(others);
            if !has_ended {
                self.paused[position] = Some((stage, search));
                break;
            }
            let path = path_for(stage, &product, &search.found)?;
            self.record((formula, stage), runs, path)?;
            if stage != Stage::Premise {
                runs.search = self.name();
            }
        }
        Ok(())
    }

    fn sampled_run(
        &mut self,
        formula: &'a LinearFormula,
        stage: Stage,
        walker: &mut Walker<'_>,
        until: u64,
    ) -> Result<Option<Path>> {
        let (stepper, query) = (self.stepper, self.query(formula, stage));
        while stepper.meter.work() < until {
            let mut graph = StateGraph::new(stepper, &stepper.starts.concat());
            let (start, length) = walker.start();
            let product = Product::new(&query, &mut graph, stepper.starts.len() as u32);
            let mut product = product.growing(&mut self.expander, u64::MAX);
            let start = Node { state: start as u32, phase: 0 };
            let Some(end) = walk(&mut product, walker, start, length)? else { continue };
            product.allow(SEARCH_PER_STEP * length as u64);
            let parts = fair_parts(vec![end], &mut product, 1)?;
            if !parts.is_empty() {
                return path_for(stage, &product, &parts);
            }
        }
        Ok(None)
    }

    /// A component is judged only when it is complete, which in a large graph may be never. So this
    /// takes random walks through the product, and searches a little at the end of each.
    pub fn sample(
        &mut self,
        position: usize,
        runs: &mut Runs,
        walker: &mut Walker<'_>,
        until: u64,
    ) -> Result<()> {
        let formula = &self.questions.formulas[position];
        while let Some(stage) = self.questions.stage(formula, runs) {
            let path = self.sampled_run(formula, stage, walker, until)?;
            if path.is_none() {
                break;
            }
            self.record((formula, stage), runs, path)?;
            if stage == Stage::FairRun {
                runs.search = "random walks with a search for cycles".to_owned();
            }
        }
        Ok(())
    }

    pub fn grow(&mut self, until: u64) -> Result<()> {
        self.expander.expand_while(&mut self.graph, |_| !self.stepper.should_pause(until))
    }

    /// For a complete graph. Every state starts a fair run if each bottom component has one.
    pub fn endings(&mut self, fairness: model::Fairness) -> Result<Endings> {
        let (stepper, questions) = (self.stepper, self.questions);
        let query = questions.query(stepper, &questions.any_run, questions.demanded(fairness));
        let mut endings = Endings { all_are_fair: true, has_no_stuck_machine: true };
        let model = stepper.model.network;
        let visit = |product: &Product<'_, '_>, nodes: &[Node], is_fair: bool| {
            let goes_on = |id: MachineId| {
                let (slot, all) =
                    (stepper.layout.fields[id.index()].slot, &model.machines[id].nodes);
                let at = |node: &Node| slot.get(&product.graph.states[node.state]) as usize;
                let first = at(&nodes[0]);
                all.len() == 1 || all[first].is_final || nodes.iter().any(|node| at(node) != first)
            };
            endings.all_are_fair &= is_fair;
            endings.has_no_stuck_machine &= model.machine_ids().all(goes_on);
        };
        let mut product = Product::new(&query, &mut self.graph, stepper.starts.len() as u32);
        ComponentSearch::new(product.starts(), &product, 1).for_each_bottom(&mut product, visit)?;
        Ok(endings)
    }
}
