//! Describes what a principal does with its IAM permissions to get further.

use std::sync::Arc;

use itertools::Itertools;

use super::route::Step;
use super::search::Certainty;
use crate::access::Decision;
use crate::access::iam::{Administrator, Caller, Holder, Verdict};
use crate::model::{Confidence, Principal};

#[derive(Clone)]
pub(super) struct Means {
    pub verdict: Verdict,
    /// The words that follow "it can".
    pub action: String,
    /// How sure it is that the calls have this effect, if IAM allows them.
    pub confidence: Confidence,
    /// The steps inside the cluster that follow.
    pub then: Vec<Step>,
    /// Whether the answer is in doubt because a source of the cluster was not read.
    pub lacks_source: bool,
}

/// One holder's best means to one end.
pub(super) struct Way {
    pub holder: Principal,
    pub means: Arc<Means>,
    /// Whether it stands among the administrators of its account, and not for itself.
    pub is_administrator: bool,
}

impl Means {
    /// Returns `None` if IAM refuses the calls.
    pub(super) fn new(verdict: Verdict, action: impl FnOnce() -> String) -> Option<Self> {
        (!verdict.is_no()).then(|| Self {
            verdict,
            action: action(),
            confidence: Confidence::High,
            then: Vec::new(),
            lacks_source: false,
        })
    }

    pub(super) fn at_most(self, confidence: Confidence) -> Self {
        Self { confidence: self.confidence.min(confidence), ..self }
    }

    /// Puts other calls before these. Returns `None` if IAM refuses them.
    pub(super) fn after(self, first: Verdict, action: &str) -> Option<Self> {
        let verdict = first.and(|| self.verdict);
        let action = format!("{action}, then {}", self.action);
        (!verdict.is_no()).then_some(Self { verdict, action, ..self })
    }

    /// Returns the first of the best means, and looks no further than a certain one.
    pub(super) fn best(all: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let mut best: Option<Self> = None;
        for next in all.into_iter().flatten() {
            if next.certainty() == Some(Confidence::High) {
                return Some(next);
            }
            if best.as_ref().is_none_or(|best| next.certainty() > best.certainty()) {
                best = Some(next);
            }
        }
        best
    }

    /// Returns the better of `first` and what `next` finds.
    pub(super) fn or(first: Option<Self>, next: impl FnOnce() -> Option<Self>) -> Option<Self> {
        Self::best([first].into_iter().chain(std::iter::once_with(next)))
    }

    pub(super) fn certainty(&self) -> Certainty {
        (self.verdict.decision == Decision::Yes).then_some(self.confidence)
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = Step> {
        let allowed = self.verdict.policies().map(|policy| {
            let own = self.verdict.allowed_by.iter().filter(|(_, by)| by == policy);
            format!("{policy} allows {}", own.map(|(action, _)| action).unique().join(" and "))
        });
        let own = Step { action: self.action.clone(), by: { allowed }.join("; ") };
        [own].into_iter().chain(self.then.iter().cloned())
    }
}

impl Way {
    /// Finds the holder's best means. An administrator may first give itself more permissions.
    pub(super) fn of(holder: &Holder, find: impl Fn(&Caller) -> Option<Means>) -> Option<Self> {
        let mut best = find(&holder.caller);
        let stands_among_them = |administrator: &&Administrator| match &best {
            None => true,
            Some(own) if own.certainty().is_some() => administrator.is_outright,
            // If the same conditions decide both, it is an administrator whenever it gets in.
            Some(own) => {
                administrator.verdict.reasons.iter().all(|it| own.verdict.reasons.contains(it))
            }
        };
        let administrator = holder.administrator.as_ref().filter(stands_among_them);
        if let Some(administrator) = administrator {
            best = Means::or(best, || {
                let mut means = find(&administrator.elevated)?;
                means.verdict.allowed_by.clear();
                means.after(administrator.verdict.clone(), "give itself more IAM permissions")
            });
        }
        let holder = holder.caller.arn.clone();
        Some(Self { holder, means: Arc::new(best?), is_administrator: administrator.is_some() })
    }
}
