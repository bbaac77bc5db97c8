//! Checks the direction of the imports in `src/`.
//!
//! 1. A top-level folder imports only from folders that come before it in [`LAYERS`].
//! 2. Files and folders with the same parent do not import each other, directly or in a longer
//!    cycle, unless they are listed in [`RECURSIVE_GROUPS`]. A listed group must still be a cycle.
//!
//! An import is a `use` or a qualified path anywhere in the code, macro arguments included. A name
//! that is reached through a `use` in a parent's `mod.rs` counts as an import of the module that it
//! comes from. Items under `#[cfg(test)]` or `#[test]` are skipped, and with them whole modules such
//! as `crosscheck` and each `tests.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pest::Parser;
use pest::iterators::Pairs;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

const LAYERS: [&str; 16] = [
    "base", "model", "lang", "import", "system", "engine", "simulate", "solve", "export", "check",
    "report", "job", "lsp", "studio", "api", "cli",
];

/// An engine knows no file format, so these two may not import the readers that come before them.
const FORMAT_FREE: [&str; 2] = ["system", "engine"];
const READERS: [&str; 2] = ["lang", "import"];

/// Siblings that may import each other because together they are one recursive definition.
struct RecursiveGroup {
    folder: &'static str,
    members: &'static [&'static str],
    reason: &'static str,
}

const RECURSIVE_GROUPS: &[RecursiveGroup] = &[
    RecursiveGroup {
        folder: "engine/fixpoint",
        members: &["formula_dag", "path_formula"],
        reason: "In CTL*, state formulas hold path formulas, which hold state formulas.",
    },
    RecursiveGroup {
        folder: "lang/cxl",
        members: &["code", "containers", "functions", "places", "statements", "types"],
        reason: "An expression holds indices and types and calls functions, all of which hold expressions.",
    },
];

#[test]
fn imports_run_one_way() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let modules = load(&|file| std::fs::read_to_string(src.join(file)).ok());
    let violations = violations(&modules, RECURSIVE_GROUPS);
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
    for layer in LAYERS {
        assert!(modules.contains_key(&vec![layer.to_owned()]), "src/{layer} does not exist");
    }
}

/// Splits Rust into token trees, which is all the syntax that finding paths needs.
#[derive(pest_derive::Parser)]
#[grammar_inline = r##"
file = _{ SOI ~ token* ~ EOI }
token = _{ literal | word | braces | brackets | parentheses | punctuation }
braces = { "{" ~ token* ~ "}" }
brackets = { "[" ~ token* ~ "]" }
parentheses = { "(" ~ token* ~ ")" }
word = @{ (ASCII_ALPHANUMERIC | "_")+ }
punctuation = @{ "::" | !("{" | "}" | "[" | "]" | "(" | ")") ~ ANY }
literal = @{ raw_string | string | character }
raw_string = _{ ("b" | "c")? ~ "r" ~ PUSH("#"*) ~ "\"" ~ (!("\"" ~ PEEK) ~ ANY)* ~ "\"" ~ POP }
string = _{ "\"" ~ ("\\" ~ ANY | !"\"" ~ ANY)* ~ "\"" }
character = _{ "'" ~ ("\\" ~ ANY ~ (!"'" ~ ANY)* | ANY) ~ "'" }
block_comment = _{ "/*" ~ (block_comment | !"*/" ~ ANY)* ~ "*/" }
COMMENT = _{ "//" ~ (!"\n" ~ ANY)* | block_comment }
WHITESPACE = _{ " " | "\t" | "\r" | "\n" }
"##]
struct Lexer;

struct Token<'a> {
    rule: Rule,
    /// For a group in brackets of any kind, this is all of its text.
    text: &'a str,
    children: Vec<Token<'a>>,
}

fn token_trees(pairs: Pairs<'_, Rule>) -> Vec<Token<'_>> {
    pairs
        .map(|pair| Token {
            rule: pair.as_rule(),
            text: pair.as_str(),
            children: token_trees(pair.into_inner()),
        })
        .collect()
}

/// The segments of a path. A module is identified by its path from the crate's root.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// Relative to `src/`.
    file: String,
    /// Every path that the module mentions, as it is written.
    paths: BTreeSet<Segments>,
    /// The names that `use` brings into scope, with what each stands for.
    aliases: BTreeMap<String, Segments>,
    /// The paths that are imported with `::*`.
    globs: Vec<Segments>,
    /// The names of its items.
    items: BTreeSet<String>,
}

type Modules = BTreeMap<Segments, Module>;

/// Gives the text of a file, by its path relative to `src/`.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

const ITEM_KEYWORDS: [&str; 7] = ["fn", "struct", "enum", "trait", "type", "const", "static"];

/// Follows the `mod` declarations from `lib.rs`, as the compiler does.
fn load(read: ReadFile<'_>) -> Modules {
    let mut modules = Modules::new();
    load_file(&[], read, &mut modules);
    modules
}

fn load_file(name: &[String], read: ReadFile<'_>, modules: &mut Modules) {
    let stem = if name.is_empty() { "lib".to_owned() } else { name.join("/") };
    let (file, text) = [format!("{stem}.rs"), format!("{stem}/mod.rs")]
        .into_iter()
        .find_map(|file| read(&file).map(|text| (file, text)))
        .unwrap_or_else(|| panic!("the module {stem} has no file"));
    let pairs = Lexer::parse(Rule::file, &text).unwrap_or_else(|error| panic!("{file}: {error}"));
    let mut module = Module { file, ..Module::default() };
    scan(&token_trees(pairs), name, &mut module, read, modules);
    modules.insert(name.to_vec(), module);
}

/// Adds what `tokens` mention to `module`, and the modules that they declare to `modules`.
fn scan(
    mut tokens: &[Token<'_>],
    name: &[String],
    module: &mut Module,
    read: ReadFile<'_>,
    modules: &mut Modules,
) {
    while let [first, rest @ ..] = tokens {
        tokens = match (first.text, rest) {
            ("#", [attribute, item @ ..]) if is_test_only(attribute) => skip_item(item),
            ("mod", [child, body, after @ ..]) => {
                let child_name = [name, &[child.text.to_owned()]].concat();
                if body.rule == Rule::braces {
                    let mut inline = Module { file: module.file.clone(), ..Module::default() };
                    scan(&body.children, &child_name, &mut inline, read, modules);
                    modules.insert(child_name, inline);
                } else {
                    load_file(&child_name, read, modules);
                }
                after
            }
            ("use", [next, ..]) if next.text != "<" => {
                let end = rest.iter().position(|token| token.text == ";").unwrap_or(rest.len());
                scan_use_tree(&rest[..end], Vec::new(), module);
                &rest[end..]
            }
            (_, [separator, ..]) if first.rule == Rule::word && separator.text == "::" => {
                let (mut path, mut after) = (vec![first.text.to_owned()], rest);
                while let [Token { text: "::", .. }, segment, further @ ..] = after
                    && segment.rule == Rule::word
                {
                    path.push(segment.text.to_owned());
                    after = further;
                }
                module.paths.insert(path);
                after
            }
            (keyword, [item, ..]) if ITEM_KEYWORDS.contains(&keyword) => {
                module.items.insert(item.text.to_owned());
                rest
            }
            _ => {
                scan(&first.children, name, module, read, modules);
                rest
            }
        };
    }
}

fn is_test_only(attribute: &Token<'_>) -> bool {
    let text: String = attribute.text.split_whitespace().collect();
    text == "[test]" || text == "[cfg(test)]" || text.starts_with("[cfg(all(test,")
}

/// What follows the item, statement, field, variant or match arm that `tokens` start with.
fn skip_item<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    // After one of these words, a comma separates generic parameters and does not end the item.
    let starts_an_item = |text| ITEM_KEYWORDS.contains(&text) || ["impl", "let"].contains(&text);
    let mut is_item = false;
    let end = tokens.iter().position(|token| {
        is_item |= starts_an_item(token.text);
        token.rule == Rule::braces || token.text == ";" || token.text == "," && !is_item
    });
    &tokens[end.map_or(tokens.len(), |end| end + 1)..]
}

/// Expands a tree such as `a::{self, b as c, d::*}`, which stands under `path`.
fn scan_use_tree(tokens: &[Token<'_>], mut path: Segments, module: &mut Module) {
    let mut rest = tokens;
    while let [token, after @ ..] = rest
        && token.text != "as"
    {
        if token.rule == Rule::braces {
            for branch in token.children.split(|token| token.text == ",") {
                scan_use_tree(branch, path.clone(), module);
            }
            return;
        } else if token.text == "*" {
            module.paths.insert(path.clone());
            module.globs.push(path);
            return;
        } else if token.rule == Rule::word && (token.text != "self" || path.is_empty()) {
            path.push(token.text.to_owned());
        }
        rest = after;
    }
    if !tokens.is_empty() {
        let alias = rest.get(1).map(|alias| alias.text.to_owned()).or(path.last().cloned());
        module.aliases.extend(alias.map(|alias| (alias, path.clone())));
        module.paths.insert(path);
    }
}

/// Aliases are followed only this far, since `use a::a` seems to refer to itself.
const MOST_ALIASES: usize = 8;

/// Follows `path` from `scope` until it enters a module that is neither `importer` nor one of its
/// ancestors. It returns `None` for a path that never does, such as one into another crate.
fn resolve(
    modules: &Modules,
    importer: &[String],
    scope: &[String],
    path: &[String],
    aliases_left: usize,
) -> Option<Segments> {
    if !importer.starts_with(scope) {
        return Some(scope.to_vec());
    }
    let (segment, rest) = path.split_first()?;
    let child = [scope, std::slice::from_ref(segment)].concat();
    let next_scope = match segment.as_str() {
        "crate" => &[],
        "self" => scope,
        "super" => scope.split_last()?.1,
        _ if modules.contains_key(&child) => &child,
        _ => {
            let (module, aliases_left) = (&modules[scope], aliases_left.checked_sub(1)?);
            let follow = |path: &[String]| resolve(modules, importer, scope, path, aliases_left);
            if let Some(target) = module.aliases.get(segment) {
                return follow(&[target, rest].concat());
            }
            let has_name = |source: &Segments| {
                modules[source].items.contains(segment)
                    || modules[source].aliases.contains_key(segment)
            };
            // The name may be in a sibling that a glob names, or in an ancestor that one does.
            return module.globs.iter().find_map(|glob| match follow(glob) {
                Some(source) => Some(source).filter(has_name),
                None if ["super", "crate"].contains(&glob[0].as_str()) => {
                    follow(&[glob, path].concat())
                }
                None => None,
            });
        }
    };
    resolve(modules, importer, next_scope, rest, aliases_left)
}

/// That one file or folder imports a sibling.
struct Import<'a> {
    /// The parent of both, relative to `src/`.
    folder: String,
    from: &'a str,
    to: String,
    /// The file and the path that it mentions.
    evidence: String,
}

fn imports(modules: &Modules) -> Vec<Import<'_>> {
    let mut imports = Vec::new();
    for (name, module) in modules {
        for path in &module.paths {
            let Some(mut target) = resolve(modules, name, name, path, MOST_ALIASES) else {
                continue;
            };
            let to = target.pop().expect("the root is an ancestor of every module");
            // If there is no such segment, a parent uses its child.
            if let Some(from) = name.get(target.len()) {
                let evidence = format!("src/{} imports `{}`", module.file, path.join("::"));
                imports.push(Import { folder: target.join("/"), from, to, evidence });
            }
        }
    }
    imports
}

fn violations(modules: &Modules, allowed: &[RecursiveGroup]) -> Vec<String> {
    let imports = imports(modules);
    [layer_violations(modules, &imports), cycle_violations(&imports, allowed)].concat()
}

fn layer_violations(modules: &Modules, imports: &[Import<'_>]) -> Vec<String> {
    let rank = |folder: &str| LAYERS.iter().position(|&layer| layer == folder);
    let mut violations: Vec<String> = modules
        .keys()
        .filter(|name| name.len() == 1 && rank(&name[0]).is_none())
        .map(|name| format!("src/{} has no place in LAYERS", name[0]))
        .collect();
    for Import { from, to, evidence, .. } in
        imports.iter().filter(|import| import.folder.is_empty())
    {
        if rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to) {
            violations.push(format!("{evidence}, but `{to}` comes after `{from}`"));
        } else if FORMAT_FREE.contains(from) && READERS.contains(&to.as_str()) {
            violations.push(format!("{evidence}, but `{from}` must know no file format"));
        }
    }
    violations
}

/// A cycle among top-level folders is left out, because it also breaks the order of the layers.
fn cycle_violations(imports: &[Import<'_>], allowed: &[RecursiveGroup]) -> Vec<String> {
    let edges = imports.iter().filter(|import| !import.folder.is_empty()).map(|import| {
        let folder = import.folder.as_str();
        (((folder, import.from), (folder, import.to.as_str())), &import.evidence)
    });
    let evidence_by_edge: BTreeMap<_, _> = edges.collect();
    let graph: DiGraphMap<(&str, &str), ()> = evidence_by_edge.keys().copied().collect();
    let mut violations = Vec::new();
    let mut unused: Vec<&RecursiveGroup> = allowed.iter().collect();
    for mut cycle in tarjan_scc(&graph).into_iter().filter(|component| component.len() > 1) {
        cycle.sort();
        let folder = cycle[0].0;
        let members: Vec<&str> = cycle.iter().map(|&(_, member)| member).collect();
        let is_this_cycle = |group: &RecursiveGroup| {
            group.folder == folder && members.iter().all(|member| group.members.contains(member))
        };
        unused.retain(|group| !is_this_cycle(group));
        if !allowed.iter().any(is_this_cycle) {
            let evidence: String = evidence_by_edge
                .iter()
                .filter(|((from, to), _)| cycle.contains(from) && cycle.contains(to))
                .map(|(_, evidence)| format!("\n  {evidence}"))
                .collect();
            let members = members.join(", ");
            violations.push(format!("in src/{folder}, {members} import each other:{evidence}"));
        }
    }
    for RecursiveGroup { folder, members, reason } in unused {
        let members = members.join(", ");
        violations.push(format!(
            "in src/{folder}, {members} do not import each other; remove their group ({reason})"
        ));
    }
    violations
}

/// The checker itself, on made-up trees.
mod checker {
    use super::*;

    fn check_allowing(files: &[(&str, &str)], allowed: &[RecursiveGroup]) -> Vec<String> {
        let files = BTreeMap::from_iter(files.iter().copied());
        violations(&load(&|file| files.get(file).map(ToString::to_string)), allowed)
    }

    /// `base` has the given code. `cli` comes after it, and imports it.
    fn check_base(code: &str) -> Vec<String> {
        let files = [
            ("lib.rs", "mod base; mod cli; pub use cli::main;"),
            ("base/mod.rs", code),
            ("cli.rs", "use crate::base::Span; pub fn main() {}"),
        ];
        check_allowing(&files, &[])
    }

    /// `model` has the given `mod.rs` and three files, of which `a` imports `b`.
    fn check_siblings(parent: &str, b: &str, c: &str, allowed: &[RecursiveGroup]) -> Vec<String> {
        let files = [
            ("lib.rs", "mod model;"),
            ("model/mod.rs", &format!("mod a; mod b; mod c; {parent}")),
            ("model/a.rs", "use super::b::B; pub struct A;"),
            ("model/b/mod.rs", "mod inner; pub struct B;"),
            ("model/b/inner.rs", b),
            ("model/c.rs", c),
        ];
        check_allowing(&files, allowed)
    }

    #[test]
    fn an_import_of_a_later_layer_is_named_with_its_file() {
        assert_eq!(
            check_base("use crate::cli::Exit;"),
            ["src/base/mod.rs imports `crate::cli::Exit`, but `cli` comes after `base`"]
        );
    }

    #[test]
    fn an_import_is_found_however_it_is_written() {
        let spellings = [
            "use crate::{base::Span, cli::{self as front, Exit},};",
            "use super::cli::*;",
            "use crate::main;",
            "use crate as root; fn f() { root::cli::main() }",
            "use crate::*; fn f() { cli::main() }",
            r#"fn f() { println!("{}", crate::cli::NAME) }"#,
            "fn f<'a>(quote: &'a char) { g('\"', '\\'', '}'); crate::cli::main::<u8>() }",
            "mod inline { use super::super::cli; }",
            "#[cfg(not(test))] use crate::cli;",
            "#[cfg(test)] use std::fmt; use crate::cli;",
            "#[test] fn t() {} fn f(exit: crate::cli::Exit) {}",
            "enum E { #[cfg(test)] A(u8), B(crate::cli::Exit) }",
        ];
        for code in spellings {
            assert!(!check_base(code).is_empty(), "{code}");
        }
    }

    #[test]
    fn comments_strings_and_tests_import_nothing() {
        let harmless = [
            "// use crate::cli;\n/* /* nested */ crate::cli::main() */",
            r##"const A: &str = "\" crate::cli::main"; const B: &str = r#"" crate::cli::main"#;"##,
            "#[cfg(test)] mod tests { use crate::cli; }",
            "#[cfg(test)] mod tests;",
            "#[test] #[ignore] fn t() { crate::cli::main() }",
            "#[cfg(test)] pub fn f<A, B>(exit: crate::cli::Exit) {}",
            "use other_crate::cli::Exit; use simulate::simulate;",
        ];
        for code in harmless {
            assert_eq!(check_base(code), [""; 0], "{code}");
        }
    }

    #[test]
    fn a_folder_must_have_a_place_in_the_order() {
        let files = [("lib.rs", "mod extras; #[cfg(test)] mod crosscheck;"), ("extras/mod.rs", "")];
        assert_eq!(check_allowing(&files, &[]), ["src/extras has no place in LAYERS"]);
    }

    #[test]
    fn an_engine_may_not_import_a_reader_although_it_comes_earlier() {
        let files = [
            ("lib.rs", "mod lang; mod engine; mod check;"),
            ("lang.rs", ""),
            ("engine.rs", "use crate::lang::Tree;"),
            ("check.rs", "use crate::lang::Tree;"),
        ];
        assert_eq!(
            check_allowing(&files, &[]),
            ["src/engine.rs imports `crate::lang::Tree`, but `engine` must know no file format"]
        );
    }

    #[test]
    fn a_cycle_is_named_with_an_import_for_each_edge() {
        let expected = "in src/model, a, b, c import each other:
  src/model/a.rs imports `super::b::B`
  src/model/b/inner.rs imports `crate::model::c::C`
  src/model/c.rs imports `super::a::A`";
        let b = "use crate::model::c::C;";
        assert_eq!(check_siblings("", b, "use super::a::A;", &[]), [expected]);
        assert_eq!(check_siblings("", b, "", &[]), [""; 0]);
    }

    #[test]
    fn a_cycle_is_found_through_the_re_exports_of_a_parent() {
        let b = "use crate::model::A;";
        for parent in ["pub use a::A;", "use self::a::{Other as A};", "pub use c::*; pub use a::*;"]
        {
            assert_eq!(check_siblings(parent, b, "", &[]).len(), 1, "{parent}");
        }
        for parent in ["pub struct A(a::A);", "pub use c::A;"] {
            assert_eq!(check_siblings(parent, b, "", &[]), [""; 0], "{parent}");
        }
    }

    #[test]
    fn a_listed_group_excuses_only_its_members() {
        let allowed =
            [RecursiveGroup { folder: "model", members: &["a", "b"], reason: "A has B." }];
        assert_eq!(check_siblings("", "use crate::model::a;", "", &allowed), [""; 0]);
        let with_c = check_siblings("", "use crate::model::{a, c};", "use super::a;", &allowed);
        assert!(with_c[0].starts_with("in src/model, a, b, c import each other"), "{with_c:?}");
    }

    #[test]
    fn a_listed_group_that_is_no_cycle_must_be_removed() {
        let allowed =
            [RecursiveGroup { folder: "model", members: &["a", "b"], reason: "A has B." }];
        assert_eq!(
            check_siblings("", "", "", &allowed),
            ["in src/model, a, b do not import each other; remove their group (A has B.)"]
        );
    }
}
