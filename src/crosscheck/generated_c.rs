//! Compiles generated C with the undefined-behaviour sanitiser. At each state of a random run, its
//! successors over all answers of its callback must be exactly those of the reference semantics.

use std::collections::BTreeSet;
use std::process::Command;

use rayon::prelude::*;

use super::random::Logic;
use super::{machines_of, seeds};
use crate::export::c;
use crate::export::c::symbols::Symbols;
use crate::model::code::{DataVariableId, Type};
use crate::model::semantics::{NetworkTransition, Semantics, State};
use crate::model::{Network, NodeId, StepInputs};

/// Prints a line for each step: the inputs, the state, and all that can come of them.
const HARNESS: &str = r#"
#include "m.h"
#include <stdio.h>
#include <string.h>
static int64_t script[999], last[999];
static int length, used;
static uint64_t noise = SEED;
static unsigned below(unsigned bound) { noise = noise * 6364136223846793005u + 1442695040888963407u; return (unsigned)(noise >> 33) % bound; }
static int64_t choose(void *context, const char *what, int64_t low, int64_t high) {
    (void)context; (void)what;
    if (used == length) { script[length] = low; last[length++] = high; }
    return script[used++];
}
static bool advance(void) {
    while (length > 0 && script[length - 1] == last[length - 1]) length--;
    used = 0;
    if (length > 0) script[length - 1]++;
    return length > 0;
}
static void show(const m_state *s) { SHOW }
int main(void) {
    const m_chooser chooser = {choose, NULL, NULL};
    m_state now;
    memset(&now, 0, sizeof now);
    for (int step = 0; step < 60; step++) {
        m_inputs in = {0};
        m_state kept = now;
        unsigned raised = below(256), seen = 0;
        bool starts = step % 15 == 0;
        printf("%d %u", starts, raised);
        RAISE
        printf("|");
        show(&now);
        do {
            m_state next = now;
            m_fault fault = starts ? m_init(&next, &chooser) : m_step(&next, &in, &chooser);
            printf("|%s", fault == M_OK ? "" : fault == M_BAD_INPUTS || fault == ALSO_REFUSED ? "refused " : "fault ");
            show(&next);
            if (below(++seen) == 0) kept = next;
        } while (advance());
        now = kept;
        puts("");
    }
    return 0;
}
"#;

fn harness(model: &Network, seed: u64) -> String {
    let symbols = Symbols::new(model, "m");
    let slots = model.extension.variables.iter().enumerate().flat_map(|(position, variable)| {
        let (symbols, id) = (&symbols, DataVariableId::from_index(position));
        (0..variable.slots().len()).map(move |at| {
            let place = symbols.slot_in_state(id, at);
            (format!("s->{place}"), variable.ty == Type::Real)
        })
    });
    let waits = symbols.machines.iter().map(|machine| {
        (machine.delay.as_ref().map_or("0".to_owned(), |delay| format!("s->{delay}")), false)
    });
    let show = symbols
        .machines
        .iter()
        .map(|machine| (format!("s->{}", machine.field), false))
        .chain(slots)
        .chain(waits)
        .map(|(field, is_real)| match is_real {
            true => {
                format!(
                    "{{ long long bits; memcpy(&bits, &{field}, 8); printf(\"%lld \", bits); }}"
                )
            }
            false => format!("printf(\"%lld \", (long long){field});"),
        });
    let raise = model
        .inputs()
        .zip(0..)
        .map(|(id, bit)| format!("in.{} = raised >> {bit} & 1;", symbols.signals[id.index()]));
    // An integer is now and then just outside its range.
    let typed = model.extension.inputs.iter().zip(&symbols.inputs).map(|(input, name)| {
        let (low, values) = (input.ends[0], input.spread() + 1);
        let slip = if input.ty == Type::Bool { "" } else { " + (below(9) == 0) - (below(9) == 0)" };
        format!("in.{name} = {low} + (int64_t)below({values}){slip}; printf(\" %lld\", (long long)in.{name});")
    });
    let has_invariants = model.extension.clocks.time_can_pass.is_some();
    HARNESS
        .replace("ALSO_REFUSED", if has_invariants { "M_TIME_LOCK" } else { "M_BAD_INPUTS" })
        .replace("SEED", &seed.to_string())
        .replace("SHOW", &show.collect::<String>())
        .replace("RAISE", &raise.chain(typed).collect::<String>())
}

fn shown(state: &State) -> String {
    let nodes = state.nodes.iter().map(|node| node.index() as i64);
    nodes
        .chain(state.values.iter().chain(&state.waits).copied())
        .map(|number| format!("{number} "))
        .collect()
}

/// Returns how many faults it met. It compares the firmware too.
pub fn compare(seed: u64, text: &str) -> usize {
    super::firmware::compare(seed, text);
    let (model, folder) = (&machines_of(text).0, tempfile::tempdir().unwrap());
    let files = c::write(model, "m.h").unwrap();
    for (name, text) in
        [("m.h", &files.header), ("m.c", &files.source), ("main.c", &harness(model, seed))]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let flags = "-std=c99 -pedantic -Wall -Wextra -Werror -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error m.c main.c -lm -o run";
    let compiled = Command::new("gcc")
        .args(flags.split(' '))
        .arg(["-O0", "-O2"][seed as usize / 2 % 2])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(
        compiled.status.success(),
        "seed {seed}: {}",
        String::from_utf8_lossy(&compiled.stderr)
    );
    let run = Command::new(folder.path().join("run")).output().unwrap();
    assert!(run.status.success(), "seed {seed}: {}\n{text}", run.status);
    let output = String::from_utf8(run.stdout).unwrap();
    assert_eq!(output.lines().count(), 60);
    for line in output.lines() {
        let parts: Vec<&str> = line.split('|').collect();
        let [head, numbers] = [0, 1].map(|at| {
            parts[at].split_whitespace().map(|number| number.parse().unwrap()).collect::<Vec<i64>>()
        });
        let (nodes, rest) = numbers.split_at(model.machines.len());
        let (values, waits) = rest.split_at(model.extension.initial.len());
        let state = State {
            nodes: nodes.iter().map(|&node| NodeId::from_index(node as usize)).collect(),
            values: values.into(),
            waits: waits.into(),
        };
        let raised = model
            .inputs()
            .zip(0..)
            .filter(|&(_, bit)| head[1] >> bit & 1 == 1)
            .map(|(input, _)| input)
            .collect();
        let inputs = StepInputs { raised, values: head[2..].into() };
        let is_admitted = model
            .extension
            .inputs
            .iter()
            .zip(&head[2..])
            .all(|(input, &value)| input.admits(value));
        let semantics = Semantics::new(model);
        let outcome = |NetworkTransition { target, is_fault, .. }: NetworkTransition| {
            format!("{}{}", if is_fault { "fault " } else { "" }, shown(&target))
        };
        let expected: BTreeSet<String> = match head[0] {
            1 => semantics.initial().list().iter().map(shown).collect(),
            _ if !is_admitted => [format!("refused {}", parts[1])].into(),
            _ => match semantics.transitions(&state, &inputs) {
                refused if refused.is_empty() => [format!("refused {}", parts[1])].into(),
                transitions => transitions.into_iter().map(outcome).collect(),
            },
        };
        assert_eq!(
            parts[2..].iter().map(|outcome| outcome.to_string()).collect::<BTreeSet<_>>(),
            expected,
            "seed {seed}: {line}\n{text}\n{}",
            files.source
        );
    }
    output.matches("fault").count()
}

fn with_awkward_names(text: &str) -> String {
    let names = [
        ("M0", "int"),
        ("M1", "Zürich"),
        ("M2", "Zurich"),
        ("n0", "NULL"),
        ("n1", "状态"),
        ("n2", "null"),
        ("i0", "while"),
        ("i1", "état"),
        ("i", "switch"),
        ("x", "register"),
        ("y", "s"),
        ("k", "plus"),
        ("gap", "printf"),
        ("p", "errno"),
        ("q", "work"),
    ];
    names.iter().fold(text.to_owned(), |text, (old, new)| {
        regex_lite::Regex::new(&format!(r"\b{old}\b"))
            .unwrap()
            .replace_all(&text, *new)
            .into_owned()
    })
}

#[test]
fn generated_c_has_the_successors_of_the_reference() {
    let count_faults = |seed: u64| {
        let text = if seed % 3 == 2 {
            super::random::project(seed, Logic::Ctl)
        } else {
            super::extended::project(seed)
        };
        compare(seed, &if seed % 5 < 2 { with_awkward_names(&text) } else { text })
    };
    assert!(seeds(60).into_par_iter().map(count_faults).sum::<usize>() > 0);
}

#[test]
fn generated_c_keeps_the_order_of_effects_and_the_limits_of_numbers() {
    let actions = [
        "n = bump() - bump() * n;",
        "n = (n > 0 ? bump() + bump() : 1) + n;",
        "for (int j = 0; bump() + n < 7; a[j] += 1) { j++; if (j == 1) continue; int unused = 3; }",
        "big = big * big + 3037000499;",
        "big = -9223372036854775807 - 1; big = randint(0, 1) ? big / (n - 2) : abs(big % (n - 2) + big);",
        "big = (n - 3) << randint(61, 64); big = big >> randint(-1, 1) * 63;",
        "r = r / (n - 1) + 0.5; n = round(r * -3) % 5 + ceil(r % 0.75) + floor(sqrt(r));",
        "r = max(pow(r, 200), 1e18); big = floor(r * 9);",
        "if (r == 0.5 || r == 1.25 || 1.5 == r) n = 7;",
        "n = (n == n) + (n & 2 == 1) + ((n < 1) == 2); while (true) { if (n > 2) return; }",
    ];
    let edges: String =
        actions.iter().map(|action| format!(r#"<edge from="A" to="A" do="{action}"/>"#)).collect();
    let text = format!(
        r#"<cxl name="*/ ??/"><var name="n" min="-20" max="20"/><var name="big"/><var name="r" type="real" init="1.25"/><var name="a" size="3"/>
        <function>int bump() {{ n++; return n; }} bool odd() {{ return n % 2; }}</function>
        <machine name="&quot;*/\??/"><node name="A"/>{edges}</machine>
        <machine name="Other"><node name="A"/><node name="B"/><edge from="A" to="B" guard="{{odd()}}"/><edge from="B" to="A"/></machine></cxl>"#
    );
    assert!((0..4).into_par_iter().map(|seed| compare(seed, &text)).sum::<usize>() > 0);
}
