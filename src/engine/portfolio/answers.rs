//! The best answer so far to each obligation.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::engine::answer::{Answer, DefectKind};
use crate::engine::problem::{Obligation, Obligations, Priority};

/// An answer, with where it came from.
#[derive(Clone)]
pub struct Post {
    pub answer: Answer,
    /// A provisional answer leaves its obligation open, and stands only if no final one comes.
    pub is_final: bool,
    /// The position of the engine in the portfolio, and its name when it posted this.
    pub member: usize,
    pub engine: Arc<str>,
}

impl Post {
    /// Of two equally good answers the first stands, unless an engine revises its own.
    fn replaces(&self, earlier: &Post) -> bool {
        (self.rank(), self.member == earlier.member) > (earlier.rank(), false)
    }

    fn rank(&self) -> [bool; 4] {
        let (has_run, has_caveat) = match &self.answer {
            Answer::Decision(decision) => {
                (!decision.counterexamples.is_empty(), decision.caveat.is_some())
            }
            _ => (false, false),
        };
        [self.is_final, !matches!(self.answer, Answer::GaveUp(_)), has_run, has_caveat]
    }
}

pub struct Answers {
    obligations: Obligations,
    posts: BTreeMap<Obligation, Post>,
    /// How many obligations of each of the two priorities are open.
    open_required: usize,
    open_extras: usize,
}

impl Answers {
    pub fn new(obligations: &Obligations) -> Answers {
        let count = |priority: Priority| obligations.values().filter(|&&p| p == priority).count();
        Answers {
            obligations: obligations.clone(),
            posts: BTreeMap::new(),
            open_required: count(Priority::Required),
            open_extras: count(Priority::Extra),
        }
    }

    pub fn get(&self, obligation: Obligation) -> Option<&Post> {
        self.posts.get(&obligation)
    }

    pub fn take(&mut self, obligation: Obligation) -> Option<Post> {
        self.posts.remove(&obligation)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Obligation, &Post)> {
        self.posts.iter().map(|(&obligation, post)| (obligation, post))
    }

    pub fn is_open(&self, obligation: Obligation) -> bool {
        self.obligations.contains_key(&obligation)
            && self.get(obligation).is_none_or(|post| !post.is_final)
    }

    pub fn has_fatal_defect(&self) -> bool {
        self.get(Obligation::WellFormed).is_some_and(|post| post.answer.is_fatal())
    }

    pub(super) fn is_complete(&self, with_extras: bool) -> bool {
        self.has_fatal_defect()
            || self.open_required == 0 && (!with_extras || self.open_extras == 0)
    }

    /// A fatal defect, or a contradiction, becomes the answer to `WellFormed` whatever that was.
    pub(super) fn record(&mut self, obligation: Obligation, post: Post) {
        let earlier = self.get(obligation);
        if let Some(earlier) = earlier.filter(|earlier| earlier.answer.contradicts(&post.answer)) {
            let engines = [&earlier.engine, &post.engine].map(|name| name.to_string());
            let answer = DefectKind::Disagreement(engines).into();
            self.posts.insert(Obligation::WellFormed, Post { answer, is_final: true, ..post });
        } else if post.answer.is_fatal() {
            self.posts.insert(Obligation::WellFormed, post);
        } else if self.is_open(obligation) && earlier.is_none_or(|earlier| post.replaces(earlier)) {
            match self.obligations[&obligation] {
                Priority::Required if post.is_final => self.open_required -= 1,
                Priority::Extra if post.is_final => self.open_extras -= 1,
                _ => {}
            }
            self.posts.insert(obligation, post);
        }
    }
}
