//! Times `csmv simulate` on queues, beside SimPy if Python has it.

use std::process::Command;

use crate::process::{self, Measured};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/simulation");
/// A customer arrives, starts to be served, and leaves.
const STEPS_PER_CUSTOMER: f64 = 3.0;

/// The median of three processes, and the customers that it simulates in a second.
fn queues(count: u32, runs: u32, until: u64, threads: u32) -> (Measured, f64) {
    let flags = format!("-D N={count} --runs {runs} --until {until} --threads {threads} --seed 1");
    let file = format!("{FOLDER}/queues.cxl");
    let words: Vec<&str> = [file.as_str()].into_iter().chain(flags.split(' ')).collect();
    let measured = process::simulate(&words);
    let result: serde_json::Value =
        serde_json::from_str(&measured.output).expect("csmv prints JSON");
    let steps = result["results"][0]["steps"].as_f64().expect("the runs have ended");
    let rate = steps / STEPS_PER_CUSTOMER / measured.seconds;
    (measured, rate)
}

/// Customers a second, not counting Python's start.
fn simpy() -> Option<f64> {
    let script = format!("{FOLDER}/simpy_queue.py");
    let output = Command::new("python3").args([&script, "50000"]).output().ok()?;
    let output = String::from_utf8_lossy(&output.stdout);
    let (customers, seconds) = output.trim().split_once(' ')?;
    Some(customers.parse::<f64>().ok()? / seconds.parse::<f64>().ok()?)
}

/// The computer's speed varies over time, so both sides of each ratio are measured in one round.
fn round() -> [Option<f64>; 5] {
    let (theirs, one) = (simpy(), queues(1, 8, 100_000, 1).1);
    let (two, many) = (queues(1, 8, 100_000, 2).1, queues(1000, 1, 500, 1).1);
    [Some(one), theirs, theirs.map(|theirs| one / theirs), Some(two / one), Some(one / many)]
}

pub fn run() {
    let rounds: Vec<_> = (0..7).map(|_| round()).collect();
    let titles = [
        "csmv, customers a second",
        "SimPy",
        "ratio",
        "two threads against one",
        "an event among 1,000 queues",
    ];
    for (column, title) in titles.into_iter().enumerate() {
        let mut figures: Vec<f64> = rounds.iter().filter_map(|round| round[column]).collect();
        figures.sort_by(f64::total_cmp);
        match figures[..] {
            [least, .., most] => println!(
                "{title}: median {:.2}, from {least:.2} to {most:.2}",
                figures[figures.len() / 2]
            ),
            _ => println!("{title}: Python has no SimPy"),
        }
    }
    let [short, long] = [10_000, 10_000_000].map(|until| queues(1, 1, until, 1).0.megabytes);
    if let (Some(short), Some(long)) = (short, long) {
        println!("Memory: {short} MB, and {long} MB for a run 1,000 times as long\n");
    }
}
