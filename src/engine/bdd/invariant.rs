//! Takes the constraints on the next state alone out of a program's transition relation.
//!
//! SMV's `INVAR`, and `x := e` where `e` is a set, give such constraints. An image that carries them
//! along must track the next state's constraints beside the present state's functions, and the two
//! multiply. So they are put on the present state, where they cut the search short, and the result of
//! an image is filtered afterwards.
//!
//! Invariant: all initial states meet the moved constraints, so all reachable states do. Only states
//! that cannot be reached lose their steps.

use super::encoding::Encoding;
use super::package::{Bdd, Relation, Var};
use crate::base::limits::Result;
use crate::engine::graph::{Direction, Set};
use crate::system::{Bit, Dialect};

/// The work that may go into conjoining the constraints.
const ALLOWANCE: u64 = 100_000;

/// The states that a step may lead to, beyond what the relation says.
#[derive(Clone)]
pub struct StateInvariant(Option<Bdd>);

impl StateInvariant {
    pub const NONE: StateInvariant = StateInvariant(None);

    /// Replaces each constraint in `parts` by its form for the present state.
    pub fn extract(encoding: &Encoding<'_>, initial: &Bdd, parts: &mut [Bdd]) -> Result<Self> {
        let Encoding { system, numbering, manager, .. } = encoding;
        if system.dialect != Dialect::Program {
            return Ok(Self::NONE);
        }
        let next_value_of = |var: Var| match numbering.bit(var)? {
            bit @ Bit::Next(_) => Some(system.variables.owner(bit)),
            _ => None,
        };
        let mut moved = Vec::new();
        for (position, part) in parts.iter().enumerate() {
            let owners: Option<Vec<_>> = part.support().into_iter().map(next_value_of).collect();
            // The range of one variable costs nothing to track.
            if owners.is_some_and(|owners| owners.iter().any(|owner| *owner != owners[0])) {
                let constraint = part.as_present_state()?;
                if initial.is_within(&constraint)? {
                    moved.push((position, constraint));
                }
            }
        }
        if moved.is_empty() {
            return Ok(Self::NONE);
        }
        let constraints = moved.iter().map(|(_, constraint)| constraint.clone()).collect();
        let all = manager.within(ALLOWANCE, || manager.all(constraints))?;
        for (position, constraint) in moved.into_iter().filter(|_| all.is_some()) {
            parts[position] = constraint;
        }
        Ok(StateInvariant(all))
    }

    pub fn image(
        &self,
        steps: &Relation,
        direction: Direction,
        set: &Bdd,
        through: &Bdd,
    ) -> Result<Bdd> {
        match (&self.0, direction) {
            (None, _) => steps.image(direction, set, through),
            (Some(allowed), Direction::Forward) => {
                steps.image(direction, set, through)?.and(allowed)
            }
            (Some(allowed), Direction::Backward) => {
                steps.image(direction, &set.and(allowed)?, through)
            }
        }
    }

    /// A state that is not allowed has no step, so the closure never goes on from one.
    pub fn close(
        &self,
        steps: &Relation,
        direction: Direction,
        set: &mut Bdd,
        through: &Bdd,
    ) -> Result<()> {
        let Some(allowed) = &self.0 else { return steps.close(direction, set, through) };
        let mut closed = set.and(allowed)?;
        let result = steps.close(direction, &mut closed, through);
        // What has been found is kept also if the allowance has run out.
        *set = allowed.manager().unbudgeted(|| allowed.ite(&closed, set))?;
        result
    }
}
