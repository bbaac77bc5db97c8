//! Checks equivalences between formulas on random models, and each specification pattern against a
//! direct reading of its sentence on random lassos.

use std::ops::Range;

use super::random::{Logic, TestRng, project};
use super::{check_text, seeds};
use crate::import::Format;
use crate::model::Verdict;

const DUALITIES: [(&str, &str); 7] = [
    ("diamond(g, p)", "!box(g, !p)"),
    ("diamond(p)", "!box(!p)"),
    ("E (F G p * G F q)", "!A (G F !p + F G !q)"),
    ("E[p U q]", "!A[!p R !q]"),
    ("EF[1..3] p", "!AG[1..3] !p"),
    ("(mu Z: p + box(g, Z))", "!(nu Z: !p * diamond(g, Z))"),
    ("(exists s where p: EF in s)", "!(forall s where p: AG !in s)"),
];

/// CTL formulas and their μ-calculus translations, which are equivalent only without fairness.
const TRANSLATIONS: [(&str, &str); 8] = [
    ("EX p", "diamond(p)"),
    ("AF p", "(mu Z: p + box(Z))"),
    ("EG p", "(nu Z: p * diamond(Z))"),
    ("AG EF p", "(nu Y: (mu Z: p + diamond(Z)) * box(Y))"),
    ("E[p U q]", "(mu Z: q + p * diamond(Z))"),
    ("A[p U q]", "(mu Z: q + p * box(Z))"),
    ("A[p W q]", "(nu Z: q + p * box(Z))"),
    ("E G F p", "(nu Y: mu Z: p * diamond(Y) + diamond(Z))"),
];

fn check_laws(laws: &[(&str, &str)], fairnesses: &[&str], keeps_line: fn(&str) -> bool) {
    let mut checked = 0;
    for seed in seeds(200) {
        let (text, mut rng) = (project(seed, Logic::Ctl), TestRng::new(seed));
        let text = text.replace("><exclusive", ">\n<exclusive");
        let lines = text.lines().filter(|line| {
            keeps_line(line)
                && !line.starts_with("<property")
                && !line.contains("<exclusive")
                && *line != "</cxl>"
        });
        let mut body: String = lines.collect();
        let machines = text.matches("<machine ").count();
        let mut atom = || format!("{}M{}.n0", rng.one_of(&["", "!"]), rng.below(machines));
        let (p, q, g) =
            (atom(), atom(), if text.contains("\"i0\"") { "i0".to_owned() } else { atom() });
        for (&(left, right), fairness) in
            laws.iter().flat_map(|law| fairnesses.iter().map(move |fairness| (law, fairness)))
        {
            let filled = |word: &str| match word.trim_end_matches(|c: char| !c.is_alphabetic()) {
                letter @ ("p" | "q" | "g") => {
                    format!("({}){}", [&p, &q, &g]["pqg".find(letter).unwrap()], &word[1..])
                }
                _ => word.to_owned(),
            };
            let law: String = format!("AG ({left} <-> {right})")
                .split_inclusive(|c: char| !c.is_alphabetic())
                .map(filled)
                .collect();
            body += &format!(r#"<property fairness="{fairness}"><![CDATA[{law}]]></property>"#);
        }
        let outcome = check_text(Format::Cxl, &(body + r#"<deadlock check="false"/></cxl>"#));
        for answer in outcome.answers.iter().filter(|answer| answer.name.starts_with("property")) {
            assert_ne!(answer.verdict, Verdict::Fails, "seed {seed}: {}", answer.formula);
            checked += usize::from(answer.verdict == Verdict::Holds);
        }
    }
    assert!(checked > 100 * laws.len(), "{checked}");
}

#[test]
fn dual_operators_agree() {
    check_laws(&DUALITIES, &["none", "strong"], |_| true);
}

#[test]
fn ctl_agrees_with_its_translation_into_fixpoints() {
    check_laws(&TRANSLATIONS, &["none"], |line| !line.starts_with("<fair"));
}

/// An ultimately periodic word over the signals `p`, `q`, `r` and `s`.
struct LassoWord {
    letters: Vec<[bool; 4]>,
    loop_to: usize,
}

/// The number of steps that stands for infinity. It is several times the length of any word here.
const HORIZON: usize = 60;

impl LassoWord {
    fn has(&self, signal: char, step: usize) -> bool {
        let period = self.letters.len() - self.loop_to;
        let at =
            if step < self.loop_to { step } else { self.loop_to + (step - self.loop_to) % period };
        self.letters[at]["pqrs".find(signal).unwrap()]
    }

    fn next(&self, signal: char, from: usize) -> Option<usize> {
        (from..HORIZON).find(|&step| self.has(signal, step))
    }

    /// The intervals of steps in which a pattern with this scope must hold.
    fn intervals(&self, scope: &str) -> Vec<Range<usize>> {
        let openings =
            (0..2 * self.letters.len()).filter(|&step| self.has('q', step) && !self.has('r', step));
        match scope {
            "" => std::iter::once(0..HORIZON).collect(),
            r#"before="r""# => self.next('r', 0).map(|end| 0..end).into_iter().collect(),
            r#"after="q""# => self.next('q', 0).map(|start| start..HORIZON).into_iter().collect(),
            r#"after="q" before="r""# => {
                openings.filter_map(|start| Some(start..self.next('r', start)?)).collect()
            }
            _ => openings.map(|start| start..self.next('r', start).unwrap_or(HORIZON)).collect(),
        }
    }

    fn satisfies(&self, pattern: &str, within: usize, interval: Range<usize>) -> bool {
        let comes = |signal: char, from: usize| {
            self.next(signal, from).is_some_and(|step| step < interval.end && step - from <= within)
        };
        let mut steps = interval.clone().take(2 * self.letters.len());
        match pattern {
            "absence" => steps.all(|step| !self.has('p', step)),
            "universality" => steps.all(|step| self.has('p', step)),
            "existence" => comes('p', interval.start),
            "response" => steps.all(|step| !self.has('p', step) || comes('s', step)),
            _ => steps.all(|step| {
                !self.has('p', step)
                    || (interval.start..=step).any(|earlier| self.has('s', earlier))
            }),
        }
    }
}

#[test]
fn each_pattern_says_what_its_sentence_says() {
    let scopes =
        ["", r#"before="r""#, r#"after="q""#, r#"after="q" before="r""#, r#"after="q" until="r""#];
    let patterns = [
        ("absence", r#"guard="p""#, HORIZON),
        ("universality", r#"guard="p""#, HORIZON),
        ("existence", r#"guard="p""#, HORIZON),
        ("existence", r#"guard="p" within="1""#, 1),
        ("response", r#"if="p" then="s""#, HORIZON),
        ("response", r#"if="p" then="s" within="2""#, 2),
        ("precedence", r#"first="s" then="p""#, HORIZON),
    ];
    let mut seen = std::collections::BTreeSet::new();
    for seed in seeds(200) {
        let mut rng = TestRng::new(seed);
        let odds = [(); 4].map(|()| rng.one_of(&[1, 2, 3, 5]));
        let letters: Vec<[bool; 4]> =
            (0..1 + rng.below(8)).map(|_| odds.map(|odds| rng.one_in(odds))).collect();
        let word = LassoWord { loop_to: rng.below(letters.len()), letters };
        // On odd seeds the signals are inputs that the assumptions dictate, which makes the formulas LTL.
        let (mut nodes, mut rest) = (String::new(), String::new());
        for step in 0..word.letters.len() {
            let out: Vec<String> =
                "pqrs".chars().filter(|&signal| word.has(signal, step)).map(String::from).collect();
            let to = if step + 1 < word.letters.len() { step + 1 } else { word.loop_to };
            nodes += &format!(
                r#"<node name="n{step}" out="{}"/><edge from="n{step}" to="n{to}"/>"#,
                out.join(" ")
            );
        }
        for signal in "pqrs".chars().filter(|_| seed % 2 == 1) {
            let nodes = (0..word.letters.len())
                .filter(|&step| word.has(signal, step))
                .map(|step| format!(" + M.n{step}"));
            rest += &format!(
                r#"<input name="{signal}"/><assume guard="{signal} -> 0{}"/>"#,
                nodes.collect::<String>()
            );
        }
        let cases: Vec<_> = scopes
            .iter()
            .flat_map(|scope| patterns.iter().map(move |pattern| (scope, pattern)))
            .collect();
        for (scope, (pattern, attributes, _)) in &cases {
            rest += &format!(r#"<require pattern="{pattern}" {attributes} {scope}/>"#);
        }
        let text = format!(
            r#"<cxl><deadlock check="false"/><machine name="M">{nodes}<node name="never" out="p q r s"/></machine>{rest}</cxl>"#
        );
        let outcome = check_text(Format::Cxl, &text);
        assert_eq!(outcome.answers.len(), cases.len(), "{:?}", outcome.notices);
        for (case, (answer, (scope, (pattern, _, within)))) in
            outcome.answers.iter().zip(cases).enumerate()
        {
            let holds = word
                .intervals(scope)
                .into_iter()
                .all(|interval| word.satisfies(pattern, *within, interval));
            assert_eq!(
                answer.verdict == Verdict::Holds,
                holds,
                "seed {seed}: {:?} {}\n{text}",
                answer.sentence,
                answer.formula
            );
            seen.insert((case, holds));
        }
    }
    assert_eq!(seen.len(), 2 * scopes.len() * patterns.len());
}
