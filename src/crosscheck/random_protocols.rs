//! Seeded random interleaved protocols of alike processes, as text. Some are only nearly symmetric.

use std::fmt::Write;

use super::random::TestRng;
use crate::base::Sources;
use crate::lang::{Content, Origin, Overrides, Reading, cxl};
use crate::model::Network;

pub fn network_of_csm(text: &str) -> (Network, Sources) {
    match cxl::read(Origin::Unsaved("protocol.csm".as_ref(), text), &Overrides::default()) {
        Reading { content: Content::Machines(model), sources, .. } => (model, sources),
        reading => panic!("{text}\n{:?}", reading.diagnostics),
    }
}

struct Generator {
    rng: TestRng,
    /// The instances that an edge can speak of.
    instances: Vec<&'static str>,
    is_symmetric: bool,
    may_fault: bool,
}

impl Generator {
    fn filled(&mut self, templates: &[&str]) -> String {
        let template = self.rng.one_of(templates);
        let [a, b] = [(); 2].map(|()| self.rng.one_of(&self.instances));
        let number = self.rng.below(3).to_string();
        template.replace("$a", a).replace("$b", b).replace("$n", &number)
    }

    fn test(&mut self) -> String {
        if !self.is_symmetric && self.rng.one_in(6) {
            return self.filled(&["$a != 0", "owner < $a", "level[0] == $n", "peer[$a] != 1"]);
        } else if self.may_fault && self.rng.one_in(12) {
            return self.filled(&["level[owner] == $n", "2 / level[$a] == 1"]);
        }
        self.filled(&[
            "level[$a] == $n",
            "level[$a] != $n",
            "level[$a] <= level[$b]",
            "level[$a] > total",
            "owner == $a",
            "owner != $a",
            "owner == -1",
            "(owner == -1 || owner == $a)",
            "peer[$a] == $b + 1",
            "peer[$a] == 0",
            "peer[$a] != owner + 1",
            "sent[$a * N + $b]",
            "!sent[$a * N + $b]",
            "2 * heard($a) > N",
            "highest() == $n",
            "total != $n",
            "(level[$a] + total) % 3 == $n",
            "level[$a] * level[$b] > total",
            "abs(level[$a] - total) != 1",
        ])
    }

    fn statement(&mut self) -> String {
        if !self.is_symmetric && self.rng.one_in(8) {
            return self.filled(&["owner = 0;", "level[($a + 1) % N] = $n;", "total = $a % 3;"]);
        } else if self.may_fault && self.rng.one_in(8) {
            return self.filled(&["total++;", "level[$a]--;", "level[owner] = $n;"]);
        } else if self.rng.one_in(5) {
            return format!("if ({}) {{ {} }}", self.test(), self.statement());
        }
        self.filled(&[
            "level[$a] = $n;",
            "level[$a] = level[$b];",
            "level[$a] = min(level[$a] + 1, 2);",
            "level[$a] = total == 1 ? level[$b] : 2 - level[$a];",
            "total = (total + 2 * level[$a]) % 3;",
            "total = highest();",
            "total = randint(0, 1);",
            "owner = $a;",
            "owner = -1;",
            "peer[$a] = $b + 1;",
            "peer[$a] = owner + 1;",
            "sent[$a * N + $b] = true;",
            "sent[$a * N + $b] = false;",
            "for (int k = 0; k < N; k++) sent[$a * N + k] = false;",
        ])
    }

    fn edge(&mut self, nodes: &[&str], has_input: bool) -> String {
        let is_for_pairs = self.rng.one_in(2);
        self.instances = if is_for_pairs { vec!["i", "j"] } else { vec!["i"] };
        let mut tests = Vec::from_iter((0..self.rng.below(3)).map(|_| self.test()));
        tests.extend((has_input && self.rng.one_in(3)).then(|| "go".to_owned()));
        let guard = if tests.is_empty() { "true".to_owned() } else { tests.join(" && ") };
        let action = Vec::from_iter((0..self.rng.below(3)).map(|_| self.statement())).join(" ");
        let [from, to] = [(); 2].map(|()| self.rng.one_of(nodes));
        let edge = format!("{from} -> {to} when {guard} do {{ {action} }}");
        if is_for_pairs { format!("for j in Id {{ if j != i {{ {edge} }} }}") } else { edge }
    }

    fn property(&mut self) -> String {
        self.instances = vec!["i", "j"];
        let may_fault = std::mem::take(&mut self.may_fault);
        let tests = Vec::from_iter((0..1 + self.rng.below(3)).map(|_| self.test())).join(" && ");
        self.may_fault = may_fault;
        let at = self.rng.one_of(&["P[i].B", "P[i].C", "P[i].C && P[j].C", "P[i].A && P[j].B"]);
        let some = format!("exists i in Id: exists j in Id: (i != j && {at} && {tests})");
        match self.rng.below(5) {
            0 => format!("EF {some}"),
            1 => format!("AG (({some}) -> total != 1)"),
            2 => format!("AG !(P[0].B && level[1] == {})", self.rng.below(3)),
            _ => format!("AG !({some})"),
        }
    }
}

/// A model in `.csm`, and whether its instances are interchangeable by construction.
pub fn protocol(seed: u64) -> (String, bool) {
    let mut rng = TestRng::new(seed);
    let (size, is_symmetric, may_fault) = (2 + rng.below(2), !rng.one_in(3), rng.one_in(4));
    let (has_input, first_owner) = (rng.one_in(5), if rng.one_in(4) { 0 } else { -1 });
    let mut generator = Generator { rng, instances: Vec::new(), is_symmetric, may_fault };
    let mut text = format!(
        "system random interleaved
param N = {size}
type Id = 0..N-1
var owner: -1..N-1 = {first_owner}
var total: 0..2
var level: (0..2)[N]
var peer: (0..N)[N]
var sent: bool[N * N]
int heard(int i) {{ int n = 0; for (int k = 0; k < N; k++) if (sent[k * N + i]) n++; return n; }}
int highest() {{ int n = 0; for (int k = 0; k < N; k++) if (level[k] > n) n = level[k]; return n; }}
"
    );
    text += if has_input { "input go\n" } else { "" };
    let options = ["", "", "", "", "", "", "initial A, C", "otherwise error"];
    let [option, mark] = [&options[..], &["", "final"]].map(|all| generator.rng.one_of(all));
    writeln!(text, "for i in Id {{ machine P[i] {option} {{\nnode A\nnode B\nnode C {mark}")
        .unwrap();
    text += if generator.rng.one_in(2) { "A -> B\n" } else { "" };
    for _ in 0..2 + generator.rng.below(5) {
        writeln!(text, "{}", generator.edge(&["A", "A", "B", "C"], has_input)).unwrap();
    }
    text += "} }\nmachine Server {\nnode Up\n";
    for _ in 0..generator.rng.below(3) {
        writeln!(text, "for i in Id {{ {} }}", generator.edge(&["Up"], has_input)).unwrap();
    }
    text += "}\n";
    if has_input && generator.rng.one_in(2) {
        let assumed = generator.rng.one_of(&[
            "!go || total == 0",
            "go || owner == -1",
            "total != 2",
            "owner == -1",
        ]);
        writeln!(text, "assume {assumed}").unwrap();
    }
    for number in 0..3 {
        writeln!(text, "property p{number}: {}", generator.property()).unwrap();
    }
    (text, is_symmetric)
}
