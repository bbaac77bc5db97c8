//! Writes a term that has no temporal operator in SMV's syntax, for terms that were not read in it.

use super::ast::{Ast, SmvForm, TermId};
use crate::base::limits::deeper;

fn is_infix(word: &str) -> bool {
    matches!(word, "mod" | "union" | "in" | "xor" | "xnor")
        || word != "!" && !word.starts_with(char::is_alphabetic)
}

impl Ast {
    /// Whether an operator beside the term's text could take a part of it.
    pub fn needs_parentheses(&self, id: TermId) -> bool {
        match self.terms[id].form {
            SmvForm::Operator(word) => is_infix(word),
            SmvForm::Case | SmvForm::Set => true,
            _ => false,
        }
    }

    pub fn text(&self, id: TermId) -> String {
        let term = &self.terms[id];
        let operand = |&id: &TermId| {
            let text = deeper(|| self.text(id));
            // Two minus signs would start a comment.
            if self.needs_parentheses(id) || text.starts_with('-') {
                format!("({text})")
            } else {
                text
            }
        };
        let operands: Vec<String> = term.operands.iter().map(operand).collect();
        match &term.form {
            SmvForm::Constant(value) => value.to_string(),
            SmvForm::Name(name) => name.clone(),
            SmvForm::Member(field) => format!("{}.{field}", operands[0]),
            SmvForm::Subscript => format!("{}[{}]", operands[0], operands[1..].join(":")),
            SmvForm::Operator("!") => format!("!{}", operands[0]),
            SmvForm::Operator("neg") => format!("-{}", operands[0]),
            SmvForm::Operator(word) if is_infix(word) => operands.join(&format!(" {word} ")),
            SmvForm::Operator(word) | SmvForm::Temporal(word, _) => {
                format!("{word}({})", operands.join(", "))
            }
            SmvForm::Case => {
                let arms: String = operands.chunks(2).map(|arm| arm.join(" : ") + "; ").collect();
                format!("case {arms}esac")
            }
            SmvForm::Set => format!("{{{}}}", operands.join(", ")),
            SmvForm::Array => format!("[{}]", operands.join(", ")),
        }
    }
}
