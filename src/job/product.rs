//! `csmv product`: the reachability graph, reduced or not, as a count or a file.

use std::collections::BTreeSet;
use std::fmt;

use crate::base::cancellation::enforcing;
use crate::base::limits::{Limits, Stop};
use crate::base::{Diagnostic, Severity, nearest};
use crate::check::{
    Engines, Notice, Options, Outcome, Subject, check, check_phases, refute_assumptions,
};
use crate::engine::bdd::{QuotientError, Strategy};
use crate::engine::reduce::{
    Equivalence, ProductModel, ReducedClasses, ReductionRequest, SignalsOnly, add_value_signals,
    product_model, reduce, slots_named, subsystem,
};
use crate::export::picture::{Picture, dot, svg, svg_to_embed};
use crate::lang::{convert, cxl};
use crate::model::semantics::replay_of;
use crate::model::{Atom, Network, Notation, signals_in};
use crate::system::lower_machines;

/// More classes than this are not even counted.
const MOST_COUNTED_CLASSES: usize = 5_000_000;
/// With more classes than this, a user is told what keeps them apart.
const FEW_CLASSES: usize = 200;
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

    /// A model that `is_part` of another leaves all declarations to that one.
    fn text(self, graph: ProductModel, is_part: bool) -> String {
        let picture = || [Picture::of(&graph.model, &graph.model.machines[0], &graph.deadlocks)];
        match self {
            Form::Dot => dot(&picture()),
            Form::Svg => svg(&picture()),
            Form::Embedded => svg_to_embed(&picture()[0]),
            Form::Cxl | Form::Csm => {
                let project = Network { notation: Notation::Cxl, ..graph.into_project() };
                let notation = if self == Form::Csm { Notation::Csm } else { Notation::Cxl };
                let text =
                    if is_part { cxl::write_machines(&project) } else { cxl::write(&project) };
                convert::from_cxl(text, &[], notation)
            }
        }
    }
}

#[derive(Default)]
pub struct Request {
    pub reduce: bool,
    /// Hidden steps are merged too.
    pub stutter: bool,
    /// Only the machines of the phase with this name are reduced.
    pub phase: Option<String>,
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
    TooLarge {
        excess: Excess,
        is_reduced: bool,
    },
    /// A phase or a variable that is asked for cannot be had.
    Refused(Diagnostic),
}

/// The error in the terms of the command line.
impl From<ProductError> for Diagnostic {
    fn from(error: ProductError) -> Diagnostic {
        let (excess, advice) = match error {
            ProductError::UnknownName(unknown) => return unknown.in_flag("--keep"),
            ProductError::Refused(error) => return error,
            ProductError::TooLarge { excess, is_reduced: true } => {
                (excess, "name fewer signals in `--keep`, or merge hidden steps with `--stutter`")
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

fn note(message: &str, help: &str) -> Notice {
    Diagnostic::new(Severity::Note, message, None).with_help(Some(help.to_owned())).into()
}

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
        let (mut slots, mut others) = (BTreeSet::new(), Vec::new());
        for name in &self.keep {
            let may_be_variable = self.phase.is_none() && model.atoms_named(name.trim()).is_err();
            match slots_named(model, name.trim()) {
                named if may_be_variable && !named.is_empty() => slots.extend(named),
                _ => others.push(name.clone()),
            }
        }
        let kept = find_atoms(model, &others).map_err(ProductError::UnknownName)?;
        let mut rewritten = SignalsOnly::new(model, &kept);
        let refusal = |why| ProductError::Refused(Diagnostic::error(format!("--keep: {why}")));
        slots
            .into_iter()
            .try_for_each(|slot| add_value_signals(&mut rewritten, slot))
            .map_err(refusal)?;
        match &self.phase {
            None => self.graph_of(model, &rewritten, subject, options, limits),
            Some(name) => self.graph_of_phase(name, model, &rewritten, subject, options, limits),
        }
    }

    fn graph_of_phase(
        &self,
        name: &str,
        model: &Network,
        rewritten: &SignalsOnly,
        subject: Subject<'_>,
        options: &Options<'_>,
        limits: &Limits,
    ) -> Result<(Outcome, Option<String>), ProductError> {
        let phase = model.phases.iter().position(|phase| phase.name == name).ok_or_else(|| {
            let help = nearest(name, model.phases.iter().map(|phase| &phase.name));
            ProductError::Refused(
                Diagnostic::error(format!("--phase: no phase is `{name}`")).with_help(help),
            )
        })?;
        let refused = |why: String| {
            let message =
                format!("the phase `{name}` cannot be written as a machine of its own: {why}");
            let place = Some(subject.sources.locate(model.phases[phase].span));
            ProductError::Refused(Diagnostic::new(Severity::Error, message, place))
        };
        let part = subsystem(rewritten, phase).map_err(refused)?;
        let mut is_timing_seen = self.stutter && !model.extension.is_interleaved;
        let mut prepared = || {
            let mut refusal = None;
            if is_timing_seen || model.phases[phase].assumption.is_some() {
                let mut bare = model.clone();
                bare.select(|_| false);
                let request = ReductionRequest::new(Default::default(), self.equivalence());
                let whole = reduce(&SignalsOnly::new(&bare, &[]), &request, limits)?;
                let mut rows = whole.summary.rows.iter();
                is_timing_seen &=
                    !rows.any(|row| row.name == name && row.equivalence == Equivalence::Stuttering);
                refusal = refute_assumptions(subject, model, &whole, options, limits);
            }
            Ok((refusal, enforcing(limits, || lower_machines(&part.model))?))
        };
        match prepared() {
            Err(stop) => Ok((Outcome::unread(stop), None)),
            Ok((Some(refusal), _)) => Ok((Outcome { uncounted: refusal.stop, ..refusal }, None)),
            Ok(_) if is_timing_seen => Err(refused(
                "the other machines may be able to count its hidden steps; leave out `--stutter`"
                    .to_owned(),
            )),
            Ok((None, system)) => {
                let subject =
                    Subject { system: &system, model: &*replay_of(&part.model), ..subject };
                self.graph_of(&part.model, &part, subject, options, limits)
            }
        }
    }

    fn equivalence(&self) -> Equivalence {
        if self.stutter { Equivalence::Stuttering } else { Equivalence::Strong }
    }

    fn graph_of(
        &self,
        model: &Network,
        rewritten: &SignalsOnly,
        subject: Subject<'_>,
        options: &Options<'_>,
        limits: &Limits,
    ) -> Result<(Outcome, Option<String>), ProductError> {
        let (mut outcome, classes) = match self.reduce {
            true => self.reduced(model, rewritten, subject, options, limits),
            false => {
                let outcome = check(subject, &Options { depth: false, ..options.clone() }, limits);
                (outcome.with_time_lock_as_error(), Ok(None))
            }
        };
        let is_whole = !outcome.has_errors() && outcome.uncounted.is_none();
        let graph = classes.and_then(|classes| {
            let graph = |form: Form| product_model(rewritten, classes, form.capacity(), limits);
            self.form.filter(|_| is_whole).map(graph).transpose()
        });
        match (graph, self.form) {
            (Ok(Some(mut graph)), Some(form)) => {
                let left_out = model.distances.iter().map(|distance| {
                    (None, format!("the `compute` called `{}` is left out", distance.name))
                });
                let changes = self.changes_to_a_part(subject).map(|change| (None, change));
                let warnings =
                    std::mem::take(&mut graph.warnings).into_iter().chain(left_out).chain(changes);
                for (span, message) in warnings.filter(|_| matches!(form, Form::Cxl | Form::Csm)) {
                    let place = span.map(|span| subject.sources.locate(span));
                    outcome.notices.push(Notice::from(Diagnostic::new(
                        Severity::Warning,
                        message,
                        place,
                    )));
                }
                return Ok((outcome, Some(form.text(graph, self.phase.is_some()))));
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

    /// The ways in which a written phase differs from its machines.
    fn changes_to_a_part(&self, part: Subject<'_>) -> impl Iterator<Item = String> {
        let changes = [
            (
                self.stutter,
                "takes fewer steps than those that it stands for, so a property that counts steps may change",
            ),
            (
                !part.system.fairness.of_edges.is_empty(),
                "has no fair edges, so liveness that needs `strong` fairness may fail",
            ),
        ];
        let changes = changes.into_iter().filter(|change| change.0);
        changes.flat_map(|(_, change)| {
            self.phase.as_ref().map(|name| format!("the machine `{name}` {change}"))
        })
    }

    fn reduced(
        &self,
        model: &Network,
        rewritten: &SignalsOnly,
        subject: Subject<'_>,
        options: &Options<'_>,
        limits: &Limits,
    ) -> (Outcome, Result<Option<ReducedClasses>, QuotientError>) {
        let mut kept = rewritten.asked.clone();
        if self.keep.is_empty() && self.phase.is_none() {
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
            let mut bare = SignalsOnly { asked: kept.clone(), ..rewritten.clone() };
            bare.model.properties.clear();
            let request = ReductionRequest {
                predicates: rewritten.value_signals.clone(),
                is_part: self.phase.is_some(),
                ..ReductionRequest::new(kept.clone(), self.equivalence())
            };
            let mut reduced = reduce(&bare, &request, limits)?;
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
            let quotient = reduced.finish([nodes, edges], limits);
            let is_small = quotient.as_ref().is_ok_and(|found| found.count <= FEW_CLASSES);
            if self.stutter
                && !model.extension.is_interleaved
                && !is_small
                && !reduced.hides_steps()
            {
                outcome.notices.push(note(
                    "no early phase has merged hidden steps, since machines in lock step can count them",
                    "if their timing is not meant, give the machines self-loops or make the model `interleaved`",
                ));
            } else if kept.is_empty() {
                outcome
                    .notices
                    .push(note("no signal is kept", "name what is to be seen in `--keep`"));
            }
            outcome.reduction = Some(reduced.summary);
            Ok(Some(ReducedClasses {
                kept: kept.clone(),
                classes: quotient?.classes,
                equivalence: self.equivalence(),
            }))
        };
        let classes = if is_unsound { Ok(None) } else { classes() };
        (outcome, classes)
    }
}
