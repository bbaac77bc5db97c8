//! Joins diagrams into one CXL text.

use std::collections::BTreeSet;

use super::flatten::Flattener;
use super::naming::{count_in_steps, name_all};
use super::scenario::{Demand, property};
use super::settle::{check_shape, complete, top_regions};
use super::{Diagrams, pattern};
use crate::base::Diagnostics;
use crate::base::unique_names::Names;
use crate::lang::cxl::{declared, tag};
use crate::model::Network;

/// A CXL file that becomes a part of the project.
pub struct Included {
    pub href: String,
    pub model: Network,
}

pub fn project(
    name: &str,
    diagrams: Diagrams,
    included: &[Included],
    demand: Demand,
    diagnostics: &mut Diagnostics,
) -> String {
    let Diagrams { mut charts, scenarios, elements } = diagrams;
    for chart in &mut charts {
        complete(chart, diagnostics);
        check_shape(chart, diagnostics);
    }
    if diagnostics.has_errors() {
        return String::new();
    }
    count_in_steps(&mut charts, diagnostics);
    let (heard, mut emitted) = name_all(&mut charts, diagnostics);
    let (mut machine_names, mut machines, mut nodes) =
        (Names::default(), Vec::new(), BTreeSet::new());
    let declaration = pattern!(r#"^<input\s+name="'?([^"]*?)'?""#);
    let mut inputs: BTreeSet<String> = elements
        .iter()
        .filter_map(|own| {
            Some(quick_xml::escape::unescape(&declaration.captures(own)?[1]).ok()?.into_owned())
        })
        .collect();
    for model in included.iter().map(|own| &own.model) {
        for machine in &model.machines {
            let name = machine_names.fresh(&machine.name);
            nodes.extend(machine.nodes.iter().map(|node| format!("{name}.{}", node.name)));
        }
        model.signals.iter().for_each(|own| {
            _ = if own.is_input { &mut inputs } else { &mut emitted }.insert(own.name.clone())
        });
    }
    for chart in &charts {
        let regions = top_regions(chart);
        if regions.is_empty() {
            diagnostics.note(chart.span, format!("`{}` is empty, and is skipped", chart.name));
        }
        let mut flattener = Flattener {
            chart,
            machine_names: &mut machine_names,
            diagnostics,
            machines: &mut machines,
            nodes: &mut nodes,
        };
        regions.iter().for_each(|(region, name)| _ = flattener.machine(*region, name, None));
    }
    if machines.is_empty() && included.is_empty() {
        let message = "there is no state diagram; `csmv convert MODEL SCENARIO -o OUT.cxl` joins a sequence diagram with its machines";
        diagnostics.error(
            scenarios
                .iter()
                .map(|own| own.span)
                .chain(charts.iter().map(|own| own.span))
                .next()
                .unwrap_or_default(),
            message,
        );
        return String::new();
    }

    let mut head: Vec<String> =
        included.iter().map(|own| tag("include", &[("href", Some(&own.href))], "/>")).collect();
    for (name, span) in
        heard.into_iter().filter(|own| !emitted.contains(&own.0) && !nodes.contains(&own.0))
    {
        if inputs.insert(name.clone()) {
            diagnostics.note(span, format!("nothing emits `{name}`, so it is an input"));
            head.push(tag("input", &[("name", Some(&declared(&name)))], "/>"));
        }
    }
    let mut property_names = Names::default();
    let properties = scenarios.iter().map(|own| {
        property(own, &property_names.fresh(&own.name), demand, [&emitted, &inputs], diagnostics)
    });
    let tail: Vec<String> = elements.into_iter().map(|own| own + "\n").chain(properties).collect();
    let indented =
        |lines: Vec<String>| lines.iter().map(|line| format!("  {line}")).collect::<String>();
    let parts: Vec<String> = [indented(head)]
        .into_iter()
        .chain(machines)
        .chain([indented(tail)])
        .filter(|own| !own.is_empty())
        .collect();
    format!("{}{}</cxl>\n", root(name, included), parts.join("\n"))
}

/// An included file's root is not included, so its settings are repeated.
fn root(name: &str, included: &[Included]) -> String {
    let models = || included.iter().map(|own| &own.model);
    let fairness = models()
        .find_map(|own| own.properties.first())
        .and_then(|own| crate::lang::cxl::fairness_word(own.fairness));
    let settings = [
        ("version", Some("1")),
        ("name", Some(name)),
        ("fairness", fairness.filter(|&own| own != "strong")),
        ("time", models().any(|own| own.extension.continuous.is_some()).then_some("continuous")),
        ("schedule", models().any(|own| own.extension.is_interleaved).then_some("interleaved")),
    ];
    tag("cxl", &settings, ">")
}
