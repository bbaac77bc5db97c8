//! The contents of the HTML report. Its player is tested in a browser, in `web/tests`.

use crate::support::{Workspace, repository_file};

fn page(files: &[&str], words: &[&str]) -> (i32, String) {
    let workspace = files.iter().fold(Workspace::new(), |workspace, name| {
        workspace.with(&format!("{name}.cxl"), repository_file(&format!("examples/{name}.cxl")))
    });
    let code = workspace.run(&[words, &["--report", "r.html"]].concat()).code;
    (code, std::fs::read_to_string(workspace.path().join("r.html")).unwrap())
}

#[test]
fn a_batch_has_an_index_with_failures_first() {
    let (code, page) = page(&["elevator", "sender-receiver"], &["check", ".", "missing.cxl"]);
    let index = page.split_once("<nav").unwrap().1.split_once("</nav>").unwrap().0;
    let places = ["sender-receiver.cxl", "missing.cxl", "elevator.cxl"]
        .map(|name| index.find(name).unwrap());
    assert!(code == 2 && places.is_sorted(), "{index}");
    assert_eq!((index.matches("✗ failed").count(), index.matches("✓ passed").count()), (2, 1));
}

#[test]
fn analyses_and_simulations_have_their_findings_and_plots() {
    let (code, analysis) = page(&["sender-receiver"], &["analyze", "sender-receiver.cxl"]);
    assert!(code == 1 && analysis.contains("✗ error</span> deadlock"));
    let (code, simulation) =
        page(&["two-servers"], &["simulate", "two-servers.cxl", "--until", "500"]);
    assert!(
        code == 0
            && simulation.contains("<td>queue-length</td>")
            && simulation.contains("class=\"plots\"><svg")
    );
}

#[test]
fn a_report_cannot_overwrite_a_model() {
    let workspace = Workspace::new()
        .with("a.cxl", "kept")
        .with("b.cxl", repository_file("examples/peterson.cxl"));
    assert_eq!(workspace.run(&["check", "--report", "a.cxl", "b.cxl"]).code, 2);
    assert_eq!(std::fs::read_to_string(workspace.path().join("a.cxl")).unwrap(), "kept");
}
