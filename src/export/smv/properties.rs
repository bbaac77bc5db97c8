//! Writes a model's properties as SMV specifications, each with the fairness that it needs.

use std::fmt::Write;

use super::{SmvNames, SmvWriter, all, any, comment};
use crate::base::Span;
use crate::model::{Atom, EdgeFairness, Fairness, Formula, NO_FAULT, Operator, Verdict, edges_in};

impl SmvWriter<'_> {
    /// In the export a fault repeats for ever. It must trigger no fairness constraint, or SMV would
    /// discard the runs that lead to it as unfair.
    fn without_fault(&self, trigger: String) -> String {
        all([trigger].into_iter().chain(self.fault.iter().map(|fault| format!("!{fault}"))))
    }

    /// The fairness constraints as LTL premises of a property. SMV's fairness declarations will not do:
    /// they apply to the whole file, they cannot refer to the edge that is taken, and NuSMV ignores
    /// `COMPASSION` in CTL.
    fn fairness_premises(&self, fairness: Fairness) -> Vec<String> {
        let model = self.model;
        let conditional = model
            .constraints
            .iter()
            .filter(|constraint| constraint.condition != Formula::constant(true));
        let mut premises: Vec<String> = conditional
            .map(|constraint| [self.guard(&constraint.condition), self.guard(&constraint.guard)])
            .chain(self.circuit.iter().flat_map(|circuit| circuit.edge_fairness(fairness)))
            .map(|[trigger, response]| {
                format!("(G F {} -> G F {response})", self.without_fault(trigger))
            })
            .collect();
        for id in
            model.machine_ids().filter(|_| fairness == Fairness::Strong && self.circuit.is_none())
        {
            for (source, node) in model.machines[id].node_ids().zip(&model.machines[id].nodes) {
                let is_choice = node.edges.iter().filter(|edge| !edge.guards.is_empty()).count()
                    > 1
                    || node.edges.iter().filter(|edge| edge.is_else).count() > 1;
                for (position, edge) in node
                    .edges
                    .iter()
                    .enumerate()
                    .filter(|(_, edge)| is_choice && edge.fairness != EdgeFairness::None)
                {
                    let enabled = self
                        .without_fault(all([self.at(id, [source]), self.enabled(node, position)]));
                    let often = if edge.fairness == EdgeFairness::Strong { "G F" } else { "F G" };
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
        let (model, mut names, mut warnings) = (self.model, SmvNames::new(), Vec::new());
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
            _ = writeln!(out, "\nINVARSPEC NAME {} := !{fault}", names.fresh_property(NO_FAULT))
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
                        names.fresh_property(&property.name)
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
        for distance in &model.distances {
            let (name, ends) = (&distance.name, distance.ends.each_ref());
            let written = match ends.map(|end| self.formula(end, false)) {
                _ if ends.iter().any(|end| model.tests_a_step(end)) => {
                    Err("inputs or edges in `COMPUTE`")
                }
                [from, to] => from.and_then(|from| Ok(format!("[{from}, {}]", to?))),
            };
            match written {
                Ok(ends) => {
                    let kind = if distance.is_longest { "MAX" } else { "MIN" };
                    _ = writeln!(
                        out,
                        "\nCOMPUTE NAME {} := {kind} {ends}",
                        names.fresh_property(name)
                    );
                }
                Err(reason) => {
                    let message = format!("`{name}` is left out: SMV cannot express {reason}");
                    _ = writeln!(out, "\n-- {}", comment(&message));
                    warnings.push((None, message));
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
            (Ok(text), _) if premises.is_empty() && !self.model.tests_a_step(formula) => {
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
            (Ok(_), _) if edges_in([formula]).next().is_some() => Err("edges in CTL"),
            (Ok(_), _) if self.model.tests_a_step(formula) => Err("inputs in CTL"),
            (Ok(_), _) if fairness == Fairness::Strong => Err("CTL under strong fairness"),
            (Ok(_), _) => Err("CTL under a conditional `<fair>`"),
            (Err(reason), _) => Err(reason),
        }
    }
}
