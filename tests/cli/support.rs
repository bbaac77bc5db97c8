//! Runs the built binary in a temporary folder, and reads what it prints.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run_in(folder: &Path, arguments: &[&str]) -> Run {
    run_program(env!("CARGO_BIN_EXE_csmv"), folder, arguments)
}

pub fn run_program(program: impl AsRef<std::ffi::OsStr>, folder: &Path, arguments: &[&str]) -> Run {
    let output = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .env_remove("CLICOLOR_FORCE")
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stderr.contains("panicked") && !stderr.contains("internal error"), "{stderr}");
    Run { code: output.status.code().unwrap(), stdout, stderr }
}

/// Runs in the repository.
pub fn csmv(arguments: &[&str]) -> Run {
    run_in(Path::new(ROOT), arguments)
}

impl Run {
    pub fn results(&self) -> Vec<Value> {
        let document: Value = serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr));
        assert_eq!(document["format"], 1);
        document["results"].as_array().unwrap().clone()
    }

    pub fn result(&self) -> Value {
        self.results().remove(0)
    }

    pub fn property(&self, name: &str) -> Value {
        let result = self.result();
        result["properties"]
            .as_array()
            .unwrap()
            .iter()
            .find(|property| property["name"] == name)
            .unwrap_or_else(|| panic!("{result}"))
            .clone()
    }

    /// A letter for each property: `h`olds, `f`ails or `u`nknown.
    pub fn verdicts(&self) -> String {
        let result = self.result();
        assert!(result["error"].is_null(), "{}", self.stderr);
        result["properties"]
            .as_array()
            .unwrap()
            .iter()
            .map(|property| &property["verdict"].as_str().unwrap()[..1])
            .collect()
    }

    #[track_caller]
    pub fn assert_refused(&self, phrases: &[&str]) {
        assert_eq!(self.code, 2, "{}{}", self.stdout, self.stderr);
        assert!(!self.stdout.contains("holds "), "{}", self.stdout);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no `{phrase}` in:\n{}", self.stderr);
        }
    }
}

pub struct Workspace(tempfile::TempDir);

impl Workspace {
    pub fn new() -> Workspace {
        Workspace(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Workspace {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        run_in(self.path(), arguments)
    }
}

/// Checks one file, with JSON output.
pub fn check(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Workspace::new()
        .with(name, content)
        .run(&[&["check", name, "--format", "json"], flags].concat())
}

/// Checks the children of a `<cxl>` element, which start on line 2.
pub fn check_cxl(body: &str, flags: &[&str]) -> Run {
    check("m.cxl", format!("<cxl version=\"1\">\n{body}\n</cxl>"), flags)
}

pub fn repository_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// A machine that flips between `Off` and `On`, where it emits `on`.
pub const BLINKER: &str = r#"<machine name="M"><node name="Off"/><node name="On" out="on"/><edge from="Off" to="On"/><edge from="On" to="Off"/></machine>"#;
