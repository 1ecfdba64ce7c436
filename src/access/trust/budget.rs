//! Limits the work that one trust policy can cause, since its lists multiply.
//!
//! The unit is about one comparison of two characters. Work is counted and not timed, so that every
//! scan gives the same answer.

use std::cell::Cell;

use super::callers::Callers;
use crate::parse::iam_policy::Condition;

/// This is enough to divide callers by any one list that fits in IAM's quota for a trust policy.
const STEPS: usize = 30_000_000;
/// The length of an ARN up to its resource.
const ARN_HEAD: usize = "arn:aws:iam::111122223333:".len();

/// The work that may still be done.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub(super) fn new() -> Self {
        Self::of(STEPS)
    }

    pub(super) fn of(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    pub(super) fn has(&self, cost: usize) -> bool {
        cost <= self.0.get()
    }

    /// Takes the cost from the budget. Returns false, and takes nothing, if too little is left.
    pub(super) fn spend(&self, cost: usize) -> bool {
        self.0.get().checked_sub(cost).map(|left| self.0.set(left)).is_some()
    }

    pub(super) fn spend_up_to(&self, cost: usize) {
        self.0.set(self.0.get().saturating_sub(cost));
    }
}

/// The size of a list of texts.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub texts: usize,
    pub bytes: usize,
}

impl Size {
    pub(super) fn of_conditions<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> Self {
        let mut size = Self::default();
        for condition in conditions {
            size.texts += condition.values.len().max(1);
            size.bytes +=
                condition.key.len() + condition.values.iter().map(String::len).sum::<usize>();
        }
        size
    }

    /// Returns the cost of comparing each text of this list with each text of the other.
    pub(super) fn times(self, other: Self) -> usize {
        self.bytes * other.texts + other.bytes * self.texts + self.texts * other.texts
    }
}

impl From<&Callers> for Size {
    fn from(callers: &Callers) -> Self {
        let bytes = match callers {
            Callers::Iam { resource, .. } => ARN_HEAD + resource.len(),
            Callers::Oidc { issuer, subject } => issuer.len() + subject.len(),
            Callers::Saml { provider: name } | Callers::Service { name } => name.len(),
        };
        Self { texts: 1, bytes }
    }
}
