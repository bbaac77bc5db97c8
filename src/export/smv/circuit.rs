//! Writes the steps of a model with data, delays or interleaving in SMV.
//!
//! SMV has no sequential actions, so the export holds the circuit that csmv itself checks: one
//! `DEFINE` for each gate, over the bits of the variables.

use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{SmvNames, SmvWriter, all, any, section};
use crate::base::Span;
use crate::model::code::Type;
use crate::model::data_type::Enumeration;
use crate::model::{Atom, Fairness, Field, Formula, Network, Property, edges_in};
use crate::system::{Bit, Gate, Label, System, Wire, lower_machines};

/// The prefix of the names of bits and gates. No name from the model contains a `$`.
const PREFIX: &str = "csmv$";

pub struct CircuitExport {
    system: System,
    /// The fields that have bits.
    fields: Vec<SmvVariable>,
    /// The same for the typed inputs.
    inputs: Vec<SmvVariable>,
    /// The predicates, and the edges that properties test.
    atoms: FxHashMap<Atom, Wire>,
}

struct SmvVariable {
    field: Field,
    name: String,
    domain: Domain,
}

#[derive(Clone)]
enum Domain {
    Boolean,
    Range,
    Symbols(Rc<[String]>),
}

/// The symbols of the enums so far.
#[derive(Default)]
struct Domains(Vec<(Arc<Enumeration>, Domain)>);

impl Domains {
    fn of(
        &mut self,
        ty: Type,
        enumeration: Option<Arc<Enumeration>>,
        names: &mut SmvNames,
    ) -> Domain {
        let Some(enumeration) = enumeration else {
            return if ty == Type::Bool { Domain::Boolean } else { Domain::Range };
        };
        if let Some((_, domain)) = self.0.iter().find(|known| known.0 == enumeration) {
            return domain.clone();
        }
        let symbols = enumeration.values.iter().map(|value| names.fresh(value)).collect();
        self.0.push_mut((enumeration, Domain::Symbols(symbols))).1.clone()
    }
}

impl SmvVariable {
    fn declaration(&self) -> String {
        let SmvVariable { field, name, domain } = self;
        match domain {
            Domain::Boolean => format!("{name} : boolean;"),
            Domain::Range => format!("{name} : {}..{};", field.low, field.high),
            Domain::Symbols(symbols) => format!("{name} : {{{}}};", symbols.join(", ")),
        }
    }

    /// The most significant first.
    fn bits(&self) -> impl Iterator<Item = String> {
        let SmvVariable { field, name, domain } = self;
        (0..field.bits()).rev().map(move |weight| match domain {
            Domain::Boolean => name.clone(),
            Domain::Range => format!("(({name} - ({})) / {}) mod 2 = 1", field.low, 1u64 << weight),
            Domain::Symbols(symbols) => {
                let with_bit =
                    symbols.iter().enumerate().filter(|(code, _)| code >> weight & 1 == 1);
                any(with_bit.map(|(_, symbol)| format!("({name} = {symbol})")))
            }
        })
    }
}

impl CircuitExport {
    /// The error says why the model is not finite-state, and where.
    pub fn new(model: &Network, names: &mut SmvNames) -> Result<CircuitExport, (Span, String)> {
        let edges = edges_in(model.formulas());
        let predicates = (0..model.extension.predicates.len()).map(Atom::Data);
        let atoms = Vec::from_iter(predicates.chain(edges.map(|(id, name)| Atom::Takes(id, name))));
        let as_property =
            |&atom: &Atom| Property { formula: Formula::Atom(atom), ..crate::model::no_deadlock() };
        let properties = atoms.iter().map(as_property).collect();
        let mut system =
            lower_machines(&Network { properties, distances: Vec::new(), ..model.clone() });
        system.lowering_error.take().map_or(Ok(()), |error| Err(error.into_span_and_reason()))?;
        let wire = |claim: &crate::system::Claim| {
            if let Formula::Atom(Label::Is(wire)) = claim.property.formula {
                wire
            } else {
                Wire::FALSE
            }
        };
        let (mut domains, mut of_slots) = (Domains::default(), Vec::new());
        for variable in &model.extension.variables {
            let domain = domains.of(variable.ty, variable.enumeration(), names);
            of_slots.extend(variable.slots().map(|_| domain.clone()));
        }
        let fields = model
            .fields()
            .map_err(|error| (error.span, error.cause.to_string()))?
            .into_iter()
            .zip(of_slots.into_iter().chain(std::iter::repeat(Domain::Range)))
            .filter(|(field, _)| field.bits() > 0);
        let fields = fields.map(|(field, domain)| {
            let name = names.fresh(field.name.trim_end_matches(')'));
            SmvVariable { field, name, domain }
        });
        let fields = fields.collect();
        let inputs = model.extension.inputs.iter().filter(|input| input.bits() > 0).map(|input| {
            let field = Field { name: input.name.clone(), low: input.ends[0], high: input.ends[1] };
            let domain = domains.of(input.ty, input.enumeration.clone(), names);
            SmvVariable { field, name: names.fresh(&input.name), domain }
        });

        Ok(CircuitExport {
            fields,
            inputs: inputs.collect(),
            atoms: atoms.into_iter().zip(system.specification.claims.iter().map(wire)).collect(),
            system,
        })
    }

    fn wire(&self, wire: Wire) -> String {
        match wire {
            Wire::TRUE => "TRUE".to_owned(),
            Wire::FALSE => "FALSE".to_owned(),
            _ => format!("{}{}{}", if wire.is_negated() { "!" } else { "" }, PREFIX, wire.gate()),
        }
    }

    pub fn atom(&self, atom: Atom) -> String {
        self.wire(self.atoms[&atom])
    }

    /// A message for each field whose ends, or the distance between them, NuSMV cannot represent.
    pub fn wide_ranges(&self) -> impl Iterator<Item = String> {
        self.fields.iter().chain(&self.inputs).filter_map(|variable| {
 let Field { name, low, high, .. } = &variable.field;
            let largest = low.unsigned_abs().max(high.unsigned_abs()).max(high.abs_diff(*low));
            i32::try_from(largest).is_err().then(|| {
                format!("the range {low}..{high} of `{name}` is too wide for NuSMV, whose integers have 32 bits; csmv can read the export")
            })
        })
    }

    pub fn can_fault(&self) -> bool {
        self.system.behaviour.fault.is_some()
    }

    fn state_bit(&self, bit: usize) -> String {
        format!("{}bit{bit}", PREFIX)
    }

    /// The formula that every state bit has the same value after the temporal `operator`.
    pub fn stays(&self, operator: &str) -> String {
        let bits = (0..self.system.state_bits()).map(|bit| self.state_bit(bit));
        all(bits.map(|bit| format!("(({bit} & {operator} {bit}) | (!{bit} & {operator} !{bit}))")))
    }

    pub fn initial(&self) -> String {
        all(self.system.behaviour.initial_wires().into_iter().map(|wire| self.wire(wire)))
    }

    /// The trigger and the response of each edge's fairness constraint, if `fairness` includes them.
    pub fn edge_fairness(&self, fairness: Fairness) -> impl Iterator<Item = [String; 2]> {
        let constraints =
            self.system.fairness.of_edges.iter().filter(move |_| fairness == Fairness::Strong);
        constraints
            .map(|(_, constraint)| [self.wire(constraint.trigger), self.wire(constraint.response)])
    }

    fn state_bits(&self, writer: &SmvWriter<'_>) -> Vec<String> {
        let model = writer.model;
        let of_machines = model.machine_ids().zip(&model.machines).flat_map(|(id, machine)| {
            let codes = machine.codes();
            (0..machine.bits()).rev().map(move |weight| {
                writer.at(
                    id,
                    machine.node_ids().filter(|node| codes[node.index()] >> weight & 1 == 1),
                )
            })
        });
        of_machines.chain(self.fields.iter().flat_map(SmvVariable::bits)).collect()
    }

    pub fn behaviour(&self, writer: &SmvWriter<'_>, fault: Option<&String>, out: &mut String) {
        let (system, mut named_inputs) = (&self.system, writer.input_names());
        named_inputs.extend(self.inputs.iter().flat_map(SmvVariable::bits));
        section(out, "VAR", self.fields.iter().map(SmvVariable::declaration));
        section(out, "IVAR", self.inputs.iter().map(SmvVariable::declaration));
        let input = |bit: usize| {
            named_inputs.get(bit).cloned().unwrap_or_else(|| format!("{}choice{bit}", PREFIX))
        };
        let choices = (named_inputs.len()..system.input_bits())
            .map(|bit| format!("{} : boolean;", input(bit)));
        section(
            out,
            "-- Whose turn it is, which edges are taken and what is drawn.\nIVAR",
            choices,
        );
        let bits = self.state_bits(writer).into_iter().enumerate();
        section(
            out,
            "DEFINE",
            bits.map(|(bit, value)| format!("{} := {value};", self.state_bit(bit))),
        );
        let fairness_wires = system
            .fairness
            .of_edges
            .iter()
            .flat_map(|(_, constraint)| [constraint.trigger, constraint.response]);
        let roots: Vec<Wire> = [
            &system.behaviour.initial_wires(),
            &system.behaviour.transition_wires(),
            &self.atoms.values().copied().collect(),
        ]
        .into_iter()
        .flatten()
        .copied()
        .chain(system.behaviour.fault)
        .chain(fairness_wires)
        .collect();
        let gate = |wire: Wire| {
            let value = match system.circuit.gate(wire) {
                Gate::Bit(Bit::State(bit)) => self.state_bit(*bit),
                Gate::Bit(Bit::Next(bit)) => format!("next({})", self.state_bit(*bit)),
                Gate::Bit(Bit::Input(bit)) => input(*bit),
                Gate::And(operands) => all(operands.iter().map(|&operand| self.wire(operand))),
                Gate::Xor([a, b]) => format!("{} xor {}", self.wire(*a), self.wire(*b)),
                Gate::Choose([test, low, high]) => {
                    format!("{} ? {} : {}", self.wire(*test), self.wire(*high), self.wire(*low))
                }
            };
            format!("{} := {value};", self.wire(wire))
        };
        let gates =
            system.circuit.cone(&roots).into_iter().filter(|&wire| wire != Wire::TRUE).map(gate);
        let named = fault
            .zip(system.behaviour.fault)
            .map(|(name, wire)| format!("{name} := {};", self.wire(wire)));
        section(out, "-- The guards, actions and delays.\nDEFINE", gates.chain(named));
        let same =
            (0..system.state_bits()).map(|bit| format!("(next({0}) <-> {0})", self.state_bit(bit)));
        let halts = fault.map(|fault| all([fault.clone()].into_iter().chain(same)));
        let steps =
            all(system.behaviour.transition_wires().into_iter().map(|wire| self.wire(wire)));
        _ = writeln!(
            out,
            "\nINIT {}\n\nTRANS {}",
            self.initial(),
            any([steps].into_iter().chain(halts))
        );
    }
}
