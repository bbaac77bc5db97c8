//! A function for each machine, which takes its part of a step.

use std::collections::{BTreeMap, BTreeSet};

use super::expression::{Level, Text};
use super::statement::Coder;
use super::symbols::{Symbols, comment, identifier, string};
use super::{block, function, indented};
use crate::base::unique_names::Names;
use crate::model::code::{Action, Type, VariableId, nested};
use crate::model::{Atom, Edge, Formula, Guard, MachineId, Network, Node, Operator};

pub struct Writer<'a> {
    pub model: &'a Network,
    pub symbols: &'a Symbols,
    pub held: &'a BTreeSet<VariableId>,
    pub globals: Names,
    /// What a local must not be called.
    pub taken: Names,
    /// Each comes after those that it calls.
    pub definitions: Vec<String>,
    /// By predicate: its expression, or the call of a function if it may have no value.
    pub tests: BTreeMap<usize, Text>,
}

impl<'a> Writer<'a> {
    pub fn coder(&self) -> Coder<'a> {
        Coder::new(self.model, self.symbols, self.held, &self.taken)
    }

    fn predicate(&mut self, number: usize) -> Text {
        if !self.tests.contains_key(&number) {
            let (mut coder, (code, written)) =
                (self.coder(), &self.model.extension.predicates[number]);
            coder.state = "s->now->";
            let mut test = coder.test(code);
            if test.may_fault {
                let name = self.globals.fresh(&format!("test_{number}"));
                let opening = ["const $p_fault before = s->fault;", "s->fault = $P_OK;"]
                    .map(|own| self.symbols.prefixed(own));
                let body = [&opening[..], &[format!("return truth_of(s, before, {});", test.text)]]
                    .concat();
                self.definitions.push(format!(
                    "{}\n{}",
                    comment(written),
                    function(&format!("static truth {name}(work *s)"), &body)
                ));
                test.text = format!("{name}(s)");
            }
            self.tests.insert(number, test);
        }
        self.tests[&number].clone()
    }

    /// A predicate that has no value is false here.
    pub fn guard(&mut self, guard: &Guard) -> Text {
        let operands: Vec<Text> = guard.operands().iter().map(|own| self.guard(own)).collect();
        let joined = |sign: &str| {
            Text::truth(
                operands.iter().map(|own| own.under(Level::Logic)).collect::<Vec<_>>().join(sign),
                Level::Logic,
            )
        };
        let parity = |is_odd: bool| {
            let sum: Vec<String> = operands.iter().map(|own| own.under(Level::Atom)).collect();
            Text::truth(
                format!("({}) % 2 == {}", sum.join(" + "), u8::from(is_odd)),
                Level::Comparison,
            )
        };
        match (guard, &operands[..]) {
            (Formula::Atom(Atom::Signal(id)), _) => {
                Text::truth(format!("s->signals.{}", self.symbols.signals[id.index()]), Level::Atom)
            }
            (Formula::Atom(Atom::At(id, node)), _) => {
                let own = &self.symbols.machines[id.index()];
                Text::truth(
                    format!("s->now->{} == {}", own.field, own.nodes[node.index()]),
                    Level::Comparison,
                )
            }
            (Formula::Atom(Atom::Data(number)), _) => match self.predicate(*number) {
                own if own.may_fault => {
                    Text::truth(format!("{} == YES", own.text), Level::Comparison)
                }
                own => own,
            },
            (Formula::Apply(Operator::Not, _), [only]) => {
                Text::truth(format!("!{}", only.under(Level::Atom)), Level::Atom)
            }
            (_, []) => {
                Text::truth((guard.operator() == Some(Operator::And)).to_string(), Level::Atom)
            }
            (_, [only]) => only.clone(),
            (Formula::Apply(Operator::Implies, _), [a, b]) => Text::truth(
                format!("!{} || {}", a.under(Level::Atom), b.under(Level::Logic)),
                Level::Logic,
            ),
            (Formula::Apply(Operator::And, _), _) => joined(" && "),
            (Formula::Apply(Operator::Or, _), _) => joined(" || "),
            _ => parity(guard.operator() == Some(Operator::Xor)),
        }
    }

    fn may_lack_value(&mut self, guard: &Guard) -> bool {
        guard
            .atoms()
            .any(|atom| matches!(*atom, Atom::Data(number) if self.predicate(number).may_fault))
    }

    fn three_valued(&mut self, guard: &Guard) -> String {
        if !self.may_lack_value(guard) {
            return format!("{} ? YES : NO", self.guard(guard).under(Level::Atom));
        }
        let operands: Vec<String> =
            guard.operands().iter().map(|own| self.three_valued(own)).collect();
        let folded = |helper: &str| {
            operands
                .iter()
                .cloned()
                .reduce(|a, b| format!("{helper}({a}, {b})"))
                .unwrap_or_default()
        };
        match (guard, &operands[..]) {
            (Formula::Atom(Atom::Data(number)), _) => self.predicate(*number).text,
            (Formula::Apply(Operator::Not, _), [only]) => format!("negated({only})"),
            (Formula::Apply(Operator::Implies, _), [a, b]) => format!("either(negated({a}), {b})"),
            (Formula::Apply(Operator::Iff, _), _) => format!("negated({})", folded("differ")),
            (Formula::Apply(Operator::And, _), _) => folded("both"),
            (Formula::Apply(Operator::Or, _), _) => folded("either"),
            _ => folded("differ"),
        }
    }

    fn enabling(&mut self, node: &Node, edge: &Edge, is_ready: Option<&String>) -> Text {
        let otherwise = edge.is_else.then(|| node.none_holds());
        let guard =
            Formula::Apply(Operator::Or, edge.guards.iter().cloned().chain(otherwise).collect());
        let own = match self.may_lack_value(&guard) {
            true => Text::truth(format!("decided(s, {})", self.three_valued(&guard)), Level::Atom),
            false => self.guard(&guard),
        };
        match is_ready.filter(|_| !edge.interrupts) {
            Some(is_ready) if own.text == "true" => {
                Text::truth(is_ready.clone(), Level::Comparison)
            }
            Some(is_ready) => {
                Text::truth(format!("{is_ready} && {}", own.under(Level::Logic)), Level::Logic)
            }
            None => own,
        }
    }

    /// In place, unless it has a `return`, which must end it alone.
    fn action(&mut self, actions: &[Action], name: &str, coder: &mut Coder<'a>) {
        if !nested(actions).any(|own| *own == Action::Return) {
            // Each copy of an entry declares its locals again.
            coder.locals.clear();
            return coder.run(actions);
        }
        let (name, mut own) = (self.globals.fresh(&identifier(name)), self.coder());
        own.run(actions);
        self.definitions.push(function(&format!("static void {name}(work *s)"), &own.lines));
        coder.lines.push(format!("{name}(s);"));
    }

    pub fn arrive(&self, id: MachineId, node: usize, coder: &mut Coder<'a>) {
        let (own, delay) = (
            &self.symbols.machines[id.index()],
            self.model.machines[id].nodes[node].delay.as_ref(),
        );
        coder.lines.push(format!("s->next.{} = {};", own.field, own.nodes[node]));
        let Some(field) = &own.delay else { return };
        let remaining = delay.map_or("0".to_owned(), |delay| {
            match (delay.possible.constant(), delay.possible.ty) {
                (Some(steps @ 1..), Type::Int) => (steps - 1).to_string(),
                (_, Type::Real) => {
                    format!("real_remaining(s, {})", coder.value(&delay.possible).text)
                }
                _ => format!("remaining(s, {})", coder.value(&delay.possible).text),
            }
        });
        coder.lines.push(format!("s->next.{field} = {remaining};"));
    }

    fn taking(&mut self, id: MachineId, edge: &Edge) -> Vec<String> {
        let (machine, mut coder) = (&self.model.machines[id], self.coder());
        let target = &machine.nodes[edge.to];
        self.action(&edge.action, &format!("do_{}_to_{}", machine.name, target.name), &mut coder);
        self.action(
            &target.entry,
            &format!("do_{}_enter_{}", machine.name, target.name),
            &mut coder,
        );
        self.arrive(id, edge.to.index(), &mut coder);
        coder.lines
    }

    fn node(&mut self, id: MachineId, node: &Node) -> Vec<String> {
        let (machine, symbols) = (&self.model.machines[id], self.symbols);
        let is_ready = symbols.machines[id.index()]
            .delay
            .as_ref()
            .filter(|_| node.delay.is_some())
            .map(|own| format!("s->now->{own} == 0"));
        let guards: Vec<Text> =
            node.edges.iter().map(|edge| self.enabling(node, edge, is_ready.as_ref())).collect();
        let bodies: Vec<Vec<String>> =
            node.edges.iter().map(|edge| self.taking(id, edge)).collect();
        let takes_turns = self.model.extension.is_interleaved;
        match (&guards[..], &node.edges[..]) {
            _ if machine.must_move || takes_turns => {}
            ([], _) => return Vec::new(),
            ([only], _) if only.text == "true" => return bodies.concat(),
            ([only], _) => return block(&format!("if ({})", only.text), &bodies[0]),
            ([first, _], [one, other])
                if !one.is_else && other.is_else && other.guards.is_empty() =>
            {
                return [
                    vec![format!("if ({}) {{", first.text)],
                    indented(&bodies[0]),
                    block("} else", &bodies[1]),
                ]
                .concat();
            }
            _ => {}
        }
        let is_blocked = is_ready
            .into_iter()
            .chain((0..guards.len()).map(|at| format!("!enabled[{at}]")))
            .reduce(|a, b| format!("{a} && {b}"));
        let mut lines = Vec::new();
        if !guards.is_empty() {
            let listed: Vec<String> = guards.iter().map(|own| format!("{},", own.text)).collect();
            lines = [
                vec!["const bool enabled[] = {".to_owned()],
                indented(&listed),
                vec!["};".to_owned()],
            ]
            .concat();
        }
        lines.extend(machine.must_move.then(|| {
            format!(
                "if ({}) fail(s, {});",
                is_blocked.as_deref().unwrap_or("true"),
                symbols.prefixed("$P_NO_EDGE")
            )
        }));
        if !guards.is_empty() {
            lines.extend(takes_turns.then(|| format!("if (s->turn != {}) break;", id.index())));
            let cases =
                bodies.iter().enumerate().flat_map(|(at, body)| case(&at.to_string(), body));
            lines.extend(
                [format!(
                    "switch (pick(s, {}, {}, enabled)) {{",
                    string(&machine.name),
                    guards.len()
                )]
                .into_iter()
                .chain(cases)
                .chain(["}".to_owned()]),
            );
        }
        lines
    }

    /// Returns the function's name.
    pub fn machine(&mut self, id: MachineId) -> String {
        let (machine, own) = (&self.model.machines[id], &self.symbols.machines[id.index()]);
        let mut lines: Vec<String> = own
            .delay
            .iter()
            .map(|own| format!("if (s->next.{own} > 0) s->next.{own}--;"))
            .collect();
        lines.push(format!("switch (s->now->{}) {{", own.field));
        for (node, symbol) in machine.nodes.iter().zip(&own.nodes) {
            lines.extend(case(symbol, &self.node(id, node)));
        }
        lines.push("}".to_owned());
        let name = self.globals.fresh(&format!("move_{}", own.field));
        self.definitions.push(function(&format!("static void {name}(work *s)"), &lines));
        name
    }
}

/// It has braces if it declares something.
pub fn case(label: &str, body: &[String]) -> Vec<String> {
    let declares = body.iter().any(|line| {
        ["const ", "int64_t ", "bool ", "double "].iter().any(|own| line.starts_with(own))
    });
    let body = [body, &["break;".to_owned()]].concat();
    if declares {
        block(&format!("case {label}:"), &body)
    } else {
        [vec![format!("case {label}:")], indented(&body)].concat()
    }
}
