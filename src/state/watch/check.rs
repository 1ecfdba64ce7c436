//! How the watch pass checks one cluster's aws-auth.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Network, ServerIdentity};

/// How the watch pass finds out whether a cluster's aws-auth has changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "kebab-case")]
pub(crate) enum Check {
    /// The pass asks the API server. This needs an endpoint that has answered a scan, so that the
    /// pass does not wait for the many that were never reachable.
    Kubernetes {
        endpoint: String,
        identity: ServerIdentity,
        /// The VPC whose relay reached the endpoint, if a relay was used.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        relay_vpc: Option<String>,
        answer: Answer,
        /// The cluster's network settings when the endpoint last answered a scan. An index from an
        /// earlier release lacks them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        network: Option<Box<Network>>,
    },
    /// The pass searches the audit log for writes.
    AuditLog {
        /// Scans already know of every write up to this time.
        known_to: Option<Timestamp>,
        resource_version: Option<String>,
        /// How many seconds of a slow log one query can cover.
        window: Option<u32>,
        /// When the passes began to fail to search the log. The next search goes back that far.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unchecked_since: Option<Timestamp>,
    },
    /// The cluster uses aws-auth, but the auditor can read neither its API server nor its audit
    /// log.
    Impossible,
    /// The cluster's authentication mode ignores aws-auth.
    Needless,
}

/// What an API server says when it is asked for aws-auth.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    Version(Option<String>),
    Absent,
    Refused,
}

impl Check {
    pub(crate) fn asks_endpoint(&self) -> bool {
        matches!(self, Self::Kubernetes { .. })
    }

    /// Whether this check expects another aws-auth than the `earlier` one did.
    pub(super) fn has_moved_from(&self, earlier: &Self) -> bool {
        self.version() != earlier.version()
    }

    fn version(&self) -> Option<&str> {
        match self {
            Self::Kubernetes { answer: Answer::Version(version), .. }
            | Self::AuditLog { resource_version: version, .. } => version.as_deref(),
            _ => None,
        }
    }

    /// Whether this check asks an endpoint by a route that the cluster's settings still allow.
    pub(super) fn has_open_route(&self, now: &Network, uses_relays: bool) -> bool {
        let Self::Kubernetes { relay_vpc, network, .. } = self else { return false };
        match (relay_vpc, network.as_deref()) {
            (Some(_), then) => uses_relays && keeps_private_access(then.unwrap_or(now), now),
            (None, _) if now.is_open_to_all() => true,
            (None, None) => now.public_access,
            (None, Some(then)) => {
                keeps_public_access(then, now)
                    && (!then.private_access || keeps_private_access(then, now))
            }
        }
    }
}

fn keeps_public_access(then: &Network, now: &Network) -> bool {
    let is_kept = |cidr| now.public_access_cidrs.contains(cidr);
    !then.public_access
        || (now.public_access
            && !then.is_open_to_all()
            && then.public_access_cidrs.iter().all(is_kept))
}

fn keeps_private_access(then: &Network, now: &Network) -> bool {
    let is_kept = |group| now.additional_security_groups.contains(group);
    now.private_access && then.additional_security_groups.iter().all(is_kept)
}
