//! Shortens a run to a goal, by action elimination and by a breadth-first search among the states
//! near the run (Nakhost and Müller, "Action elimination and plan neighborhood graph search", 2010).

use super::goals::Path;
use super::meter::Result;
use super::state_table::{SearchTree, StateTable};
use super::stepper::{Inspection, Stepper};

const FIRST_NEIGHBOURHOOD: usize = 256;
/// So many events on either side are tried for another case of the same edge.
const NEAR_CASES: u32 = 16;

struct Shortener<'a> {
    stepper: &'a Stepper<'a>,
    goal: usize,
    until: u64,
    found: Inspection,
}

/// It takes about `allowance` work, beyond one pass over the run.
pub fn shorten(stepper: &Stepper<'_>, mut path: Path, goal: usize, allowance: u64) -> Result<Path> {
    let mut shortener = Shortener { stepper, goal, until: u64::MAX, found: Inspection::default() };
    path = shortener.shortest_within(&shortener.states_of(&path)?)?.unwrap_or(path);
    shortener.until = stepper.meter.work() + allowance;
    let mut further_states = FIRST_NEIGHBOURHOOD;
    while !shortener.is_spent() {
        let length = path.steps.len();
        let mut near = shortener.states_of(&path)?;
        let size = near.len() + further_states.max(length);
        let has_all_states = shortener.widen(&mut near, size)?;
        path = shortener.shortest_within(&near)?.unwrap_or(path);
        if has_all_states || path.steps.len() <= 1 {
            break;
        }
        shortener.drop_needless_steps(&mut path)?;
        further_states *= if path.steps.len() < length { 1 } else { 4 };
    }
    Ok(path)
}

impl Shortener<'_> {
    fn is_spent(&self) -> bool {
        self.stepper.meter.work() >= self.until
    }

    fn meets_goal(&mut self, state: &[u64]) -> Result<bool> {
        self.stepper.inspect(state, &mut self.found)?;
        Ok(self.found.goals.contains(&self.goal))
    }

    fn states_of(&self, path: &Path) -> Result<StateTable> {
        let (stepper, mut states) = (self.stepper, StateTable::new(self.stepper.layout.words));
        for more in [stepper.starts.concat(), stepper.states_on(path)?] {
            states.insert_all(&more, stepper.meter, |_, _, _| {});
        }
        Ok(states)
    }

    /// Adds successors, breadth first. Says whether there are no others.
    fn widen(&mut self, states: &mut StateTable, size: usize) -> Result<bool> {
        let (stepper, mut successors, mut next) = (self.stepper, Vec::new(), 0);
        while (next as usize) < states.len() && states.len() < size && !self.is_spent() {
            stepper.meter.poll(|| states.bytes())?;
            stepper.inspect(&states[next], &mut self.found)?;
            stepper.successors(&states[next], &self.found.enabled, &mut successors)?;
            states.insert_all(&successors, stepper.meter, |_, _, _| {});
            next += 1;
        }
        Ok(next as usize == states.len())
    }

    /// `None` if the allowance is spent first.
    fn shortest_within(&mut self, states: &StateTable) -> Result<Option<Path>> {
        let (stepper, meter) = (self.stepper, self.stepper.meter);
        let mut tree = SearchTree::new(stepper.layout.words, &stepper.starts.concat(), meter);
        let (mut successor, mut next) = (Vec::new(), 0);
        while (next as usize) < tree.states.len() && !self.is_spent() {
            meter.poll(|| states.bytes() + tree.bytes())?;
            if self.meets_goal(&tree.states[next])? {
                let (start, steps) = tree.steps_to(next);
                return Ok(Some(stepper.path(start, steps)));
            }
            for &event in &self.found.enabled {
                if stepper.changes(&tree.states[next], event, &mut successor)?
                    && states.find(&successor, meter).is_some()
                {
                    tree.grow(next, &[event], &successor, meter);
                }
            }
            next += 1;
        }
        Ok(None)
    }

    /// Leaves out each step in turn, with the later ones that need it, if the goal is still met.
    fn drop_needless_steps(&mut self, path: &mut Path) -> Result<()> {
        let (mut state, mut spare) = (self.stepper.layout.pack(&path.start)?, Vec::new());
        let mut position = 0;
        while position < path.steps.len() && !self.is_spent() {
            if let Some(rest) = self.follow(state.clone(), &path.steps[position + 1..])? {
                path.steps.splice(position.., rest);
            } else {
                self.stepper.advance(&mut state, path.steps[position], &mut spare)?;
                position += 1;
            }
        }
        Ok(())
    }

    /// Takes the edges of those `steps` that are possible. Gives their events if they meet the goal.
    fn follow(&mut self, mut state: Vec<u64>, steps: &[u32]) -> Result<Option<Vec<u32>>> {
        let (stepper, mut taken, mut spare) = (self.stepper, Vec::new(), Vec::new());
        let (start, edge_of) = (state.clone(), |step| stepper.model.event(step).map(|it| it.edge));
        for &step in steps {
            stepper.meter.poll(|| 0)?;
            let near = step.saturating_sub(NEAR_CASES)..step + NEAR_CASES;
            let mut cases =
                [step].into_iter().chain(near.filter(|&it| edge_of(it) == edge_of(step)));
            if let Some(case) = cases.find(|&case| stepper.index.holds(case, &state, stepper.meter))
            {
                stepper.advance(&mut state, case, &mut spare)?;
                taken.push(case);
            }
        }
        if !self.meets_goal(&state)? {
            return Ok(None);
        }
        // A guard that holds is not enough where another guard has no value.
        state = start;
        for step in &taken {
            stepper.inspect(&state, &mut self.found)?;
            if !self.found.enabled.contains(step) {
                return Ok(None);
            }
            stepper.advance(&mut state, *step, &mut spare)?;
        }
        Ok(Some(taken))
    }
}
