//! The subset construction for one direction of a comparison, on sets of states.
//!
//! One system *moves*, and the other *answers*. After a behaviour, the first is in one of some
//! states, and all states that the second can be in are a *subset*. The inclusion fails where the
//! subset becomes empty.

use super::pair::{Pair, Side};
use crate::base::limits::Result;
use crate::engine::bdd::package::Bdd;
use crate::engine::graph::Direction::{Backward, Forward};
use crate::engine::graph::Set;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// A behaviour that the answering system lacks.
    Behaviour,
    /// A behaviour of both, after which only the moving system can be in a deadlock.
    Deadlock,
}

pub struct Direction<'a> {
    pub pair: &'a Pair<'a>,
    /// The position of the moving system.
    pub side: usize,
    pub goal: Goal,
    /// The pairs of states in which the answering system has not lost.
    pub safe: Bdd,
}

/// States of the moving system that behaviours with one subset lead to.
#[derive(Clone)]
pub struct SearchNode {
    pub states: Bdd,
    pub subset: Bdd,
    /// Each node from which a step leads here, with the letters of those steps. `None` stands for
    /// the start.
    pub origins: Vec<(Option<usize>, Bdd)>,
}

/// The steps from one node that have not been looked at.
pub struct Successors {
    origin: Option<usize>,
    /// Pairs of a letter and a state of the moving system.
    moves: Bdd,
    /// Pairs of a letter and a state of the answering system.
    pub answers: Bdd,
}

/// A way to the goal.
pub struct FailurePath {
    pub nodes: Vec<SearchNode>,
    /// The node that the last step leaves, or `None` if an initial state is the goal.
    pub origin: Option<usize>,
    /// The last step's letters and targets.
    pub failures: Bdd,
}

impl<'a> Direction<'a> {
    pub fn new(pair: &'a Pair<'a>, side: usize, goal: Goal) -> Result<Self> {
        let mut direction = Direction { pair, side, goal, safe: pair.alike.clone() };
        if goal == Goal::Deadlock {
            let answering = direction.answering();
            let mut can_deadlock = answering.deadlocks()?;
            if pair.stutters {
                let silent = answering.silent()?.and(&answering.reachable()?)?;
                answering.steps()?.close(Backward, &mut can_deadlock, &silent)?;
            }
            let losing = direction.moving().deadlocks()?.minus(&can_deadlock)?;
            direction.safe = pair.alike.minus(&losing)?;
        }
        Ok(direction)
    }

    pub fn moving(&self) -> &'a Side<'a> {
        &self.pair.sides[self.side]
    }

    pub fn answering(&self) -> &'a Side<'a> {
        &self.pair.sides[1 - self.side]
    }

    pub fn successors(&self, nodes: &[SearchNode], origin: Option<usize>) -> Result<Successors> {
        let Some(SearchNode { states, subset, .. }) = origin.map(|origin| &nodes[origin]) else {
            let [moves, answers] =
                [self.moving(), self.answering()].map(|side| side.initial.clone());
            return Ok(Successors { origin, moves: moves.and(&self.pair.letters)?, answers });
        };
        let moves = self.moving().image(Forward, states)?.and(&self.pair.letters)?;
        let answers = self.answering().image(Forward, subset)?;
        let answers = if self.pair.stutters { answers.or(subset)? } else { answers };
        Ok(Successors { origin, moves, answers })
    }

    /// The moves that have no answer with which they are in `relation`.
    pub fn unanswered(&self, successors: &Successors, relation: &Bdd) -> Result<Bdd> {
        let near = relation.and(&successors.moves.exists(&self.pair.letter_cube)?)?;
        successors.moves.minus(&successors.answers.and_exists(&near, &self.answering().state_cube)?)
    }

    /// Drops the moves that have an answer with which they are in `relation`.
    pub fn prune(&self, successors: Successors, relation: &Bdd) -> Result<Successors> {
        Ok(Successors { moves: self.unanswered(&successors, relation)?, ..successors })
    }

    /// The way to the goal, if one of `successors` is it.
    pub fn failure(
        &self,
        nodes: &[SearchNode],
        successors: &Successors,
    ) -> Result<Option<FailurePath>> {
        let mut failures = self.unanswered(successors, &self.safe)?;
        if self.goal == Goal::Deadlock && !failures.is_false() {
            failures = failures.minus(&self.unanswered(successors, &self.pair.alike)?)?;
        }
        let origin = successors.origin;
        Ok((!failures.is_false()).then(|| FailurePath { nodes: nodes.to_vec(), origin, failures }))
    }

    /// One node that some of `successors` lead to, and the others. `None` if none is left.
    pub fn split(&self, successors: &Successors) -> Result<Option<(SearchNode, Successors)>> {
        let (pair, moving, answering) = (self.pair, self.moving(), self.answering());
        let Successors { origin, moves, answers } = successors;
        let Some((letter, state)) = pair.pick(moving, moves, &[]) else { return Ok(None) };
        let observation = moving.observation(&state);
        let fitting = answers.and(&answering.showing(&observation)?)?;
        let subset = fitting.and_exists(&pair.letter(&letter)?, &pair.letter_cube)?;
        let letters =
            fitting.xor(&subset)?.exists(&answering.state_cube)?.not().and(&pair.letters)?;
        let taken = letters.and(&moving.showing(&observation)?)?;
        let node = SearchNode {
            states: moves.and_exists(&taken, &pair.letter_cube)?,
            subset: if pair.stutters { answering.with_silent_steps(subset)? } else { subset },
            origins: vec![(*origin, letters)],
        };
        let rest =
            Successors { origin: *origin, moves: moves.minus(&taken)?, answers: answers.clone() };
        Ok(Some((node, rest)))
    }
}
