//! The properties of an export, each with the fairness that it needs.

use std::fmt::Write;

use super::{Namer, Writer, all, any, comment};
use crate::base::Span;
use crate::model::{Atom, EdgeFairness, Fairness, Formula, NO_FAULT, Operator, Verdict};

impl Writer<'_> {
    /// A run that stays at a fault owes nothing. If it were unfair, SMV would forget the way there.
    fn without_fault(&self, trigger: String) -> String {
        all([trigger].into_iter().chain(self.fault.iter().map(|own| format!("!{own}"))))
    }

    /// What a fair run satisfies, as LTL. SMV's own fairness holds for a whole file and cannot speak
    /// of the edge that is taken; and NuSMV's CTL ignores `COMPASSION`.
    fn fairness_premises(&self, fairness: Fairness) -> Vec<String> {
        let model = self.model;
        let conditional = model
            .constraints
            .iter()
            .filter(|constraint| constraint.condition != Formula::constant(true));
        let mut premises: Vec<String> = conditional
            .map(|own| [self.guard(&own.condition), self.guard(&own.guard)])
            .chain(self.gates.iter().flat_map(|gates| gates.fair_choice(fairness)))
            .map(|[trigger, response]| {
                format!("(G F {} -> G F {response})", self.without_fault(trigger))
            })
            .collect();
        for id in
            model.machine_ids().filter(|_| fairness == Fairness::Strong && self.gates.is_none())
        {
            for (here, node) in model.machines[id].node_ids().zip(&model.machines[id].nodes) {
                let is_choice = node.edges.iter().filter(|edge| !edge.guards.is_empty()).count()
                    > 1
                    || node.edges.iter().filter(|edge| edge.is_else).count() > 1;
                for (position, edge) in node
                    .edges
                    .iter()
                    .enumerate()
                    .filter(|(_, edge)| is_choice && edge.owed != EdgeFairness::None)
                {
                    let enabled = self
                        .without_fault(all([self.at(id, [here]), self.enabled(node, position)]));
                    let often = if edge.owed == EdgeFairness::Strong { "G F" } else { "F G" };
                    premises.push(format!(
                        "({often} {enabled} -> G F ({enabled} & {}))",
                        self.arrives(id, edge.to)
                    ));
                }
            }
        }
        premises
    }

    pub fn properties(&self, out: &mut String) -> Vec<(Option<Span>, String)> {
        let (model, mut namer, mut warnings) = (self.model, Namer::new(), Vec::new());
        if model.properties.iter().any(|property| property.fairness != Fairness::Global) {
            for constraint in model
                .constraints
                .iter()
                .filter(|constraint| constraint.condition == Formula::constant(true))
            {
                _ = writeln!(
                    out,
                    "\nJUSTICE {}",
                    any([self.guard(&constraint.guard)].into_iter().chain(self.fault.clone()))
                );
            }
        }
        self.fault.iter().for_each(|fault| {
            _ = writeln!(out, "\nINVARSPEC NAME {} := !{fault}", namer.fresh_property(NO_FAULT))
        });
        let premises =
            [Fairness::None, Fairness::Strong].map(|fairness| self.fairness_premises(fairness));
        for property in &model.properties {
            out.push('\n');
            property
                .description
                .iter()
                .for_each(|description| _ = writeln!(out, "-- {}", comment(description)));
            match self.specification(
                &property.formula,
                property.fairness,
                &premises[usize::from(property.fairness == Fairness::Strong)],
            ) {
                Ok((keyword, formula)) => {
                    out.push_str(if property.expected == Verdict::Fails {
                        "-- This is expected to be false.\n"
                    } else {
                        ""
                    });
                    _ = writeln!(
                        out,
                        "{keyword} NAME {} := {formula}",
                        namer.fresh_property(&property.name)
                    );
                }
                Err(reason) => {
                    let message = format!(
                        "the property `{}` is left out: SMV cannot express {reason}",
                        property.name
                    );
                    _ = writeln!(out, "-- {}", comment(&message));
                    warnings.push((property.span, message));
                }
            }
        }
        warnings
    }

    fn specification(
        &self,
        formula: &Formula<Atom>,
        fairness: Fairness,
        premises: &[String],
    ) -> Result<(&'static str, String), &'static str> {
        let needs_fairness = formula.depends_on_fairness();
        if needs_fairness && fairness == Fairness::Global {
            return Err("liveness under global fairness");
        }
        let premises = if needs_fairness { premises } else { &[] };
        let as_ctl = self.formula(formula, false);
        match (as_ctl, formula) {
            (Ok(text), _) if premises.is_empty() && !self.tests_inputs(formula) => {
                Ok(("CTLSPEC", text))
            }
            (_, Formula::Apply(Operator::AllPaths, path))
                if let Ok(text) = self.formula(&path[0], true) =>
            {
                Ok((
                    "LTLSPEC",
                    if premises.is_empty() {
                        text
                    } else {
                        format!("\n  ({})\n  -> {text}", premises.join("\n  & "))
                    },
                ))
            }
            (Ok(_), _) if self.tests_inputs(formula) => Err("inputs in CTL"),
            (Ok(_), _) if fairness == Fairness::Strong => Err("CTL under strong fairness"),
            (Ok(_), _) => Err("CTL under a conditional `<fair>`"),
            (Err(reason), _) => Err(reason),
        }
    }

    fn tests_inputs(&self, formula: &Formula<Atom>) -> bool {
        formula.any(&|part| matches!(part, Formula::Atom(Atom::Signal(id)) if self.model.signals[*id].is_input))
    }
}
