//! Maps a run of the last component back to a run of the model.
//!
//! A step of a component is some hidden steps of its product, and then one with the same action. Each
//! of those is a step of some members, and so on down to the leaves. The delays are put back as steps
//! in which a waiting machine has the turn.

use rustc_hash::FxHashMap;

use super::leaves::Leaves;
use super::network::{Component, Composition};
use super::product::Product;
use crate::base::limits::{Limits, deeper};
use crate::engine::lts::SILENT;
use crate::engine::reduce::unfolding::{StateRun, Unfold};
use crate::model::code::Word;
use crate::model::semantics::{Move, Semantics, State, first_waits};
use crate::model::{Network, StepInputs};
use crate::system::events::{Event, state_with};
use crate::system::transform::LiftError::{self, NoSuchRun};

/// The move of an edge is looked for among so many outcomes of its draws, in turn.
const OUTCOMES_TRIED: [usize; 2] = [1, 200_000];

pub struct InterleavedUnfolding {
    /// With its delays.
    pub model: Network,
    pub leaves: Leaves,
    pub components: Vec<Component>,
    pub whole: usize,
}

struct Unfolder<'a> {
    unfolding: &'a InterleavedUnfolding,
    /// By component that is no leaf.
    products: Vec<Option<Product<'a>>>,
    /// By component: its state if it is a leaf, and else that of its product.
    states: Vec<u32>,
    /// The value of each variable of the events.
    values: Vec<Word>,
    environment: usize,
}

/// Components with their new states, which take effect together.
type Changes = Vec<(usize, u32)>;

impl<'a> Unfolder<'a> {
    fn origin(&self, component: usize) -> Option<&'a Composition> {
        self.unfolding.components[component].origin.as_ref()
    }

    /// Puts a component into an initial state of `class`.
    fn start(&mut self, component: usize, class: u32) -> Option<()> {
        let Some(Composition { members, product, tuples, class_of, .. }) = self.origin(component)
        else {
            self.apply(&[(component, class)]);
            return Some(());
        };
        let state = *product.initial.iter().find(|&&state| class_of[state as usize] == class)?;
        self.states[component] = state;
        members
            .iter()
            .zip(&tuples[state as usize])
            .try_for_each(|(&member, &class)| deeper(|| self.start(member, class)))
    }

    fn apply(&mut self, changes: &[(usize, u32)]) {
        for &(component, state) in changes {
            self.states[component] = state;
            if let Some(leaf) = self.unfolding.leaves.leaves.get(component) {
                let values = leaf.variables.iter().zip(&leaf.states[state as usize]);
                values.for_each(|(&variable, &value)| self.values[variable] = value);
            }
        }
    }

    /// Takes the hidden steps that a component needs before `action` into `class`, and gives the
    /// changes of that action.
    fn prepare(
        &mut self,
        component: usize,
        action: u32,
        class: u32,
        run: &mut StateRun,
    ) -> Result<Changes, LiftError> {
        let Some(Composition { product, class_of, .. }) = self.origin(component) else {
            return Ok(vec![(component, class)]);
        };
        let letter = self.environment;
        let (path, target) = product
            .inert_path(class_of, (self.states[component], letter), |state| {
                let steps = product
                    .leaving_by(state, action)
                    .iter()
                    .filter(|step| step.letters >> letter & 1 == 1);
                let targets = steps
                    .map(|step| step.target)
                    .filter(|&target| class_of[target as usize] == class);
                // A state stays where it is if it can, so that a loop closes soon.
                targets.min_by_key(|&target| target != state)
            })
            .ok_or(NoSuchRun)?;
        self.take_hidden_steps(component, path, run)?;
        self.prepare_members(component, action, target, run)
    }

    fn take_hidden_steps(
        &mut self,
        component: usize,
        path: Vec<u32>,
        run: &mut StateRun,
    ) -> Result<(), LiftError> {
        for target in path {
            let changes = self.prepare_members(component, SILENT, target, run)?;
            self.take_step(&changes, run)?;
        }
        Ok(())
    }

    /// For the step of a component's product by `action` to `target`.
    fn prepare_members(
        &mut self,
        component: usize,
        action: u32,
        target: u32,
        run: &mut StateRun,
    ) -> Result<Changes, LiftError> {
        let (Composition { members, tuples, .. }, mut found) =
            (self.origin(component).ok_or(NoSuchRun)?, None);
        let ends = [self.states[component], target].map(|state| &tuples[state as usize][..]);
        self.products[component].as_ref().ok_or(NoSuchRun)?.for_each_step(ends[0], &mut |step| {
            if step.target == ends[1]
                && step.action(members.len()) == action
                && step.letters >> self.environment & 1 == 1
            {
                found.get_or_insert_with(|| step.actions.to_vec());
            }
        });
        let mut changes = vec![(component, target)];
        for (position, action) in found.ok_or(NoSuchRun)? {
            changes.extend(deeper(|| {
                self.prepare(members[position], action, ends[1][position], run)
            })?);
        }
        Ok(changes)
    }

    /// Takes hidden steps until nothing in a component can move by itself.
    fn come_to_rest(&mut self, component: usize, run: &mut StateRun) -> Result<(), LiftError> {
        let Some(Composition { members, product, class_of, .. }) = self.origin(component) else {
            return Ok(());
        };
        let rests = |state: u32| (product.rests[state as usize] != 0).then_some(());
        let (path, ()) = product
            .inert_path(class_of, (self.states[component], self.environment), rests)
            .ok_or(NoSuchRun)?;
        self.take_hidden_steps(component, path, run)?;
        members.iter().try_for_each(|&member| deeper(|| self.come_to_rest(member, run)))
    }

    fn inputs(&self) -> &'a StepInputs {
        &self.unfolding.leaves.system.environments[self.environment].inputs
    }

    /// Adds a step in which only the delays run on.
    fn pass_time(&self, run: &mut StateRun) -> Result<(), LiftError> {
        run.push(self.inputs(), shortened(run.last().clone()))
    }

    fn take_step(&mut self, changes: &[(usize, u32)], run: &mut StateRun) -> Result<(), LiftError> {
        let (before, model) = (self.values.clone(), &self.unfolding.model);
        self.apply(changes);
        let mut target = state_with(model, &self.values);
        let has_delays = model.machines.iter().any(|machine| machine.has_delays());
        if let Some(edge) =
            has_delays.then(|| self.event_from(&before)).flatten().and_then(|event| event.edge)
        {
            let partner = edge.of(model).partner().map(|partner| partner.machine);
            while partner
                .into_iter()
                .chain([edge.machine])
                .any(|id| run.last().waits[id.index()] > 0)
            {
                self.pass_time(run)?;
            }
            let configuration = Semantics::new(model).configuration(run.last(), self.inputs());
            let fits = |made: &Move| {
                let mut values = run.last().values.clone();
                made.writes.iter().flatten().for_each(|&(slot, value, _)| values[slot] = value);
                made.fault.is_none() && values == target.values
            };
            let mut moves = OUTCOMES_TRIED
                .into_iter()
                .flat_map(|most| configuration.moves_by_edge(edge.machine, edge.position, most));
            let made = moves.find(fits).ok_or(LiftError::TooLong)?;
            target.waits = shortened(run.last().clone()).waits;
            made.arrivals(edge.machine).for_each(|arrival| {
                target.waits[arrival.machine.index()] = arrival.wait.unwrap_or_default()
            });
        } else {
            target.waits = shortened(run.last().clone()).waits;
        }
        run.push(self.inputs(), target)
    }

    /// An event that leads from `before` to the present values. There is none for an idle step.
    fn event_from(&self, before: &[Word]) -> Option<&'a Event> {
        let (system, mut done) = (&self.unfolding.leaves.system, FxHashMap::default());
        system.events.iter().filter(|event| event.environment == self.environment).find(
            |Event { command, .. }| {
                system.terms.evaluate(command.guard, before, &mut done) == 1 && {
                    let mut after = before.to_vec();
                    command.updates.iter().for_each(|&(variable, term)| {
                        after[variable] = system.terms.evaluate(term, before, &mut done)
                    });
                    after == self.values
                }
            },
        )
    }

    /// Picks an environment that raises the signals of `inputs`, and that `fits`.
    fn choose_environment(
        &mut self,
        inputs: &StepInputs,
        fits: impl Fn(usize) -> bool,
    ) -> Option<()> {
        let environments = self.unfolding.leaves.system.environments.iter().enumerate();
        let mut raising =
            environments.filter(|(_, environment)| environment.inputs.raised == inputs.raised);
        self.environment = raising.find(|&(letter, _)| fits(letter))?.0;
        Some(())
    }
}

/// The state one step later, as far as its delays go.
fn shortened(mut state: State) -> State {
    state.waits.iter_mut().for_each(|wait| *wait = (*wait - 1).max(0));
    state
}

impl InterleavedUnfolding {
    fn product_of<'a>(&'a self, component: &'a Component) -> Option<Product<'a>> {
        let Composition { members, rules, .. } = component.origin.as_ref()?;
        Some(Product::new(
            members.iter().map(|&at| &self.components[at].lts).collect(),
            members.len(),
            rules,
        ))
    }
}

impl Unfold for InterleavedUnfolding {
    fn unfold(&self, reduced: StateRun, limits: &Limits) -> Result<StateRun, LiftError> {
        let mut unfolder = Unfolder {
            unfolding: self,
            products: self.components.iter().map(|component| self.product_of(component)).collect(),
            states: vec![0; self.components.len()],
            values: vec![0; self.leaves.system.initial.len()],
            environment: 0,
        };
        let (quotient, model) = (&self.components[self.whole].lts, &self.model);
        let class_in = |step: usize| reduced.states[step].nodes[0].index() as u32;
        unfolder.start(self.whole, class_in(0)).ok_or(NoSuchRun)?;
        let mut start = state_with(model, &unfolder.values);
        for ((machine, &node), wait) in
            model.machines.iter().zip(&start.nodes).zip(&mut start.waits)
        {
            *wait = first_waits(model, &machine.nodes[node])
                .next()
                .flatten()
                .and_then(Result::ok)
                .ok_or(NoSuchRun)?;
        }
        let mut run = reduced.followed((start.clone(), start), limits, |run, step, next| {
            let leaving = quotient.leaving(class_in(step));
            let fits = |letter| {
                leaving
                    .iter()
                    .any(|step| step.target == class_in(next) && step.letters >> letter & 1 == 1)
            };
            let changes = match unfolder.choose_environment(&reduced.inputs[step], fits) {
                Some(()) => unfolder.prepare(self.whole, SILENT, class_in(next), run)?,
                // Where steps take edges, a deadlock has no transition.
                None => unfolder.come_to_rest(self.whole, run).map(|()| Vec::new())?,
            };
            unfolder.take_step(&changes, run).map(|()| run.last().clone())
        })?;
        if let Some(inputs) = &reduced.comes_to_rest_under {
            let allowed = quotient.allowed(class_in(reduced.states.len() - 1));
            unfolder
                .choose_environment(inputs, |letter| allowed == 0 || allowed >> letter & 1 == 1)
                .ok_or(NoSuchRun)?;
            unfolder.come_to_rest(self.whole, &mut run)?;
            while run.last().waits.iter().any(|&wait| wait > 0) {
                unfolder.pass_time(&mut run)?;
            }
        }
        Ok(run)
    }
}
