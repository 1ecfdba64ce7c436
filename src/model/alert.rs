//! An alert tells a destination that a finding or gap is new, worse or resolved.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AccountId, Author, ClusterArn, Finding, Fix, Gap, RoutingLabels, Severity, is_default,
    word_enum,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AlertEvent {
    /// The ID stays the same when delivery is retried, so that a receiver can drop duplicates.
    pub event_id: String,
    pub kind: AlertKind,
    pub at: Timestamp,
    /// Whether the alert comes from the first scan of its cluster, in which every finding is new.
    pub first_scan: bool,
    /// Whether the problem is older than the destination or the rule, so that people get it in a
    /// digest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_catching_up: bool,
    pub account_name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Arc<RoutingLabels>,
    pub subject: Subject,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<Arc<Incident>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closure: Option<Closure>,
}

/// Why a finding is resolved although nobody fixed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Closure {
    Acknowledged,
    ClusterDeleted,
    /// The policy no longer selects the cluster, or the principal has become exempt.
    OutOfScope,
    PolicyRemoved,
    /// What the finding warned of has happened, and another finding reports that.
    Overtaken,
}

/// The event that caused an alert. People get all the alerts of one incident in one message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Incident {
    /// This ID is unique only within one cluster.
    pub id: String,
    /// A short title in the auditor's own words, such as "aws-auth was edited".
    pub title: String,
    /// The rows or keys that the incident touched.
    pub details: Vec<String>,
    pub author: Option<Author>,
    /// The number of an earlier revision of aws-auth, and the commands that restore that revision.
    pub rollback: Option<(u32, Fix)>,
}

word_enum! { "lowercase",
    #[schemars(rename = "AnnouncementKind")]
    pub(crate) enum AlertKind {
        New,
        Worse,
        Resolved,
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Subject {
    /// The finding is shared, because each destination gets its own list of alerts.
    Finding(Arc<Finding>),
    /// A gap is new when its source cannot be read, and resolved when the source is read again.
    Gap(Box<Gap>),
}

impl Subject {
    /// Returns the ID of the finding or gap, which is the same in every alert about it.
    pub(crate) fn id(&self) -> String {
        match self {
            Self::Finding(finding) => finding.id.clone(),
            Self::Gap(gap) => gap.id(),
        }
    }

    /// A gap counts as high, because it may hide a finding of any severity.
    pub(crate) fn severity(&self) -> Severity {
        match self {
            Self::Finding(finding) => finding.severity,
            Self::Gap(_) => Severity::High,
        }
    }

    pub(crate) fn cluster(&self) -> Option<&ClusterArn> {
        match self {
            Self::Finding(finding) => finding.cluster.as_ref(),
            Self::Gap(gap) => gap.cluster.as_ref(),
        }
    }

    pub(crate) fn account(&self) -> Option<AccountId> {
        match self {
            Self::Finding(finding) => finding.cluster.as_ref().map(|cluster| cluster.account),
            Self::Gap(gap) => gap.account,
        }
    }
}
