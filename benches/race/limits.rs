//! Times the refusal of input past each limit, and ordinary input at one size and at ten times that.

use std::path::Path;

use crate::process;

fn cxl(body: &str) -> String {
    format!(
        "<cxl><input name=\"a\"/><machine name=\"M\"><node name=\"A\"/></machine><deadlock check=\"false\"/>{body}</cxl>"
    )
}

fn listed(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// Templates that each hand `step` of their parameter to the next.
fn handed_down(levels: usize, step: &str) -> String {
    let instance = |level: usize, value: &str| {
        format!(
            "<instance template=\"T{level}\" name=\"i\"><bind name=\"p\" value=\"{value}\"/></instance>"
        )
    };
    let template = |level: usize, body: String| {
        format!("<template name=\"T{level}\" params=\"p\">{body}</template>")
    };
    listed(levels, "", |own| template(own, instance(own + 1, step)))
        + &template(levels, "<assume guard=\"p\"/>".to_owned())
        + &instance(0, "a")
}

/// `@` in `variables` is the number of the next module.
fn modules(levels: usize, variables: &str) -> String {
    let module = |own: usize| {
        format!("MODULE m{own} VAR {}", variables.replace('@', &(own + 1).to_string()))
    };
    format!(
        "MODULE main VAR a : m0;\n{}\nMODULE m{levels} VAR x : boolean;",
        listed(levels, "\n", module)
    )
}

fn scenario(body: &str) -> String {
    format!(
        "@startuml M\n[*] --> A\nA --> B : e\n@enduml\n@startuml S\nparticipant P\n{body}\n@enduml"
    )
}

fn excesses() -> Vec<(&'static str, &'static str, String)> {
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
                listed(60, "", doubling)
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
                listed(10_000, "", |own| format!("int f{}() {{ return f{own}(); }}", own + 1))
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
                listed(1000, " ", |own| format!("INVARSPEC a[(i + {own}) mod 10000]"))
            ),
        ),
        (
            "a product",
            "smv",
            format!(
                "MODULE main VAR a0 : 0..3; DEFINE {} INVARSPEC a30 > 0",
                listed(30, " ", |own| format!("a{} := a{own} * a{own};", own + 1))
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
                listed(60, "\n", |own| format!(
                    "state c{own} <<choice>>\nc{own} --> c{0} : [a{own}]\nc{own} --> c{0} : [else]",
                    own + 1
                ))
            ),
        ),
        (
            "messages of a scenario",
            "puml",
            scenario(&listed(10_000, "\n", |_| "P -> Q : e".to_owned())),
        ),
        (
            "points of a scenario",
            "puml",
            scenario(&format!("par\n{}\nend", listed(60, "\nelse\n", |_| "P -> Q : e".to_owned()))),
        ),
        ("nested SMV", "smv", format!("MODULE main VAR a : boolean; SPEC {}", deep("(", "a", ")"))),
        ("an SMV array", "smv", "MODULE main VAR a : array 0..999999999 of boolean;".to_owned()),
        (
            "nested states",
            "puml",
            format!("[*] --> s0\n{}", listed(100_000, "\n", |own| format!("state s{own} {{"))),
        ),
    ]
}

fn ordinary(size: usize) -> Vec<(&'static str, &'static str, String)> {
    let last = size - 1;
    let ring = format!(
        "<machine name=\"R\"><for var=\"i\" from=\"0\" to=\"{last}\"><node name=\"n[i]\"/><edge from=\"n[i]\" to=\"n[(i+1) % {size}]\"/></for></machine>"
    );
    let inputs = format!("<for var=\"i\" from=\"0\" to=\"{last}\"><input name=\"s[i]\"/></for>");
    let sum = listed(size, " + ", |own| format!("s[{own}]"));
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
                listed(size, "\n", |own| format!("{own},p,{}", (own + 1) % size))
            ),
        ),
        (
            "a ring in PlantUML",
            "puml",
            format!(
                "[*] --> s0\n{}",
                listed(size, "\n", |own| format!("s{own} --> s{} : e", (own + 1) % size))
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
        .find(|own| run.output.contains(own.0));
    format!(
        "{} in {:.2} s, {} MB",
        end.map_or("checked", |own| own.1),
        run.seconds,
        run.megabytes.unwrap_or_default()
    )
}

pub fn run(scratch: &Path) {
    for (name, extension, text) in excesses() {
        println!("| {name} | {} |", measure(extension, &text, scratch));
    }
    println!("\n| | 10,000 | 100,000 |\n|---|--:|--:|");
    for ((name, extension, small), (_, _, large)) in
        ordinary(10_000).into_iter().zip(ordinary(100_000))
    {
        println!(
            "| {name} | {} | {} |",
            measure(extension, &small, scratch),
            measure(extension, &large, scratch)
        );
    }
    println!();
}
