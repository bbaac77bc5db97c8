use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::rename::FileChange;
use super::*;
use crate::base::Span;
use crate::base::disk::canonical;
use crate::lang::syntax::code::Number;
use crate::lang::{Content, Origin, Overrides, Unsaved, cxl};

/// A model of one file, which need not exist.
struct Model {
    path: PathBuf,
    text: String,
    table: Arc<SymbolTable>,
}

impl Models for Model {
    fn containing(&mut self, _: &Path) -> Result<Vec<Arc<SymbolTable>>, String> {
        Ok(vec![self.table.clone()])
    }

    fn with_changes(&mut self, main: &Path, changed: &Unsaved) -> Result<SymbolTable, String> {
        Ok(cxl::symbol_table(main, changed.clone().into()))
    }
}

impl Model {
    fn at(path: &Path, text: &str) -> Model {
        let path = canonical(path);
        let table = cxl::symbol_table(&path, Unsaved::from([(path.clone(), text.into())]).into());
        Model { path, text: text.to_owned(), table: Arc::new(table) }
    }

    fn new(text: &str) -> Model {
        Model::at(Path::new(if text.starts_with('<') { "m.cxl" } else { "m.csm" }), text)
    }

    fn rename(&mut self, offset: usize, new: &str) -> Result<FileChange, String> {
        let path = self.path.clone();
        Ok(rename(self, &path, offset, new)?.remove(&path).unwrap())
    }

    /// The whole network without its spans, or `None` if the text is no model.
    fn network(&self, text: &str, defines: Vec<(String, Number)>) -> Option<String> {
        let overrides = Overrides { defines, ..Overrides::default() };
        let reading = crate::import::read_from(Origin::Unsaved(&self.path, text), &overrides);
        let Content::Machines(network) = reading.content else { return None };
        let text = format!("{network:?}").replace('\'', "");
        Some(
            text.split("Span {")
                .map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))
                .collect(),
        )
    }

    /// Gives each symbol a new name, and compares the networks, also with each parameter changed.
    /// Returns how many there were.
    fn rename_all(&mut self) -> usize {
        let (table, mut names) = (self.table.clone(), Vec::new());
        let mut all = FileChange { before: self.text.clone(), replacements: Vec::new() };
        let mut settings = vec![[Vec::new(), Vec::new()]];
        let is_its_own = |symbol: &&Symbol| {
            symbol.occurrences.iter().all(|span| table.files.path(span.file) == Some(&self.path))
        };
        for symbol in table.symbols.iter().filter(is_its_own).collect::<Vec<_>>() {
            let new = format!("n{}_", 1000 + names.len());
            let change = self.rename(symbol.occurrences[0].start as usize, &new);
            let change = change
                .unwrap_or_else(|why| panic!("{}: {}: {why}", self.path.display(), symbol.name));
            all.replacements.extend(change.replacements);
            if let Some(Ok(value)) = symbol
                .summary()
                .strip_prefix(&format!("parameter {} = ", symbol.name))
                .map(str::parse::<i64>)
            {
                let other = |value| {
                    [&symbol.name, &new].map(|name| vec![(name.clone(), Number::Int(value))])
                };
                settings.extend([other(value + 1), other(value - 1)]);
            }
            names.push((new, &symbol.name));
        }
        all.replacements.sort_by_key(|replacement| replacement.range.start);
        let renamed = all.after();
        assert!(self.network(&self.text, Vec::new()).is_some(), "{}", self.path.display());
        for [before, after] in settings {
            let restored =
                |text: String| names.iter().fold(text, |text, (new, old)| text.replace(new, old));
            let (expected, actual) = (
                self.network(&self.text, before.clone()),
                self.network(&renamed, after).map(restored),
            );
            assert!(actual == expected, "{before:?}\n{renamed}\n{actual:?}\n{expected:?}");
        }
        names.len()
    }
}

/// In `marked`, the words that are followed by the same `§` and digit are all of one symbol.
#[track_caller]
fn assert_symbols(marked: &str) -> Model {
    let (mut text, mut groups) = (String::new(), BTreeMap::<_, BTreeSet<usize>>::new());
    for (number, piece) in marked.split('§').enumerate() {
        if number > 0 {
            let start = text.trim_end_matches(is_in_a_word).len();
            groups
                .entry((text[start..].to_owned(), piece.as_bytes()[0]))
                .or_default()
                .insert(start);
        }
        text += &piece[number.min(1)..];
    }
    let model = Model::new(&text);
    for ((word, _), starts) in groups {
        let place = model.table.place(&model.path, *starts.first().unwrap()).unwrap();
        let (_, symbol) = model.table.at(place).unwrap_or_else(|| panic!("no symbol for `{word}`"));
        let own = symbol.occurrences.iter().filter(|span| span.file == place.file);
        let found: BTreeSet<usize> = own.map(|span| span.start as usize).collect();
        let lines: Vec<_> =
            found.symmetric_difference(&starts).map(|&at| text[at..].lines().next()).collect();
        assert!(lines.is_empty(), "`{word}` differs at {lines:?}");
    }
    model
}

/// The text after the name before `|` has become `new`.
fn renamed(marked: &str, new: &str) -> Result<String, String> {
    let mut model = Model::new(&marked.replacen('|', "", 1));
    model.rename(marked.find('|').unwrap(), new).map(|change| change.after())
}

#[track_caller]
fn assert_refused(marked: &str, new: &str, reason: &str) {
    let refusal = renamed(marked, new).unwrap_err();
    assert!(refusal.contains(reason), "{refusal}");
}

#[test]
fn renaming_every_symbol_of_the_examples_leaves_the_same_networks() {
    let files =
        walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).max_depth(1);
    let mut symbols = 0;
    for file in files.into_iter().flatten() {
        if matches!(crate::import::extension(file.path()).as_str(), "cxl" | "csm") {
            symbols +=
                Model::at(file.path(), &std::fs::read_to_string(file.path()).unwrap()).rename_all();
        }
    }
    assert!(symbols > 300, "{symbols}");
}

#[test]
fn names_pass_through_templates_and_instances() {
    let mut model = assert_symbols(
        r#"<cxl><param name="N§1" value="2"/><input name="go§1"/><var name="total§1" type="0..9"/>
        <template name="cell§1" params="start§1 done§1 size§1 sum§1">
          <machine name="M§1" initial="Idle§1">
            <var name="n§1" type="0..size§1"/>
            <node name="Idle§1" out="ready§1"/><node name="Busy§1" out="done§1[size§1 - 1]"/>
            <edge name="run§1" from="Idle§1" to="Busy§1" guard="start§1 * {n§1 &lt; size§1}" do="n§1++; sum§1 = 1;"/>
          </machine>
          <property name="ends§1" formula="AG (M§1.Busy§1 -> !ready§1)"/>
        </template>
        <for var="i§1" from="0" to="N§1 - 1">
          <instance template="cell§1" name="C§1[i§1]">
            <bind name="start§1" value="go§1 * !M§2.Idle§2"/><bind name="done§1" value="over§1[i§1]"/>
            <bind name="size§1" value="N§1"/><bind name="sum§1" value="total§1"/>
          </instance>
        </for>
        <machine name="M§2"><node name="Idle§2" out="ready§2"/>
          <edge from="Idle§2" to="Idle§2" guard="over§1[0][1] * C§1[0].ready§1 * 'C§1[1].M§1.Busy§1' * {C§1[0].M§1.n§1 > 0}"/>
        </machine>
        <phase name="cells§1" machines="C§1[*]"/><phase name="all" machines="cells§1 M§2"/>
        <exclusive name="one" signals="over§1[*][1] ready§2"/>
        <measure name="often" rate="C§1[0].M§1.run§1"/>
        <property formula="AG forall i§2 in 0..N§1 - 1: exists n§2 in C§1[i§2].M§1: C§1[i§2].M§1.n§2 + stuck(M§2)"/>
        <property formula="nu Z§1: ready§2 from M§2 * AX@M§2 Z§1 * forall s§1 where ready§2: at s§1: EF in s§1"/>
        </cxl>"#,
    );
    assert_eq!(model.rename_all(), 29);
}

#[test]
fn names_in_code_follow_its_scopes_and_types() {
    let mut model = assert_symbols(
        r#"<cxl><param name="K§1" value="2"/><type name="Seq§1" is="0..K§1"/>
        <enum name="Colour§1" values="Red§1 Off§1"/><enum name="Mode§1" values="On§1, Off§2"/>
        <record name="Frame§1"><field name="len§1" type="Seq§1"/><field name="colour§1" type="Colour§1"/></record>
        <var name="q§1" type="queue[K§1] of Frame§1"/><var name="x§1" type="Seq§1"/>
        <var name="seen§1" type="array[Mode§1] of bool"/>
        <function>Seq§1 next§1(Seq§1 x§2) { return (x§2 + 1) % K§1; }</function>
        <machine name="M§1">
          <var name="x§3" type="Mode§1" init="Off§2"/>
          <enum name="Own§1" values="Red§2"/><var name="own§1" type="Own§1" init="Red§2"/>
          <function name="flip§1" params="int by§1" returns="int">return 1 - by§1;</function>
          <node name="A" out="x§4"/>
          <edge from="A" to="A" for="c§1 in Colour§1" where="{c§1 != Off§1}" guard="x§4 * {q§1.len &lt; K§1}"><do>
            // x and len
            q§1.push(Frame§1 { len§1: next§1(0), colour§1: c§1 });
            { int x§5 = flip§1(q§1[0].len§1); seen§1[On§1] = x§5 > 0; }
            switch (x§3) { case Off§2: x§3 = Mode§1.On§1; break; default: x§3 = (Mode§1) 1; }
          </do></edge>
        </machine>
        <if test="Mode§1.Off§2 == 1 || Red§1"><property formula="AG forall m§1 in Mode§1: {M§1.x§3 == m§1 || x§1 >= 0}"/></if>
        </cxl>"#,
    );
    assert_eq!(model.rename_all(), 28);
}

#[test]
fn the_text_form_has_the_same_symbols() {
    let mut model = assert_symbols(
        "system 'shop' interleaved
        param N§1 = 2
        enum Size§1 { Small§1, Large§1 }
        record Order§1 { size§1: Size§1, count§1: 0..N§1 }
        input wish§1: Order§1
        input open§1, rush§1
        for i§1 in 0..N§1-1 { chan orders§1[i§1](Order§1, bool) }
        template clerk§1(line§1, Kind§1) {
          machine Desk§1 {
            var last§1, spare: Kind§1
            node Idle§1; node Busy§1 emits ready§1 // Idle
            take§1: Idle§1 -> Busy§1 receive line§1(order§1, _) when order§1.count§1 > 0 do { last§1 = order§1.size§1; }
            Busy§1 -> Idle§1 when !rush§1 /* last */ && last§1 == Small§1
          }
        }
        instance Front§1 = clerk§1(line§1: orders§1[0], Kind§1: Size§1)
        machine Guest§1 {
          node 'At door'
          'At door' -> 'At door' for k§1 in 0..N§1-1 when open§1 && Front§1.ready§1 + rush§1 == 1 send orders§1[k§1](wish§1, wish§1.size§1 == Large§1)
        }
        property served§1: G (Front§1.Desk§1.take§1 -> F Front§1.Desk§1.last§1 == Size§1.Large§1)",
    );
    assert_eq!(model.rename_all(), 28);
}

#[test]
fn clocks_and_response_times_are_symbols() {
    let mut model = assert_symbols(
        "param K§1 = 3
        clock x§1
        machine M§1 {
          clock x§2
          node Wait§1 invariant x§2 <= K§1
          node Done§1 emits done§1
          Wait§1 -> Done§1 when x§2 >= 1 do { x§2 = 0; }
        }
        property AG (x§1 > K§1 && M§1.x§2 > 0 -> done§1)
        compute worst§1: max M§1.Wait§1 to done§1",
    );
    let kinds = model.table.symbols.iter().map(|symbol| symbol.kind.name());
    assert_eq!(
        Vec::from_iter(kinds).join(" "),
        "parameter clock machine clock node node signal property"
    );
    assert_eq!(model.rename_all(), 8);
}

#[test]
fn parts_that_the_parameters_switch_off_are_covered() {
    let mut model = assert_symbols(
        r#"<cxl><param name="BUG§1" value="0"/><param name="K§1" value="1"/><var name="x§1" type="0..3"/>
        <template name="spare§1" params="out§1 n§1">
          <machine name="S§1"><for var="i§1" from="1" to="n§1"><node name="At§1[i§1]" out="out§1[i§1]"/>
            <edge from="At§1[i§1]" to="At§1[1]" guard="on§1[0] * {x§1 > n§1}"/></for></machine>
        </template>
        <machine name="M§1">
          <if test="BUG§1 &amp;&amp; K§1"><var name="x§1" type="0..1"/><param name="P§1" value="1"/></if>
          <else><param name="P§1" value="2"/></else>
          <node name="A§1" out="on§1[0] on§1[BUG§1]"/>
          <edge from="A§1" to="A§1" guard="{x§1 &lt; P§1}"/>
          <for var="i§2" from="1" to="BUG§1"><edge from="A§1" to="A§1" guard="on§1[i§2]"/></for>
          <edge from="A§1" to="A§1" for="k§1 in 1..BUG§1" do="x§1 = k§1;"/>
          <edge from="A§1" to="A§1" where="{BUG§1 > 0}" do="x§1 = K§1;"/>
        </machine>
        <property formula="AG forall j§1 in 1..BUG§1: on§1[j§1] * M§1.A§1"/>
        </cxl>"#,
    );
    assert_eq!(model.rename_all(), 16);
}

#[test]
fn a_model_with_errors_still_has_symbols() {
    let model = assert_symbols(
        r#"<cxl><include href="missing.cxl"/><param name="N§1" value="oops"/><var name="v§1" type="Nothing"/>
        <for var="i§1" from="0" to="N§1"><machine name="M§1[i§1]">
          <node name="A§1" out="on§1[i§1]"/>
          <edge from="A§1" to="B" guard="M§1[7].A§1 * M§1[0].C * unknown * on§1[9]" do="lost[v§1] = f(v§1 + i§1);"/>
          <edge from="A" to="
          <edge from="A" to="A">
          <edge from="A§1" to="A§1"/>
        </machine></for>"#,
    );
    assert!(model.table.syntax_error.is_some() && model.table.errors.len() == 3);
}

const TWO_MACHINES: &str = r#"<cxl><param name="N" value="1"/><var name="shared" type="0..3"/>
  <function>int twice(int n) { int m = 2; return min(n * m, 3); }</function>
  <machine name="P"><var name="own" type="0..3"/>
    <node name="Idle" out="idle"/><node name="Busy" out="busy"/>
    <edge from="Idle" to="Busy" guard='busy + Q.Idle' do="own = abs(twice(shared));"/>
  </machine>
  <machine name="Q"><node name="Idle"/><node name="Busy"/><node name="Spare"/></machine>
  <property name="p" formula="AG (idle -> F P.Busy)"/></cxl>"#;

fn two_machines(place: &str) -> String {
    TWO_MACHINES.replacen(&place.replace('|', ""), place, 1)
}

#[test]
fn a_name_that_would_collide_or_be_captured_is_refused() {
    for (place, new, reason) in [
        ("out=\"idle|", "busy", "`busy` would collide with the signal in line 4 of m.cxl"),
        ("name=\"Idle|", "Busy", "collide with the node"),
        ("name=\"own|", "shared", "collide with the variable in line 1"),
        ("name=\"shared|", "own", "collide with the variable in line 3"),
        ("int m|", "n", "collide with the local"),
        ("name=\"shared|", "N", "already a parameter"),
        ("int twice|", "min", "would cause an error in line 2"),
        ("int twice|", "abs", "a name would mean something else"),
        ("name=\"N|", "two words", "must be one word"),
        ("name=\"p|", "no-deadlock", "already a property"),
        ("name=\"P|", "a.b", "no dot"),
        ("<machine|", "x", "no name here"),
    ] {
        assert_refused(&two_machines(place), new, reason);
    }
}

#[test]
fn a_new_name_is_quoted_where_it_must_be() {
    let text = renamed(&two_machines("Q.Idle|"), "a & b").unwrap();
    assert!(
        text.contains(r#"guard='busy + Q.&apos;a &amp; b&apos;'"#)
            && text.contains(r#"<node name="a &amp; b"/>"#),
        "{text}"
    );
    let back = text.replace("name=\"a &amp; b", "name=\"a &amp; b|");
    assert_refused(&back, "Idle", "put together from parts");
    let text = renamed(&two_machines("out=\"idle|"), "deadlock").unwrap();
    assert!(text.contains("AG ('deadlock' -> F"), "{text}");
    assert_eq!(renamed(&text.replace("('deadlock", "('deadlock|"), "idle").unwrap(), TWO_MACHINES);
}

#[test]
fn a_name_that_is_computed_or_not_understood_is_refused() {
    let with =
        |place: &str, part: &str| two_machines(place).replace("</cxl>", &format!("{part}</cxl>"));
    let matched = r#"<property formula="AG forall n in P: P.n -> Q.n"/>"#;
    assert_refused(&with("name=\"Busy|", matched), "Spare", "the quantifier in line 8");
    assert!(renamed(&with("name=\"Spare|", matched), "Extra").is_ok());
    assert_refused(
        &with("out=\"idle|", r#"<fair guard="idle +"/>"#),
        "free",
        "not known what `idle` means in line 8",
    );
    assert!(renamed(&with("out=\"busy|", r#"<fair guard="idle +"/>"#), "taken").is_ok());
    assert_refused(&with("out=\"idle|", "<fair"), "free", "syntax error");
    let entity = format!(
        "<!DOCTYPE cxl [<!ENTITY e \"idle\">]>{}",
        with("out=\"idle|", r#"<fair guard="&e;"/>"#)
    );
    assert_refused(&entity, "free", "is computed");
    let library = r#"<include href="std:timer"/><instance template="timer|" name="T"/>"#;
    assert_refused(
        &TWO_MACHINES.replace("</cxl>", &format!("{library}</cxl>")),
        "clock",
        "the library `std:timer`",
    );
}

#[test]
fn only_what_is_in_scope_is_visible() {
    let model = Model::new(TWO_MACHINES);
    let visible = |after: &str| {
        let place: Span = model
            .table
            .place(&model.path, TWO_MACHINES.find(after).unwrap() + after.len())
            .unwrap();
        model
            .table
            .visible(place)
            .iter()
            .map(|symbol| symbol.name.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(visible("return "), "m n P Q busy idle shared twice N");
    assert_eq!(visible("own = "), "Busy Idle own P Q busy idle shared twice N");
    assert_eq!(visible("AG "), "P Q busy idle shared twice N");
}
