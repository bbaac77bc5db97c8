//! From formulas and names back to text.

use std::borrow::Cow;

use super::{Bounds, Formula, Operator};

/// The two ways to write machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    /// XML. In a guard `*` is and, `+` is or, and data stands in braces.
    #[default]
    Cxl,
    /// Text. A guard is an expression as in C.
    Csm,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    pub notation: Notation,
    /// In the syntax and with the precedence of SMV.
    pub is_smv: bool,
    /// Every operator is in parentheses.
    pub is_explicit: bool,
    /// `AG p` for `A G p`. That is the same formula only if `p` tests no input.
    pub joins_quantifiers: bool,
}

struct Speller<'a, A> {
    spelling: Spelling,
    atom: &'a dyn Fn(&A) -> String,
}

impl<A> Formula<A> {
    /// The formula in CXL's syntax, with the parentheses that it needs.
    pub fn text(&self, atom: &impl Fn(&A) -> String) -> String {
        self.spelled(Spelling::default(), atom)
    }

    pub fn spelled(&self, spelling: Spelling, atom: &impl Fn(&A) -> String) -> String {
        let (speller, mut shown) = (Speller { spelling, atom }, self);
        // SMV has no `A` by itself: a whole formula speaks of all paths without it.
        while let Formula::Apply(Operator::AllPaths, path) = shown
            && spelling.is_smv
            && !(speller.is_ctl(&path[0]) && has_smv_quantifier(&path[0]))
        {
            shown = &path[0];
        }
        speller.binding(shown).0
    }

    /// The formula as it may stand wherever a name can.
    pub fn operand_text(&self, notation: Notation, atom: &impl Fn(&A) -> String) -> String {
        Speller { spelling: Spelling { notation, ..Spelling::default() }, atom }.above(self, PREFIX)
    }
}

impl<A> Speller<'_, A> {
    /// The text of an operand, in parentheses if it binds less tightly than `binding`.
    fn above(&self, formula: &Formula<A>, binding: u8) -> String {
        let (text, precedence) = crate::base::limits::deeper(|| self.binding(formula));
        let is_forced = self.spelling.is_explicit && !formula.operands().is_empty();
        if precedence < binding || is_forced { format!("({text})") } else { text }
    }

    fn is_ctl(&self, path: &Formula<A>) -> bool {
        self.spelling.joins_quantifiers && !path.operands().iter().any(Formula::speaks_of_paths)
    }

    fn quantified(&self, letter: char, path: &Formula<A>) -> String {
        let is_smv = self.spelling.is_smv;
        let is_ctl = is_smv || self.is_ctl(path);
        let operand = |at: usize| self.above(&path.operands()[at], PREFIX);
        match path {
            Formula::Apply(Operator::Finally(Some(Bounds { from, to })), _) if is_smv => {
                format!("{letter}BF {from}..{to} {}", operand(0))
            }
            Formula::Apply(Operator::Globally(Some(Bounds { from, to })), _) if is_smv => {
                format!("{letter}BG {from}..{to} {}", operand(0))
            }
            Formula::Apply(Operator::Until(Some(Bounds { from, to })), _) if is_smv => {
                format!("{letter}[{} BU {from}..{to} {}]", operand(0), operand(1))
            }
            Formula::Apply(Operator::Until(None) | Operator::WeakUntil | Operator::Release, _)
                if is_ctl =>
            {
                format!("{letter}[{}]", self.binding(path).0)
            }
            Formula::Apply(
                Operator::Next
                | Operator::Finally(_)
                | Operator::Globally(_)
                | Operator::NextChange,
                _,
            ) if is_ctl => {
                format!("{letter}{}", self.binding(path).0)
            }
            // Apart from its operator, a quantifier takes any path formula, also one with inputs.
            _ => format!("{letter} {}", self.above(path, PREFIX)),
        }
    }

    /// The text, and how tightly its outermost operator binds.
    fn binding(&self, formula: &Formula<A>) -> (String, u8) {
        use Operator::*;
        let is_csm = self.spelling.notation == Notation::Csm;
        let (operator, operands) = match formula {
            Formula::Atom(leaf) if is_csm => return without_braces((self.atom)(leaf)),
            Formula::Atom(leaf) => return ((self.atom)(leaf), PREFIX),
            Formula::Apply(operator, operands) => (*operator, operands.as_slice()),
        };
        let joined = |separator: &str, above: u8| {
            operands
                .iter()
                .map(|operand| self.above(operand, above))
                .collect::<Vec<_>>()
                .join(separator)
        };
        let infix = |separator: &str, binding: u8| (joined(separator, binding + 1), binding);
        let prefix = |word: &str| (format!("{word}{}", joined("", PREFIX)), PREFIX);
        let call = |word: &str| (format!("{word}({})", joined(", ", 0)), PREFIX);
        let binder = |head: String| (format!("{head}{}", joined(": ", 1)), 0);
        let either =
            |cxl: &'static str, smv: &'static str| if self.spelling.is_smv { smv } else { cxl };
        let window = |bounds: Option<Bounds>| {
            bounds.map_or(String::new(), |b| format!("[{}{}{}]", b.from, either("..", ", "), b.to))
        };
        match (operator, operands) {
            (And | Or | Xor, []) if is_csm => ((operator == And).to_string(), PREFIX),
            (And, []) => (either("1", "TRUE").to_owned(), PREFIX),
            (Or | Xor, []) => (either("0", "FALSE").to_owned(), PREFIX),
            (And | Or | Xor, [only]) => self.binding(only),
            (Or, _) if is_csm => infix(" || ", 3),
            (Xor, _) if is_csm => (joined(" ^ ", PREFIX), 4),
            (And, _) if is_csm => infix(" && ", 5),
            // The two syntaxes rank these two the other way round.
            (Iff, _) => infix(" <-> ", if self.spelling.is_smv { 2 } else { 1 }),
            (Implies, _) => infix(" -> ", if self.spelling.is_smv { 1 } else { 2 }),
            (Or, _) => infix(either(" + ", " | "), 3),
            // In SMV it binds no more tightly than `|`.
            (Xor, _) if self.spelling.is_smv => infix(" xor ", 3),
            (Xor, _) => infix(" ^ ", 4),
            (And, _) => infix(either(" * ", " & "), 5),
            (Until(bounds), _) => infix(&format!(" U{} ", window(bounds)), 6),
            (WeakUntil, _) => infix(" W ", 6),
            (Release, _) => infix(either(" R ", " V "), 6),
            (Since, _) if let Some(goal) = formula.as_once() => {
                (format!("O {}", self.above(goal, PREFIX)), PREFIX)
            }
            (Not, [once]) if let Some(Formula::Apply(Not, held)) = once.as_once() => {
                (format!("H {}", self.above(&held[0], PREFIX)), PREFIX)
            }
            (Since, _) => infix(" S ", 6),
            (Triggered, _) => infix(" T ", 6),
            (Not, _) => prefix("!"),
            (AllPaths, _) => (self.quantified('A', &operands[0]), PREFIX),
            (SomePath, _) => (self.quantified('E', &operands[0]), PREFIX),
            (Invariant, _) => prefix(either("AG ", "INVARSPEC ")),
            (Next, _) => prefix("X "),
            (Finally(bounds), _) => prefix(&format!("F{} ", window(bounds))),
            (Globally(bounds), _) => prefix(&format!("G{} ", window(bounds))),
            (NextChange, _) => (format!("X@{}", joined(" ", PREFIX)), PREFIX),
            (Previous, _) => prefix("Y "),
            (WeakPrevious, _) => prefix("Z "),
            (AtMostOne, _) => call("exclusive"),
            (Diamond | Box, [Formula::Apply(And, guard), body]) if guard.is_empty() => {
                let word = if operator == Box { "box" } else { "diamond" };
                (format!("{word}({})", self.binding(body).0), PREFIX)
            }
            (Diamond, _) => call("diamond"),
            (Box, _) => call("box"),
            (Least(n), _) => binder(format!("mu Z{n}: ")),
            (Greatest(n), _) => binder(format!("nu Z{n}: ")),
            (Recursion(n), _) => (format!("Z{n}"), PREFIX),
            (AllStates(n), _) => binder(format!("forall s{n} where ")),
            (SomeState(n), _) => binder(format!("exists s{n} where ")),
            (InState(n), _) => (format!("in s{n}"), PREFIX),
            (AtState(n), _) => binder(format!("at s{n}: ")),
        }
    }
}

/// A predicate as `.csm` writes it, and a lower bound on how tightly it binds.
fn without_braces(atom: String) -> (String, u8) {
    let Some(code) = atom.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
        return (atom, PREFIX);
    };
    let binding = match code.trim() {
        code if code.contains(['?', '|', '^']) || code.replace("&&", "").contains('&') => 0,
        code if code.contains("&&") => 5,
        code if code.contains(['<', '>', '=', '+', '-', '*', '/', '%']) => 6,
        _ => PREFIX,
    };
    (code.trim().to_owned(), binding)
}

/// Whether SMV has an operator that is this one under `A`.
fn has_smv_quantifier<A>(path: &Formula<A>) -> bool {
    use Operator::*;
    matches!(path.operator(), Some(Next | Finally(_) | Globally(_) | Until(_)))
}

const PREFIX: u8 = 7;

const RESERVED: &str = "A E X F G U W R AX AF AG EX EF EG and or not true false else forall exists \
                        in at mu nu deadlock terminated initial";

/// A name as a formula must spell it.
pub fn quote_if_needed(name: &str) -> Cow<'_, str> {
    let is_an_index = |text: &str| {
        text.trim_matches(['[', ']']).parse::<i64>().is_ok_and(|index| format!("[{index}]") == text)
    };
    let is_plain = |segment: &str| {
        let (word, indices) = segment.split_at(segment.find('[').unwrap_or(segment.len()));
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
            && indices.split_inclusive(']').all(is_an_index)
    };
    let is_like_a_fixpoint =
        name.strip_prefix('Z').is_some_and(|number| number.parse::<u32>().is_ok());
    if name.split('.').all(is_plain)
        && !RESERVED.split_whitespace().any(|word| word == name)
        && !is_like_a_fixpoint
    {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(format!("'{name}'"))
    }
}
