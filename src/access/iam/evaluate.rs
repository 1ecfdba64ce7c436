//! Decides one request, by IAM's evaluation logic: any Deny wins, and then each layer must allow.

use std::sync::Arc;

use itertools::Itertools;

use super::caller::{Attachment, Policy};
use super::condition::KeyValue;
use super::context::{Context, EMR_SERVICE};
use super::pattern::compare_resource;
use super::request::{Given, Needs};
use super::variable::{any_value, has_variable};
use super::verdict::Verdict;
use crate::access::permissions::{Decision, any};
use crate::parse::iam_policy::{Condition, Statement};

pub(super) struct Outcome {
    pub verdict: Verdict,
    /// A key that is in doubt only because the caller has yet to choose its value.
    pub open_choice: Option<String>,
}

/// A statement that applies to the request, if its doubts hold.
struct Match<'a> {
    policy: &'a Arc<Attachment>,
    doubts: Vec<Doubt<'a>>,
}

enum Doubt<'a> {
    Condition(&'a Condition),
    Resource(&'a Statement),
    NotUnderstood(&'a Policy),
}

impl<'a> Context<'a> {
    pub(super) fn evaluate(&self) -> Outcome {
        let mut open_choice = None;
        let verdict = self
            .decide(&mut open_choice)
            .unwrap_or_else(|refusal| Verdict { reasons: vec![refusal], ..Verdict::NO });
        Outcome { verdict, open_choice }
    }

    /// An error says why the request is refused.
    fn decide(&self, open_choice: &mut Option<String>) -> Result<Verdict, String> {
        let (caller, action, needs) = (self.caller, self.request.action, self.request.needs);
        let control = caller.control.as_deref().unwrap_or_default();
        let mut allows = Vec::new();
        if needs == Needs::Everything {
            let refusal = || format!("its policies do not allow {action}");
            allows.push(self.best_allow(&caller.identity).ok_or_else(refusal)?);
        }
        let allowed_by: Vec<_> = allows.iter().map(|it| (action, Arc::clone(it.policy))).collect();
        if let Some(boundary) = caller.boundary.as_ref().filter(|_| needs >= Needs::Boundary) {
            let refusal = || format!("its permissions boundary does not allow {action}");
            allows.push(self.best_allow(std::slice::from_ref(boundary)).ok_or_else(refusal)?);
        }
        for level in control {
            let refusal = || format!("the SCPs above its account do not allow {action}");
            allows.push(self.best_allow(level).ok_or_else(refusal)?);
        }
        let denies: Vec<_> =
            caller.policies().flat_map(|policy| self.matches(policy, false)).collect();
        if let Some(deny) = denies.iter().find(|deny| deny.doubts.is_empty()) {
            return Err(format!("{} denies {action}", deny.policy));
        }

        *open_choice = self
            .open_choice()
            .filter(|_| allows.iter().chain(&denies).any(|applying| !applying.doubts.is_empty()));
        let describe = |word, applying: &Match<'_>| {
            let doubts = applying.doubts.iter().join(" and ");
            (!doubts.is_empty()).then(|| format!("{word} {doubts} ({})", applying.policy))
        };
        let conditions = allows.iter().filter_map(|allow| describe("if", allow));
        let exceptions = denies.iter().filter_map(|deny| describe("unless", deny));
        let lacks_scps = caller.control.is_none() && !allowed_by.is_empty();
        Ok(Verdict { allowed_by, lacks_scps, ..Verdict::YES }
            .doubting(conditions.chain(exceptions).unique()))
    }

    /// Finds a key that the caller has yet to choose, in a statement that may apply.
    fn open_choice(&self) -> Option<String> {
        let statements = self.caller.statements(self.request.action);
        let possible = statements.filter_map(|statement| self.doubts(statement));
        possible.flatten().find_map(|doubt| match doubt {
            Doubt::Condition(condition)
                if !matches!(self.given(&condition.key), Given::Fixed(_)) =>
            {
                Some(condition.key.to_lowercase())
            }
            _ => None,
        })
    }

    fn best_allow(&self, policies: &'a [Policy]) -> Option<Match<'a>> {
        let mut best: Option<Match<'_>> = None;
        for allow in policies.iter().flat_map(|policy| self.matches(policy, true)) {
            if allow.doubts.is_empty() {
                return Some(allow);
            }
            if best.as_ref().is_none_or(|best| allow.doubts.len() < best.doubts.len()) {
                best = Some(allow);
            }
        }
        best
    }

    fn matches(&self, policy: &'a Policy, is_allow: bool) -> impl Iterator<Item = Match<'a>> {
        let unread = policy.document.error.as_ref().map(|_| vec![Doubt::NotUnderstood(policy)]);
        let statements = policy.document.statements(self.request.action);
        let statements = statements.filter(move |statement| statement.is_allow == is_allow);
        let doubts = statements.filter_map(|statement| self.doubts(statement)).chain(unread);
        doubts.map(|doubts| Match { policy: &policy.attachment, doubts })
    }

    /// Returns `None` if the statement does not apply to the request.
    fn doubts(&self, statement: &'a Statement) -> Option<Vec<Doubt<'a>>> {
        let resource = [(self.covers_resource(statement), Doubt::Resource(statement))];
        let conditions = statement.conditions.iter();
        let conditions = conditions.map(|it| (self.holds(it, statement), Doubt::Condition(it)));
        let mut doubts = Vec::new();
        for (decision, doubt) in resource.into_iter().chain(conditions) {
            match decision {
                Decision::No => return None,
                Decision::Unknown => doubts.push(doubt),
                Decision::Yes => {}
            }
        }
        Some(doubts)
    }

    fn covers_resource(&self, statement: &Statement) -> Decision {
        let is_listed = any(statement.resources.iter().map(|written| {
            // IAM's documentation allows a variable only after the fifth colon, although some of
            // AWS's own policies have one for the account.
            let is_documented =
                written.split("${").next().unwrap_or_default().split(':').count() > 5;
            let is_filled = statement.has_variables && is_documented;
            let filled = if is_filled { self.fill_in(written) } else { Some(written.into()) };
            match filled {
                // IAM's documentation does not say what `NotResource` makes of a missing variable.
                None if statement.is_not_resource => Decision::Unknown,
                None => Decision::No,
                Some(pattern) if has_variable(&pattern) => {
                    compare_resource(&any_value(&pattern), &self.request.resource)
                        .min(Decision::Unknown)
                }
                Some(pattern) => compare_resource(&pattern, &self.request.resource),
            }
        }));
        if statement.is_not_resource { !is_listed } else { is_listed }
    }

    /// Whether the condition only lifts a Deny for the calls that EMR on EKS makes for its caller.
    /// EMR chooses what those calls grant, so they are never a request of the caller's choice.
    fn only_spares_emr(&self, condition: &Condition, statement: &Statement) -> bool {
        !statement.is_allow
            && condition.is_negated
            && self.request.action.is_of_eks()
            && condition.key.eq_ignore_ascii_case("aws:CalledViaLast")
            && condition.values.iter().all(|service| service == EMR_SERVICE)
    }

    fn holds(&self, condition: &Condition, statement: &Statement) -> Decision {
        let held = match self.given(&condition.key) {
            _ if self.only_spares_emr(condition, statement) => KeyValue::Absent,
            Given::Fixed(value) => value,
            Given::ListChoice(needed) if !needed.is_empty() => KeyValue::AtLeast(needed),
            Given::Choice | Given::ListChoice(_) => KeyValue::Unknown,
        };
        if !condition.values.iter().any(|value| has_variable(value)) {
            return condition.decide(&held);
        }
        if !statement.has_variables && held != KeyValue::Absent {
            return Decision::Unknown;
        }
        let mut filled = condition.clone();
        let values = condition.values.iter().filter_map(|value| self.fill_in(value));
        filled.parts_mut().values = values.map(Into::into).collect();
        // Evaluators of IAM disagree on whether a value differs from a variable that is missing.
        let is_disputed = condition.is_negated
            && held != KeyValue::Absent
            && filled.values.len() < condition.values.len();
        filled.decide(&held).min(if is_disputed { Decision::Unknown } else { Decision::Yes })
    }
}

impl std::fmt::Display for Doubt<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Condition(condition) => condition.fmt(f),
            Self::Resource(statement) => {
                let verb = if statement.is_not_resource { "does not match" } else { "matches" };
                write!(f, "the resource {verb} {}", statement.resources.join(" or "))
            }
            Self::NotUnderstood(policy) => {
                let why = policy.document.error.iter().join("");
                write!(f, "a policy that is not understood says so: {why}")
            }
        }
    }
}
