//! PNML (ISO/IEC 15909-2): place/transition nets, and symmetric nets by unfolding.
//!
//! `document` parses the XML, and `objects` collects the places, transitions and arcs of all pages.
//! `firing` turns a net without colours into firing rules. A symmetric net has its `sorts` and
//! `terms` read into a `coloured` net, which `unfold` turns into such rules. `network` makes the
//! model from them, and `formula_terms` lets formulas speak of it.

mod bindings;
mod budget;
mod coloured;
mod document;
mod firing;
mod formula_terms;
mod labels;
mod network;
mod objects;
mod sorts;
mod term_reader;
mod terms;
mod unfold;

use std::rc::Rc;
use std::sync::Arc;

use document::{Document, Result};
use firing::FlatNet;
use formula_terms::{Directory, NetTerms};
use objects::Objects;

use crate::base::{Diagnostics, FileId, Sources};
use crate::lang::{Content, Origin, Overrides, Reading, cxl};
use crate::model::{EdgeFairness, Fairness, Net, NetSize, Network, no_deadlock};

pub fn read(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let file = origin.load(&mut sources, &mut diagnostics);
    let read = file.map_err(|message| diagnostics.error_without_place(message)).and_then(|file| {
        let read = read_net(file, sources.text(file), origin.stem(), &mut diagnostics);
        read.map_err(|(span, message)| diagnostics.error(span, message))
    });
    let Ok((mut model, terms)) = read else {
        return Reading::new(Content::Invalid, sources, diagnostics);
    };
    match &overrides.formulas {
        Some(formulas) if formulas.is_empty() => {}
        Some(formulas) => {
            (model.properties, diagnostics) = cxl::properties_over(
                &mut model,
                Some(Rc::new(terms)),
                formulas,
                &mut sources,
                diagnostics,
            );
        }
        None => model.properties.push(no_deadlock()),
    }
    let fairness = overrides.fairness.unwrap_or(Fairness::None);
    model.properties.iter_mut().for_each(|property| property.fairness = fairness);
    if fairness == Fairness::Strong {
        let transitions = &mut model.machines[0].nodes[0].edges;
        transitions.iter_mut().for_each(|edge| edge.fairness = EdgeFairness::Strong);
    }
    Reading::new(Content::Machines(model), sources, diagnostics)
}

fn read_net(
    file: FileId,
    text: &str,
    stem: String,
    diagnostics: &mut Diagnostics,
) -> Result<(Network, NetTerms)> {
    let document = Document::parse(file, text)?;
    let objects = Objects::of(document.root())?;
    let (flat, coloured) = match objects.is_coloured() {
        true => {
            let declared = [objects.places.len(), objects.transitions.len()];
            (unfold::unfold(&objects, diagnostics)?, Some(declared))
        }
        false => (firing::place_transition_net(&objects)?, None),
    };
    let model = network::network(&objects, &flat, document.root().span());
    let FlatNet { sorts, places, transitions } = flat;
    let size = NetSize { places: places.len(), transitions: transitions.len(), coloured };
    let (transitions, rules) =
        transitions.into_iter().map(|flat| (flat.declared, flat.rule)).unzip();
    let net = Arc::new(Net { rules, size });
    let name = objects.name.map_or(stem, str::to_owned);
    let model = Network { name, net: Some(net.clone()), ..model };
    let [place_names, transition_names] =
        [&objects.places, &objects.transitions].map(|all| Directory::of(all));
    Ok((model, NetTerms { net, place_names, transition_names, sorts, places, transitions }))
}
