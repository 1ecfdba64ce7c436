//! The accepted trust policy of a mapped role, and any wider policy that has replaced it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::trust::{Admitted, newly_admitted, trusts_an_organization};
use crate::model::{Organization, Principal, is_default};

/// What is known of one mapped role's trust policy. The policies are stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RoleTrust {
    pub role: Principal,
    pub(super) accepted: String,
    /// When IAM was first listed with the latest policy. An overlapping scan may bring an older
    /// listing, which is ignored.
    pub(super) listed_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wider: Option<WiderTrust>,
    /// The organization as a scan last read it, if one of the policies trusts a whole organization.
    /// With it, a scan that does not read the organization compares the policies in the same way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) organization: Option<Organization>,
    /// When the role stopped leading to the cluster. A wider policy is no finding until it does
    /// again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unused_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WiderTrust {
    pub(super) policy: String,
    pub seen_at: Timestamp,
    /// This number rises whenever the policy admits still more. Each rise sends a new alert.
    pub sequence: u64,
}

impl RoleTrust {
    /// Returns those whom the latest policy admits and the accepted policy does not.
    pub(crate) fn added(&self) -> Vec<Admitted> {
        let added =
            self.wider.as_ref().and_then(|wider| self.compare(&self.accepted, &wider.policy));
        added.unwrap_or_default()
    }

    /// Returns those whom `after` admits and `before` does not, or `None` if `after` is not
    /// understood.
    pub(super) fn compare(&self, before: &str, after: &str) -> Option<Vec<Admitted>> {
        newly_admitted(&self.role, before, after, self.organization.as_ref())
    }

    pub(super) fn latest(&self) -> &str {
        self.wider.as_ref().map_or(&self.accepted, |wider| &wider.policy)
    }

    pub(super) fn accept(&mut self) {
        if let Some(wider) = self.wider.take() {
            self.accepted = wider.policy;
        }
    }

    /// Ends a change that turns out to admit nobody new, as when its accounts were not yet known to
    /// be members of the organization.
    pub(super) fn accept_if_no_wider(&mut self) {
        if self.wider.is_some()
            && self.compare(&self.accepted, self.latest()).is_some_and(|added| added.is_empty())
        {
            self.accept();
        }
    }

    /// Keeps the organization that a scan read, or else the stored one, while a policy needs it.
    pub(super) fn remember(&mut self, read: Option<&Organization>) {
        let mut policies = self.wider.iter().map(|wider| &wider.policy).chain([&self.accepted]);
        if !policies.any(|policy| trusts_an_organization(&self.role, policy)) {
            self.organization = None;
        } else if read.is_some() {
            self.organization = read.cloned();
        }
    }
}
