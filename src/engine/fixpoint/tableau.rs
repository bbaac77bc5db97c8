//! The product of a system with the symbolic tableau of a path formula (Clarke, Grumberg and
//! Hamaguchi, 1994), with past operators as in Kesten, Pnueli and Raviv (1998).
//!
//! Each temporal subformula has one *memory bit*. For a future operator, a set bit promises that the
//! subformula holds of the rest of the run. For a past operator, it records that it holds of the run
//! so far. A bounded operator has a *countdown* instead, which says for how many steps it is promised.
//!
//! Invariant: a bit may always be clear, because the formula is in negation normal form. So a state
//! with no open promise ends a finite path that shows the formula, whatever follows.

use rustc_hash::FxHashMap;

use super::countdown::Countdown;
use super::evaluator::Evaluator;
use super::fair_hull::{FairHull, StreettPair, fair_hull};
use super::path_formula::{PathFormula, PathId, Recurrence};
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::Fairness;

pub struct Tableau<G: Graph> {
    pub product: G,
    /// The memory at the start of a path.
    pub start: G::Set,
    /// The states whose promises are kept, whatever follows.
    pub fulfilled: G::Set,
    pub pairs: Vec<StreettPair<G::Set>>,
    pub universe: G::Set,
}

/// What makes a subformula true: of a step, and, without promising anything, of a state.
#[derive(Clone)]
struct Truth<S> {
    by_step: S,
    by_state: S,
}

struct TableauBuilder<'g, G: Graph> {
    graph: &'g G,
    bits: usize,
    steps: Vec<G::Set>,
    start: Vec<G::Set>,
    fulfilled: Vec<G::Set>,
    pairs: Vec<StreettPair<G::Set>>,
}

impl<G: Graph> TableauBuilder<'_, G> {
    /// Takes a free bit, and gives it before and after a step.
    fn bit(&mut self) -> Result<[G::Set; 2]> {
        self.bits += 1;
        self.graph.memory_bit(self.bits - 1)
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

    /// A count of k promises the operator with the bound k - 1. One count is enough for several
    /// promises, since the least implies the others for `U`, and the greatest for `R`.
    fn bounded(&mut self, path: &PathFormula, operands: &[Truth<G::Set>]) -> Result<Truth<G::Set>> {
        let bits = (0..path.memory_bits()).map(|_| self.bit()).collect::<Result<_>>()?;
        let (count, nothing) = (Countdown { graph: self.graph, bits }, self.graph.nothing());
        let (is_idle, is_last) = (count.equals(0, false)?, count.equals(1, false)?);
        let [keeps, by_step, is_kept, by_state] = match (path, operands) {
            (&PathFormula::UntilWithin(.., steps), [hold, goal]) => {
                let goes_on = hold.by_step.minus(&count.equals(0, true)?)?;
                let keeps = goal.by_step.or(&goes_on.and(&count.falls()?)?)?;
                let truth = goal.by_step.or(&goes_on.and(&count.will_be_at_most(steps)?)?)?;
                [keeps, truth, goal.by_state.clone(), goal.by_state.clone()]
            }
            (&PathFormula::ReleaseWithin(.., steps), [release, hold]) => {
                let lasts = count.falls()?.not().or(&count.falls_by_one()?)?;
                let is_renewed = count.will_be_at_most(steps - 1)?.not();
                [
                    hold.by_step.and(&release.by_step.or(&lasts)?)?,
                    hold.by_step.and(&release.by_step.or(&is_renewed)?)?,
                    hold.by_state.and(&release.by_state.or(&is_last)?)?,
                    hold.by_state.and(&release.by_state)?,
                ]
            }
            (&PathFormula::After(_, steps, _), [then]) => {
                let keeps = count.falls_by_one()?.and(&is_last.not().or(&then.by_step)?)?;
                [keeps, count.equals(steps, true)?, is_last.and(&then.by_state)?, nothing]
            }
            _ => unreachable!("{path:?} has no bound"),
        };
        self.steps.push(is_idle.or(&keeps)?);
        self.fulfilled.push(is_idle.or(&is_kept)?);
        self.start.push(is_idle);
        Ok(Truth { by_step, by_state })
    }

    fn temporal(
        &mut self,
        path: &PathFormula,
        operands: &[Truth<G::Set>],
    ) -> Result<Truth<G::Set>> {
        let bit = self.bit()?;
        let carried = match path.looks_back() {
            true => Truth { by_step: bit[0].clone(), by_state: bit[0].clone() },
            false => Truth { by_step: bit[1].clone(), by_state: self.graph.nothing() },
        };
        let unfold = |side: fn(&Truth<G::Set>) -> &G::Set| match path {
            PathFormula::Until(..) | PathFormula::Since(..) => {
                side(&operands[1]).or(&side(&operands[0]).and(side(&carried))?)
            }
            PathFormula::Release(..) | PathFormula::Triggered(..) => {
                side(&operands[1]).and(&side(&operands[0]).or(side(&carried))?)
            }
            _ => Ok(side(&carried).clone()),
        };
        let truth = Truth {
            by_step: unfold(|truth| &truth.by_step)?,
            by_state: unfold(|truth| &truth.by_state)?,
        };
        match *path {
            PathFormula::Next(_) => self.promise(&bit[0], &operands[0], false)?,
            PathFormula::Previous(_, at_start) => self.record(&bit, &operands[0], at_start)?,
            PathFormula::Since(..) | PathFormula::Triggered(..) => {
                self.record(&bit, &truth, matches!(path, PathFormula::Triggered(..)))?
            }
            _ => self.promise(&bit[0], &truth, false)?,
        }
        if let PathFormula::Until(..) = path {
            // The promise may not be put off for ever.
            self.pairs.push(StreettPair {
                trigger: self.graph.everything(),
                response: bit[1].not().or(&operands[1].by_step)?,
            });
        }
        Ok(truth)
    }
}

impl<G: Graph> Evaluator<'_, G> {
    pub fn tableau(&mut self, root: PathId, fairness: Fairness) -> Result<Tableau<G>> {
        let (graph, dag) = (self.graph, self.dag);
        let mut builder = TableauBuilder {
            graph,
            bits: 0,
            steps: Vec::new(),
            start: Vec::new(),
            fulfilled: Vec::new(),
            pairs: self.pairs(fairness)?,
        };
        let mut truths: FxHashMap<PathId, Truth<G::Set>> = FxHashMap::default();
        let (recurrences, rest) = dag.split_recurrences(root);
        for Recurrence { settles, recurs } in &recurrences {
            let trigger = settles.map_or(Ok(graph.nothing()), |node| self.set(node))?.not();
            let response =
                graph.any(recurs.iter().map(|&node| self.set(node)).collect::<Result<_>>()?)?;
            builder.pairs.push(StreettPair { trigger, response });
        }
        for id in dag.subpaths(&rest) {
            let path = dag.path(id);
            let operands: Vec<_> =
                path.operands().iter().map(|operand| truths[operand].clone()).collect();
            let sides = || {
                operands.iter().map(|truth| (truth.by_step.clone(), truth.by_state.clone())).unzip()
            };
            let truth = match *path {
                PathFormula::Now(node) => {
                    let by_step = self.set(node)?;
                    // A set of steps holds of a state if every step from there is in it.
                    let by_state = if dag.attributes(node).is_of_a_step {
                        self.sources(&by_step.not())?.not()
                    } else {
                        by_step.clone()
                    };
                    let by_state = if self.has_dead_ends && dag.attributes(node).is_of_a_step {
                        graph.nothing()
                    } else {
                        by_state
                    };
                    Truth { by_step, by_state }
                }
                PathFormula::And(_) => {
                    Truth { by_step: graph.all(sides().0)?, by_state: graph.all(sides().1)? }
                }
                PathFormula::Or(_) => {
                    Truth { by_step: graph.any(sides().0)?, by_state: graph.any(sides().1)? }
                }
                PathFormula::UntilWithin(..)
                | PathFormula::ReleaseWithin(..)
                | PathFormula::After(..) => builder.bounded(path, &operands)?,
                _ => builder.temporal(path, &operands)?,
            };
            truths.insert(id, truth);
        }
        let (by_step, by_state) =
            rest.iter().map(|id| (truths[id].by_step.clone(), truths[id].by_state.clone())).unzip();
        let [is_promised, _] = builder.bit()?;
        builder.promise(
            &is_promised,
            &Truth { by_step: graph.all(by_step)?, by_state: graph.all(by_state)? },
            true,
        )?;
        // No finite path shows that something recurs.
        builder.fulfilled.extend((!recurrences.is_empty()).then(|| graph.nothing()));
        Ok(Tableau {
            product: graph.with_memory(builder.bits, builder.steps),
            start: graph.all(builder.start)?,
            fulfilled: graph.all(builder.fulfilled)?.and(&self.universe)?,
            pairs: builder.pairs,
            universe: self.universe.clone(),
        })
    }
}

impl<G: Graph> Tableau<G> {
    /// The product's states that paths from `states` reach, and the hull of the fair cycles among them.
    pub fn explore(&self, states: &G::Set) -> Result<(G::Set, FairHull<G::Set>)> {
        let everything = self.product.everything();
        let reached =
            self.product.descendants(states.and(&self.start)?, &everything)?.and(&self.universe)?;
        let hull = fair_hull(&self.product, &reached, &everything, &self.pairs)?;
        Ok((reached, hull))
    }

    /// The states from which a fair run satisfies the formula.
    pub fn satisfying_states(&self) -> Result<G::Set> {
        let (reached, hull) = self.explore(&self.universe)?;
        let goal = hull.states.or(&self.fulfilled.and(&reached)?)?;
        self.product.forget_memory(&self.product.ancestors(goal, &reached)?.and(&self.start)?)
    }
}
