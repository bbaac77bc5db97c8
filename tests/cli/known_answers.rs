//! Models whose counts and verdicts are known.

use crate::support::{ROOT, Workspace, csmv, repository_file};

const EXAMPLES: [(&str, &str, &str); 12] = [
    ("alternating-bit", "438", "hhhhhhhhhhhhf"),
    ("elevator", "452", "hhhhhhhh"),
    ("level-crossing", "117", "hhh"),
    ("peterson", "34", "hhhh"),
    ("peterson-broken", "50", "hhhf"),
    ("peterson-shared", "20", "hhh"),
    ("peterson-shared-broken", "32", "hfh"),
    ("philosophers", "624", "hhh"),
    ("retransmission", "95", "hhhh"),
    ("sender-receiver", "24", "fff"),
    ("sender-receiver-repaired", "14", "hhhhh"),
    ("traffic-junction", "22", "hhhhhhhh"),
];

#[test]
fn every_example_has_its_count_and_verdicts() {
    assert_eq!(
        std::fs::read_dir(format!("{ROOT}/examples"))
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().is_file())
            .count(),
        EXAMPLES.len()
            + [
                "two-servers",
                "boiler",
                "fan",
                "burner",
                "go-back-n",
                "fischer",
                "print-server",
                "one-place-buffer",
                "redundant-sensors"
            ]
            .len()
    );
    for (name, states, verdicts) in EXAMPLES {
        let run = csmv(&["check", &format!("examples/{name}.cxl"), "--format", "json"]);
        assert_eq!(
            (
                run.result()["states"].as_str().unwrap(),
                run.verdicts().as_str(),
                run.stderr.as_str()
            ),
            (states, verdicts, ""),
            "{name}"
        );
    }
}

#[test]
fn the_claims_in_the_examples_comments_are_true() {
    assert_eq!(
        csmv(&["check", "examples/philosophers.cxl", "-D", "LEFT_HANDED=0", "--format", "json"])
            .verdicts(),
        "fhf"
    );
    assert_eq!(csmv(&["check", "examples/sender-receiver.cxl", "-D", "N2=4"]).code, 1);
    let in_lock_step = repository_file("examples/peterson-broken.cxl")
        .replace(r#"<edge from="Raise" to="Raise"/>"#, "");
    assert_eq!(Workspace::new().with("p.cxl", in_lock_step).run(&["check", "p.cxl"]).code, 0);
}

#[test]
fn every_example_reads_the_same_however_it_was_saved() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    for (name, ..) in EXAMPLES {
        let clean =
            repository_file(&format!("examples/{name}.cxl")).replacen("<!--", "<!-- café", 1);
        let declared = |encoding: &str| clean.replace("UTF-8", encoding);
        let prefixed = clean
            .replace('<', "<c:")
            .replace("<c:/", "</c:")
            .replace("<c:!", "<!")
            .replace("<c:?", "<?")
            .replace("<c:cxl", "<c:cxl xmlns:c='urn:cxl'");
        let variants = [
            format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            utf16(&format!("\u{FEFF}{}", declared("UTF-16")), u16::to_le_bytes),
            utf16(&clean, u16::to_be_bytes),
            declared("utf-16").into_bytes(),
            encoding_rs::WINDOWS_1252
                .encode(&declared("ISO-8859-1").replace('ś', "s"))
                .0
                .into_owned(),
            encoding_rs::WINDOWS_1252.encode(&clean.replace('ś', "s")).0.into_owned(),
            clean
                .replace("<cxl", "<!DOCTYPE cxl SYSTEM \"cxl.dtd\">\n<cxl xmlns=\"urn:cxl\"")
                .into_bytes(),
            clean
                .replace("&amp;", "&")
                .replace(" -> ", " -&#x3E; ")
                .replace("  ", "\t")
                .into_bytes(),
            prefixed.into_bytes(),
        ];
        let result = |bytes: &[u8]| {
            let mut result = crate::support::check("m.cxl", bytes, &[]).result();
            result.as_object_mut().unwrap().remove("diagnostics");
            result
        };
        let expected = result(clean.as_bytes());
        for (number, variant) in variants.iter().enumerate() {
            assert_eq!(result(variant), expected, "{name}, variant {number}");
        }
    }
}

#[test]
fn the_random_cases_have_their_listed_answers() {
    for folder in ["ctl", "ltl", "logics"] {
        let run = csmv(&["check", &format!("tests/cases/{folder}"), "--count", "--format", "json"]);
        assert_eq!(run.code, 0, "{folder}");
        let row = |result: &serde_json::Value| {
            let file = std::path::Path::new(result["file"].as_str().unwrap())
                .file_name()
                .unwrap()
                .to_string_lossy();
            format!(
                "{file}\t{}\t{}\t{}",
                result["states"].as_str().unwrap(),
                result["depth"],
                result["deadlocks"].as_str().unwrap()
            )
        };
        let table = repository_file(&format!("tests/cases/{folder}/expected.tsv"));
        assert_eq!(
            run.results().iter().map(row).collect::<Vec<_>>(),
            table.lines().skip(1).collect::<Vec<_>>()
        );
    }
}

#[test]
fn the_named_cases_have_their_listed_answers() {
    for (name, states) in [("arbiter", "60"), ("two-channels", "9")] {
        let run = csmv(&["check", &format!("tests/cases/{name}.cxl"), "--format", "json"]);
        assert_eq!(
            (run.code, run.result()["states"].as_str(), run.result()["deadlocks"].as_str()),
            (0, Some(states), Some("0"))
        );
    }
    let text = csmv(&["check", "tests/cases/sender-receiver.cxl"]).stdout;
    assert!(text.contains("24 of 60 states reachable, depth 10, 2 deadlocks"), "{text}");
}

#[test]
fn the_benchmark_families_have_their_listed_answers_in_both_formats() {
    for row in repository_file("benches/models/expected.tsv").lines().skip(1) {
        let [family, small, size, large, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let check = |flags: &[&str]| {
            csmv(&[&["check", "--count", "--no-trace", "--format", "json"], flags].concat())
        };
        let (cxl, define) = (format!("benches/models/{family}.cxl"), format!("N={size}"));
        assert_eq!(check(&[&cxl]).result()["states"], small);
        let (ours, exported) = (
            check(&[&cxl, "-D", &define]),
            check(&[&format!("benches/models/smv/{family}-{size}.smv")]),
        );
        let states: f64 = ours.result()["states"].as_str().unwrap().parse().unwrap();
        assert!(
            ours.code == 0 && (states / large.parse::<f64>().unwrap() - 1.0).abs() < 1e-5,
            "{family}: {states}"
        );
        assert_eq!(
            (&ours.result()["states"], ours.verdicts()),
            (&exported.result()["states"], exported.verdicts()),
            "{family}"
        );
    }
}

#[test]
fn counts_are_exact() {
    let product =
        csmv(&["product", "benches/models/scheduler.cxl", "-D", "N=70", "--format", "json"])
            .result();
    assert_eq!(product["states"], (210u128 << 70).to_string());
    let philosophers = csmv(&[
        "check",
        "benches/models/philosophers.cxl",
        "-D",
        "N=1000",
        "--count",
        "--property",
        "neighbours",
        "--format",
        "json",
    ]);
    assert!(philosophers.result()["states"].as_str().unwrap().len() > 700);
}

#[test]
fn every_library_part_keeps_its_own_properties() {
    let clients = r#"<for var="i" from="0" to="2"><machine name="C[i]"><node name="Idle"/><node name="Ask" out="req[i]"/><node name="Use" out="req[i]"/>
        <node name="Leave"/><edge from="Idle" to="Idle"/><edge from="Idle" to="Ask"/><edge from="Ask" to="Use" guard="got[i]"/><edge from="Use" to="Use"/>
        <edge from="Use" to="Leave"/><edge from="Leave" to="Idle" guard="!got[i]"/></machine></for>"#;
    let inputs = r#"<input name="x[0]"/><input name="x[1]"/>"#;
    let (shared, carried) = ("clients=3 request=req grant=got", "values=2 send=x deliver=y");
    let parts = [
        (
            "mutex",
            shared,
            clients,
            "AG !(C[0].Use * C[1].Use) * AG (req[0] -> AF got[0] + !req[0])",
        ),
        ("round-robin-arbiter", shared, clients, "AG (C[2].Ask -> AF C[2].Use)"),
        (
            "semaphore",
            "permits=2 clients=3 request=req grant=got",
            clients,
            "EF (got[0] * got[1]) * AG !(got[0] * got[1] * got[2])",
        ),
        ("lossy-channel", carried, inputs, "EF (P.carries[1] * EX P.ready)"),
        ("reliable-channel", carried, inputs, "G (x[0] * !x[1] * P.ready -> F y[0])"),
        (
            "bounded-buffer",
            "size=3 put=x[0]*!P.full get=x[1]*!P.empty",
            inputs,
            "AG (EF P.full * EF P.empty)",
        ),
        (
            "timer",
            "steps=3 start=x[0] stop=x[1] expired=y",
            inputs,
            "G (x[0] * X G[0..2] (!x[0] * !x[1]) -> F[4..4] y)",
        ),
    ];
    assert_eq!(std::fs::read_dir(format!("{ROOT}/cxl/std")).unwrap().count(), parts.len());
    for (part, values, users, formula) in parts {
        let bind = |value: &str| {
            value
                .split_once('=')
                .map(|(name, value)| format!(r#"<bind name="{name}" value="{value}"/>"#))
        };
        let binds: String = values.split(' ').filter_map(bind).collect();
        let body = format!(
            r#"<include href="std:{part}"/>{users}<instance template="{part}" name="P">{binds}</instance><property formula="{formula}"/>"#
        );
        let verdicts = crate::support::check_cxl(&body, &[]).verdicts();
        assert!(
            verdicts.len() >= 4 && verdicts.chars().all(|verdict| verdict == 'h'),
            "{part}: {verdicts}"
        );
    }
}
