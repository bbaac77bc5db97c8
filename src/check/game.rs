//! The winning strategy in the parity game of a fixpoint formula.
//!
//! The winner claims a value for the formula. It must not unfold for ever a fixpoint that is least
//! from its side, so among its moves it takes one that lies in the earliest approximations of those
//! fixpoints, the outermost first (Streett and Emerson's signatures, 1989).

use rustc_hash::FxHashMap;

use super::Subject;
use super::evaluate::Evaluator;
use super::outcome::{Game, Position, Turn};
use super::outline::Part;
use super::walk::{Found, NoRun};
use crate::base::limits::Result;
use crate::engine::graph::{Graph, Set};
use crate::model::Operator;
use crate::system::Bits;

/// Past this many, positions are left without their moves.
const MOST_POSITIONS: usize = 2000;
const MOST_MOVES: usize = 200;

/// A subformula in the game.
struct Place<'p> {
    part: &'p Part<'p>,
    /// The value that the winner claims for it.
    claim: bool,
    /// The fixpoints around it, the outermost first.
    binders: Vec<usize>,
    step: Step,
    onward: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// The state decides it, with no play.
    End,
    Unfold,
    /// Whether the choice is the winner's.
    Operand(bool),
    Successor(bool),
}

/// Lists `part` and what is below it. `None` if a variable stands where no move leads.
fn add_places<'p>(
    part: &'p Part<'p>,
    claim: bool,
    binders: &[usize],
    places: &mut Vec<Place<'p>>,
) -> Option<usize> {
    use Operator::*;
    let own = places.len();
    places.push(Place {
        part,
        claim,
        binders: binders.to_vec(),
        step: Step::End,
        onward: Vec::new(),
    });
    let (mut inside, mut operands) = (binders.to_vec(), &part.parts[..]);
    let operator = part.formula.operator().filter(|_| part.recurs || own == 0);
    places[own].step = match operator {
        None => return Some(own),
        Some(Recursion(_)) => {
            let binds = |&binder: &usize| variable(places[binder].part) == variable(part);
            places[own].onward = vec![binders.iter().copied().rfind(binds)?];
            places[own].step = Step::Unfold;
            return Some(own);
        }
        Some(Least(_) | Greatest(_)) => {
            inside.push(own);
            Step::Unfold
        }
        Some(Not) => Step::Unfold,
        Some(Or | Implies) => Step::Operand(claim),
        Some(And) => Step::Operand(!claim),
        Some(Diamond | Box) => {
            operands = &operands[1..];
            Step::Successor(claim == (operator == Some(Diamond)))
        }
        Some(AllPaths | SomePath)
            if operands[0].formula.operator() == Some(Next)
                && operands[0].parts[0].is_of_states =>
        {
            operands = &operands[0].parts;
            Step::Successor(claim == (operator == Some(SomePath)))
        }
        Some(_) => return None,
    };
    for (position, operand) in operands.iter().enumerate() {
        let claim = operator?.sign_of(position, Some(claim))?;
        let onward = crate::base::limits::deeper(|| add_places(operand, claim, &inside, places))?;
        places[own].onward.push(onward);
    }
    Some(own)
}

fn variable(part: &Part<'_>) -> Option<u32> {
    match part.formula.operator()? {
        Operator::Least(own) | Operator::Greatest(own) | Operator::Recursion(own) => Some(own),
        _ => None,
    }
}

/// For each fixpoint around a place, the number of an approximation, or `None` for its limit.
type Stages = Vec<Option<usize>>;

struct Solver<'e, 'a, 'p, G: Graph> {
    evaluator: &'e mut Evaluator<'a, G>,
    places: Vec<Place<'p>>,
    /// By binder and the stages around it: its approximations, or its limit alone.
    chains: FxHashMap<(usize, Stages), Vec<G::Set>>,
    claims: FxHashMap<(usize, Stages), G::Set>,
}

impl<G: Graph> Solver<'_, '_, '_, G> {
    fn is_owed(&self, binder: usize) -> bool {
        let Place { part, claim, .. } = self.places[binder];
        claim == matches!(part.formula.operator(), Some(Operator::Least(_)))
    }

    /// The place's own set, with the variables around it at `stages`.
    fn value(&mut self, place: usize, stages: &[Option<usize>]) -> Result<G::Set> {
        let binders = self.places[place].binders.clone();
        let mut values = Vec::new();
        for (depth, &binder) in binders.iter().enumerate() {
            let last = stages[depth].unwrap_or(usize::MAX);
            let chain = self.chain(binder, &stages[..depth])?;
            values.push(chain[last.min(chain.len() - 1)].clone());
        }
        for (binder, value) in binders.into_iter().zip(values) {
            self.evaluator.assign(variable(self.places[binder].part).unwrap_or_default(), value);
        }
        self.places[place]
            .part
            .node
            .map_or(Ok(self.evaluator.graph.nothing()), |node| self.evaluator.exact(node))
    }

    fn chain(&mut self, binder: usize, around: &[Option<usize>]) -> Result<&[G::Set]> {
        let key = (binder, around.to_vec());
        if !self.chains.contains_key(&key) {
            let limit = self.value(binder, around)?;
            let Place { part, claim, .. } = self.places[binder];
            let first = if claim {
                self.evaluator.graph.nothing()
            } else {
                self.evaluator.universe.clone()
            };
            let mut chain = vec![if self.is_owed(binder) { first } else { limit.clone() }];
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
    fn claimed(&mut self, place: usize, stages: &Stages) -> Result<G::Set> {
        let key = (place, stages.clone());
        if !self.claims.contains_key(&key) {
            let value = self.value(place, stages)?;
            let claimed = if self.places[place].claim {
                value
            } else {
                self.evaluator.universe.minus(&value)?
            };
            self.claims.insert(key.clone(), claimed);
        }
        Ok(self.claims[&key].clone())
    }

    /// Of `places`, which have the same fixpoints around them, and `states`: the best to move to.
    fn best(&mut self, places: &[usize], states: &G::Set) -> Found<(usize, G::Set)> {
        let binders = self.places[places[0]].binders.clone();
        let mut stages: Stages = vec![None; binders.len()];
        let find = |solver: &mut Self, stages: &Stages| -> Result<Option<(usize, G::Set)>> {
            for &place in places {
                let found = solver.claimed(place, stages)?.and(states)?;
                if !found.is_empty() {
                    return Ok(Some((place, found)));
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

    /// Whose turn it is, and the places and states that follow.
    fn moves(&mut self, place: usize, state: &Bits) -> Found<(Turn, Vec<(usize, Bits)>)> {
        let (graph, Place { part, step, .. }) = (self.evaluator.graph, &self.places[place]);
        let (step, onward) = (*step, self.places[place].onward.clone());
        let mut states = graph.singleton(state)?;
        if let Step::Successor(_) = step {
            let guard = part.parts[0]
                .node
                .map_or(Ok(graph.everything()), |guard| self.evaluator.set(guard))?;
            states = graph.successors(&states, &guard)?.and(&self.evaluator.universe)?;
        }
        let mut moves = Vec::new();
        let turn = match step {
            Step::End => return Ok((Turn::Over, moves)),
            Step::Unfold => Turn::Forced,
            Step::Operand(true) | Step::Successor(true) => {
                let (place, best) = self.best(&onward, &states)?;
                return Ok((Turn::Winner, vec![(place, super::walk::pick(graph, &best, state)?)]));
            }
            Step::Operand(false) | Step::Successor(false) => Turn::Opponent,
        };
        while let Some(next) = graph.pick(&states, state) {
            if moves.len() >= MOST_MOVES {
                return Ok((Turn::Unexplored, Vec::new()));
            }
            states = states.minus(&graph.singleton(&next)?)?;
            moves.extend(onward.iter().map(|&place| (place, next.clone())));
        }
        Ok((turn, moves))
    }
}

/// `None` if a fixpoint's variable stands under an operator that the game has no move for.
pub fn strategy<G: Graph>(
    evaluator: &mut Evaluator<'_, G>,
    subject: Subject<'_>,
    part: &Part<'_>,
    start: &Bits,
    holds: bool,
) -> Found<Option<Game>> {
    let mut places = Vec::new();
    if !subject.model.has_its_own_states() || add_places(part, holds, &[], &mut places).is_none() {
        return Ok(None);
    }
    let dialect = subject.system.dialect;
    let formulas =
        places.iter().map(|place| (place.part.text(dialect, false), place.claim)).collect();
    let mut solver =
        Solver { evaluator, places, chains: FxHashMap::default(), claims: FxHashMap::default() };
    let mut game = Game { formulas, states: Vec::new(), positions: Vec::new() };
    let mut agenda = vec![(0, start.clone())];
    let mut numbers: FxHashMap<(usize, Bits), usize> = agenda.iter().cloned().zip(0..).collect();
    let mut states: FxHashMap<Bits, usize> = FxHashMap::default();
    while let Some((formula, bits)) = agenda.get(game.positions.len()).cloned() {
        let is_affordable =
            agenda.len() < MOST_POSITIONS || solver.places[formula].step == Step::End;
        let (turn, moves) = if is_affordable {
            solver.moves(formula, &bits)?
        } else {
            (Turn::Unexplored, Vec::new())
        };
        let number = |position: (usize, Bits)| {
            *numbers.entry(position).or_insert_with_key(|position| {
                agenda.push(position.clone());
                agenda.len() - 1
            })
        };
        let moves = moves.into_iter().map(number).collect();
        let state = *states.entry(bits).or_insert_with_key(|bits| {
            game.states.push(subject.model.describe(bits));
            game.states.len() - 1
        });
        game.positions.push(Position {
            formula,
            state,
            turn,
            steps: matches!(solver.places[formula].step, Step::Successor(_)),
            moves,
        });
    }
    Ok(Some(game))
}
