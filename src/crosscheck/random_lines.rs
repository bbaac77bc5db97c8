//! Seeded random subsystems that talk by handshakes, as text in `.csm`. They have hidden steps to merge:
//! workers that a caller waits for, stages that can wait anywhere, and interleaved stages.

use std::fmt::Write;

use super::random::TestRng;

const FORMULAS: [&str; 14] = [
    "AG !(# && #)",
    "AG (# -> AF #)",
    "AG EF #",
    "EG #",
    "EF (# && EG #)",
    "A[# U #]",
    "E[# U #]",
    "G F #",
    "F G # || G F #",
    "G (# -> (# W #))",
    "G (# -> O #)",
    "AG (# -> AX #)",
    "AG (# -> AF[0..3] #)",
    "AF terminated",
];

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Each stage waits until the next has finished.
    Calls,
    Elastic,
    Signals,
    Channels,
    SharedVariables,
}

/// The nodes and edges between `Work` and `Done`.
fn work(rng: &mut TestRng, stage: usize, has_input: bool) -> String {
    let delay = rng.one_of(&["", "", "delay 2", "delay 1..3"]);
    let edges = match rng.below(13) {
        0..=2 => "Work -> Work when n < 1 do { n++; }\nWork -> Done when n == 1 do { n = 0; }",
        3 => "Work -> Work\nWork -> Done",
        4 => "Work -> More\nMore -> Work\nMore -> Done",
        5 if has_input => "Work -> More when go\nMore -> Work when !go\nMore -> Done when go",
        6 if has_input => {
            "Work -> More when go\nWork -> Done when !go\nMore -> Work when !go\nMore -> Done when go"
        }
        7 if stage > 0 => "Work -> More\nWork -> Done",
        8 => "Work -> Done do { n = 1 - n; }",
        9 if rng.one_in(4) => "Work -> Done do { n++; }",
        12 => "Work -> Work",
        _ => "Work -> More\nMore -> Done",
    };
    let end = if rng.one_in(10) { "final" } else { "" };
    format!("var n: 0..1\nnode Work {delay}\nnode More {end}\n{edges}\n")
}

fn stage(rng: &mut TestRng, style: Style, [stage, last]: [usize; 2], has_input: bool) -> String {
    let (before, after) = (stage.wrapping_sub(1), stage + 1);
    let start = if has_input { "when go" } else { "" };
    let (nodes, take, give) = match style {
        Style::Calls => (
            format!("node Idle\nnode Done emits call{stage}\nnode Back emits back{stage}"),
            format!("when call{before}"),
            format!(
                "Done -> Back {}\nBack -> Idle",
                if stage < last { format!("when back{after}") } else { String::new() }
            ),
        ),
        Style::Elastic | Style::Signals => (
            format!("node Idle emits free{stage}\nnode Done emits call{stage}"),
            format!("when call{before}"),
            format!(
                "Done -> Idle {}",
                if stage < last { format!("when !free{after}") } else { String::new() }
            ),
        ),
        Style::Channels => (
            "node Idle\nnode Done".to_owned(),
            format!("receive c{before}(n)"),
            format!(
                "Done -> Idle {}",
                if stage < last { format!("send c{stage}(n)") } else { String::new() }
            ),
        ),
        Style::SharedVariables => (
            "node Idle\nnode Done".to_owned(),
            format!("when full{before} do {{ full{before} = false; }}"),
            format!(
                "Done -> Idle {}",
                if stage < last {
                    format!("when !full{stage} do {{ full{stage} = true; }}")
                } else {
                    String::new()
                }
            ),
        ),
    };
    let waits = match style {
        Style::Elastic if !rng.one_in(12) => "Idle -> Idle\nDone -> Done\nMore -> More\n",
        _ => "",
    };
    let declared = match style {
        Style::Channels if stage < last => format!("chan c{stage}(0..1)\n"),
        Style::SharedVariables => format!("var full{stage}: bool\n"),
        _ => String::new(),
    };
    let (take, work) = (if stage == 0 { start } else { &take }, work(rng, stage, has_input));
    format!(
        "{declared}machine S{stage} {{\n{nodes}\n{work}Idle -> Work {take}\n{give}\n{waits}}}\n"
    )
}

/// A line whose stages are timed by clocks and invariants, in place of delays.
pub fn line_with_clocks(seed: u64) -> String {
    let timed = "clock x\nnode Work invariant x <= 1 entry { x = 0; }";
    let text = line(seed).replace("node Work delay 2", timed);
    text.replace("node Work delay 1..3", "node Work")
}

pub fn line(seed: u64) -> String {
    use Style::*;
    let mut rng = TestRng::new(seed);
    let style =
        rng.one_of(&[Calls, Calls, Elastic, Elastic, Signals, Signals, Channels, SharedVariables]);
    let is_interleaved =
        matches!(style, Channels | SharedVariables) || style == Signals && !rng.one_in(3);
    let (last, has_input) = (1 + rng.below(2), rng.one_in(3));
    let mut text =
        format!("system line {} fairness none\n", if is_interleaved { "interleaved" } else { "" });
    text += if has_input { "input go\n" } else { "" };
    (0..=last).for_each(|number| text += &stage(&mut rng, style, [number, last], has_input));
    let atom = |rng: &mut TestRng| {
        let (end, sign) = (rng.one_of(&[0, 0, last]), rng.one_of(&["", "!"]));
        format!(
            "{sign}({})",
            rng.one_of(&["S$.Idle", "S$.Idle", "S$.Done", "S$.Done", "S$.n == 1"])
                .replace('$', &end.to_string())
        )
    };
    let filled = |rng: &mut TestRng, shape: &str| {
        String::from_iter(shape.chars().map(|c| if c == '#' { atom(rng) } else { c.to_string() }))
    };
    if has_input && rng.one_in(3) {
        writeln!(text, "{}", filled(&mut rng, "assume go || #")).unwrap();
    }
    if rng.one_in(8) {
        writeln!(text, "{}", filled(&mut rng, "fair # if #")).unwrap();
    }
    if rng.one_in(3) {
        let assumed = rng.one_of(&[
            "",
            " assuming !S1.Done",
            " assuming !(S0.Work && S1.Work)",
            " assuming !(S0.Idle && S0.Done)",
        ]);
        writeln!(text, "phase Tail: S{last}{assumed}\nphase Both: Tail, S{}", last - 1).unwrap();
    }
    for number in 0..rng.below(3) {
        let shape = rng.one_of(&FORMULAS);
        writeln!(text, "property p{number}: {}", filled(&mut rng, shape)).unwrap();
    }
    text
}
