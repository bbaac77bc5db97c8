//! Times the protocols of `benches/protocols/sizes.tsv`, beside Spin if that is on the PATH. csmv
//! decides all their properties, with runs, and Spin searches only for a broken invariant.

use std::path::Path;
use std::time::Instant;

use crate::process::{self, CSMV};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/protocols");
const SECONDS: &str = "20";

fn csmv_flags<'a>(file: &'a str, parameters: &'a str) -> Vec<&'a str> {
    let defines = parameters.split(' ').flat_map(|parameter| ["-D", parameter]);
    [file, "--memory", "4G", "--timeout", SECONDS].into_iter().chain(defines).collect()
}

/// The seconds that Spin takes with its compiler, and the states that it has stored. `None` if its
/// search has neither covered all states nor met an error.
fn spin(model: &str, parameters: &str, flags: &str, scratch: &Path) -> Option<(f64, f64)> {
    std::fs::copy(Path::new(model).with_extension("pml"), scratch.join("m.pml")).ok()?;
    let defines =
        String::from_iter(parameters.split(' ').map(|parameter| format!(" -D{parameter}")));
    let commands = format!(
        "spin{defines} -a m.pml && gcc -O2 -w -DSAFETY -DMEMLIM=4096 pan.c -o pan && timeout -s KILL {SECONDS} ./pan -w26 -m10000000 {flags}"
    );
    let (started, mut shell) = (Instant::now(), std::process::Command::new("sh"));
    let output = shell.args(["-c", &commands]).current_dir(scratch).output().ok()?;
    let (seconds, output) =
        (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stdout));
    let is_cut_short = output.contains("not completed") || output.contains("depth too small");
    let stored =
        output.rsplit_once(" states, stored")?.0.split_whitespace().next_back()?.parse().ok()?;
    (!is_cut_short || output.contains("assertion violated")).then_some((seconds, stored))
}

/// Gives the number of rows with an unexpected verdict, or with two counts at the small size.
pub fn run(scratch: &Path) -> usize {
    let sizes = std::fs::read_to_string(format!("{FOLDER}/sizes.tsv"))
        .expect("the table is in the repository");
    let (has_spin, mut unexpected) = (process::is_installed("spin"), 0);
    println!("| protocol | decided | csmv s | MB | Spin, safety only, s |\n|---|--:|--:|--:|--:|");
    for line in sizes.lines().skip(1) {
        let [name, small, real] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        let file = format!("{FOLDER}/{name}");
        let run = process::check(&csmv_flags(&file, real));
        let document: serde_json::Value =
            serde_json::from_str(&run.output).expect("csmv prints JSON");
        let properties =
            document["results"][0]["properties"].as_array().expect("the model is valid");
        let decided = Vec::from_iter(properties.iter().filter(|one| one["verdict"] != "unknown"));
        let theirs = match has_spin.then(|| spin(&file, real, "", scratch)) {
            Some(Some((seconds, _))) => format!("{seconds:.2}"),
            Some(None) => "unfinished".to_owned(),
            None => "-".to_owned(),
        };
        let (all, megabytes) = (properties.len(), run.megabytes.unwrap_or_default());
        println!(
            "| {name} {real} | {} of {all} | {:.2} | {megabytes} | {theirs} |",
            decided.len(),
            run.seconds
        );
        if decided.iter().any(|one| one["verdict"] != one["expected"]) {
            println!("UNEXPECTED verdicts for {name} {real}");
            unexpected += 1;
        }
        if has_spin && !counts_agree(&file, small, scratch) {
            println!("DISAGREEMENT on the states of {name} {small}");
            unexpected += 1;
        }
    }
    println!();
    unexpected
}

/// Whether the Promela model has as many states, when its assertions are ignored.
fn counts_agree(file: &str, parameters: &str, scratch: &Path) -> bool {
    let product = [CSMV, "product", "--format", "json"];
    let run = process::once(&[&product[..], &csmv_flags(file, parameters)].concat());
    let document: serde_json::Value = serde_json::from_str(&run.output).unwrap_or_default();
    let ours = document["results"][0]["states"].as_str().and_then(|count| count.parse().ok());
    spin(file, parameters, "-A", scratch).is_some_and(|(_, theirs)| Some(theirs) == ours)
}
