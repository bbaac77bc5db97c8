//! Generates the functions that the header declares.

use super::buffering;
use super::function::CFunction;
use super::places::spread;
use super::print::string;
use super::runtime::Helper;
use super::symbols::Symbols;
use super::syntax::{CExpr, CExprKind, CStatement, Callee, Record};
use super::translator::CTranslator;
use crate::model::code::{DataVariableId, Type};
use crate::model::{MachineId, Network, NodeId};

/// Adds the static functions that they call to `translator`.
pub fn public_functions(translator: &mut CTranslator<'_>) -> Vec<CFunction> {
    let (model, symbols) = (translator.model, translator.symbols);
    let faults = symbols.faults.iter().map(|&(name, text)| (symbols.fault(name).to_string(), text));
    let fault_text = symbols.prefixed("const char *$p_fault_text($p_fault fault)");
    let mut functions = vec![
        init(translator),
        step(translator),
        read_outputs(model, symbols),
        enum_to_text(fault_text, "fault", faults),
    ];
    for (machine, machine_symbols) in model.machines.iter().zip(&symbols.machines) {
        let names = machine.nodes.iter().map(|node| node.name.as_str());
        let cases = machine_symbols.nodes.iter().cloned().zip(names);
        functions.push(enum_to_text(symbols.node_name_signature(machine_symbols), "node", cases));
    }
    for known in &symbols.types.enums {
        let cases =
            known.constants.iter().cloned().zip(known.source.values.iter().map(String::as_str));
        functions.push(enum_to_text(known.name_function.clone(), "value", cases));
    }
    functions
}

fn declare_work(initialisers: &str) -> CStatement {
    let work = CExpr::leaf(format!("&(work){{{initialisers}}}"));
    CStatement::Declare("work *const s".to_owned(), Some(work))
}

/// Gives the caller the next state, unless there was a fault.
fn finish(symbols: &Symbols) -> [CStatement; 2] {
    let fault = CExpr::field(Record::Work, "fault");
    let commit = CStatement::assign(CExpr::leaf("*state"), CExpr::field(Record::Work, "next"));
    [
        CStatement::when(fault.clone().compare("==", symbols.fault("OK")), [commit]),
        CStatement::Return(Some(fault)),
    ]
}

/// Asks the callback for one of `options` positions.
fn choose(what: &str, options: usize) -> CExpr {
    CExpr::helper(
        Helper::Choose,
        [CExpr::leaf(string(what)), CExpr::leaf(0), CExpr::leaf(options - 1)],
    )
}

fn init(translator: &CTranslator<'_>) -> CFunction {
    let (model, symbols, mut body) = (translator.model, translator.symbols, translator.new_body());
    body.statements.push(declare_work(".chooser = chooser"));
    for (position, variable) in model.extension.variables.iter().enumerate() {
        let id = DataVariableId::from_index(position);
        let values = &model.extension.initial[variable.slots()];
        let set = |indices, value| {
            let value = symbols.in_names(id, CExpr::literal(value, variable.ty));
            CStatement::assign(symbols.element(Record::Next, id, indices), value)
        };
        match variable.size {
            Some(size) if values.iter().all(|&value| value == values[0]) => {
                let sizes = &symbols.places[position].sizes;
                let set_each = |index| set(spread(index, sizes), values[0]);
                body.statements.push(CStatement::for_each_index(size, set_each));
            }
            _ => body.statements.extend(
                (values.iter().enumerate())
                    .map(|(at, &value)| set(symbols.indices_of(id, at), value)),
            ),
        }
    }
    for (id, machine) in model.machine_ids().zip(&model.machines) {
        let mut starts: Vec<Vec<CStatement>> = (machine.initial.iter())
            .map(|&node| body.capture(|body| translator.add_arrival(id, node, body)).1)
            .collect();
        if starts.len() == 1 {
            body.statements.append(&mut starts[0]);
        } else {
            let choice = choose(&machine.name, starts.len());
            body.statements.push(CStatement::switch_on_position(choice, starts));
        }
    }
    body.statements.extend(finish(symbols));
    let signature = "$p_fault $p_init($p_state *state, const $p_chooser *chooser)";
    CFunction::new(symbols.prefixed(signature), body.statements)
}

fn step(translator: &mut CTranslator<'_>) -> CFunction {
    let CTranslator { model, symbols, buffered, .. } = *translator;
    let emitted = model.emitted();
    let mut body = vec![declare_work(".now = state, .next = *state, .chooser = chooser")];
    if !emitted.is_empty() {
        let read_outputs = Callee::Generated(symbols.prefixed("$p_read_outputs"));
        let outputs = CExpr::call(read_outputs, [CExpr::leaf("state")]);
        body.push(CStatement::Declare(symbols.prefixed("const $p_outputs outputs"), Some(outputs)));
    }
    if model.inputs().next().is_none() && model.extension.inputs.is_empty() {
        body.push(CStatement::ignore("inputs"));
    }
    for (id, name) in model.signal_ids().zip(&symbols.signals) {
        let is_emitted = emitted.contains(&id).then(|| CExpr::leaf(format!("outputs.{name}")));
        let is_raised = model.signals[id]
            .is_input
            .then(|| CExpr::all([CExpr::leaf("inputs"), CExpr::leaf(format!("inputs->{name}"))]));
        let is_present = CExpr::any(is_emitted.into_iter().chain(is_raised));
        body.push(CStatement::assign(CExpr::field(Record::Signals, name), is_present));
    }
    let refuse = || [CStatement::Return(Some(symbols.fault("BAD_INPUTS")))];
    for (input, name) in model.extension.inputs.iter().zip(&symbols.inputs) {
        let [low, high] = input.ends.map(|end| CExpr::literal(end, input.ty));
        let value = CExpr::field(Record::Signals, name);
        let given = [CExpr::leaf("inputs"), CExpr::leaf(format!("inputs->{name}")), low.clone()];
        body.push(CStatement::assign(value.clone(), CExpr::new(CExprKind::Conditional, given)));
        if input.ty != Type::Bool {
            let is_outside = [value.clone().compare("<", low), value.compare(">", high)];
            body.push(CStatement::when(CExpr::any(is_outside), refuse()));
        }
    }
    let clocks = &model.extension.clocks;
    for assumption in &model.assumptions {
        let is_of_invariants = clocks.is_of_invariants(assumption);
        let fault = symbols.fault(if is_of_invariants { "TIME_LOCK" } else { "BAD_INPUTS" });
        let refuse = CStatement::Return(Some(fault));
        body.push(CStatement::when(translator.two_valued(&assumption.guard).negated(), [refuse]));
    }
    let tick =
        clocks.tick.map(|tick| CExpr::field(Record::Signals, &symbols.signals[tick.index()]));
    if model.extension.is_interleaved {
        let give_turn = |to: CExpr| CStatement::assign(CExpr::field(Record::Work, "turn"), to);
        let to_one = give_turn(choose("turn", model.machines.len()));
        body.push(match tick.clone() {
            Some(tick) => CStatement::If(tick, vec![give_turn(CExpr::leaf(-1))], vec![to_one]),
            None => to_one,
        });
    }
    // This comes before all moves, since a rendezvous starts the delay of another machine.
    body.extend(model.machine_ids().filter_map(|id| translator.count_down(id)));
    let hand_over = buffering::define_hand_over(translator);
    for id in model.machine_ids() {
        body.push(translator.move_machine(id));
        body.extend(hand_over.clone());
    }
    body.extend(advance_clocks(model, symbols, tick));
    body.extend(buffering::commit(model, symbols, buffered));
    body.extend(finish(symbols));
    let signature =
        "$p_fault $p_step($p_state *state, const $p_inputs *inputs, const $p_chooser *chooser)";
    CFunction::new(symbols.prefixed(signature), body)
}

/// A write to a clock is still held at this point, or is not in a tick.
fn advance_clocks(model: &Network, symbols: &Symbols, tick: Option<CExpr>) -> Vec<CStatement> {
    let advance = |(slot, top): (usize, i64)| {
        let position = model.extension.position_of_slot(slot);
        let variable = &model.extension.variables[position];
        let index = variable.size.map(|_| CExpr::leaf(slot - variable.first_slot));
        let id = DataVariableId::from_index(position);
        let clock = symbols.element(Record::Next, id, Vec::from_iter(index));
        let is_running = clock.clone().compare("<", CExpr::leaf(top));
        let gains = CExpr::all(tick.clone().into_iter().chain([is_running]));
        CStatement::when(gains, [CStatement::Evaluate(clock.postfixed("++"))])
    };
    model.extension.clock_tops().map(advance).collect()
}

fn read_outputs(model: &Network, symbols: &Symbols) -> CFunction {
    let is_at = |&(id, node): &(MachineId, NodeId)| {
        let machine = &symbols.machines[id.index()];
        let node = CExpr::leaf(&machine.nodes[node.index()]);
        CExpr::leaf(format!("state->{}", machine.field)).compare("==", node)
    };
    let declaration = symbols.prefixed("$p_outputs outputs");
    let mut body = vec![CStatement::Declare(declaration, Some(CExpr::leaf("{0}")))];
    for (name, emitters) in symbols.signals.iter().zip(model.emitters()) {
        if !emitters.is_empty() {
            let output = CExpr::leaf(format!("outputs.{name}"));
            body.push(CStatement::assign(output, CExpr::any(emitters.iter().map(is_at))));
        }
    }
    if body.len() == 1 {
        body.push(CStatement::ignore("state"));
    }
    body.push(CStatement::Return(Some(CExpr::leaf("outputs"))));
    CFunction::new(symbols.prefixed("$p_outputs $p_read_outputs(const $p_state *state)"), body)
}

/// A function from the constants of an enum to their texts.
fn enum_to_text<'a>(
    signature: String,
    parameter: &str,
    texts: impl Iterator<Item = (String, &'a str)>,
) -> CFunction {
    let return_text = |text| CStatement::Return(Some(CExpr::leaf(string(text))));
    let cases = texts.map(|(constant, text)| (constant, vec![return_text(text)])).collect();
    CFunction::new(
        signature,
        vec![CStatement::Switch(CExpr::leaf(parameter), cases), return_text("?")],
    )
}
