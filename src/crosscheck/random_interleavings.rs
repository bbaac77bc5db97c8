//! Seeded random interleaved models, as text in `.csm`, whose machines are so loosely coupled that
//! many of their steps commute. In some, all but one machine are instances of a loop.

use std::fmt::Write;

use super::random::TestRng;

const FORMULAS: [&str; 24] = [
    "AG !(# && #)",
    "AG !(# && # && #)",
    "AG (# && # -> #)",
    "EF (# && #)",
    "EF (# && # && #)",
    "AG (# -> AF #)",
    "AG (# && # -> AF #)",
    "G (% -> F %)",
    "AG AF #",
    "AF #",
    "AF (# || #)",
    "AF terminated",
    "G F (# || %)",
    "F G #",
    "F G (# || #)",
    "G F # -> G F #",
    "G (# -> (# U #))",
    "G (# -> (# W #))",
    "G (# -> G #)",
    "G (% -> X #)",
    "G (% -> #)",
    "EG #",
    "E (G F # && G F #)",
    "EF deadlock",
];

struct Generator {
    rng: TestRng,
    machines: usize,
    has_input: bool,
    has_channel: bool,
    may_fault: bool,
    /// Machines only go forward, so that runs end.
    is_acyclic: bool,
    is_symmetric: bool,
}

impl Generator {
    /// Both speak of the machine's own `v[i]` more often than of anything shared.
    fn test_and_action(&mut self) -> [&'static str; 2] {
        let own = |rng: &mut TestRng| {
            let test = rng.one_of(&["true", "true", "true", "v[i] == 0", "v[i] != 1", "v[i] > 0"]);
            [
                test,
                rng.one_of(&[
                    "",
                    "",
                    "v[i] = 1;",
                    "v[i] = (v[i] + 1) % 3;",
                    "v[i] = randint(0, 1);",
                ]),
            ]
        };
        let shared = [
            ["x == 0", "x = 1;"],
            ["x != 1", ""],
            ["true", "x = 0;"],
            ["true", "x = 2;"],
            ["true", "x = v[i];"],
            ["true", "v[i] = x;"],
            ["x + v[i] == 2", ""],
            ["(x == 1 || n == 2)", ""],
            ["n < 2", "n++;"],
            ["n < 2", "n++;"],
            ["n > 0", "n--;"],
            ["n == 0", ""],
            ["n == 1", "v[i] = 2;"],
            ["(forall k in Id: !P[k].B)", ""],
        ];
        let faulty = [["true", "n++;"], ["true", "v[i]--;"], ["2 / (x + v[i] - 3) != 7", ""]];
        match self.rng.below(12) {
            0 if self.may_fault => self.rng.one_of(&faulty),
            1 if self.has_input => [self.rng.one_of(&["go", "!go"]), own(&mut self.rng)[1]],
            2..=5 => self.rng.one_of(&shared),
            _ => own(&mut self.rng),
        }
    }

    fn machine(&mut self, name: &str, ports: [&str; 2]) -> String {
        let nodes = ["A", "B", "C"];
        let initial = if self.rng.one_in(12) { "initial A, B" } else { "" };
        let end = if self.is_acyclic || self.rng.one_in(6) { "final" } else { "" };
        let mut text = format!("machine {name} {initial} {{\nnode A\nnode B\nnode C {end}\n");
        let chain = if self.is_acyclic { 2 } else { 3 };
        for position in 0..chain + self.rng.below(3) {
            let [from, to] = match self.rng.below(3) {
                _ if position < chain => [position, (position + 1) % 3],
                from if self.is_acyclic => [from, (from + self.rng.below(3)).min(2)],
                from => [from, self.rng.below(3)],
            };
            let [test, action] = self.test_and_action();
            let label = if position == 0 { "first: " } else { "" };
            let port = match position {
                1 if self.has_channel => ports[0],
                _ if self.has_channel && self.rng.one_in(5) => self.rng.one_of(&ports),
                _ => "",
            };
            let fair = match self.rng.below(8) {
                _ if self.is_acyclic && from == to => "fair none",
                0 => "fair none",
                1 | 2 => "fair weak",
                _ => "",
            };
            let [from, to] = [nodes[from], nodes[to]];
            writeln!(text, "{label}{from} -> {to} when {test} {port} {fair} do {{ {action} }}")
                .unwrap();
        }
        text + "}"
    }

    fn condition(&mut self, may_test_a_step: bool) -> String {
        let steps = ["P[$].first", "Q.first", if self.has_input { "go" } else { "Q.first" }];
        let of_one = ["P[$].A", "P[$].B", "P[$].C", "P[$].C", "v[$] == 1", "v[$] == 2"];
        let atom = match self.rng.below(5) {
            _ if may_test_a_step && self.rng.one_in(2) => self.rng.one_of(&steps),
            0 | 1 => self.rng.one_of(&["Q.B", "Q.C", "x == 0", "x == 1", "n == 2", "n > x"]),
            _ => self.rng.one_of(&of_one),
        };
        let atom = match atom.contains('$') && self.is_symmetric && !self.rng.one_in(6) {
            true => format!(
                "{} k in Id: {}",
                self.rng.one_of(&["exists", "forall"]),
                atom.replace('$', "k")
            ),
            false => atom.replace('$', &self.rng.below(self.machines).to_string()),
        };
        format!("{}({atom})", if self.rng.one_in(4) { "!" } else { "" })
    }

    fn filled(&mut self, shape: &str) -> String {
        let fill = |letter: char| match letter {
            '#' | '%' => self.condition(letter == '%'),
            _ => letter.to_string(),
        };
        shape.chars().map(fill).collect()
    }
}

pub fn interleaving(seed: u64) -> String {
    let mut rng = TestRng::new(seed);
    let [has_input, has_channel, may_fault, is_acyclic, is_symmetric] =
        [6, 4, 6, 2, 2].map(|odds| rng.one_in(odds));
    let machines = if rng.one_in(3) { 3 } else { 2 };
    let mut generator =
        Generator { rng, machines, has_input, has_channel, may_fault, is_acyclic, is_symmetric };
    // A wide range gets too few bits at first.
    let most = if !may_fault && generator.rng.one_in(8) { 70_000 } else { 2 };
    let mut text = format!(
        "system random interleaved\ntype Id = 0..{}\nvar x: 0..2\nvar n: 0..{most}\nvar v: (0..2)[{machines}]\nvar w: 0..2\n",
        machines - 1
    );
    text += if has_input { "input go\n" } else { "" };
    text += if has_channel { "chan c\n" } else { "" };
    for instances in if is_symmetric {
        vec![[0, machines - 1]]
    } else {
        (0..machines).map(|it| [it; 2]).collect()
    } {
        let [first, last] = instances;
        writeln!(
            text,
            "for i in {first}..{last} {{ {} }}",
            generator.machine("P[i]", ["send c", "receive c"])
        )
        .unwrap();
    }
    writeln!(text, "{}", generator.machine("Q", ["receive c"; 2]).replace("v[i]", "w")).unwrap();
    if generator.rng.one_in(4) {
        let shape = generator.rng.one_of(&["fair # if #", "fair # if #", "fair # || #"]);
        writeln!(text, "{}", generator.filled(shape)).unwrap();
    }
    if has_input && generator.rng.one_in(2) {
        let shape =
            generator.rng.one_of(&["assume go || #", "assume !go || #", "assume !(# && # && #)"]);
        writeln!(text, "{}", generator.filled(shape)).unwrap();
    }
    for number in 0..1 + generator.rng.below(4) {
        let (shape, fairness) = (
            generator.rng.one_of(&FORMULAS),
            generator.rng.one_of(&["strong", "strong", "strong", "none"]),
        );
        writeln!(text, "property p{number}: {} fairness {fairness}", generator.filled(shape))
            .unwrap();
    }
    text
}
