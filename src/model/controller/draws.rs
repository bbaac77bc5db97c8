//! Gives each draw of the controller its least value. The environment keeps its draws, so a function that
//! draws is copied.

use std::collections::BTreeMap;

use super::usage::Usage;
use crate::base::Span;
use crate::base::limits::deeper;
use crate::model::code::{
    Action, Check, Code, CodeKind, Distribution, LValue, Op, Type, Word, real,
};
use crate::model::{Extension, Machine};

pub struct DrawRemover<'a> {
    extension: &'a mut Extension,
    /// By function, the one that the controller calls in its place.
    copies: BTreeMap<usize, usize>,
    /// The places of the draws that had several values.
    pub removed: Vec<Span>,
    /// The first draw that has no least value.
    pub refused: Option<Span>,
}

impl<'a> DrawRemover<'a> {
    pub fn new(extension: &'a mut Extension) -> Self {
        let copies = extension
            .externals
            .iter()
            .map(|external| (external.function, external.function))
            .collect();
        DrawRemover { extension, copies, removed: Vec::new(), refused: None }
    }

    pub fn in_machine(&mut self, machine: &mut Machine) {
        for node in &mut machine.nodes {
            self.in_actions(&mut node.entry);
            node.delay.iter_mut().for_each(|delay| self.in_code(&mut delay.possible));
            node.edges.iter_mut().for_each(|edge| self.in_actions(&mut edge.action));
        }
    }

    fn in_actions(&mut self, actions: &mut [Action]) {
        for action in actions {
            if let Action::Assign(LValue::Element(_, index), ..) = action {
                self.in_code(index);
            }
            match action {
                Action::Assign(_, code, _) | Action::Evaluate(code) => self.in_code(code),
                Action::If(test, first, second)
                | Action::Loop { test, body: first, step: second, .. } => {
                    self.in_code(test);
                    deeper(|| [first, second].into_iter().for_each(|block| self.in_actions(block)));
                }
                Action::Break | Action::Continue | Action::Return => {}
            }
        }
    }

    fn copy_of(&mut self, function: usize) -> usize {
        if !self.copies.contains_key(&function) {
            let (mut copy, mut position) = (self.extension.functions[function].clone(), function);
            self.in_actions(&mut copy.body);
            if copy.body != self.extension.functions[function].body {
                position = self.extension.functions.len();
                self.extension.functions.push(copy);
            }
            self.copies.insert(function, position);
        }
        self.copies[&function]
    }

    fn in_code(&mut self, code: &mut Code) {
        let operands = match &mut code.kind {
            CodeKind::Read(LValue::Element(_, index)) => std::slice::from_mut(&mut **index),
            CodeKind::Constant(_) | CodeKind::Read(_) | CodeKind::Input(_) => return,
            CodeKind::Apply(_, operands) => &mut operands[..],
            CodeKind::Choose(operands) => &mut operands[..],
            CodeKind::Draw(_, operands) => operands,
            CodeKind::Call(function, operands) => {
                *function = self.copy_of(*function);
                operands
            }
        };
        deeper(|| operands.iter_mut().for_each(|operand| self.in_code(operand)));
        if let CodeKind::Draw(law, arguments) = &code.kind {
            match self.least_value(*law, arguments) {
                Some(least) => {
                    self.removed.extend(
                        (arguments.len() != 2 || arguments[0] != arguments[1])
                            .then_some(code.site.0),
                    );
                    code.kind = least;
                }
                None => self.refused = self.refused.or(Some(code.site.0)),
            }
        }
    }

    fn least_value(&self, law: Distribution, arguments: &[Code]) -> Option<CodeKind> {
        match (law, arguments) {
            (Distribution::Bernoulli, [chance]) => {
                let chance =
                    chance.constant().map(real).filter(|chance| (0.0..=1.0).contains(chance))?;
                Some(CodeKind::Constant(Word::from(chance == 1.0)))
            }
            (Distribution::Randint, [low, high]) => {
                if let (Some(least), Some(most)) = (low.constant(), high.constant())
                    && least <= most
                {
                    return Some(CodeKind::Constant(least));
                }
                let mut usage = Usage::default();
                arguments.iter().for_each(|argument| usage.add_code(self.extension, argument));
                let is_repeatable = usage.writes.is_empty()
                    && usage
                        .functions
                        .iter()
                        .all(|&function| self.extension.functions[function].returns.is_some());
                let code = |kind: CodeKind, ty: Type| Code { kind, ty, site: low.site };
                let is_valid = code(
                    CodeKind::Apply(Op::AtMost, Box::new([low.clone(), high.clone()])),
                    Type::Bool,
                );
                let zero = code(CodeKind::Constant(0), Type::Int);
                let fault = code(
                    CodeKind::Apply(Op::Below(Check::Range), Box::new([zero.clone(), zero])),
                    Type::Int,
                );
                is_repeatable.then(|| CodeKind::Choose(Box::new([is_valid, low.clone(), fault])))
            }
            _ => None,
        }
    }
}
