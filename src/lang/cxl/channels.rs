//! Declares channels, and compiles the `send` or the `receive` of one edge.
//!
//! A channel has locals that hold its message during a step. A sender's action starts by setting
//! them, and a receiver's by copying them to its variables.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::code::{Compiler, Effect};
use super::containers::are_equal;
use super::items::{ChannelItem, PortItem, WithText};
use super::resolve::Resolver;
use super::scope::{Binding, Scope};
use super::value::{Place, Storage, Value};
use crate::base::{Span, near_miss, nearest};
use crate::lang::symbols::{SymbolKind, word_span};
use crate::lang::syntax::code::{CodeForm, CodeTerm, Identifier, PortAst, Selector};
use crate::lang::syntax::{Name, Range};
use crate::lang::xml::Text;
use crate::model::code::{Action, Code, Type};
use crate::model::{Channel, Guard, MachineId, Notation, Rendezvous};

#[derive(Clone)]
pub struct DeclaredChannel {
    channel: Arc<Channel>,
    /// The locals for each value of a message.
    places: Vec<Place>,
}

/// By full name; `None` for one whose error has been reported.
pub type Channels = FxHashMap<String, Option<DeclaredChannel>>;

/// The `send` or the `receive` of an edge.
pub struct Port {
    pub channel: Arc<Channel>,
    pub sends: bool,
    /// What runs before the edge's own action.
    pub action: Vec<Action>,
    /// What a sender sends, scalar by scalar, as read in the state before the step. It ends before
    /// the first value that draws or writes.
    pub message: Vec<Code>,
    /// What a receiver's constants demand of the channel's locals.
    pub demands: Vec<Guard>,
    /// That of the edge, with the new names that a receiver gives to values.
    pub scope: Scope,
    /// Such as `c[2](x, _)`.
    pub text: String,
    pub span: Span,
}

impl Port {
    /// What the model keeps of it, before it has a partner.
    pub fn alone(&self, guard: &Guard) -> Box<Rendezvous> {
        Box::new(Rendezvous {
            channel: self.channel.clone(),
            sends: self.sends,
            text: self.text.clone(),
            guard: guard.clone(),
            message_actions: self.action.len(),
            copy: 0,
            partner: None,
        })
    }
}

fn counted_values(count: usize) -> String {
    match count {
        0 => "no value".to_owned(),
        1 => "1 value".to_owned(),
        _ => format!("{count} values"),
    }
}

impl Resolver<'_> {
    pub fn declare_channels(&mut self) -> Channels {
        let mut channels = Channels::default();
        for (item, scope) in &self.declarations.channels {
            let text = &item.name.text;
            let Some(name) = self.evaluator.declared_name(SymbolKind::Channel, &item.name, scope)
            else {
                continue;
            };
            if channels.is_empty() && !self.data.extension.is_interleaved {
                let help = match self.data.notation {
                    Notation::Cxl => r#"write `schedule="interleaved"` on the root"#,
                    Notation::Csm => "write `interleaved` after the name of the `system`",
                };
                self.evaluator.diagnostics.error_with_help(
                    text.span(),
                    "a channel needs an interleaved model, and here the machines run in lock step",
                    || Some(format!("{help}, or let the machines emit signals")),
                );
            }
            let channel = self.declare_channel(&name, item, scope);
            if channels.insert(name.clone(), channel).is_some() {
                let message = format!("the channel `{name}` is declared twice");
                self.evaluator.diagnostics.error(text.span(), message);
            }
        }
        channels
    }

    fn declare_channel(
        &mut self,
        name: &str,
        item: &ChannelItem,
        scope: &Scope,
    ) -> Option<DeclaredChannel> {
        let (mut places, mut parts) = (Vec::new(), Vec::new());
        if let Some(written) = &item.types {
            let WithText { text, tree } = &**written.as_ref()?;
            let first_local = self.data.extension.locals.len();
            let mut compiler =
                Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Constant);
            for written in tree {
                let local = Identifier { text: "message".to_owned(), range: written.range.clone() };
                let ty = compiler.data_type(written)?;
                let place = places.push_mut(compiler.declare_local(&local, ty.clone())?);
                parts.push((ty, compiler.read(place)?.leaves));
            }
            let extension = &mut self.data.extension;
            extension.message_locals.extend(first_local..extension.locals.len());
        }
        Some(DeclaredChannel {
            channel: Arc::new(Channel { name: name.to_owned(), parts }),
            places,
        })
    }

    fn channel(
        &mut self,
        channels: &Channels,
        WithText { text, tree }: &WithText<PortAst>,
        scope: &Scope,
    ) -> Option<DeclaredChannel> {
        let (range, head) = (tree.head.range.clone(), tree.head.text.clone());
        let bare = Name { range, head, is_quoted: false, rest: Vec::new() };
        let mut name = self.evaluator.expand_name(&bare, text, scope)?;
        let mut compiler = Compiler::new(&mut self.data, self.evaluator, text, scope, Effect::Read);
        for selector in &tree.selectors {
            match selector {
                Selector::Member(member) | Selector::Method(member, _) => {
                    name.text += &format!(".{}", member.text)
                }
                Selector::Index(index) => {
                    let code = compiler.operand(index, Type::Int, false)?;
                    let Some(at) = compiler.evaluated(code)?.constant() else {
                        let written = &text.value[index.range.clone()];
                        compiler.evaluator.diagnostics.error_with_help(
                            text.span_of(&index.range),
                            "the index of a channel must be a constant",
                            || Some(format!("give the edge `for k in T where k == {written}`, and use `k` here")),
                        );
                        return None;
                    };
                    name.text += &format!("[{at}]");
                }
            }
        }
        let found = name.candidates().find_map(|full| channels.get_key_value(&full));
        match found {
            Some((full, _)) => {
                compiler.note_path(SymbolKind::Channel, full, &tree.head, &tree.selectors)
            }
            None => compiler.note_unknown(&tree.head, &tree.selectors, &[SymbolKind::Channel]),
        }
        if found.is_none() {
            let declaration = match self.data.notation {
                Notation::Cxl => format!("<chan name=\"{}\"/>", name.text),
                Notation::Csm => format!("chan {}", name.text),
            };
            let known = channels.keys().map(|full| name.shorten(full));
            self.evaluator.diagnostics.error_with_help(
                text.span_of(&tree.name_range),
                format!("unknown channel `{}`", name.text),
                || nearest(&name.text, known).or(Some(format!("declare it with `{declaration}`"))),
            );
        }
        found?.1.clone()
    }

    /// `uses` are the texts in which a receiver's new names can stand.
    pub fn port(
        &mut self,
        channels: &Channels,
        item: &PortItem,
        uses: &[&Text],
        (scope, machine): (&Scope, MachineId),
    ) -> Option<Port> {
        let WithText { text, tree } = &*item.written;
        let DeclaredChannel { channel, places } = self.channel(channels, &item.written, scope)?;
        if tree.arguments.len() != places.len() {
            let types = Vec::from_iter(places.iter().map(|place| place.ty.to_string())).join(", ");
            let [carried, given] = [places.len(), tree.arguments.len()].map(counted_values);
            self.evaluator.diagnostics.error_with_help(
                text.span(),
                format!("`{}` carries {carried}, and this has {given}", channel.name),
                || (!places.is_empty()).then(|| format!("it is `{}({types})`", channel.name)),
            );
            return None;
        }
        let mut port = Port {
            text: channel.name.clone() + &scope.filled_in(&text.value[tree.name_range.end..]),
            channel,
            sends: item.sends,
            action: Vec::new(),
            message: Vec::new(),
            demands: Vec::new(),
            scope: scope.clone(),
            span: text.span(),
        };
        let (mut is_right, mut is_pure) = (true, true);
        for (argument, place) in tree.arguments.iter().zip(&places) {
            let scope = port.scope.clone();
            let compiler =
                Compiler::new(&mut self.data, self.evaluator, text, &scope, Effect::Write);
            let mut compiler = Compiler { machine: Some(machine), ..compiler };
            let compiled = if item.sends {
                compiler.send(argument, place, &mut port, &mut is_pure)
            } else if let Some(name) = new_name(argument, &mut compiler) {
                let is_signal = self.declarations.signals.contains_key(name);
                let is_used = is_used(name, uses, &text.value[argument.range.end..]);
                compiler.check_new_name(name, &argument.range, is_signal, is_used);
                let value = compiler.read(place)?.into_place(compiler.site(&argument.range));
                let span = word_span(text, argument.range.start, name);
                port.scope = compiler.evaluator.bind(
                    &scope,
                    SymbolKind::Received,
                    name,
                    span,
                    Binding::Received(value),
                );
                Some(())
            } else {
                compiler.receive(argument, place, &mut port)
            };
            is_right &= compiled.is_some();
        }
        is_right.then_some(port)
    }
}

fn bare_word(term: &CodeTerm) -> Option<&str> {
    let CodeForm::Name(head, selectors) = &term.form else { return None };
    (selectors.is_empty() && !head.is_quoted()).then_some(&head.text)
}

fn new_name<'t>(argument: &'t CodeTerm, compiler: &mut Compiler<'_>) -> Option<&'t str> {
    bare_word(argument).filter(|&word| word != "_" && !compiler.names_data(argument))
}

fn is_used(name: &str, uses: &[&Text], later_arguments: &str) -> bool {
    let texts = uses.iter().map(|text| text.value.as_str()).chain([later_arguments]);
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.any(|word| word == name)
}

impl Compiler<'_> {
    fn send(
        &mut self,
        argument: &CodeTerm,
        place: &Place,
        port: &mut Port,
        is_pure: &mut bool,
    ) -> Option<()> {
        let (value, has_effect) = self.with_effect(|compiler| {
            let value = compiler.assigned(argument, Some(&place.ty), &mut port.action)?;
            compiler.coerced(value, &place.ty, &argument.range)
        })?;
        *is_pure &= !has_effect;
        port.message.extend(value.scalars().filter(|_| *is_pure).cloned());
        self.write_apart(place, value, self.site(&argument.range), &mut port.action)
    }

    /// A name that nothing uses is most likely a variable's, mistyped.
    fn check_new_name(&mut self, name: &str, range: &Range, is_signal: bool, is_used: bool) {
        let span = self.text.span_of(range);
        if is_signal {
            let message = format!("`{name}` is a signal, which cannot receive a value");
            self.evaluator.diagnostics.error(span, message);
        } else if !is_used {
            let own = self.scope.machine().map(|machine| format!("{machine}.")).unwrap_or_default();
            let variables = self.data.variables.keys();
            let variables = variables.map(|full| full.strip_prefix(&own).unwrap_or(full));
            let mut known = Vec::from_iter(variables.map(str::to_owned));
            known.extend(self.evaluator.enum_values.keys().cloned());
            self.evaluator.diagnostics.error_with_help(
                span,
                format!("`{name}` is no variable, and neither the guard nor the action uses it"),
                || near_miss(name, &known).or(Some("write `_` to drop the value".to_owned())),
            );
        }
    }

    /// Into a variable, or as a constant that the message must have.
    fn receive(&mut self, argument: &CodeTerm, place: &Place, port: &mut Port) -> Option<()> {
        if bare_word(argument) == Some("_") {
            return Some(());
        }
        let (site, message) = (self.site(&argument.range), self.read(place)?);
        let written = self.place(argument, Some(&place.ty))?;
        if matches!(written.storage, Storage::Variables(_)) {
            let target = self.assignable(argument, &mut port.action)?;
            let message = self.coerced(message, &target.ty, &argument.range)?;
            return self.write_apart(&target, message, site, &mut port.action);
        }
        let wanted: Value = self.read(&written)?;
        let wanted = self.coerced(wanted, &place.ty, &argument.range)?;
        if wanted.scalars().any(|code| code.constant().is_none()) {
            self.evaluator.diagnostics.error_with_help(
                site.0,
                "`receive` takes a variable, a new name, a constant or `_`",
                || {
                    Some(
                        "to test the value, give it a new name and use that in the guard"
                            .to_owned(),
                    )
                },
            );
            return None;
        }
        let text = format!("{{{}}}", port.text);
        port.demands.push(self.data.predicate(are_equal(message, wanted, site), text));
        Some(())
    }
}
