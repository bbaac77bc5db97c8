//! Parses the label of a transition, `event [guard] / effect`, and makes signal names of free text.
//!
//! Labels are prose as often as code, so what is not understood is one phrase. Only a label that
//! begins to be code and breaks off is an error.

use super::excerpt::{Excerpt, Phrase};
use super::logic::{SignalFormula, all};
use super::pattern;
use crate::base::limits::deeper;
use crate::base::{Diagnostics, Span};
use crate::model::{Formula, Operator};

const LONGEST_NAME: usize = 120;
/// In milliseconds.
const UNITS: [(&[&str], u64); 5] = [
    (&["ms", "msec", "millisecond", "milliseconds"], 1),
    (&["s", "sec", "secs", "second", "seconds"], 1000),
    (&["m", "min", "mins", "minute", "minutes"], 60_000),
    (&["h", "hour", "hours"], 3_600_000),
    (&["d", "day", "days"], 86_400_000),
];

/// A time event, `after(…)`.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub amount: f64,
    /// In milliseconds; `None` for steps.
    pub unit: Option<u64>,
    pub span: Span,
}

impl Wait {
    /// Its length, once `naming` has converted the amount to steps.
    pub fn steps(self) -> u64 {
        (self.amount.ceil() as u64).max(1)
    }
}

/// Its phrases are as they were written, until `naming` replaces them by signal names.
#[derive(Clone, Debug, Default)]
pub struct TransitionLabel {
    /// Any one of them triggers the transition.
    pub events: Vec<Phrase>,
    pub wait: Option<Wait>,
    pub guard: Option<SignalFormula>,
    pub is_else: bool,
    pub effects: Vec<Phrase>,
}

fn line_break() -> &'static regex_lite::Regex {
    pattern!(r"(?i)\\[nlr]|<br\s*/?>|%n(ewline)?\(\)")
}

/// Puts back into `effects` the line breaks of the text that they were read from. Whether one parts
/// two effects or wraps a phrase is decided by `naming`, which knows the events.
pub fn restore_line_breaks(effects: &mut [Phrase], written: &str) {
    if !line_break().is_match(written) {
        return;
    }
    let lines = line_break().split(written).map(plain).filter(|line| !line.is_empty());
    let broken = lines.collect::<Vec<_>>().join("\n");
    let joined = broken.replace('\n', " ");
    for effect in effects {
        if let Some(at) = joined.rfind(&effect.text) {
            effect.text = broken[at..at + effect.text.len()].to_owned();
        }
    }
}

/// `text` without markup, and with its character escapes replaced.
pub fn plain(text: &str) -> String {
    let text = line_break().replace_all(text, " ");
    let text = pattern!(r"\\[tT]").replace_all(&text, " ");
    // Only a well-formed tag is markup, since `i<size && n>0` is a guard.
    let text = pattern!(concat!(
        r"(?i)</?(b|i|u|s|w|color|size|font|back|em|strong|strike|del|plain|code|sub|sup|small|span)",
        r#"(\s+[a-z]+=("[^"]*"|'[^']*'|#?\w+))*\s*>"#,
        r"|<size[:= ]\s*\d+>|<(color|back)[:= ]\s*#?\w+>|<[usw]:#?\w+>|<font:[\w ]+>|<font \w+>|<[&$][\w-]+>"
    ))
    .replace_all(&text, "");
    // Emphasis comes in pairs at the edges of words, unlike the signs in `x**2` and `name == ""`.
    let emphasis = [
        pattern!(r"(^|\W)\*\*([^\s*](?:[^*]*[^\s*])?)\*\*"),
        pattern!(r#"(^|[\s\[(/])""([^\s"](?:[^"]*[^\s"])?)"""#),
        pattern!(r"(^|[\s\[(])//([^\s/](?:[^/]*[^\s/])?)//"),
    ];
    let text = emphasis
        .iter()
        .fold(text.into_owned(), |text, pair| pair.replace_all(&text, "$1$2").into_owned());
    let entities = [("lt", "<"), ("gt", ">"), ("quot", "\""), ("nbsp", " "), ("amp", "&")];
    let text = entities.iter().fold(text, |text, (name, sign)| {
        text.replace(&format!("&{name};"), sign).replace(&format!("#{name};"), sign)
    });
    let character = |escape: &regex_lite::Captures<'_>| {
        let code = escape
            .get(1)
            .map_or_else(|| escape[2].parse(), |hex| u32::from_str_radix(hex.as_str(), 16));
        code.ok().and_then(char::from_u32).filter(|c| !c.is_control()).unwrap_or(' ').to_string()
    };
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    pattern!(r"<U\+([0-9A-Fa-f]+)>|&?#(\d+);").replace_all(&text, character).into_owned()
}

pub fn is_plain_name(text: &str) -> bool {
    pattern!(r"^[A-Za-z_]\w*(\[\d+\]|\.[A-Za-z_]\w*)*$").is_match(text)
}

/// An identifier for free text. Text in single quotes is taken as it is, and a call loses its
/// arguments.
pub fn name_of(text: &str) -> String {
    let text = text.trim();
    if let Some(exact) = pattern!("^'([^']+)'$").captures(text) {
        return exact[1].to_owned();
    } else if is_plain_name(text) {
        return text.to_owned();
    }
    let text = pattern!(r"^([^\s()]+)\([^()]*\)$").replace(text, "$1");
    let text = pattern!(r"(^|[\s(<>=,])-([\w(])").replace_all(&text, "$1 minus $2");
    let signs = [
        (" * ", "times"),
        (" % ", "mod"),
        ("==", "eq"),
        ("!=", "ne"),
        ("<=", "le"),
        (">=", "ge"),
        ("->", ""),
        ("<", "lt"),
        (">", "gt"),
        ("=", "is"),
        ("+", "plus"),
        ("--", "less"),
        (" - ", "minus"),
    ];
    let text = signs
        .iter()
        .fold(text.into_owned(), |text, (sign, word)| text.replace(sign, &format!(" {word} ")));
    let letter = |c: char| match c {
        _ if c.is_alphabetic() || c.is_ascii_digit() => c.to_string(),
        // Symbols may be all that tells two labels apart; punctuation is not.
        '\u{300}'..='\u{36F}' | '\u{2190}'..='\u{2BFF}' | '\u{1F000}'.. => {
            format!(" u{:x} ", u32::from(c))
        }
        _ => " ".to_owned(),
    };
    let name = text
        .chars()
        .map(letter)
        .collect::<String>()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join("_");
    match name.char_indices().nth(LONGEST_NAME) {
        _ if name.is_empty() => "unnamed".to_owned(),
        Some((cut, _)) => format!(
            "{}_{:x}",
            &name[..cut],
            name.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(31) ^ u32::from(byte))
        ),
        None => name,
    }
}

/// The characters outside quotes, an opening quote included, with their offsets.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut previous) = (None, ' ');
    text.char_indices().filter(move |&(at, c)| {
        let is_outside = quote.is_none();
        match c {
            _ if quote.is_some() => quote = quote.filter(|&opening| opening != c),
            '"' | '\'' if !previous.is_alphanumeric() && text[at + 1..].contains(c) => {
                quote = Some(c)
            }
            _ => {}
        }
        previous = c;
        is_outside
    })
}

/// The characters outside brackets and quotes, an opening bracket included, with their offsets.
fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0usize;
    unquoted(text).filter(move |&(_, c)| {
        let is_outside = depth == 0;
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside
    })
}

/// The offset of a bracket without a partner, if it leaves in doubt where a guard or an effect
/// starts or ends. The one in `1) start` does not.
fn unmatched_bracket(text: &str) -> Option<usize> {
    let mut open = Vec::new();
    for (at, c) in unquoted(text) {
        match (c, open.last().copied()) {
            ('(' | '[', _) => open.push((at, c)),
            (')', Some((_, '('))) | (']', Some((_, '['))) => _ = open.pop(),
            (']', Some((opening, _))) => return Some(opening),
            (']', None) | (')', Some(_)) => return Some(at),
            _ => {}
        }
    }
    open.first().map(|&(at, _)| at).filter(|&at| text[at..].contains(['[', '/']))
}

/// Whether an atom of a guard is the remains of an operator without an operand.
fn lacks_an_operand(atom: &str) -> bool {
    let is_in_angles = atom.contains('<') && pattern!(r"\w>+$").is_match(atom);
    let dangles =
        pattern!(r"^$|^(&&|\||\^|(and|or) )|([&|^=<>]|\s(and|or|not|!))$").is_match(atom.trim());
    dangles && !is_in_angles || split(atom, &["&&", "||"]).len() > 1
}

pub fn is_call_or_assignment(effect: &str) -> bool {
    pattern!(r"^([^\s()]+\(.*\)|[^\s=]+\s*[-+*/:|&]?=[^=].*|\S+(\+\+|--)|(\+\+|--)\S+)$")
        .is_match(effect)
}

pub fn is_one_word(text: &str) -> bool {
    split(text, &[" "]).len() == 1
}

/// The slash before the effects. Prose has slashes too, as in `I/O error` and `POST /jobs`.
fn effect_slash(text: &str) -> Option<usize> {
    /// Each one that is tried takes a pass over the label.
    const MOST_TRIED: usize = 20;
    let is_words = |list: &str| split(list, &[",", ";", "|", " or "]).into_iter().all(is_one_word);
    let starts_effects = |&at: &usize| {
        let (head, tail) = (&text[..at], &text[at + 1..]);
        if tail.is_empty() || tail.starts_with(' ') || head.trim_end().ends_with([']', ')']) {
            return true;
        }
        let is_code =
            split(tail, &[",", ";"]).first().is_some_and(|first| is_call_or_assignment(first));
        let is_a_path = pattern!(r"^[^\s(=]*/").is_match(tail)
            || pattern!(r"\b(GET|HEAD|POST|PUT|PATCH|DELETE) $").is_match(head);
        let is_an_abbreviation = pattern!("^[A-Z]/[A-Z]$").is_match(text);
        let is_set_apart = head.is_empty() || head.ends_with(' ');
        !is_a_path
            && !is_an_abbreviation
            && (is_code || head.is_empty() || is_words(tail) && (is_set_apart || is_words(head)))
    };
    let slashes = || outermost(text).filter(|&(_, c)| c == '/').map(|(at, _)| at).take(MOST_TRIED);
    // In `on/off / beep` the slash between spaces is meant.
    let is_spaced = |&at: &usize| text[..at].ends_with(' ') && text[at + 1..].starts_with(' ');
    let first = slashes().find(starts_effects)?;
    let is_within_a_word =
        text[..first].ends_with(char::is_alphanumeric) && !text[first + 1..].starts_with(' ');
    let later = slashes()
        .find(is_spaced)
        .filter(|&at| is_within_a_word && at > first && !text[first..at].contains('='));
    later.or(Some(first))
}

fn split<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in outermost(text) {
        if let Some(separator) =
            separators.iter().find(|separator| at >= start && text[at..].starts_with(**separator))
        {
            parts.push(text[start..at].trim());
            start = at + separator.len();
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// Finds the Boolean structure of a guard. Every other part of it is an atom.
pub fn condition(guard: Excerpt<'_>) -> SignalFormula {
    // Whoever writes `&&` or `||` means bitwise operations by `&` and `|`.
    condition_within(guard, guard.text.contains("&&") || guard.text.contains("||"), 100)
}

fn condition_within(guard: Excerpt<'_>, is_like_c: bool, depth: usize) -> SignalFormula {
    let text = guard.text.trim().trim_end_matches(';').trim_start_matches("return ").trim();
    let guard = guard.part(text);
    if depth == 0 {
        return Formula::Atom(guard.phrase());
    }
    let parse = |operand: Excerpt<'_>| deeper(|| condition_within(operand, is_like_c, depth - 1));
    let inner = |part: &str| parse(guard.part(part));
    let levels = [
        (Operator::Or, &["||", " or ", " OR ", "|"][..]),
        (Operator::Xor, &["^"]),
        (Operator::And, &["&&", " and ", " AND ", "&"]),
    ];
    for (operator, signs) in levels {
        let (mut parts, logical) = (split(text, signs), &signs[..signs.len() - 1]);
        // A number beside a single sign makes it an operation on bits too.
        if is_like_c && operator != Operator::Xor
            || parts.iter().any(|part| pattern!(r"^\d\w*$").is_match(part))
        {
            parts = split(text, logical);
        }
        if parts.len() > 1 && !parts.contains(&"") {
            return Formula::Apply(operator, parts.into_iter().map(inner).collect());
        }
    }
    if let Some(rest) = ["not ", "NOT "].iter().find_map(|word| text.strip_prefix(word)) {
        return inner(rest).under(Operator::Not);
    }
    // A comparison and its opposite share one input.
    for (sign, opposite) in [("!=", "=="), (">=", "<"), ("<=", ">")] {
        if let [left, right] = split(text, &[sign])[..] {
            return parse(guard.rewritten(&format!("{left} {opposite} {right}")))
                .under(Operator::Not);
        }
    }
    match (&split(text, &["==", "="])[..], text) {
        (&[left, "true" | "True"], _) => inner(left),
        (&[left, "false" | "False"], _) => inner(left).under(Operator::Not),
        (&[left, right], _) => Formula::Atom(Phrase::new(format!("{left} == {right}"), guard.span)),
        (_, "true" | "false") => Formula::constant(text == "true"),
        _ if let Some(rest) = text.strip_prefix(['!', '¬']) => inner(rest).under(Operator::Not),
        _ if text.starts_with('(') && text.ends_with(')') && outermost(text).count() == 1 => {
            inner(&text[1..text.len() - 1])
        }
        _ => Formula::Atom(guard.phrase()),
    }
}

/// A time such as `5`, `1.5 s` or `200ms`.
pub fn wait(text: &str, span: Span) -> Option<Wait> {
    let parts = pattern!(r"^(\d+(?:\.\d+)?)\s*([a-zA-Z]*)$").captures(text.trim())?;
    let unit = match parts[2].to_lowercase().as_str() {
        "" | "step" | "steps" | "tick" | "ticks" => None,
        word => Some(UNITS.iter().find(|unit| unit.0.contains(&word))?.1),
    };
    Some(Wait { amount: parts[1].parse().ok()?, unit, span })
}

/// Whether `text` is code that branches or loops.
pub fn has_control_flow(text: &str) -> bool {
    pattern!(r"\b(if|unless|for|while|switch)\s*\(").is_match(text)
}

/// Whether `text` is an expression that evaluates only some of its operands.
pub fn short_circuits(text: &str) -> bool {
    let has = |signs: &[&str]| split(text, signs).len() > 1;
    has(&["&&", "||"])
        || has(&["?"]) && has(&[":"])
        || text.contains('(') && has(&[" and ", " or ", " if ", " unless "])
}

pub fn effects(code: Excerpt<'_>) -> Vec<Phrase> {
    // Such code stays one phrase, since none of its statements is sure to run.
    if has_control_flow(code.text) {
        return vec![code.trim().phrase()];
    }
    let goes_on = pattern!(r"(&&|\|\||\?[^\n]*:|\s\?)\s*\n|\n\s*(&&|\|\||\?|:\s)");
    let statements = split(code.text, &[";"])
        .into_iter()
        .flat_map(|statement| match goes_on.is_match(statement) {
            true => vec![statement],
            false => split(statement, &["\n"]),
        })
        .flat_map(|statement| split_list(statement.trim_matches(['{', '}', ' ']), &[","]))
        .flat_map(split_calls);
    statements
        .filter(|effect| !effect.is_empty() && !effect.starts_with("//"))
        .map(|effect| code.part(effect).phrase())
        .collect()
}

/// Splits calls that only spaces part, as line breaks do once they are spaces.
fn split_calls(text: &str) -> Vec<&str> {
    let parts = split(text, &[" "]);
    let is_call = |part: &&str| pattern!(r"^[A-Za-z_][\w.:>-]*\(.*\),?$").is_match(part);
    match parts.iter().all(is_call) {
        true => parts.into_iter().map(|call| call.trim_end_matches(',')).collect(),
        false => vec![text],
    }
}

/// Splits a list of single words. Anything else is prose, and stays whole.
fn split_list<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let parts = split(text, separators);
    if parts.iter().all(|part| is_one_word(part)) { parts } else { vec![text] }
}

impl TransitionLabel {
    /// Parses a label, refuses a malformed one, and notes each guess about a slash.
    pub fn read(written: Excerpt<'_>, diagnostics: &mut Diagnostics) -> TransitionLabel {
        let (mut label, text) = (TransitionLabel::parse(written), plain(written.text));
        let (shown, span) = (written.rewritten(&text), written.trim().span);
        if let Some(at) = unmatched_bracket(&text) {
            let bracket = shown.part(&text[at..=at]);
            diagnostics.error(bracket.span, format!("this `{}` has no partner", bracket.text));
            return label;
        }
        let mut atoms = label.guard.iter().flat_map(Formula::atoms);
        if let Some(atom) = atoms.find(|atom| lacks_an_operand(&atom.text)) {
            diagnostics.error(atom.span, "an operator in this guard lacks an operand");
        }
        drop(atoms);
        let is_prose =
            |phrase: &Phrase| !is_one_word(&phrase.text) && !is_call_or_assignment(&phrase.text);
        if let Some(at) = effect_slash(&text).filter(|&at| at > 0) {
            let is_set_apart =
                text[..at].ends_with([' ', ']', ')']) && text[at + 1..].starts_with(' ');
            if !is_set_apart || label.events.iter().chain(&label.effects).any(is_prose) {
                let (trigger, effect) = (text[..at].trim(), text[at + 1..].trim());
                diagnostics.note(span, format!("\"{text}\" is split at its slash into the event \"{trigger}\" and the effect \"{effect}\""));
            }
        }
        for event in label.events.iter().filter(|event| split(&event.text, &["/"]).len() > 1) {
            diagnostics.note(
                span,
                format!(
                    "\"{event}\" is taken for one event; an effect follows a slash between spaces"
                ),
            );
        }
        restore_line_breaks(&mut label.effects, written.text);
        label
    }

    pub fn parse(written: Excerpt<'_>) -> TransitionLabel {
        let (text, mut label) = (plain(written.text), TransitionLabel::default());
        let written = written.rewritten(&text);
        let slash = effect_slash(&text).unwrap_or(text.len());
        label.effects = effects(written.part(text.get(slash + 1..).unwrap_or_default()));
        let (head, mut event) = (&text[..slash], String::new());
        // A piece is one character, or a whole group in brackets or quotes.
        let starts: Vec<usize> = outermost(head).map(|(at, _)| at).chain([head.len()]).collect();
        for pair in starts.windows(2) {
            let piece = &head[pair[0]..pair[1]];
            let is_index =
                event.ends_with(|c: char| c != ' ') && pattern!(r"^\[\d+\]$").is_match(piece);
            match piece
                .strip_prefix('[')
                .and_then(|inner| inner.strip_suffix(']'))
                .filter(|_| !is_index)
            {
                Some(guard) => label.add_guard(written.part(guard)),
                None => event += piece,
            }
        }
        let trigger = written.part(head).rewritten(&event).trim();
        match trigger.text {
            "" => {}
            "else" | "otherwise" => label.is_else = true,
            text if label.add_wait(text, trigger.span) => {}
            text if let Some(change) = pattern!(r"^when\s*\((.*)\)$").captures(text) => {
                let (_, [guard]) = change.extract();
                label.add_guard(trigger.part(guard))
            }
            text => {
                label.events = split_list(text, &[",", "|", " or "])
                    .into_iter()
                    .filter(|event| !event.is_empty())
                    .map(|event| trigger.part(event).phrase())
                    .collect()
            }
        }
        label
    }

    /// Says whether `text` is a wait.
    fn add_wait(&mut self, text: &str, span: Span) -> bool {
        let found = pattern!(r"(?i)^after\s*\(?([^()]*)\)?$")
            .captures(text)
            .and_then(|after| wait(&after[1], span));
        found.inspect(|&wait| self.wait = Some(wait)).is_some()
    }

    /// Conjoins `guard` with the guard so far. A conjunct `after(…)` becomes the wait.
    pub fn add_guard(&mut self, guard: Excerpt<'_>) {
        match guard.text.trim() {
            "" => {}
            "else" | "otherwise" | "Else" => self.is_else = true,
            _ => {
                let whole = all(self.guard.take().into_iter().chain([condition(guard)]));
                let mut parts = if whole.operator() == Some(Operator::And) {
                    whole.operands().to_vec()
                } else {
                    vec![whole]
                };
                parts.retain(|part| !matches!(part, Formula::Atom(atom) if self.wait.is_none() && self.add_wait(&atom.text, atom.span)));
                self.guard = (self.wait.is_none() || !parts.is_empty()).then(|| all(parts));
            }
        }
    }

    pub fn has_trigger(&self) -> bool {
        !self.events.is_empty() || self.wait.is_some()
    }

    pub fn has_condition(&self) -> bool {
        self.has_trigger() || self.guard.is_some()
    }
}
