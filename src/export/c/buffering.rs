//! Buffers the variables that one machine writes while another may use them in the same step.
//!
//! In the model all machines step at once, and each reads the old values. In C they run one after
//! another on the next state. So after each machine, `hand_over` moves its writes of such variables
//! to `held` and restores the old values, and the end of the step commits what is held.

use std::collections::{BTreeMap, BTreeSet};

use super::function::CFunction;
use super::places::spread;
use super::print::inner_struct;
use super::runtime::Helper;
use super::symbols::Symbols;
use super::syntax::{CExpr, CStatement, Callee, Record};
use super::translator::CTranslator;
use crate::model::code::{Action, Code, CodeKind, DataVariableId, LValue, expressions, nested};
use crate::model::{Extension, Network};

fn variable_of(place: &LValue) -> Option<DataVariableId> {
    if let LValue::Slot(id, _) | LValue::Element(id, _) = place { Some(*id) } else { None }
}

fn called_bodies<'a>(extension: &'a Extension, parts: &[&'a Code]) -> Vec<&'a [Action]> {
    let body = |part: &&Code| match part.kind {
        CodeKind::Call(function, _) => Some(&extension.functions[function].body[..]),
        _ => None,
    };
    parts.iter().filter_map(body).collect()
}

fn variables_read(parts: &[&Code]) -> BTreeSet<DataVariableId> {
    let read = |part: &&Code| {
        if let CodeKind::Read(place) = &part.kind { variable_of(place) } else { None }
    };
    parts.iter().filter_map(read).collect()
}

pub fn buffered_variables(model: &Network) -> BTreeSet<DataVariableId> {
    let extension = &model.extension;
    let (mut users, mut written) = (BTreeMap::<DataVariableId, usize>::new(), BTreeSet::new());
    for machine in &model.machines {
        let actions: Vec<&[Action]> = machine
            .nodes
            .iter()
            .flat_map(|node| {
                node.edges.iter().map(|edge| &edge.action[..]).chain([&node.entry[..]])
            })
            .collect();
        let delays = machine.nodes.iter().filter_map(|node| Some(&node.delay.as_ref()?.possible));
        let parts =
            extension.reach(actions.iter().flat_map(|action| expressions(action)).chain(delays));
        let writes: BTreeSet<DataVariableId> = (actions.into_iter())
            .chain(called_bodies(extension, &parts))
            .flat_map(nested)
            .filter_map(|action| match action {
                Action::Assign(place, ..) => variable_of(place),
                _ => None,
            })
            .collect();
        for id in &writes | &variables_read(&parts) {
            *users.entry(id).or_default() += 1;
        }
        written.extend(writes);
    }
    // A function always reads the next state. When a guard calls it, that must hold the old values.
    let predicates = extension.reach(extension.predicates.iter().map(|predicate| &predicate.0));
    let called = called_bodies(extension, &predicates);
    let tested = variables_read(&extension.reach(called.into_iter().flat_map(expressions)));
    written.retain(|id| tested.contains(id) || users[id] > 1 && !extension.is_interleaved);
    // In lock step a clock runs on unless it is written, so that has to be known.
    let clocks = extension.clocks.slots.iter().filter(|_| !extension.is_interleaved);
    written
        .extend(clocks.map(|&slot| DataVariableId::from_index(extension.position_of_slot(slot))));
    written
}

/// `statement` for each buffered variable, or in a loop for each of its elements. It receives a
/// function that gives the element in any record.
fn for_each_element(
    model: &Network,
    symbols: &Symbols,
    buffered: &BTreeSet<DataVariableId>,
    statement: impl Fn(&dyn Fn(Record) -> CExpr) -> CStatement,
) -> Vec<CStatement> {
    let for_variable = |&id: &DataVariableId| {
        let sizes = &symbols.places[id.index()].sizes;
        match model.extension.variables[id].size {
            Some(size) => CStatement::for_each_index(size, |index| {
                statement(&|record| symbols.element(record, id, spread(index.clone(), sizes)))
            }),
            None => statement(&|record| symbols.element(record, id, Vec::new())),
        }
    };
    buffered.iter().map(for_variable).collect()
}

pub const HAND_OVER_COMMENT: &str =
    "Puts aside what a machine has written, since the next one must read the old values.";

/// The body of `hand_over`.
pub fn hand_over(
    model: &Network,
    symbols: &Symbols,
    buffered: &BTreeSet<DataVariableId>,
) -> Vec<CStatement> {
    for_each_element(model, symbols, buffered, |element| {
        let fail = CExpr::helper(Helper::Fail, [symbols.fault("WRITE_CONFLICT")]);
        let buffer = [
            CStatement::when(element(Record::IsHeld), [CStatement::Evaluate(fail)]),
            CStatement::assign(element(Record::Held), element(Record::Next)),
            CStatement::assign(element(Record::Next), element(Record::Now)),
            CStatement::assign(element(Record::IsHeld), CExpr::leaf(true)),
            CStatement::assign(element(Record::Wrote), CExpr::leaf(false)),
        ];
        CStatement::when(element(Record::Wrote), buffer)
    })
}

/// Returns the statement that calls `hand_over`, unless no variable is buffered.
pub fn define_hand_over(translator: &mut CTranslator<'_>) -> Option<CStatement> {
    let CTranslator { model, symbols, buffered, .. } = *translator;
    if buffered.is_empty() {
        return None;
    }
    let (name, body) = ("hand_over", hand_over(model, symbols, buffered));
    translator
        .definitions
        .push(CFunction::internal("void", name, &[], body).with_comment(HAND_OVER_COMMENT));
    Some(CStatement::Evaluate(CExpr::call_with_work(Callee::Generated(name.to_owned()), [])))
}

/// The members of `work` for the `buffered` variables. `value_type` gives the type of one's scalars.
pub fn members(
    symbols: &Symbols,
    buffered: &BTreeSet<DataVariableId>,
    value_type: impl Fn(DataVariableId) -> String,
) -> Vec<String> {
    let member = |ty: &str, id: DataVariableId| {
        let sizes = symbols.places[id.index()].sizes.iter().map(|size| format!("[{size}]"));
        format!("{ty} {}{};", symbols.variables[id.index()], String::from_iter(sizes))
    };
    let values = Vec::from_iter(buffered.iter().map(|&id| member(&value_type(id), id)));
    let flags = Vec::from_iter(buffered.iter().map(|&id| member("bool", id)));
    [inner_struct("held", &values), inner_struct("wrote, is_held", &flags)].concat()
}

pub fn commit(
    model: &Network,
    symbols: &Symbols,
    buffered: &BTreeSet<DataVariableId>,
) -> Vec<CStatement> {
    for_each_element(model, symbols, buffered, |element| {
        let commit = CStatement::assign(element(Record::Next), element(Record::Held));
        CStatement::when(element(Record::IsHeld), [commit])
    })
}
