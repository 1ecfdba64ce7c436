//! Defines a route to admin, and the answer to whether a principal has one.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use crate::access::iam::{Action, Attachment, PolicyName, Verdict};
use crate::access::permissions::Decision;
use crate::model::{ClusterArn, Confidence, Principal};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Escalation {
    /// The principal is already admin.
    Admin,
    Route(Route),
    /// No route is known, but one may exist for each of these reasons.
    Unknown(Vec<String>),
    None,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Route {
    /// A route has at least one step.
    pub steps: Vec<Step>,
    /// The confidence of the least certain step.
    pub confidence: Confidence,
    /// The conditions of IAM's policies that were not decided.
    pub conditions: Vec<String>,
    /// The roles whose trust policies the route relies on.
    pub assumes: Vec<Principal>,
    /// The clusters whose pods the route relies on to assume a role.
    pub clusters: BTreeSet<ClusterArn>,
    /// The identity policies that the route relies on, in the order of their use.
    pub permits: Vec<Permit>,
    /// Whether an SCP that was not read may deny one of those.
    pub lacks_scps: bool,
    /// Whether it goes through a principal that only the authenticator's log shows.
    pub needs_sign_ins: bool,
}

/// An action that one of a principal's identity policies allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Permit {
    pub holder: Principal,
    pub action: Action,
    pub policy: Arc<Attachment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Step {
    /// The words that follow "it can", such as "rewrite aws-auth".
    pub action: String,
    /// The policy or binding that allows the step.
    pub by: String,
}

impl Escalation {
    pub(crate) fn decision(&self) -> Decision {
        match self {
            Self::Admin | Self::Route(_) => Decision::Yes,
            Self::Unknown(_) => Decision::Unknown,
            Self::None => Decision::No,
        }
    }

    /// Whether the principal is admin, or has a route of high confidence.
    pub(crate) fn is_certain(&self) -> bool {
        *self == Self::Admin
            || self.route().is_some_and(|route| route.confidence == Confidence::High)
    }

    /// Unless there is a route, adds these doubts before any that the search found.
    pub(super) fn or_unknown(self, mut doubts: Vec<String>) -> Self {
        match self {
            Self::Admin | Self::Route(_) => return self,
            Self::Unknown(found) => doubts.extend(found),
            Self::None => {}
        }
        let doubts: Vec<_> = doubts.into_iter().unique().collect();
        if doubts.is_empty() { Self::None } else { Self::Unknown(doubts) }
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        if let Self::Route(route) = self { Some(route) } else { None }
    }
}

impl Permit {
    pub(super) fn all(holder: &Principal, verdict: &Verdict) -> impl Iterator<Item = Self> {
        verdict.allowed_by.iter().map(|(action, policy)| Self {
            holder: holder.clone(),
            action: *action,
            policy: Arc::clone(policy),
        })
    }

    /// Names the policy in a way that is the same in every account that has it.
    pub(crate) fn cause(&self) -> String {
        let owner = match (&self.policy.policy, self.policy.group_name()) {
            (PolicyName::Inline(_), Some(group)) => group,
            (PolicyName::Inline(_), None) => {
                self.holder.permission_set().unwrap_or(&self.holder.name)
            }
            _ => "",
        };
        format!("{owner}/{}", self.policy.name())
    }
}

impl fmt::Display for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} allows {}", self.policy, self.action)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.action, self.by)
    }
}

impl Route {
    pub(super) fn new(confidence: Confidence) -> Self {
        let (steps, conditions, assumes, clusters, permits, lacks_scps, needs_sign_ins) =
            Default::default();
        Self {
            steps,
            confidence,
            conditions,
            assumes,
            clusters,
            permits,
            lacks_scps,
            needs_sign_ins,
        }
    }

    /// Returns the first permission by which the route grants access or takes over a principal.
    pub(crate) fn grant(&self) -> Option<&Permit> {
        self.permits.iter().find(|permit| permit.action != Action::AssumeRole)
    }

    /// Returns a numbered line for each step, and then the undecided conditions.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = String> {
        let steps = self.steps.iter().zip(1..);
        steps.map(|(step, number)| format!("step {number}: {step}")).chain(self.conditions.clone())
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steps.iter().map(|step| &step.action).join(", then "))
    }
}
