//! Writes guards and formulas in SMV syntax. Each result can be an operand without more parentheses.

use super::{SmvWriter, all, any, junction};
use crate::model::{Atom, Bounds, Formula, MachineId, Operator};

/// The error names what SMV cannot express.
type SmvText = Result<String, &'static str>;

const MIXED: &str = "this mix of path quantifiers and temporal operators";

impl SmvWriter<'_> {
    /// As CTL, or with `is_linear` as LTL.
    pub fn formula(&self, formula: &Formula<Atom>, is_linear: bool) -> SmvText {
        let (operator, operands) = match formula {
            Formula::Atom(atom) => return self.atom(*atom, is_linear),
            Formula::Apply(
                Operator::AllPaths | Operator::SomePath | Operator::Diamond | Operator::Box,
                _,
            ) if is_linear => return Err(MIXED),
            Formula::Apply(Operator::AllPaths, path) => return self.quantified('A', &path[0]),
            Formula::Apply(Operator::SomePath, path) => return self.quantified('E', &path[0]),
            Formula::Apply(operator, _) if operator.is_temporal() && !is_linear => {
                return Err(MIXED);
            }
            Formula::Apply(operator, operands) => (*operator, operands),
        };
        let parts = self.formulas(operands, is_linear)?;
        let window = |bounds: Option<Bounds>| {
            bounds.map_or(String::new(), |b| format!(" [{}, {}]", b.from, b.to))
        };
        Ok(match (operator, &parts[..]) {
            (Operator::Not, [a]) => format!("!{a}"),
            (Operator::And, _) => all(parts),
            (Operator::Or, _) => any(parts),
            (Operator::Xor, _) => junction(" xor ", "FALSE", parts),
            (Operator::AtMostOne, _) => format!("(count({}) <= 1)", parts.join(", ")),
            (Operator::Implies, [a, b]) => format!("({a} -> {b})"),
            (Operator::Iff, [a, b]) => format!("({a} <-> {b})"),
            (Operator::Next, [a]) => format!("(X {a})"),
            (Operator::Finally(bounds), [a]) => format!("(F{} {a})", window(bounds)),
            (Operator::Globally(bounds), [a]) => format!("(G{} {a})", window(bounds)),
            (Operator::Until(None), [a, b]) => format!("({a} U {b})"),
            (Operator::Release, [a, b]) => format!("({a} V {b})"),
            (Operator::Previous, [a]) => format!("(Y {a})"),
            (Operator::Since, [a, b]) if a == "TRUE" => format!("(O {b})"),
            (Operator::Since, [a, b]) => format!("({a} S {b})"),
            (Operator::WeakUntil, [a, b]) => format!("({b} V ({a} | {b}))"),
            (Operator::NextChange, [changes, a]) => format!("(!{changes} U ({changes} & X {a}))"),
            (Operator::Diamond, [guard, a]) if guard == "TRUE" => format!("(EX {a})"),
            (Operator::Box, [guard, a]) if guard == "TRUE" => format!("(AX {a})"),
            (Operator::Diamond | Operator::Box, _) => return Err("a guard on `diamond` or `box`"),
            _ => return Err("fixpoints or quantifiers over states"),
        })
    }

    fn formulas(
        &self,
        formulas: &[Formula<Atom>],
        is_linear: bool,
    ) -> Result<Vec<String>, &'static str> {
        formulas.iter().map(|formula| self.formula(formula, is_linear)).collect()
    }

    fn quantified(&self, quantifier: char, path: &Formula<Atom>) -> SmvText {
        let Formula::Apply(operator, operands) = path else { return self.formula(path, false) };
        if !operator.is_temporal() {
            return self.formula(path, false);
        }
        let dual = if quantifier == 'A' { 'E' } else { 'A' };
        Ok(match (operator, &self.formulas(operands, false)?[..]) {
            (Operator::Next, [a]) => format!("({quantifier}X {a})"),
            (Operator::Finally(None), [a]) => format!("({quantifier}F {a})"),
            (Operator::Globally(None), [a]) => format!("({quantifier}G {a})"),
            (Operator::Finally(Some(Bounds { from, to })), [a]) => {
                format!("({quantifier}BF {from}..{to} {a})")
            }
            (Operator::Globally(Some(Bounds { from, to })), [a]) => {
                format!("({quantifier}BG {from}..{to} {a})")
            }
            (Operator::Until(None), [a, b]) => format!("({quantifier} [{a} U {b}])"),
            (Operator::Release, [a, b]) => format!("!({dual} [!{a} U !{b}])"),
            (Operator::WeakUntil, [a, b]) => format!("!({dual} [!{b} U (!{a} & !{b})])"),
            _ => return Err(MIXED),
        })
    }

    /// The formula that the machine is at its current node after the temporal `operator`.
    fn stays(&self, id: MachineId, operator: &str) -> String {
        any(self.model.machines[id]
            .node_ids()
            .map(|node| format!("({0} & {operator} {0})", self.at(id, [node]))))
    }

    fn terminated(&self) -> String {
        let ends: Vec<String> = self
            .model
            .machine_ids()
            .map(|id| self.at_final(id))
            .filter(|end| end != "FALSE")
            .collect();
        if ends.is_empty() { "FALSE".to_owned() } else { all(ends) }
    }

    fn atom(&self, atom: Atom, is_linear: bool) -> SmvText {
        let (model, machines) = (self.model, self.model.machine_ids());
        Ok(match atom {
            Atom::Signal(signal) => self.signal(signal),
            Atom::At(machine, node) => self.at(machine, [node]),
            Atom::Emits(machine, signal) => self.emits(machine, signal),
            Atom::Ready(_) => return Err("the end of a delay"),
            Atom::Terminated => self.terminated(),
            Atom::Data(_) => self.circuit.as_ref().ok_or("data")?.atom(atom),
            Atom::Takes(machine, name) => self.takes(machine, name),
            Atom::Initial if let Some(circuit) = &self.circuit => circuit.initial(),
            Atom::Stuck(_) if self.circuit.is_some() => {
                return Err("`stuck` in a model with data, delays or parallel named edges");
            }
            Atom::Deadlock if model.extension.steps_take_edges => {
                let can_move = model.some_edge_is_enabled();
                (!model.tests_a_step(&can_move)).then_some(()).ok_or("`deadlock` with inputs")?;
                format!("!{}", self.formula(&can_move, is_linear)?)
            }
            Atom::Deadlock if let Some(circuit) = self.circuit.as_ref().filter(|_| !is_linear) => {
                all([format!("!{}", self.terminated()), circuit.stays("AX")])
            }
            Atom::Initial => {
                all(machines.map(|id| self.at(id, model.machines[id].initial.iter().copied())))
            }
            Atom::Changes(machine) if self.is_constant(machine) => "FALSE".to_owned(),
            Atom::Changes(machine) if is_linear => {
                format!("(next({0}) != {0})", self.machine(machine))
            }
            Atom::Changes(_) => return Err("`X@` in CTL"),
            Atom::Deadlock | Atom::Stuck(_) if is_linear => {
                return Err("`deadlock` or `stuck` in LTL");
            }
            Atom::Deadlock => all([format!("!{}", self.terminated())]
                .into_iter()
                .filter(|part| part != "!FALSE")
                .chain(machines.map(|id| self.stays(id, "AX")))),
            Atom::Stuck(machine) => {
                all([format!("!{}", self.at_final(machine)), self.stays(machine, "AG")])
            }
        })
    }
}
