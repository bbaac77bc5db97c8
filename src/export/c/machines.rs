//! Generates a function for each machine, which takes that machine's part of a step.

use super::body::BodyBuilder;
use super::function::CFunction;
use super::names::identifier;
use super::print::string;
use super::runtime::Helper;
use super::syntax::{CExpr, CStatement, Callee, Record};
use super::translator::CTranslator;
use crate::model::code::{Action, Type, nested};
use crate::model::{Edge, Formula, MachineId, Node, NodeId, Operator, Side};

impl<'a> CTranslator<'a> {
    /// Defines a function without a result, and returns the statement that calls it.
    fn procedure(&mut self, wanted_name: &str, body: Vec<CStatement>) -> CStatement {
        let name = self.globals.fresh(wanted_name);
        self.definitions.push(CFunction::internal("void", &name, &[], body));
        CStatement::Evaluate(CExpr::call_with_work(Callee::Generated(name), []))
    }

    /// `is_ready` tests that the node's delay has run out, if it has one.
    fn is_enabled(&mut self, node: &Node, edge: &Edge, is_ready: Option<&CExpr>) -> CExpr {
        let otherwise = edge.is_else.then(|| node.none_holds());
        let guards = edge.guards.iter().cloned().chain(otherwise).collect();
        let guard = self.edge_guard(&Formula::Apply(Operator::Or, guards));
        match is_ready.filter(|_| !edge.interrupts) {
            Some(is_ready) if guard.is_leaf("true") => is_ready.clone(),
            Some(is_ready) => CExpr::all([is_ready.clone(), guard]),
            None => guard,
        }
    }

    /// An action with a `return` gets a function, so that the `return` ends only the action.
    fn add_action(&mut self, actions: &[Action], name: &str, body: &mut BodyBuilder<'a>) {
        if nested(actions).any(|action| *action == Action::Return) {
            let mut callee = self.new_body();
            callee.add_actions(actions);
            body.statements.push(self.procedure(&identifier(name), callee.statements));
        } else {
            // Each copy of an entry action declares its locals again.
            body.locals.clear();
            body.add_actions(actions);
        }
    }

    /// Puts the machine at `node` in the next state, and starts the node's delay.
    pub fn add_arrival(&self, id: MachineId, node: NodeId, body: &mut BodyBuilder<'a>) {
        let symbols = &self.symbols.machines[id.index()];
        let set = |field, value| CStatement::assign(CExpr::field(Record::Next, field), value);
        body.statements.push(set(&symbols.field, CExpr::leaf(&symbols.nodes[node.index()])));
        let Some(delay_field) = &symbols.delay else { return };
        let remaining = match &self.model.machines[id].nodes[node].delay {
            None => CExpr::leaf(0),
            Some(delay) => match (delay.possible.constant(), delay.possible.ty) {
                (Some(steps @ 1..), Type::Int) => CExpr::leaf(steps - 1),
                (_, Type::Real) => {
                    CExpr::helper(Helper::RealRemaining, [body.value(&delay.possible)])
                }
                _ => CExpr::helper(Helper::Remaining, [body.value(&delay.possible)]),
            },
        };
        body.statements.push(set(delay_field, remaining));
    }

    fn take_edge(&mut self, id: MachineId, edge: &Edge) -> Vec<CStatement> {
        let (model, mut body) = (self.model, self.new_body());
        for Side { machine, edge, target } in model.sides(id, edge) {
            let machine = &model.machines[machine].name;
            let name = |relation: &str| format!("do_{machine}_{relation}_{}", target.name);
            self.add_action(&edge.action, &name("to"), &mut body);
            self.add_action(&target.entry, &name("enter"), &mut body);
        }
        model
            .sides(id, edge)
            .for_each(|side| self.add_arrival(side.machine, side.edge.to, &mut body));
        body.statements
    }

    fn leave_node(&mut self, id: MachineId, node: &Node) -> Vec<CStatement> {
        let (machine, symbols) = (&self.model.machines[id], self.symbols);
        let is_ready = (symbols.machines[id.index()].delay.as_ref())
            .filter(|_| node.delay.is_some())
            .map(|field| CExpr::field(Record::Now, field).compare("==", CExpr::leaf(0)));
        let mut guards: Vec<CExpr> =
            node.edges.iter().map(|edge| self.is_enabled(node, edge, is_ready.as_ref())).collect();
        let mut bodies: Vec<Vec<CStatement>> =
            node.edges.iter().map(|edge| self.take_edge(id, edge)).collect();
        let is_interleaved = self.model.extension.is_interleaved;
        // Where at most one edge can be enabled, there is nothing to choose.
        match &node.edges[..] {
            _ if machine.must_move || is_interleaved => {}
            [] => return Vec::new(),
            [_] if guards[0].is_leaf("true") => return bodies.remove(0),
            [_] => return vec![CStatement::when(guards.remove(0), bodies.remove(0))],
            [first, second] if !first.is_else && second.is_else && second.guards.is_empty() => {
                return vec![CStatement::If(guards.remove(0), bodies.remove(0), bodies.remove(0))];
            }
            _ => {}
        }
        let (edges, mut statements) = (guards.len(), Vec::new());
        if edges > 0 {
            statements.push(CStatement::DeclareArray("const bool enabled".to_owned(), guards));
        }
        if machine.must_move {
            let disabled = (0..edges).map(|edge| CExpr::leaf(format!("enabled[{edge}]")).negated());
            let is_blocked = CExpr::all(is_ready.into_iter().chain(disabled));
            let fail = CExpr::helper(Helper::Fail, [symbols.fault("NO_EDGE")]);
            statements.push(CStatement::when(is_blocked, [CStatement::Evaluate(fail)]));
        }
        if edges > 0 {
            if is_interleaved {
                let waits =
                    CExpr::field(Record::Work, "turn").compare("!=", CExpr::leaf(id.index()));
                statements.push(CStatement::when(waits, [CStatement::Break]));
            }
            let arguments = [string(&machine.name), edges.to_string(), "enabled".to_owned()];
            let pick = CExpr::helper(Helper::Pick, arguments.map(CExpr::leaf));
            statements.push(CStatement::switch_on_position(pick, bodies));
        }
        statements
    }

    /// Lets the machine's delay run on, if it has delays.
    pub fn count_down(&self, id: MachineId) -> Option<CStatement> {
        let delay = CExpr::field(Record::Next, self.symbols.machines[id.index()].delay.as_ref()?);
        let count_down = CStatement::Evaluate(delay.clone().postfixed("--"));
        Some(CStatement::when(delay.compare(">", CExpr::leaf(0)), [count_down]))
    }

    /// Defines the machine's function, and returns the statement that calls it.
    pub fn move_machine(&mut self, id: MachineId) -> CStatement {
        let (machine, symbols) = (&self.model.machines[id], &self.symbols.machines[id.index()]);
        let cases = machine.nodes.iter().map(|node| self.leave_node(id, node));
        let cases = symbols.nodes.iter().cloned().zip(cases).collect();
        let body = vec![CStatement::Switch(CExpr::field(Record::Now, &symbols.field), cases)];
        self.procedure(&format!("move_{}", symbols.field), body)
    }
}
