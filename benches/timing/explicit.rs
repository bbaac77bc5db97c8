//! Times the explicit engine, beside Spin and Rumur if they are on the PATH, and measures its stores.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rand::{RngExt, SeedableRng};

use crate::Bench;
use crate::process::{self, Measured};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/explicit");

/// For each tool: its models' extension, the commands that check one, and the words that follow the
/// count of states in its output.
const PEERS: [(&str, &str, &str); 3] = [
    (
        "pml",
        "spin -a m.pml && gcc -O2 -w -DSAFETY -DNOREDUCE -DMEMLIM=16000 pan.c -o pan && ./pan -w26 -m20000000",
        " states, stored",
    ),
    (
        "pml",
        "spin -a m.pml && gcc -O2 -w -DBFS -DSAFETY -DNOREDUCE -DMEMLIM=16000 pan.c -o pan && ./pan -w26",
        " states, stored",
    ),
    (
        "m",
        "rumur --value-type int32_t --output m.c m.m && gcc -std=c11 -O3 -march=native -mcx16 m.c -o m -lpthread && ./m",
        " states, ",
    ),
];

fn search(model: &str, flags: &str) -> (Measured, Option<f64>) {
    let file = format!("{FOLDER}/{model}.cxl");
    let run = process::verdicts(
        &[&file, "--engine", "explicit"]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect::<Vec<_>>(),
    );
    let document: serde_json::Value = serde_json::from_str(&run.output).expect("csmv prints JSON");
    (run, document["results"][0]["states"].as_str().and_then(|count| count.parse().ok()))
}

/// The seconds that a peer takes and the states that it counts, or `None` if it is not installed.
fn run_peer(
    model: &str,
    (extension, commands, ending): (&str, &str, &str),
    scratch: &Path,
) -> Option<(f64, f64)> {
    std::fs::copy(format!("{FOLDER}/{model}.{extension}"), scratch.join(format!("m.{extension}")))
        .ok()?;
    let started = Instant::now();
    let output = Command::new("sh").args(["-c", commands]).current_dir(scratch).output().ok()?;
    let (seconds, output) =
        (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stdout));
    Some((seconds, output.rsplit_once(ending)?.0.split_whitespace().next_back()?.parse().ok()?))
}

pub fn compare_with_peers(bench: &mut Bench, scratch: &Path) {
    println!(
        "| model | states | csmv s | on one thread | Spin, depth first | Spin, breadth first | Rumur |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for model in ["puzzle", "mixers", "bank"] {
        let ((two, states), (one, _)) =
            (search(model, "--threads 2"), search(model, "--threads 1"));
        print!(
            "| {model} | {} | {:.2} | {:.2}, {:.2}× |",
            states.unwrap_or_default(),
            two.seconds,
            one.seconds,
            one.seconds / two.seconds
        );
        for theirs in PEERS.map(|tool| run_peer(model, tool, scratch)) {
            let differs = theirs.is_some_and(|(_, count)| Some(count) != states);
            bench.disagreements += usize::from(differs);
            print!(
                " {}{} |",
                theirs.map_or("-".to_owned(), |(seconds, _)| format!("{seconds:.2}")),
                if differs { " DISAGREEMENT" } else { "" }
            );
        }
        println!();
    }
    println!();
}

pub fn stores() {
    let states = search("bank", "").1.unwrap_or_default();
    println!("| store | s | MB | bytes a state |\n|---|--:|--:|--:|");
    for store in ["exact", "compact", "comback"] {
        let run = search("bank", &format!("--store {store}")).0;
        let megabytes = run.megabytes.unwrap_or_default();
        println!(
            "| {store} | {:.1} | {megabytes} | {:.1} |",
            run.seconds,
            (megabytes << 20) as f64 / states
        );
    }
    let (run, states) = search("mixers", "-D P=379 --store disk --memory 256M");
    println!(
        "\nOn disk: {} states in {:.0} s and {} MB\n",
        states.unwrap_or_default(),
        run.seconds,
        run.megabytes.unwrap_or_default()
    );
}

pub fn graph(scratch: &Path) {
    const STATES: usize = 250_000;
    let (mut random, mut text) =
        (rand_chacha::ChaCha8Rng::seed_from_u64(1), "state,labels,next\n".to_owned());
    for state in 0..STATES {
        let [a, b, c, d] = [(); 4].map(|()| random.random_range(0..STATES));
        _ = writeln!(
            text,
            "s{state},{},s{a} s{b} s{c} s{d}",
            ["p", "q", "p q", ""][random.random_range(0..4)]
        );
    }
    let file = scratch.join("graph.csv");
    std::fs::write(&file, text).expect("the scratch folder is writable");
    let formulas =
        ["AG (p -> AF q)", "AG EF p", "E[p U (q * EG p)]"].map(|formula| ["--formula", formula]);
    let run = process::csmv(&[&[&*file.to_string_lossy()], formulas.as_flattened()].concat());
    println!("A random graph of a million edges, three formulas, s | MB: {run}\n");
}
