//! The product of a group of components, alone or with its neighbours running beside it.
//!
//! With neighbours, only the group's part of each state and step is kept. That is semi-composition
//! (Krimm and Mounier, "Compositional state space generation from Lotos programs", TACAS 1997).

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::leaves::ALARM;
use crate::base::limits::{Limits, Result};
use crate::engine::lts::{Label, Letters, Lts, SILENT, Transition};

const TRANSITIONS_PER_STATE: usize = 24;
/// About what a state takes, with its transitions, while it is minimised.
const BYTES_PER_STATE: u64 = 800;

/// A state of each member.
pub type Tuple = Box<[u32]>;

/// An event, as a product sees it.
#[derive(Clone)]
pub struct Rule {
    /// In rising order, each member's position with its number for its share.
    pub parts: Vec<(usize, u32)>,
    pub letters: Letters,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// No other component takes part.
    Hidden,
    Alarm,
    /// With the product's number for its share.
    Visible(u32),
    /// Only neighbours take part.
    Outside,
}

/// One step of a product.
pub struct JointStep<'a> {
    /// Each member that takes part, with its action.
    pub actions: &'a [(usize, u32)],
    pub role: Role,
    pub letters: Letters,
    pub target: &'a [u32],
}

impl JointStep<'_> {
    /// Whether one of the first `members` changes by a share.
    fn changes(&self, members: usize) -> bool {
        self.actions.iter().any(|&(member, action)| member < members && action % 2 == 1)
    }

    /// Its action in the product of the first `members`.
    pub fn action(&self, members: usize) -> u32 {
        if let Role::Visible(share) = self.role {
            2 * share + u32::from(self.changes(members))
        } else {
            SILENT
        }
    }
}

pub struct Product<'a> {
    /// The group, and then the neighbours.
    components: Vec<&'a Lts>,
    members: usize,
    rules: &'a [Rule],
    /// By the first of their parts.
    rules_of: FxHashMap<(usize, u32), Vec<usize>>,
}

impl<'a> Product<'a> {
    pub fn new(components: Vec<&'a Lts>, members: usize, rules: &'a [Rule]) -> Self {
        let mut rules_of: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        rules
            .iter()
            .enumerate()
            .for_each(|(number, rule)| rules_of.entry(rule.parts[0]).or_default().push(number));
        Product { components, members, rules, rules_of }
    }

    pub fn for_each_step(&self, source: &[u32], visit: &mut impl FnMut(JointStep<'_>)) {
        let (mut target, mut actions) = (source.to_vec(), Vec::new());
        for (position, component) in self.components.iter().enumerate() {
            for step in component.leaving(source[position]) {
                target[position] = step.target;
                actions.push((position, step.action));
                if step.action == SILENT {
                    let role = if position < self.members { Role::Hidden } else { Role::Outside };
                    visit(JointStep {
                        actions: &actions,
                        role,
                        letters: step.letters,
                        target: &target,
                    });
                }
                for &rule in self.rules_of.get(&(position, step.action / 2)).into_iter().flatten() {
                    let rule = &self.rules[rule];
                    self.complete(
                        rule,
                        step.letters & rule.letters,
                        (&mut actions, &mut target),
                        visit,
                    );
                }
                actions.pop();
            }
            target[position] = source[position];
        }
    }

    /// Lets the further parts of `rule` take each of their steps.
    fn complete(
        &self,
        rule: &Rule,
        letters: Letters,
        (actions, target): (&mut Vec<(usize, u32)>, &mut [u32]),
        visit: &mut impl FnMut(JointStep<'_>),
    ) {
        let Some(&(position, share)) = rule.parts.get(actions.len()).filter(|_| letters != 0)
        else {
            return if letters != 0 {
                visit(JointStep { actions, role: rule.role, letters, target })
            };
        };
        let (component, source) = (self.components[position], target[position]);
        for step in [2 * share, 2 * share + 1]
            .into_iter()
            .flat_map(|action| component.leaving_by(source, action))
        {
            target[position] = step.target;
            actions.push((position, step.action));
            self.complete(rule, letters & step.letters, (actions, target), visit);
            actions.pop();
        }
        target[position] = source;
    }

    fn label(&self, tuple: &[u32]) -> Label {
        let labels = self
            .components
            .iter()
            .zip(tuple)
            .map(|(component, &state)| &component.labels[state as usize]);
        let mut nonempty = labels.clone().filter(|label| !label.is_empty());
        match (nonempty.next(), nonempty.next()) {
            (only, None) => only.unwrap_or(&self.components[0].labels[tuple[0] as usize]).clone(),
            _ => std::collections::BTreeSet::from_iter(
                labels.flat_map(|label| label.iter().copied()),
            )
            .into_iter()
            .collect(),
        }
    }

    /// The group's reachable states and steps. `None` if there are more than `most_states`, with
    /// those of the neighbours.
    pub fn explore(
        &self,
        most_states: usize,
        limits: &Limits,
    ) -> Result<Option<(Lts, Vec<Tuple>)>> {
        let (members, width) = (self.members, self.components.len());
        let most_states =
            most_states.min((limits.memory / (BYTES_PER_STATE + 8 * width as u64)) as usize);
        let mut starts: Vec<Vec<u32>> = vec![Vec::new()];
        for component in &self.components {
            if starts.len() * component.initial.len() > most_states {
                return Ok(None);
            }
            starts = starts
                .iter()
                .flat_map(|start| {
                    component.initial.iter().map(|&state| [&start[..], &[state]].concat())
                })
                .collect();
        }
        let mut joint: IndexSet<Tuple, FxBuildHasher> =
            starts.into_iter().map(Vec::into_boxed_slice).collect();
        let mut own: IndexSet<Tuple, FxBuildHasher> =
            joint.iter().map(|tuple| tuple[..members].into()).collect();
        let number_in = |set: &mut IndexSet<Tuple, FxBuildHasher>, tuple: &[u32]| {
            set.get_index_of(tuple).unwrap_or_else(|| set.insert_full(tuple.into()).0)
        };
        let mut lts = Lts::default();
        lts.initial.extend(0..own.len() as u32);
        // By state of the group: its steps, whether a hidden one moves, and whether it has an alarm.
        let mut found: Vec<(Vec<Transition>, bool, bool)> = Vec::new();
        let (mut next, mut steps) = (0, 0);
        while let Some(source) = joint.get_index(next).cloned() {
            let state = number_in(&mut own, &source[..members]);
            found.resize_with(own.len(), Default::default);
            let (leaving, moves, has_alarm) = &mut found[state];
            *has_alarm |= (0..members)
                .any(|at| self.components[at].labels[source[at] as usize].contains(&ALARM));
            self.for_each_step(&source, &mut |step| *has_alarm |= step.role == Role::Alarm);
            // What follows an alarm is of no interest.
            if !*has_alarm {
                self.for_each_step(&source, &mut |step| {
                    steps += 1;
                    if members < width {
                        number_in(&mut joint, step.target);
                    }
                    if step.role != Role::Outside {
                        let target = number_in(&mut own, &step.target[..members]);
                        if members == width && target == joint.len() {
                            joint.insert(step.target.into());
                        }
                        *moves |= step.role == Role::Hidden && step.changes(members);
                        leaving.push(Transition {
                            action: step.action(members),
                            target: target as u32,
                            letters: step.letters,
                        });
                    }
                });
            }
            if members < width {
                leaving.sort_unstable();
                leaving.dedup();
            }
            next += 1;
            if next % 256 == 0 {
                limits.poll_after(2 * (next + steps) as u64)?;
            }
            if joint.len() > most_states || steps > TRANSITIONS_PER_STATE * most_states {
                return Ok(None);
            }
        }
        for (tuple, (leaving, moves, has_alarm)) in own.iter().zip(found) {
            let all_rest = self
                .components
                .iter()
                .zip(tuple)
                .all(|(component, &state)| component.rests[state as usize] != 0);
            match has_alarm {
                true => lts.push([ALARM].into(), 0, Vec::new()),
                false => lts.push(
                    self.label(tuple),
                    if all_rest && !moves { Letters::MAX } else { 0 },
                    leaving,
                ),
            }
        }
        Ok(Some((lts, own.into_iter().collect())))
    }
}
