//! Turns `SPEC`, `LTLSPEC`, `INVARSPEC`, `PSLSPEC` and `COMPUTE` into named formulas.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ast::{ModuleItem, PslProperty, Query, QueryKind, SmvForm, TermId};
use super::behaviour::ReadAccess;
use super::names::{Entity, InstanceId, ModuleFlattener, Referent, joined};
use super::parse::{comment_length, name_length};
use crate::base::{Sources, Span};
use crate::lang::syntax::MOST_NESTING;
use crate::model::Distance;
use crate::model::program::{ExprId, Spec};
use crate::model::{Bounds, Fairness, Formula, Operator, Property, Spelling, Verdict};

/// Stands for the keyword of a formula from the command line, which may mix CTL and LTL.
pub const GIVEN: &str = "--formula";
/// A bounded past operator is unrolled.
const MOST_PAST_STEPS: u64 = 200;
const MOST_UNROLLED_TERMS: u64 = 100_000;

struct SpecTranslator<'f, 'a> {
    flattener: &'f mut ModuleFlattener<'a>,
    instance: InstanceId,
    keyword: &'static str,
    /// The term that each atom comes from.
    atoms: FxHashMap<ExprId, TermId>,
}

/// The text without comments, on one line.
fn text(sources: &Sources, span: Span) -> String {
    let (mut rest, mut kept) =
        (&sources.text(span.file)[span.start as usize..span.end as usize], String::new());
    while let Some(first) = rest.chars().next() {
        let comment = comment_length(rest);
        let (piece, later) = rest.split_at(
            comment.unwrap_or_else(|| name_length(rest.as_bytes()).max(first.len_utf8())),
        );
        if comment.is_none() && !first.is_whitespace() {
            kept += piece;
        } else if !kept.is_empty() && !kept.ends_with(' ') {
            kept.push(' ');
        }
        rest = later;
    }
    kept.trim_end().to_owned()
}

impl<'a> ModuleFlattener<'a> {
    /// In file order, and the instances of one property by name. `given` ones replace the file's.
    pub fn add_specs(&mut self, sources: &Sources, given: Option<&[Query]>) {
        let mut queries: Vec<(&Query, InstanceId)> = Vec::new();
        for (index, instance) in self.instances.iter().enumerate() {
            let stated = instance.items.iter().filter_map(|&item| {
                if let ModuleItem::Query(query) = item { Some(query) } else { None }
            });
            queries.extend(stated.map(|query| (query, InstanceId::from_index(index))));
        }
        queries
            .sort_by_key(|&(query, instance)| (query.span, &self.instances[instance.index()].path));
        if let Some(given) = given {
            queries = given.iter().map(|query| (query, InstanceId::from_index(0))).collect();
        }
        let (mut numbers, mut names) = (FxHashMap::<&str, usize>::default(), FxHashSet::default());
        for copies in queries.chunk_by(|a, b| a.0.span == b.0.span) {
            let query = copies[0].0;
            let local_name = query.name.map_or_else(
                || {
                    let stem = match query.kind {
                        QueryKind::Distance { .. } => "compute",
                        QueryKind::Formula(GIVEN, _) | QueryKind::Mixed(_) => "formula",
                        _ => "spec",
                    };
                    format!(
                        "{stem}-{}",
                        numbers.entry(stem).and_modify(|number| *number += 1).or_insert(1)
                    )
                },
                |span| text(sources, span),
            );
            for &(_, instance) in copies {
                let name = joined(&self.instances[instance.index()].path, &local_name);
                if !names.insert(name.clone()) {
                    self.builder.diagnostics.error(
                        query.name.unwrap_or(query.span),
                        format!("there is already a property `{name}`"),
                    );
                }
                self.add_query(query, name, instance, sources);
            }
        }
    }

    fn add_query(
        &mut self,
        query: &Query,
        name: String,
        mut instance: InstanceId,
        sources: &Sources,
    ) -> Option<()> {
        if let Some(context) = query.context {
            instance = match self.referent(context, instance)? {
                Referent::Named(path)
                    if let Some(Entity::Instance(inner)) = self.entities.get(&path) =>
                {
                    *inner
                }
                _ => {
                    return self
                        .builder
                        .fail(self.span(context), "`IN` needs an instance of a module");
                }
            };
        }
        let keyword =
            if let QueryKind::Formula(keyword, _) = query.kind { keyword } else { "COMPUTE" };
        let mut translator =
            SpecTranslator { flattener: self, instance, keyword, atoms: FxHashMap::default() };
        let mut unsupported = None;
        let formula = match query.kind {
            QueryKind::Distance { is_longest, ends } => {
                let [from, to] = ends.map(|end| translator.formula(end, 0));
                self.builder.program.distances.push(Distance {
                    name,
                    text: text(sources, query.span),
                    is_longest,
                    ends: [from?, to?],
                });
                return Some(());
            }
            QueryKind::Psl(ref property) => {
                let formula = property
                    .as_ref()
                    .map_err(String::clone)
                    .and_then(|property| translator.psl(property, sources));
                formula.unwrap_or_else(|reason| {
                    unsupported = Some(format!("this PSLSPEC cannot be checked: {reason}"));
                    Formula::constant(true)
                })
            }
            QueryKind::Mixed(ref formula) => {
                translator.keyword = "a formula with braces";
                formula.map(&mut |&term| translator.atom(term).unwrap_or(Formula::constant(true)))
            }
            QueryKind::Formula("INVARSPEC", body) => {
                translator.formula(body, 0)?.under(Operator::Invariant)
            }
            QueryKind::Formula("LTLSPEC" | GIVEN, body) => {
                translator.formula(body, 0)?.under(Operator::AllPaths)
            }
            QueryKind::Formula(_, body) => translator.formula(body, 0)?,
        };
        let (ast, is_mixed) = (translator.flattener.ast, matches!(query.kind, QueryKind::Mixed(_)));
        let written = |term: TermId| match query.kind {
            QueryKind::Psl(_) => ast.text(term),
            _ => text(sources, ast.terms[term].span),
        };
        let operand = |(&atom, &term): (&ExprId, &TermId)| match written(term) {
            text if is_mixed => (atom, format!("{{{text}}}")),
            text if ast.needs_parentheses(term) => (atom, format!("({text})")),
            text => (atom, text),
        };
        let atoms: FxHashMap<ExprId, String> = translator.atoms.iter().map(operand).collect();
        let premise_text = |premise: &Formula<ExprId>| match premise {
            Formula::Atom(atom) if !is_mixed => written(translator.atoms[atom]),
            _ => {
                let spelling =
                    Spelling { is_smv: !is_mixed, joins_quantifiers: true, ..Spelling::default() };
                premise.spelled(spelling, &|atom| atoms[atom].clone())
            }
        };
        let premises =
            formula.premises().into_iter().take(4).map(premise_text).collect::<Vec<_>>().join(", ");
        let (text, span) = (text(sources, query.span), Some(query.span));
        let property = Property {
            name,
            description: None,
            sentence: None,
            text,
            formula,
            fairness: Fairness::None,
            expected: Verdict::Holds,
            span,
        };
        self.builder.program.specs.push(Spec { property, premises, atoms, unsupported });
        Some(())
    }
}

impl SpecTranslator<'_, '_> {
    /// A mistake becomes the error, so that the model's other properties are still checked.
    fn psl(
        &mut self,
        property: &PslProperty,
        sources: &Sources,
    ) -> Result<Formula<ExprId>, String> {
        self.keyword = if property.is_branching { "CTLSPEC" } else { "LTLSPEC" };
        let builder = &mut self.flattener.builder;
        let (earlier, observed) =
            (std::mem::take(&mut builder.diagnostics), builder.program.observed.len());
        let formula = self.formula(property.formula, 0);
        let builder = &mut self.flattener.builder;
        let mistakes = std::mem::replace(&mut builder.diagnostics, earlier).finish(sources);
        let Some(formula) = formula else {
            builder.program.observed.truncate(observed);
            return Err(mistakes.into_iter().next().map(|first| first.message).unwrap_or_default());
        };
        Ok(if property.is_branching { formula } else { formula.under(Operator::AllPaths) })
    }

    fn atom(&mut self, id: TermId) -> Option<Formula<ExprId>> {
        let access = if matches!(self.keyword, "LTLSPEC" | "INVARSPEC" | GIVEN) {
            ReadAccess::NextState
        } else {
            ReadAccess::State
        };
        let whole = self.flattener.constraint(id, self.instance, access, self.keyword)?;
        self.flattener.builder.program.observed.push(whole);
        // An implication is kept in view, so that a premise that is never true can be named.
        let term = &self.flattener.ast.terms[id];
        let (SmvForm::Operator("->"), &[premise, conclusion]) = (&term.form, &term.operands[..])
        else {
            self.atoms.insert(whole, id);
            return Some(Formula::Atom(whole));
        };
        let sides = [
            self.flattener.value(premise, self.instance)?,
            self.flattener.value(conclusion, self.instance)?,
        ];
        self.atoms.extend(sides.into_iter().zip([premise, conclusion]));
        Some(Formula::Apply(Operator::Implies, sides.map(Formula::Atom).into()))
    }

    fn formula(&mut self, id: TermId, depth: usize) -> Option<Formula<ExprId>> {
        let term = &self.flattener.ast.terms[id];
        let operator = match term.form {
            _ if !term.is_temporal => return self.atom(id),
            _ if depth > MOST_NESTING => {
                return self
                    .flattener
                    .builder
                    .fail(term.span, format!("this is nested more than {MOST_NESTING} deep"));
            }
            SmvForm::Temporal(..) => None,
            SmvForm::Operator("!") => Some(Operator::Not),
            SmvForm::Operator("&") => Some(Operator::And),
            SmvForm::Operator("|") => Some(Operator::Or),
            SmvForm::Operator("->") => Some(Operator::Implies),
            SmvForm::Operator("xor" | "!=") => Some(Operator::Xor),
            SmvForm::Operator("xnor" | "<->" | "=") => Some(Operator::Iff),
            // This reports the temporal operator that is out of place.
            _ => return self.atom(id),
        };
        let operands: Vec<_> =
            term.operands.iter().map(|&operand| self.formula(operand, depth + 1)).collect();
        let operands: Vec<Formula<ExprId>> = operands.into_iter().collect::<Option<_>>()?;

        match term.form {
            SmvForm::Temporal(word, bounds) => self.temporal(word, bounds, operands, term.span),
            _ => Some(Formula::Apply(operator?, operands)),
        }
    }

    fn temporal(
        &mut self,
        word: &str,
        bounds: Option<Bounds>,
        mut operands: Vec<Formula<ExprId>>,
        span: Span,
    ) -> Option<Formula<ExprId>> {
        let is_ctl = word.starts_with(['A', 'E']);
        let fits = match self.keyword {
            "LTLSPEC" => !is_ctl,
            "INVARSPEC" => false,
            other => is_ctl || other == GIVEN,
        };
        if !fits || word == "BU" {
            let home = if is_ctl {
                "`CTLSPEC`"
            } else if word == "BU" {
                "`A [ … ]` or `E [ … ]`"
            } else {
                "`LTLSPEC`"
            };
            return self.flattener.builder.fail(
                span,
                format!("this temporal operator belongs in {home}, not in `{}`", self.keyword),
            );
        }
        let operator = match word.as_bytes()[word.len() - 1] {
            b'X' => Operator::Next,
            b'F' => Operator::Finally(bounds),
            b'G' => Operator::Globally(bounds),
            b'U' => Operator::Until(bounds),
            b'V' => Operator::Release,
            b'Y' => Operator::Previous,
            b'Z' => Operator::WeakPrevious,
            b'T' => Operator::Triggered,
            letter => {
                let goal = operands.pop()?;
                let hold = operands.pop().unwrap_or(Formula::constant(true));
                return match letter {
                    b'H' => Some(
                        self.since(hold, goal.under(Operator::Not), bounds, span)?
                            .under(Operator::Not),
                    ),
                    _ => self.since(hold, goal, bounds, span),
                };
            }
        };
        let path = Formula::Apply(operator, operands);
        Some(if is_ctl {
            path.under(if word.starts_with('A') { Operator::AllPaths } else { Operator::SomePath })
        } else {
            path
        })
    }

    fn since(
        &mut self,
        hold: Formula<ExprId>,
        goal: Formula<ExprId>,
        bounds: Option<Bounds>,
        span: Span,
    ) -> Option<Formula<ExprId>> {
        let Some(Bounds { from, to }) = bounds else {
            return Some(Formula::Apply(Operator::Since, vec![hold, goal]));
        };
        if to > MOST_PAST_STEPS || to * (hold.size() + goal.size()) as u64 > MOST_UNROLLED_TERMS {
            return self.flattener.builder.fail(
                span,
                format!(
                    "a bound on the past is at most {MOST_PAST_STEPS}, and less where they nest"
                ),
            );
        }
        Some((0..to).rev().fold(goal.clone(), |earlier, step| {
            let held = Formula::Apply(
                Operator::And,
                vec![hold.clone(), earlier.under(Operator::Previous)],
            );
            if step >= from { Formula::Apply(Operator::Or, vec![goal.clone(), held]) } else { held }
        }))
    }
}
