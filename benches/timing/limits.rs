//! Times the refusal of input past each limit, and ordinary input at one size and at ten times that.

use std::path::Path;

use crate::process;

fn cxl(body: &str) -> String {
    format!(
        "<cxl><input name=\"a\"/><machine name=\"M\"><node name=\"A\"/></machine><deadlock check=\"false\"/>{body}</cxl>"
    )
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// A chain of templates. Each binds the parameter `p` of the next to the expression `step`.
fn handed_down(levels: usize, step: &str) -> String {
    let instance = |level: usize, value: &str| {
        format!(
            "<instance template=\"T{level}\" name=\"i\"><bind name=\"p\" value=\"{value}\"/></instance>"
        )
    };
    let template = |level: usize, body: String| {
        format!("<template name=\"T{level}\" params=\"p\">{body}</template>")
    };
    joined(levels, "", |level| template(level, instance(level + 1, step)))
        + &template(levels, "<assume guard=\"p\"/>".to_owned())
        + &instance(0, "a")
}

/// `@` in `variables` is the number of the next module.
fn modules(levels: usize, variables: &str) -> String {
    let module = |level: usize| {
        format!("MODULE m{level} VAR {}", variables.replace('@', &(level + 1).to_string()))
    };
    format!(
        "MODULE main VAR a : m0;\n{}\nMODULE m{levels} VAR x : boolean;",
        joined(levels, "\n", module)
    )
}

fn scenario(body: &str) -> String {
    format!(
        "@startuml M\n[*] --> A\nA --> B : e\n@enduml\n@startuml S\nparticipant P\n{body}\n@enduml"
    )
}

fn inputs_past_limits() -> Vec<(&'static str, &'static str, String)> {
    let deep = |open: &str, core: &str, close: &str| {
        format!("{}{core}{}", open.repeat(100_000), close.repeat(100_000))
    };
    let doubling = |level: usize| {
        format!(
            "<template name=\"T{level}\"><instance template=\"T{0}\" name=\"a\"/><instance template=\"T{0}\" name=\"b\"/></template>",
            level + 1
        )
    };
    vec![
        ("nested elements", "cxl", cxl(&deep("<if test=\"1\">", "", "</if>"))),
        (
            "a nested formula",
            "cxl",
            cxl(&format!("<property formula=\"{}\"/>", deep("(", "M.A", ")"))),
        ),
        (
            "nested code",
            "cxl",
            cxl(&format!("<property formula=\"{{{}}}\"/>", deep("-(", "1", ")"))),
        ),
        (
            "a loop",
            "cxl",
            cxl("<for var=\"i\" from=\"0\" to=\"999999999\"><input name=\"x[i]\"/></for>"),
        ),
        (
            "nested loops",
            "cxl",
            cxl(
                "<for var=\"i\" from=\"0\" to=\"9999\"><for var=\"j\" from=\"0\" to=\"9999\"><input name=\"x[i][j]\"/></for></for>",
            ),
        ),
        (
            "templates",
            "cxl",
            cxl(&format!(
                "{}<template name=\"T60\"><input name=\"x\"/></template><instance template=\"T0\" name=\"t\"/>",
                joined(60, "", doubling)
            )),
        ),
        (
            "quantifiers",
            "cxl",
            cxl("<property formula=\"forall i in 0..9999: forall j in 0..9999: M.A\"/>"),
        ),
        ("variables", "cxl", cxl("<var name=\"v\" size=\"999999999\" min=\"0\" max=\"1\"/>")),
        ("a file", "cxl", " ".repeat(257 << 20)),
        ("nested instances", "cxl", cxl(&handed_down(200, "p"))),
        ("a bound value that doubles", "cxl", cxl(&handed_down(60, "p + p"))),
        (
            "a bound value that nests",
            "cxl",
            cxl(&handed_down(60, &format!("{}p", "!".repeat(990)))),
        ),
        (
            "nested calls",
            "cxl",
            cxl(&format!(
                "<function>int f0() {{ return 1; }} {}</function>",
                joined(10_000, "", |depth| format!(
                    "int f{}() {{ return f{depth}(); }}",
                    depth + 1
                ))
            )),
        ),
        ("a bound in a path formula", "cxl", cxl("<property formula=\"G F[0..99999999] M.A\"/>")),
        ("nested modules", "smv", modules(1000, "a : m@;")),
        ("modules that double", "smv", modules(60, "a : m@; b : m@;")),
        (
            "SMV expressions",
            "smv",
            format!(
                "MODULE main VAR a : array 0..9999 of boolean; i : 0..9999; {}",
                joined(1000, " ", |offset| format!("INVARSPEC a[(i + {offset}) mod 10000]"))
            ),
        ),
        (
            "a product",
            "smv",
            format!(
                "MODULE main VAR a0 : 0..3; DEFINE {} INVARSPEC a30 > 0",
                joined(30, " ", |level| format!("a{} := a{level} * a{level};", level + 1))
            ),
        ),
        ("a word", "smv", "MODULE main VAR a : word[99999999];".to_owned()),
        (
            "a bound on the past",
            "smv",
            "MODULE main VAR a : boolean; LTLSPEC G H[0,99999999] a".to_owned(),
        ),
        (
            "routes through choices",
            "puml",
            format!(
                "[*] --> A\nA --> c0\n{}",
                joined(60, "\n", |choice| format!(
                    "state c{choice} <<choice>>\nc{choice} --> c{0} : [a{choice}]\nc{choice} --> c{0} : [else]",
                    choice + 1
                ))
            ),
        ),
        (
            "messages of a scenario",
            "puml",
            scenario(&joined(10_000, "\n", |_| "P -> Q : e".to_owned())),
        ),
        (
            "points of a scenario",
            "puml",
            scenario(&format!("par\n{}\nend", joined(60, "\nelse\n", |_| "P -> Q : e".to_owned()))),
        ),
        ("nested SMV", "smv", format!("MODULE main VAR a : boolean; SPEC {}", deep("(", "a", ")"))),
        ("an SMV array", "smv", "MODULE main VAR a : array 0..999999999 of boolean;".to_owned()),
        (
            "nested states",
            "puml",
            format!("[*] --> s0\n{}", joined(100_000, "\n", |depth| format!("state s{depth} {{"))),
        ),
    ]
}

fn ordinary_inputs(size: usize) -> Vec<(&'static str, &'static str, String)> {
    let last = size - 1;
    let ring = format!(
        "<machine name=\"R\"><for var=\"i\" from=\"0\" to=\"{last}\"><node name=\"n[i]\"/><edge from=\"n[i]\" to=\"n[(i+1) % {size}]\"/></for></machine>"
    );
    let inputs = format!("<for var=\"i\" from=\"0\" to=\"{last}\"><input name=\"s[i]\"/></for>");
    let sum = joined(size, " + ", |index| format!("s[{index}]"));
    vec![
        (
            "a sum of signals",
            "cxl",
            cxl(&format!(
                "{inputs}<machine name=\"S\"><node name=\"A\"/><node name=\"B\"/><edge from=\"A\" to=\"B\" guard=\"{sum}\"/></machine><property formula=\"AG S.A\"/>"
            )),
        ),
        ("a ring of nodes", "cxl", cxl(&format!("{ring}<property formula=\"AG EF R.n[0]\"/>"))),
        ("a trace round it", "cxl", cxl(&format!("{ring}<property formula=\"AG !R.n[{last}]\"/>"))),
        (
            "a ring in CSV",
            "csv",
            format!(
                "state,labels,next\n{}",
                joined(size, "\n", |state| format!("{state},p,{}", (state + 1) % size))
            ),
        ),
        (
            "a ring in PlantUML",
            "puml",
            format!(
                "[*] --> s0\n{}",
                joined(size, "\n", |state| format!("s{state} --> s{} : e", (state + 1) % size))
            ),
        ),
    ]
}

fn measure(extension: &str, text: &str, scratch: &Path) -> String {
    let (file, page) =
        (scratch.join("model").with_extension(extension), scratch.join("report.html"));
    std::fs::write(&file, text).expect("the scratch folder is writable");
    let run = process::check(&[
        &file.to_string_lossy(),
        "--report",
        &page.to_string_lossy(),
        "--timeout",
        "20",
    ]);
    let end = [("\"error\":", "refused"), ("\"unknown\"", "undecided")]
        .into_iter()
        .find(|(phrase, _)| run.output.contains(phrase));
    format!(
        "{} in {:.2} s, {} MB",
        end.map_or("checked", |(_, ending)| ending),
        run.seconds,
        run.megabytes.unwrap_or_default()
    )
}

pub fn run(scratch: &Path) {
    for (name, extension, text) in inputs_past_limits() {
        println!("| {name} | {} |", measure(extension, &text, scratch));
    }
    println!("\n| | 10,000 | 100,000 |\n|---|--:|--:|");
    for ((name, extension, small), (_, _, large)) in
        ordinary_inputs(10_000).into_iter().zip(ordinary_inputs(100_000))
    {
        println!(
            "| {name} | {} | {} |",
            measure(extension, &small, scratch),
            measure(extension, &large, scratch)
        );
    }
    println!();
}
