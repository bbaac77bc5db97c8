//! Turns the product of a whole model into a model with one machine, as `csmv product` writes it.

use std::collections::BTreeSet;

use super::classes::{Vocabulary, can_end, edge};
use super::last_phase::{Capacity, lower_observing};
use super::preservation::{obstacle, obstacle_to_stuttering};
use super::signals_only::SignalsOnly;
use super::summary::Equivalence;
use crate::base::Span;
use crate::base::limits::Limits;
use crate::engine::bdd::{Class, ClassRule, QuotientError, QuotientRequest, quotient};
use crate::model::semantics::replay_of;
use crate::model::{
    Assumption, Atom, Fairness, Formula, Guard, Machine, NO_DEADLOCK, NO_FAULT, Network, Node,
    NodeId, Operator, SignalId, signals_in,
};

/// The result of a reduction's last phase.
pub struct ReducedClasses {
    pub kept: BTreeSet<SignalId>,
    pub classes: Vec<Class>,
    pub equivalence: Equivalence,
}

/// The product of a model, as a model with one machine.
pub struct ProductModel {
    pub model: Network,
    /// By class, whether it is a deadlock. The classes are the machine's first nodes.
    pub deadlocks: Vec<bool>,
    /// The properties and fairness constraints that were left out, and why.
    pub warnings: Vec<(Option<Span>, String)>,
}

/// Without `reduced`, the product has a node for each reachable state.
pub fn product_model(
    original: &SignalsOnly,
    reduced: Option<ReducedClasses>,
    [most_classes, most_edges]: Capacity,
    limits: &Limits,
) -> Result<ProductModel, QuotientError> {
    let source = &original.model;
    let (is_reduced, equivalence) =
        (reduced.is_some(), reduced.as_ref().map(|found| found.equivalence));
    let (kept, classes) = match reduced {
        Some(ReducedClasses { kept, classes, .. }) => (kept, classes),
        None => {
            let formulas = source.properties.iter().map(|property| &property.formula);
            let mut kept = signals_in(source.conditions().chain(formulas));
            kept.extend((0..original.original_signals).map(SignalId::from_index));
            let atoms = Vec::from_iter(kept.iter().copied().map(Atom::Signal));
            let (system, observed) = lower_observing(source, &atoms, limits)?;
            let request = QuotientRequest {
                observed: &observed,
                keeps_faults: !source.is_extended(),
                rule: ClassRule::Identity,
                most_classes,
                most_edges,
            };
            let classes = quotient(&system, &request, limits)?.classes;
            (kept, classes)
        }
    };
    let (inputs, listed) = (Vec::from_iter(source.inputs()), Vec::from_iter(kept.iter().copied()));
    let vocabulary = Vocabulary {
        letters: &[],
        inputs: &inputs,
        kept: &listed,
        can_end: can_end(&source.machines),
    };
    let declared =
        Vec::from_iter(listed.iter().copied().filter(|&id| !source.signals[id].is_input));
    let mut machine = vocabulary.machine(&source.name, &classes, &declared);
    let has_fault = classes.iter().any(|class| class.can_fault);
    let can_fault = source.machines.iter().any(|machine| machine.must_move);
    machine.must_move = can_fault && !is_reduced && !source.is_extended();
    let loses_a_fault = has_fault && !machine.must_move;
    name_nodes(&mut machine, source, &classes);
    let mut product = ProductModel {
        model: Network {
            name: source.name.clone(),
            signals: source.signals.clone(),
            machines: vec![machine],
            ..Network::default()
        },
        deadlocks: classes.iter().map(|class| class.is_deadlock).collect(),
        warnings: Vec::new(),
    };
    product.carry_over(source, &kept, vocabulary.assumptions_by_node(&classes), equivalence);
    if loses_a_fault {
        // Without the fault, a property that is `unknown` in the original could appear to hold.
        (product.model.properties, product.model.constraints) = Default::default();
        let message = format!(
            "`{NO_FAULT}` fails and a fault is written as a stay, so no property or `<fair>` is carried over"
        );
        product.warnings = vec![(None, message)];
    }
    for input in &source.extension.inputs {
        let message = format!(
            "the typed input `{}` is left out, so what it decides is a free choice",
            input.name
        );
        product.warnings.push((None, message));
    }
    Ok(product)
}

fn name_nodes(machine: &mut Machine, source: &Network, classes: &[Class]) {
    let replay = replay_of(source);
    for (number, id) in machine.nodes_by_distance().into_iter().enumerate() {
        let class = classes.get(id.index());
        let parts = class.and_then(|class| class.state.as_ref()).map(|state| {
            let parts = replay.describe(state).into_iter();
            parts.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
        });
        let node = &mut machine.nodes[id];
        node.name = class.map_or("Unreached".to_owned(), |_| format!("S{number}"));
        node.description = parts.map(|parts| parts.join(" "));
    }
}

impl ProductModel {
    /// Copies the assumptions, fairness constraints and properties that keep their meaning in the
    /// product, and warns of the others. `by_node` restates assumptions that mention hidden signals.
    fn carry_over(
        &mut self,
        source: &Network,
        kept: &BTreeSet<SignalId>,
        by_node: Vec<Assumption>,
        equivalence: Option<Equivalence>,
    ) {
        let (emitters, stutters) =
            (source.emitters(), equivalence == Some(Equivalence::Stuttering));
        let why_lost = |formulas: &[&Guard]| {
            if formulas
                .iter()
                .flat_map(|formula| formula.atoms())
                .any(|atom| matches!(atom, Atom::Data(_)))
            {
                return Some("it speaks of data".to_owned());
            }
            let mut used = signals_in(formulas.iter().copied()).into_iter();
            let hidden = used.find(|id| !kept.contains(id) && !emitters[id.index()].is_empty())?;
            Some(format!("`{}` is not kept", source.signals[hidden].name))
        };
        self.model.assumptions = match source
            .assumptions
            .iter()
            .all(|assumption| why_lost(&[&assumption.guard]).is_none())
        {
            true => source.assumptions.clone(),
            false => by_node,
        };
        for fair in &source.constraints {
            let guards = [&fair.condition, &fair.guard];
            let counts_steps = stutters && guards.iter().any(|guard| source.tests_a_step(guard));
            match why_lost(&guards)
                .or_else(|| counts_steps.then(|| "it speaks of an input".to_owned()))
            {
                Some(why) => self
                    .warnings
                    .push((Some(fair.span), format!("this `<fair>` is left out: {why}"))),
                None => self.model.constraints.push(fair.clone()),
            }
        }
        let lost_a_constraint = self.model.constraints.len() < source.constraints.len();
        let has_fair_choice = !crate::system::lower_machines(source).fairness.of_edges.is_empty();
        for property in &source.properties {
            let fairness_is_lost = match property.fairness {
                Fairness::Strong => has_fair_choice || lost_a_constraint,
                Fairness::None => lost_a_constraint,
                Fairness::Global => false,
            };
            let why = (fairness_is_lost && property.formula.depends_on_fairness())
                .then_some("it is liveness under a fairness that one machine cannot keep")
                .or(obstacle(&property.formula, equivalence.is_some()))
                .or_else(|| obstacle_to_stuttering(property, source).filter(|_| stutters))
                .map(str::to_owned)
                .or_else(|| why_lost(&[&property.formula]));
            match why {
                Some(why) => self.warnings.push((
                    property.span,
                    format!("the property `{}` is left out: {why}", property.name),
                )),
                None => self.model.properties.push(property.clone()),
            }
        }
        self.model.properties.sort_by_key(|property| property.name != NO_DEADLOCK);
    }

    /// The model to write as CXL. A class in which only hidden machines move would read as a deadlock,
    /// so it gets a twin node, and the machine alternates between the two.
    pub fn into_project(mut self) -> Network {
        let Network { machines, assumptions, .. } = &mut self.model;
        let machine = &mut machines[0];
        for (class, &is_deadlock) in self.deadlocks.iter().enumerate() {
            let (id, twin) = (NodeId::from_index(class), machine.nodes.len());
            let node = &mut machine.nodes[id];
            let away = Vec::from_iter(node.edges.iter().filter(|edge| edge.to != id).cloned());
            // A machine that must move hides nothing, and a node that it cannot leave is a fault.
            let only_seems_dead =
                !is_deadlock && !machine.must_move && !node.is_final && away.is_empty();
            let hidden_moves = node.member_moves.take();
            let Some(mut moves) = hidden_moves.or(only_seems_dead.then(|| Formula::constant(true)))
            else {
                continue;
            };
            if away.is_empty() {
                node.edges.clear();
            } else {
                let leaves = away.iter().flat_map(|edge| edge.guards.clone()).collect();
                let stays = Formula::Apply(Operator::Or, leaves).under(Operator::Not);
                let is_always = moves == Formula::constant(true);
                moves = if is_always {
                    stays
                } else {
                    Formula::Apply(Operator::And, vec![moves, stays])
                };
            }
            let mut copy = Node { name: format!("{}_again", node.name), ..node.clone() };
            copy.edges.push(edge(class, moves.clone()));
            node.edges.push(edge(twin, moves));
            machine.nodes.push(copy);
            let is_here = |atom: &Atom| matches!(*atom, Atom::At(_, node) if node == id);
            let about_node =
                assumptions.iter().filter(|assumption| assumption.guard.atoms().any(is_here));
            let for_twin = |assumption: &Assumption| Assumption {
                guard: assumption.guard.map(&mut |&atom| match atom {
                    Atom::At(machine, _) => {
                        Formula::Atom(Atom::At(machine, NodeId::from_index(twin)))
                    }
                    other => Formula::Atom(other),
                }),
                span: assumption.span,
            };
            let copies: Vec<Assumption> = about_node.map(for_twin).collect();
            assumptions.extend(copies);
        }
        self.model
    }
}
