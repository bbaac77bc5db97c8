//! Writes a model as flat CXL: no parameter, loop, template or include is left.

use std::borrow::Cow;
use std::fmt::Write;

use super::items::fairness_word;
use crate::lang::xml::escaped;
use crate::model::{
    Atom, EdgeFairness, Fairness, Formula, Machine, Member, NO_DEADLOCK, Network, Operator,
    Property, Verdict, quote_if_needed, signals_in,
};

/// An attribute that is `None` is left at its default.
pub fn tag(name: &str, attributes: &[(&str, Option<&str>)], end: &str) -> String {
    let mut text = format!("<{name}");
    for (key, value) in attributes {
        value.inspect(|value| _ = write!(text, " {key}=\"{}\"", escaped(value)));
    }
    text + end + "\n"
}

/// `name` as it is written in a declaration, where only brackets, a leading dot and outer spaces can
/// make quotes necessary.
pub fn declared(name: &str) -> Cow<'_, str> {
    if name.contains(['[', ']']) || name.starts_with(['.', ' ']) || name.ends_with(' ') {
        quote_if_needed(name)
    } else {
        Cow::Borrowed(name)
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| quote_if_needed(name)).collect::<Vec<_>>().join(" ")
}

/// The elements that go before the machines and after them, in a project whose root has `fairness`.
pub fn statements(model: &Network, fairness: Fairness) -> [Vec<String>; 2] {
    let mut lines: Vec<String> = model
        .inputs()
        .map(|id| tag("input", &[("name", Some(&declared(&model.signals[id].name)))], "/>"))
        .collect();
    lines.extend(
        model.assumptions.iter().map(|assumption| {
            tag("assume", &[("guard", Some(&model.text(&assumption.guard)))], "/>")
        }),
    );
    let before = std::mem::take(&mut lines);
    for constraint in &model.constraints {
        let condition = (constraint.condition != Formula::constant(true))
            .then(|| model.text(&constraint.condition));
        lines.push(tag(
            "fair",
            &[("guard", Some(&model.text(&constraint.guard))), ("if", condition.as_deref())],
            "/>",
        ));
    }
    if model.properties.first().is_none_or(|first| first.name != NO_DEADLOCK) {
        lines.push(tag("deadlock", &[("check", Some("false"))], "/>"));
    }
    lines.extend(model.properties.iter().map(|property| property_tag(model, property, fairness)));
    for distance in &model.distances {
        let [from, to] = distance.ends.each_ref().map(|end| model.text(end));
        let (name, kind) =
            (declared(&distance.name), if distance.is_longest { "max" } else { "min" });
        lines.push(tag(
            "compute",
            &[("name", Some(&name)), (kind, Some(&from)), ("to", Some(&to))],
            "/>",
        ));
    }
    for phase in &model.phases {
        let name = |member: &Member| match *member {
            Member::Machine(id) => &model.machines[id].name,
            Member::Phase(position) => &model.phases[position].name,
        };
        let assumed = phase.assumption.as_ref().map(|assumption| model.text(&assumption.guard));
        let members = listed(phase.members.iter().map(name));
        lines.push(tag(
            "phase",
            &[
                ("name", Some(&declared(&phase.name))),
                ("machines", Some(&members)),
                ("assume", assumed.as_deref()),
            ],
            "/>",
        ));
    }
    [before, lines]
}

pub fn write(model: &Network) -> String {
    let fairness = model.properties.first().map_or(Fairness::Strong, |first| first.fairness);
    let [before, after] = statements(model, fairness);
    let lines = [
        before,
        model.machines.iter().map(|machine| machine_tags(model, machine)).collect(),
        after,
    ]
    .concat();
    let root = tag(
        "cxl",
        &[
            ("version", Some("1")),
            ("name", Some(&model.name)),
            ("fairness", fairness_word(fairness)),
        ],
        ">",
    );
    format!("{root}{}</cxl>\n", lines.iter().map(|line| format!("  {line}")).collect::<String>())
}

/// A file to include, which declares nothing but the machines.
pub fn write_machines(model: &Network) -> String {
    let machines =
        model.machines.iter().map(|machine| format!("  {}", machine_tags(model, machine)));
    format!("{}{}</cxl>\n", tag("cxl", &[("version", Some("1"))], ">"), String::from_iter(machines))
}

fn machine_tags(model: &Network, machine: &Machine) -> String {
    let initial = listed(machine.initial.iter().map(|&node| &machine.nodes[node].name));
    let attributes = [
        ("name", Some(&*declared(&machine.name))),
        ("initial", Some(&initial)),
        ("otherwise", machine.must_move.then_some("error")),
    ];
    let mut text = tag("machine", &attributes, ">");
    let nodes: Vec<_> =
        machine.nodes_by_distance().into_iter().map(|id| &machine.nodes[id]).collect();
    for node in &nodes {
        let emits = Some(listed(node.emits.iter().map(|&signal| &model.signals[signal].name)))
            .filter(|emits| !emits.is_empty());
        text += "    ";
        text += &tag(
            "node",
            &[
                ("name", Some(&declared(&node.name))),
                ("out", emits.as_deref()),
                ("final", node.is_final.then_some("true")),
                ("safe", node.is_safe.then_some("true")),
                ("description", node.description.as_deref()),
            ],
            "/>",
        );
    }
    for (node, edge) in
        nodes.iter().flat_map(|node| node.edges.iter().map(move |edge| (node, edge)))
    {
        let fair = super::schema::EDGE_FAIRNESS
            .iter()
            .find(|&&(_, fairness)| fairness == edge.fairness && fairness != EdgeFairness::Strong)
            .map(|&(word, _)| word);
        for guard in edge
            .guards
            .iter()
            .map(|guard| model.text(guard))
            .chain(edge.is_else.then(|| "else".to_owned()))
        {
            let ends = [&node.name, &machine.nodes[edge.to].name].map(|name| declared(name));
            let name = edge.name.as_deref().map(declared);
            let attributes = [
                ("name", name.as_deref()),
                ("from", Some(&*ends[0])),
                ("to", Some(&*ends[1])),
                ("guard", Some(&*guard).filter(|&guard| guard != "1")),
                ("fair", fair),
            ];
            text += "    ";
            text += &tag("edge", &attributes, "/>");
        }
    }
    text + "  </machine>\n"
}

fn property_tag(model: &Network, property: &Property<Atom>, usual: Fairness) -> String {
    let name = ("name", Some(&*declared(&property.name)));
    let [expect, description] = [
        ("expect", (property.expected == Verdict::Fails).then_some("fails")),
        ("description", property.description.as_deref()),
    ];
    let body = property.formula.operands().first().and_then(|path| path.operands().first());
    if property.name == NO_DEADLOCK {
        tag("deadlock", &[expect, description], "/>")
    } else if let Some(exclusion @ Formula::Apply(Operator::AtMostOne, sources)) = body
        && property.formula == exclusion.clone().always()
        && property.fairness == usual
        && sources.iter().all(|source| matches!(source, Formula::Atom(Atom::Signal(_))))
    {
        let signals = signals_in(sources);
        tag(
            "exclusive",
            &[
                name,
                ("signals", Some(&listed(signals.into_iter().map(|id| &model.signals[id].name)))),
                expect,
                description,
            ],
            "/>",
        )
    } else {
        let fairness = fairness_word(property.fairness).filter(|_| property.fairness != usual);
        let formula = model.text(&property.formula);
        tag(
            "property",
            &[name, ("formula", Some(&formula)), ("fairness", fairness), expect, description],
            "/>",
        )
    }
}
