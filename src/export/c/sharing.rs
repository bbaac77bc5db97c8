//! Which variables one machine writes while another may read or write them in the same step.

use std::collections::{BTreeMap, BTreeSet};

use super::symbols::Symbols;
use super::{block, function};
use crate::model::code::{Action, Code, Kind, Place, VariableId, expressions, nested};
use crate::model::{Extension, Network};

fn variable(place: &Place) -> Option<VariableId> {
    if let Place::Slot(id, _) | Place::Element(id, _) = place { Some(*id) } else { None }
}

fn bodies<'a>(extension: &'a Extension, parts: &[&'a Code]) -> Vec<&'a [Action]> {
    let body = |own: &&Code| {
        if let Kind::Call(function, _) = own.kind {
            Some(&extension.functions[function].body[..])
        } else {
            None
        }
    };
    parts.iter().filter_map(body).collect()
}

fn read(parts: &[&Code]) -> BTreeSet<VariableId> {
    parts
        .iter()
        .filter_map(|own| if let Kind::Read(place) = &own.kind { variable(place) } else { None })
        .collect()
}

/// Actions work on the next state. What another must not see there yet is held back.
pub fn held(model: &Network) -> BTreeSet<VariableId> {
    let extension = &model.extension;
    let (mut users, mut written) = (BTreeMap::<VariableId, usize>::new(), BTreeSet::new());
    for machine in &model.machines {
        let actions: Vec<&[Action]> = machine
            .nodes
            .iter()
            .flat_map(|node| node.edges.iter().map(|own| &own.action[..]).chain([&node.entry[..]]))
            .collect();
        let delays = machine.nodes.iter().filter_map(|node| Some(&node.delay.as_ref()?.possible));
        let parts = extension.reach(actions.iter().flat_map(|own| expressions(own)).chain(delays));
        let all = actions.into_iter().chain(bodies(extension, &parts)).flat_map(nested);
        let writes: BTreeSet<VariableId> = all
            .filter_map(
                |own| if let Action::Assign(place, ..) = own { variable(place) } else { None },
            )
            .collect();
        (&writes | &read(&parts)).into_iter().for_each(|id| *users.entry(id).or_default() += 1);
        written.extend(writes);
    }
    // A guard reads the present state, but a function that it calls cannot know that.
    let called = bodies(extension, &extension.reach(extension.predicates.iter().map(|own| &own.0)));
    let tested = read(&extension.reach(called.into_iter().flat_map(expressions)));
    written.retain(|id| tested.contains(id) || users[id] > 1 && !extension.is_interleaved);
    written
}

/// For each variable, the statements that `each` makes of its elements.
pub fn for_each_element(
    model: &Network,
    symbols: &Symbols,
    held: &BTreeSet<VariableId>,
    each: impl Fn(&str) -> Vec<String>,
) -> Vec<String> {
    let statements = |id: &VariableId| match (
        &symbols.variables[id.index()],
        model.extension.variables[*id].size,
    ) {
        (name, Some(size)) => {
            block(&format!("for (int32_t i = 0; i < {size}; i++)"), &each(&format!("{name}[i]")))
        }
        (name, None) => each(name),
    };
    held.iter().flat_map(statements).collect()
}

pub fn hand_over(model: &Network, symbols: &Symbols, held: &BTreeSet<VariableId>) -> String {
    let lines = for_each_element(model, symbols, held, |own| {
        let body = [
            format!("if (s->is_held.{own}) fail(s, {});", symbols.prefixed("$P_WRITE_CONFLICT")),
            format!("s->held.{own} = s->next.{own};"),
            format!("s->next.{own} = s->now->{own};"),
            format!("s->is_held.{own} = true;"),
            format!("s->wrote.{own} = false;"),
        ];
        block(&format!("if (s->wrote.{own})"), &body)
    });
    format!(
        "/* Puts aside what a machine has written, since the next one must read the old values. */\n{}",
        function("static void hand_over(work *s)", &lines)
    )
}
