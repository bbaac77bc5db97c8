//! `csmv product`: the reachability graph, reduced or not, as a count or a file.

use std::collections::BTreeSet;
use std::fmt;

use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostic, Severity};
use crate::check::{Engines, Notice, Options, Outcome, Subject, check, check_phases};
use crate::engine::bdd::{Class, QuotientError, Strategy};
use crate::engine::reduce::{ProductModel, SignalsOnly, product_model, reduce};
use crate::export::picture::{Picture, dot, svg, svg_to_embed};
use crate::lang::{convert, cxl};
use crate::model::{Atom, Network, Notation, SignalId, signals_in};

/// More classes than this are not even counted.
const MOST_COUNTED_CLASSES: usize = 5_000_000;
/// With `--reduce`, the states themselves are counted only if that takes no more work than this.
const COUNT_ALLOWANCE: u64 = 1_500_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Cxl,
    Csm,
    Dot,
    Svg,
    /// SVG for a page that has the styles.
    Embedded,
}

impl Form {
    /// The most nodes and edges that are of any use in its form.
    fn capacity(self) -> [usize; 2] {
        match self {
            Form::Cxl | Form::Csm => [50_000, 500_000],
            Form::Dot => [5_000, 50_000],
            Form::Svg | Form::Embedded => [200, 600],
        }
    }

    fn text(self, graph: ProductModel) -> String {
        let picture = || [Picture::of(&graph.model, &graph.model.machines[0], &graph.deadlocks)];
        match self {
            Form::Dot => dot(&picture()),
            Form::Svg => svg(&picture()),
            Form::Embedded => svg_to_embed(&picture()[0]),
            Form::Cxl | Form::Csm => {
                let project = Network { notation: Notation::Cxl, ..graph.into_project() };
                let notation = if self == Form::Csm { Notation::Csm } else { Notation::Cxl };
                convert::from_cxl(cxl::write(&project), &[], notation)
            }
        }
    }
}

pub struct Request {
    pub reduce: bool,
    /// With none, those that the properties use.
    pub keep: Vec<String>,
    pub form: Option<Form>,
}

/// A name that stands for no signal or node.
pub struct UnknownName {
    name: String,
    pub suggestion: Option<String>,
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no signal or node is `{}`", self.name)
    }
}

impl UnknownName {
    fn in_flag(self, flag: &str) -> Diagnostic {
        Diagnostic::error(format!("{flag}: {self}")).with_help(self.suggestion)
    }
}

/// What a graph has too much of to be written.
pub enum Excess {
    States(usize),
    Edges(usize),
    Guard,
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Excess::States(most) => write!(f, "more than {most} states"),
            Excess::Edges(most) => write!(f, "more than {most} edges"),
            Excess::Guard => f.write_str("a guard with no short form"),
        }
    }
}

pub enum ProductError {
    UnknownName(UnknownName),
    TooLarge { excess: Excess, is_reduced: bool },
}

/// The error in the terms of the command line.
impl From<ProductError> for Diagnostic {
    fn from(error: ProductError) -> Diagnostic {
        let (excess, advice) = match error {
            ProductError::UnknownName(unknown) => return unknown.in_flag("--keep"),
            ProductError::TooLarge { excess, is_reduced: true } => {
                (excess, "name fewer signals in `--keep`")
            }
            ProductError::TooLarge { excess, is_reduced: false } => (
                excess,
                "`--reduce --keep a,b` merges the states that those signals cannot tell apart",
            ),
        };
        Diagnostic::error(format!("the graph is not written: it has {excess}"))
            .with_help(Some(advice.to_owned()))
    }
}

pub fn named_atoms(model: &Network, flag: &str, names: &[String]) -> Result<Vec<Atom>, Diagnostic> {
    find_atoms(model, names).map_err(|unknown| unknown.in_flag(flag))
}

fn find_atoms(model: &Network, names: &[String]) -> Result<Vec<Atom>, UnknownName> {
    let mut atoms = Vec::new();
    for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        let unknown = |suggestion| UnknownName { name: name.to_owned(), suggestion };
        let found = model.atoms_named(name).map_err(unknown)?;
        atoms.extend(found.into_iter().filter(|atom| !atoms.contains(atom)).collect::<Vec<_>>());
    }
    Ok(atoms)
}

type Classes = (BTreeSet<SignalId>, Vec<Class>);

impl Request {
    /// `subject` is the model without its properties. The text is the graph in its form.
    pub fn run(
        &self,
        model: &Network,
        subject: Subject<'_>,
        options: &Options<'_>,
        limits: &Limits,
    ) -> Result<(Outcome, Option<String>), ProductError> {
        if !self.reduce && self.form.is_none() {
            return Ok((check(subject, options, limits), None));
        }
        let kept = find_atoms(model, &self.keep).map_err(ProductError::UnknownName)?;
        let rewritten = SignalsOnly::new(model, &kept);
        let (mut outcome, classes) = match self.reduce {
            true => self.reduced(model, &rewritten, subject, options, limits),
            false => {
                let outcome = check(subject, &Options { depth: false, ..options.clone() }, limits);
                (outcome.with_time_lock_as_error(), Ok(None))
            }
        };
        let is_whole = !outcome.has_errors() && outcome.uncounted.is_none();
        let graph = classes.and_then(|classes| {
            let graph = |form: Form| product_model(&rewritten, classes, form.capacity(), limits);
            self.form.filter(|_| is_whole).map(graph).transpose()
        });
        match (graph, self.form) {
            (Ok(Some(mut graph)), Some(form)) => {
                let left_out = model.distances.iter().map(|distance| {
                    (None, format!("the `compute` called `{}` is left out", distance.name))
                });
                let warnings = std::mem::take(&mut graph.warnings).into_iter().chain(left_out);
                for (span, message) in warnings.filter(|_| matches!(form, Form::Cxl | Form::Csm)) {
                    let place = span.map(|span| subject.sources.locate(span));
                    outcome.notices.push(Notice::from(Diagnostic::new(
                        Severity::Warning,
                        message,
                        place,
                    )));
                }
                return Ok((outcome, Some(form.text(graph))));
            }
            (Ok(_), _) => {}
            (Err(QuotientError::Stopped(stop)), _) => outcome.uncounted = Some(stop),
            (Err(_), None) => outcome.uncounted = Some(Stop::Memory),
            (Err(refusal), Some(form)) => return Err(self.too_large(refusal, form)),
        }
        Ok((outcome, None))
    }

    fn too_large(&self, refusal: QuotientError, form: Form) -> ProductError {
        let [nodes, edges] = form.capacity();
        let excess = match refusal {
            QuotientError::TooManyClasses => Excess::States(nodes),
            QuotientError::TooManyEdges => Excess::Edges(edges),
            _ => Excess::Guard,
        };
        ProductError::TooLarge { excess, is_reduced: self.reduce }
    }

    fn reduced(
        &self,
        model: &Network,
        rewritten: &SignalsOnly,
        subject: Subject<'_>,
        options: &Options<'_>,
        limits: &Limits,
    ) -> (Outcome, Result<Option<Classes>, QuotientError>) {
        let mut kept = rewritten.asked.clone();
        if self.keep.is_empty() {
            let formulas = rewritten.model.properties.iter().map(|property| &property.formula);
            let fair =
                rewritten.model.constraints.iter().flat_map(|fair| [&fair.condition, &fair.guard]);
            kept = signals_in(formulas.chain(fair));
        }
        let briefly =
            Options { engines: Engines::only(vec![Strategy::first()]), ..options.clone() };
        let counted =
            check(subject, &briefly, &limits.allowing(COUNT_ALLOWANCE)).with_time_lock_as_error();
        let mut outcome = Outcome { uncounted: None, stop: None, ..counted };
        let is_unsound = outcome.has_errors();
        let mut classes = || {
            let mut reduced = reduce(rewritten, &kept, limits)?;
            reduced.model.properties.clear();
            let sanity =
                check_phases(subject, model, &reduced, options, limits).with_time_lock_as_error();
            outcome.notices = sanity.notices;
            // The brief count may have ended before it met a fault.
            outcome.answers.extend(sanity.answers);
            if let Some(stop) = sanity.stop {
                return Err(stop.into());
            } else if outcome.has_errors() {
                return Ok(None);
            }
            let [nodes, edges] = self.form.map_or([MOST_COUNTED_CLASSES, 0], Form::capacity);
            let quotient = reduced.finish(&kept, nodes, edges, limits);
            outcome.reduction = Some(reduced.summary);
            Ok(Some((kept.clone(), quotient?.classes)))
        };
        let classes = if is_unsound { Ok(None) } else { classes() };
        (outcome, classes)
    }
}
