//! Runs the two tools as whole processes, and reads their answers.

use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

pub const CSMV: &str = env!("CARGO_BIN_EXE_csmv");
const NUSMV_SECONDS: f64 = 20.0;

/// NuSMV lists properties in an order of its own, so only the totals of verdicts are compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// To the six digits that NuSMV prints.
    pub states: String,
    pub holding: usize,
    pub failing: usize,
}

#[derive(Clone, Default)]
pub struct Measured {
    pub seconds: f64,
    /// Known where GNU time is installed.
    pub megabytes: Option<u64>,
    /// `None` if it did not finish.
    pub answer: Option<Answer>,
    pub output: String,
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let megabytes = self.megabytes.map_or("-".to_owned(), |megabytes| megabytes.to_string());
        if self.answer.is_some() {
            write!(f, "{:.3} | {megabytes}", self.seconds)
        } else {
            write!(f, "unfinished | {megabytes}")
        }
    }
}

fn measure(words: &[&str], read: fn(&str) -> Option<Answer>) -> Measured {
    let time = ["/usr/bin/time", "-f", "%M"];
    let words = [
        if cfg!(target_os = "linux") && Path::new(time[0]).exists() { &time[..] } else { &[] },
        words,
    ]
    .concat();
    let started = Instant::now();
    let output = Command::new(words[0]).args(&words[1..]).output().expect("the tool starts");
    let seconds = started.elapsed().as_secs_f64();
    let kilobytes = String::from_utf8_lossy(&output.stderr)
        .lines()
        .next_back()
        .and_then(|line| line.parse::<u64>().ok());
    Measured {
        seconds,
        megabytes: kilobytes.map(|kilobytes| kilobytes >> 10),
        answer: read(&String::from_utf8_lossy(&output.stdout)),
        output: String::from_utf8_lossy(&output.stdout).into_owned(),
    }
}

/// One run of any program, whose output the caller reads.
pub fn once(words: &[&str]) -> Measured {
    measure(words, |_| None)
}

/// The median of three runs, or one run if that is long.
fn median_run(run: impl Fn() -> Measured) -> Measured {
    let mut runs = vec![run()];
    if runs[0].seconds < 2.0 {
        runs.extend([run(), run()]);
    }
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    runs.swap_remove(runs.len() / 2)
}

pub fn six_digits(count: &str) -> Option<String> {
    count.parse::<f64>().ok().map(|count| format!("{count:.5e}"))
}

pub fn csmv(arguments: &[&str]) -> Measured {
    let read = |output: &str| {
        let document: serde_json::Value = serde_json::from_str(output).ok()?;
        let result = &document["results"][0];
        let properties = result["properties"].as_array()?;
        let count = |verdict: &str| {
            properties.iter().filter(|property| property["verdict"] == verdict).count()
        };
        let answer = Answer {
            states: six_digits(result["states"].as_str()?)?,
            holding: count("holds"),
            failing: count("fails"),
        };
        (count("unknown") == 0 && result["reason"].is_null()).then_some(answer)
    };
    median_run(|| {
        measure(
            &[&[CSMV, "check", "--count", "--no-trace", "--format", "json"], arguments].concat(),
            read,
        )
    })
}

/// A command of csmv, whose JSON the caller reads.
pub fn json(command: &str, arguments: &[&str]) -> Measured {
    median_run(|| once(&[&[CSMV, command, "--format", "json"], arguments].concat()))
}

/// Without `--count`, which would explore every state.
pub fn verdicts(arguments: &[&str]) -> Measured {
    json("check", &[&["--no-trace"], arguments].concat())
}

/// With traces.
pub fn check(arguments: &[&str]) -> Measured {
    json("check", arguments)
}

pub fn simulate(arguments: &[&str]) -> Measured {
    json("simulate", arguments)
}

pub fn convert(arguments: &[&str]) {
    assert!(
        Command::new(CSMV).arg("convert").args(arguments).status().expect("csmv starts").success()
    );
}

pub fn is_installed(tool: &str) -> bool {
    Command::new(tool).arg("-h").stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok()
}

/// The better of NuSMV's default flags and `-dynamic`. The run with the default flags is stopped
/// once it has taken longer than the other.
pub fn nusmv(file: &Path) -> Measured {
    let read = |output: &str| {
        let count = |ending: &str| output.lines().filter(|line| line.ends_with(ending)).count();
        let states = six_digits(output.split_once("reachable states: ")?.1.split(' ').next()?)?;
        Some(Answer { states, holding: count("is true"), failing: count("is false") })
    };
    let run = |flags: &[&str], seconds: f64| {
        median_run(|| {
            measure(
                &[
                    &["timeout", &format!("{seconds:.3}"), "NuSMV", "-dcx", "-r"],
                    flags,
                    &[&file.to_string_lossy()],
                ]
                .concat(),
                read,
            )
        })
    };
    let dynamic = run(&["-dynamic"], NUSMV_SECONDS);
    let plain = run(&[], dynamic.seconds.min(NUSMV_SECONDS));
    if plain.answer.is_some() && (plain.seconds < dynamic.seconds || dynamic.answer.is_none()) {
        plain
    } else {
        dynamic
    }
}
