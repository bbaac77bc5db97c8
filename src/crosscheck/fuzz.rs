//! Every reader on mutated samples. None may panic, and each must give a model or an error.
//!
//! `CSMV_FUZZ_SECONDS=600 cargo test --release fuzz` goes on for that long with each, and
//! `CSMV_FUZZ_SAMPLES` names a folder with more samples. The current input is kept in a temporary
//! file, so that it can be found after a crash or hang that leaves no message.

use std::path::Path;
use std::time::Instant;

use super::random::{Logic, TestRng};
use crate::base::limits::{JOB_STACK_BYTES, with_stack};
use crate::base::{Diagnostics, FileId, Severity, decode};
use crate::export;
use crate::import;
use crate::import::diagram::Notation;
use crate::import::saved_traces;
use crate::lang::cxl::edit;
use crate::lang::cxl::edit::Edit;
use crate::lang::{Content, Origin, Overrides, convert, format_source, parse_source};
use crate::model;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ODDITIES: [&str; 24] = [
    "\0",
    "\r",
    "\n",
    "\u{FEFF}",
    "é",
    "İ",
    "\u{1F600}",
    "'",
    "\"",
    "\\",
    "(",
    "[",
    "{",
    "}",
    "<",
    "&",
    "-1",
    "0",
    "9223372036854775807",
    "99999999999999999999",
    "1e999",
    "..",
    " / ",
    "[*]",
];

/// The files of the repository with this extension, and the manual's blocks.
fn samples(extension: &str) -> Vec<Vec<u8>> {
    let folders = ["examples", "tests", "cxl", "docs"].map(|folder| format!("{ROOT}/{folder}"));
    let entries = folders
        .into_iter()
        .chain(std::env::var("CSMV_FUZZ_SAMPLES"))
        .flat_map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name())
        .flatten();
    let mut found = Vec::new();
    for path in entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.is_file() && !path.to_string_lossy().ends_with(".png"))
    {
        let bytes = std::fs::read(&path).unwrap();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let blocks = text
            .split("```")
            .filter_map(|block| block.split_once('\n'))
            .filter(|(info, _)| info.contains("file=") && info.ends_with(extension));
        found.extend(blocks.map(|(_, body)| body.as_bytes().to_vec()));
        found.extend(
            (import::extension(&path) == extension && bytes.len() < 12_000).then_some(bytes),
        );
    }
    found
}

fn mutated(rng: &mut TestRng, samples: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = samples[rng.below(samples.len())].clone();
    for _ in 0..1 + rng.below(4) {
        let other = &samples[rng.below(samples.len())];
        let mut piece = |text: &[u8]| {
            let by_lines = rng.one_in(3);
            let is_a_break =
                |byte: &u8| if by_lines { *byte == b'\n' } else { !byte.is_ascii_alphanumeric() };
            let from = rng.below(text.len() + 1);
            let start = text[..from].iter().rposition(is_a_break).map_or(0, |at| at + 1);
            start
                ..text[from..]
                    .iter()
                    .position(is_a_break)
                    .map_or(text.len(), |at| from + at + rng.below(2))
        };
        let (place, local, foreign) = (piece(&bytes), piece(&bytes), piece(other));
        let new = match rng.below(40) {
            0..8 => Vec::new(),
            8..16 => bytes[local].to_vec(),
            16..24 => other[foreign].to_vec(),
            24..30 => [&bytes[place.clone()], &other[foreign]].concat(),
            30..37 => rng.one_of(&ODDITIES).into(),
            37 => vec![rng.below(256) as u8],
            _ if place.len() < 100 => bytes[place.clone()].repeat(rng.one_of(&[2, 2, 30, 1500])),
            _ => Vec::new(),
        };
        bytes.splice(place, new);
    }
    bytes
}

pub fn fuzz(extension: &str, mut corpus: Vec<Vec<u8>>, read: impl Fn(&Path, &mut TestRng) -> bool) {
    corpus.extend(samples(extension));
    let seconds: Option<u64> =
        std::env::var("CSMV_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let (folder, started, mut counts) =
        (tempfile::Builder::new().prefix("csmv-fuzz").tempdir().unwrap(), Instant::now(), [0, 0]);
    let path = folder.path().join("m").with_extension(extension);
    for seed in (0..)
        .take_while(|&seed| seconds.map_or(seed < 400, |limit| started.elapsed().as_secs() < limit))
    {
        let mut rng = TestRng::new(seed);
        let bytes = mutated(&mut rng, &corpus);
        std::fs::write(&path, &bytes).unwrap();
        let job =
            std::panic::AssertUnwindSafe(|| with_stack(JOB_STACK_BYTES, || read(&path, &mut rng)));
        let is_valid = std::panic::catch_unwind(job)
            .unwrap_or_else(|_| panic!("seed {seed}:\n{}", String::from_utf8_lossy(&bytes)));
        counts[usize::from(is_valid)] += 1;
    }
    println!("{extension}: {} refused, {} read", counts[0], counts[1]);
    assert!(counts[0] > 0 && counts[1] > 0);
}

fn read_model(path: &Path, _: &mut TestRng) -> bool {
    let reading = import::read(path, &Overrides::default());
    let has_errors =
        reading.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    reading
        .diagnostics
        .into_iter()
        .for_each(|diagnostic| _ = crate::report::plain_notice(&diagnostic.into(), "m"));
    assert_eq!(matches!(reading.content, Content::Invalid), has_errors);
    match &reading.content {
        Content::Machines(model) => _ = crate::system::lower_machines(model),
        Content::Program(program) => _ = crate::system::lower_program(program),
        Content::Library | Content::Invalid => {}
    }
    !has_errors
}

fn generated(generate: impl Fn(u64) -> String) -> Vec<Vec<u8>> {
    (0..20).map(|seed| generate(seed).into_bytes()).collect()
}

fn diagrams(notation: Notation) -> Vec<Vec<u8>> {
    generated(|seed| {
        export::diagram::machines(
            &super::machines_of(&super::random::project(seed, Logic::Ctl)).0,
            notation,
        )
    })
}

#[test]
fn cxl_and_its_formulas_and_code() {
    let projects = [
        generated(super::extended::project),
        generated(|seed| super::random::project(seed, Logic::Everything)),
    ];
    fuzz("cxl", projects.concat(), |path, rng| {
        let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        let (at, name) = (vec![rng.below(6); 1 + rng.below(2)], rng.one_of(&ODDITIES).to_owned());
        let edits = [
            Edit::Remove { path: at.clone() },
            Edit::Set { path: at.clone(), values: vec![("name".to_owned(), name)] },
            Edit::Add { path: at, tag: "node".to_owned(), values: Vec::new() },
        ];
        _ = edit::apply(&text, model::Notation::Cxl, &edits[rng.below(3)]);
        read_model(path, rng)
    });
}

/// What is valid is also formatted and converted, and must stay valid.
#[test]
fn csm_and_its_formatter() {
    let from_xml = |text: String| super::notations::converted(&text, model::Notation::Csm);
    let projects = [
        generated(super::value_types::project),
        generated(|seed| from_xml(super::extended::project(seed))),
        generated(|seed| from_xml(super::random::project(seed, Logic::Everything))),
    ];
    fuzz("csm", projects.concat(), |path, rng| {
        let format = |text: &str| {
            format_source(FileId::default(), "m.csm", text, &mut Diagnostics::default())
        };
        let text =
            decode(&std::fs::read(path).unwrap()).map(|decoded| decoded.text).unwrap_or_default();
        let (formatted, is_valid) = (format(&text), read_model(path, rng));
        if is_valid {
            let formatted = formatted.unwrap();
            assert_eq!(format(&formatted).as_ref(), Some(&formatted));
            let root = parse_source(FileId::default(), "m.csm", &text, &mut Diagnostics::default());
            let xml = convert::write(root.unwrap(), &[], model::Notation::Cxl);
            for (extension, text) in [("csm", formatted), ("cxl", xml)] {
                let origin = Origin::Unsaved(&path.with_extension(extension), &text);
                let reading = import::read_from(origin, &Overrides::default());
                assert!(
                    !matches!(reading.content, Content::Invalid),
                    "{text}\n{:?}",
                    reading.diagnostics
                );
            }
        }
        is_valid
    });
}

#[test]
fn smv() {
    fuzz("smv", generated(|seed| super::random_smv::program(seed, true)), read_model);
}

#[test]
fn csv() {
    fuzz("csv", Vec::new(), read_model);
}

#[test]
fn kripke() {
    fuzz("kripke", Vec::new(), read_model);
}

#[test]
fn dve() {
    fuzz("dve", generated(super::dve::project), read_model);
}

#[test]
fn pnml() {
    fuzz(
        "pnml",
        generated(|seed| super::random_nets::RandomNet::new(seed, seed % 2 == 0).pnml()),
        read_model,
    );
}

#[test]
fn plantuml() {
    fuzz("puml", diagrams(Notation::PlantUml), read_model);
}

#[test]
fn mermaid() {
    fuzz("mmd", [diagrams(Notation::Mermaid), diagrams(Notation::Markdown)].concat(), read_model);
}

#[test]
fn xmi() {
    fuzz("uml", Vec::new(), read_model);
}

#[test]
fn traces() {
    let (model, _) = super::machines_of(
        &std::fs::read_to_string(format!("{ROOT}/examples/sender-receiver.cxl")).unwrap(),
    );
    fuzz("json", Vec::new(), |path, _| {
        let traces = saved_traces::read(path, Path::new("sender-receiver.cxl"), &Vec::new());
        traces.iter().flatten().flat_map(|recording| &recording.traces).for_each(|(_, trace)| {
            _ = crate::report::text::replay_text(
                "m",
                trace,
                &crate::model::semantics::replay_of(&model).follow(trace),
                None,
            )
        });
        traces.is_ok()
    });
}
