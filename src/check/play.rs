//! The model-checking game of a failed formula, which a user of the studio plays against the checker.
//!
//! A position is a subformula and a state. The checker chooses at the operators that are
//! existential for its claim, and the user at the universal ones. See Stevens and Stirling,
//! "Practical model-checking using games" (TACAS 1998).
//!
//! Invariant: in every position, the value that the checker claims for the subformula is its true
//! value in that state, so the checker wins. Where the checker chooses a whole path it follows a
//! witness, which makes that path fair. The positions under a μ or ν come from [`strategy`].

use rustc_hash::FxHashMap;

use crate::engine::evidence::{Game, GameTurn, Position};
use crate::engine::fixpoint::{
    Checker, Evaluator, FormulaTree, NoRun, RunResult, pick, winning_strategy,
};
use crate::engine::graph::{Graph, Set};
use crate::engine::problem::Problem;
use crate::model::Operator;
use crate::system::Bits;

/// Beyond this many, positions stay unexplored until the user asks for a game that starts at one.
const MOST_POSITIONS: usize = 300;
/// The user is offered at most this many successors of a state.
const MOST_MOVES: usize = 100;

pub struct Play {
    pub game: Game,
    /// A new game can start at any of the first `resumable` formulas. The rest are under a fixpoint.
    pub resumable: usize,
    /// The formulas at which the user can loop for ever, though only along an unfair run.
    pub unfair: Vec<usize>,
}

/// How play goes on from a claim, once negation is pushed inwards. A `bool` is true if the checker
/// chooses, and false if the user does.
#[derive(Clone, Copy, PartialEq)]
enum MoveRule {
    End,
    Fixpoint,
    /// There is one operand, and so no choice.
    Forced,
    /// One of the operands is chosen.
    Operand(bool),
    /// A successor state is chosen.
    Next(bool),
    /// `p U q` unfolds to `q ∨ (p ∧ X (p U q))`.
    Until(bool),
    /// `p R q` unfolds to `q ∧ (p ∨ X (p R q))`.
    Release(bool),
}

/// A subformula with the value that the checker claims for it.
struct Subclaim<'p> {
    part: &'p FormulaTree<'p>,
    claim: bool,
    rule: MoveRule,
    operands: Vec<usize>,
}

fn move_rule<'p>(part: &'p FormulaTree<'p>, claim: bool) -> (MoveRule, &'p [FormulaTree<'p>]) {
    use Operator::*;
    let checker_chooses = claim == (part.formula.operator() == Some(SomePath));
    let (rule, operands) =
        match (part.formula.operator().filter(|_| !part.is_plain), &part.parts[..]) {
            (Some(Least(_) | Greatest(_)), _) => (MoveRule::Fixpoint, &[][..]),
            (Some(Not), all) => (MoveRule::Forced, all),
            (Some(Or | Implies), all) => (MoveRule::Operand(claim), all),
            (Some(And), all) => (MoveRule::Operand(!claim), all),
            (Some(modality @ (Diamond | Box)), [_, body @ ..]) => {
                (MoveRule::Next(claim == (modality == Diamond)), body)
            }
            (Some(AllPaths | SomePath), [path]) if path.node.is_some() => {
                (MoveRule::Forced, &part.parts[..])
            }
            (Some(AllPaths | SomePath), [path]) => match (path.formula.operator(), claim) {
                (Some(Next), _) => (MoveRule::Next(checker_chooses), &path.parts[..]),
                (Some(Finally(None) | Until(None) | WeakUntil), true)
                | (Some(Globally(None) | Release), false) => {
                    (MoveRule::Until(checker_chooses), &path.parts[..])
                }
                (Some(Finally(None) | Until(None) | WeakUntil), false)
                | (Some(Globally(None) | Release), true) => {
                    (MoveRule::Release(checker_chooses), &path.parts[..])
                }
                _ => (MoveRule::End, &[][..]),
            },
            _ => (MoveRule::End, &[][..]),
        };
    if operands.iter().all(|operand| operand.is_of_states) {
        (rule, operands)
    } else {
        (MoveRule::End, &[])
    }
}

fn add_subclaims<'p>(
    part: &'p FormulaTree<'p>,
    claim: bool,
    subclaims: &mut Vec<Subclaim<'p>>,
) -> usize {
    let (number, (rule, operands)) = (subclaims.len(), move_rule(part, claim));
    subclaims.push(Subclaim { part, claim, rule, operands: Vec::new() });
    for (position, operand) in operands.iter().enumerate() {
        let claim = part
            .formula
            .operator()
            .and_then(|operator| operator.sign_of(position, Some(claim)))
            .unwrap_or(claim);
        let operand = crate::base::limits::deeper(|| add_subclaims(operand, claim, subclaims));
        subclaims[number].operands.push(operand);
    }
    number
}

struct GameBuilder<'a, 'p, G: Graph> {
    evaluator: Evaluator<'a, G>,
    problem: Problem<'a>,
    subclaims: &'p [Subclaim<'p>],
    game: Game,
    position_numbers: FxHashMap<(usize, Bits), usize>,
    unexpanded: std::collections::VecDeque<(usize, Bits)>,
}

impl<G: Graph> GameBuilder<'_, '_, G> {
    fn add_position(&mut self, formula: usize, bits: &Bits) -> usize {
        let state = self.game.states.len();
        self.game.states.push(self.problem.model.describe(bits));
        self.game.positions.push(Position {
            formula,
            state,
            turn: GameTurn::Unexplored,
            steps: false,
            moves: Vec::new(),
        });
        self.game.positions.len() - 1
    }

    fn position(&mut self, subclaim: usize, state: &Bits) -> usize {
        if let Some(&known) = self.position_numbers.get(&(subclaim, state.clone())) {
            return known;
        }
        let number = self.add_position(subclaim, state);
        self.position_numbers.insert((subclaim, state.clone()), number);
        self.unexpanded.push_back((number, state.clone()));
        number
    }

    fn states_where_true(&mut self, subclaim: usize) -> RunResult<G::Set> {
        let Subclaim { part, claim, .. } = self.subclaims[subclaim];
        let set = self
            .evaluator
            .exact(part.node.ok_or(NoRun::Missing("a subformula was not planned"))?)?;
        Ok(if claim { set } else { self.evaluator.universe.minus(&set)? })
    }

    fn claim_is_true(&mut self, subclaim: usize, state: &Bits) -> RunResult<bool> {
        Ok(self.evaluator.graph.has_state(&self.states_where_true(subclaim)?, state))
    }

    fn successors(&mut self, subclaim: usize, state: &Bits) -> RunResult<G::Set> {
        let (graph, part) = (self.evaluator.graph, self.subclaims[subclaim].part);
        let guard = part.parts[0]
            .node
            .filter(|_| matches!(part.formula.operator(), Some(Operator::Diamond | Operator::Box)));
        let through = guard.map_or(Ok(graph.everything()), |guard| self.evaluator.set(guard))?;
        Ok(graph.successors(&graph.singleton(state)?, &through)?)
    }

    /// The positions of `continuation` in up to [`MOST_MOVES`] successors of `state`.
    fn steps(
        &mut self,
        subclaim: usize,
        continuation: usize,
        state: &Bits,
    ) -> RunResult<Vec<usize>> {
        let next = self.evaluator.graph.pick_some(
            &self.successors(subclaim, state)?,
            state,
            MOST_MOVES,
        )?;
        Ok(next.iter().map(|successor| self.position(continuation, successor)).collect())
    }

    fn set_moves(&mut self, number: usize, turn: GameTurn, moves: Vec<usize>) {
        let position = &mut self.game.positions[number];
        (position.turn, position.moves) = (turn, moves);
    }

    /// Adds a position for each state of a witness. In each, the user either challenges an operand or
    /// moves on along the witness.
    fn follow_witness(&mut self, number: usize, subclaim: usize, state: &Bits) -> RunResult<()> {
        let (Subclaim { part, claim, rule, operands }, missing) =
            (&self.subclaims[subclaim], || NoRun::Missing("a claim has no witness"));
        let here = self.evaluator.graph.singleton(state)?;
        let run = self
            .evaluator
            .witness_from(here, part.outermost.ok_or_else(missing)?, *claim)?
            .ok_or_else(missing)?
            .run;
        let later = run.states[1..].iter().map(|state| self.add_position(subclaim, state));
        let chain: Vec<usize> = [number].into_iter().chain(later).collect();
        let (first, last) = operands.split_at(operands.len() - 1);
        for (step, state) in run.states.iter().enumerate() {
            let continuation = chain.get(step + 1).or(run.loop_to.map(|to| &chain[to]));
            let challenged = match (rule, continuation) {
                (MoveRule::Until(_), Some(_)) => first,
                (MoveRule::Release(_), None) => operands,
                _ => last,
            };
            let mut moves: Vec<usize> =
                challenged.iter().map(|&operand| self.position(operand, state)).collect();
            moves.extend(continuation);
            self.set_moves(
                chain[step],
                if moves.len() > 1 { GameTurn::Opponent } else { GameTurn::Winner },
                moves,
            );
        }
        Ok(())
    }

    fn append_fixpoint_game(
        &mut self,
        number: usize,
        subclaim: usize,
        state: &Bits,
    ) -> RunResult<()> {
        let Subclaim { part, claim, .. } = self.subclaims[subclaim];
        let Some(inner) = winning_strategy(&mut self.evaluator, self.problem, part, state, claim)?
        else {
            self.set_moves(number, GameTurn::Over, Vec::new());
            return Ok(());
        };
        let Game { formulas, states, positions } = &mut self.game;
        let offset = positions.len();
        positions.extend(inner.positions.into_iter().map(|position| Position {
            formula: position.formula + formulas.len(),
            state: position.state + states.len(),
            moves: position.moves.iter().map(|to| to + offset).collect(),
            ..position
        }));
        formulas.extend(inner.formulas);
        states.extend(inner.states);
        positions[number] = positions[offset].clone();
        Ok(())
    }

    fn expand(&mut self, number: usize, state: &Bits) -> RunResult<()> {
        let subclaim = self.game.positions[number].formula;
        let Subclaim { rule, ref operands, .. } = self.subclaims[subclaim];
        if !self.claim_is_true(subclaim, state)? {
            return Err(NoRun::Missing("the checker has made a false claim"));
        }
        let mut true_operands = Vec::new();
        for &operand in operands {
            true_operands.extend(self.claim_is_true(operand, state)?.then_some(operand));
        }
        let (first, last) = operands.split_at(operands.len().saturating_sub(1));
        let (turn, challenged, continuation) = match rule {
            MoveRule::End => (GameTurn::Over, &[][..], None),
            MoveRule::Fixpoint => return self.append_fixpoint_game(number, subclaim, state),
            MoveRule::Until(true) | MoveRule::Release(true) => {
                return self.follow_witness(number, subclaim, state);
            }
            MoveRule::Next(true) => {
                let targets =
                    self.successors(subclaim, state)?.and(&self.states_where_true(last[0])?)?;
                let next = self.position(last[0], &pick(self.evaluator.graph, &targets, state)?);
                self.set_moves(number, GameTurn::Winner, vec![next]);
                return Ok(());
            }
            MoveRule::Forced => (GameTurn::Forced, last, None),
            MoveRule::Operand(true) => {
                (GameTurn::Winner, &true_operands[..true_operands.len().min(1)], None)
            }
            MoveRule::Operand(false) => (GameTurn::Opponent, &operands[..], None),
            MoveRule::Next(false) => (GameTurn::Opponent, &[][..], Some(last[0])),
            MoveRule::Until(false) if true_operands.contains(&last[0]) => {
                (GameTurn::Winner, last, None)
            }
            MoveRule::Until(false) => (GameTurn::Opponent, first, Some(subclaim)),
            MoveRule::Release(false) if true_operands.len() == 2 => {
                (GameTurn::Opponent, &operands[..], None)
            }
            MoveRule::Release(false) => (GameTurn::Opponent, last, Some(subclaim)),
        };
        let mut moves: Vec<usize> =
            challenged.iter().map(|&operand| self.position(operand, state)).collect();
        moves.extend(
            continuation
                .map(|continuation| self.steps(subclaim, continuation, state))
                .transpose()?
                .into_iter()
                .flatten(),
        );
        self.set_moves(number, turn, moves);
        Ok(())
    }
}

/// The game of the checker's first goal. It starts at `from`, a formula's number and a state, or
/// else at an initial state in which the goal fails. `None` if there is no such start. The model
/// must have no fault.
pub fn play<G: Graph>(
    checker: &Checker<'_, G>,
    reached: &G::Set,
    from: Option<(usize, Bits)>,
) -> RunResult<Option<Play>> {
    let tree = checker.goals.goals.first().and_then(|goal| goal.tree.as_ref());
    let Some(tree) = tree else { return Ok(None) };
    let (graph, problem, mut subclaims) = (checker.graph, checker.problem, Vec::new());
    add_subclaims(tree, false, &mut subclaims);
    let formulas = subclaims
        .iter()
        .map(|subclaim| (subclaim.part.text(problem.system.dialect, false), subclaim.claim))
        .collect();
    let mut builder = GameBuilder {
        evaluator: checker.evaluator(reached.clone()),
        problem,
        subclaims: &subclaims,
        game: Game { formulas, states: Vec::new(), positions: Vec::new() },
        position_numbers: FxHashMap::default(),
        unexpanded: Default::default(),
    };
    let failing_start = graph.pick(&builder.states_where_true(0)?.and(&graph.initial())?, &[]);
    let Some((subclaim, state)) = from
        .filter(|&(subclaim, _)| subclaim < subclaims.len())
        .or(failing_start.map(|state| (0, state)))
    else {
        return Ok(None);
    };
    builder.position(subclaim, &state);
    while let Some((number, state)) = builder.unexpanded.pop_front() {
        if builder.game.positions.len() < MOST_POSITIONS
            || subclaims[builder.game.positions[number].formula].rule == MoveRule::End
        {
            builder.expand(number, &state)?;
        }
    }
    let claims_an_eventuality = |subclaim: &Subclaim<'_>| {
        let is_strong = matches!(
            subclaim.part.parts[0].formula.operator(),
            Some(Operator::Finally(_) | Operator::Until(_))
        );
        is_strong == subclaim.claim
    };
    let unfair = (0..subclaims.len()).filter(|&number| {
        matches!(subclaims[number].rule, MoveRule::Until(false) | MoveRule::Release(false))
            && claims_an_eventuality(&subclaims[number])
    });
    Ok(Some(Play { game: builder.game, resumable: subclaims.len(), unfair: unfair.collect() }))
}
