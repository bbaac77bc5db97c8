//! Joins charts, scenarios and included CXL files into one `<cxl>` element, and declares as inputs
//! the signals that nothing emits.

use std::collections::BTreeSet;

use super::borders::split_transitions;
use super::chart::Chart;
use super::dynamic_guards::separate_inputs;
use super::flatten::Flattener;
use super::naming::{count_in_steps, name_signals};
use super::normalize::{add_defaults, check_annotations, check_shape, top_regions};
use super::scenario::{KnownSignals, property};
use super::sequence::{Scenario, ScenarioMode};
use super::submachines::expand_submachines;
use crate::base::unique_names::Names;
use crate::base::{Diagnostics, FileId, Sources, Span, near_miss};
use crate::lang::cxl::{declared, fairness_word};
use crate::lang::xml::{Element, Text};
use crate::model::{Formula, Network};

/// Everything that has been read from the diagram files.
#[derive(Default)]
pub struct Diagrams {
    pub charts: Vec<Chart>,
    pub scenarios: Vec<Scenario>,
    /// The CXL elements in `csmv:` comments.
    pub elements: Vec<Element>,
}

impl Diagrams {
    pub fn count(&self) -> usize {
        self.charts.len() + self.scenarios.len()
    }
}

/// A CXL file that becomes a part of the project.
pub struct Included {
    pub href: String,
    pub model: Network,
    /// What the spans of `model` point into.
    pub sources: Sources,
}

/// `None` means that an error has been reported.
pub fn project(
    name: &str,
    diagrams: Diagrams,
    included: &[Included],
    mode: ScenarioMode,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Option<Element> {
    let Diagrams { charts, scenarios, elements } = diagrams;
    let mut charts = expand_submachines(&charts, diagnostics)?;
    for chart in &mut charts {
        add_defaults(chart, diagnostics);
        split_transitions(chart, diagnostics);
        check_shape(chart, diagnostics);
    }
    if diagnostics.has_errors() {
        return None;
    }
    count_in_steps(&mut charts, diagnostics);
    let (mut heard, emitted) = name_signals(&mut charts, diagnostics);
    let mut signals = KnownSignals { emitted, inputs: BTreeSet::new() };
    add_declared_inputs(&elements, &mut signals.inputs);

    for Included { model, .. } in included {
        for signal in &model.signals {
            let names = if signal.is_input { &mut signals.inputs } else { &mut signals.emitted };
            names.insert(signal.name.clone());
        }
    }
    let (mut machines, mut nodes) = flattened(&charts, included, diagnostics);
    // Only now is it known which conditions are nodes.
    let known = || signals.emitted.iter().chain(&signals.inputs);
    let mut taken = Names::default();
    known()
        .chain(heard.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .for_each(|name| _ = taken.fresh(name));
    let is_data = |name: &str| {
        [&signals.emitted, &signals.inputs, &nodes].iter().all(|names| !names.contains(name))
    };
    let separated = separate_inputs(&mut charts, is_data, taken, diagnostics);
    if !separated.is_empty() {
        (machines, nodes) = flattened(&charts, included, diagnostics);
        heard.extend(separated);
    }
    let (chart_span, scenario_span) =
        (charts.first().map(|chart| chart.span), scenarios.first().map(|scenario| scenario.span));
    if machines.is_empty() && included.is_empty() {
        let message = match scenario_span {
            Some(_) => {
                "there is no state diagram; `csmv convert MODEL SCENARIO -o OUT.cxl` joins a sequence diagram with its machines"
            }
            None => "this diagram has no state",
        };
        diagnostics.error(scenario_span.or(chart_span).unwrap_or_default(), message);
        return None;
    }

    let mut root = root(name, chart_span.or(scenario_span).unwrap_or_default(), included, sources);
    let labels =
        charts.iter().flat_map(|chart| &chart.transitions).map(|transition| &transition.label);
    let guards = labels.flat_map(|label| &label.guard);
    let conditions: BTreeSet<&str> =
        guards.flat_map(Formula::atoms).map(|atom| atom.text.as_str()).collect();
    for (name, span) in heard {
        let is_driven = signals.emitted.contains(&name) || nodes.contains(&name);
        if !is_driven && signals.inputs.insert(name.clone()) {
            report_missing_node(
                (&name, span),
                conditions.contains(name.as_str()),
                &nodes,
                &charts,
                diagnostics,
            );
            diagnostics.note(span, format!("nothing emits `{name}`, so it is an input"));
            root.children.push(Element::new("input", span).with("name", declared(&name)));
        }
    }
    let mut property_names = Names::default();
    let properties = scenarios.iter().map(|scenario| {
        property(scenario, &property_names.fresh(&scenario.name), mode, &signals, diagnostics)
    });
    let root = root.with_children(machines).with_children(elements).with_children(properties);
    (!diagnostics.has_errors()).then_some(root)
}

/// The machines of the charts, and the nodes of all machines, each as `Machine.Node`.
fn flattened(
    charts: &[Chart],
    included: &[Included],
    diagnostics: &mut Diagnostics,
) -> (Vec<Element>, BTreeSet<String>) {
    let (mut machine_names, mut machines, mut nodes) =
        (Names::default(), Vec::new(), BTreeSet::new());
    for machine in included.iter().flat_map(|file| &file.model.machines) {
        let name = machine_names.fresh(&machine.name);
        nodes.extend(machine.nodes.iter().map(|node| format!("{name}.{}", node.name)));
    }
    for chart in charts {
        let regions = top_regions(chart);
        if regions.is_empty() {
            diagnostics.note(chart.span, format!("`{}` is empty, and is skipped", chart.name));
        } else {
            check_annotations(chart, &regions, diagnostics);
        }
        let mut flattener = Flattener {
            chart,
            machine_names: &mut machine_names,
            diagnostics,
            machines: &mut machines,
            nodes: &mut nodes,
        };
        for (region, name) in &regions {
            flattener.add_machine(*region, name, None);
        }
    }
    (machines, nodes)
}

/// Reports a would-be input that reads as `Machine.Node`, if there is such a machine or submachine.
/// An event such as `Door.open` may be meant as an input, but a condition is not.
fn report_missing_node(
    (name, span): (&str, Span),
    is_a_condition: bool,
    nodes: &BTreeSet<String>,
    charts: &[Chart],
    diagnostics: &mut Diagnostics,
) {
    let Some((machine, node)) = name.rsplit_once('.') else { return };
    let prefix = format!("{machine}.");
    let known = || nodes.range(prefix.clone()..).map_while(|known| known.strip_prefix(&prefix));
    let suffix = format!("_{node}");
    let copy = || nodes.iter().find(|known| known.ends_with(&suffix));
    let is_copied = |stem: &String| match machine.strip_prefix(stem.as_str()) {
        Some(region) => region.is_empty() || region.starts_with('_') && copy().is_some(),
        None => false,
    };
    let (message, is_a_submachine) = if known().next().is_some() {
        (format!("the machine `{machine}` has no node `{node}`"), false)
    } else if charts.iter().flat_map(|chart| &chart.copied_machines).any(is_copied) {
        (
            format!(
                "`{machine}` runs only as the copy in a submachine state, whose nodes have other names"
            ),
            true,
        )
    } else {
        return;
    };
    if is_a_condition {
        diagnostics.error_with_help(span, message, || match is_a_submachine {
            true => copy().map(|copy| format!("name the node of one copy, such as `{copy}`")),
            false => near_miss(node, known()),
        });
    } else {
        diagnostics.warning(span, format!("{message}, so this event is an input"));
    }
}

/// The inputs that `csmv:` comments declare. Those of a template carry the name of its instance, so
/// they are left out.
fn add_declared_inputs(elements: &[Element], inputs: &mut BTreeSet<String>) {
    for element in elements {
        match (element.name.as_str(), element.value("name")) {
            ("input", Some(name)) => _ = inputs.insert(name.trim_matches('\'').to_owned()),
            ("if" | "for", _) => add_declared_inputs(&element.children, inputs),
            _ => {}
        }
    }
}

/// The root with its `<include>`s. Only the settings of the root count, so it repeats those of the
/// included files.
fn root(name: &str, span: Span, included: &[Included], sources: &mut Sources) -> Element {
    let (mut includes, mut continuous) = (Vec::new(), None);
    for Included { href, model, sources: included_sources } in included {
        // No diagram spells out these elements, so their spans lie in the included file.
        let main = FileId::default();
        let file = sources.add(included_sources.name(main), included_sources.text(main));
        includes.push(Element::new("include", Span::new(file, 0, 0)).with("href", href));
        continuous = continuous.or(model.extension.continuous.map(|span| Span { file, ..span }));
    }
    let models = || included.iter().map(|file| &file.model);
    let fairness = models()
        .find_map(|model| model.properties.first())
        .and_then(|property| fairness_word(property.fairness));
    let mut root = Element::new("cxl", span)
        .with("version", "1")
        .with("name", name)
        .with_optional("fairness", fairness.filter(|&word| word != "strong"));
    if let Some(span) = continuous {
        root = root.with_text("time", Text::at("continuous", span));
    }
    let is_interleaved = models().any(|model| model.extension.is_interleaved);
    root.with_optional("schedule", is_interleaved.then_some("interleaved")).with_children(includes)
}
