//! The helpers that generated code calls. A file gets only those that it uses.

use std::collections::HashSet;

/// Definitions, with an empty line between them. Each uses only those before it.
const HELPERS: &str = include_str!("runtime.c.in");
const MATHS: &str = "sqrt exp log sin cos tan pow floor fabs isfinite";

fn definitions() -> impl DoubleEndedIterator<Item = (&'static str, &'static str)> {
    let named = |text: &'static str| {
        let head =
            text.lines().find(|line| line.starts_with("static") || line.starts_with("typedef"))?;
        Some((head.split('(').next()?.trim_end_matches(';').rsplit(' ').next()?, text.trim_end()))
    };
    HELPERS.split("\n\n").filter_map(named).collect::<Vec<_>>().into_iter()
}

/// What a local must not hide.
pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    let others = "s work hand_over NO YES UNKNOWN";
    definitions().map(|own| own.0).chain(others.split(' ')).chain(MATHS.split(' '))
}

pub fn needs_maths(code: &str) -> bool {
    let called = calls(code);
    MATHS.split(' ').any(|own| called.contains(own))
}

/// The names that `text` calls, outside its strings and comments.
pub fn calls(text: &str) -> HashSet<&str> {
    static TOKEN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
        regex_lite::Regex::new(r#""(?:\\.|[^"\\])*"|(?s:/\*.*?\*/)|\w+\(?"#)
            .expect("the pattern is well formed")
    });
    TOKEN.find_iter(text).filter_map(|own| own.as_str().strip_suffix('(')).collect()
}

pub fn needed_by(code: &str) -> Vec<&'static str> {
    let (mut called, mut needed) = (calls(code), Vec::new());
    for (name, text) in definitions().rev() {
        if called.contains(name) || name == "truth" && called.contains("truth_of") {
            called.extend(calls(text));
            needed.insert(0, text);
        }
    }
    needed
}
