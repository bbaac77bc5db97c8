//! The machines of one of the user's phases as a model of their own, whose inputs are the signals
//! that they hear from the others.

use std::collections::BTreeSet;

use super::ports::{Footprint, drop_typed_inputs, drop_unused_data};
use super::signals_only::SignalsOnly;
use crate::model::{Atom, Formula, Guard, Machine, MachineId, Network, signals_in};

/// The signals that it is asked for are those that the rest of the model tests, and those of
/// `whole.asked` that it emits. The error says what else crosses its border.
pub fn subsystem(whole: &SignalsOnly, phase: usize) -> Result<SignalsOnly, String> {
    let (model, extension) = (&whole.model, &whole.model.extension);
    let members = Vec::from_iter(model.machines_in_phase(phase));
    let position = |id: MachineId| members.binary_search(&id).ok().map(MachineId::from_index);
    let [inside, outside] = [true, false].map(|is_member| {
        let ids = model.machine_ids().filter(|&id| position(id).is_some() == is_member);
        Vec::from_iter(ids.map(|id| &model.machines[id]))
    });
    let assumptions = Vec::from_iter(model.phases[phase].assumption.clone());
    let [own, mut others] = [&inside, &outside].map(|machines| {
        let footprints =
            machines.iter().map(|machine| Footprint::of_machine(extension, machine, |_| true));
        Vec::from_iter(footprints)
    });
    let tested = super::ports::predicates_in(
        model.conditions().chain(assumptions.iter().map(|assumed| &assumed.guard)),
    );
    others
        .extend(tested.into_iter().map(|predicate| Footprint::of_predicate(extension, predicate)));
    let slots = BTreeSet::from_iter(own.iter().flat_map(|footprint| &footprint.slots).copied());
    if let Some(&slot) =
        others.iter().flat_map(|footprint| &footprint.slots).find(|slot| slots.contains(slot))
    {
        return Err(format!(
            "it shares the variable `{}`",
            extension.variable_at(slot).slot_name(slot)
        ));
    } else if own.iter().any(|footprint| footprint.reads_inputs) {
        return Err("it reads a typed input".to_owned());
    } else if extension
        .clocks
        .invariants
        .iter()
        .any(|invariant| position(invariant.machine).is_some())
    {
        return Err("it has an invariant".to_owned());
    } else if assumptions
        .iter()
        .flat_map(|assumed| assumed.guard.atoms())
        .any(|atom| matches!(atom, Atom::Data(_)))
    {
        return Err("its assumption tests data".to_owned());
    }
    let is_timed = inside.iter().any(|machine| machine.has_delays())
        || slots.iter().any(|&slot| extension.clocks.has_slot(slot));
    if extension.is_interleaved && (is_timed || extension.clocks.tick.is_some()) {
        return Err("its time also passes in the steps of the other machines".to_owned());
    }

    let mut machines = Vec::from_iter(inside.iter().map(|&machine| machine.clone()));
    for edge in
        machines.iter_mut().flat_map(|machine| &mut machine.nodes).flat_map(|node| &mut node.edges)
    {
        let Some(rendezvous) = &mut edge.rendezvous else { continue };
        if let Some(partner) = &mut rendezvous.partner {
            partner.machine = position(partner.machine)
                .ok_or_else(|| format!("it shares the channel `{}`", rendezvous.channel.name))?;
        }
        let renumbered = |guard: &Guard| {
            guard.map(&mut |&atom| {
                Formula::Atom(if let Atom::Ready(id) = atom {
                    Atom::Ready(position(id).unwrap_or(id))
                } else {
                    atom
                })
            })
        };
        edge.guards = edge.guards.iter().map(renumbered).collect();
    }
    let mut heard = BTreeSet::from_iter(machines.iter().flat_map(Machine::heard));
    heard.extend(signals_in(assumptions.iter().map(|assumed| &assumed.guard)));
    let provided = BTreeSet::from_iter(outside.iter().flat_map(|machine| machine.emitted()));
    let mut wanted = signals_in(model.conditions().chain(model.formulas()));
    wanted.extend(outside.iter().flat_map(|machine| machine.heard()).chain(whole.asked.clone()));
    let mut part = Network {
        name: model.phases[phase].name.clone(),
        notation: model.notation,
        signals: model.signals.clone(),
        machines,
        assumptions,
        extension: extension.clone(),
        ..Network::default()
    };
    for (id, signal) in model.signal_ids().zip(&mut part.signals) {
        signal.is_input = heard.contains(&id) && (signal.is_input || provided.contains(&id));
    }
    (part.extension.clocks.invariants, part.extension.clocks.time_can_pass) = Default::default();
    drop_typed_inputs(&mut part.extension);
    drop_unused_data(&mut part, &[], |slot| slots.contains(&slot));
    Ok(SignalsOnly {
        value_signals: Vec::new(),
        asked: wanted.intersection(&part.emitted()).copied().collect(),
        original_signals: 0,
        model: part,
    })
}
