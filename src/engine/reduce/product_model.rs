//! Turns the classes of a quotient into a machine, and the product of a whole model into a model
//! with one machine, as `csmv product` writes it.

use std::collections::BTreeSet;

use super::{SignalsOnly, model_quotient, obstacle};
use crate::base::Span;
use crate::base::limits::Limits;
use crate::engine::bdd::{Class, Equivalence, QuotientError, QuotientRequest};
use crate::model::semantics::replay_of;
use crate::model::{
    Assumption, Atom, Edge, EdgeFairness, Fairness, Formula, Guard, Machine, NO_DEADLOCK, NO_FAULT,
    Network, Node, NodeId, Operator, SignalId, signals_in,
};

fn guard(inputs: &[SignalId], condition: &Formula<usize>) -> Guard {
    condition.map(&mut |&bit| Formula::Atom(Atom::Signal(inputs[bit])))
}

fn edge(to: usize, guard: Guard) -> Edge {
    let to = NodeId::from_index(to);
    // Fairness to every edge of the product would be stronger than fairness to each machine's edges.
    Edge { guards: vec![guard], ..Edge::new(to, EdgeFairness::None, Span::default()) }
}

/// The machine whose nodes are `classes`, in that order. `model` and `kept` are those of the quotient.
pub fn as_machine(
    name: &str,
    model: &Network,
    kept: &BTreeSet<SignalId>,
    classes: &[Class],
) -> Machine {
    let (inputs, kept): (Vec<_>, Vec<_>) = (model.inputs().collect(), kept.iter().collect());
    let node = |class: &Class| Node {
        emits: class.observed.iter().map(|&position| *kept[position]).collect(),
        is_final: class.is_terminated,
        edges: class.edges.iter().map(|(to, when)| edge(*to, guard(&inputs, when))).collect(),
        member_moves: class.member_moves.as_ref().map(|member_moves| guard(&inputs, member_moves)),
        ..Node::default()
    };
    let mut nodes: Vec<Node> = classes.iter().map(node).collect();
    // An unreachable last node declares what no class has. Without a final node the machine would
    // be ignored in `terminated`, and a signal that no node emits would be undeclared.
    let emitted: BTreeSet<SignalId> = nodes.iter().flat_map(|node| &node.emits).copied().collect();
    let never_emitted =
        kept.into_iter().filter(|&&id| !emitted.contains(&id) && !model.signals[id].is_input);
    let has_end =
        model.machines.iter().flat_map(|machine| &machine.nodes).any(|node| node.is_final);
    let is_final = has_end && !nodes.iter().any(|node| node.is_final);
    let unreached = Node { emits: never_emitted.copied().collect(), is_final, ..Node::default() };
    nodes.extend((is_final || !unreached.emits.is_empty()).then_some(unreached));
    let initial = (0..classes.len()).filter(|&class| classes[class].is_initial);
    let initial = initial.map(NodeId::from_index).collect();
    Machine { name: name.to_owned(), nodes, initial, must_move: false, span: Span::default() }
}

/// The product of a model, as a model with one machine.
pub struct ProductModel {
    pub model: Network,
    /// By class, whether it is a deadlock. The classes are the machine's first nodes.
    pub deadlocks: Vec<bool>,
    /// The properties and fairness constraints that were left out, and why.
    pub warnings: Vec<(Option<Span>, String)>,
}

/// `reduced` holds the kept signals and the classes of a reduction. Without it, the product has a
/// node for each reachable state.
pub fn product_model(
    original: &SignalsOnly,
    reduced: Option<(BTreeSet<SignalId>, Vec<Class>)>,
    [most_classes, most_edges]: [usize; 2],
    limits: &Limits,
) -> Result<ProductModel, QuotientError> {
    let source = &original.model;
    let is_reduced = reduced.is_some();
    let (kept, classes) = match reduced {
        Some(reduced) => reduced,
        None => {
            let formulas = source.properties.iter().map(|property| &property.formula);
            let mut kept = signals_in(source.conditions().chain(formulas));
            kept.extend((0..original.original_signals).map(SignalId::from_index));
            let request = QuotientRequest {
                observed: &[],
                keeps_faults: false,
                equivalence: Equivalence::Identity,
                most_classes,
                most_edges,
            };
            let classes = model_quotient(source, &kept, request, limits)?.classes;
            (kept, classes)
        }
    };
    let mut machine = as_machine(&source.name, source, &kept, &classes);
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
    product.carry_over(source, &kept, &classes, is_reduced);
    if loses_a_fault {
        // Without the fault, a property that is `unknown` in the original could appear to hold.
        (product.model.properties, product.model.constraints) = Default::default();
        let message = format!(
            "`{NO_FAULT}` fails and a fault is written as a stay, so no property or `<fair>` is carried over"
        );
        product.warnings = vec![(None, message)];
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
    /// product, and warns of the others.
    fn carry_over(
        &mut self,
        source: &Network,
        kept: &BTreeSet<SignalId>,
        classes: &[Class],
        is_reduced: bool,
    ) {
        let emitters = source.emitters();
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
            false => self.assumptions_by_node(classes),
        };
        for fair in &source.constraints {
            match why_lost(&[&fair.condition, &fair.guard]) {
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
                .or(obstacle(&property.formula, is_reduced))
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

    /// Restates assumptions that mention hidden signals as one condition on the inputs for each node.
    fn assumptions_by_node(&self, classes: &[Class]) -> Vec<Assumption> {
        let (inputs, machine) =
            (self.model.inputs().collect::<Vec<_>>(), self.model.machine_ids().next());
        let limiting =
            classes.iter().zip(0..).filter(|(class, _)| class.allowed != Formula::constant(true));
        let assumption = |(class, node): (&Class, usize)| {
            let at_node = Formula::Atom(Atom::At(machine?, NodeId::from_index(node)));
            let guard =
                Formula::Apply(Operator::Implies, vec![at_node, guard(&inputs, &class.allowed)]);
            Some(Assumption { guard, span: Span::default() })
        };
        limiting.filter_map(assumption).collect()
    }

    /// The model to write as CXL. A class in which only hidden machines move would read as a deadlock,
    /// so it gets a twin node, and the machine alternates between the two.
    pub fn into_project(mut self) -> Network {
        let Network { machines, assumptions, .. } = &mut self.model;
        let machine = &mut machines[0];
        for (class, &is_deadlock) in self.deadlocks.iter().enumerate() {
            let (id, twin) = (NodeId::from_index(class), machine.nodes.len());
            let node = &mut machine.nodes[id];
            // A machine that must move hides nothing, and a node that it cannot leave is a fault.
            if is_deadlock
                || machine.must_move
                || node.is_final
                || node.edges.iter().any(|edge| edge.to != id)
            {
                continue;
            }
            let name = format!("{}_again", node.name);
            let copy =
                Node { name, edges: vec![edge(class, Formula::constant(true))], ..node.clone() };
            node.edges = vec![edge(twin, Formula::constant(true))];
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
