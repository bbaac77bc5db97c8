use serde_json::json;

use super::client::Editor;
use crate::support::Workspace;

pub const SHOP: &str = r#"<cxl><param name="N" value="2"/><enum name="Size" values="Small Large"/>
  <record name="Order"><field name="size" type="Size"/><field name="parts" type="set of Size"/></record>
  <template name="till" params="open speed">
    <machine name="Drawer"><node name="Shut" out="ready"/><edge from="Shut" to="Shut" guard="open * {speed > 0}"/></machine>
  </template>
  <instance template="till" name="Front"><bind name="open" value="1"/><bind name="speed" value="N"/></instance>
  <for var="i" from="0" to="N-1"><machine name="Clerk[i]">
    <var name="orders" type="queue[N] of Order"/>
    <node name="Idle"/><node name="At work" out="busy[i]"/>
    <edge name="take" from="Idle" to="At work" for="s in Size" do="Order next = {s, {}}; orders.push(next);"/>
  </machine></for>
  <property name="p">AG forall k in 0..N-1: (busy[k] -> AF Clerk[k].Idle)</property>
</cxl>"#;

/// What is offered when `old` has been replaced by `typed`, but for keywords and built-in functions
/// if anything else is.
fn offered(editor: &mut Editor, name: &str, text: &str, old: &str, typed: &str) -> String {
    assert!(text.contains(old), "{old}");
    let items = editor.at(name, &text.replacen(old, typed, 1), "completion", json!({})).unwrap();
    let items = items.as_array().unwrap();
    let has_names = items.iter().any(|item| item["detail"].is_string());
    let shown = items.iter().filter(|item| item["detail"].is_string() || !has_names);
    shown
        .map(|item| item.get("insertText").unwrap_or(&item["label"]).as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn xml_is_completed_by_its_place() {
    let mut editor = Editor::new(Workspace::new());
    for (old, typed, expected) in [
        (r#"<bind name="open""#, r#"<b‸<bind name="open""#, "param for if else bind"),
        (r#"<param name="N" value="2"/>"#, r#"<param name="N" ‸/>"#, "value description"),
        (r#"name="take""#, r#"fair="‸""#, "strong weak none"),
        (r#"to="At work""#, r#"to="‸""#, "'At work' Idle"),
        (
            r#"Shut" guard="open * {speed > 0}"/></machine>"#,
            "Shut\" guard=\"Drawer.‸\n</machine>",
            "Shut",
        ),
        (r#"template="till""#, r#"template="t‸""#, "till"),
        (r#"<bind name="speed""#, r#"<bind name="‸""#, "speed open"),
        ("queue[N] of Order", "queue[N] of ‸", "Order Size N"),
        (
            "open * {speed > 0}",
            "!(open + ‸",
            "speed open Drawer ready Clerk Front busy Order Large Small Size N",
        ),
        ("orders.push(next);", "ord‸", "next s i orders Clerk Front Order Large Small Size N"),
        ("orders.push(next);", "orders.‸", "len empty full contains push pop clear"),
        ("orders.push(next);", "if (orders[0].‸) {}", "size parts"),
        ("orders.push(next);", "next.parts.a‸", "len empty full contains add remove clear"),
        ("orders.push(next);", "next.size = Size.‸;", "Small Large"),
        ("Clerk[k].Idle)", "Clerk[k + 1].‸", "'At work' Idle orders take"),
        ("Clerk[k].Idle)", "{Clerk[k].orders[0].‸})", "size parts"),
        ("Clerk[k].Idle)", "Front.‸)", "Drawer ready"),
        ("Clerk[k].Idle)", "Clerk[‸", "k Clerk Front busy Order Large Small Size N"),
        ("</cxl>", "<!-- Front.‸ --></cxl>", ""),
        (r#"name="p""#, r#"name="‸""#, ""),
    ] {
        assert_eq!(offered(&mut editor, "shop.cxl", SHOP, old, typed), expected, "{typed}");
    }
}

pub const TEXT_SHOP: &str = "param N = 2
enum Size { Small, Large }
record Order { size: Size, parts: set of Size }
template till(open, speed) {
  machine Drawer {
    node Shut emits ready
    Shut -> Shut when open && speed > 0
  }
}
instance Front = till(open: 1, speed: N)
for i in 0..N-1 {
  machine Clerk[i] {
    var orders: queue[N] of Order
    node Idle
    node 'At work' emits busy[i]
    take: Idle -> 'At work' for s in Size do {
      Order next = {s, {}};
      orders.push(next);
    }
  }
}
property p: AG forall k in 0..N-1: (busy[k] -> AF Clerk[k].Idle)
";

#[test]
fn text_is_completed_by_its_place() {
    let mut editor = Editor::new(Workspace::new());
    for (old, typed, expected) in [
        ("node Idle", "node Idle\nIdle -> ‸", "'At work' Idle"),
        ("node Idle", "node Idle\nI‸", "'At work' Idle Order Size"),
        ("node Idle", "node ‸", ""),
        ("node Idle", "node Idle // Front.‸", ""),
        ("= till(open: 1, speed: N)", "= ‸", "till"),
        ("speed: N)", "‸)", "speed open"),
        ("of Order", "of O‸", "Order Size N"),
        (
            "open && speed > 0",
            "!(open || ‸",
            "speed open Drawer ready Clerk Front busy Order Large Small Size N",
        ),
        ("orders.push(next);", "ord‸", "next s i orders Clerk Front Order Large Small Size N"),
        ("orders.push(next);", "orders.‸", "len empty full contains push pop clear"),
        ("orders.push(next);", "if (next.‸", "size parts"),
        ("Clerk[k].Idle)", "Clerk[k].‸", "'At work' Idle orders take"),
        ("Clerk[k].Idle)", "Clerk[k].orders[0].s‸ == Small)", "size parts"),
    ] {
        assert_eq!(offered(&mut editor, "shop.csm", TEXT_SHOP, old, typed), expected, "{typed}");
    }
    for (typed, keyword) in
        [("ma‸", "machine"), ("node Idle em‸", "emits"), ("Idle -> Idle wh‸", "when")]
    {
        let items = editor
            .at("shop.csm", &TEXT_SHOP.replace("node Idle", typed), "completion", json!({}))
            .unwrap();
        assert!(items.as_array().unwrap().iter().any(|item| item["label"] == keyword), "{typed}");
    }
}
