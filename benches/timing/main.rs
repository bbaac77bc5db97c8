//! Times csmv as a whole process, beside NuSMV if that is on the PATH, and compares their answers.
//!
//! `cargo bench` runs every section. `cargo bench -- families batch` runs those named, and
//! `cargo bench -- smv=FOLDER` compares the two tools on the SMV files of a folder. `race` is another
//! name for the section `families`. `cargo bench -- suite=FOLDER expected=TABLE` counts the states of
//! the DVE models and nets of a folder; the table is optional. docs/performance.md has the method.

mod editor;
mod explicit;
mod firmware;
mod limits;
mod logs;
mod process;
mod protocols;
mod reduction;
mod shuffle;
mod simulation;
mod solving;
mod suite;
mod timers;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use process::{Answer, Measured, csmv, is_installed, nusmv};

const SECTIONS: &str = "families variants fairness batch reach reduction compare timers protocols simulation solve logs firmware explicit stores graph limits editor";

/// A model that is scaled by its parameter `N`.
struct Family {
    name: String,
    /// The `N` at which csmv is compared with NuSMV.
    compared_size: String,
    /// A larger `N`, at which csmv is timed alone.
    large_size: String,
}

impl Family {
    fn file(&self) -> String {
        format!("{}/{}.cxl", models().display(), self.name)
    }

    fn check(&self, size: &str) -> Measured {
        csmv(&[&self.file(), "-D", &format!("N={size}")])
    }

    /// The model at its compared size, with its loops expanded.
    fn flat(&self, folder: &Path) -> String {
        let flat = folder.join("flat.cxl");
        process::convert(&[
            &self.file(),
            "-D",
            &format!("N={}", self.compared_size),
            "-o",
            &flat.to_string_lossy(),
        ]);
        std::fs::read_to_string(flat).expect("convert wrote the file")
    }
}

fn models() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/models")
}

fn families() -> Vec<Family> {
    let table = std::fs::read_to_string(models().join("expected.tsv"))
        .expect("the table is in the repository");
    let family = |line: &str| {
        let fields: Vec<&str> = line.split('\t').collect();
        Family {
            name: fields[0].to_owned(),
            compared_size: fields[2].to_owned(),
            large_size: fields[6].to_owned(),
        }
    };
    table.lines().skip(1).map(family).collect()
}

#[derive(Default)]
struct Bench {
    disagreements: usize,
}

impl Bench {
    fn check_agreement(&mut self, name: &str, ours: &Option<Answer>, theirs: &Option<Answer>) {
        if let (Some(ours), Some(theirs)) = (ours, theirs)
            && ours != theirs
        {
            println!("DISAGREEMENT on {name}: {ours:?} against {theirs:?}");
            self.disagreements += 1;
        }
    }

    /// Prints a table of both tools. Each case has a name, csmv's measurement and the file for NuSMV.
    /// Only the models on which NuSMV needs at least half a second count for the mean.
    fn compare_with_nusmv(&mut self, cases: impl Iterator<Item = (String, Measured, PathBuf)>) {
        let has_nusmv = is_installed("NuSMV");
        if !has_nusmv {
            println!("NuSMV is not on the PATH, so only csmv is timed.");
        }
        println!("| model | csmv s | MB | NuSMV s | MB | ratio |\n|---|--:|--:|--:|--:|--:|");
        let mut ratios = Vec::new();
        for (name, ours, smv) in cases {
            let theirs = if has_nusmv { nusmv(&smv) } else { Measured::default() };
            self.check_agreement(&name, &ours.answer, &theirs.answer);
            let ratio = (ours.answer.is_some() && theirs.answer.is_some())
                .then(|| theirs.seconds / ours.seconds);
            ratios.extend(ratio.filter(|_| theirs.seconds >= 0.5));
            println!(
                "| {name} | {ours} | {theirs} | {} |",
                ratio.map_or("-".to_owned(), |ratio| format!("{ratio:.1}"))
            );
        }
        if !ratios.is_empty() {
            let mean =
                (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            println!(
                "\nGeometric mean of {}: {mean:.1}; least: {:.1}\n",
                ratios.len(),
                ratios.iter().copied().fold(f64::MAX, f64::min)
            );
        }
    }

    fn compare_families(&mut self) {
        self.compare_with_nusmv(families().into_iter().map(|family| {
            let name = format!("{}-{}", family.name, family.compared_size);
            let smv = models().join(format!("smv/{name}.smv"));
            (name, family.check(&family.compared_size), smv)
        }));
    }

    fn compare_folder(&mut self, folder: &str) {
        let entries = std::fs::read_dir(folder)
            .expect("the folder can be read")
            .flatten()
            .map(|entry| entry.path());
        let mut files: Vec<PathBuf> = entries
            .filter(|path| path.extension().is_some_and(|extension| extension == "smv"))
            .collect();
        files.sort();
        self.compare_with_nusmv(files.into_iter().map(|file| {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            (name, csmv(&[&file.to_string_lossy(), "--timeout", "20"]), file)
        }));
    }

    fn variants(&mut self, scratch: &Path) {
        println!(
            "| model | as written s | shuffled and renamed | with no-deadlock |\n|---|--:|--:|--:|"
        );
        for family in families() {
            let (plain, flat) = (family.check(&family.compared_size), family.flat(scratch));
            let run = |text: String| {
                let file = scratch.join("variant.cxl");
                std::fs::write(&file, text).expect("the scratch folder is writable");
                csmv(&[&file.to_string_lossy()])
            };
            let shuffles = [1, 2, 3].map(|seed| run(shuffle::shuffled(&flat, seed)));
            for shuffled in &shuffles {
                assert!(
                    shuffled.answer.is_some(),
                    "{} is not checked: {}",
                    family.name,
                    shuffled.output
                );
                self.check_agreement(&family.name, &shuffled.answer, &plain.answer);
            }
            let slowest = shuffles.iter().map(|shuffled| shuffled.seconds).fold(0.0, f64::max);
            let original =
                std::fs::read_to_string(family.file()).expect("the model is in the repository");
            let sized = original.replacen(
                "<param name=\"N\" value=\"",
                &format!("<param name=\"N\" value=\"{} + 0 * ", family.compared_size),
                1,
            );
            let with_deadlock = run(sized.replace("<deadlock check=\"false\"/>", "")).seconds;
            println!(
                "| {} | {:.3} | {:.1}× | {:.1}× |",
                family.name,
                plain.seconds,
                slowest / plain.seconds,
                with_deadlock / plain.seconds
            );
        }
        println!();
    }
}

fn large_sizes() {
    println!("| model | csmv s | MB |\n|---|--:|--:|");
    for family in families() {
        let size = format!("N={}", family.large_size);
        println!(
            "| {}-{} | {} |",
            family.name,
            family.large_size,
            csmv(&[&family.file(), "-D", &size, "--timeout", "60", "--memory", "2G"])
        );
    }
    println!();
}

fn fairness() {
    let file = models().join("philosophers.cxl");
    let run = csmv(&[
        &file.to_string_lossy(),
        "-D",
        "N=100",
        "--fairness",
        "strong",
        "--formula",
        "AG (Phil[0].First -> AF eat[0])",
        "--timeout",
        "60",
    ]);
    println!(
        "100 philosophers under strong fairness, s | MB: {run}; holds: {:?}\n",
        run.answer.as_ref().map(|answer| answer.holding == 1)
    );
}

fn batch(scratch: &Path) {
    let (cases, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/ctl"), scratch.join("batch"));
    std::fs::create_dir(&folder).expect("the scratch folder is writable");
    for number in 0..1000 {
        std::fs::copy(
            cases.join(format!("{:03}.cxl", number % 60)),
            folder.join(format!("{number}.cxl")),
        )
        .expect("the cases are in the repository");
    }
    let [one, two] =
        ["1", "2"].map(|threads| csmv(&[&folder.to_string_lossy(), "--threads", threads]).seconds);
    println!("1,000 small files: {one:.2} s on one thread, {two:.2} s on two, {:.2}×\n", one / two);
}

fn main() -> ExitCode {
    let mut sections: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let table = sections.extract_if(.., |argument| argument.starts_with("expected=")).last();
    let table = table.as_ref().and_then(|argument| argument.strip_prefix("expected="));
    if sections.is_empty() {
        sections = SECTIONS.split(' ').map(str::to_owned).collect();
    }
    let (mut bench, scratch) =
        (Bench::default(), tempfile::tempdir().expect("there is room for a scratch folder"));
    for section in &sections {
        match section.as_str() {
            "families" | "race" => bench.compare_families(),
            "variants" => bench.variants(scratch.path()),
            "fairness" => fairness(),
            "batch" => batch(scratch.path()),
            "reach" => large_sizes(),
            "reduction" => reduction::lines(),
            "compare" => bench.disagreements += reduction::comparisons(scratch.path()),
            "timers" => bench.disagreements += timers::run(),
            "protocols" => bench.disagreements += protocols::run(scratch.path()),
            "simulation" => simulation::run(),
            "explicit" => explicit::compare_with_peers(&mut bench, scratch.path()),
            "solve" => bench.disagreements += solving::run(scratch.path()),
            "logs" => bench.disagreements += logs::run(scratch.path()),
            "firmware" => bench.disagreements += firmware::run(scratch.path()),
            "stores" => explicit::stores(),
            "limits" => limits::run(scratch.path()),
            "editor" => editor::run(scratch.path()),
            "graph" => explicit::graph(scratch.path()),
            other if let Some(folder) = other.strip_prefix("smv=") => bench.compare_folder(folder),
            other if let Some(folder) = other.strip_prefix("suite=") => {
                bench.disagreements += suite::run(folder, table, scratch.path())
            }
            other => {
                eprintln!(
                    "no section `{other}`; there are {SECTIONS}, smv=FOLDER and suite=FOLDER"
                );
                return ExitCode::FAILURE;
            }
        }
    }
    if bench.disagreements == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
