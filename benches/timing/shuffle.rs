//! Shuffles the declarations of a flat CXL file and replaces every name, to show how much csmv's
//! speed depends on how a model is written.

use std::collections::HashMap;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The words in attribute values that are not names.
const KEPT: &str =
    "A E X F G U W R AX AF AG EX EF EG else none weak strong fails true false lt exclusive from";

/// `flat` has one element to a line, as `csmv convert` writes it.
pub fn shuffled(flat: &str, seed: u64) -> String {
    shuffled_keeping(flat, seed, &[])
}

/// Leaves the names of signals and inputs, by which two models are compared.
pub fn with_same_signals(flat: &str, seed: u64) -> String {
    let values =
        |start: &'static str| flat.split(start).skip(1).flat_map(|rest| rest.split('"').next());
    let signals =
        values(" out=\"").chain(values("<input name=\"")).flat_map(|list| list.split(' '));
    shuffled_keeping(flat, seed, &Vec::from_iter(signals))
}

fn shuffled_keeping(flat: &str, seed: u64, kept: &[&str]) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut lines = flat.lines();
    let root = lines.next().unwrap_or_default();
    let mut blocks: Vec<String> = Vec::new();
    while let Some(line) = lines.next().filter(|line| *line != "</cxl>") {
        if line.contains("<machine ") {
            let mut inside: Vec<&str> =
                lines.by_ref().take_while(|line| !line.contains("</machine>")).collect();
            inside.shuffle(&mut random);
            blocks.push(format!("{line}\n{}\n</machine>", inside.join("\n")));
        } else {
            blocks.push(line.to_owned());
        }
    }
    blocks.shuffle(&mut random);
    format!(
        "{root}\n{}\n</cxl>\n",
        renamed(&blocks.join("\n").replace("&gt;", ">"), kept, &mut random)
    )
}

fn renamed(text: &str, kept: &[&str], random: &mut ChaCha8Rng) -> String {
    let mut names: HashMap<&str, String> = HashMap::new();
    let is_in_name = |c: char| c.is_alphanumeric() || "_[]".contains(c);
    let mut out = String::new();
    for (position, part) in text.split_inclusive('"').enumerate() {
        for piece in part.split_inclusive(|c: char| !is_in_name(c)) {
            let word = piece.trim_end_matches(|c: char| !is_in_name(c));
            let is_name = position % 2 == 1
                && word.starts_with(char::is_alphabetic)
                && !kept.contains(&word)
                && KEPT.split(' ').all(|keyword| keyword != word);
            out += if is_name {
                names.entry(word).or_insert_with(|| format!("n{:x}", random.random::<u64>()))
            } else {
                word
            };
            out += &piece[word.len()..];
        }
    }
    out
}
