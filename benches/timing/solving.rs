//! Times `csmv solve`, beside Storm on the exported models if Python has `stormpy`.

use std::path::Path;

use crate::process;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/chance");
const MODELS: [(&str, &str); 3] =
    [("crowds", "-D RUNS=6 -D MEMBERS=17"), ("nand", "-D N=40 -D K=3"), ("line", "-D K=100")];

/// Gives the number of models on which the two values differ by more than both precisions.
pub fn run(scratch: &Path) -> usize {
    println!(
        "| model | states | value | csmv s | MB | Storm s | MB | ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    let (exported, mut wrong) = (scratch.join("model.prism").to_string_lossy().into_owned(), 0);
    for (name, defines) in MODELS {
        let file = format!("{FOLDER}/{name}.csm");
        let model = Vec::from_iter([file.as_str()].into_iter().chain(defines.split(' ')));
        let ours = process::json("solve", &model);
        let result = &serde_json::from_str::<serde_json::Value>(&ours.output)
            .expect("csmv prints JSON")["results"][0];
        let (states, value) = (
            result["states"].as_str().unwrap_or("-"),
            result["measures"][0]["mean"].as_f64().unwrap_or(f64::NAN),
        );
        print!(
            "| {name} | {states} | {value:.6} | {:.2} | {} |",
            ours.seconds,
            ours.megabytes.unwrap_or_default()
        );
        process::convert(&[&model[..], &["-o", &exported]].concat());
        let theirs = process::once(&["python3", &format!("{FOLDER}/storm_solve.py"), &exported]);
        let figures = theirs.output.lines().last().into_iter().flat_map(|line| line.split(' '));
        match Vec::from_iter(figures.filter_map(|figure| figure.parse::<f64>().ok()))[..] {
            [_, other, seconds] if (other - value).abs() <= 2e-6 * value => {
                println!(
                    " {seconds:.2} | {} | {:.1} |",
                    theirs.megabytes.unwrap_or_default(),
                    seconds / ours.seconds
                )
            }
            [_, other, _] => {
                println!(" DISAGREEMENT: {other} | | |");
                wrong += 1;
            }
            _ => println!(" - | - | - |"),
        }
    }
    println!();
    wrong
}
