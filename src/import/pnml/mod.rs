//! PNML (ISO/IEC 15909-2): place/transition nets, and symmetric nets by unfolding.
//!
//! `document` parses the XML, and `objects` collects the places, transitions and arcs of all pages.
//! `firing` turns a net without colours into firing rules. A symmetric net has its `sorts` and
//! `terms` read into a `coloured` net, which `unfold` turns into such rules. `network` makes the
//! model from them.

mod bindings;
mod budget;
mod coloured;
mod document;
mod firing;
mod labels;
mod net;
mod network;
mod objects;
mod sorts;
mod term_reader;
mod terms;
mod unfold;

use document::{Document, Result};
use objects::Objects;

use crate::base::{Diagnostics, FileId, Sources};
use crate::lang::{Content, Origin, Overrides, Reading};
use crate::model::{Fairness, Network, Property, no_deadlock};

pub fn read(origin: Origin<'_>, overrides: &Overrides) -> Reading {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let file = origin.load(&mut sources, &mut diagnostics);
    let model = file.map_err(|message| diagnostics.error_without_place(message)).and_then(|file| {
        let model = model(file, sources.text(file), origin.stem(), &mut diagnostics);
        model.map_err(|(span, message)| diagnostics.error(span, message))
    });
    let content = model.map_or(Content::Invalid, |mut model| {
        let fairness = overrides.fairness.unwrap_or(Fairness::None);
        model.properties = vec![Property { fairness, ..no_deadlock() }];
        Content::Machines(model)
    });
    Reading::new(content, sources, diagnostics)
}

fn model(file: FileId, text: &str, stem: String, diagnostics: &mut Diagnostics) -> Result<Network> {
    let document = Document::parse(file, text)?;
    let objects = Objects::of(document.root())?;
    let net = match objects.is_coloured() {
        true => unfold::unfold(&objects, diagnostics)?,
        false => firing::place_transition_net(&objects)?,
    };
    let name = objects.name.map_or(stem, str::to_owned);
    Ok(Network { name, ..network::network(&objects, &net, document.root().span()) })
}
