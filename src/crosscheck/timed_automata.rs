//! Random timed automata: their text, and their steps as the manual states them. The steps share no
//! code with the reader or the reference semantics. They try an edge and then look at the invariants.

use std::fmt::Write;

use super::random::TestRng;

/// A clock here counts on well past every constant.
const LATEST: i64 = 9;

/// Positions in [`NAMES`] and in [`Valuation::values`], where each machine's own clock follows.
const COUNTER: usize = 0;
const SHARED_CLOCK: usize = 1;

const SEND: &str = r#"send="c""#;
const RECEIVE: &str = r#"receive="c""#;

/// To a machine, `x` is its own clock.
const NAMES: [&str; 3] = ["n", "z", "x"];

#[derive(Clone, Copy)]
enum Bound {
    Constant(i64),
    CounterPlus(i64),
}

#[derive(Clone, Copy)]
struct Test(usize, &'static str, Bound);

#[derive(Clone)]
enum Statement {
    Set(usize, i64),
    Count,
    RestartAll,
    If(Test, Box<Statement>),
}

#[derive(Clone)]
struct Edge {
    from: usize,
    to: usize,
    tests: Vec<Test>,
    needs_input: bool,
    is_else: bool,
    priority: i64,
    /// The attribute `send` or `receive`, or nothing.
    port: &'static str,
    action: Vec<Statement>,
    fairness: &'static str,
}

#[derive(Clone)]
struct Node {
    invariant: Vec<Test>,
    entry: Option<Statement>,
}

#[derive(Clone)]
struct Automaton {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

pub struct Automata {
    pub is_interleaved: bool,
    /// With 2, `z` stands for `z[n % 2]`.
    shared_clocks: usize,
    machines: Vec<Automaton>,
    rest: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Valuation {
    pub nodes: Vec<usize>,
    pub values: Vec<i64>,
}

/// The machine whose code runs.
#[derive(Clone, Copy)]
struct Owner {
    machine: usize,
    shared_clocks: usize,
}

impl Owner {
    fn place(self, name: usize, values: &[i64]) -> usize {
        match name {
            COUNTER => COUNTER,
            SHARED_CLOCK => SHARED_CLOCK + values[COUNTER] as usize % self.shared_clocks,
            _ => SHARED_CLOCK + self.shared_clocks + self.machine,
        }
    }
}

impl Test {
    fn random(rng: &mut TestRng, signs: &[&'static str]) -> Test {
        let (name, constant) = (rng.one_of(&[0, 1, 2, 2, 2, 2]), rng.below(4) as i64);
        let is_constant = name == COUNTER || !rng.one_in(5);
        let bound =
            if is_constant { Bound::Constant(constant) } else { Bound::CounterPlus(constant % 2) };
        Test(name, rng.one_of(signs), bound)
    }

    fn any(rng: &mut TestRng) -> Test {
        Test::random(rng, &[">=", ">=", ">", "==", "!=", "<", "<="])
    }

    fn text(self) -> String {
        let (name, sign) = (NAMES[self.0], self.1.replace('<', "&lt;"));
        match self.2 {
            Bound::Constant(bound) => format!("{name} {sign} {bound}"),
            Bound::CounterPlus(0) => format!("{name} - n {sign} 0"),
            Bound::CounterPlus(more) => format!("{name} {sign} n + {more}"),
        }
    }

    fn holds(self, owner: Owner, values: &[i64]) -> bool {
        let bound = match self.2 {
            Bound::Constant(bound) => bound,
            Bound::CounterPlus(more) => values[COUNTER] + more,
        };
        let order = values[owner.place(self.0, values)].cmp(&bound);
        match self.1 {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "==" => order.is_eq(),
            _ => order.is_ne(),
        }
    }
}

impl Statement {
    fn random(rng: &mut TestRng, may_share: bool) -> Statement {
        match rng.below(if may_share { 10 } else { 5 }) {
            0 => Statement::If(Test::any(rng), Box::new(Statement::random(rng, may_share))),
            1..5 => Statement::Set(2, rng.one_of(&[0, 0, 0, 0, 2])),
            5 | 6 => Statement::Set(SHARED_CLOCK, 0),
            7 => Statement::Set(COUNTER, rng.below(3) as i64),
            8 => Statement::RestartAll,
            _ => Statement::Count,
        }
    }

    fn text(&self) -> String {
        match self {
            Statement::Set(SHARED_CLOCK, value) => format!("restart({value});"),
            Statement::Set(name, value) => format!("{} = {value};", NAMES[*name]),
            Statement::Count => "{ int more = n + 1; n = more % 3; }".to_owned(),
            Statement::RestartAll => "restart_all();".to_owned(),
            Statement::If(test, then) => format!("if ({}) {}", test.text(), then.text()),
        }
    }

    fn run(&self, owner: Owner, values: &mut [i64], written: &mut Vec<usize>) {
        let (slot, value) = match self {
            Statement::Set(name, value) => (owner.place(*name, values), *value),
            Statement::Count => (COUNTER, (values[COUNTER] + 1) % 3),
            Statement::RestartAll => {
                let slots = SHARED_CLOCK..SHARED_CLOCK + owner.shared_clocks;
                values[slots.clone()].fill(0);
                return written.extend(slots);
            }
            Statement::If(test, then) if test.holds(owner, values) => {
                return then.run(owner, values, written);
            }
            Statement::If(..) => return,
        };
        values[slot] = value;
        written.push(slot);
    }
}

fn conjunction(tests: &[Test]) -> String {
    let parts = Vec::from_iter(tests.iter().map(|test| format!("{{{}}}", test.text())));
    if parts.is_empty() { "1".to_owned() } else { parts.join(" * ") }
}

impl Automaton {
    fn random(rng: &mut TestRng, may_share: bool) -> Automaton {
        let size = 2 + rng.below(2);
        let node = |position: usize| {
            let signs: &[&str] =
                if position > 0 && rng.one_in(6) { &["!=", ">="] } else { &["<="] };
            let invariant = (0..rng.one_of(&[0, 0, 1, 1, 2])).map(|_| Test::random(rng, signs));
            Node {
                invariant: invariant.collect(),
                entry: rng.one_in(3).then(|| Statement::random(rng, may_share)),
            }
        };
        let nodes = Vec::from_iter((0..size).map(node));
        let mut edges = Vec::new();
        for (from, node) in nodes.iter().enumerate() {
            for position in 0..1 + rng.below(3) {
                // Most nodes that must be left can be, or nearly every model would lock.
                let is_way_out = position == 0 && !node.invariant.is_empty() && !rng.one_in(3);
                let is_else = position == 2 && rng.one_in(2);
                let tests = if is_way_out || is_else { 0 } else { rng.one_of(&[0, 1, 1, 2]) };
                let mut action =
                    Vec::from_iter((0..rng.below(3)).map(|_| Statement::random(rng, may_share)));
                action.extend(is_way_out.then_some(Statement::Set(2, 0)));
                edges.push(Edge {
                    from,
                    to: if position == 0 { (from + 1) % size } else { rng.below(size) },
                    tests: (0..tests).map(|_| Test::any(rng)).collect(),
                    needs_input: !is_way_out && !is_else && rng.one_in(6),
                    is_else,
                    port: "",
                    priority: rng.one_of(&[0, 0, 0, 1]),
                    action,
                    fairness: rng.one_of(&["", "", "", "strong", "weak"]),
                });
            }
        }
        Automaton { nodes, edges }
    }

    /// Lets one edge send and another receive. Priorities could then go round in a circle.
    fn add_ports(&mut self, rng: &mut TestRng) {
        self.edges.iter_mut().for_each(|edge| edge.priority = 0);
        let mut plain = Vec::from_iter(self.edges.iter_mut().filter(|edge| !edge.is_else));
        for port in [SEND, RECEIVE] {
            plain.swap_remove(rng.below(plain.len())).port = port;
        }
    }
}

impl Automata {
    pub fn random(seed: u64) -> Automata {
        let (rng, is_interleaved) = (&mut TestRng::new(seed), !seed.is_multiple_of(3));
        let mut machines = vec![Automaton::random(rng, true)];
        if is_interleaved && rng.one_in(3) {
            machines.push(machines[0].clone());
        } else if !rng.one_in(3) {
            let may_share = is_interleaved || rng.one_in(2);
            machines.push(Automaton::random(rng, may_share));
        }
        if is_interleaved && machines.len() == 2 && seed % 5 < 2 {
            machines.iter_mut().for_each(|machine| machine.add_ports(&mut TestRng::new(seed)));
        }
        let mut atom = || {
            let (machine, bound) = (rng.below(machines.len()), rng.below(5));
            match rng.below(4) {
                0 => format!("{{M[{machine}].x >= {bound}}}"),
                1 => "(M[0].N1 + M[M].N1)".replace("[M]", &format!("[{}]", machines.len() - 1)),
                _ => format!("M[{machine}].N{}", bound % 2),
            }
        };
        let mut formulas = vec![
            format!("AG !({} * {})", atom(), atom()),
            format!("AG ({} -> AF {})", atom(), atom()),
            format!("AF {}", atom()),
            format!("EG {}", atom()),
            format!("AG EF {}", atom()),
            format!("F G {}", atom()),
        ];
        formulas.extend((!is_interleaved).then(|| format!("AG AF[0..3] {}", atom())));
        let mut rest = String::new();
        for (position, formula) in formulas.iter().enumerate() {
            let fairness = if rng.one_in(4) { "none" } else { "strong" };
            _ = writeln!(
                rest,
                r#"<property name="p{position}" formula="{formula}" fairness="{fairness}"/>"#
            );
        }
        Automata { is_interleaved, shared_clocks: 1 + usize::from(seed % 4 == 3), machines, rest }
    }

    pub fn text(&self) -> String {
        let schedule = if self.is_interleaved { "interleaved" } else { "lockstep" };
        let mut text = "<function>void restart(int at) { z = min(at, 1); }</function>".to_owned();
        for (number, machine) in self.machines.iter().enumerate() {
            _ = writeln!(text, r#"<machine name="M[{number}]"><clock name="x"/>"#);
            for (position, Node { invariant, entry }) in machine.nodes.iter().enumerate() {
                let invariant = match invariant.is_empty() {
                    true => String::new(),
                    false => format!(r#"invariant="{}""#, conjunction(invariant)),
                };
                let entry = entry.as_ref().map_or(String::new(), Statement::text);
                _ = writeln!(text, r#"<node name="N{position}" {invariant} entry="{entry}"/>"#);
            }
            for edge in &machine.edges {
                let Edge {
                    from,
                    to,
                    tests,
                    needs_input,
                    is_else,
                    priority,
                    port,
                    action,
                    fairness,
                } = edge;
                let input = if *needs_input { "i * " } else { "" };
                let guard = if *is_else {
                    "else".to_owned()
                } else {
                    input.to_owned() + &conjunction(tests)
                };
                let action = String::from_iter(action.iter().map(Statement::text));
                let fair = if fairness.is_empty() {
                    String::new()
                } else {
                    format!(r#"fair="{fairness}""#)
                };
                _ = writeln!(
                    text,
                    r#"<edge from="N{from}" to="N{to}" guard="{guard}" do="{action}" {fair} {port} priority="{priority}"/>"#
                );
            }
            text += "</machine>\n";
        }
        if text.contains(SEND) {
            text += r#"<chan name="c"/>"#;
        }
        let (mut size, mut restart_all) = ("", "z = 0;");
        if self.shared_clocks == 2 {
            (size, restart_all) = (r#"size="2""#, "for (int k = 0; 2 > k; k++) z[k] = 0;");
            text = text.replace("z ", "z[n % 2] ");
        }
        format!(
            r#"<cxl schedule="{schedule}"><input name="i" probability="0.5"/><var name="n" min="0" max="2"/>
            <clock name="z" {size}/><function>void restart_all() {{ {restart_all} }}</function>{text}{}</cxl>"#,
            self.rest
        )
    }

    pub fn start(&self) -> Valuation {
        Valuation {
            nodes: vec![0; self.machines.len()],
            values: vec![0; 1 + self.shared_clocks + self.machines.len()],
        }
    }

    fn owner(&self, machine: usize) -> Owner {
        Owner { machine, shared_clocks: self.shared_clocks }
    }

    fn keeps_invariant(&self, machine: usize, state: &Valuation) -> bool {
        let invariant = &self.machines[machine].nodes[state.nodes[machine]].invariant;
        invariant.iter().all(|test| test.holds(self.owner(machine), &state.values))
    }

    fn keeps_invariants(&self, state: &Valuation) -> bool {
        (0..self.machines.len()).all(|machine| self.keeps_invariant(machine, state))
    }

    fn later(state: &Valuation, written: &[usize]) -> Valuation {
        let mut later = state.clone();
        for clock in (SHARED_CLOCK..later.values.len()).filter(|clock| !written.contains(clock)) {
            later.values[clock] = LATEST.min(later.values[clock] + 1);
        }
        later
    }

    /// Where each enabled edge leads, and what it writes. With none, the machine stays.
    fn moves(
        &self,
        machine: usize,
        state: &Valuation,
        input: bool,
    ) -> Vec<(Valuation, Vec<usize>)> {
        let take = |sides: &[(usize, &Edge)]| {
            let (mut after, mut written) = (state.clone(), Vec::new());
            for &(mover, edge) in sides {
                after.nodes[mover] = edge.to;
                let entry = &self.machines[mover].nodes[edge.to].entry;
                for statement in edge.action.iter().chain(entry) {
                    statement.run(self.owner(mover), &mut after.values, &mut written);
                }
            }
            let is_admitted = match self.is_interleaved {
                true => self.keeps_invariants(&after),
                false => self.keeps_invariant(machine, &Automata::later(&after, &written)),
            };
            is_admitted.then_some((after, written))
        };
        let open_edges = |mover: usize| {
            self.machines[mover].edges.iter().filter(move |edge| {
                edge.from == state.nodes[mover]
                    && (input || !edge.needs_input)
                    && edge.tests.iter().all(|test| test.holds(self.owner(mover), &state.values))
            })
        };
        let outcome = |edge: &Edge| {
            let opposite = match edge.port {
                SEND => RECEIVE,
                RECEIVE => SEND,
                _ => return take(&[(machine, edge)]),
            };
            let twin = open_edges(1 - machine).find(|other| other.port == opposite)?;
            let mut sides = [(machine, edge), (1 - machine, twin)];
            sides.sort_by_key(|side| side.1.port != SEND);
            take(&sides)
        };
        let rank = |edge: &Edge| if edge.is_else { -1 } else { edge.priority };
        let enabled = || open_edges(machine).filter(|edge| outcome(edge).is_some());
        let highest = enabled().map(rank).max();
        let moves = Vec::from_iter(
            enabled().filter(|edge| Some(rank(edge)) == highest).filter_map(outcome),
        );
        if moves.is_empty() { vec![(state.clone(), Vec::new())] } else { moves }
    }

    /// `None` stands for a fault. In lock step there is no tick to raise.
    pub fn steps(&self, state: &Valuation, input: bool, tick: bool) -> Vec<Option<Valuation>> {
        let moves = (0..self.machines.len()).map(|machine| self.moves(machine, state, input));
        if tick {
            let later = Automata::later(state, &[]);
            return Vec::from_iter(self.keeps_invariants(&later).then_some(Some(later)));
        } else if self.is_interleaved {
            return moves.flatten().map(|(after, _)| Some(after)).collect();
        } else if !self.keeps_invariants(state) {
            return Vec::new();
        }
        let mut together = vec![Some((state.clone(), Vec::new()))];
        for (machine, moves) in moves.enumerate() {
            let join = |sum: &Option<(Valuation, Vec<usize>)>,
                        (after, written): &(Valuation, Vec<usize>)| {
                let (mut sum, earlier) = sum.clone()?;
                written.iter().all(|slot| !earlier.contains(slot)).then_some(())?;
                sum.nodes[machine] = after.nodes[machine];
                written.iter().for_each(|&slot| sum.values[slot] = after.values[slot]);
                Some((sum, [earlier, written.clone()].concat()))
            };
            together = together
                .iter()
                .flat_map(|sum| moves.iter().map(move |own| join(sum, own)))
                .collect();
        }
        together
            .into_iter()
            .map(|sum| sum.map(|(after, written)| Automata::later(&after, &written)))
            .collect()
    }
}
