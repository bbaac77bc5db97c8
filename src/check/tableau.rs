//! The product of a system with an automaton for a path formula.
//!
//! Each temporal subformula has a bit. For the future a set bit is a promise about the rest of the
//! run; for the past it is a fact about the run so far. A bit may always be clear, because no
//! subformula is negated. So a state without promises ends a finite path that shows the formula.

use rustc_hash::FxHashMap;

use super::evaluate::Evaluator;
use super::fair::{Core, Pair, fair_core};
use super::paths::{Path, PathId, Recurrence};
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::Fairness;

pub struct Tableau<G: Graph> {
    pub product: G,
    /// The memory at the start of a path.
    pub start: G::Set,
    /// The states whose promises are kept, whatever follows.
    pub fulfilled: G::Set,
    pub pairs: Vec<Pair<G::Set>>,
    pub universe: G::Set,
}

/// What makes a subformula true: of a step, and, without promising anything, of a state.
#[derive(Clone)]
struct Truth<S> {
    by_step: S,
    by_state: S,
}

struct Builder<'g, G: Graph> {
    graph: &'g G,
    steps: Vec<G::Set>,
    start: Vec<G::Set>,
    fulfilled: Vec<G::Set>,
    pairs: Vec<Pair<G::Set>>,
}

impl<G: Graph> Builder<'_, G> {
    /// The next free bit, before and after a step.
    fn bit(&self) -> Result<[G::Set; 2]> {
        self.graph.memory_bit(self.steps.len())
    }

    fn promise(&mut self, made: &G::Set, truth: &Truth<G::Set>, at_start: bool) -> Result<()> {
        self.steps.push(made.not().or(&truth.by_step)?);
        self.fulfilled.push(made.not().or(&truth.by_state)?);
        self.start.push(if at_start { made.clone() } else { made.not() });
        Ok(())
    }

    fn record(
        &mut self,
        [before, after]: &[G::Set; 2],
        truth: &Truth<G::Set>,
        at_start: bool,
    ) -> Result<()> {
        self.steps.push(after.not().or(&truth.by_step)?);
        self.start.push(if at_start { before.clone() } else { before.not() });
        Ok(())
    }

    /// The stronger of two promises is made only with the weaker. That loses no run, and leaves the
    /// n bits of a bound n + 1 values instead of 2^n.
    fn tie_last_bit(&mut self, other: usize, is_stronger: bool) -> Result<()> {
        let last = self.steps.len() - 1;
        let [stronger, weaker] = if is_stronger { [last, other] } else { [other, last] };
        let [[_, stronger], [_, weaker]] =
            [self.graph.memory_bit(stronger)?, self.graph.memory_bit(weaker)?];
        self.steps[last] = self.steps[last].and(&stronger.not().or(&weaker)?)?;
        Ok(())
    }

    fn temporal(&mut self, path: &Path, operands: &[Truth<G::Set>]) -> Result<Truth<G::Set>> {
        let bit = self.bit()?;
        let carried = match path.looks_back() {
            true => Truth { by_step: bit[0].clone(), by_state: bit[0].clone() },
            false => Truth { by_step: bit[1].clone(), by_state: self.graph.nothing() },
        };
        let unfold = |side: fn(&Truth<G::Set>) -> &G::Set| match path {
            Path::Until(..) | Path::Since(..) => {
                side(&operands[1]).or(&side(&operands[0]).and(side(&carried))?)
            }
            Path::Release(..) | Path::Triggered(..) => {
                side(&operands[1]).and(&side(&operands[0]).or(side(&carried))?)
            }
            _ => Ok(side(&carried).clone()),
        };
        let truth = Truth {
            by_step: unfold(|truth| &truth.by_step)?,
            by_state: unfold(|truth| &truth.by_state)?,
        };
        match *path {
            Path::Next(_) => self.promise(&bit[0], &operands[0], false)?,
            Path::Previous(_, at_start) => self.record(&bit, &operands[0], at_start)?,
            Path::Since(..) | Path::Triggered(..) => {
                self.record(&bit, &truth, matches!(path, Path::Triggered(..)))?
            }
            _ => self.promise(&bit[0], &truth, false)?,
        }
        if let Path::Until(..) = path {
            // The promise may not be put off for ever.
            self.pairs.push(Pair {
                trigger: self.graph.everything(),
                response: bit[1].not().or(&operands[1].by_step)?,
            });
        }
        Ok(truth)
    }
}

impl<G: Graph> Evaluator<'_, G> {
    pub fn tableau(&mut self, root: PathId, fairness: Fairness) -> Result<Tableau<G>> {
        let (graph, plan) = (self.graph, self.plan);
        let mut builder = Builder {
            graph,
            steps: Vec::new(),
            start: Vec::new(),
            fulfilled: Vec::new(),
            pairs: self.pairs(fairness)?,
        };
        let mut truths: FxHashMap<PathId, Truth<G::Set>> = FxHashMap::default();
        let mut bits: FxHashMap<PathId, usize> = FxHashMap::default();
        let (recurrences, rest) = plan.split_recurrences(root);
        for Recurrence { settles, recurs } in &recurrences {
            let trigger = settles.map_or(Ok(graph.nothing()), |node| self.set(node))?.not();
            let response =
                graph.any(recurs.iter().map(|&node| self.set(node)).collect::<Result<_>>()?)?;
            builder.pairs.push(Pair { trigger, response });
        }
        for id in plan.subpaths(&rest) {
            let path = plan.path(id);
            let operands: Vec<_> =
                path.operands().iter().map(|operand| truths[operand].clone()).collect();
            let sides = || {
                operands.iter().map(|truth| (truth.by_step.clone(), truth.by_state.clone())).unzip()
            };
            let truth = match *path {
                Path::Now(node) => {
                    let by_step = self.set(node)?;
                    // A set of steps holds of a state if every step from there is in it.
                    let by_state = if plan.traits(node).is_of_a_step {
                        self.sources(&by_step.not())?.not()
                    } else {
                        by_step.clone()
                    };
                    let by_state = if self.has_dead_ends && plan.traits(node).is_of_a_step {
                        graph.nothing()
                    } else {
                        by_state
                    };
                    Truth { by_step, by_state }
                }
                Path::And(_) => {
                    Truth { by_step: graph.all(sides().0)?, by_state: graph.all(sides().1)? }
                }
                Path::Or(_) => {
                    Truth { by_step: graph.any(sides().0)?, by_state: graph.any(sides().1)? }
                }
                _ => {
                    bits.insert(id, builder.steps.len());
                    let truth = builder.temporal(path, &operands)?;
                    if let Some(&(shorter, is_stronger)) = plan.shorter.get(&id)
                        && let Some(&other) = bits.get(&shorter)
                    {
                        builder.tie_last_bit(other, is_stronger)?;
                    }
                    truth
                }
            };
            truths.insert(id, truth);
        }
        let (by_step, by_state) =
            rest.iter().map(|id| (truths[id].by_step.clone(), truths[id].by_state.clone())).unzip();
        builder.promise(
            &builder.bit()?[0],
            &Truth { by_step: graph.all(by_step)?, by_state: graph.all(by_state)? },
            true,
        )?;
        // No finite path shows that something recurs.
        builder.fulfilled.extend((!recurrences.is_empty()).then(|| graph.nothing()));
        Ok(Tableau {
            product: graph.with_memory(builder.steps.len(), builder.steps),
            start: graph.all(builder.start)?,
            fulfilled: graph.all(builder.fulfilled)?.and(&self.universe)?,
            pairs: builder.pairs,
            universe: self.universe.clone(),
        })
    }
}

impl<G: Graph> Tableau<G> {
    /// The product's states that paths from `states` reach, and the core of the fair ones.
    pub fn explore(&self, states: &G::Set) -> Result<(G::Set, Core<G::Set>)> {
        let everything = self.product.everything();
        let reached =
            self.product.descendants(states.and(&self.start)?, &everything)?.and(&self.universe)?;
        let core = fair_core(&self.product, &reached, &everything, &self.pairs)?;
        Ok((reached, core))
    }

    /// The states from which a fair run satisfies the formula.
    pub fn satisfying_states(&self) -> Result<G::Set> {
        let (reached, core) = self.explore(&self.universe)?;
        let goal = core.states.or(&self.fulfilled.and(&reached)?)?;
        self.product.forget_memory(&self.product.ancestors(goal, &reached)?.and(&self.start)?)
    }
}
