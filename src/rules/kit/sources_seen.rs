//! The sources that were read when a finding was raised, so that a scan with fewer cannot resolve it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{FindingBuilder, Rule, RuleContext};
use crate::model::{AccountId, Freshness, Principal, Source, is_default};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourcesSeen {
    sources: BTreeMap<Source, Freshness>,
    /// The accounts whose IAM was read.
    iam: BTreeSet<AccountId>,
    /// The roles whose trust policies were read.
    #[serde(default, skip_serializing_if = "is_default")]
    trust_policies: BTreeSet<Principal>,
}

impl SourcesSeen {
    /// For a finding about no one principal, the IAM of every principal counts.
    pub(super) fn of(cx: &RuleContext<'_>, rule: &Rule, finding: &FindingBuilder) -> Self {
        let uses = finding.sources.unwrap_or(rule.uses);
        let named = || rule.needs.iter().chain(uses).chain([&Source::Cluster]);
        let mut iam = BTreeSet::new();
        if named().any(|source| *source == Source::Iam) {
            match finding.account() {
                Some(account) => _ = iam.insert(account),
                None => iam.extend(cx.access.principals().map(|who| who.principal.account)),
            }
            iam.retain(|account| iam_is_read(cx, *account));
        }
        let freshness = named().map(|source| (*source, cx.freshness(rule, *source)));
        Self {
            sources: freshness.filter(|(_, freshness)| *freshness != Freshness::Unread).collect(),
            iam,
            trust_policies: finding.trust_of.iter().cloned().collect(),
        }
    }

    /// Those whose IAM a scan has to read to resolve the finding.
    pub(crate) fn accounts(&self) -> impl Iterator<Item = AccountId> {
        self.iam.iter().copied().chain(self.trust_policies.iter().map(|role| role.account))
    }

    /// Whether this scan read every source of the finding, at least as well.
    pub(crate) fn is_seen_in(&self, cx: &RuleContext<'_>, rule: &Rule) -> bool {
        self.sources.iter().all(|(source, freshness)| cx.freshness(rule, *source) >= *freshness)
            && self.iam.iter().all(|account| iam_is_read(cx, *account))
            && self.trust_policies.iter().all(|role| cx.analysis.trust.knows_trustees(role))
    }
}

fn iam_is_read(cx: &RuleContext<'_>, account: AccountId) -> bool {
    cx.fleet.accounts.get(&account).is_some_and(|account| account.iam.current().is_ok())
}
