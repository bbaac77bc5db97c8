//! Random models with delays, timers written by hand, counters and deadlines, with constants small
//! enough for every engine.

use super::random::TestRng;

/// Ways to write a timer `T` that runs to `N`: its initial value, a test that it has not run out, a
/// step, and a restart.
const TIMERS: [[&str; 4]; 10] = [
    ["0", "T < N", "T++;", "T = max(T - 1, 0);"],
    ["N", "T > 0", "T--;", "if (T < N) T++;"],
    ["0", "T < N", "T++;", "T = 0;"],
    ["0", "T != N", "if (T < N) T = T + 1;", "T = 1;"],
    ["N", "T > 0", "T--;", "T = N;"],
    ["N", "N - T < N", "T = max(T - 1, 0);", "T = randint(1, N);"],
    ["0", "T + 1 <= N", "T = (T + 1) % (N + 1);", ""],
    ["0", "T < N - 1", "T += 2;", "T = 0;"],
    ["1", "T < N", "T = min(T + 1, N);", "if (T > 1) T -= 2;"],
    ["0", "T / 2 < 2", "T = up(T, N);", "T = 0;"],
];

/// What an edge may do to a statistic `C` beside a timer `T`.
const STATISTICS: [&str; 11] = [
    "T = unless(C, T);",
    "int k = 0; if (C == 0) k = 1; if (k == 0) T = 0;",
    "for (int k = 0; k < 2; k++) { if (C == k) break; T = k; }",
    "if (C < 3) C++;",
    "if (C < 3) C++;",
    "C = (C + 1) % 4;",
    "C = up(C, 3);",
    "C = 0;",
    "C = max(C, min(T, 3));",
    "if (T > C) C = min(T, 3);",
    "C = randint(0, 2);",
];

const PROPERTIES: [&str; 28] = [
    "AG EF P",
    "AG EF (P * Q)",
    "AG (P -> EF Q)",
    "EF P",
    "AG !(P * Q)",
    "AG (P -> AX Q)",
    "AG (P -> AF Q)",
    "AG (P -> AF Q)",
    "AG AF P",
    "AG (P -> AF[0..N] Q)",
    "AG (P -> AF[0..N] !P)",
    "AG (P -> AG[0..N] Q)",
    "AG (P -> AF[2..N] Q)",
    "AG (P -> AG[2..N] !Q)",
    "AG (P -> AX (!P -> AG[0..N] !P))",
    "AG ((P * EX !P) -> AX (!P -> AG[0..N] Q))",
    "AG (P -> A[P U Q])",
    "A[!Q W P]",
    "AF[0..N] P",
    "EF (P * EG[0..N] Q)",
    "EG P",
    "G (I -> F[0..N] (P + !I))",
    "G (I * P -> X Q)",
    "G F I -> G F P",
    "G (P -> F[0..N] Q) -> F G !P",
    "F (P * G[0..N] Q)",
    "G (G[0..N] I -> F[1..N] P)",
    "F G P + G F Q",
];

struct TimerGenerator {
    rng: TestRng,
    /// What a guard or a property may test.
    conditions: Vec<String>,
    has_statistics: bool,
}

impl TimerGenerator {
    fn condition(&mut self) -> String {
        let condition = self.rng.one_of(&self.conditions);
        if self.rng.one_in(3) { format!("!{condition}") } else { condition }
    }

    fn guard(&mut self) -> String {
        match self.rng.below(7) {
            0 | 1 => "1".to_owned(),
            2 => self.rng.one_of(&["i", "!i", "j"]).to_owned(),
            3 => format!("{} {} i", self.condition(), self.rng.one_of(&["*", "+"])),
            _ => self.condition(),
        }
    }

    /// The inside of a machine. `extra_actions` write what it shares with others.
    fn machine(&mut self, top: usize, extra_actions: &[&str]) -> String {
        let spelled =
            |text: &str| text.replace('T', "t").replace('C', "c").replace('N', &top.to_string());
        let [initial, running, tick, restart] = self.rng.one_of(&TIMERS).map(spelled);
        let mut text = format!(
            r#"<var name="t" min="0" max="{top}" init="{initial}"/><var name="c" min="0" max="3"/>"#
        );
        for node in 0..3 {
            let (short, long) = (1 + self.rng.below(4), 4 + self.rng.below(5));
            let delay = match self.rng.below(9) {
                0 | 1 => format!("delay=\"{long}\""),
                2 | 3 => format!("delay=\"{short}..{long}\""),
                4 => self
                    .rng
                    .one_of(&["delay=\"2 * c\"", "delay=\"2 + randint(0, 3)\"", ""])
                    .to_owned(),
                _ => String::new(),
            };
            let is_timed = delay.is_empty() && !self.rng.one_in(3);
            text += &format!("\n<node name=\"n{node}\" {delay}/>");
            let mut edge = |to: usize, guard: String, action: String, extra: &str| {
                text += &format!(
                    "\n<edge from=\"n{node}\" to=\"n{to}\" guard=\"{guard}\" do=\"{action}\" {extra}/>"
                );
            };
            if is_timed {
                let counts = self.guard();
                let test =
                    if self.rng.one_in(25) { "1".to_owned() } else { format!("{{{running}}}") };
                let tally =
                    if self.has_statistics && self.rng.one_in(4) { "if (c < 3) c++;" } else { "" };
                edge(node, format!("{test} * ({counts})"), format!("{tick}{tally}"), "");
                if self.rng.one_in(3) {
                    edge(node, format!("!({counts})"), restart.clone(), "");
                }
                let to = if self.rng.one_in(6) { node } else { (node + 1) % 3 };
                edge(to, format!("!{{{running}}}"), restart.clone(), "");
            }
            for nth in usize::from(is_timed)..self.rng.one_of(&[1, 1, 2, 2, 3]) {
                let to = if nth == 0 { (node + 1) % 3 } else { self.rng.below(3) };
                let action = match self.rng.below(6) {
                    0 if self.has_statistics => spelled(self.rng.one_of(&STATISTICS)),
                    1 => restart.clone(),
                    2 | 3 => self.rng.one_of(extra_actions).to_owned(),
                    _ => String::new(),
                };
                let extras = ["", "", "", "interrupt=\"true\"", "fair=\"weak\"", "fair=\"none\""];
                let guard =
                    if nth > 0 && self.rng.one_in(8) { "else".to_owned() } else { self.guard() };
                edge(to, guard, action, self.rng.one_of(&extras));
            }
        }
        text
    }

    fn add_conditions_on(&mut self, machine: &str) {
        let limit = 1 + self.rng.below(3);
        self.conditions.extend((0..3).map(|node| format!("{machine}.n{node}")));
        let variable = self.rng.one_of(&["t", "t", "c"]);
        let comparison = self.rng.one_of(&["<", ">=", "=="]);
        self.conditions.push(format!("{{{machine}.{variable} {comparison} {limit}}}"));
    }

    fn properties(&mut self) -> String {
        let mut text = String::new();
        for _ in 0..6 {
            let (p, q, bound) =
                (self.condition(), self.condition(), (2 + self.rng.below(9)).to_string());
            let shape = self.rng.one_of(&PROPERTIES).replace('I', "i").replace('N', &bound);
            let formula = shape.replace('P', &format!("({p})")).replace('Q', &format!("({q})"));
            let fairness = self.rng.one_of(&["none", "strong", "strong"]);
            text += &format!("\n<property fairness=\"{fairness}\" formula=\"{formula}\"/>");
        }
        match self.rng.below(16) {
            0 => text + r#"<fair guard="i"/>"#,
            1 => text + r#"<fair guard="!i * j"/><assume guard="!(i * j)"/>"#,
            2 => text + &format!(r#"<assume guard="{} -> !i"/>"#, self.condition()),
            3 => {
                text + &format!(
                    r#"<assume guard="i + j"/><assume guard="{} -> !i * !j"/>"#,
                    self.condition()
                )
            }
            4 => text + &format!(r#"<fair guard="{}"/>"#, self.condition()),
            _ => text,
        }
    }

    fn project(&mut self, machines: String, is_interleaved: bool) -> String {
        let schedule = if is_interleaved { "interleaved" } else { "lockstep" };
        format!(
            r#"<cxl schedule="{schedule}"><input name="i"/><input name="j"/>
            <function>int up(int n, int top) {{ if (n >= top) return n; return n + 1; }}</function>
            <function>int unless(int lock, int n) {{ if (lock == 0) return n; return 0; }}</function>
            {machines}{}</cxl>"#,
            self.properties()
        )
    }
}

/// Up to three different machines.
pub fn timed_project(seed: u64) -> String {
    let mut generator =
        TimerGenerator { rng: TestRng::new(seed), conditions: Vec::new(), has_statistics: true };
    let count = generator.rng.one_of(&[1, 2, 2, 2, 3]);
    (0..count).for_each(|machine| generator.add_conditions_on(&format!("M{machine}")));
    let mut machines = String::new();
    for machine in 0..count {
        let top = 4 + generator.rng.below(if count == 3 { 2 } else { 8 });
        machines +=
            &format!("\n<machine name=\"M{machine}\">{}</machine>", generator.machine(top, &[""]));
    }
    let is_interleaved = generator.rng.one_in(4);
    generator.project(machines, is_interleaved)
}

/// Two or three copies of a machine around a lock. Now and then one detail tells them apart.
pub fn symmetric_project(seed: u64) -> String {
    let mut generator =
        TimerGenerator { rng: TestRng::new(seed), conditions: Vec::new(), has_statistics: true };
    let (count, is_interleaved) = (generator.rng.one_of(&[2, 2, 3]), generator.rng.one_in(2));
    generator.has_statistics = count == 2;
    let shared = [
        "{owner == 0}".to_owned(),
        "Lock.Free".to_owned(),
        format!("(exists m in 1..{count}: M[m].n1)"),
        format!("(forall m in 1..{count}: !M[m].n2)"),
        format!("(exists m in 1..{count}: Lock.Held[m] * M[m].n0)"),
    ];
    let mut own = vec!["{owner == k}", "{owner == k}", "Lock.Held[k]"];
    own.extend(generator.rng.one_in(3).then(|| {
        generator.rng.one_of(&["{owner == 1}", "{owner < k}", "M[1].n1", "{t < k}", "Lock.Held[2]"])
    }));
    generator.conditions =
        shared.iter().cloned().chain(own.into_iter().map(str::to_owned)).collect();
    let writes: &[&str] = if is_interleaved { &["owner = k;", "owner = 0;"] } else { &[""] };
    let body = generator.machine(4, writes);
    let [claims, frees] = if is_interleaved { ["", ""] } else { ["owner = k;", "owner = 0;"] };
    let delay = generator.rng.one_of(&["1", "3", "1..3"]);
    let machines = format!(
        r#"<var name="owner" min="0" max="{count}"/>
        <for var="k" from="1" to="{count}"><machine name="M[k]">{body}</machine></for>
        <machine name="Lock"><node name="Free"/><for var="k" from="1" to="{count}">
          <node name="Held[k]" delay="{delay}"/>
          <edge from="Free" to="Held[k]" guard="M[k].n1" do="{claims}"/>
          <edge from="Held[k]" to="Free" guard="!M[k].n2" do="{frees}"/>
        </for></machine>"#
    );
    generator.conditions = shared.into();
    generator.conditions.extend(["M[1].n1", "{owner == 1}"].map(str::to_owned));
    generator.project(machines, is_interleaved)
}
