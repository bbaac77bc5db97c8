//! `.csm`: what it reads, its errors, `convert` between the notations, and `fmt`.

use serde_json::Value;

use crate::support::{ROOT, Run, Workspace, check, csmv, repository_file};

fn check_csm(text: &str) -> Run {
    check("m.csm", text, &[])
}

fn read(workspace: &Workspace, name: &str) -> String {
    std::fs::read_to_string(workspace.path().join(name)).unwrap()
}

/// Each error's line and message.
fn errors(text: &str) -> Vec<String> {
    let run = Workspace::new().with("m.csm", text).run(&["check", "m.csm"]);
    assert_eq!(run.code, 2, "{}", run.stdout);
    let error = |block: &str| {
        let line = block.split("m.csm:").nth(1)?.split(':').next()?;
        let help = block
            .split("= help: ")
            .nth(1)
            .map(|help| format!(" ({})", help.lines().next().unwrap()));
        Some(format!("{line}: {}{}", block.lines().next()?, help.unwrap_or_default()))
    };
    run.stderr.split("error: ").filter_map(error).collect()
}

#[test]
fn go_back_n_has_its_states_and_its_bug() {
    let model = "examples/go-back-n.csm";
    let counted = csmv(&["product", model, "-D", "W=3", "-D", "C=3", "--format", "json"]);
    assert_eq!(counted.result()["states"], "152832");
    assert_eq!(csmv(&["check", model, "--format", "json"]).verdicts(), "hhhhhh");
    let broken =
        csmv(&["check", model, "-D", "BUG=1", "--property", "in-order", "--format", "json"]);
    assert_eq!(broken.property("in-order")["verdict"], "fails");
}

#[test]
fn a_declaration_may_take_several_lines_or_share_one() {
    let run = check_csm(
        "input send, weight
        var a, b: 0..1 = 1
        machine M initial B { node A, B; node final final emits done
          go:
            B -> A // why not
              when send &&
                   weight
                || a != b
              fair weak
              do { a = 0; }
          for i in 0..0 { A -> final }
          send: final -> final
        }
        if 0 { fair send } else if 0 { fair weight }
        else { property chosen: EF done }
        property never:
          AG (a == b)
          expect fails",
    );
    assert_eq!((run.verdicts().as_str(), run.code), ("hhf", 0));
}

#[test]
fn either_notation_includes_the_other() {
    let workspace = Workspace::new()
        .with("parts/echo.csm", "template echo(heard, said) {\n machine M { node A; node B emits said; A -> B when heard }\n}")
        .with("top.cxl", r#"<cxl><include href="parts/echo.csm"/><input name="a"/><input name="b"/>
          <instance template="echo" name="E"><bind name="heard" value="a * b"/><bind name="said" value="c"/></instance></cxl>"#)
        .with("m.csm", "include \"top.cxl\"\ninstance F = echo(heard: c && !a, said: d)\nproperty EF d");
    assert_eq!(
        workspace.run(&["check", "m.csm", "--property", "*", "--format", "json"]).verdicts(),
        "fh"
    );
    assert_eq!(workspace.run(&["convert", "m.csm", "-o", "parts/moved.cxl"]).code, 0);
    assert!(read(&workspace, "parts/moved.cxl").contains(r#"href="../top.cxl""#));
    assert_eq!(workspace.run(&["check", "parts/moved.cxl", "--format", "json"]).verdicts(), "fh");
}

#[test]
fn one_run_shows_every_mistake_and_none_that_only_follows() {
    let found = errors(
        "param N 3
var count: 0..N
machin Lost { node A }
machine M {
  node Idle emits busy dealy 2
  state Done
  Idle -> Done when
  Idle -> Idle when bussy
  Idle -> Idle when (busy && count > 0 do { count = 0; }
  Idle -> Idle when busy fiar none
  Idle --> Idle
}
property in-order: AG busy
property lost: AG Lost.A",
    );
    let expected = [
        "1: expected `=`, found `3` (an example is `param N = 3`)",
        "3: expected a declaration or an edge, found `machin` (did you mean `machine`?)",
        "5: expected `emits`, `delay`, `invariant`, `final`, `safe`, `at`, `entry` or the end of the line, found `dealy` (did you mean `delay`?)",
        "6: expected a declaration or an edge, found `state` (write `node`)",
        "7: expected a condition after `when`, found the end of the line",
        "8: `bussy` is no variable, no input, and no signal that a node emits (did you mean `busy`?",
        "9: this `(` is never closed",
        "10: expected an operator, found `fiar` (did you mean `fair`?)",
        "11: expected a declaration or an edge, found `Idle` (an edge's arrow is `->`)",
        "13: expected",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn what_would_be_misread_is_refused() {
    let head = "enum Message { Request, Ack }\nvar q: queue[2] of 0..3 = [1]\nvar s: set of 0..3\nvar x: 0..3\nint take() { int head = q.pop(); return head; }\n";
    for (clauses, message) in [
        ("when Ack", "expected a condition, found a value of the enum `Message`"),
        ("when x > 0 && !Request", "expected a condition"),
        ("when 0 <= x <= 2", "this compares a truth with a number"),
        ("when !x == 2", "`!` applies only to the operand after it"),
        ("; node B, C final", "this could be meant for one node or for all"),
        (
            "do { for i in 0..2 { x = i; } }",
            "expected a statement, found `for` (in an action a loop",
        ),
        ("when s != [5]", "this is no value of `0..3`"),
        ("do { q[0] = q.pop(); }", "this may change the queue"),
        ("do { q[0] = take(); }", "this may change the queue"),
        (
            "do { switch (x) { case 0: int x = 1; case 1: x = 2; } }",
            "a local of a `case` needs braces",
        ),
    ] {
        let found = errors(&format!("{head}machine M {{ node A; A -> A {clauses} }}"));
        assert!(found.len() == 1 && found[0].starts_with(&format!("6: {message}")), "{found:?}");
    }
}

#[test]
fn a_field_out_of_range_is_a_fault_even_if_another_is_read() {
    let run = check_csm(
        "record Pair { a: 0..3, b: 0..3 }
        var x: 0..3
        (0..3) one(void) { return 1; }
        Pair
        pair(int n) { return Pair { a: one(), b: n }; }
        machine M { node A; A -> A do { x = pair(x + 9).a; } }
        property negative: AG -x <= 0",
    );
    assert_eq!(run.property("no-fault")["verdict"], "fails");
}

#[test]
fn compute_takes_the_expressions_of_its_notation() {
    let run = check_csm(
        "var x: 0..3
        machine M { node A; A -> A when x < 3 do { x++; }; A -> A when x == 3 do { x = 0; } }
        compute min x == 0 to x == 3 && M.A",
    );
    assert_eq!(run.result()["computes"][0]["value"], 3, "{}", run.stderr);
}

#[test]
fn a_function_is_not_taken_for_an_operator() {
    let head = "var x: 0..3\nbool O(int v) { return v == 1; }\nmachine M { node A; A -> A do { x = 2; } }\ndeadlock check false\n";
    assert!(
        errors(&format!("{head}property AG (O(x) -> x == 1)"))[0]
            .contains("a call of it goes in braces")
    );
    assert_eq!(check_csm(&format!("{head}property AG ({{O(x)}} -> x == 1)")).verdicts(), "h");
}

#[test]
fn a_forced_edge_is_taken_only_by_a_step() {
    let model = |action: &str| {
        format!(
            "var x: 0..1
            machine A {{ node a; a -> a when x == 0 do {{ x = 1; }} }}
            machine B {{ node a, b; g: a -> b when x == 1 do {{ {action} }} }}
            property p: G !B.g"
        )
    };
    for engine in ["symbolic", "explicit"] {
        let outcome =
            |action: &str| check("m.csm", model(action), &["--engine", engine]).property("p");
        assert_eq!(outcome("")["trace"]["states"].as_array().unwrap().len(), 3, "{engine}");
        assert_eq!(outcome("assert(false);")["verdict"], "unknown", "{engine}");
    }
}

#[test]
fn a_deadlock_names_the_loop_that_is_awaited() {
    let text = "var x: 0..3\nvar on = true\nmachine M { node A; A -> A when on && x < 3 do { x++; }; A -> A do { x = x; } }";
    let run = Workspace::new().with("m.csm", text).run(&["check", "m.csm"]);
    assert!(run.stdout.contains("M waits at A for on && x < 3\n"), "{}", run.stdout);
}

#[test]
fn a_define_is_written_with_the_type_of_its_parameter() {
    let workspace = Workspace::new()
        .with("m.csm", "param R = sqrt(4)\nparam K = floor(2.5)\nmachine M { node A }");
    assert_eq!(
        workspace.run(&["convert", "m.csm", "-o", "m.cxl", "-D", "R=3", "-D", "K=3"]).code,
        0
    );
    let text = read(&workspace, "m.cxl");
    assert!(text.contains(r#""R" value="3.0""#) && text.contains(r#""K" value="3""#), "{text}");
}

#[test]
fn a_missing_brace_is_blamed_on_the_one_that_opens() {
    let after = "machine N {\n  node A\n}\nproperty p: AG N.A\n";
    for (text, line) in [
        ("machine M {\n  node A\n", 1),
        ("machine M {\n  node A\n  A -> A do {\n    int x;\n  A -> A\n}\n", 3),
    ] {
        assert_eq!(
            errors(&format!("{text}{after}")),
            [format!("{line}: this `{{` is never closed")]
        );
    }
    assert_eq!(errors(&format!("{after}/* the end")), ["5: this `/*` is never closed"]);
    assert!(errors(&format!("\u{1B}[32m// green\u{1B}[0m\n{after}"))[0].contains("colour code"));
    assert!(errors(&"if 1 {".repeat(5000))[0].contains("nested more than 1000 deep"));
}

#[test]
fn conversion_keeps_the_structure_and_the_comments() {
    let text = "// About the file.
/// About the model.
system 'two lamps' interleaved fairness none

param N = 2 // at most 4
enum Colour { Red, Green }

/// One lamp.
template lamp(on) {
  machine Lamp {
    // It starts dark,
    // and stays so.
    var tries: 0..3
    node Off at 10, 20.5
    node On emits lit final
    'switch on': Off -> On when on && tries < 3 do {
      // Count it.
      if (tries < 2)
        tries++;
    }
    Off -> Off else
    // Nothing leads back.
  }
}

for i in 0..N-1 {
  input press[i]
  instance L[i] = lamp(on: press[i] || N > 2)
}
property bright: EF (L[0].lit && L[1].Lamp.tries == 1)
";
    let workspace = Workspace::new().with("a.csm", text);
    for (from, to) in [("a.csm", "b.cxl"), ("b.cxl", "c.csm")] {
        let run = workspace.run(&["convert", from, "-o", to]);
        assert_eq!(run.code, 0, "{}", run.stderr);
    }
    assert_eq!(read(&workspace, "c.csm"), text);
    assert!(read(&workspace, "b.cxl").contains(r#"guard="on * {tries &lt; 3}""#));
    assert_eq!(workspace.run(&["convert", "b.cxl", "-o", "d.csm", "-D", "N=3"]).code, 0);
    assert!(read(&workspace, "d.csm").contains("param N = 3 // at most 4"));
}

#[test]
fn conversion_keeps_the_braces_that_matter() {
    let workspace = Workspace::new().with(
        "m.cxl",
        r#"<cxl><var name="x" min="0" max="2"/><var name="on" type="bool"/><deadlock check="false"/>
        <machine name="M"><node name="A" out="on"/></machine>
        <property name="variable" formula="!{on} * on"/>
        <property name="undefined" formula="!{1 / x > 0}"/>
        <var name="a" type="bool" size="2"/><property name="outside" formula="forall i in 0..1: !{a[i + 1]}"/>
        <machine name="N"><node name="A"/><edge from="A" to="A" guard="{a[x - 1]} * {x > 0}"/></machine>
        <template name="t" params="p q"><property name="bound" formula="!(p ^ q)"/></template>
        <instance name="T" template="t"><bind name="p" value="{x + 1}"/><bind name="q" value="{x + 2}"/></instance>
        <property name="logical" formula="!({x + 1} ^ {x + 2})"/></cxl>"#,
    );
    for (from, to) in [("m.cxl", "m.csm"), ("m.csm", "back.cxl")] {
        assert_eq!(workspace.run(&["convert", from, "-o", to]).code, 0);
        assert_eq!(
            workspace.run(&["check", to, "--format", "json"]).verdicts(),
            "hhhhhh",
            "{}",
            read(&workspace, to)
        );
    }
}

#[test]
fn the_examples_and_the_library_go_to_the_other_notation_and_back() {
    let summary = |run: Run| {
        let result = run.results().pop().unwrap_or_default();
        let properties = result["properties"].as_array().into_iter().flatten();
        let verdicts: Vec<Value> = properties.map(|property| property["verdict"].clone()).collect();
        (run.code, result["states"].clone(), verdicts)
    };
    let files = ["examples", "cxl/std"]
        .map(|folder| std::fs::read_dir(format!("{ROOT}/{folder}")).unwrap());
    for path in files.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let [own, other] = match path.extension().and_then(|extension| extension.to_str()) {
            Some("cxl") => ["cxl", "csm"],
            Some("csm") => ["csm", "cxl"],
            _ => continue,
        };
        let names = [format!("a.{own}"), format!("b.{other}"), format!("c.{own}")];
        let workspace = Workspace::new().with(&names[0], std::fs::read(&path).unwrap());
        let outcome = |name: &str| summary(workspace.run(&["check", name, "--format", "json"]));
        for pair in names.windows(2) {
            let run = workspace.run(&["convert", &pair[0], "-o", &pair[1]]);
            assert_eq!(run.code, 0, "{}: {}", path.display(), run.stderr);
            assert_eq!(
                workspace.run(&["fmt", "--check", &pair[1]]).code,
                0,
                "{}",
                read(&workspace, &pair[1])
            );
        }
        // The way back passes through the other notation, so it would carry any change.
        assert_eq!(outcome(&names[2]), outcome(&names[0]), "{}", path.display());
    }
}

#[test]
fn fmt_sets_white_space_and_nothing_else() {
    let untidy = "\n\nsystem  s\nvar x : 0 .. 3=1   // aligned\n\n\n\nmachine M{\n\nnode A emits a,b\n      A->A when x<3&&! a
do{\nswitch(x){\ncase 0:\nx=x>1?0:1;break;\ndefault:\n/* nothing */\nif(x==2)\nx=0;\nelse\nx+=1 ;\n}\n}\n// last\n\n}";
    let tidy = "system s
var x: 0..3 = 1   // aligned

machine M {
  node A emits a, b
  A -> A when x < 3 && !a
    do {
      switch (x) {
        case 0:
          x = x > 1 ? 0 : 1; break;
        default:
          /* nothing */
          if (x == 2)
            x = 0;
          else
            x += 1;
      }
    }
  // last
}
";
    let workspace = Workspace::new()
        .with("m.csm", untidy.replace('\n', "\r\n"))
        .with("x.cxl", "<cxl>\n<machine name=\"M\">\n      <!-- one -->\n<node name=\"A\"/>  \n   </machine>\n</cxl>");
    let checked = workspace.run(&["fmt", "--check"]);
    assert_eq!((checked.code, checked.stdout.lines().count()), (1, 2));
    assert_eq!(workspace.run(&["fmt"]).code, 0);
    assert_eq!(read(&workspace, "m.csm"), tidy.replace('\n', "\r\n"));
    assert_eq!(
        read(&workspace, "x.cxl"),
        "<cxl>\n  <machine name=\"M\">\n    <!-- one -->\n    <node name=\"A\"/>\n  </machine>\n</cxl>\n"
    );
    assert_eq!(workspace.run(&["fmt", "--check"]).code, 0);
    let broken = Workspace::new().with("m.csm", "machine   M {");
    broken.run(&["fmt"]).assert_refused(&["never closed"]);
    assert_eq!(read(&broken, "m.csm"), "machine   M {");
}

#[test]
fn the_repositorys_own_text_models_are_formatted() {
    let files = ["examples", "cxl", "benches"]
        .map(|folder| walkdir::WalkDir::new(format!("{ROOT}/{folder}")));
    let paths =
        files.into_iter().flatten().map(|entry| entry.unwrap().path().display().to_string());
    for path in paths.filter(|path| path.ends_with(".csm")) {
        assert_eq!(csmv(&["fmt", "--check", &path]).code, 0, "{path}");
    }
}

#[test]
fn the_cache_notices_a_change_in_an_included_text() {
    let workspace = Workspace::new()
        .with("m.csm", repository_file("cxl/starter/printer.csm") + "include \"more.csm\"\n")
        .with("more.csm", "property extra: true\n");
    let arguments = ["check", "m.csm", "--cache", "cache"];
    assert_eq!(workspace.run(&arguments).code, 0);
    assert_eq!(workspace.with("more.csm", "property extra: false\n").run(&arguments).code, 1);
}
