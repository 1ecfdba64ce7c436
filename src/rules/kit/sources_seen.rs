//! The sources that were read when a finding was raised, so that a scan with fewer cannot resolve it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Rule, RuleContext};
use crate::model::{AccountId, Freshness, Source};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourcesSeen {
    sources: BTreeMap<Source, Freshness>,
    /// The accounts whose IAM was read.
    iam: BTreeSet<AccountId>,
}

impl SourcesSeen {
    /// `account` is that of the finding's principal. Without one, every principal's counts.
    pub(super) fn of(cx: &RuleContext<'_>, rule: &Rule, account: Option<AccountId>) -> Self {
        let named = || rule.needs.iter().chain(rule.uses).chain([&Source::Cluster]);
        let mut iam = BTreeSet::new();
        if named().any(|source| *source == Source::Iam) {
            match account {
                Some(account) => _ = iam.insert(account),
                None => iam.extend(cx.access.principals().map(|who| who.principal.account)),
            }
            iam.retain(|account| iam_is_read(cx, *account));
        }
        let freshness = named().map(|source| (*source, cx.freshness(rule, *source)));
        Self {
            sources: freshness.filter(|(_, freshness)| *freshness != Freshness::Unread).collect(),
            iam,
        }
    }

    /// Whether this scan read every source of the finding, at least as well.
    pub(crate) fn is_seen_in(&self, cx: &RuleContext<'_>, rule: &Rule) -> bool {
        self.sources.iter().all(|(source, freshness)| cx.freshness(rule, *source) >= *freshness)
            && self.iam.iter().all(|account| iam_is_read(cx, *account))
    }
}

fn iam_is_read(cx: &RuleContext<'_>, account: AccountId) -> bool {
    cx.fleet.accounts.get(&account).is_some_and(|account| account.iam.current().is_ok())
}
