//! Turns a parsed guard or formula into a [`Formula`] over the model's atoms.
//!
//! Quantifiers over indices and nodes are unrolled, and template parameters are substituted. A path
//! formula that stands where a state formula is needed gets an implicit `A`. After an error the
//! result is a placeholder, so that the rest of the file is still checked.

use std::collections::BTreeMap;

use super::code::CodeTables;
use super::declare::Declarations;
use super::exclusion::{Emission, Emitters, at_most_one};
use super::items::{BoundValue, WithText};
use super::recording::Written;
use super::scope::{Argument, Binding, ConstantEvaluator, Scope};
use super::types::nth_binding;
use crate::base::Span;
use crate::lang::symbols::{SymbolKind, is_in_a_word, word_span};
use crate::lang::syntax::{
    Constant, ConstantError, FormulaAst, FormulaKind, Name, Range, SignalSource,
};
use crate::lang::xml::{Text, one_line};
use crate::model::code::Code;
use crate::model::{Atom, Bounds, Formula, Guard, Machine, MachineId, Notation, Operator};

type Resolved = Formula<Atom>;

/// A name in a property's text: its end offset, the text to show in its place, and what it first
/// resolved to. The text is `None` if the name resolves differently in the rounds of a quantifier.
type Occurrence = (usize, Option<String>, Resolved);

/// The place of an input or an edge, which of the two it is, and its name.
type StepAtom = (Span, &'static str, String);

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(super) struct FormulaContext<'a> {
    pub text: &'a Text,
    pub scope: &'a Scope,
    pub is_guard: bool,
    /// How many fixpoints, and how many state quantifiers, enclose it.
    pub fixpoints: u32,
    pub states: u32,
}

impl<'a> FormulaContext<'a> {
    fn written(self, name: &'a Name) -> Written<'a> {
        Written { name, text: self.text, scope: self.scope }
    }

    /// The offset after the word that starts at `range`, such as `forall`, which a variable follows.
    fn after_keyword(self, range: &Range) -> usize {
        let rest = self.text.value[range.start..].trim_start_matches(|c| !is_in_a_word(c));
        self.text.value.len() - rest.trim_start_matches(is_in_a_word).len()
    }
}

pub struct Resolver<'a> {
    pub declarations: &'a Declarations,
    pub evaluator: &'a mut ConstantEvaluator,
    pub data: CodeTables,
    pub emitters: Emitters<'a>,
    /// The first input or edge that was met since the innermost enclosing state formula began. It
    /// belongs to a step, so it is an error unless that formula turns out to be a path formula.
    unscoped_input: Option<StepAtom>,
    /// The guard of a `diamond` or a `box` may name edges.
    is_in_modality: bool,
    /// In a measure's guard, `terminated` is built in unless a signal has that name.
    pub is_in_measure: bool,
    /// While a property is resolved: the names in its text, by their start offsets.
    spellings: Option<BTreeMap<usize, Occurrence>>,
}

impl<'a> Resolver<'a> {
    pub fn new(declarations: &'a Declarations, evaluator: &'a mut ConstantEvaluator) -> Self {
        Resolver {
            declarations,
            evaluator,
            data: CodeTables::of(&declarations.model),
            emitters: Emitters::of(declarations),
            unscoped_input: None,
            is_in_modality: false,
            is_in_measure: false,
            spellings: None,
        }
    }

    pub fn guard(&mut self, guard: &WithText<FormulaAst>, scope: &Scope) -> Guard {
        self.guard_in(&guard.tree, &guard.text, scope)
    }

    pub fn guard_in(&mut self, guard: &FormulaAst, text: &Text, scope: &Scope) -> Guard {
        self.expr(guard, FormulaContext { text, scope, is_guard: true, fixpoints: 0, states: 0 })
    }

    /// An operand of a pattern: what is true of a state or a step.
    pub fn condition(&mut self, written: &WithText<FormulaAst>, scope: &Scope) -> Resolved {
        let context =
            FormulaContext { text: &written.text, scope, is_guard: false, fixpoints: 0, states: 0 };
        let condition = self.expr(&written.tree, context);
        self.unscoped_input = None;
        if condition.speaks_of_paths() {
            self.error(
                &written.tree.range,
                context,
                "a pattern takes conditions; for a path formula use a `property`",
            );
        }
        condition
    }

    /// The formula, and its text with the parameters filled in.
    pub fn property(
        &mut self,
        written: &WithText<FormulaAst>,
        scope: &Scope,
    ) -> (Resolved, String) {
        self.spelled(written, scope, Self::state_formula)
    }

    /// Like [`Resolver::property`], for a formula that may speak of a step.
    pub fn spelled_formula(
        &mut self,
        written: &WithText<FormulaAst>,
        scope: &Scope,
    ) -> (Resolved, String) {
        let spelled = self.spelled(written, scope, Self::expr);
        self.unscoped_input = None;
        spelled
    }

    fn spelled(
        &mut self,
        written: &WithText<FormulaAst>,
        scope: &Scope,
        resolve: fn(&mut Self, &FormulaAst, FormulaContext<'_>) -> Resolved,
    ) -> (Resolved, String) {
        self.spellings = Some(BTreeMap::new());
        let formula = resolve(
            self,
            &written.tree,
            FormulaContext { text: &written.text, scope, is_guard: false, fixpoints: 0, states: 0 },
        );
        let (source, mut text, mut copied) = (&written.text.value, String::new(), 0);
        for (start, (end, spelling, _)) in self.spellings.take().unwrap_or_default() {
            if let Some(spelling) = spelling {
                text.extend([&source[copied..start], &spelling]);
                copied = end;
            }
        }
        (formula, one_line(&(text + &source[copied..])))
    }

    /// Reports unknown names in a `<bind>` value that its template never used.
    pub fn check_unused(&mut self, word: &str, argument: &Argument) {
        let value = &argument.value.tree;
        let is_known = |word: &str| {
            argument.scope.find(word).is_some() || self.evaluator.parameters.contains_key(word)
        };
        let mut lookup = |word: &str, _: &Range| {
            if is_known(word) { Ok(1) } else { Err(ConstantError::NoValue) }
        };
        let is_number =
            value.number.as_ref().is_ok_and(|number| number.evaluate(&mut lookup).is_ok());
        let names_something = value.guard.as_ref().map_or(true, |guard| guard.as_name().is_some());
        // A bare name may be meant for a signal that this instance happens not to emit.
        if !is_number && !names_something {
            self.argument(word, argument, true);
        }
    }

    fn error(&mut self, range: &Range, context: FormulaContext<'_>, message: impl Into<String>) {
        self.evaluator.diagnostics.error(context.text.span_of(range), message);
    }

    /// A lower bound on the terms that `expr` expands to, whatever values its quantified indices take.
    fn least_terms(&mut self, expr: &FormulaAst, context: FormulaContext<'_>) -> u64 {
        crate::base::limits::deeper(|| match &expr.kind {
            FormulaKind::OverIndices { var, bounds, body, .. } => {
                match self.bounds(bounds, context) {
                    Some([from, to]) if from <= to => {
                        let scope = &context.scope.with(var, Binding::Number(None));
                        to.abs_diff(from).saturating_add(1).saturating_mul(
                            self.least_terms(body, FormulaContext { scope, ..context }),
                        )
                    }
                    _ => 1,
                }
            }
            FormulaKind::Apply(_, operands) => operands
                .iter()
                .map(|operand| self.least_terms(operand, context))
                .fold(1, u64::saturating_add),
            FormulaKind::Ctl(_, body) => self.least_terms(body, context),
            _ => 1,
        })
    }

    /// Resolves `expr` where a state formula is needed. A path formula gets an implicit `A`.
    fn state_formula(&mut self, expr: &FormulaAst, context: FormulaContext<'_>) -> Resolved {
        let outer = self.unscoped_input.take();
        let formula = self.expr(expr, context);
        let is_path = formula.speaks_of_paths();
        self.check_input_scope(is_path, outer);
        if is_path { formula.under(Operator::AllPaths) } else { formula }
    }

    pub(super) fn note_typed_inputs(
        &mut self,
        code: &Code,
        range: &Range,
        context: FormulaContext<'_>,
    ) {
        let extension = &self.data.extension;
        if !context.is_guard
            && let Some(&input) = extension.inputs_in([code]).first()
        {
            let name = extension.inputs[input].name.clone();
            self.unscoped_input.get_or_insert((context.text.span_of(range), "input", name));
        }
    }

    fn check_input_scope(&mut self, is_path: bool, outer: Option<StepAtom>) {
        if let (Some((span, kind, name)), false) =
            (std::mem::replace(&mut self.unscoped_input, outer), is_path)
        {
            let message =
                format!("the {kind} `{name}` belongs to a step, so a state formula cannot test it");
            let help = format!(
                "use the path form, without `A` or `E` on each operator: `G ({name} -> F …)`"
            );
            self.evaluator.diagnostics.error_with_help(span, message, || Some(help));
        }
    }

    fn expr(&mut self, expr: &FormulaAst, context: FormulaContext<'_>) -> Resolved {
        crate::base::limits::deeper(|| self.try_expr(expr, context))
            .unwrap_or(Formula::constant(true))
    }

    fn try_expr(&mut self, expr: &FormulaAst, context: FormulaContext<'_>) -> Option<Resolved> {
        let span = || context.text.span_of(&expr.range);
        self.evaluator.charge(1, 0, span)?;
        let is_boolean = match &expr.kind {
            FormulaKind::Apply(operator, _) => operator.is_boolean(),
            other => matches!(
                other,
                FormulaKind::Truth(_)
                    | FormulaKind::Data(_)
                    | FormulaKind::Expression(_)
                    | FormulaKind::Name(_)
                    | FormulaKind::OverIndices { .. }
                    | FormulaKind::OverNodes { .. }
            ),
        };
        if context.is_guard && !is_boolean {
            self.error(
                &expr.range,
                context,
                "a guard speaks only of signals and nodes; quote a name that is also an operator",
            );
            return None;
        }
        self.refuse_call_as_operator(expr, context)?;
        let junction = |all: bool| if all { Operator::And } else { Operator::Or };
        Some(match &expr.kind {
            FormulaKind::Truth(constant) => Formula::constant(self.number(constant, context)? != 0),
            FormulaKind::Data(term) => self.expression(term, false, context)?,
            FormulaKind::Expression(term) => self.expression(term, true, context)?,
            FormulaKind::Name(name) => self.recorded_name(name, context)?,
            FormulaKind::Apply(operator, operands) => self.apply(*operator, operands, context),
            FormulaKind::Ctl(quantifier, temporal) => {
                let outer = self.unscoped_input.take();
                let path = self.expr(temporal, context);
                self.check_input_scope(path.operands().iter().any(Formula::speaks_of_paths), outer);
                path.under(*quantifier)
            }
            FormulaKind::Bounded { always, bounds, body } => {
                let (body, [from, to]) = (self.expr(body, context), self.bounds(bounds, context)?);
                if from < 0 || to < from {
                    self.error(
                        &(bounds[0].range.start..bounds[1].range.end),
                        context,
                        format!("`{from}..{to}` is not a range of steps"),
                    );
                    return None;
                }
                let bounds = Some(Bounds { from: from as u64, to: to as u64 });
                body.under(if *always {
                    Operator::Globally(bounds)
                } else {
                    Operator::Finally(bounds)
                })
            }
            FormulaKind::Past { always, body } => {
                let negated = |formula: Resolved| {
                    if *always { formula.under(Operator::Not) } else { formula }
                };
                let goal = negated(self.expr(body, context));
                negated(Formula::Apply(Operator::Since, vec![Formula::constant(true), goal]))
            }
            FormulaKind::NextChange { machine, body } => {
                let body = self.expr(body, context);
                Formula::Apply(
                    Operator::NextChange,
                    vec![Formula::Atom(Atom::Changes(self.machine(machine, context)?)), body],
                )
            }
            FormulaKind::Stuck(machine) => {
                Formula::Atom(Atom::Stuck(self.machine(machine, context)?))
            }
            FormulaKind::Emits(source) => {
                let emits = |(machine, signal)| Formula::Atom(Atom::Emits(machine, signal));
                match self.emissions(source, context)?[..] {
                    [only] => emits(only),
                    ref several => {
                        Formula::Apply(Operator::Or, several.iter().copied().map(emits).collect())
                    }
                }
            }
            FormulaKind::Exclusive(sources) => {
                let listed = sources.iter().filter_map(|source| self.emissions(source, context));
                at_most_one(listed.flatten().collect())
            }
            FormulaKind::OverIndices { all, var, bounds, body } => {
                let ends = bounds.each_ref().map(|bound| self.number(bound, context));
                let [from, to] = self.evaluator.rounds(ends)?;
                let coming = self.least_terms(expr, context);
                self.evaluator.charge(0, coming, span)?;
                Formula::Apply(
                    junction(*all),
                    self.unroll(
                        expr,
                        var,
                        (from..=to).map(|i| Binding::Number(Some(i))),
                        body,
                        context,
                    ),
                )
            }
            FormulaKind::OverNodes { all, var, machine: name, body }
                if let Some(ty) =
                    name.word().and_then(|word| self.evaluator.named_type(word, context.scope))
                    && !self.declarations.machines.contains_key(&name.head) =>
            {
                self.evaluator.note_type(&name.head, context.text, name.range.start, context.scope);
                let ty = ty?;
                let Some(values) = ty.cardinality() else {
                    self.error(
                        &name.range,
                        context,
                        format!("the values of `{ty}` cannot be listed"),
                    );
                    return None;
                };
                self.evaluator.charge(0, values as u64, span)?;
                let bindings = (0..values).map(|number| nth_binding(&ty, number));
                Formula::Apply(junction(*all), self.unroll(expr, var, bindings, body, context))
            }
            FormulaKind::OverNodes { all, var, machine, body } => {
                let Machine { name, nodes, .. } =
                    &self.declarations.model.machines[self.machine(machine, context)?];
                self.evaluator.record(|symbols| {
                    let variable = word_span(context.text, context.after_keyword(&expr.range), var);
                    nodes.iter().for_each(|node| {
                        symbols.add_computed_node(variable, &format!("{name}.{}", node.name))
                    });
                });
                Formula::Apply(
                    junction(*all),
                    self.unroll(
                        expr,
                        var,
                        nodes.iter().map(|n| Binding::Node(n.name.clone())),
                        body,
                        context,
                    ),
                )
            }
            FormulaKind::OverStates { all, var, filter, body } => {
                let scope = self.bind(expr, var, Binding::State(context.states), context);
                let inner = FormulaContext { scope: &scope, states: context.states + 1, ..context };
                let operator = if *all {
                    Operator::AllStates(context.states)
                } else {
                    Operator::SomeState(context.states)
                };
                Formula::Apply(
                    operator,
                    vec![self.state_formula(filter, inner), self.state_formula(body, inner)],
                )
            }
            FormulaKind::InState(var) => Formula::Apply(
                Operator::InState(self.state(var, &expr.range, context)?),
                Vec::new(),
            ),
            FormulaKind::AtState(var, body) => self
                .state_formula(body, context)
                .under(Operator::AtState(self.state(var, &expr.range, context)?)),
            FormulaKind::Fixpoint { least, var, body } => {
                let number = context.fixpoints;
                let scope = self.bind(expr, var, Binding::Recursion(number), context);
                let body = self.state_formula(
                    body,
                    FormulaContext { scope: &scope, fixpoints: number + 1, ..context },
                );
                if !is_monotone(&body, number, Some(true)) {
                    self.error(&expr.range, context, format!("`{var}` stands under an odd number of negations, so there is no fixpoint"));
                }
                body.under(if *least {
                    Operator::Least(number)
                } else {
                    Operator::Greatest(number)
                })
            }
        })
    }

    /// In `.csm`, `O(x)` is a past operator even if a function is called `O`.
    fn refuse_call_as_operator(
        &mut self,
        expr: &FormulaAst,
        context: FormulaContext<'_>,
    ) -> Option<()> {
        if matches!(expr.kind, FormulaKind::Expression(_) | FormulaKind::Data(_))
            || self.data.notation != Notation::Csm
        {
            return Some(());
        }
        let written =
            context.text.value.get(expr.range.clone()).unwrap_or_default().trim_start_matches('(');
        let (word, rest) =
            written.split_at(written.find(|c: char| !"AEFGXYOH".contains(c)).unwrap_or(0));
        let is_prefix =
            !matches!(&expr.kind, FormulaKind::Apply(_, operands) if operands.len() > 1);
        if is_prefix
            && rest.starts_with('(')
            && self.data.functions.find(word, context.scope).is_some()
        {
            let message = format!(
                "`{word}` is an operator here, and a function too; a call of it goes in braces"
            );
            self.error(&expr.range, context, message);
            return None;
        }
        Some(())
    }

    fn apply(
        &mut self,
        operator: Operator,
        operands: &[FormulaAst],
        context: FormulaContext<'_>,
    ) -> Resolved {
        let resolved = match (operator, operands) {
            (Operator::Diamond | Operator::Box, [body]) => {
                vec![Formula::constant(true), self.state_formula(body, context)]
            }
            (Operator::Diamond | Operator::Box, [guard, body]) => {
                self.is_in_modality = true;
                let guard = self.expr(guard, FormulaContext { is_guard: true, ..context });
                self.is_in_modality = false;
                vec![guard, self.state_formula(body, context)]
            }
            (Operator::AllPaths | Operator::SomePath, [path]) => {
                let outer = self.unscoped_input.take();
                let path = self.expr(path, context);
                self.check_input_scope(true, outer);
                vec![path]
            }
            _ => operands.iter().map(|operand| self.expr(operand, context)).collect(),
        };
        if operator == Operator::Implies && lacks_parentheses(&operands[0]) {
            let message = "this reads as `(AG p) -> q`; write `AG (p -> q)`, or keep it with those parentheses";
            self.evaluator.diagnostics.warning(context.text.span_of(&operands[0].range), message);
        }
        Formula::Apply(operator, resolved)
    }

    /// The scope inside `binder`, whose variable is `var`.
    fn bind(
        &self,
        binder: &FormulaAst,
        var: &str,
        value: Binding,
        context: FormulaContext<'_>,
    ) -> Scope {
        let span = word_span(context.text, context.after_keyword(&binder.range), var);
        self.evaluator.bind(context.scope, SymbolKind::BoundVariable, var, span, value)
    }

    fn unroll(
        &mut self,
        binder: &FormulaAst,
        var: &str,
        values: impl Iterator<Item = Binding>,
        body: &FormulaAst,
        context: FormulaContext<'_>,
    ) -> Vec<Resolved> {
        let round = |value: Binding| {
            self.evaluator.has_terms_left().then(|| {
                let scope = &self.bind(binder, var, value, context);
                self.expr(body, FormulaContext { scope, ..context })
            })
        };
        values.map_while(round).collect()
    }

    fn number(&mut self, constant: &Constant, context: FormulaContext<'_>) -> Option<i64> {
        self.evaluator.number(constant, context.text, context.scope)
    }

    fn bounds(&mut self, bounds: &[Constant; 2], context: FormulaContext<'_>) -> Option<[i64; 2]> {
        let [from, to] = bounds.each_ref().map(|bound| self.number(bound, context));
        Some([from?, to?])
    }

    fn state(&mut self, var: &str, range: &Range, context: FormulaContext<'_>) -> Option<u32> {
        if let Some(Binding::State(number)) = context.scope.find(var) {
            self.evaluator.note_bound(
                var,
                context.text,
                context.after_keyword(range),
                context.scope,
            );
            return Some(*number);
        }
        self.error(
            range,
            context,
            format!("no `forall {var} where …` or `exists {var} where …` binds `{var}`"),
        );
        None
    }

    fn machine(&mut self, name: &Name, context: FormulaContext<'_>) -> Option<MachineId> {
        let expanded = self.evaluator.expand_name(name, context.text, context.scope)?;
        let id = self.declarations.machine(
            &expanded,
            context.text.span_of(&name.range),
            &mut self.evaluator.diagnostics,
        );
        let full = || {
            id.map(|id| (SymbolKind::Machine, self.declarations.model.machines[id].name.clone()))
        };
        self.evaluator.note_use(context.written(name), full, &[SymbolKind::Machine]);
        let id = id?;
        self.record(name, &Formula::Atom(Atom::Changes(id)));
        Some(id)
    }

    fn emissions(
        &mut self,
        source: &SignalSource,
        context: FormulaContext<'_>,
    ) -> Option<Vec<Emission>> {
        let (mut emissions, spelling) =
            self.emitters.matching(self.evaluator, &source.signal, context.text, context.scope)?;
        self.evaluator
            .charge(emissions.len() as u64, 0, || context.text.span_of(&source.signal.range))?;
        let Some(name) = &source.machine else { return Some(emissions) };
        let machine = self.machine(name, context)?;
        emissions.retain(|emission| emission.0 == machine);
        if emissions.is_empty() {
            self.error(&name.range, context, format!("this machine never emits `{spelling}`"));
            return None;
        }
        Some(emissions)
    }

    pub(super) fn recorded_name(
        &mut self,
        name: &Name,
        context: FormulaContext<'_>,
    ) -> Option<Resolved> {
        // The names inside a template argument are not part of this property's text.
        let spellings = self.spellings.take();
        let resolved = self.name(name, context);
        self.spellings = spellings;
        let is_argument = matches!(context.scope.find(&name.head), Some(Binding::Argument(_)));
        if is_argument || matches!(resolved, Some(Formula::Atom(_))) {
            self.record(name, resolved.as_ref()?);
        }
        resolved
    }

    fn record(&mut self, name: &Name, resolved: &Resolved) {
        let Some(spellings) = &mut self.spellings else { return };
        let spelling = || {
            resolved.operand_text(self.data.notation, &|atom| match *atom {
                Atom::Data(predicate) => self.data.extension.predicates[predicate].1.clone(),
                _ => self.declarations.model.atom_text(atom),
            })
        };
        let entry = spellings
            .entry(name.range.start)
            .or_insert_with(|| (name.range.end, Some(spelling()), resolved.clone()));
        entry.1.take_if(|earlier| entry.2 != *resolved && *earlier != spelling());
    }

    fn name(&mut self, name: &Name, context: FormulaContext<'_>) -> Option<Resolved> {
        let span = context.text.span_of(&name.range);
        let binding = context.scope.find(&name.head);
        if let (Some(word), Some(Binding::Argument(_) | Binding::Recursion(_))) =
            (name.word(), binding)
        {
            self.evaluator.note_bound(word, context.text, name.range.start, context.scope);
        }
        let keyword = match (name.word(), binding) {
            (Some(word), Some(Binding::Argument(argument))) => {
                return self.argument(word, argument, context.is_guard);
            }
            (Some(_), Some(Binding::Recursion(number))) if !context.is_guard => {
                return Some(Formula::Apply(Operator::Recursion(*number), Vec::new()));
            }
            (Some(word @ ("true" | "false")), _) => Some(Formula::constant(word == "true")),
            (Some("deadlock"), _) if !context.is_guard => Some(Formula::Atom(Atom::Deadlock)),
            (Some("terminated"), _) if !context.is_guard => Some(Formula::Atom(Atom::Terminated)),
            (Some("initial"), _) if !context.is_guard => Some(Formula::Atom(Atom::Initial)),
            _ => None,
        };
        let expanded = self.evaluator.expand_name(name, context.text, context.scope)?;
        if keyword.is_some() {
            self.evaluator.record(|symbols| {
                symbols.add_built_in(word_span(context.text, name.range.start, &name.head))
            });
            if self.declarations.has_signal(&expanded) {
                let word = &name.head;
                self.evaluator.diagnostics.warning(
                    span,
                    format!("this is the built-in `{word}`; the signal is `'{word}'`"),
                );
            }
            return keyword;
        }
        if let Some(word @ ("deadlock" | "terminated" | "initial")) = name.word()
            && !self.declarations.has_signal(&expanded)
        {
            if word == "terminated" && self.is_in_measure {
                return Some(Formula::Atom(Atom::Terminated));
            }
            let places = if word == "terminated" { "formulas and measures" } else { "formulas" };
            let message =
                format!("the built-in `{word}` is only for {places}, and no signal has that name");
            self.evaluator.diagnostics.error(span, message);
            return None;
        }
        let atom = self.declarations.atom(&expanded, span, &mut self.evaluator.diagnostics);
        let sought = [SymbolKind::Signal, SymbolKind::Node, SymbolKind::Edge, SymbolKind::Variable];
        self.evaluator.note_use(
            context.written(name),
            || self.declarations.symbol_of(atom?),
            &sought,
        );
        let atom = atom?;
        if let Atom::Signal(id) = atom
            && !context.is_guard
            && self.declarations.model.signals[id].is_input
        {
            self.unscoped_input.get_or_insert((span, "input", expanded.text));
        } else if let Atom::Takes(..) = atom {
            if !context.is_guard {
                self.unscoped_input.get_or_insert((span, "edge", expanded.text));
            } else if !self.is_in_measure && !self.is_in_modality {
                let message = format!(
                    "`{}` is an edge, which only formulas and measures can test",
                    expanded.text
                );
                self.evaluator.diagnostics.error(span, message);
                return None;
            }
        }
        Some(Formula::Atom(atom))
    }

    fn argument(&mut self, word: &str, argument: &Argument, is_guard: bool) -> Option<Resolved> {
        self.evaluator.admit_argument(argument)?;
        let context = FormulaContext {
            text: &argument.value.text,
            scope: &argument.scope,
            is_guard,
            fixpoints: 0,
            states: 0,
        };
        let BoundValue { guard, code, .. } = &argument.value.tree;
        // What is bound may be data, which a guard of CXL would have in braces.
        if let Ok(code) = code
            && (guard.is_err() || self.signals_in(code, true, context).is_empty())
        {
            return self.expression(code, true, context);
        }
        match guard {
            Ok(guard) => {
                let resolved = self.expr(guard, context);
                if resolved.any(
                    &|part| matches!(part, Formula::Apply(operator, _) if !operator.is_boolean()),
                ) {
                    self.error(
                        &guard.range,
                        context,
                        "a parameter takes a number, a signal or a guard, not a temporal formula",
                    );
                    return None;
                }
                Some(resolved)
            }
            Err(_) => Some(Formula::constant(self.evaluator.argument_number(word, argument)? != 0)),
        }
    }
}

/// Whether `premise -> q` is `AG p -> q` or `G p -> q`, which usually means `AG (p -> q)`.
/// `G F p -> q` is exempt, because that is how a fairness premise is written.
fn lacks_parentheses(premise: &FormulaAst) -> bool {
    let is_finally =
        |expr: &FormulaAst| matches!(expr.kind, FormulaKind::Apply(Operator::Finally(_), _));
    !premise.is_parenthesised
        && match &premise.kind {
            FormulaKind::Ctl(Operator::AllPaths, path) => {
                matches!(path.kind, FormulaKind::Apply(Operator::Globally(_), _))
            }
            FormulaKind::Apply(Operator::Globally(_), operands) => !is_finally(&operands[0]),
            _ => false,
        }
}

/// Whether each use of a fixpoint's variable is positive. `sign` is `None` where it is both.
fn is_monotone(formula: &Resolved, variable: u32, sign: Option<bool>) -> bool {
    let Formula::Apply(operator, operands) = formula else { return true };
    if *operator == Operator::Recursion(variable) {
        return sign == Some(true);
    }
    operands
        .iter()
        .enumerate()
        .all(|(at, operand)| is_monotone(operand, variable, operator.sign_of(at, sign)))
}
