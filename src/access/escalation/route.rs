//! A route to admin, and the answer to whether a principal has one.

use std::fmt;

use crate::access::permissions::Decision;
use crate::model::{Confidence, Principal};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Escalation {
    /// It is admin already.
    Admin,
    Route(Route),
    /// No route is known, and each of these may hide one.
    Unknown(Vec<String>),
    None,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Route {
    /// Never empty.
    pub steps: Vec<Step>,
    /// That of its least certain step.
    pub confidence: Confidence,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Step {
    /// Completes "it can …".
    pub action: String,
    /// The policy or binding that allows it.
    pub by: String,
    /// The roles whose trust policies it relies on.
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
    /// The roles whose trust policies it relies on.
    pub(crate) fn assumes(&self) -> impl Iterator<Item = &Principal> {
        self.steps.iter().flat_map(|step| &step.assumes)
    }

    /// Each step as evidence.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = String> {
        self.steps.iter().zip(1..).map(|(step, number)| format!("step {number}: {step}"))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actions: Vec<_> = self.steps.iter().map(|step| step.action.as_str()).collect();
        f.write_str(&actions.join(", then "))
    }
}
