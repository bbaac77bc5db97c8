//! Times `csmv simulate` on queues, beside SimPy if Python has it.

use std::process::Command;

use crate::process::{self, Measured};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/simulation");
/// A customer arrives, starts to be served, and leaves.
const STEPS_PER_CUSTOMER: f64 = 3.0;

/// The median of three: the process, and its customers a second.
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
    let output = Command::new("python3").args([&script, "200000"]).output().ok()?;
    let output = String::from_utf8_lossy(&output.stdout);
    let (customers, seconds) = output.trim().split_once(' ')?;
    Some(customers.parse::<f64>().ok()? / seconds.parse::<f64>().ok()?)
}

pub fn run() {
    let [one, two] = [1, 2].map(|threads| queues(1, 20, 400_000, threads).1);
    println!("M/M/1, customers a second: {one:.0} on one thread, {:.2}× on two", two / one);
    match (0..3).filter_map(|_| simpy()).reduce(f64::max) {
        Some(theirs) => println!("SimPy: {theirs:.0}; ratio {:.1}", one / theirs),
        None => println!("Python has no SimPy, so only csmv is timed."),
    }
    println!("An event among 1,000 queues costs {:.2}×", one / queues(1000, 2, 2000, 1).1);
    let [short, long] = [10_000, 10_000_000].map(|until| queues(1, 1, until, 1).0.megabytes);
    if let (Some(short), Some(long)) = (short, long) {
        println!("Memory: {short} MB, and {long} MB for a run 1,000 times as long\n");
    }
}
