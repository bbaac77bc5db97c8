//! Pairs each sending edge with each receiving edge of another machine, and gives both the guard
//! that the two are enabled together.

use std::collections::BTreeMap;

use super::channels::Port;
use super::folding::{apply, choose};
use super::resolve::Resolver;
use crate::base::limits::deeper;
use crate::model::code::{Code, CodeKind, LValue, Site, Type};
use crate::model::{Atom, Formula, Guard, MachineId, Network, NodeId, Operator};

/// An edge that sends or receives.
pub struct Offer<'e> {
    pub machine: MachineId,
    pub from: NodeId,
    pub port: &'e Port,
    /// All that must hold on its own side, once its node's delay is over.
    pub enabled: Guard,
    /// Whether it waits for a delay.
    pub waits: bool,
    /// The size of its action, of which each pair has a copy.
    pub size: usize,
}

pub struct Pair {
    /// The positions of the sender and the receiver among the offers.
    pub offers: [usize; 2],
    /// For each of the two, the guard that both are enabled, given that it is ready at its node.
    pub guards: [Guard; 2],
}

/// Only a receiver's guard reads a local outside of a function.
fn reads_a_message(code: &Code) -> bool {
    code.parts().any(|part| matches!(part.kind, CodeKind::Read(LValue::Local(_))))
}

/// `code` with the sender's values in the place of the channel's locals. `None` if one of those is
/// not known before the step.
fn with_message(code: &Code, sender: &Port) -> Option<Code> {
    let inner = |code: &Code| deeper(|| with_message(code, sender));
    let kind = match &code.kind {
        CodeKind::Read(LValue::Local(local)) => {
            return sender.message.get(local - sender.channel.first_local()?).cloned();
        }
        CodeKind::Read(LValue::Element(id, index)) => {
            CodeKind::Read(LValue::Element(*id, Box::new(inner(index)?)))
        }
        CodeKind::Apply(op, operands) => {
            apply(*op, inner(&operands[0])?, inner(&operands[1])?, code.ty, code.site).kind
        }
        CodeKind::Choose(operands) => {
            let [test, then, otherwise] = operands.each_ref().map(inner);
            choose(test?, then?, otherwise?, code.site).kind
        }
        CodeKind::Call(function, arguments) => {
            CodeKind::Call(*function, arguments.iter().map(inner).collect::<Option<_>>()?)
        }
        other => other.clone(),
    };
    Some(Code { kind, ..*code })
}

fn conjunction(parts: impl IntoIterator<Item = Guard>) -> Guard {
    let parts = parts.into_iter().filter(|part| part.decide(&mut |_| Err(())) != Ok(true));
    Formula::Apply(Operator::And, parts.collect())
}

impl Offer<'_> {
    /// What its partner must know beside `enabled`.
    fn is_ready(&self) -> impl Iterator<Item = Guard> {
        let delay = self.waits.then_some(Atom::Ready(self.machine));
        [Atom::At(self.machine, self.from)].into_iter().chain(delay).map(Formula::Atom)
    }
}

impl Resolver<'_> {
    /// Pairs whose guard is false whatever the state are left out.
    pub fn pairs(&mut self, offers: &[Offer<'_>], model: &Network) -> Vec<Pair> {
        let mut by_channel: BTreeMap<&str, [Vec<usize>; 2]> = BTreeMap::new();
        for (position, Offer { port, .. }) in offers.iter().enumerate() {
            by_channel.entry(&port.channel.name).or_default()[usize::from(!port.sends)]
                .push(position);
        }
        // An edge with an error is missing here, and may be the partner.
        if !self.evaluator.diagnostics.has_errors() {
            self.report_lone_edges(offers, &by_channel, model);
        }
        let (mut pairs, written) = (Vec::new(), self.data.extension.predicates.len());
        for [senders, receivers] in by_channel.values() {
            for &sender in senders {
                for &receiver in receivers {
                    if !self.evaluator.has_terms_left() {
                        break;
                    }
                    let guards = self.guards_of_pair(&offers[sender], &offers[receiver]);
                    pairs.extend(guards.map(|guards| Pair { offers: [sender, receiver], guards }));
                }
            }
        }
        // Only their texts are still needed.
        for (code, _) in &mut self.data.extension.predicates[..written] {
            if reads_a_message(code) {
                *code = Code { kind: CodeKind::Constant(0), ty: Type::Bool, site: Site::default() };
            }
        }
        pairs
    }

    fn guards_of_pair(&mut self, sender: &Offer<'_>, receiver: &Offer<'_>) -> Option<[Guard; 2]> {
        self.evaluator.charge(1, 0, || sender.port.span)?;
        (sender.machine != receiver.machine).then_some(())?;
        let demands = receiver.port.demands.iter().chain([&receiver.enabled]);
        let demands = demands.map(|guard| self.for_sender(guard, sender.port, receiver.port));
        let demands: Vec<Guard> = demands.collect::<Option<_>>()?;
        let both = conjunction([sender.enabled.clone()].into_iter().chain(demands));
        (both.decide(&mut |_| Err(())) != Ok(false)).then_some(())?;
        let size = 2 * both.size() + sender.size + receiver.size + 6;
        self.evaluator.charge(size as u64, 0, || sender.port.span)?;
        Some(
            [receiver, sender].map(|partner| {
                conjunction(partner.is_ready().chain(both.operands().iter().cloned()))
            }),
        )
    }

    /// A receiver's guard, as it is for the message of `sender`.
    fn for_sender(&mut self, guard: &Guard, sender: &Port, receiver: &Port) -> Option<Guard> {
        let mut is_known = true;
        let guard = guard.map(&mut |atom| {
            let predicates = &self.data.extension.predicates;
            let (code, text) = match *atom {
                Atom::Data(at) if reads_a_message(&predicates[at].0) => &predicates[at],
                _ => return Formula::Atom(*atom),
            };
            let Some(code) = with_message(code, sender) else {
                is_known = false;
                return Formula::constant(false);
            };
            self.evaluator.charge(code.parts().count() as u64 - 1, 0, || receiver.span);
            self.data.predicate(code, text.clone())
        });
        if !is_known {
            self.evaluator.diagnostics.error_with_help(
                receiver.span,
                format!(
                    "this edge tests a value that is not known before the step, since `send {}` draws or changes something",
                    sender.text
                ),
                || Some("let the sender choose with `for`, or send `q[0]` and `pop` in its action".to_owned()),
            );
        }
        is_known.then_some(guard)
    }

    /// An edge is lone if no other machine has the opposite on its channel, in any round of a loop
    /// around the edge.
    fn report_lone_edges(
        &mut self,
        offers: &[Offer<'_>],
        by_channel: &BTreeMap<&str, [Vec<usize>; 2]>,
        model: &Network,
    ) {
        for rounds in grouped_by_text(offers).values() {
            let opposites = |Offer { port, .. }: &Offer<'_>| {
                &by_channel[port.channel.name.as_str()][usize::from(port.sends)]
            };
            let has_partner = |offer: &&Offer<'_>| {
                opposites(offer).iter().any(|&other| offers[other].machine != offer.machine)
            };
            if rounds.iter().any(has_partner) {
                continue;
            }
            let Offer { machine, port, .. } = rounds[0];
            let verb = if port.sends { "receives" } else { "sends" };
            let (channel, machine) = (&port.channel.name, &model.machines[*machine].name);
            let message = match opposites(rounds[0]).is_empty() {
                true => format!("this edge has no partner: nothing {verb} on `{channel}`"),
                false => format!(
                    "this edge has no partner: only `{machine}` itself {verb} on `{channel}`, and a rendezvous takes two machines"
                ),
            };
            self.evaluator.diagnostics.error(port.span, message);
        }
    }
}

/// The offers that a machine has from each written `send` or `receive`.
fn grouped_by_text<'o, 'e>(
    offers: &'o [Offer<'e>],
) -> BTreeMap<(MachineId, crate::base::FileId, u32), Vec<&'o Offer<'e>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for offer in offers {
        let span = offer.port.span;
        groups.entry((offer.machine, span.file, span.start)).or_default().push(offer);
    }
    groups
}
