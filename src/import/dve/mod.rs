//! DVE, the language of DiVinE and of the BEEM suite. Each process becomes a machine of an
//! interleaved network, except the property process, which becomes a formula.

mod automaton;
mod declarations;
mod edges;
mod expressions;
mod properties;
mod scope;
mod syntax;
mod term;
mod transitions;

use crate::base::{Diagnostics, FileId, Sources};
use crate::lang::{Content, Origin, Overrides, Reading, cxl};
use crate::model::{EdgeFairness, Fairness, Network, Notation, no_deadlock};
use scope::{Data, Scope, look_up};
use syntax::{OrMistake, Rule};

pub fn read(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let mut model = Network::default();
    match origin.load(&mut sources, &mut diagnostics) {
        Ok(file) => match network(file, sources.text(file), overrides, &mut diagnostics) {
            Ok(network) => model = Network { name: origin.stem(), ..network },
            Err(mistake) => mistake.report(&mut diagnostics),
        },
        Err(message) => diagnostics.error_without_place(message),
    }
    if let Some(formulas) = overrides.formulas.as_ref().filter(|_| !diagnostics.has_errors()) {
        (model.properties, diagnostics) =
            cxl::properties_for(&mut model, formulas, &mut sources, diagnostics);
    }
    let fairness = overrides.fairness.unwrap_or(Fairness::None);
    model.properties.iter_mut().for_each(|property| property.fairness = fairness);
    Reading::new(Content::Machines(model), sources, diagnostics)
}

/// After an error in `diagnostics`, the result is incomplete.
fn network(
    file: FileId,
    text: &str,
    overrides: &Overrides,
    diagnostics: &mut Diagnostics,
) -> OrMistake<Network> {
    let mut tokens = syntax::parse(file, text)?;
    let system = tokens.pop().expect("a file ends in its `system`");
    if system.find(Rule::sync_word).is_some() {
        return Err(system.unsupported("`system sync`"));
    }
    let mut model = Network { notation: Notation::Csm, ..Network::default() };
    (model.extension.is_interleaved, model.extension.steps_take_edges) = (true, true);
    let (mut scope, property) = (Scope::new(model, diagnostics), system.find(Rule::name));
    tokens.iter().for_each(|token| scope.declare(token, property.as_ref().map(|it| it.text())));
    // With a declaration missing, every use of it would be reported as well.
    if scope.diagnostics.has_errors() {
        return Ok(scope.model);
    }
    property.as_ref().map(|name| look_up("process", name, &scope.processes)).transpose()?;
    if scope.model.machines.is_empty() {
        return Err(system.mistake("this system has no process to run"));
    }
    let is_fair = overrides.fairness == Some(Fairness::Strong);
    scope.add_edges(if is_fair { EdgeFairness::Strong } else { EdgeFairness::None });
    // `replay` asks for no formula, and needs the input that a property process may add.
    if overrides.formulas.as_ref().is_none_or(Vec::is_empty) {
        let has_no_deadlock = property.is_none() || overrides.asks_for_no_deadlock;
        let written = scope.properties();
        scope.model.properties.extend(has_no_deadlock.then(no_deadlock).into_iter().chain(written));
    }
    let constants = scope.globals.iter().filter_map(|(&name, data)| match *data {
        Data::Constant(value) => Some((name.to_owned(), value)),
        _ => None,
    });
    scope.model.extension.constants = constants.collect();
    Ok(scope.model)
}
