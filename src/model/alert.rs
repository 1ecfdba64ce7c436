//! One event to send to a destination.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AccountId, Author, ClusterArn, Finding, Fix, Gap, Severity, word_enum};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AlertEvent {
    /// The same on every retry.
    pub event_id: String,
    pub kind: AlertKind,
    pub at: Timestamp,
    /// Whether it comes from the first scan of its cluster, where everything is new.
    pub first_scan: bool,
    pub account_name: Option<String>,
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
    /// The policy no longer selects the cluster.
    OutOfScope,
    PolicyRemoved,
}

/// What caused an alert. For people, the alerts of one incident are one message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Incident {
    /// Tells apart the incidents of one cluster.
    pub id: String,
    /// A few of the auditor's own words, such as "aws-auth was edited".
    pub title: String,
    /// The rows or keys that it touched.
    pub details: Vec<String>,
    pub author: Option<Author>,
    /// With the number of its revision.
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
    /// Shared, since each destination gets its own list of alerts.
    Finding(Arc<Finding>),
    /// New when the source cannot be read, resolved when it can again.
    Gap(Box<Gap>),
}

impl Subject {
    /// The same in every alert about one finding or gap.
    pub(crate) fn id(&self) -> String {
        match self {
            Self::Finding(finding) => finding.id.clone(),
            Self::Gap(gap) => gap.id(),
        }
    }

    /// A gap counts as high: it may hide a finding of any severity.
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
