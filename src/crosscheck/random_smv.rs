//! Seeded random SMV programs and expressions, as text that NuSMV also reads.

use std::fmt::Write;

use super::random::TestRng;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Boolean,
    Integer,
    Symbolic,
    Word { is_signed: bool, width: usize },
}

#[derive(Clone)]
pub struct DeclaredVariable {
    pub name: String,
    pub sort: Sort,
    pub ty: String,
    values: Vec<String>,
}

pub struct SmvGenerator {
    pub rng: TestRng,
    /// What an expression may read.
    pub visible: Vec<DeclaredVariable>,
}

impl SmvGenerator {
    pub fn new(seed: u64) -> SmvGenerator {
        SmvGenerator { rng: TestRng::new(seed), visible: Vec::new() }
    }

    /// A variable of up to `bits` bits.
    pub fn declare(&mut self, name: &str, bits: usize) -> DeclaredVariable {
        let (size, low) =
            (2 + self.rng.below((1 << bits) - 1) as i64, self.rng.one_of(&[0, 0, 1, -1, -5, 6]));
        let names = |names: &[&str]| {
            names.iter().take(size as usize).map(ToString::to_string).collect::<Vec<_>>()
        };
        let word = Sort::Word { is_signed: self.rng.one_in(2), width: 1 + self.rng.below(bits) };
        let (sort, values) = match self.rng.below(8) {
            0 => (Sort::Boolean, names(&["TRUE", "FALSE"])),
            1 | 2 => (word, (0..3).map(|_| self.constant(word)).collect()),
            3 => (Sort::Integer, names(&["4", "-2", "1", "0"])),
            4 => (
                Sort::Symbolic,
                names(self.rng.one_of(&[
                    &["red", "green", "blue"],
                    &["blue", "red", "grey"],
                    &["grey", "2", "red"],
                ])),
            ),
            _ => (Sort::Integer, vec![format!("{low}..{}", low + size - 1)]),
        };
        let ty = match sort {
            Sort::Boolean => "boolean".to_owned(),
            Sort::Word { is_signed, width } => {
                format!("{}signed word[{width}]", if is_signed { "" } else { "un" })
            }
            _ if values.len() == 1 => values[0].clone(),
            _ => format!("{{{}}}", values.join(", ")),
        };
        let values = if values.len() == 1 {
            (low..low + size).map(|value| value.to_string()).collect()
        } else {
            values
        };
        DeclaredVariable { name: name.to_owned(), sort, ty, values }
    }

    fn constant(&mut self, sort: Sort) -> String {
        match sort {
            Sort::Boolean => self.rng.one_of(&["TRUE", "FALSE"]).to_owned(),
            Sort::Integer => format!("({})", self.rng.below(11) as i64 - 3),
            Sort::Symbolic => self.rng.one_of(&["red", "green", "blue", "grey"]).to_owned(),
            Sort::Word { is_signed, width } => format!(
                "0{}b{width}_{:0width$b}",
                if is_signed { 's' } else { 'u' },
                self.rng.below(1 << width)
            ),
        }
    }

    pub fn expression(&mut self, sort: Sort, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            let names: Vec<String> = self
                .visible
                .iter()
                .filter(|variable| variable.sort == sort)
                .map(|variable| variable.name.clone())
                .collect();
            return match sort {
                _ if !names.is_empty() && !self.rng.one_in(4) => self.rng.one_of(&names),
                Sort::Boolean => self.comparison(),
                _ => self.constant(sort),
            };
        };
        let inner = self.rng.below(depth + 1);
        let (a, b, other) = (
            self.expression(sort, depth),
            self.expression(sort, inner),
            self.rng.one_of(&self.visible).sort,
        );
        let text = match (sort, other, self.rng.below(8)) {
            (Sort::Symbolic, ..) | (_, _, 0) => {
                format!("{} ? {a} : {b}", self.expression(Sort::Boolean, inner))
            }
            (Sort::Boolean, _, 1..=3) => {
                format!("{a} {} {b}", self.rng.one_of(&["&", "|", "xor", "xnor", "->", "<->"]))
            }
            (Sort::Boolean, Sort::Integer, 4) => {
                let (low, member) = (self.rng.below(5), self.expression(other, inner));
                let subject = self.expression(other, depth);
                format!(
                    "{} in {low}..{} union {member}",
                    self.rng.one_of(&[&subject, &subject, "1..3"]),
                    low + self.rng.below(3)
                )
            }
            (Sort::Boolean, ..) => {
                let operators = ["=", "!=", "<", "<=", ">", ">="];
                let operator = self.rng.one_of(
                    &operators
                        [..if matches!(other, Sort::Boolean | Sort::Symbolic) { 2 } else { 6 }],
                );
                format!(
                    "{} {operator} {}",
                    self.expression(other, depth),
                    self.expression(other, inner)
                )
            }
            (Sort::Integer, Sort::Word { .. }, 1) => {
                format!("toint({})", self.expression(other, depth))
            }
            (Sort::Integer, _, 1) => format!("count({}, {})", self.comparison(), self.comparison()),
            (Sort::Integer, _, 2) => self.rng.one_of(&[
                format!("min({a}, {b})"),
                format!("max({a}, {b})"),
                format!("abs({a})"),
                format!("-{a}"),
            ]),
            (Sort::Word { is_signed, width }, Sort::Word { width: other_width, .. }, 1 | 2) => {
                let (low, source) = (self.rng.below(other_width), self.expression(other, depth));
                let source = self.rng.one_of(&[
                    source.clone(),
                    format!("{source}[{}:{low}]", other_width - 1),
                    format!("{source} :: {a}"),
                ]);
                format!("{}signed(resize({source}, {width}))", if is_signed { "" } else { "un" })
            }
            (Sort::Word { width, .. }, _, 3) => {
                let fixed = self.rng.below(width + 1).to_string();
                let amount = self.rng.one_of(&[fixed, format!("unsigned({b})[0:0]")]);
                format!(
                    "{}{a} {} {amount}",
                    self.rng.one_of(&["", "!", "-"]),
                    self.rng.one_of(&["<<", ">>"])
                )
            }
            (Sort::Word { .. }, _, 4) => {
                format!("{a} {} {b}", self.rng.one_of(&["&", "|", "xor", "xnor"]))
            }
            (_, _, 5) => {
                let zero = if let Sort::Word { is_signed, width } = sort {
                    format!("0{}d{width}_0", if is_signed { 's' } else { 'u' })
                } else {
                    "0".to_owned()
                };
                // NuSMV refuses a constant zero as a divisor even where it is guarded.
                let divisor = self
                    .visible
                    .iter()
                    .find(|variable| variable.sort == sort)
                    .map(|variable| variable.name.clone());
                divisor.map_or(a.clone(), |b| {
                    format!("{b} = {zero} ? {b} : {a} {} {b}", self.rng.one_of(&["/", "mod"]))
                })
            }
            _ => format!("{a} {} {b}", self.rng.one_of(&["+", "-", "*"])),
        };
        format!("({text})")
    }

    /// Compares a variable with one of its values.
    fn comparison(&mut self) -> String {
        let variable = self.rng.one_of(&self.visible);
        format!(
            "({} {} {})",
            variable.name,
            self.rng.one_of(&["=", "!="]),
            self.rng.one_of(&variable.values)
        )
    }

    /// Nearly always a value of the variable, or a set of them.
    fn value_for(&mut self, variable: &DeclaredVariable) -> String {
        let [first, second] = [(); 2].map(|()| self.rng.one_of(&variable.values));
        let value = self.expression(variable.sort, 2);
        let is_numeric_or_mixed = matches!(variable.sort, Sort::Integer | Sort::Symbolic);
        let safe = if is_numeric_or_mixed && !self.rng.one_in(25) {
            format!("({value} in {{{}}} ? {value} : {first})", variable.values.join(", "))
        } else {
            value
        };
        match self.rng.below(4) {
            0 => format!("{safe} union {second}"),
            1 => format!(
                "case {} : {{{first}, {second}}}; {} : {safe}; esac",
                self.comparison(),
                if self.rng.one_in(20) { self.comparison() } else { "TRUE".to_owned() }
            ),
            _ => safe,
        }
    }

    fn ctl(&mut self, depth: usize) -> String {
        let (quantifier, from) = (self.rng.one_of(&["A", "E"]), self.rng.below(2));
        match self.rng.below(6) {
            _ if depth == 0 => self.comparison(),
            0 => format!(
                "({} {} {})",
                self.ctl(depth - 1),
                self.rng.one_of(&["&", "|", "->"]),
                self.ctl(depth - 1)
            ),
            1 => format!(
                "{quantifier} [{} {} {}]",
                self.ctl(depth - 1),
                self.rng.one_of(&["U", "BU 1..2"]),
                self.ctl(0)
            ),
            2 => format!(
                "({quantifier}B{} {from}..2 {})",
                self.rng.one_of(&["F", "G"]),
                self.ctl(depth - 1)
            ),
            _ => format!(
                "({quantifier}{} {})",
                self.rng.one_of(&["X", "F", "G"]),
                self.ctl(depth - 1)
            ),
        }
    }

    fn ltl(&mut self, operators: usize) -> String {
        let left = self.rng.below(operators.max(1));
        match self.rng.below(5) {
            _ if operators == 0 => self.comparison(),
            0 => format!(
                "({} {} {})",
                self.ltl(left),
                self.rng.one_of(&["&", "|", "->", "<->"]),
                self.ltl(operators - left)
            ),
            1 => format!(
                "({} {} {})",
                self.ltl(left),
                self.rng.one_of(&["U", "V", "S", "T"]),
                self.ltl(operators - left - 1)
            ),
            _ => format!(
                "({} {})",
                self.rng.one_of(&["X", "F", "G", "G", "Y", "Z", "H", "O", "!"]),
                self.ltl(operators - 1)
            ),
        }
    }
}

/// With `compassion`, some programs have that kind of fairness, which NuSMV's CTL does not respect.
pub fn program(seed: u64, compassion: bool) -> String {
    let mut generator = SmvGenerator::new(seed);
    let states: Vec<DeclaredVariable> =
        [("x", 2), ("y", 2), ("z", 1)].map(|(name, bits)| generator.declare(name, bits)).into();
    let input = generator.declare("i", 1 + seed as usize % 2);
    let (has_process, is_frozen) = (generator.rng.one_in(4), generator.rng.one_in(6));
    let mut text =
        format!("MODULE main\nCONSTANTS red, green, blue, grey;\nIVAR i : {};\n", input.ty);
    let (mut worker, mut is_stepped) = (String::new(), Vec::new());
    for (position, variable) in states.iter().enumerate() {
        let (name, is_frozen) = (&variable.name, is_frozen && position == 2);
        _ = writeln!(
            text,
            "{}VAR {name} : {};",
            if is_frozen { "FROZEN" } else { "" },
            variable.ty
        );
        generator.visible = states[..position].to_vec();
        if position == 1 && generator.rng.one_in(4) {
            _ = writeln!(text, "ASSIGN {name} := {};", generator.value_for(variable));
            continue;
        } else if !generator.rng.one_in(4) {
            _ = writeln!(
                text,
                "ASSIGN init({name}) := {};",
                generator.rng.one_of(&variable.values)
            );
        }
        is_stepped.extend((!is_frozen && !generator.rng.one_in(6)).then_some(position));
    }
    generator.visible = [&states[..], &[input]].concat();
    for variable in is_stepped.into_iter().map(|position| &states[position]) {
        let shares = if has_process {
            generator.rng.one_of(&[[true, false], [false, true], [true, true]])
        } else {
            [true, false]
        };
        for (owner, _) in [&mut text, &mut worker].into_iter().zip(shares).filter(|owner| owner.1) {
            _ = writeln!(
                owner,
                "ASSIGN next({}) := {};",
                variable.name,
                generator.value_for(variable)
            );
        }
    }
    while generator.rng.one_in(3) {
        _ = writeln!(text, "FAIRNESS {} | {}", generator.comparison(), generator.comparison());
    }
    text += &if compassion && generator.rng.one_in(3) {
        format!("COMPASSION ({}, {})\n", generator.comparison(), generator.comparison())
    } else {
        String::new()
    };
    _ = writeln!(
        text,
        "LTLSPEC {}\nLTLSPEC G {}\nINVARSPEC {} | {}",
        generator.ltl(3),
        generator.ltl(2),
        generator.comparison(),
        generator.comparison()
    );
    _ = writeln!(
        text,
        "LTLSPEC (G F {} -> G F {}) -> {}",
        generator.comparison(),
        generator.comparison(),
        generator.ltl(0)
    );
    generator.visible.pop();
    for keyword in ["INVAR", "INIT", "TRANS"] {
        let conclusion = if keyword == "TRANS" {
            format!("next{}", generator.comparison())
        } else {
            generator.comparison()
        };
        text += &if generator.rng.one_in(4) {
            format!("{keyword} {} -> {conclusion}\n", generator.comparison())
        } else {
            String::new()
        };
    }
    _ = writeln!(
        text,
        "SPEC {}\nSPEC AG {}\nINVARSPEC {}",
        generator.ctl(2),
        generator.ctl(1),
        generator.expression(Sort::Boolean, 3)
    );
    ["MIN", "MAX"].iter().for_each(|extreme| {
        _ = writeln!(
            text,
            "COMPUTE {extreme} [{}, {}]",
            generator.comparison(),
            generator.comparison()
        )
    });
    if has_process {
        _ = write!(
            text,
            "VAR p : process worker(x, y, z, i);\nMODULE worker(x, y, z, i)\nFAIRNESS running\n{worker}"
        );
    }
    text
}
