//! Finds who can make themselves admin of one cluster with calls to AWS alone.

mod entries;
mod offers;
mod recreation;

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use self::entries::{EntryEdit, PRINCIPAL_KEY, on_cluster};
use self::offers::Offers;
use super::behind::Hop;
use super::fleet::Graph;
use super::means::{Means, Way};
use crate::access::iam::pattern::{ANY_NAME, instance_of, is_exact};
use crate::access::iam::{Action, Caller, Given, Holder, Verdict};
use crate::access::memo::Memo;
use crate::access::{Access, Existence, PrincipalAccess};
use crate::model::{Cluster, ClusterArn, Confidence, EntryType, Mode, Principal, PrincipalKind};

/// Stands for an account of the caller's own, outside the organization. An entry may name a
/// principal of any account.
const OUTSIDE_ACCOUNT: &str = "000000000000";
const ENTRY_ACTIONS: [Action; 4] = [
    Action::CreateAccessEntry,
    Action::AssociateAccessPolicy,
    Action::UpdateAccessEntry,
    Action::DeleteAccessEntry,
];

pub(super) struct Granting<'a> {
    offers: Offers<'a>,
    /// The hops behind each role that was asked about.
    behind: Memo<Principal, Arc<[Hop]>>,
}

impl Graph<'_> {
    /// Lists who can make themselves admin of a cluster other than the one that is asked about,
    /// without those who are admin there already.
    pub(super) fn grants_abroad(&self, cluster: &ClusterArn) -> Arc<[Way]> {
        let of_non_admins = |granting: &Granting<'_>| {
            let mapped = |way: &Way| granting.offers.access.get(&way.holder.key());
            let ways = granting.ways().into_iter();
            ways.filter(|way| !mapped(way).is_some_and(PrincipalAccess::is_admin)).collect()
        };
        self.edges
            .grants
            .get(cluster, || self.ask_abroad(cluster, of_non_admins).unwrap_or_default())
    }

    /// Returns `None` if the cluster could not be described.
    pub(super) fn ask_abroad<T>(
        &self,
        arn: &ClusterArn,
        question: impl FnOnce(&Granting<'_>) -> T,
    ) -> Option<T> {
        let cluster = self.clusters_in(arn.account).find(|cluster| cluster.arn == *arn)?;
        let access = Access::resolve(cluster, self.fleet).ok()?;
        Some(question(&Granting::new(cluster, &access, self)))
    }
}

impl<'a> Granting<'a> {
    pub(super) fn new(cluster: &'a Cluster, access: &'a Access, graph: &'a Graph<'a>) -> Self {
        Self { offers: Offers::new(cluster, access, graph), behind: Memo::default() }
    }

    pub(super) fn ways(&self) -> Vec<Way> {
        let Offers { cluster, access, graph, .. } = self.offers;
        let with_rows = access.principals().filter(|who| who.row.is_some());
        let accounts = with_rows.map(|who| who.principal.account).chain([cluster.arn.account]);
        let accounts: BTreeSet<_> = accounts.collect();
        let holders = accounts.into_iter().flat_map(|account| graph.policies.holders(account));
        holders.filter_map(|holder| self.way_of(&holder)).collect()
    }

    pub(super) fn way_of(&self, holder: &Holder) -> Option<Way> {
        let (own, cluster) = (&holder.caller.arn, &self.offers.cluster.arn);
        // EKS runs the cluster, and makes its own entry through this role.
        let is_eks = own.has_service_path() && own.name == "AWSServiceRoleForAmazonEKS";
        if is_eks || own.partition != cluster.partition {
            return None;
        }
        Way::of(holder, |caller| {
            // EKS has no resource policy, so only the cluster's own account can call it.
            let is_at_home = own.account == cluster.account;
            let by_eks =
                is_at_home.then(|| Means::or(self.by_entry(caller), || self.by_oidc(caller)));
            Means::or(by_eks.flatten(), || recreation::best(&self.offers, caller))
        })
    }

    fn by_entry(&self, caller: &Caller) -> Option<Means> {
        if !ENTRY_ACTIONS.iter().any(|action| caller.may(*action)) {
            return None;
        }
        if self.offers.access.mode.uses_entries() {
            return self.by_any_entry(caller);
        }
        let request = on_cluster(Action::UpdateClusterConfig, self.offers.cluster)
            .with("eks:authenticationMode", Given::text(&Mode::ApiAndConfigMap));
        let turned_on = Some(caller.allows(&request)).filter(|verdict| !verdict.is_no())?;
        self.by_any_entry(caller)?.after(turned_on, "turn access entries on")
    }

    /// Tries the caller's own entry, one for a role outside, and those of the other principals that
    /// whoever uses the caller can use too.
    fn by_any_entry(&self, caller: &Caller) -> Option<Means> {
        let Offers { cluster, access, graph, .. } = self.offers;
        let edit = |principal: &Principal, name: &str| {
            let mapped = access.get(&principal.key());
            let entry = mapped.and_then(|who| who.entry.as_ref());
            let is_useless = mapped
                .is_some_and(|who| who.entry_is_stale() || who.existence == Existence::Deleted)
                || entry.is_some_and(|entry| entry.entry_type != EntryType::Standard);
            let edit = EntryEdit { offers: &self.offers, caller, principal, entry, name };
            if is_useless { None } else { edit.best() }
        };
        let own = edit(&caller.arn, "itself");
        // Only AWS can use a service-linked role, and it assumes no other.
        if caller.arn.has_service_path() {
            return own;
        }
        Means::or(own, || {
            let any = ("*".to_owned(), "role/*".to_owned());
            let patterns: Vec<_> =
                [any].into_iter().chain(Self::principal_patterns(caller)).collect();
            let invent = |account: &str, resource: &str| {
                let resource = instance_of(if resource == "*" { "role/*" } else { resource });
                let arn = format!("arn:{}:iam::{account}:{resource}", cluster.arn.partition);
                arn.parse().ok().filter(|it: &Principal| !it.has_service_path())
            };
            let outside = patterns.iter().filter(|(account, _)| account == "*");
            let outside = outside.map(|(_, resource)| {
                edit(
                    &invent(OUTSIDE_ACCOUNT, resource)?,
                    "a principal of an account that it controls",
                )
            });
            let created = patterns.iter().filter(|_| caller.may(Action::CreateRole));
            let created = created.map(|(_, resource)| {
                let role = invent(&caller.arn.account.to_string(), resource)?;
                let is_new = role.kind == PrincipalKind::Role && !is_exact(resource);
                let creation = is_new.then(|| recreation::creating(Action::CreateRole, &role))?;
                edit(&role, "that role")?.after(caller.allows(&creation), "create a role")
            });

            let named = patterns.iter().skip(1).flat_map(|(account, resource)| {
                graph.trust.matching(Some(account.parse().unwrap_or(cluster.arn.account)), resource)
            });
            let with_entries = access.principals().filter(|who| who.entry.is_some());
            let others = with_entries.map(|who| who.true_arn().clone()).chain(named).unique();
            let others = others.filter(|other| *other != caller.arn);
            let others =
                others.map(|other| self.through(&other, caller, |name| edit(&other, name)));
            Means::best(outside.chain(created).chain(others))
        })
    }

    /// Finds how the caller gains from editing the entry of another principal. `edit` takes the
    /// words for that principal.
    fn through(
        &self,
        other: &Principal,
        caller: &Caller,
        edit: impl Fn(&str) -> Option<Means>,
    ) -> Option<Means> {
        let graph = self.offers.graph;
        let by_assuming = |from: &Principal, to: &Principal, which: &str| {
            let hops = self.behind.get(to, || graph.behind(to).into());
            let hop = hops.iter().find(|hop| hop.role() == from)?;
            let means = edit(&format!("{}, {which},", other.short()))?;
            Some(Means { verdict: means.verdict.doubting(hop.conditions()), ..means })
        };
        let taken_over = || {
            let first = graph.takeover_by(caller, other)?;
            let means = edit(&other.short())?.at_most(first.confidence);
            means.after(first.verdict, &first.action)
        };
        // The gain is then that of the other principal, and not of everyone who uses the caller.
        let from_behind = || {
            Some(
                by_assuming(other, &caller.arn, "which can assume it")?.at_most(Confidence::Medium),
            )
        };
        let assumed = by_assuming(&caller.arn, other, "which it can assume");
        Means::or(Means::or(assumed, taken_over), from_behind)
    }

    /// Lists the principals to which the caller's policies limit its entries, as patterns for the
    /// account and for the end of the ARN.
    fn principal_patterns(caller: &Caller) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for action in ENTRY_ACTIONS {
            for pattern in caller.key_patterns(action, PRINCIPAL_KEY) {
                let mut fields = pattern.splitn(6, ':').skip(4).map(str::to_owned);
                all.extend(fields.next().zip(fields.next()));
            }
            for pattern in caller.resource_patterns(action) {
                let parts =
                    pattern.split_once(":access-entry/").map(|(_, it)| it.split('/').collect_vec());
                if let Some([_, kind, account, name, ..]) = parts.as_deref() {
                    let kind = if is_exact(kind) { kind } else { "role" };
                    // An entry's ARN leaves out the principal's path.
                    let ends = [format!("{kind}/{name}"), format!("{kind}/*/{name}")];
                    all.extend(ends.map(|end| ((*account).to_owned(), end)));
                } else if let Some([_, kind, account]) = parts.as_deref() {
                    all.push(((*account).to_owned(), format!("{kind}/*")));
                }
            }
        }
        all.into_iter().unique().collect()
    }

    /// A provider's tokens can assert any name that RBAC binds. Whether EKS lets them assert
    /// `system:masters` is not documented.
    fn by_oidc(&self, caller: &Caller) -> Option<Means> {
        const ISSUER_KEY: &str = "eks:issuerUrl";
        let action = Action::AssociateIdentityProviderConfig;
        let request = caller.may(action).then(|| on_cluster(action, self.offers.cluster))?;
        // An issuer that a policy names exactly is not the caller's own.
        let patterns = caller.key_patterns(action, ISSUER_KEY);
        let is_open = |pattern: &&String| {
            !is_exact(pattern.trim_start_matches("https://").split('/').next().unwrap_or_default())
        };
        let issuers = patterns.iter().filter(is_open).map(|pattern| instance_of(pattern));
        let issuers = [format!("https://{ANY_NAME}.example")].into_iter().chain(issuers);
        let verdict = Verdict::best(issuers.map(|issuer| {
            let request = request.clone().with(ISSUER_KEY, Given::text(&issuer));
            caller.allows(&request.with("eks:clientId", Given::Choice))
        }));
        let means = Means::new(verdict, || "attach an OIDC provider of its own".to_owned())?;
        Some(means.at_most(Confidence::Medium))
    }
}
