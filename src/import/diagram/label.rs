//! `event [guard] / effect`, as people write it.

use super::logic::{Condition, all};
use super::pattern;
use crate::base::limits::deeper;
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub amount: f64,
    /// In milliseconds; `None` for steps.
    pub unit: Option<u64>,
}

/// Its texts are as they were written, until `naming` makes names of them.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// Any one of them will do.
    pub events: Vec<String>,
    pub wait: Option<Wait>,
    pub guard: Option<Condition>,
    pub is_else: bool,
    pub effects: Vec<String>,
}

/// Without markup.
pub fn plain(text: &str) -> String {
    let text = pattern!(r"(?i)\\[nlrt]|<br\s*/?>").replace_all(text, " ");
    let text = pattern!(r"(?i)</?(b|i|u|s|color|size|font|back|em|strong|code|sub|sup|small)([:= ][^>]*)?>|\*\*|\x22\x22").replace_all(&text, "");
    let character = |own: &regex_lite::Captures<'_>| {
        let code =
            own.get(1).map_or_else(|| own[2].parse(), |hex| u32::from_str_radix(hex.as_str(), 16));
        code.ok().and_then(char::from_u32).filter(|c| !c.is_control()).unwrap_or(' ').to_string()
    };
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    pattern!(r"<U\+([0-9A-Fa-f]+)>|&?#(\d+);").replace_all(&text, character).into_owned()
}

pub fn is_plain_name(text: &str) -> bool {
    pattern!(r"^[A-Za-z_]\w*(\[\d+\]|\.[A-Za-z_]\w*)*$").is_match(text)
}

/// Text in single quotes is taken as it is. A call loses its arguments.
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
            name.bytes().fold(0u32, |sum, own| sum.wrapping_mul(31) ^ u32::from(own))
        ),
        None => name,
    }
}

/// The characters outside brackets and quotes, an opening bracket included, with their offsets.
fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut quote, mut previous) = (0usize, None, ' ');
    text.char_indices().filter(move |&(at, c)| {
        let is_outside = depth == 0 && quote.is_none();
        match c {
            _ if quote.is_some() => quote = quote.filter(|&own| own != c),
            '"' | '\'' if !previous.is_alphanumeric() && text[at + 1..].contains(c) => {
                quote = Some(c)
            }
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = c;
        is_outside
    })
}

fn split<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in outermost(text) {
        if let Some(own) =
            separators.iter().find(|own| at >= start && text[at..].starts_with(**own))
        {
            parts.push(text[start..at].trim());
            start = at + own.len();
        }
    }
    parts.push(text[start..].trim());
    parts
}

pub fn condition(text: &str) -> Condition {
    // Whoever writes `&&` or `||` means bits by `&` and `|`.
    condition_within(text, text.contains("&&") || text.contains("||"), 100)
}

fn condition_within(text: &str, is_like_c: bool, depth: usize) -> Condition {
    let text = text.trim().trim_end_matches(';').trim_start_matches("return ").trim();
    if depth == 0 {
        return Formula::Atom(text.to_owned());
    }
    let inner = |part: &str| deeper(|| condition_within(part, is_like_c, depth - 1));
    let levels = [
        (Operator::Or, &["||", " or ", " OR ", "|"][..]),
        (Operator::Xor, &["^"]),
        (Operator::And, &["&&", " and ", " AND ", "&"]),
    ];
    for (operator, all) in levels {
        let (mut parts, logical) = (split(text, all), &all[..all.len() - 1]);
        // A number beside a single sign makes it an operation on bits too.
        if is_like_c && operator != Operator::Xor
            || parts.iter().any(|own| pattern!(r"^\d\w*$").is_match(own))
        {
            parts = split(text, logical);
        }
        if parts.len() > 1 && !parts.contains(&"") {
            return Formula::Apply(operator, parts.into_iter().map(inner).collect());
        }
    }
    if let Some(rest) = ["not ", "NOT "].iter().find_map(|own| text.strip_prefix(own)) {
        return inner(rest).under(Operator::Not);
    }
    // A comparison and its opposite share one input.
    for (sign, opposite) in [("!=", "=="), (">=", "<"), ("<=", ">")] {
        if let [left, right] = split(text, &[sign])[..] {
            return inner(&format!("{left} {opposite} {right}")).under(Operator::Not);
        }
    }
    match (&split(text, &["==", "="])[..], text) {
        (&[left, "true" | "True"], _) => inner(left),
        (&[left, "false" | "False"], _) => inner(left).under(Operator::Not),
        (&[left, right], _) => Formula::Atom(format!("{left} == {right}")),
        (_, "true" | "false") => Formula::constant(text == "true"),
        _ if let Some(rest) = text.strip_prefix(['!', '¬']) => inner(rest).under(Operator::Not),
        _ if text.starts_with('(') && text.ends_with(')') && outermost(text).count() == 1 => {
            inner(&text[1..text.len() - 1])
        }
        _ => Formula::Atom(text.to_owned()),
    }
}

/// A time such as `5`, `1.5 s` or `200ms`.
pub fn wait(text: &str) -> Option<Wait> {
    let own = pattern!(r"^(\d+(?:\.\d+)?)\s*([a-zA-Z]*)$").captures(text.trim())?;
    let unit = match own[2].to_lowercase().as_str() {
        "" | "step" | "steps" | "tick" | "ticks" => None,
        word => Some(UNITS.iter().find(|unit| unit.0.contains(&word))?.1),
    };
    Some(Wait { amount: own[1].parse().ok()?, unit })
}

/// Whether it is code that chooses or repeats.
pub fn decides(text: &str) -> bool {
    pattern!(r"\b(if|for|while|switch)\s*\(").is_match(text)
}

pub fn effects(text: &str) -> Vec<String> {
    // Such code is kept whole, so that no part of it is taken for certain.
    if decides(text) {
        return vec![text.trim().to_owned()];
    }
    let statements = split(text, &[";", "\n"])
        .into_iter()
        .flat_map(|own| listed(own.trim_matches(['{', '}', ' ']), &[","]));
    statements.filter(|own| !own.is_empty() && !own.starts_with("//")).map(str::to_owned).collect()
}

/// A list has single words; anything else is prose.
fn listed<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let parts = split(text, separators);
    if parts.iter().all(|part| split(part, &[" "]).len() == 1) { parts } else { vec![text] }
}

impl Label {
    pub fn parse(text: &str) -> Label {
        let (text, mut label) = (plain(text), Label::default());
        let slash = outermost(&text).find(|own| own.1 == '/').map_or(text.len(), |own| own.0);
        label.effects = effects(text.get(slash + 1..).unwrap_or_default());
        let (head, mut event) = (&text[..slash], String::new());
        let marks: Vec<(usize, char)> = outermost(head).chain([(head.len(), ' ')]).collect();
        for pair in marks.windows(2) {
            let piece = &head[pair[0].0..pair[1].0];
            let is_index =
                event.ends_with(|c: char| c != ' ') && pattern!(r"^\[\d+\]$").is_match(piece);
            match piece
                .strip_prefix('[')
                .and_then(|own| own.strip_suffix(']'))
                .filter(|_| !is_index)
            {
                Some(guard) => label.add_guard(guard),
                None => event += piece,
            }
        }
        match event.trim() {
            "" => {}
            "else" | "otherwise" => label.is_else = true,
            own if label.add_wait(own) => {}
            own if let Some(change) = pattern!(r"^when\s*\((.*)\)$").captures(own) => {
                label.add_guard(&change[1])
            }
            own => {
                label.events = listed(own, &[",", "|", " or "])
                    .into_iter()
                    .filter(|own| !own.is_empty())
                    .map(str::to_owned)
                    .collect()
            }
        }
        label
    }

    fn add_wait(&mut self, text: &str) -> bool {
        let found =
            pattern!(r"(?i)^after\s*\(?([^()]*)\)?$").captures(text).and_then(|own| wait(&own[1]));
        found.inspect(|&own| self.wait = Some(own)).is_some()
    }

    pub fn add_guard(&mut self, text: &str) {
        match text.trim() {
            "" => {}
            "else" | "otherwise" | "Else" => self.is_else = true,
            own => {
                let whole = all(self.guard.take().into_iter().chain([condition(own)]));
                let mut parts = if whole.operator() == Some(Operator::And) {
                    whole.operands().to_vec()
                } else {
                    vec![whole]
                };
                parts.retain(|part| !matches!(part, Formula::Atom(text) if self.wait.is_none() && self.add_wait(text)));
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
