//! From a written guard or formula to one over the model's atoms, with its quantifiers unrolled.

use std::collections::BTreeMap;

use super::code::{Compiler, Data, Power};
use super::declare::Declarations;
use super::items::Written;
use super::schema::one_line;
use super::scope::{Argument, Binding, Evaluator, Scope};
use crate::base::Span;
use crate::lang::syntax::{Constant, Expr, Kind, Name, Range};
use crate::lang::xml::Text;
use crate::model::{Atom, Bounds, Formula, Guard, MachineId, Operator};

type Resolved = Formula<Atom>;

/// A name's end, the text of what it always stood for, and what it stood for first.
type Occurrence = (usize, Option<String>, Resolved);

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Site<'a> {
    text: &'a Text,
    scope: &'a Scope,
    is_guard: bool,
    /// The fixpoints and the state quantifiers around it.
    fixpoints: u32,
    states: u32,
}

pub struct Resolver<'a> {
    declarations: &'a Declarations,
    pub evaluator: &'a mut Evaluator,
    pub data: Data,
    /// An input that no path formula has claimed yet.
    loose_input: Option<(Span, String)>,
    /// For a property's text: its names, by their starts.
    spellings: Option<BTreeMap<usize, Occurrence>>,
}

impl<'a> Resolver<'a> {
    pub fn new(declarations: &'a Declarations, evaluator: &'a mut Evaluator) -> Self {
        let extension = declarations.model.extension.clone();
        Resolver {
            declarations,
            evaluator,
            data: Data { extension, ..Data::default() },

            loose_input: None,
            spellings: None,
        }
    }

    pub fn guard(&mut self, guard: &Written<Expr>, scope: &Scope) -> Guard {
        self.guard_in(&guard.tree, &guard.text, scope)
    }

    pub fn guard_in(&mut self, guard: &Expr, text: &Text, scope: &Scope) -> Guard {
        self.expr(guard, Site { text, scope, is_guard: true, fixpoints: 0, states: 0 })
    }

    /// An operand of a pattern: what is true of a state or a step.
    pub fn condition(&mut self, written: &Written<Expr>, scope: &Scope) -> Resolved {
        let site = Site { text: &written.text, scope, is_guard: false, fixpoints: 0, states: 0 };
        let condition = self.expr(&written.tree, site);
        self.loose_input = None;
        if condition.speaks_of_paths() {
            self.error(
                &written.tree.range,
                site,
                "a pattern takes conditions; for a path formula use `<property>`",
            );
        }
        condition
    }

    /// The formula, and its text with the parameters filled in.
    pub fn property(&mut self, written: &Written<Expr>, scope: &Scope) -> (Resolved, String) {
        self.spellings = Some(BTreeMap::new());
        let formula = self.state_formula(
            &written.tree,
            Site { text: &written.text, scope, is_guard: false, fixpoints: 0, states: 0 },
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

    /// A value that its template never used must still make sense.
    pub fn check_unused(&mut self, word: &str, argument: &Argument) {
        let value = &argument.value.tree;
        let is_known = |word: &str| {
            argument.scope.find(word).is_some() || self.evaluator.parameters.contains_key(word)
        };
        let mut lookup = |word: &str, range: &Range| {
            if is_known(word) { Ok(1) } else { Err(crate::lang::syntax::Mistake::new(range, "")) }
        };
        let is_number =
            value.number.as_ref().is_ok_and(|number| number.evaluate(&mut lookup).is_ok());
        let names_something = matches!(value.guard, Ok(Expr { kind: Kind::Name(_), .. }) | Err(_));
        // A bare name may be meant for a signal that this instance happens not to emit.
        if !is_number && !names_something {
            self.argument(word, argument, true);
        }
    }

    fn error(&mut self, range: &Range, site: Site<'_>, message: impl Into<String>) {
        self.evaluator.diagnostics.error(site.text.span_of(range), message);
    }

    /// What `expr` expands to at least, whatever the values of the indices that are still open.
    fn least_terms(&mut self, expr: &Expr, site: Site<'_>) -> u64 {
        crate::base::limits::deeper(|| match &expr.kind {
            Kind::OverIndices { var, bounds, body, .. } => match self.bounds(bounds, site) {
                Some([from, to]) if from <= to => {
                    let scope = &site.scope.with(var, Binding::Number(None));
                    to.abs_diff(from)
                        .saturating_add(1)
                        .saturating_mul(self.least_terms(body, Site { scope, ..site }))
                }
                _ => 1,
            },
            Kind::Apply(_, operands) => {
                operands.iter().map(|own| self.least_terms(own, site)).fold(1, u64::saturating_add)
            }
            Kind::Ctl(_, body) => self.least_terms(body, site),
            _ => 1,
        })
    }

    /// Resolves where a state is meant. A path formula there means `A` of it.
    fn state_formula(&mut self, expr: &Expr, site: Site<'_>) -> Resolved {
        let outer = self.loose_input.take();
        let formula = self.expr(expr, site);
        let is_path = formula.speaks_of_paths();
        self.claim_inputs(is_path, outer);
        if is_path { formula.under(Operator::AllPaths) } else { formula }
    }

    fn claim_inputs(&mut self, is_path: bool, outer: Option<(Span, String)>) {
        if let (Some((span, name)), false) =
            (std::mem::replace(&mut self.loose_input, outer), is_path)
        {
            let message =
                format!("the input `{name}` belongs to a step, so a state formula cannot test it");
            let help = format!(
                "use the path form, without `A` or `E` on each operator: `G ({name} -> F …)`"
            );
            self.evaluator.diagnostics.error_with_help(span, message, || Some(help));
        }
    }

    fn expr(&mut self, expr: &Expr, site: Site<'_>) -> Resolved {
        crate::base::limits::deeper(|| self.try_expr(expr, site)).unwrap_or(Formula::constant(true))
    }

    fn try_expr(&mut self, expr: &Expr, site: Site<'_>) -> Option<Resolved> {
        let span = || site.text.span_of(&expr.range);
        self.evaluator.afford(1, 0, span)?;
        let is_boolean = match &expr.kind {
            Kind::Apply(operator, _) => operator.is_boolean(),
            other => matches!(
                other,
                Kind::Truth(_)
                    | Kind::Data(_)
                    | Kind::Name(_)
                    | Kind::OverIndices { .. }
                    | Kind::OverNodes { .. }
            ),
        };
        if site.is_guard && !is_boolean {
            self.error(
                &expr.range,
                site,
                "a guard speaks only of signals and nodes; quote a name that is also an operator",
            );
            return None;
        }
        let junction = |all: bool| if all { Operator::And } else { Operator::Or };
        Some(match &expr.kind {
            Kind::Truth(constant) => Formula::constant(self.number(constant, site)? != 0),
            Kind::Data(term) => {
                let code = Compiler::new(
                    &mut self.data,
                    self.evaluator,
                    site.text,
                    site.scope,
                    Power::Read,
                )
                .whole(term)?;
                self.data
                    .predicate(code, site.scope.filled_in(&site.text.value[expr.range.clone()]))
            }
            Kind::Name(name) => self.recorded_name(name, site)?,
            Kind::Apply(operator, operands) => self.apply(*operator, operands, site),
            Kind::Ctl(quantifier, temporal) => {
                let outer = self.loose_input.take();
                let path = self.expr(temporal, site);
                self.claim_inputs(path.operands().iter().any(Formula::speaks_of_paths), outer);
                path.under(*quantifier)
            }
            Kind::Bounded { always, bounds, body } => {
                let (body, [from, to]) = (self.expr(body, site), self.bounds(bounds, site)?);
                if from < 0 || to < from {
                    self.error(
                        &(bounds[0].range.start..bounds[1].range.end),
                        site,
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
            Kind::NextChange { machine, body } => {
                let body = self.expr(body, site);
                Formula::Apply(
                    Operator::NextChange,
                    vec![Formula::Atom(Atom::Changes(self.machine(machine, site)?)), body],
                )
            }
            Kind::Stuck(machine) => Formula::Atom(Atom::Stuck(self.machine(machine, site)?)),
            Kind::OverIndices { all, var, bounds, body } => {
                let [from, to] = self.bounds(bounds, site)?;
                let coming = self.least_terms(expr, site);
                self.evaluator.afford(0, coming, span)?;
                Formula::Apply(
                    junction(*all),
                    self.unroll(var, (from..=to).map(|i| Binding::Number(Some(i))), body, site),
                )
            }
            Kind::OverNodes { all, var, machine, body } => {
                let nodes = &self.declarations.model.machines[self.machine(machine, site)?].nodes;
                Formula::Apply(
                    junction(*all),
                    self.unroll(
                        var,
                        nodes.iter().map(|n| Binding::Node(n.name.clone())),
                        body,
                        site,
                    ),
                )
            }
            Kind::OverStates { all, var, filter, body } => {
                let scope = site.scope.with(var, Binding::State(site.states));
                let inner = Site { scope: &scope, states: site.states + 1, ..site };
                let operator = if *all {
                    Operator::AllStates(site.states)
                } else {
                    Operator::SomeState(site.states)
                };
                Formula::Apply(
                    operator,
                    vec![self.state_formula(filter, inner), self.state_formula(body, inner)],
                )
            }
            Kind::InState(var) => {
                Formula::Apply(Operator::InState(self.state(var, &expr.range, site)?), Vec::new())
            }
            Kind::AtState(var, body) => self
                .state_formula(body, site)
                .under(Operator::AtState(self.state(var, &expr.range, site)?)),
            Kind::Fixpoint { least, var, body } => {
                let number = site.fixpoints;
                let scope = site.scope.with(var, Binding::Recursion(number));
                let body =
                    self.state_formula(body, Site { scope: &scope, fixpoints: number + 1, ..site });
                if !is_monotone(&body, number, Some(true)) {
                    self.error(&expr.range, site, format!("`{var}` stands under an odd number of negations, so there is no fixpoint"));
                }
                body.under(if *least {
                    Operator::Least(number)
                } else {
                    Operator::Greatest(number)
                })
            }
        })
    }

    fn apply(&mut self, operator: Operator, operands: &[Expr], site: Site<'_>) -> Resolved {
        let resolved = match (operator, operands) {
            (Operator::Diamond | Operator::Box, [body]) => {
                vec![Formula::constant(true), self.state_formula(body, site)]
            }
            (Operator::Diamond | Operator::Box, [guard, body]) => {
                vec![
                    self.expr(guard, Site { is_guard: true, ..site }),
                    self.state_formula(body, site),
                ]
            }
            (Operator::AllPaths | Operator::SomePath, [path]) => {
                let outer = self.loose_input.take();
                let path = self.expr(path, site);
                self.claim_inputs(true, outer);
                vec![path]
            }
            _ => operands.iter().map(|operand| self.expr(operand, site)).collect(),
        };
        if operator == Operator::Implies && looks_like_a_slip(&operands[0]) {
            let message = "this reads as `(AG p) -> q`; write `AG (p -> q)`, or keep it with those parentheses";
            self.evaluator.diagnostics.warning(site.text.span_of(&operands[0].range), message);
        }
        Formula::Apply(operator, resolved)
    }

    fn unroll(
        &mut self,
        var: &str,
        values: impl Iterator<Item = Binding>,
        body: &Expr,
        site: Site<'_>,
    ) -> Vec<Resolved> {
        let round = |value: Binding| {
            self.evaluator
                .has_terms_left()
                .then(|| self.expr(body, Site { scope: &site.scope.with(var, value), ..site }))
        };
        values.map_while(round).collect()
    }

    fn number(&mut self, constant: &Constant, site: Site<'_>) -> Option<i64> {
        self.evaluator.number(constant, site.text, site.scope)
    }

    fn bounds(&mut self, bounds: &[Constant; 2], site: Site<'_>) -> Option<[i64; 2]> {
        let [from, to] = bounds.each_ref().map(|bound| self.number(bound, site));
        Some([from?, to?])
    }

    fn state(&mut self, var: &str, range: &Range, site: Site<'_>) -> Option<u32> {
        if let Some(Binding::State(number)) = site.scope.find(var) {
            return Some(*number);
        }
        self.error(
            range,
            site,
            format!("no `forall {var} where …` or `exists {var} where …` binds `{var}`"),
        );
        None
    }

    fn machine(&mut self, name: &Name, site: Site<'_>) -> Option<MachineId> {
        let spelled = self.evaluator.spell(name, site.text, site.scope)?;
        let id = self.declarations.machine(
            &spelled,
            site.text.span_of(&name.range),
            &mut self.evaluator.diagnostics,
        )?;
        self.record(name, &Formula::Atom(Atom::Changes(id)));
        Some(id)
    }

    fn recorded_name(&mut self, name: &Name, site: Site<'_>) -> Option<Resolved> {
        // A bound guard has a text of its own.
        let spellings = self.spellings.take();
        let resolved = self.name(name, site);
        self.spellings = spellings;
        let is_argument = matches!(site.scope.find(&name.head), Some(Binding::Argument(_)));
        if is_argument || matches!(resolved, Some(Formula::Atom(_))) {
            self.record(name, resolved.as_ref()?);
        }
        resolved
    }

    fn record(&mut self, name: &Name, resolved: &Resolved) {
        let Some(spellings) = &mut self.spellings else { return };
        let spelling = || {
            resolved.operand_text(&|atom| match *atom {
                Atom::Data(predicate) => self.data.extension.predicates[predicate].1.clone(),
                _ => self.declarations.model.atom_text(atom),
            })
        };
        let entry = spellings
            .entry(name.range.start)
            .or_insert_with(|| (name.range.end, Some(spelling()), resolved.clone()));
        entry.1.take_if(|earlier| entry.2 != *resolved && *earlier != spelling());
    }

    fn name(&mut self, name: &Name, site: Site<'_>) -> Option<Resolved> {
        let span = site.text.span_of(&name.range);
        let keyword = match (name.word(), site.scope.find(&name.head)) {
            (Some(word), Some(Binding::Argument(argument))) => {
                return self.argument(word, argument, site.is_guard);
            }
            (Some(_), Some(Binding::Recursion(number))) if !site.is_guard => {
                return Some(Formula::Apply(Operator::Recursion(*number), Vec::new()));
            }
            (Some(word @ ("true" | "false")), _) => Some(Formula::constant(word == "true")),
            (Some("deadlock"), _) if !site.is_guard => Some(Formula::Atom(Atom::Deadlock)),
            (Some("terminated"), _) if !site.is_guard => Some(Formula::Atom(Atom::Terminated)),
            (Some("initial"), _) if !site.is_guard => Some(Formula::Atom(Atom::Initial)),
            _ => None,
        };
        let spelled = self.evaluator.spell(name, site.text, site.scope)?;
        if keyword.is_some() {
            if self.declarations.has_signal(&spelled) {
                let word = &name.head;
                self.evaluator.diagnostics.warning(
                    span,
                    format!("this is the built-in `{word}`; the signal is `'{word}'`"),
                );
            }
            return keyword;
        }
        let atom = self.declarations.atom(&spelled, span, &mut self.evaluator.diagnostics)?;
        if let Atom::Signal(id) = atom
            && !site.is_guard
            && self.declarations.model.signals[id].is_input
        {
            self.loose_input.get_or_insert((span, spelled.text));
        }
        Some(Formula::Atom(atom))
    }

    fn argument(&mut self, word: &str, argument: &Argument, is_guard: bool) -> Option<Resolved> {
        self.evaluator.expand(argument)?;
        let site = Site {
            text: &argument.value.text,
            scope: &argument.scope,
            is_guard,
            fixpoints: 0,
            states: 0,
        };
        match &argument.value.tree.guard {
            Ok(guard) => {
                let resolved = self.expr(guard, site);
                if resolved.any(
                    &|part| matches!(part, Formula::Apply(operator, _) if !operator.is_boolean()),
                ) {
                    self.error(
                        &guard.range,
                        site,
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

/// `AG p -> q` or `G p -> q`; but `G F p -> q` is how a fairness premise is written.
fn looks_like_a_slip(premise: &Expr) -> bool {
    let is_finally = |expr: &Expr| matches!(expr.kind, Kind::Apply(Operator::Finally(_), _));
    !premise.is_parenthesised
        && match &premise.kind {
            Kind::Ctl(Operator::AllPaths, path) => {
                matches!(path.kind, Kind::Apply(Operator::Globally(_), _))
            }
            Kind::Apply(Operator::Globally(_), operands) => !is_finally(&operands[0]),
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
