//! Turns the quotient of a listed graph into classes with guards, and classes into a machine.

use std::collections::BTreeSet;

use crate::base::Span;
use crate::base::limits::Limits;
use crate::engine::bdd::{Class, LetterFormulas, QuotientError};
use crate::engine::lts::{Letters, Lts};
use crate::model::{
    Assumption, Atom, Edge, EdgeFairness, Formula, Guard, Machine, MachineId, Node, NodeId,
    Operator, SignalId,
};

pub const MOST_LISTED_STATES: usize = 1_000_000;

/// What the letters and the labels of a quotient stand for.
pub struct Vocabulary<'a> {
    /// Over the positions of `inputs`.
    pub letters: &'a [Formula<usize>],
    pub inputs: &'a [SignalId],
    /// By proposition. The one after the last says that some machine is not at a final node.
    pub kept: &'a [SignalId],
    /// Whether some machine has a final node.
    pub can_end: bool,
}

impl Vocabulary<'_> {
    pub fn classes(&self, quotient: &Lts, limits: &Limits) -> Result<Vec<Class>, QuotientError> {
        LetterFormulas::scope(self.letters, self.inputs.len(), limits, |formulas| {
            (0..quotient.states() as u32)
                .map(|class| self.class(quotient, class, formulas))
                .collect()
        })
    }

    fn class(
        &self,
        quotient: &Lts,
        class: u32,
        formulas: &mut LetterFormulas<'_>,
    ) -> Result<Class, QuotientError> {
        let mut formula = |letters: Letters, care| {
            formulas.formula(letters, care)?.ok_or(QuotientError::GuardTooLong)
        };
        let (allowed, rests) = (quotient.allowed(class), quotient.rests[class as usize]);
        let mut guards: std::collections::BTreeMap<u32, Letters> = Default::default();
        for transition in quotient.leaving(class) {
            *guards.entry(transition.target).or_default() |= transition.letters;
        }
        let away = guards.iter().filter(|guard| *guard.0 != class);
        let stays = away.fold(allowed, |stays, (_, letters)| stays & !letters);
        guards.retain(|&target, &mut letters| target != class || letters != stays);
        let edges = guards
            .into_iter()
            .map(|(to, letters)| Ok((to as usize, formula(letters, Some(allowed))?)));
        let edges = edges.collect::<Result<_, QuotientError>>()?;
        let label = quotient.labels[class as usize].iter().map(|&proposition| proposition as usize);
        let (observed, unfinished): (Vec<_>, Vec<_>) = label.partition(|&at| at < self.kept.len());
        let is_terminated = self.can_end && unfinished.is_empty();
        Ok(Class {
            observed,
            is_initial: quotient.initial.contains(&class),
            is_terminated,
            is_deadlock: !is_terminated && allowed & !rests == 0,
            can_fault: false,
            member_moves: (stays & !rests != 0)
                .then(|| formula(!rests, Some(stays)))
                .transpose()?,
            allowed: formula(allowed, None)?,
            edges,
            state: None,
        })
    }

    pub fn guard(&self, condition: &Formula<usize>) -> Guard {
        condition.map(&mut |&bit| Formula::Atom(Atom::Signal(self.inputs[bit])))
    }

    /// The machine whose nodes are `classes`, in that order. It declares each of `declared` by
    /// emitting it.
    pub fn machine(&self, name: &str, classes: &[Class], declared: &[SignalId]) -> Machine {
        let node = |class: &Class| Node {
            emits: class.observed.iter().map(|&position| self.kept[position]).collect(),
            is_final: class.is_terminated,
            edges: class.edges.iter().map(|(to, when)| edge(*to, self.guard(when))).collect(),
            member_moves: class.member_moves.as_ref().map(|member_moves| self.guard(member_moves)),
            ..Node::default()
        };
        let mut nodes: Vec<Node> = classes.iter().map(node).collect();
        // An unreachable last node declares what no class has. Without a final node the machine would
        // be ignored in `terminated`, and a signal that no node emits would be undeclared.
        let emitted: BTreeSet<SignalId> =
            nodes.iter().flat_map(|node| &node.emits).copied().collect();
        let never_emitted = declared.iter().copied().filter(|id| !emitted.contains(id));
        let is_final = self.can_end && !nodes.iter().any(|node| node.is_final);
        let unreached = Node { emits: never_emitted.collect(), is_final, ..Node::default() };
        nodes.extend((is_final || !unreached.emits.is_empty()).then_some(unreached));
        let initial = (0..classes.len()).filter(|&class| classes[class].is_initial);
        let initial = initial.map(NodeId::from_index).collect();
        Machine { name: name.to_owned(), nodes, initial, must_move: false, span: Span::default() }
    }

    /// For a model whose only machine has `classes`: one condition on the inputs for each node.
    pub fn assumptions_by_node(&self, classes: &[Class]) -> Vec<Assumption> {
        let limiting =
            classes.iter().zip(0..).filter(|(class, _)| class.allowed != Formula::constant(true));
        let assumption = |(class, node): (&Class, usize)| {
            let at_node =
                Formula::Atom(Atom::At(MachineId::from_index(0), NodeId::from_index(node)));
            let guard =
                Formula::Apply(Operator::Implies, vec![at_node, self.guard(&class.allowed)]);
            Assumption { guard, span: Span::default() }
        };
        limiting.map(assumption).collect()
    }
}

pub fn edge(to: usize, guard: Guard) -> Edge {
    let to = NodeId::from_index(to);
    // Fairness to every edge of the product would be stronger than fairness to each machine's edges.
    Edge { guards: vec![guard], ..Edge::new(to, EdgeFairness::None, Span::default()) }
}

pub fn can_end<'a>(machines: impl IntoIterator<Item = &'a Machine>) -> bool {
    machines.into_iter().flat_map(|machine| &machine.nodes).any(|node| node.is_final)
}
