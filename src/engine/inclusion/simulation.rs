//! The greatest simulation among the pairs of states that one behaviour leads to (Milner, 1971).
//!
//! R₀ holds the safe pairs, and Rₖ₊₁ those of Rₖ in which each step of the moving system has an
//! answer into Rₖ. Under stuttering an answer is any number of silent steps, and at most one other.
//!
//! Invariant: from a pair in Rₖ, no run of k steps shows a difference.

use super::direction::Direction;
use crate::base::limits::Result;
use crate::engine::bdd::package::Bdd;
use crate::engine::graph::Direction::Backward;
use crate::engine::graph::Set;

pub struct Simulation {
    /// A round also removes the pairs from which silent steps lead to a removed one. Its number is
    /// then no count of steps, and only the last round is kept.
    skips_silent_steps: bool,
    rounds: Vec<Bdd>,
    is_stable: bool,
    /// The first round in which some initial state has no partner.
    pub refuted_in: Option<usize>,
}

impl Simulation {
    pub fn new(skips_silent_steps: bool) -> Simulation {
        Simulation { skips_silent_steps, rounds: Vec::new(), is_stable: false, refuted_in: None }
    }

    pub fn is_refuted(&self) -> bool {
        self.refuted_in.is_some()
    }

    pub fn greatest(&self) -> Option<&Bdd> {
        self.rounds.last().filter(|_| self.is_stable)
    }

    /// `None` if that round is still to be computed.
    pub fn round(&self, number: usize) -> Option<&Bdd> {
        self.rounds.get(number).or(self.greatest())
    }

    /// Goes on to the fixpoint. It can be stopped and resumed.
    pub fn refine(&mut self, direction: &Direction<'_>) -> Result<()> {
        let reachable = direction.pair.reachable()?;
        let answering_states = reachable.exists(&direction.moving().state_cube)?;
        let start = direction.successors(&[], None)?;
        while !self.is_stable {
            let next = match self.rounds.last() {
                None => reachable.and(&direction.safe)?,
                Some(last) => last.minus(&self.losing(direction, last, &answering_states)?)?,
            };
            if self.refuted_in.is_none() && !direction.unanswered(&start, &next)?.is_false() {
                self.refuted_in = Some(self.rounds.len());
            }
            self.is_stable = self.rounds.last() == Some(&next);
            if self.skips_silent_steps {
                self.rounds.clear();
            }
            self.rounds.push(next);
        }
        Ok(())
    }

    /// The pairs of `relation` with a move that has no answer into it.
    fn losing(
        &self,
        direction: &Direction<'_>,
        relation: &Bdd,
        answering_states: &Bdd,
    ) -> Result<Bdd> {
        let (pair, moving, answering) = (direction.pair, direction.moving(), direction.answering());
        let mut answered = answering.steps_beside()?.image(Backward, relation, answering_states)?;
        if pair.stutters {
            let silent = answering.silent()?.and(answering_states)?;
            answering.steps_beside()?.close(Backward, &mut answered, &silent)?;
            answered = answered.or(relation)?;
        }
        let losing = moving.steps_beside()?.image(Backward, &answered.not(), relation)?;
        let mut losing = losing.and_exists(&pair.letters, &pair.letter_cube)?;
        if self.skips_silent_steps {
            moving.steps_beside()?.close(
                Backward,
                &mut losing,
                &moving.silent()?.and(relation)?,
            )?;
        }
        Ok(losing)
    }
}
