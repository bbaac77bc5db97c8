//! Seeded random CXL projects and formulas, as text.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct TestRng(pub ChaCha8Rng);

impl TestRng {
    pub fn new(seed: u64) -> TestRng {
        TestRng(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).unwrap().clone()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Logic {
    Ctl,
    Ltl,
    Recurrences,
    /// CTL*, bounds, `X@M`, fixpoints and state quantifiers.
    Everything,
}

pub struct ProjectGenerator {
    rng: TestRng,
    machines: usize,
    state_atoms: Vec<String>,
    inputs: Vec<String>,
}

pub fn project(seed: u64, logic: Logic) -> String {
    let mut rng = TestRng::new(seed);
    let sizes: Vec<usize> =
        (0..1 + rng.below(4)).map(|_| 1 + rng.below(4) + usize::from(rng.one_in(6))).collect();
    let mut generator = ProjectGenerator {
        machines: sizes.len(),
        state_atoms: Vec::new(),
        inputs: (0..rng.below(3)).map(|i| format!("i{i}")).collect(),
        rng,
    };
    let mut nodes = vec![String::new(); sizes.len()];
    for (machine, node) in sizes
        .iter()
        .enumerate()
        .flat_map(|(machine, &size)| (0..size).map(move |node| (machine, node)))
    {
        let emitted: Vec<String> = ["a", "b", "c"]
            .into_iter()
            .filter(|_| generator.rng.one_in(4))
            .map(str::to_owned)
            .collect();
        let also_input = generator
            .inputs
            .first()
            .cloned()
            .filter(|_| generator.rng.one_in(25))
            .unwrap_or_default();
        _ = writeln!(
            nodes[machine],
            r#"<node name="n{node}" out="{} {also_input}" final="{}"/>"#,
            emitted.join(" "),
            generator.rng.one_in(8)
        );
        generator.state_atoms.extend(emitted.into_iter().chain([format!("M{machine}.n{node}")]));
    }
    let mut text: String =
        generator.inputs.iter().map(|input| format!("<input name=\"{input}\"/>\n")).collect();
    for (machine, &size) in sizes.iter().enumerate() {
        let initial: Vec<String> = (0..1 + usize::from(generator.rng.one_in(4)))
            .map(|_| format!("n{}", generator.rng.below(size)))
            .collect();
        let otherwise = if generator.rng.one_in(40) { r#" otherwise="error""# } else { "" };
        let edges = generator.edges(size);
        _ = writeln!(
            text,
            "<machine name=\"M{machine}\" initial=\"{}\"{otherwise}>\n{}{edges}</machine>",
            initial.join(" "),
            nodes[machine]
        );
    }
    if !generator.inputs.is_empty() && generator.rng.one_in(3) {
        let input = generator.rng.one_of(&generator.inputs);
        _ = writeln!(text, r#"<assume guard="{input} + {}"/>"#, generator.guard(1));
        text += &if generator.rng.one_in(4) {
            format!(r#"<assume guard="{}"/>"#, generator.guard(2))
        } else {
            String::new()
        };
    }
    while generator.rng.one_in(4) {
        let (input, condition) =
            (generator.inputs.last().cloned().unwrap_or("0".to_owned()), generator.guard(1));
        _ = writeln!(
            text,
            r#"<fair guard="{} + {input}" if="{}"/>"#,
            generator.guard(1),
            if generator.rng.one_in(2) { "1" } else { &condition }
        );
    }
    format!("<cxl>\n{text}{}</cxl>", generator.properties(logic))
}

impl ProjectGenerator {
    fn edges(&mut self, nodes: usize) -> String {
        let mut text = String::new();
        for from in 0..nodes {
            for nth in 0..self.rng.one_of(&[0, 1, 1, 2, 2, 2, 2, 3, 3]) {
                let to = if nth == 0 { (from + 1) % nodes } else { self.rng.below(nodes) };
                let guard = self.guard(2);
                let guard = self.rng.one_of(&["1", "1", "else", &guard, &guard, &guard]);
                let fair = self.rng.one_of(&["strong", "strong", "strong", "weak", "none"]);
                _ = writeln!(
                    text,
                    r#"<edge from="n{from}" to="n{to}" guard="{guard}" fair="{fair}"/>"#
                );
            }
        }
        text
    }

    fn properties(&mut self, logic: Logic) -> String {
        let mut text = String::new();
        let signals: Vec<&str> = ["a", "b", "c"]
            .into_iter()
            .filter(|signal| self.state_atoms.iter().any(|atom| atom == signal))
            .collect();
        if !signals.is_empty() {
            _ = writeln!(
                text,
                r#"<exclusive signals="{}"/>"#,
                signals[self.rng.below(signals.len())..].join(" ")
            );
        }
        for _ in 0..3 {
            let formula = match logic {
                Logic::Ctl if self.rng.one_in(3) => {
                    format!("AG ({} -> {})", self.atom(), self.ctl(1))
                }
                Logic::Ctl => self.ctl(2),
                Logic::Ltl => format!("A {}", self.path(3, false)),
                Logic::Recurrences => self.recurrence(),
                Logic::Everything => self.anything(),
            };
            for fairness in
                ["none", "strong", "global"].iter().take(if logic == Logic::Ctl { 3 } else { 2 })
            {
                _ = writeln!(
                    text,
                    r#"<property fairness="{fairness}"><![CDATA[{formula}]]></property>"#
                );
            }
        }
        text
    }

    fn connective(&mut self) -> &'static str {
        self.rng.one_of(&["*", "*", "+", "+", "->", "^", "<->"])
    }

    fn guard(&mut self, depth: usize) -> String {
        if depth > 0 && self.rng.one_in(2) {
            return format!(
                "({} {} {})",
                self.guard(depth - 1),
                self.rng.one_of(&["*", "+", "+", "^", "->"]),
                self.guard(depth - 1)
            );
        }
        let atoms = if !self.inputs.is_empty() && self.rng.one_in(3) {
            &self.inputs
        } else {
            &self.state_atoms
        };
        format!("{}{}", self.rng.one_of(&["", "!"]), self.rng.one_of(atoms))
    }

    fn atom(&mut self) -> String {
        let stuck = format!("stuck(M{})", self.rng.below(self.machines));
        let special = self.rng.one_of(&["deadlock", "terminated", "initial", &stuck]).to_owned();
        format!(
            "{}{}",
            self.rng.one_of(&["", "!"]),
            if self.rng.one_in(8) { special } else { self.rng.one_of(&self.state_atoms) }
        )
    }

    fn ctl(&mut self, depth: usize) -> String {
        if depth == 0 {
            return if self.rng.one_in(2) {
                self.atom()
            } else {
                format!("({} {} {})", self.atom(), self.connective(), self.atom())
            };
        }
        let (quantifier, inner) = (self.rng.one_of(&["A", "A", "E"]), self.rng.below(depth));
        match self.rng.below(7) {
            0 => format!("({} {} {})", self.ctl(depth - 1), self.connective(), self.ctl(depth - 1)),
            1 => format!("!{}", self.ctl(depth - 1)),
            2 => format!(
                "{quantifier}[{} {} {}]",
                self.ctl(inner),
                self.rng.one_of(&["U", "W", "R"]),
                self.ctl(depth - 1)
            ),
            _ => format!(
                "({quantifier}{} {})",
                self.rng.one_of(&["X", "F", "F", "G", "G"]),
                self.ctl(depth - 1)
            ),
        }
    }

    fn window(&mut self) -> String {
        let from = self.rng.below(3);
        format!("{}[{from}..{}]", self.rng.one_of(&["F", "G"]), from + self.rng.below(4 - from))
    }

    /// With about `operators` temporal operators.
    fn path(&mut self, operators: usize, nests: bool) -> String {
        if operators == 0 {
            return if nests && self.rng.one_in(3) { self.ctl(1) } else { self.guard(1) };
        }
        let left = self.rng.below(operators);
        match self.rng.below(8) {
            0 | 1 => format!(
                "({} {} {})",
                self.path(left, nests),
                self.connective(),
                self.path(operators - left, nests)
            ),
            2 | 3 => format!(
                "({} {} {})",
                self.path(left, nests),
                self.rng.one_of(&["U", "U", "R"]),
                self.path(operators - left - 1, nests)
            ),
            4 if operators <= 2 => {
                format!("({} W {})", self.path(operators - 1, nests), self.path(0, nests))
            }
            _ => format!(
                "({} {})",
                self.rng.one_of(&["X", "F", "G", "F", "G", "!F"]),
                self.path(operators - 1, nests)
            ),
        }
    }

    /// Operators nested as in, or nearly as in, the forms that the checker decides without a tableau.
    fn recurrence(&mut self) -> String {
        let shapes = [
            "G X F #",
            "G X (# U #)",
            "G (# U #)",
            "F (# R #)",
            "# U G #",
            "# R F #",
            "G F # * F G #",
            "F G # + F G #",
            "F G # + G F #",
            "G F # -> G F #",
            "G F (# * X #)",
            "G F[0..2] #",
            "F G[1..3] #",
        ];
        let (shape, sign) = (self.rng.one_of(&shapes), self.rng.one_of(&["", "!", "!"]));
        let filled: Vec<String> = shape.split('#').map(str::to_owned).collect();
        let path = filled
            .into_iter()
            .reduce(|before, after| format!("{before}({}){after}", self.guard(0)));
        format!("A ({sign}({}))", path.unwrap())
    }

    fn anything(&mut self) -> String {
        let (quantifier, machine) = (self.rng.one_of(&["A", "E"]), self.rng.below(self.machines));
        let (p, q, guard) = (self.ctl(0), self.ctl(0), self.guard(1));
        let modality = self.rng.one_of(&["box", "diamond"]);
        let [outer, inner] = [(); 2].map(|()| self.rng.one_of(&["mu", "nu"]));
        let [first, second] = [(); 2].map(|()| self.rng.one_of(&["forall", "exists"]));
        let formula = match self.rng.below(9) {
            0 | 1 => format!("{quantifier} {}", self.path(2, true)),
            2 => format!("{quantifier}{} {}", self.window(), self.ctl(1)),
            3 => format!("{quantifier} (G ({guard} -> {} {}))", self.window(), self.guard(0)),
            4 => format!("{quantifier}X@M{machine} {}", self.ctl(0)),
            5 => format!("{outer} Y: {inner} Z: {p} * {modality}(Z) + {q} * diamond({guard}, Y)"),
            6 => format!(
                "{outer} Z: {p} + {q} * {quantifier}{} {modality}({guard}, Z)",
                self.rng.one_of(&["X", "F", "G"])
            ),
            7 => format!(
                "{first} s where {p}: {} {quantifier}{} in s",
                self.rng.one_of(&["", "at s: EX", "AG"]),
                self.rng.one_of(&["F", "G !"])
            ),
            _ => format!(
                "{first} s where {p}: {second} t where {q} * !in s: at t: {quantifier}F in s"
            ),
        };
        format!("{} ({formula})", self.rng.one_of(&["", "AG", "EF", "!"]))
    }
}
