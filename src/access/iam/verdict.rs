//! Defines IAM's answer to a request, or to several that are made in turn.

use std::sync::Arc;

use itertools::Itertools;

use super::action::Action;
use super::caller::Attachment;
use crate::access::permissions::Decision;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::access) struct Verdict {
    pub decision: Decision,
    /// What was not decided, or why the answer is no.
    pub reasons: Vec<String>,
    /// Each action that needs an identity policy, with the policy that allows it.
    pub allowed_by: Vec<(Action, Arc<Attachment>)>,
    /// Whether that permission may be denied by SCPs, which were not read.
    pub lacks_scps: bool,
}

impl Verdict {
    pub(in crate::access) const YES: Self = Self::bare(Decision::Yes);
    pub(in crate::access) const NO: Self = Self::bare(Decision::No);

    const fn bare(decision: Decision) -> Self {
        Self { decision, reasons: Vec::new(), allowed_by: Vec::new(), lacks_scps: false }
    }

    pub(in crate::access) fn is_no(&self) -> bool {
        self.decision == Decision::No
    }

    /// Limits the answer to unknown, if there is any doubt.
    pub(in crate::access) fn doubting(mut self, doubts: impl IntoIterator<Item = String>) -> Self {
        for doubt in doubts.into_iter().filter(|_| self.decision != Decision::No).collect_vec() {
            self.decision = Decision::Unknown;
            self.reasons.push(doubt);
        }
        self
    }

    /// Returns the answer to this request and the next one together.
    pub(in crate::access) fn and(mut self, next: impl FnOnce() -> Self) -> Self {
        if self.is_no() {
            return self;
        }
        let next = next();
        if next.is_no() {
            return next;
        }
        self.decision = self.decision.min(next.decision);
        self.reasons = self.reasons.into_iter().chain(next.reasons).unique().collect();
        self.allowed_by.extend(next.allowed_by);
        self.lacks_scps |= next.lacks_scps;
        self
    }

    /// Returns the first of the best answers, and asks no further after a yes.
    pub(in crate::access) fn best(all: impl IntoIterator<Item = Self>) -> Self {
        let mut best: Option<Self> = None;
        for next in all {
            if next.decision == Decision::Yes {
                return next;
            }
            if best.as_ref().is_none_or(|best| next.decision > best.decision) {
                best = Some(next);
            }
        }
        best.unwrap_or(Self::NO)
    }

    pub(in crate::access) fn policies(&self) -> impl Iterator<Item = &Arc<Attachment>> {
        self.allowed_by.iter().map(|(_, policy)| policy).unique()
    }
}
