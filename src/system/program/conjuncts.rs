//! Cuts a program's transition relation into parts whose BDDs are small.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::system::{Bit, Circuit, Conjunct, Gate, Role, Wire};

/// By gate, whether it reads the next value of an array's element at a variable index.
fn selects_among_next_values(circuit: &Circuit) -> Vec<bool> {
    let (mut selects, mut is_next): (Vec<bool>, Vec<bool>) = Default::default();
    for gate in circuit.gates() {
        let are_next = |wires: &[Wire]| wires.iter().all(|wire| is_next[wire.gate()]);
        let is_choice = matches!(gate, Gate::Choose([_, cases @ ..]) if are_next(cases));
        is_next.push(match gate {
            Gate::Bit(bit) => matches!(bit, Bit::Next(_)),
            _ => are_next(gate.operands()),
        });
        selects.push(is_choice || gate.operands().iter().any(|operand| selects[operand.gate()]));
    }
    selects
}

/// Turns `p -> a & b` into `p -> a` and `p -> b`, if both select among next values. Together they
/// permute an array, which takes a large BDD in every order.
fn split_implication(circuit: &mut Circuit, wire: Wire, selects: &[bool]) -> Option<Vec<Wire>> {
    let selects = |wire: &Wire| selects.get(wire.gate()) == Some(&true);
    let Gate::And(operands) = circuit.gate(wire) else { return None };
    let (denied, premises): (Vec<Wire>, Vec<Wire>) = operands.iter().copied().partition(selects);
    let &[denied] = &denied[..] else { return None };
    let Gate::And(parts) = circuit.gate(denied) else { return None };
    // An equation of two words stays whole.
    let is_conjunction =
        |part: &&Wire| !part.is_negated() && matches!(circuit.gate(**part), Gate::And(_));
    (wire.is_negated() && denied.is_negated() && parts.iter().filter(is_conjunction).count() > 1)
        .then_some(())?;
    let parts = parts.to_vec();
    let implication = |part: Wire| !circuit.all(premises.iter().copied().chain([!part]));
    Some(parts.into_iter().map(implication).collect())
}

/// Splits conjunctions, so that one long `TRANS` is partitioned like many short ones.
pub fn split_conjunctions(circuit: &mut Circuit, conjuncts: &[Conjunct]) -> Vec<Conjunct> {
    let selects = selects_among_next_values(circuit);
    let (mut parts, mut seen) = (Vec::<Conjunct>::new(), FxHashSet::default());
    let mut positions: FxHashMap<Wire, usize> = FxHashMap::default();
    let mut pending: Vec<Conjunct> = conjuncts.iter().rev().copied().collect();
    while let Some(Conjunct { wire, role }) = pending.pop() {
        let is_new = seen.insert((wire, role));
        if is_new
            && role == Role::Constrains
            && let Some(split) = split_implication(circuit, wire, &selects)
        {
            pending.extend(split.into_iter().rev().map(Conjunct::constraining));
            continue;
        }
        match circuit.gate(wire) {
            _ if !is_new => {}
            Gate::And(operands) if !wire.is_negated() => {
                pending.extend(operands.iter().rev().map(|&wire| Conjunct { wire, role }))
            }
            // The conjunct occurs in two roles, so slicing one variable away must not remove it.
            _ if let Some(&position) = positions.get(&wire) => {
                parts[position].role = Role::Constrains
            }
            _ => {
                positions.insert(wire, parts.len());
                parts.push(Conjunct { wire, role });
            }
        }
    }
    parts
}
