//! Remembers which of the fleet's sources about IAM have worked, so that losing one can alert.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{AccountId, IamSource, Source, is_default};

/// For each source that has been read at some time, whether the last attempt failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct IamFailures {
    #[serde(rename = "iam_failed", skip_serializing_if = "is_default")]
    iam: BTreeMap<AccountId, bool>,
    #[serde(rename = "identity_policies_failed", skip_serializing_if = "is_default")]
    identity_policies: BTreeMap<AccountId, bool>,
    #[serde(rename = "shared_source_failed", skip_serializing_if = "is_default")]
    shared: BTreeMap<Source, bool>,
}

impl IamFailures {
    /// Returns `None` for a source that has never been read.
    pub(super) fn has_failed(&self, source: IamSource) -> Option<bool> {
        match source {
            (Source::Iam, Some(account)) => self.iam.get(&account),
            (Source::IdentityPolicies, Some(account)) => self.identity_policies.get(&account),
            (source, _) => self.shared.get(&source),
        }
        .copied()
    }

    /// Records one attempt. A source that has never been read cannot be lost, and is left out.
    pub(super) fn record(&mut self, source: IamSource, has_failed: bool) {
        match source {
            _ if has_failed && self.has_failed(source).is_none() => None,
            (Source::Iam, Some(account)) => self.iam.insert(account, has_failed),
            (Source::IdentityPolicies, Some(id)) => self.identity_policies.insert(id, has_failed),
            (source, _) => self.shared.insert(source, has_failed),
        };
    }

    pub(super) fn forget(&mut self, account: AccountId) {
        self.iam.remove(&account);
        self.identity_policies.remove(&account);
    }
}
