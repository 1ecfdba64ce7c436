//! Defines a route to admin, and the answer to whether a principal has one.

use std::fmt;

use itertools::Itertools;

use crate::access::permissions::Decision;
use crate::model::{Confidence, Principal};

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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Step {
    /// The words that follow "it can", such as "rewrite aws-auth".
    pub action: String,
    /// The policy or binding that allows the step.
    pub by: String,
    /// The roles whose trust policies the step relies on.
    pub assumes: Vec<Principal>,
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

    pub(crate) fn route(&self) -> Option<&Route> {
        if let Self::Route(route) = self { Some(route) } else { None }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.action, self.by)
    }
}

impl Route {
    /// Lists the roles whose trust policies the route relies on.
    pub(crate) fn assumes(&self) -> impl Iterator<Item = &Principal> {
        self.steps.iter().flat_map(|step| &step.assumes)
    }

    /// Returns a numbered line for each step, for a finding's evidence.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = String> {
        self.steps.iter().zip(1..).map(|(step, number)| format!("step {number}: {step}"))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steps.iter().map(|step| &step.action).join(", then "))
    }
}
