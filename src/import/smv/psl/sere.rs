//! PSL's sequential extended regular expressions (SEREs), as far as LTL can express them.
//!
//! A SERE is kept as a union of *chains*. A chain is a row of conditions, each of which takes one
//! step or any number of steps. Such unions are closed under all of PSL's operators on sequences,
//! except the endless repetition of more than one step, which can count modulo a number.

use crate::import::smv::ast::TermId;

/// Of all the chains of one SERE together.
const MOST_LINKS: usize = 20_000;

/// The error says why the property cannot be checked.
type Built<T = Sere> = Result<T, String>;
/// Makes the conjunction of two conditions.
pub type Conjoin<'a> = &'a mut dyn FnMut(TermId, TermId) -> Built<TermId>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Link {
    Once(TermId),
    /// For any number of steps, or none.
    Starred(TermId),
}

#[derive(Clone, Default)]
pub struct Sere {
    chains: Vec<Vec<Link>>,
    /// The links and the chains, counted together.
    size: usize,
}

fn too_long() -> String {
    format!("a sequence in it expands to more than {MOST_LINKS} steps")
}

impl Sere {
    pub fn of(chain: &[Link]) -> Sere {
        Sere { chains: vec![chain.to_vec()], size: chain.len() + 1 }
    }

    fn add(&mut self, parts: &[&[Link]]) -> Built<()> {
        self.size += self.chains.push_mut(parts.concat()).len() + 1;
        if self.size > MOST_LINKS { Err(too_long()) } else { Ok(()) }
    }

    /// Its condition, if it is a single step.
    pub fn condition(&self) -> Option<TermId> {
        match &self.chains[..] {
            [chain] if let [Link::Once(condition)] = chain[..] => Some(condition),
            _ => None,
        }
    }

    /// The matches that are not empty, each as the links before its last step and that step.
    pub fn by_last_step(&self) -> Vec<(&[Link], TermId)> {
        let mut endings = Vec::new();
        for chain in &self.chains {
            for (position, &link) in chain.iter().enumerate().rev() {
                match link {
                    Link::Starred(last) => endings.push((&chain[..=position], last)),
                    Link::Once(last) => {
                        endings.push((&chain[..position], last));
                        break;
                    }
                }
            }
        }
        endings
    }

    /// `r | s`
    pub fn or(mut self, other: &Sere) -> Built {
        other.chains.iter().try_for_each(|chain| self.add(&[chain]))?;
        Ok(self)
    }

    /// `r ; s`
    pub fn then(&self, other: &Sere) -> Built {
        let mut joined = Sere::default();
        for first in &self.chains {
            other.chains.iter().try_for_each(|second| joined.add(&[first, second]))?;
        }
        Ok(joined)
    }

    /// `r : s`, in which the last step of `r` is the first of `s`.
    pub fn fused(&self, other: &Sere, always: TermId, conjoin: Conjoin<'_>) -> Built {
        let mut fused = Sere::default();
        for (before, last) in self.by_last_step() {
            let from_last = Sere::of(&[Link::Once(last), Link::Starred(always)]);
            fused = fused.or(&Sere::of(before).then(&from_last.intersected(other, conjoin)?)?)?;
        }
        Ok(fused)
    }

    /// `r && s`: both match the same steps. This is the product of two automata.
    pub fn intersected(&self, other: &Sere, conjoin: Conjoin<'_>) -> Built {
        use Link::{Once, Starred};
        let (mut product, mut visited) = (Sere::default(), 0);
        let pairs =
            self.chains.iter().flat_map(|left| other.chains.iter().map(move |right| (left, right)));
        for (left, right) in pairs {
            let mut pending = vec![(Vec::new(), &left[..], &right[..])];
            while let Some((mut chain, left, right)) = pending.pop() {
                visited += 1;
                if visited > MOST_LINKS {
                    return Err(too_long());
                }
                match (left, right) {
                    ([], []) => product.add(&[&chain])?,
                    ([Starred(a), left_rest @ ..], [Starred(b), right_rest @ ..]) => {
                        chain.push(Starred(conjoin(*a, *b)?));
                        pending
                            .extend([(chain.clone(), left_rest, right), (chain, left, right_rest)]);
                    }
                    (starred @ [Starred(a), after @ ..], other)
                    | (other, starred @ [Starred(a), after @ ..]) => {
                        pending.push((chain.clone(), after, other));
                        if let [Once(b), rest @ ..] = other {
                            chain.push(Once(conjoin(*a, *b)?));
                            pending.push((chain, starred, rest));
                        }
                    }
                    ([Once(a), left_rest @ ..], [Once(b), right_rest @ ..]) => {
                        chain.push(Once(conjoin(*a, *b)?));
                        pending.push((chain, left_rest, right_rest));
                    }
                    _ => {}
                }
            }
        }
        Ok(product)
    }

    /// `r[*least:most]`, where `None` is `inf`.
    pub fn repeated(&self, least: u32, most: Option<u32>) -> Built {
        if most.unwrap_or(least) as usize > MOST_LINKS {
            return Err(too_long());
        }
        let mut power = (0..least).try_fold(Sere::of(&[]), |power, _| power.then(self))?;
        let Some(most) = most else {
            let condition = self.condition().ok_or(
                "csmv repeats without a bound only a single condition, as in `a[*]` or `(a | b)[*]`",
            )?;
            return power.then(&Sere::of(&[Link::Starred(condition)]));
        };
        let mut union = power.clone();
        for _ in least..most {
            power = power.then(self)?;
            union = union.or(&power)?;
        }
        Ok(union)
    }
}
