//! Records which sources had been read when a finding was raised, so that a scan that reads fewer
//! cannot resolve the finding.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Family, FindingBuilder, Rule, RuleContext};
use crate::drift::declared::Declared;
use crate::model::{
    AccountId, ClusterArn, Freshness, Principal, ServiceAccounts, Source, is_default,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourcesSeen {
    sources: BTreeMap<Source, Freshness>,
    /// The accounts whose IAM was read.
    iam: BTreeSet<AccountId>,
    /// The accounts whose identity policies were read.
    #[serde(default, skip_serializing_if = "is_default")]
    identity_policies: BTreeSet<AccountId>,
    /// Whether the SCPs were read too. Without them, the finding's principal may seem to be an
    /// administrator of its account, and so exempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_scps: bool,
    /// The roles whose trust policies were read.
    #[serde(default, skip_serializing_if = "is_default")]
    trust_policies: BTreeSet<Principal>,
    /// The clusters whose pods are on the finding's route, each with the sources that were unread.
    #[serde(default, skip_serializing_if = "is_default")]
    pods_of: BTreeMap<ClusterArn, BTreeSet<Source>>,
}

impl SourcesSeen {
    /// Records the sources of a finding. If the rule reads IAM and the finding names no principal,
    /// the finding depends on the IAM of every mapped principal's account.
    pub(super) fn of(cx: &RuleContext<'_>, rule: &Rule, finding: &FindingBuilder) -> Self {
        let uses = finding.sources.unwrap_or(rule.uses);
        let sign_ins = finding.needs_sign_ins.then_some(&Source::SignIns);
        let named = || rule.needs.iter().chain(uses).chain(sign_ins).chain([&Source::Cluster]);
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
            identity_policies: (finding.trust_of.iter().map(|role| role.account))
                .chain(finding.policies_of.iter().copied())
                .filter(|account| cx.analysis.graph.policies.has_read(*account))
                .collect(),
            has_scps: finding.policies_of.iter().any(|it| cx.analysis.graph.policies.has_scps(*it)),
            trust_policies: finding.trust_of.iter().cloned().collect(),
            pods_of: (finding.pods_of.iter())
                .map(|arn| (arn.clone(), unread_in(cx, arn).unwrap_or_default()))
                .collect(),
        }
    }

    /// Returns the accounts whose IAM a scan must read to resolve the finding.
    pub(crate) fn accounts(&self) -> impl Iterator<Item = AccountId> {
        let listed = self.iam.union(&self.identity_policies).copied();
        listed.chain(self.trust_policies.iter().map(|role| role.account))
    }

    /// Whether this scan read every source of the finding, each at least as fresh as it was then.
    pub(crate) fn is_seen_in(&self, cx: &RuleContext<'_>, rule: &Rule) -> bool {
        self.sources.iter().all(|(source, freshness)| cx.freshness(rule, *source) >= *freshness)
            && self.iam.iter().all(|account| iam_is_read(cx, *account))
            && self.identity_policies.iter().all(|it| cx.analysis.graph.policies.has_read(*it))
            && self.trust_policies.iter().all(|role| cx.analysis.graph.trust.knows_trustees(role))
            && self
                .pods_of
                .iter()
                .all(|(arn, then)| unread_in(cx, arn).is_some_and(|now| now.is_subset(then)))
    }
}

impl RuleContext<'_> {
    /// Returns how fresh a source is, for the purposes of `rule`. IAM always counts as current
    /// here, because `SourcesSeen` tracks it by account.
    pub(super) fn freshness(&self, rule: &Rule, source: Source) -> Freshness {
        let cluster = self.cluster;
        match source {
            // In API mode aws-auth grants nothing. Only the rules about the mode still need its
            // text.
            Source::AwsAuth if !self.access.mode.uses_aws_auth() && rule.family != Family::Mode => {
                Freshness::of(&cluster.details)
            }
            Source::AwsAuth if self.access.aws_auth.is_err() => Freshness::Unread,
            Source::Organization => {
                self.fleet.organization.as_ref().map_or(Freshness::Unread, Freshness::of)
            }
            Source::Declared => self.declared.map_or(Freshness::Unread, Declared::freshness),
            Source::Plan if self.plan.is_some() => Freshness::Current,
            Source::Iam => Freshness::Current,
            Source::SignIns if cluster.lacks_sign_in_log() => Freshness::Unread,
            Source::SignIns => cluster.sign_ins.as_ref().map_or(Freshness::Unread, Freshness::of),
            // Without the bindings of service accounts, a route to admin may be missing.
            Source::Rbac
                if rule.uses_service_accounts
                    && cluster
                        .rbac
                        .value()
                        .is_some_and(|rbac| rbac.service_accounts == ServiceAccounts::Unread) =>
            {
                Freshness::of(&cluster.rbac).min(Freshness::Copy)
            }
            _ => (cluster.sources().find(|status| status.source == source))
                .map_or(Freshness::Unread, |status| status.freshness),
        }
    }
}

/// Returns which of the sources that say who can run a cluster's pods are unread. Returns `None` if
/// the scan left the cluster out, unless the cluster is known to be deleted.
fn unread_in(cx: &RuleContext<'_>, arn: &ClusterArn) -> Option<BTreeSet<Source>> {
    let clusters = &cx.fleet.clusters;
    let Ok(position) = clusters.binary_search_by(|cluster| cluster.arn.cmp(arn)) else {
        let names = cx.fleet.listing(arn)?.live().ok()??;
        return (!names.contains(&arn.name)).then(BTreeSet::new);
    };
    let needed = [Source::Rbac, Source::OidcProviders, Source::PodIdentities];
    let gaps = clusters[position].gaps().into_iter();
    Some(
        gaps.filter(|gap| gap.essential || needed.contains(&gap.source))
            .map(|gap| gap.source)
            .collect(),
    )
}

fn iam_is_read(cx: &RuleContext<'_>, account: AccountId) -> bool {
    cx.fleet.accounts.get(&account).is_some_and(|account| account.iam.live().is_ok())
}
