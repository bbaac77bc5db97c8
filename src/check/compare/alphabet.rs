//! Matches the names of two models: what is observed of their states, and their inputs.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::CompareRequest;
use super::operand::Operand;
use crate::base::{Diagnostic, Severity, nearest};
use crate::export::smv::plain_identifier;
use crate::model::{matches_indices, names_part_of};
use crate::system::Wire;
use crate::system::interface::{NamedInput, Output, OutputKind};

const MOST_NAMED: usize = 8;

/// What a behaviour is made of.
pub struct Alphabet {
    /// Each in both models.
    pub kept: Vec<[Output; 2]>,
    /// By model, wires that correspond one by one, and are equal if all that is kept is.
    pub observed: [Vec<Wire>; 2],
    /// Their bits are those of a letter. Under stuttering there are none.
    pub inputs: Vec<NamedInput>,
    /// By model and input bit, the bit of the letter that it is.
    pub letter_bits: [Vec<Option<usize>>; 2],
}

/// SMV has no name such as `eat[0]` for a single variable, so `convert` writes `eat_0`. This gives
/// such names of a program back the spelling of the network that it is compared with.
fn adopt_spelling(operands: &mut [Operand<'_>; 2]) {
    let (network, program) = match operands.each_mut() {
        [first, second] if first.network().is_some() && second.network().is_none() => {
            (first, second)
        }
        [first, second] if first.network().is_none() && second.network().is_some() => {
            (second, first)
        }
        _ => return,
    };
    let outputs =
        network.interface.outputs.iter().filter(|output| output.kind == OutputKind::Signal);
    let inputs = network.interface.inputs.iter().map(|input| &input.name);
    let names = BTreeSet::from_iter(outputs.map(|output| &output.name).chain(inputs));
    let interface = &mut program.interface;
    let own = interface.outputs.iter_mut().map(|output| &mut output.name);
    let own = Vec::from_iter(own.chain(interface.inputs.iter_mut().map(|input| &mut input.name)));
    let taken = BTreeSet::from_iter(own.iter().map(|name| (**name).clone()));
    let mut spellings: FxHashMap<String, Vec<&String>> = FxHashMap::default();
    for &name in &names {
        spellings.entry(plain_identifier(name)).or_default().push(name);
    }
    for name in own {
        if let Some(&[only]) = spellings.get(name).map(Vec::as_slice)
            && !taken.contains(only)
        {
            name.clone_from(only);
        }
    }
}

fn kept_outputs(
    operands: &[Operand<'_>; 2],
    keep: &[String],
) -> Result<Vec<[Output; 2]>, Diagnostic> {
    let outputs = operands.each_ref().map(|operand| &operand.interface.outputs);
    // Where a signal and a node share a name, the signal is meant.
    let by_name = outputs.map(|outputs| {
        FxHashMap::from_iter(outputs.iter().rev().map(|output| (output.name.as_str(), output)))
    });
    let in_both =
        |name: &str| Some([(*by_name[0].get(name)?).clone(), (*by_name[1].get(name)?).clone()]);
    if keep.is_empty() {
        let of_kind = |kind: OutputKind| {
            let pairs = outputs[0].iter().filter(|output| output.kind == kind);
            let pairs = pairs.filter_map(|output| in_both(&output.name));
            Some(Vec::from_iter(pairs.filter(|pair| pair[1].kind == kind)))
                .filter(|pairs| !pairs.is_empty())
        };
        return of_kind(OutputKind::Signal).or_else(|| of_kind(OutputKind::SharedVariable)).ok_or_else(|| {
            let [old, new] = operands.each_ref().map(|operand| operand.file);
            let message = format!("{old} and {new} emit no signal in common, so there is nothing to compare");
            let help = "give the signals the same names in both, or name nodes or variables in `--keep`";
            Diagnostic::about_file(message).with_help(Some(help.to_owned()))
        });
    }
    let (mut kept, mut seen) = (Vec::new(), BTreeSet::new());
    for pattern in keep {
        let names = outputs.iter().copied().flatten().map(|output| output.name.as_str());
        let mut names = Vec::from_iter(names.filter(|name| names_part_of(pattern, name)));
        if names.iter().any(|name| matches_indices(pattern, name)) {
            names.retain(|name| matches_indices(pattern, name));
        }
        for name in if names.is_empty() { vec![pattern.as_str()] } else { names } {
            let Some(pair) = in_both(name) else {
                let lacking = usize::from(by_name[0].contains_key(name));
                return Err(missing(name, &operands[lacking]));
            };
            kept.extend(seen.insert(name).then_some(pair));
        }
    }
    Ok(kept)
}

fn missing(name: &str, Operand { file, interface, .. }: &Operand<'_>) -> Diagnostic {
    let help = match interface.inputs.iter().any(|input| input.name == name) {
        true => {
            Some(format!("`{name}` is an input there; inputs are seen unless `--stutter` is given"))
        }
        false => nearest(name, interface.outputs.iter().map(|output| &output.name)),
    };
    let message =
        format!("--keep: {file} emits no signal `{name}`, and has no such node or variable");
    Diagnostic::about_file(message).with_help(help)
}

/// A name that only one model has may be misspelt, and would then go unnoticed.
pub fn unmatched_names(operands: &[Operand<'_>; 2], request: &CompareRequest) -> Vec<Diagnostic> {
    let signals = operands.each_ref().map(|operand| {
        let outputs = operand.interface.outputs.iter();
        BTreeSet::from_iter(
            outputs.filter(|output| output.kind == OutputKind::Signal).map(|output| &output.name),
        )
    });
    let inputs = operands.each_ref().map(|operand| {
        BTreeSet::from_iter(operand.interface.inputs.iter().map(|input| &input.name))
    });
    let mut notes = Vec::new();
    for (side, operand) in operands.iter().enumerate() {
        // An implementation has signals of its own, and so has every SMV model.
        let expects_signals = request.keep.is_empty()
            && operand.network().is_some()
            && !(request.refines && side == 1);
        let kinds = [
            (expects_signals, &signals, "these signals, so they are not compared"),
            (!request.stutters, &inputs, "these inputs, so the other model ignores them"),
        ];
        for (_, names, remark) in kinds.into_iter().filter(|kind| kind.0) {
            let own =
                Vec::from_iter(names[side].difference(&names[1 - side]).map(|name| name.as_str()));
            let rest = if own.len() > MOST_NAMED { ", …" } else { "" };
            let message = format!(
                "only {} has {remark}: {}{rest}",
                operand.file,
                own[..own.len().min(MOST_NAMED)].join(", ")
            );
            notes.extend((!own.is_empty()).then(|| Diagnostic {
                severity: Severity::Note,
                ..Diagnostic::about_file(message)
            }));
        }
    }
    notes
}

impl Alphabet {
    /// With an empty `keep`, it has the signals that both emit, or else their shared variables.
    pub fn of(
        operands: &mut [Operand<'_>; 2],
        keep: &[String],
        stutters: bool,
    ) -> Result<Self, Diagnostic> {
        adopt_spelling(operands);
        let [old, new] = operands.each_ref().map(|operand| operand.file);
        let mut alphabet = Alphabet {
            kept: kept_outputs(operands, keep)?,
            observed: Default::default(),
            inputs: Vec::new(),
            letter_bits: operands.each_ref().map(|operand| vec![None; operand.system.input_bits()]),
        };
        for pair in &alphabet.kept {
            for (side, operand) in operands.iter_mut().enumerate() {
                let wires = pair[side]
                    .value
                    .aligned_with(&pair[1 - side].value, &mut operand.system.circuit);
                alphabet.observed[side].extend(wires.ok_or_else(|| {
                    let name = &pair[0].name;
                    Diagnostic::about_file(format!(
                        "`{name}` has names as its values in only one of {old} and {new}"
                    ))
                })?);
            }
        }
        let mut positions: FxHashMap<&str, usize> = FxHashMap::default();
        for (side, operand) in operands.iter().enumerate().filter(|_| !stutters) {
            for input @ NamedInput { name, bits, values } in &operand.interface.inputs {
                let position = *positions.entry(name).or_insert_with(|| alphabet.add(input));
                let shared = &alphabet.inputs[position];
                if shared.values != *values {
                    let message = format!(
                        "the input `{name}` is {} in {old}, but {values} in {new}",
                        shared.values
                    );
                    let help = "give it one type in both, and narrow it with `assume` where needed";
                    return Err(Diagnostic::about_file(message).with_help(Some(help.to_owned())));
                }
                for (own, bit) in bits.clone().zip(shared.bits.clone()) {
                    alphabet.letter_bits[side][own] = Some(bit);
                }
            }
        }
        Ok(alphabet)
    }

    fn add(&mut self, input: &NamedInput) -> usize {
        let start = self.inputs.last().map_or(0, |last| last.bits.end);
        let bits: Range<usize> = start..start + input.bits.len();
        self.inputs.push(NamedInput { bits, ..input.clone() });
        self.inputs.len() - 1
    }
}
