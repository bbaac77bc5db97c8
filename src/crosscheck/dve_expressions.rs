//! Random expressions of DVE against C's arithmetic in 32 bits, which the reader has to build from
//! operations that round differently.

use super::random::TestRng;
use super::{machines_of, seeds};
use crate::model::code::Action;
use crate::model::semantics::Interpreter;

const SIGNS: [&str; 19] = [
    "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!=", "&&",
    "||", "imply",
];

/// The text and its value, given those of the byte `b` and the ints `i` and `j`. `None` for a fault.
fn expression(rng: &mut TestRng, depth: usize, values: [i32; 3]) -> (String, Option<i32>) {
    if depth == 0 {
        let [b, i, j] = values;
        let leaves = [("b", b), ("i", i), ("j", j), ("0", 0), ("3", 3), ("-2", -2), ("300", 300)];
        let (text, value) = rng.one_of(&leaves);
        return (text.to_owned(), Some(value));
    }
    let (left, a) = expression(rng, depth - 1, values);
    match rng.below(12) {
        0 => return (format!("-{left}"), a.and_then(i32::checked_neg)),
        1 => return (format!("~{left}"), a.map(|a| !a)),
        2 => return (format!("not {left}"), a.map(|a| (a == 0).into())),
        _ => {}
    }
    let (sign, depth) = (rng.one_of(&SIGNS), rng.below(depth));
    let (right, b) = expression(rng, depth, values);
    let places = || u32::try_from(b?).ok().filter(|&places| places < 32);
    let value = |a: i32| match sign {
        "+" => a.checked_add(b?),
        "-" => a.checked_sub(b?),
        "*" => a.checked_mul(b?),
        "/" => a.checked_div(b?),
        "%" => a.checked_rem(b?),
        "&" => Some(a & b?),
        "|" => Some(a | b?),
        "^" => Some(a ^ b?),
        "<<" => (i128::from(a) << places()?).try_into().ok(),
        ">>" => Some((i64::from(a) >> places()?) as i32),
        "<" => Some((a < b?).into()),
        "<=" => Some((a <= b?).into()),
        ">" => Some((a > b?).into()),
        ">=" => Some((a >= b?).into()),
        "==" => Some((a == b?).into()),
        "!=" => Some((a != b?).into()),
        "&&" => Some((a != 0 && b? != 0).into()),
        "||" => Some((a != 0 || b? != 0).into()),
        _ => Some((a == 0 || b? != 0).into()),
    };
    (format!("({left} {sign} {right})"), a.and_then(value))
}

#[test]
fn values_and_faults_are_those_of_c() {
    let mut faults = [0, 0];
    for seed in seeds(3000) {
        let rng = &mut TestRng::new(seed);
        let ints = [-32768, -7, -1, 0, 1, 2, 5, 32767];
        let values @ [b, i, j] =
            [rng.one_of(&[0, 1, 7, 255]), rng.one_of(&ints), rng.one_of(&ints)];
        let (written, expected) = expression(rng, 1 + seed as usize % 3, values);
        let text = format!(
            "byte b = {b}; int i = {i}, j = {j}; channel plain; channel {{int, byte}} typed[0];
            process P {{ state s; init s;
              trans s -> s {{ sync plain!{written}; }}, -> s {{ sync typed!{{{written}, {written}}}; }}; }}
            system async;"
        );
        let (model, _) = machines_of(&text);
        let (edges, mut interpreter) = (
            &model.machines.first().unwrap().nodes.first().unwrap().edges,
            Interpreter::new(&model.extension),
        );
        let sent = edges.iter().flat_map(|edge| &edge.action).map(|action| {
            let Action::Assign(_, value, _) = action else { panic!("{text}") };
            interpreter.value(value).ok()
        });
        let casts: [fn(i32) -> i64; 3] =
            [i64::from, |it| (it as i16).into(), |it| (it as u8).into()];
        assert_eq!(Vec::from_iter(sent), casts.map(|cast| expected.map(cast)), "{text}");
        faults[usize::from(expected.is_none())] += 1;
    }
    assert!(faults.iter().all(|&count| count > 50), "{faults:?}");
}
