//! Times `--reduce` on lines of stages, and `csmv compare` on the families.

use std::path::Path;

use serde_json::Value;

use crate::process::{self, Measured};
use crate::{families, models, shuffle};

fn result(run: &Measured) -> Value {
    serde_json::from_str::<Value>(&run.output).unwrap_or_default()["results"][0].clone()
}

pub fn lines() {
    println!("| line | stages | classes | s | MB |\n|---|--:|--:|--:|--:|");
    for line in ["channels", "signals", "elastic"] {
        let file = format!("{}/benches/lines/{line}.csm", env!("CARGO_MANIFEST_DIR"));
        for stages in [10, 20, 50] {
            let size = format!("N={stages}");
            let run = process::json("product", &[&file, "-D", &size, "--reduce", "--stutter"]);
            let (result, megabytes) = (result(&run), run.megabytes.unwrap_or_default());
            let classes = result["reduced"].as_str().unwrap_or("unfinished");
            println!("| {line} | {stages} | {classes} | {:.2} | {megabytes} |", run.seconds);
        }
    }
    println!();
    let file = models().join("stages.cxl").to_string_lossy().into_owned();
    for flags in [&["--engine", "symbolic"][..], &[], &["--reduce"]] {
        let model = [&file, "-D", "N=20", "-D", "TALLY=8", "--timeout", "30"];
        let run = process::verdicts(&[&model, flags].concat());
        let end = if run.output.contains("\"unknown\"") { "undecided" } else { "decided" };
        let megabytes = run.megabytes.unwrap_or_default();
        println!("20 stages with {flags:?}: {end} after {:.2} s, in {megabytes} MB", run.seconds);
    }
    println!();
}

/// A machine that does nothing, so that the two models are no longer isomorphic.
const IDLE_MACHINE: &str = "<machine name=\"Idle\"><node name=\"Only\"/></machine>\n</cxl>";

/// Gives the number of copies that were found to differ from their original.
pub fn comparisons(scratch: &Path) -> usize {
    println!(
        "| model | check s | copy s | ratio | with one more machine, s |\n|---|--:|--:|--:|--:|"
    );
    let mut wrong = 0;
    for family in families() {
        let (size, original) = (format!("N={}", family.compared_size), family.file());
        let check = process::check(&[&original, "-D", &size]).seconds;
        let copy = shuffle::with_same_signals(&family.flat(scratch), 1);
        let [copy, changed] = [copy.clone(), copy.replace("</cxl>", IDLE_MACHINE)].map(|text| {
            let file = scratch.join("copy.cxl").to_string_lossy().into_owned();
            std::fs::write(&file, text).expect("the scratch folder is writable");
            let run = process::json("compare", &[&original, &file, "-D", &size, "--timeout", "60"]);
            let verdict = result(&run)["properties"][0]["verdict"].clone();
            wrong += usize::from(verdict != "holds" && verdict != "unknown");
            if verdict == "holds" { run.seconds } else { f64::NAN }
        });
        let name = format!("{}-{}", family.name, family.compared_size);
        println!("| {name} | {check:.3} | {copy:.3} | {:.1} | {changed:.2} |", copy / check);
    }
    println!();
    wrong
}
