//! An adversary's choice, in the model's own names.

use serde::{Deserialize, Serialize};

use super::enabling::Rules;
use super::stepper::{Stepper, Steps};
use super::timers::Timer;
use crate::model::code::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Decision {
    /// The nodes, the variables and the delays, with the inputs if chance has picked some.
    pub state: String,
    pub choice: String,
}

fn inputs_text(rules: &Rules<'_>, stepper: &Stepper<'_>) -> Vec<String> {
    let (model, situation) = (rules.compiled.model, &stepper.situation);
    let signals = situation.picked().map(|(signal, is_raised)| {
        format!("{}{}", if is_raised { "" } else { "!" }, model.signals[signal].name)
    });
    let typed = stepper
        .enabling
        .typed
        .iter()
        .map(|&input| model.extension.inputs[input].text(situation.interpreter.inputs[input]));
    signals.chain(typed).collect()
}

fn timer_text(name: &str, timer: &Timer) -> String {
    match timer {
        Timer { remaining: 1, rate, .. } if *rate > 0.0 => format!("{name}>0"),
        Timer { remaining, hazards: 0, .. } => format!("{name}={remaining}"),
        Timer { remaining, .. } => format!("{name}<={remaining}"),
    }
}

fn state_text(rules: &Rules<'_>, stepper: &Stepper<'_>) -> String {
    let (compiled, situation) = (rules.compiled, &stepper.situation);
    let mut parts = Vec::new();
    for ((machine, &node), timer) in
        compiled.model.machines.iter().zip(&situation.nodes).zip(&situation.timers)
    {
        if machine.initial.len() == 1 && machine.nodes.iter().all(|node| node.edges.is_empty()) {
            continue;
        }
        parts.push(format!("{}={}", machine.name, compiled.nodes[node as usize].written.name));
        parts.extend((timer.remaining > 0).then(|| timer_text(&machine.delay_name(), timer)));
    }
    for (pulse, timer) in compiled
        .pulses
        .iter()
        .zip(&situation.timers[situation.nodes.len()..])
        .filter(|_| !rules.freedom.inputs)
    {
        parts.push(timer_text(
            &format!("{}(every)", compiled.model.signals[pulse.input].name),
            timer,
        ));
    }
    for (slot, &value) in situation
        .interpreter
        .values
        .iter()
        .enumerate()
        .filter(|(slot, _)| rules.layout.values[*slot].is_some())
    {
        let variable = compiled.model.extension.variable_at(slot);
        let value = match variable.enumeration() {
            Some(named) => named.values[value as usize].clone(),
            None if variable.ty == Type::Bool => (value != 0).to_string(),
            None => value.to_string(),
        };
        parts.push(format!("{}={value}", variable.slot_name(slot)));
    }
    parts.join(" ")
}

fn choice_text(rules: &Rules<'_>, stepper: &Stepper<'_>) -> String {
    let (compiled, freedom, situation) = (rules.compiled, &rules.freedom, &stepper.situation);
    let mut parts =
        Vec::from_iter(inputs_text(rules, stepper).into_iter().filter(|_| freedom.inputs));
    // What follows a cut is decided in a later state.
    let is_cut = situation.interpreter.draws.cursor.cut.is_some();
    if freedom.schedule && !is_cut {
        parts.push(stepper.turn.map_or("time passes".to_owned(), |machine| {
            format!("the turn of {}", compiled.model.machines[machine as usize].name)
        }));
    }
    for &(machine, edge) in stepper.moves.iter().filter(|_| !is_cut) {
        let (from, edge) =
            (situation.nodes[machine as usize] as usize, &compiled.edges[edge as usize]);
        let [from_name, to_name] =
            [from, edge.to as usize].map(|node| &compiled.nodes[node].written.name);
        let label = edge.written.name.clone().or_else(|| edge.written.captions.first().cloned());
        let label = label.map(|label| format!(" ({label})")).unwrap_or_default();
        let name = &compiled.model.machines[machine as usize].name;
        parts.extend(
            freedom.nodes[from].then(|| format!("{name}: {from_name} -> {to_name}{label}")),
        );
    }
    parts.join(", ")
}

/// The choice at `position` among those of a packed `state`.
pub fn describe(rules: &Rules<'_>, state: &[u64], position: u32) -> Option<Decision> {
    let (mut passed, mut decision) = (0, None);
    let mut on_choice = |stepper: &Stepper<'_>| {
        passed += 1;
        if passed == position + 1 {
            let drawn = inputs_text(rules, stepper).into_iter().filter(|_| !rules.freedom.inputs);
            let state =
                Vec::from_iter([state_text(rules, stepper)].into_iter().chain(drawn)).join(" ");
            decision = Some(Decision { state, choice: choice_text(rules, stepper) });
        }
    };
    Stepper::new(rules).expand(state, &mut Steps::default(), &mut on_choice).ok()?;
    decision
}
