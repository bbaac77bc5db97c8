//! Runs the examples in the README, the manual and `--help`.
//!
//! In a page, a block fenced as `csm file=NAME` or `xml file=NAME` is saved under that name. In a
//! `console` block, a `$` line is run, and the lines after it must come in its output in that
//! order, with others between them only where a line `...` stands.

use crate::support::{ROOT, Workspace, csmv, repository_file, run_program};

fn workspace_with_examples() -> Workspace {
    let files = walkdir::WalkDir::new(format!("{ROOT}/examples"))
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file());
    let names = files.map(|file| file.path().strip_prefix(ROOT).unwrap().display().to_string());
    names.fold(Workspace::new(), |workspace, name| workspace.with(&name, repository_file(&name)))
}

/// Runs a command line, which may send its stdout to a file, and returns all that it printed.
fn run(workspace: &Workspace, line: &str) -> (i32, String) {
    let (command, target) =
        line.split_once(" > ").map_or((line, None), |(command, target)| (command, Some(target)));
    let words = shlex::split(command).unwrap();
    let arguments: Vec<&str> = words[1..].iter().map(String::as_str).collect();
    let run = match words[0].as_str() {
        "csmv" => workspace.run(&arguments),
        program if program.starts_with("./") => {
            run_program(workspace.path().join(program), workspace.path(), &arguments)
        }
        program => run_program(program, workspace.path(), &arguments),
    };
    target.inspect(|target| std::fs::write(workspace.path().join(target), &run.stdout).unwrap());
    (run.code, run.stderr + if target.is_some() { "" } else { &run.stdout })
}

fn fits(expected: &[&str], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((&"...", rest)) => (0..=actual.len()).any(|skipped| fits(rest, &actual[skipped..])),
        Some((line, rest)) => actual.first() == Some(line) && fits(rest, &actual[1..]),
    }
}

fn filled_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty()).collect()
}

#[test]
fn the_manuals_examples_run_as_shown() {
    let pages = std::fs::read_dir(format!("{ROOT}/docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let mut commands = 0;
    for page in pages.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()]) {
        let (text, mut workspace) = (repository_file(&page), workspace_with_examples());
        for (fence, body) in
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            if let Some((_, name)) = fence.split_once(" file=") {
                workspace = workspace.with(name, body);
            }
            for example in format!("\n{body}").split("\n$ ").skip(1).filter(|_| fence == "console")
            {
                let (line, expected) = example.split_once('\n').unwrap_or((example, ""));
                let (_, output) = run(&workspace, line);
                assert!(
                    fits(&filled_lines(expected), &filled_lines(&output)),
                    "{page}: {line}\n{output}"
                );
                commands += 1;
            }
        }
    }
    assert!(commands >= 10);
}

#[test]
fn the_examples_in_the_help_run() {
    for command in [
        "check",
        "product",
        "analyze",
        "simulate",
        "convert",
        "conform",
        "cover",
        "fmt",
        "replay",
        "merge",
        "init",
        "completions",
        "man",
    ] {
        let (workspace, help) = (workspace_with_examples(), csmv(&[command, "--help"]).stdout);
        let codes: Vec<i32> = help
            .lines()
            .filter(|line| line.starts_with("  csmv "))
            .map(|line| run(&workspace, line).0)
            .collect();
        assert!(!codes.is_empty() && codes.iter().all(|&code| code < 2), "{command}: {codes:?}");
    }
}

#[test]
fn the_architecture_page_names_only_files_that_exist() {
    let page = repository_file("docs/architecture.md");
    let quoted = page.split('`').skip(1).step_by(2);
    let paths: Vec<&str> =
        quoted.filter(|text| text.starts_with("src/") || text.starts_with("tests/")).collect();
    assert!(paths.len() > 30);
    for path in paths {
        assert!(std::path::Path::new(ROOT).join(path).exists(), "{path}");
    }
}
