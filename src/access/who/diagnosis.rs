//! Describes one attempt to use a cluster, step by step, and what stops it.

use std::sync::Arc;

use serde::Serialize;

use crate::access::{Decision, Grant};
use crate::model::{AccessPolicy, Binding, ClusterArn, Fix, Principal, RbacSubject, word_enum};

#[derive(Debug, Clone)]
pub(crate) struct Diagnosis {
    pub cluster: ClusterArn,
    /// The role or user that signs in, if the attempt gets as far as having one.
    pub role: Option<Principal>,
    pub steps: Vec<Step>,
    /// What stops the attempt first. An attempt that passes may have one too, if it gets less than
    /// was meant.
    pub fault: Option<Fault>,
    pub nearest_miss: Option<String>,
    /// `remediate::unblock` fills this in, because it takes the rules' fixes.
    pub fix: Option<Fix>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Step {
    #[serde(rename = "step")]
    pub stage: Stage,
    pub passes: Decision,
    pub reason: String,
}

word_enum! { "lowercase",
    pub(crate) enum Stage {
        Person,
        /// Getting the credentials of a role or user.
        Role,
        /// The access entry or the aws-auth row.
        Mapping,
        Groups,
        /// The RBAC binding or the access policy.
        Binding,
    }
}

/// What stops an attempt, with what its fix needs to know.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Fault {
    UnknownName,
    /// Nothing in the cluster is for the name, which is not one role or person.
    NoWayIn,
    NoCredentials,
    Disabled,
    /// The person has none of these permission sets, whose roles the cluster maps.
    Unassigned(Vec<String>),
    CannotAssume,
    NotInIam,
    Unmapped,
    /// The role has no mapping, but can assume this one, which has.
    MustAssume(Principal),
    UnmappedCapability,
    /// No caller can have the ARN of the row, which is written like this.
    NeverMatches(String),
    /// A mistake in the text of aws-auth, with the parser's fix.
    Malformed(String),
    IgnoredRow(Grant),
    IgnoredEntry,
    Recreated,
    /// The mapping is for this earlier role of the permission set.
    Replaced(Principal),
    /// The mapping is for this name, which is not in IAM.
    Misspelt(Principal),
    /// The access entry wins over a row that would do.
    Overridden,
    /// A later row wins over one that would do.
    Duplicate,
    /// Nodes cannot join with the role's grant, or a user has a grant that only nodes can use.
    WrongNodeGrant,
    MissingRole(Arc<Binding>),
    /// This binding was meant for the subject, but names it wrongly.
    WrongSubject(Arc<Binding>, RbacSubject),
    ScopedElsewhere(AccessPolicy),
    /// Nothing allows the request. The subject is the one that a new binding would name, if the
    /// mapping leaves no choice.
    NotAllowed(Option<RbacSubject>),
    CannotHandOut,
}

impl Diagnosis {
    pub(super) fn new(cluster: &ClusterArn, role: Option<Principal>) -> Self {
        let cluster = cluster.clone();
        Self { cluster, role, steps: Vec::new(), fault: None, nearest_miss: None, fix: None }
    }

    pub(super) fn undescribed(cluster: &ClusterArn) -> Self {
        let mut diagnosis = Self::new(cluster, None);
        diagnosis.doubt(Stage::Mapping, "the cluster could not be described");
        diagnosis
    }

    pub(super) fn of_unknown_name(cluster: &ClusterArn, name: &str) -> Self {
        let mut diagnosis = Self::new(cluster, None);
        let reason = format!("nobody in the scan has the name or username {name}");
        diagnosis.fail(Stage::Person, Fault::UnknownName, reason);
        diagnosis
    }

    pub(super) fn add(&mut self, stage: Stage, passes: Decision, reason: impl Into<String>) {
        self.steps.push(Step { stage, passes, reason: reason.into() });
    }

    pub(super) fn pass(&mut self, stage: Stage, reason: impl Into<String>) {
        self.add(stage, Decision::Yes, reason);
    }

    pub(super) fn doubt(&mut self, stage: Stage, reason: impl Into<String>) {
        self.add(stage, Decision::Unknown, reason);
    }

    pub(super) fn fail(&mut self, stage: Stage, fault: Fault, reason: impl Into<String>) {
        self.add(stage, Decision::No, reason);
        self.fault.get_or_insert(fault);
    }

    pub(crate) fn passes(&self) -> Decision {
        self.deciding_step().map_or(Decision::Yes, |step| step.passes)
    }

    /// Returns the first step that fails or, if none does, the last that is unknown.
    pub(crate) fn deciding_step(&self) -> Option<&Step> {
        let failed = self.steps.iter().find(|step| step.passes == Decision::No);
        failed.or_else(|| self.steps.iter().rfind(|step| step.passes == Decision::Unknown))
    }

    /// Returns the error that the caller gets from the cluster. A caller who fails earlier gets no
    /// credentials.
    pub(crate) fn error(&self) -> Option<&'static str> {
        match self.deciding_step().filter(|step| step.passes == Decision::No)?.stage {
            Stage::Person | Stage::Role => None,
            Stage::Mapping => Some("Unauthorized"),
            Stage::Groups | Stage::Binding => Some("Forbidden"),
        }
    }

    /// Whether someone meant to give this access, and something is broken. Most principals simply
    /// have no business in most clusters.
    pub(crate) fn is_broken(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| {
            !matches!(
                fault,
                Fault::UnknownName
                    | Fault::NoWayIn
                    | Fault::NoCredentials
                    | Fault::Unassigned(_)
                    | Fault::NotInIam
                    | Fault::Unmapped
                    | Fault::MustAssume(_)
                    | Fault::ScopedElsewhere(_)
                    | Fault::NotAllowed(_)
                    | Fault::CannotHandOut
            )
        })
    }
}
