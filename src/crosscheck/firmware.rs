//! Compiles firmware with its harness, under the sanitiser and with all warnings, and plays random runs of the
//! reference semantics to it. The logs have every variable and delay, and end at a fault where there is one.

use std::fmt::Write;
use std::process::Command;

use rand::RngExt;
use rayon::prelude::*;

use super::random::TestRng;
use super::{machines_of, seeds};
use crate::export::c::firmware;
use crate::model::code::{Type, Word};
use crate::model::controller::{Controller, TURN_TITLE};
use crate::model::log::{LogColumn, Observable};
use crate::model::semantics::{Move, Semantics, State};
use crate::model::{MachineId, Network, StepInputs};
use crate::report::spreadsheet::csv_text;

const FLAGS: &str = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Wswitch-default -Wno-tautological-compare \
    -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error m.c play.c -lm -o play";

fn random_inputs(model: &Network, rng: &mut TestRng) -> StepInputs {
    let value =
        |[low, high]: [Word; 2], rng: &mut TestRng| match (high.abs_diff(low) > 64, rng.below(4)) {
            (true, 0) => rng.one_of(&[low, low + 1, high - 1, high]),
            (true, 1 | 2) => rng.one_of::<Word>(&[-3, -1, 0, 1, 2, 5, 31, 32]).clamp(low, high),
            _ => rng.0.random_range(low..=high),
        };
    StepInputs {
        raised: model.inputs().filter(|_| rng.one_in(2)).collect(),
        values: model.extension.inputs.iter().map(|input| value(input.ends, rng)).collect(),
    }
}

/// The controller makes its first moves, and the environment any. `None` is a fault or a broken assumption.
fn step(
    controller: &Controller,
    state: &State,
    inputs: &StepInputs,
    mover: MachineId,
    rng: &mut TestRng,
) -> Option<State> {
    let semantics = Semantics::new(&controller.model);
    let successors = semantics.successors(state, inputs).ok()?;
    let turn = semantics.turn_of(mover)?;
    let pick = |machine: MachineId| {
        let moves = successors.moves(machine);
        &moves[if controller.machines.contains(&machine) { 0 } else { rng.below(moves.len()) }]
    };
    let moves: Vec<&Move> = turn.machines().map(pick).collect();
    successors.pick(&turn, &moves).ok()
}

/// A log, and the step that is a fault if it ends with one.
fn random_log(
    original: &Network,
    controller: &Controller,
    rng: &mut TestRng,
) -> (String, Option<usize>) {
    let (model, closed_loop, semantics) =
        (&controller.model, controller.closed_loop(), Semantics::new(&controller.model));
    let mut columns = model.log_columns();
    columns.retain(|column| !matches!(column.observable, Observable::Slot(slot) if model.extension.variable_at(slot).ty == Type::Real));
    let titles = ["step", TURN_TITLE]
        .map(str::to_owned)
        .into_iter()
        .chain(columns.iter().map(|column| column.name.clone()));
    let (mut rows, mut state, mut fault) =
        (vec![Vec::from_iter(titles)], rng.one_of(&semantics.initial().list()), None);
    assert!(Semantics::new(original).initial().check(&state).is_ok());
    let is_alone = controller.machines.len() == model.machines.len();
    for number in 0..30 {
        // Most runs should go on for a while, so a step that is a fault is mostly tried again.
        let (tries, mut attempt) = (if is_alone && rng.one_in(8) { 1 } else { 30 }, None);
        for _ in 0..tries {
            let (inputs, mover) =
                (random_inputs(model, rng), MachineId::from_index(rng.below(model.machines.len())));
            if attempt
                .insert((step(controller, &state, &inputs, mover, rng), inputs, mover))
                .0
                .is_some()
            {
                break;
            }
        }
        let (next, inputs, mover) = attempt.unwrap();
        let present = Vec::from_iter(semantics.configuration(&state, &inputs).present_signals());
        let cell = |column: &LogColumn| match column.observable {
            Observable::Input(signal) | Observable::Signal(signal) => {
                present.contains(&signal).into()
            }
            Observable::TypedInput(input) => inputs.values[input],
            Observable::Node(machine) => state.nodes[machine.index()].index() as Word,
            Observable::Slot(slot) => state.values[slot],
            Observable::Delay(machine) => state.waits[machine.index()],
        };
        let turn = controller
            .machines
            .iter()
            .position(|&machine| machine == mover)
            .map_or(0, |position| position + 1);
        rows.push(
            [number, turn]
                .map(|number| number.to_string())
                .into_iter()
                .chain(columns.iter().map(|column| column.text(cell(column))))
                .collect(),
        );
        let Some(next) = next else {
            fault = is_alone.then_some(number);
            rows.extend(fault.map(|number| {
                [vec![(number + 1).to_string()], vec![String::new(); columns.len() + 1]].concat()
            }));
            break;
        };
        let targets = |model: &Network| {
            Vec::from_iter(
                Semantics::new(model)
                    .transitions(&state, &inputs)
                    .into_iter()
                    .map(|step| step.target),
            )
        };
        assert!(targets(original).contains(&next) && targets(&closed_loop).contains(&next));
        assert!(!is_alone || model.extension.is_interleaved || targets(&closed_loop).len() == 1);
        state = next;
    }
    if !model.extension.is_interleaved {
        rows.iter_mut().for_each(|row| _ = row.remove(1));
    }
    (csv_text(&rows), fault)
}

/// Returns how many steps agree, and how many faults.
pub fn compare(seed: u64, text: &str) -> [usize; 2] {
    let ((model, sources), mut rng, folder) =
        (machines_of(text), TestRng::new(seed), tempfile::tempdir().unwrap());
    let environment = Vec::from_iter(
        model
            .machines
            .iter()
            .filter(|_| seed % 3 == 1 && rng.one_in(2))
            .map(|machine| machine.name.clone()),
    );
    let controller = match Controller::new(&model, &environment, &sources)
        .or_else(|_| Controller::new(&model, &[], &sources))
    {
        Ok(controller) => controller,
        Err(error) => {
            assert!(error.message.contains("cannot make this draw"), "{}", error.message);
            return [0; 2];
        }
    };
    let firmware = firmware::write(&controller, &sources, "m.h").unwrap();
    let context =
        format!("seed {seed}, environment {environment:?}:\n{text}\n{}", firmware.files.source);
    let logs = Vec::from_iter(
        (0..20).map(|number| (format!("{number}.csv"), random_log(&model, &controller, &mut rng))),
    );
    let programs = [
        ("m.h", &firmware.files.header),
        ("m.c", &firmware.files.source),
        ("play.c", &firmware.harness),
    ];
    for (name, text) in
        programs.into_iter().chain(logs.iter().map(|(name, log)| (name.as_str(), &log.0)))
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let compiled = Command::new("gcc")
        .args(FLAGS.split_whitespace())
        .current_dir(folder.path())
        .output()
        .unwrap();
    // A warning without an option is about a test in the model that cannot be true.
    let messages = String::from_utf8_lossy(&compiled.stderr);
    assert!(compiled.status.success() && !messages.contains("[-W"), "{messages}\n{context}");
    let played = Command::new(folder.path().join("play"))
        .args(logs.iter().map(|log| &log.0))
        .current_dir(folder.path())
        .output()
        .unwrap();
    let (output, mut counts) =
        (String::from_utf8([played.stdout, played.stderr].concat()).unwrap(), [0; 2]);
    for (name, (log, fault)) in &logs {
        let steps = log.lines().count() - 1;
        let expected = fault.map_or(format!("{name}: {steps} steps as expected"), |step| {
            format!("{name}:{}: step {step} is a fault", step + 2)
        });
        assert!(
            output.lines().any(|line| line.starts_with(&expected)),
            "not `{expected}`: {}\n{output}\n{log}\n{context}",
            played.status
        );
        counts = [counts[0] + steps, counts[1] + usize::from(fault.is_some())];
    }
    counts
}

const RANGES: [&str; 9] = [
    "0..3",
    "-4..4",
    "0..255",
    "-128..127",
    "1..40000",
    "-2147483648..2147483647",
    "0..4294967295",
    "0..70",
    "-9223372036854775807 - 1..9223372036854775807",
];

fn expression(rng: &mut TestRng, names: &[String], depth: usize) -> String {
    if depth == 0 || rng.one_in(5) {
        return if rng.one_in(4) {
            rng.one_of(&["1", "2", "3", "(-1)", "255", "65536", "2147483647"]).to_owned()
        } else {
            rng.one_of(names)
        };
    }
    let [a, b, c] = [0; 3].map(|_| expression(rng, names, depth - 1));
    // The reader refuses an operation on constants that is a fault.
    let name = rng.one_of(names);
    match rng.below(12) {
        0 => format!("({a} < {name} ? {b} : {c})"),
        1 => format!("{}({a}, {name})", rng.one_of(&["min", "max", "mix"])),
        2 => format!("abs({a})"),
        3 => format!("({name} {} {a} && {b} != {name} ? 1 : 2)", rng.one_of(&["<=", ">", "=="])),
        4 => format!("table[{name} % {}]", rng.one_of(&[4, 5])),
        5 => format!("({name} >= {a})"),
        6 => format!("({a} {} {name})", rng.one_of(&["<<", ">>", "/", "%"])),
        _ => format!(
            "({name} {} {a})",
            rng.one_of(&["+", "-", "*", "/", "%", "&", "|", "^", "+", "-"])
        ),
    }
}

fn statement(rng: &mut TestRng, names: &[String], depth: usize) -> String {
    let (target, [a, b]) = (
        format!("v{}", rng.below(RANGES.len())),
        [1, 2].map(|depth| expression(rng, names, depth)),
    );
    let (local, name) = (format!("k{depth}"), rng.one_of(names));
    let inner = |rng: &mut TestRng| {
        statement(rng, &[names, &[local.clone(), local.clone()]].concat(), depth - 1)
    };
    match if depth == 0 { rng.below(4) } else { rng.below(10) } {
        0 => format!("{target} = {a};"),
        1 => format!("v8 = {b};"),
        2 => format!(
            "if ({target} {} {a}) {target} {};",
            rng.one_of(&["<", ">", "!=", ">="]),
            rng.one_of(&["++", "--", "+= bump()"])
        ),
        3 => format!("grid[{name} % 2][{target} % {}] = {a} % 100 + bump();", rng.one_of(&[3, 4])),
        4 | 5 => format!(
            "{{ int {local} = {b}; if ({local} > {a}) {{ {} }} else {local} = {a}; {} }}",
            inner(rng),
            inner(rng)
        ),
        6 => format!(
            "for (int {local} = 0; {local} < {}; {local}++) {{ if ({name} == {local}) {}; {} }}",
            rng.one_of(&["3", "i0", "v7"]),
            rng.one_of(&["continue", "break", "return"]),
            inner(rng)
        ),
        7 => format!(
            "{{ int {local} = {name}; while ({local} > 0) {{ {local} /= 16; {} }} }}",
            inner(rng)
        ),
        8 => format!(
            "{{ int {local} = 0; for (int n = 0; n < {}; n++) {local} += {name}; v8 = {local}; }}",
            rng.one_of(&[5, 5, 2100])
        ),
        _ => format!(
            "{{ int {local} = {name} % 3; switch ({local}) {{ case 0: {} case 1: break; default: {} }} }}",
            rng.one_of(&["v0 = 1;", "bump();"]),
            inner(rng)
        ),
    }
}

/// One machine, with an edge for each of some random statements on numbers of all sizes.
fn arithmetic(seed: u64) -> String {
    let (mut rng, mut text) = (TestRng::new(seed), String::new());
    let names =
        Vec::from_iter((0..RANGES.len()).flat_map(|at| [format!("v{at}"), format!("i{at}")]));
    for (at, range) in RANGES.iter().enumerate() {
        _ = writeln!(
            text,
            r#"<var name="v{at}" type="{range}"/><input name="i{at}" type="{range}"/>"#
        );
    }
    let escaped = |code: String| code.replace('&', "&amp;").replace('<', "&lt;");
    let mut edges = String::new();
    for pick in 0..16 {
        let test = if rng.one_in(2) {
            format!(" * {{{} < {}}}", rng.one_of(&names), expression(&mut rng, &names, 1))
        } else {
            String::new()
        };
        _ = writeln!(
            edges,
            r#"<edge name="e{pick}" from="A" to="A" guard="{{pick == {pick}}}{}" do="{}"/>"#,
            escaped(test),
            escaped(statement(&mut rng, &names, 2))
        );
    }
    format!(
        r#"<cxl>{text}<input name="pick" type="0..15"/><var name="table" type="array[4] of -9..300" init="[7, -9, 300, 0]"/>
        <var name="grid" type="array[2][3] of 0..200"/>
        <function>int bump() {{ v0 = (v0 + 1) % 4; return v0; }} int mix(int a, int b) {{ if (a > b) return a - b; return v2; }}</function>
        <machine name="M"><node name="A"/>{edges}</machine></cxl>"#
    )
}

#[test]
fn firmware_computes_as_the_reference_does_in_every_width() {
    let counts: Vec<[usize; 2]> =
        seeds(16).into_par_iter().map(|seed| compare(seed, &arithmetic(seed))).collect();
    let [steps, faults] = [0, 1].map(|kind| counts.iter().map(|count| count[kind]).sum::<usize>());
    assert!(steps > 200 * counts.len() && faults > counts.len(), "{steps} steps, {faults} faults");
}

#[test]
fn firmware_computes_with_reals_as_the_reference_does() {
    let results = [
        "floor(r / (n - 1))",
        "ceil(r % 0.75 * 9)",
        "round(r * -1.5)",
        "(int) (abs(r) * 7)",
        "floor(sqrt(r) * 99)",
        "floor(max(pow(r, 40), min(r, 2)))",
        "r > n",
    ];
    let edges = String::from_iter(results.iter().enumerate().map(|(pick, result)| format!(r#"<edge name="e{pick}" from="A" to="B" guard="{{pick == {pick}}}" do="r = n / 2.0 + r / 4; whole = {result};"/>"#)));
    let text = format!(
        r#"<cxl><input name="pick" type="0..6"/><input name="n" type="-9..9"/><var name="whole"/><var name="r" type="real" min="-4" init="1.25"/>
        <machine name="M"><node name="A"/><node name="B" delay="r + 1"/>{edges}<edge from="B" to="A"/></machine></cxl>"#
    );
    let [steps, faults] = compare(0, &text);
    assert!(steps > 200 && faults > 0, "{steps} steps, {faults} faults");
}
