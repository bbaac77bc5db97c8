//! Declares a model's clocks, and gives an interleaved model its ticks.

use super::clock_bounds::bound_clocks;
use super::code::CodeTables;
use super::declare::Declarations;
use super::invariants::Invariants;
use super::items::EdgeItem;
use super::scope::ConstantEvaluator;
use crate::base::Diagnostics;
use crate::model::{
    Assumption, Atom, EdgeFairness, Extension, FairConstraint, Formula, Network, Operator, Signal,
    SignalId,
};

fn has_ticks(extension: &Extension) -> bool {
    extension.is_interleaved && !extension.clocks.slots.is_empty()
}

/// Their upper bounds come later, when all their uses are known.
pub fn declare_clocks(
    data: &mut CodeTables,
    evaluator: &mut ConstantEvaluator,
    declarations: &Declarations,
) {
    for (item, scope, owner) in &declarations.clocks {
        if data.extension.continuous.is_some() {
            let message = "a clock counts steps, and here time is continuous; use `delay`";
            evaluator.diagnostics.error(item.name.text.span(), message);
        }
        if data.declare_variable(evaluator, item, scope, *owner).is_some()
            && let Some(clock) = data.extension.variables.last_mut()
        {
            clock.bounds = [Some(0), None];
            data.extension.clocks.slots.extend(clock.slots());
        }
    }
}

/// A timed automaton need not take an edge until an invariant makes it.
pub fn fairness_of(edge: &EdgeItem, extension: &Extension) -> EdgeFairness {
    let usual = if has_ticks(extension) { EdgeFairness::None } else { EdgeFairness::Strong };
    edge.fairness.unwrap_or(usual)
}

/// For a model that is otherwise complete.
pub fn add_time(
    model: &mut Network,
    declarations: &Declarations,
    invariants: Invariants,
    diagnostics: &mut Diagnostics,
) {
    let extension = &model.extension;
    let first_clock = extension.clocks.slots.first().map(|&slot| extension.variable_at(slot).span);
    let Some(span) = invariants.first_span().or(first_clock) else { return };
    model.extension.clocks.span = span;
    bound_clocks(model, diagnostics);
    if has_ticks(&model.extension) {
        refuse_counts_of_steps(model, declarations, diagnostics);
        let mut name = "tick".to_owned();
        while model.signals.iter().any(|signal| signal.name == name) {
            name.push('_');
        }
        model.extension.clocks.tick = Some(SignalId::from_index(model.signals.len()));
        model.signals.push(Signal { name, is_input: true, span });
    }
    invariants.complete(model, diagnostics);
    let clocks = &model.extension.clocks;
    let tick = clocks.tick.map(|tick| Formula::Atom(Atom::Signal(tick)));
    model.assumptions.extend(clocks.time_can_pass.clone().map(|can_pass| {
        let guard = match tick.clone() {
            Some(tick) => Formula::Apply(Operator::Implies, vec![tick, can_pass]),
            None => can_pass,
        };
        Assumption { guard, span }
    }));
    let endless =
        tick.map(|guard| FairConstraint { condition: Formula::constant(true), guard, span });
    model.constraints.splice(..0, endless);
}

/// Any number of steps fit between two ticks, so a number of steps would be taken for a time that
/// it is not.
fn refuse_counts_of_steps(
    model: &Network,
    declarations: &Declarations,
    diagnostics: &mut Diagnostics,
) {
    let mut refuse = |span, what: &str, help: &str| {
        let message = format!(
            "{what} counts steps, and in an interleaved model with clocks a step is no unit of time"
        );
        diagnostics.error_with_help(span, message, || Some(help.to_owned()));
    };
    let nodes = model.machines.iter().flat_map(|machine| &machine.nodes);
    for delay in nodes.filter_map(|node| node.delay.as_ref()) {
        let help = "for `a..b`, set a clock `x` to 0 on entry, give the node the invariant `x <= b`, and its edges the guard `x >= a`";
        refuse(delay.drawn.site.0, "a `delay`", help);
    }
    let is_bounded = |part: &Formula<Atom>| {
        use Operator::*;
        matches!(part.operator(), Some(Finally(Some(_)) | Globally(Some(_)) | Until(Some(_))))
    };
    let help = "set a clock to 0 where the wait begins, and state the deadline as in `AG (M.Waiting -> M.x <= 5)`";
    for (compute, _) in &declarations.computes {
        refuse(compute.ends[0].text.span(), "`compute`", help);
    }
    for property in model.properties.iter().filter(|property| property.formula.any(&is_bounded)) {
        let what = if property.sentence.is_some() { "`within`" } else { "the bound of `F` or `G`" };
        refuse(property.span.unwrap_or(model.extension.clocks.span), what, help);
    }
}
