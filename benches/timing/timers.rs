//! Times the designs of `benches/timed/sizes.tsv`, with their real time constants and with longer ones.

use super::process::{self, Measured};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn check(file: &str, parameters: &str) -> Measured {
    let path = format!("{ROOT}/{file}");
    let mut arguments = vec![path.as_str(), "--memory", "4G", "--timeout", "60"];
    arguments.extend(parameters.split(' ').flat_map(|parameter| ["-D", parameter]));
    process::check(&arguments)
}

fn is_as_expected(run: &Measured) -> bool {
    let document: serde_json::Value = serde_json::from_str(&run.output).unwrap_or_default();
    let properties = document["results"][0]["properties"].as_array();
    properties.is_some_and(|all| all.iter().all(|one| one["verdict"] == one["expected"]))
}

/// Gives the number of checks with a verdict that is unknown or not the expected one.
pub fn run() -> usize {
    let sizes = std::fs::read_to_string(format!("{ROOT}/benches/timed/sizes.tsv"))
        .expect("the table is in the repository");
    let mut unexpected = 0;
    println!("| design | s | MB | ten times as long, s |\n|---|--:|--:|--:|");
    for line in sizes.lines().skip(1) {
        let fields: Vec<&str> = line.split('\t').collect();
        let [real, longer] = [fields[2], fields[3]].map(|parameters| check(fields[0], parameters));
        let megabytes = real.megabytes.unwrap_or_default();
        println!(
            "| {} {} | {:.2} | {megabytes} | {:.2} |",
            fields[0], fields[2], real.seconds, longer.seconds
        );
        if !is_as_expected(&real) || !is_as_expected(&longer) {
            println!("UNEXPECTED verdicts for {}", fields[0]);
            unexpected += 1;
        }
    }
    println!();
    unexpected
}
