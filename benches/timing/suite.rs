//! Counts the states of the DVE models and Petri nets in a folder, beside ITS-Tools' `its-ctl` if
//! that is on the PATH, and compares the answers with published ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::process::{self, CSMV, Measured, six_digits};

const SECONDS: &str = "20";

/// What a tool or a table says of a model.
struct Counts {
    states: String,
    has_deadlock: Option<bool>,
}

impl Counts {
    /// `its-ctl` prints a large count with six digits.
    fn agree_with(&self, other: &Counts) -> bool {
        let is_rounded = self.states.contains('e') || other.states.contains('e');
        let is_near = || six_digits(&self.states) == six_digits(&other.states);
        (self.states == other.states || is_rounded && is_near())
            && self.has_deadlock.zip(other.has_deadlock).is_none_or(|(own, other)| own == other)
    }
}

/// By file name. The first three columns are `file`, `states` and `deadlock`.
fn expected_counts(table: &str) -> BTreeMap<String, Counts> {
    let reader = csv::ReaderBuilder::new().delimiter(b'\t').from_path(table);
    let row = |row: csv::Result<csv::StringRecord>| {
        let row = row.expect("each row has all columns");
        (row[0].to_owned(), Counts { states: row[1].to_owned(), has_deadlock: row[2].parse().ok() })
    };
    reader.expect("the table can be read").into_records().map(row).collect()
}

fn kind_of(file: &Path) -> Option<&'static str> {
    let is_coloured = || {
        let bytes = std::fs::read(file).expect("the model can be read");
        String::from_utf8_lossy(&bytes).contains("grammar/symmetricnet")
    };
    match file.extension()?.to_str()? {
        "dve" => Some("DVE"),
        "pnml" => Some(if is_coloured() { "coloured nets" } else { "P/T nets" }),
        _ => None,
    }
}

fn by_csmv(file: &str) -> (Measured, Option<Counts>) {
    let limits = ["--memory", "4G", "--timeout", SECONDS];
    let run = process::once(&[&[CSMV, "product", file, "--format", "json"], &limits[..]].concat());
    let document: serde_json::Value = serde_json::from_str(&run.output).unwrap_or_default();
    let [states, deadlocks] =
        ["states", "deadlocks"].map(|key| document["results"][0][key].as_str());
    let counts = states.zip(deadlocks).map(|(states, deadlocks)| Counts {
        states: states.to_owned(),
        has_deadlock: Some(deadlocks != "0"),
    });
    (run, counts)
}

/// A net is unfolded and written as GAL first, which does not count towards the time.
fn by_its_ctl(file: &str, scratch: &Path) -> (Measured, Option<Counts>) {
    let gal = scratch.join("net.gal").to_string_lossy().into_owned();
    let (input, format) = if file.ends_with(".dve") { (file, "DVE") } else { (&*gal, "GAL") };
    _ = std::fs::remove_file(&gal);
    if format == "GAL" {
        process::once(&[CSMV, "convert", file, "-o", &gal]);
    }
    let flags = ["-i", input, "-t", format, "-ctl", "DEADLOCK", "--quiet"];
    let run = process::once(&[&["timeout", SECONDS, "its-ctl"], &flags[..]].concat());
    let size =
        |set: &str| run.output.lines().find_map(|line| line.strip_prefix(set)?.split(',').next());
    let counts = size("reachable,").zip(size("dead,")).map(|(states, dead)| Counts {
        states: states.to_owned(),
        has_deadlock: Some(dead != "0"),
    });
    (run, counts)
}

/// Gives the number of models on which csmv differs from the table, or from `its-ctl` where the
/// table has no row.
pub fn run(folder: &str, table: Option<&str>, scratch: &Path) -> usize {
    let expected = table.map(expected_counts).unwrap_or_default();
    let entries = std::fs::read_dir(folder).expect("the folder can be read").flatten();
    let mut files: Vec<(&str, PathBuf)> =
        entries.filter_map(|entry| Some((kind_of(&entry.path())?, entry.path()))).collect();
    files.sort();
    let has_peer = process::is_installed("its-ctl");
    if !has_peer {
        println!("its-ctl is not on the PATH, so only csmv is timed.");
    }
    println!("| model | states | csmv s | MB | its-ctl s | MB |\n|---|--:|--:|--:|--:|--:|");
    let (mut totals, mut wrong) = (BTreeMap::<&str, [usize; 3]>::new(), 0);
    for (kind, path) in &files {
        let (file, name) = (path.to_string_lossy(), path.file_name().unwrap_or_default().display());
        let runs = [Some(by_csmv(&file)), has_peer.then(|| by_its_ctl(&file, scratch))];
        let [ours, theirs] = runs.each_ref().map(|run| run.as_ref()?.1.as_ref());
        let known = expected.get(&name.to_string()).or(theirs).or(ours);
        let total = totals.entry(kind).or_default();
        total[0] += 1;
        print!("| {name} | {} |", known.map_or("-", |known| &known.states));
        for (run, finished) in runs.iter().zip(&mut total[1..]) {
            let Some((run, counts)) = run else {
                print!(" - | - |");
                continue;
            };
            let time = match counts.as_ref().zip(known) {
                None => "unfinished".to_owned(),
                Some((counts, known)) if counts.agree_with(known) => {
                    *finished += 1;
                    format!("{:.2}", run.seconds)
                }
                Some((Counts { states, has_deadlock }, _)) => {
                    format!("DISAGREEMENT: {states}, deadlock {}", has_deadlock.unwrap_or_default())
                }
            };
            print!(" {time} | {} |", run.megabytes.unwrap_or_default());
        }
        println!();
        wrong += usize::from(ours.zip(known).is_some_and(|(ours, known)| !ours.agree_with(known)));
    }
    println!("\n| right within {SECONDS} s | of | csmv | its-ctl |\n|---|--:|--:|--:|");
    for (kind, [models, ours, theirs]) in totals {
        let theirs = if has_peer { theirs.to_string() } else { "-".to_owned() };
        println!("| {kind} | {models} | {ours} | {theirs} |");
    }
    println!();
    wrong
}
