//! A failed formula as a game that a person plays against the checker, and loses.
//!
//! In each position the checker claims a value for a subformula in a state, and is right. Where the
//! run is the checker's to choose it follows a witness, so its runs are fair. Fixpoints are
//! `game.rs`'s.

use rustc_hash::FxHashMap;

use super::evaluate::Evaluator;
use super::game::strategy;
use super::outcome::{Game, Position, Turn};
use super::outline::Part;
use super::walk::{Found, NoRun, pick};
use super::{Session, Subject};
use crate::engine::graph::{Graph, Set};
use crate::model::Operator;
use crate::system::Bits;

/// Past this many, positions wait for a play that starts there.
const MOST_POSITIONS: usize = 300;
const MOST_MOVES: usize = 100;

pub struct Play {
    pub game: Game,
    /// So many of the game's first formulas are ones at which a play can start.
    pub resumable: usize,
    /// The formulas at which the opponent can go round only on a run that is not fair.
    pub unfair: Vec<usize>,
}

/// What the checker's claim comes to, negation pushed in.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    End,
    Fixpoint,
    /// It has one operand, and no choice.
    Only,
    /// Whether the choice is the checker's, as in all that follow.
    Operand(bool),
    Next(bool),
    /// The last operand, or else the first and the same again a step later.
    Until(bool),
    /// The last operand, and also the first or the same again a step later.
    Release(bool),
}

struct Place<'p> {
    part: &'p Part<'p>,
    claim: bool,
    rule: Rule,
    operands: Vec<usize>,
}

fn rule<'p>(part: &'p Part<'p>, claim: bool) -> (Rule, &'p [Part<'p>]) {
    use Operator::*;
    let chooses = claim == (part.formula.operator() == Some(SomePath));
    let (rule, operands) =
        match (part.formula.operator().filter(|_| !part.is_plain), &part.parts[..]) {
            (Some(Least(_) | Greatest(_)), _) => (Rule::Fixpoint, &[][..]),
            (Some(Not), all) => (Rule::Only, all),
            (Some(Or | Implies), all) => (Rule::Operand(claim), all),
            (Some(And), all) => (Rule::Operand(!claim), all),
            (Some(own @ (Diamond | Box)), [_, body @ ..]) => {
                (Rule::Next(claim == (own == Diamond)), body)
            }
            (Some(AllPaths | SomePath), [path]) if path.node.is_some() => {
                (Rule::Only, &part.parts[..])
            }
            (Some(AllPaths | SomePath), [path]) => match (path.formula.operator(), claim) {
                (Some(Next), _) => (Rule::Next(chooses), &path.parts[..]),
                (Some(Finally(None) | Until(None) | WeakUntil), true)
                | (Some(Globally(None) | Release), false) => {
                    (Rule::Until(chooses), &path.parts[..])
                }
                (Some(Finally(None) | Until(None) | WeakUntil), false)
                | (Some(Globally(None) | Release), true) => {
                    (Rule::Release(chooses), &path.parts[..])
                }
                _ => (Rule::End, &[][..]),
            },
            _ => (Rule::End, &[][..]),
        };
    if operands.iter().all(|own| own.is_of_states) { (rule, operands) } else { (Rule::End, &[]) }
}

fn add_places<'p>(part: &'p Part<'p>, claim: bool, places: &mut Vec<Place<'p>>) -> usize {
    let (own, (rule, operands)) = (places.len(), rule(part, claim));
    places.push(Place { part, claim, rule, operands: Vec::new() });
    for (position, operand) in operands.iter().enumerate() {
        let claim = part
            .formula
            .operator()
            .and_then(|own| own.sign_of(position, Some(claim)))
            .unwrap_or(claim);
        let operand = crate::base::limits::deeper(|| add_places(operand, claim, places));
        places[own].operands.push(operand);
    }
    own
}

struct Builder<'a, 'p, G: Graph> {
    evaluator: Evaluator<'a, G>,
    subject: Subject<'a>,
    places: &'p [Place<'p>],
    game: Game,
    numbers: FxHashMap<(usize, Bits), usize>,
    agenda: std::collections::VecDeque<(usize, Bits)>,
}

impl<G: Graph> Builder<'_, '_, G> {
    fn fresh(&mut self, formula: usize, bits: &Bits) -> usize {
        let state = self.game.states.len();
        self.game.states.push(self.subject.model.describe(bits));
        self.game.positions.push(Position {
            formula,
            state,
            turn: Turn::Unexplored,
            steps: false,
            moves: Vec::new(),
        });
        self.game.positions.len() - 1
    }

    fn position(&mut self, place: usize, state: &Bits) -> usize {
        if let Some(&known) = self.numbers.get(&(place, state.clone())) {
            return known;
        }
        let number = self.fresh(place, state);
        self.numbers.insert((place, state.clone()), number);
        self.agenda.push_back((number, state.clone()));
        number
    }

    fn claimed(&mut self, place: usize) -> Found<G::Set> {
        let Place { part, claim, .. } = self.places[place];
        let set = self
            .evaluator
            .exact(part.node.ok_or(NoRun::Missing("a subformula was not planned"))?)?;
        Ok(if claim { set } else { self.evaluator.universe.minus(&set)? })
    }

    fn is_right(&mut self, place: usize, state: &Bits) -> Found<bool> {
        Ok(self.evaluator.graph.has_state(&self.claimed(place)?, state))
    }

    fn successors(&mut self, place: usize, state: &Bits) -> Found<G::Set> {
        let (graph, part) = (self.evaluator.graph, self.places[place].part);
        let guard = part.parts[0]
            .node
            .filter(|_| matches!(part.formula.operator(), Some(Operator::Diamond | Operator::Box)));
        let through = guard.map_or(Ok(graph.everything()), |guard| self.evaluator.set(guard))?;
        Ok(graph.successors(&graph.singleton(state)?, &through)?)
    }

    /// The positions of `onward` in the first successors.
    fn steps(&mut self, place: usize, onward: usize, state: &Bits) -> Found<Vec<usize>> {
        let next =
            self.evaluator.graph.pick_some(&self.successors(place, state)?, state, MOST_MOVES)?;
        Ok(next.iter().map(|own| self.position(onward, own)).collect())
    }

    fn settle(&mut self, number: usize, turn: Turn, moves: Vec<usize>) {
        let position = &mut self.game.positions[number];
        (position.turn, position.moves) = (turn, moves);
    }

    /// A position for each state of a witness. In each, the opponent may doubt an operand.
    fn follow_witness(&mut self, number: usize, place: usize, state: &Bits) -> Found<()> {
        let (Place { part, claim, rule, operands }, missing) =
            (&self.places[place], || NoRun::Missing("a claim has no witness"));
        let here = self.evaluator.graph.singleton(state)?;
        let run = self
            .evaluator
            .witness_from(here, part.outermost.ok_or_else(missing)?, *claim)?
            .ok_or_else(missing)?
            .run;
        let later = run.states[1..].iter().map(|state| self.fresh(place, state));
        let chain: Vec<usize> = [number].into_iter().chain(later).collect();
        let (first, last) = operands.split_at(operands.len() - 1);
        for (step, state) in run.states.iter().enumerate() {
            let onward = chain.get(step + 1).or(run.loop_to.map(|to| &chain[to]));
            let doubted = match (rule, onward) {
                (Rule::Until(_), Some(_)) => first,
                (Rule::Release(_), None) => operands,
                _ => last,
            };
            let mut moves: Vec<usize> =
                doubted.iter().map(|&operand| self.position(operand, state)).collect();
            moves.extend(onward);
            self.settle(
                chain[step],
                if moves.len() > 1 { Turn::Opponent } else { Turn::Winner },
                moves,
            );
        }
        Ok(())
    }

    fn join_fixpoint(&mut self, number: usize, place: usize, state: &Bits) -> Found<()> {
        let Place { part, claim, .. } = self.places[place];
        let Some(inner) = strategy(&mut self.evaluator, self.subject, part, state, claim)? else {
            self.settle(number, Turn::Over, Vec::new());
            return Ok(());
        };
        let Game { formulas, states, positions } = &mut self.game;
        let first = positions.len();
        positions.extend(inner.positions.into_iter().map(|own| Position {
            formula: own.formula + formulas.len(),
            state: own.state + states.len(),
            moves: own.moves.iter().map(|to| to + first).collect(),
            ..own
        }));
        formulas.extend(inner.formulas);
        states.extend(inner.states);
        positions[number] = positions[first].clone();
        Ok(())
    }

    fn expand(&mut self, number: usize, state: &Bits) -> Found<()> {
        let place = self.game.positions[number].formula;
        let Place { rule, ref operands, .. } = self.places[place];
        if !self.is_right(place, state)? {
            return Err(NoRun::Missing("the checker has made a false claim"));
        }
        let mut right = Vec::new();
        for &operand in operands {
            right.extend(self.is_right(operand, state)?.then_some(operand));
        }
        let (first, last) = operands.split_at(operands.len().saturating_sub(1));
        let (turn, doubted, onward) = match rule {
            Rule::End => (Turn::Over, &[][..], None),
            Rule::Fixpoint => return self.join_fixpoint(number, place, state),
            Rule::Until(true) | Rule::Release(true) => {
                return self.follow_witness(number, place, state);
            }
            Rule::Next(true) => {
                let targets = self.successors(place, state)?.and(&self.claimed(last[0])?)?;
                let next = self.position(last[0], &pick(self.evaluator.graph, &targets, state)?);
                self.settle(number, Turn::Winner, vec![next]);
                return Ok(());
            }
            Rule::Only => (Turn::Forced, last, None),
            Rule::Operand(true) => (Turn::Winner, &right[..right.len().min(1)], None),
            Rule::Operand(false) => (Turn::Opponent, &operands[..], None),
            Rule::Next(false) => (Turn::Opponent, &[][..], Some(last[0])),
            Rule::Until(false) if right.contains(&last[0]) => (Turn::Winner, last, None),
            Rule::Until(false) => (Turn::Opponent, first, Some(place)),
            Rule::Release(false) if right.len() == 2 => (Turn::Opponent, &operands[..], None),
            Rule::Release(false) => (Turn::Opponent, last, Some(place)),
        };
        let mut moves: Vec<usize> =
            doubted.iter().map(|&operand| self.position(operand, state)).collect();
        moves.extend(
            onward
                .map(|onward| self.steps(place, onward, state))
                .transpose()?
                .into_iter()
                .flatten(),
        );
        self.settle(number, turn, moves);
        Ok(())
    }
}

/// The game of the session's first goal, from a formula's number and a state, or from the start.
/// `None` if the goal does not fail. The model must have no fault.
pub fn play<G: Graph>(
    session: &Session<'_, G>,
    from: Option<(usize, Bits)>,
) -> Found<Option<Play>> {
    let outline = session.goals.goals.first().and_then(|goal| goal.outline.as_ref());
    let (Some(outline), Some(reached)) = (outline, &session.reached) else { return Ok(None) };
    let (graph, subject, mut places) = (session.graph, session.subject, Vec::new());
    add_places(outline, false, &mut places);
    let formulas = places
        .iter()
        .map(|own| (own.part.text(subject.system.dialect, false), own.claim))
        .collect();
    let mut builder = Builder {
        evaluator: session.evaluator(reached.clone()),
        subject,
        places: &places,
        game: Game { formulas, states: Vec::new(), positions: Vec::new() },
        numbers: FxHashMap::default(),
        agenda: Default::default(),
    };
    let failing_start = graph.pick(&builder.claimed(0)?.and(&graph.initial())?, &[]);
    let Some((place, state)) =
        from.filter(|own| own.0 < places.len()).or(failing_start.map(|state| (0, state)))
    else {
        return Ok(None);
    };
    builder.position(place, &state);
    while let Some((number, state)) = builder.agenda.pop_front() {
        if builder.game.positions.len() < MOST_POSITIONS
            || places[builder.game.positions[number].formula].rule == Rule::End
        {
            builder.expand(number, &state)?;
        }
    }
    let owes_an_end = |own: &Place<'_>| {
        let is_strong = matches!(
            own.part.parts[0].formula.operator(),
            Some(Operator::Finally(_) | Operator::Until(_))
        );
        is_strong == own.claim
    };
    let unfair = (0..places.len()).filter(|&at| {
        matches!(places[at].rule, Rule::Until(false) | Rule::Release(false))
            && owes_an_end(&places[at])
    });
    Ok(Some(Play { game: builder.game, resumable: places.len(), unfair: unfair.collect() }))
}
