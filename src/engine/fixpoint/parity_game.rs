//! The winning strategy in the parity game of a fixpoint formula.
//!
//! The winner claims a value for the formula. It must not unfold for ever a fixpoint that is least
//! from its side, so among its moves it takes one that lies in the earliest approximations of those
//! fixpoints, the outermost first (Streett and Emerson's signatures, 1989).

use rustc_hash::FxHashMap;

use super::evaluator::Evaluator;
use super::formula_tree::FormulaTree;
use super::shortest_path::{NoRun, RunResult};
use crate::base::limits::Result;
use crate::engine::evidence::{Game, GameTurn, Position};
use crate::engine::graph::{Graph, Set};
use crate::engine::problem::Problem;
use crate::model::Operator;
use crate::system::Bits;

/// Past this many, positions are left without their moves.
const MOST_POSITIONS: usize = 2000;
const MOST_MOVES: usize = 200;

/// A subformula in the game.
struct GameFormula<'p> {
    part: &'p FormulaTree<'p>,
    /// The value that the winner claims for it.
    claim: bool,
    /// The fixpoints around it, the outermost first.
    binders: Vec<usize>,
    step: MoveKind,
    onward: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum MoveKind {
    /// The state decides it, with no play.
    End,
    Unfold,
    /// Whether the choice is the winner's.
    Operand(bool),
    Successor(bool),
}

/// Lists `part` and what is below it. `None` if a variable stands where no move leads.
fn add_formulas<'p>(
    part: &'p FormulaTree<'p>,
    claim: bool,
    binders: &[usize],
    formulas: &mut Vec<GameFormula<'p>>,
) -> Option<usize> {
    use Operator::*;
    let index = formulas.len();
    formulas.push(GameFormula {
        part,
        claim,
        binders: binders.to_vec(),
        step: MoveKind::End,
        onward: Vec::new(),
    });
    let (mut inside, mut operands) = (binders.to_vec(), &part.parts[..]);
    let operator = part.formula.operator().filter(|_| part.recurs || index == 0);
    formulas[index].step = match operator {
        None => return Some(index),
        Some(Recursion(_)) => {
            let binds = |&binder: &usize| variable(formulas[binder].part) == variable(part);
            formulas[index].onward = vec![binders.iter().copied().rfind(binds)?];
            formulas[index].step = MoveKind::Unfold;
            return Some(index);
        }
        Some(Least(_) | Greatest(_)) => {
            inside.push(index);
            MoveKind::Unfold
        }
        Some(Not) => MoveKind::Unfold,
        Some(Or | Implies) => MoveKind::Operand(claim),
        Some(And) => MoveKind::Operand(!claim),
        Some(Diamond | Box) => {
            operands = &operands[1..];
            MoveKind::Successor(claim == (operator == Some(Diamond)))
        }
        Some(AllPaths | SomePath)
            if operands[0].formula.operator() == Some(Next)
                && operands[0].parts[0].is_of_states =>
        {
            operands = &operands[0].parts;
            MoveKind::Successor(claim == (operator == Some(SomePath)))
        }
        Some(_) => return None,
    };
    for (position, operand) in operands.iter().enumerate() {
        let claim = operator?.sign_of(position, Some(claim))?;
        let onward =
            crate::base::limits::deeper(|| add_formulas(operand, claim, &inside, formulas))?;
        formulas[index].onward.push(onward);
    }
    Some(index)
}

fn variable(part: &FormulaTree<'_>) -> Option<u32> {
    match part.formula.operator()? {
        Operator::Least(variable)
        | Operator::Greatest(variable)
        | Operator::Recursion(variable) => Some(variable),
        _ => None,
    }
}

/// For each fixpoint around a subformula, the number of an approximation, or `None` for its limit.
type Stages = Vec<Option<usize>>;

struct StrategyBuilder<'e, 'a, 'p, G: Graph> {
    evaluator: &'e mut Evaluator<'a, G>,
    formulas: Vec<GameFormula<'p>>,
    /// By binder and the stages around it: its approximations, or its limit alone.
    chains: FxHashMap<(usize, Stages), Vec<G::Set>>,
    claims: FxHashMap<(usize, Stages), G::Set>,
}

impl<G: Graph> StrategyBuilder<'_, '_, '_, G> {
    fn must_terminate(&self, binder: usize) -> bool {
        let GameFormula { part, claim, .. } = self.formulas[binder];
        claim == matches!(part.formula.operator(), Some(Operator::Least(_)))
    }

    /// The subformula's set, with the variables around it at `stages`.
    fn value(&mut self, formula: usize, stages: &[Option<usize>]) -> Result<G::Set> {
        let binders = self.formulas[formula].binders.clone();
        let mut values = Vec::new();
        for (depth, &binder) in binders.iter().enumerate() {
            let last = stages[depth].unwrap_or(usize::MAX);
            let chain = self.chain(binder, &stages[..depth])?;
            values.push(chain[last.min(chain.len() - 1)].clone());
        }
        for (binder, value) in binders.into_iter().zip(values) {
            self.evaluator.assign(variable(self.formulas[binder].part).unwrap_or_default(), value);
        }
        self.formulas[formula]
            .part
            .node
            .map_or(Ok(self.evaluator.graph.nothing()), |node| self.evaluator.exact(node))
    }

    fn chain(&mut self, binder: usize, around: &[Option<usize>]) -> Result<&[G::Set]> {
        let key = (binder, around.to_vec());
        if !self.chains.contains_key(&key) {
            let limit = self.value(binder, around)?;
            let GameFormula { part, claim, .. } = self.formulas[binder];
            let first = if claim {
                self.evaluator.graph.nothing()
            } else {
                self.evaluator.universe.clone()
            };
            let mut chain = vec![if self.must_terminate(binder) { first } else { limit.clone() }];
            while let (Some(last), Some(body)) =
                (chain.last().filter(|&last| *last != limit), part.parts[0].node)
            {
                self.evaluator.assign(variable(part).unwrap_or_default(), last.clone());
                chain.push(self.evaluator.exact(body)?);
            }
            self.chains.insert(key.clone(), chain);
        }
        Ok(&self.chains[&key])
    }

    /// The states in which the winner's claim is right, with the variables at `stages`.
    fn claimed(&mut self, formula: usize, stages: &Stages) -> Result<G::Set> {
        let key = (formula, stages.clone());
        if !self.claims.contains_key(&key) {
            let value = self.value(formula, stages)?;
            let claimed = if self.formulas[formula].claim {
                value
            } else {
                self.evaluator.universe.minus(&value)?
            };
            self.claims.insert(key.clone(), claimed);
        }
        Ok(self.claims[&key].clone())
    }

    /// Of `formulas`, which have the same fixpoints around them, and `states`: the best to move to.
    fn best(&mut self, formulas: &[usize], states: &G::Set) -> RunResult<(usize, G::Set)> {
        let binders = self.formulas[formulas[0]].binders.clone();
        let mut stages: Stages = vec![None; binders.len()];
        let find = |builder: &mut Self, stages: &Stages| -> Result<Option<(usize, G::Set)>> {
            for &formula in formulas {
                let found = builder.claimed(formula, stages)?.and(states)?;
                if !found.is_empty() {
                    return Ok(Some((formula, found)));
                }
            }
            Ok(None)
        };
        for (depth, &binder) in binders.iter().enumerate() {
            let (mut too_early, mut enough) = (0, self.chain(binder, &stages[..depth])?.len() - 1);
            while too_early < enough {
                let middle = too_early.midpoint(enough);
                stages[depth] = Some(middle);
                if find(self, &stages)?.is_some() {
                    enough = middle
                } else {
                    too_early = middle + 1
                }
            }
            stages[depth] = Some(enough);
        }
        find(self, &stages)?.ok_or(NoRun::Missing("the winner has no winning move"))
    }

    /// Whose turn it is, and the subformulas and states that follow.
    fn moves(&mut self, formula: usize, state: &Bits) -> RunResult<(GameTurn, Vec<(usize, Bits)>)> {
        let (graph, GameFormula { part, step, .. }) =
            (self.evaluator.graph, &self.formulas[formula]);
        let (step, onward) = (*step, self.formulas[formula].onward.clone());
        let mut states = graph.singleton(state)?;
        if let MoveKind::Successor(_) = step {
            let guard = part.parts[0]
                .node
                .map_or(Ok(graph.everything()), |guard| self.evaluator.set(guard))?;
            states = graph.successors(&states, &guard)?.and(&self.evaluator.universe)?;
        }
        let mut moves = Vec::new();
        let turn = match step {
            MoveKind::End => return Ok((GameTurn::Over, moves)),
            MoveKind::Unfold => GameTurn::Forced,
            MoveKind::Operand(true) | MoveKind::Successor(true) => {
                let (formula, best) = self.best(&onward, &states)?;
                return Ok((
                    GameTurn::Winner,
                    vec![(formula, super::shortest_path::pick(graph, &best, state)?)],
                ));
            }
            MoveKind::Operand(false) | MoveKind::Successor(false) => GameTurn::Opponent,
        };
        while let Some(next) = graph.pick(&states, state) {
            if moves.len() >= MOST_MOVES {
                return Ok((GameTurn::Unexplored, Vec::new()));
            }
            states = states.minus(&graph.singleton(&next)?)?;
            moves.extend(onward.iter().map(|&formula| (formula, next.clone())));
        }
        Ok((turn, moves))
    }
}

/// `None` if a fixpoint's variable stands under an operator that the game has no move for, or if
/// the states are those of a transformed system.
pub fn winning_strategy<G: Graph>(
    evaluator: &mut Evaluator<'_, G>,
    problem: Problem<'_>,
    part: &FormulaTree<'_>,
    start: &Bits,
    holds: bool,
) -> RunResult<Option<Game>> {
    let mut formulas = Vec::new();
    if !problem.transformations.is_empty()
        || add_formulas(part, holds, &[], &mut formulas).is_none()
    {
        return Ok(None);
    }
    let dialect = problem.system.dialect;
    let claims =
        formulas.iter().map(|formula| (formula.part.text(dialect, false), formula.claim)).collect();
    let mut builder = StrategyBuilder {
        evaluator,
        formulas,
        chains: FxHashMap::default(),
        claims: FxHashMap::default(),
    };
    let mut game = Game { formulas: claims, states: Vec::new(), positions: Vec::new() };
    let mut agenda = vec![(0, start.clone())];
    let mut numbers: FxHashMap<(usize, Bits), usize> = agenda.iter().cloned().zip(0..).collect();
    let mut states: FxHashMap<Bits, usize> = FxHashMap::default();
    while let Some((formula, bits)) = agenda.get(game.positions.len()).cloned() {
        let is_affordable =
            agenda.len() < MOST_POSITIONS || builder.formulas[formula].step == MoveKind::End;
        let (turn, moves) = if is_affordable {
            builder.moves(formula, &bits)?
        } else {
            (GameTurn::Unexplored, Vec::new())
        };
        let number = |position: (usize, Bits)| {
            *numbers.entry(position).or_insert_with_key(|position| {
                agenda.push(position.clone());
                agenda.len() - 1
            })
        };
        let moves = moves.into_iter().map(number).collect();
        let state = *states.entry(bits).or_insert_with_key(|bits| {
            game.states.push(problem.model.describe(bits));
            game.states.len() - 1
        });
        game.positions.push(Position {
            formula,
            state,
            turn,
            steps: matches!(builder.formulas[formula].step, MoveKind::Successor(_)),
            moves,
        });
    }
    Ok(Some(game))
}
