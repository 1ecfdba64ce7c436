//! Makes a migration plan. It decides what to create, and then resolves the access of the resulting
//! cluster to see what would still block the migration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::change::{self, Overridden};
use super::evidence::{self, Unverified, is_unverified};
use super::node::{self, NodeRole};
use super::note;
use super::plan::{
    Data, KeptEntry, MissingEvidence, Plan, StaleEntry, StaleReason, TEMPORARY_GROUP,
};
use super::translate::Translator;
use super::usage::Usage;
use super::verdict::{mapped_accounts, verdict};
use crate::access::{Access, Existence, Limit, NodeKind, PrincipalAccess, Purpose, Via};
use crate::model::report::Blocker;
use crate::model::{
    AccessEntry, Cluster, ConfigMap, Mode, Principal, PrincipalKey, Rbac, Reading, Snapshot, Source,
};
use crate::parse::aws_auth::{DataKey, Row, render_rows};

/// The most access entries that a cluster can have. AWS does not raise this quota.
const MAX_ENTRIES: usize = 3000;

type Nodes<'a> = BTreeMap<PrincipalKey, NodeRole<'a>>;

impl Plan {
    pub(crate) fn make(cluster: &Cluster, fleet: &Snapshot) -> Result<Self, Box<MissingEvidence>> {
        let refuse = |missing| {
            let access = Access::resolve(cluster, fleet);
            let today = verdict(cluster, access.as_ref(), fleet);
            let usage = access.ok().and_then(|access| Usage::of(cluster, &access, fleet));
            Box::new(MissingEvidence {
                cluster: cluster.arn.clone(),
                mode: cluster.mode(),
                today,
                missing,
                usage,
            })
        };
        let resolve = |cluster: &Cluster| {
            Access::resolve(cluster, fleet)
                .map_err(|unread| refuse(vec![evidence::describe(Source::Cluster, &unread)]))
        };
        let now = resolve(cluster)?;
        let nodes = node::roles(&now, fleet);
        let mut planner = Planner::new(cluster, &now, fleet);
        if now.mode == Mode::Api {
            planner.keep_entries(&nodes);
            let unread = cluster.entries.live().err();
            let unread = unread.map(|why| evidence::describe(Source::AccessEntries, why));
            return Ok(Plan { unknowns: Vec::from_iter(unread), ..planner.plan });
        }
        let mut missing = evidence::unread_sources(cluster, &now);
        for node in nodes.values() {
            planner.plan_node(node);
        }
        missing.extend(planner.plan_others(&nodes));
        if planner.unverified.has_account(cluster.arn.account) {
            missing.extend(planner.unverified.describe(fleet));
        }
        if !missing.is_empty() {
            return Err(refuse(missing));
        }
        planner.keep_entries(&nodes);
        // If some rows do not load, aws-auth is left alone, because rewriting their key would erase
        // them.
        if now.hidden_rows().next().is_none() {
            planner.plan_row_removal(&nodes);
        }
        let outcome = planner.outcome();
        Ok(planner.finish(&outcome, &resolve(&outcome)?))
    }
}

struct Planner<'a> {
    cluster: &'a Cluster,
    now: &'a Access,
    fleet: &'a Snapshot,
    plan: Plan,
    unverified: Unverified,
    /// The principals that get no entry, because their account's IAM could not confirm that they
    /// exist.
    left_out: BTreeSet<PrincipalKey>,
}

impl<'a> Planner<'a> {
    fn new(cluster: &'a Cluster, now: &'a Access, fleet: &'a Snapshot) -> Self {
        let plan = Plan {
            cluster: cluster.arn.clone(),
            as_of: cluster.details.at().unwrap_or(fleet.taken_at),
            mode: now.mode,
            today: verdict(cluster, Ok(now), fleet),
            by_eks: Vec::new(),
            bindings: Vec::new(),
            temporary_group: None,
            stale: Vec::new(),
            new_entries: Vec::new(),
            kept: Vec::new(),
            aws_auth: cluster.aws_auth.value().map(|map| map.data.clone()),
            trimmed_aws_auth: None,
            changes: Vec::new(),
            overridden: Vec::new(),
            notes: Vec::new(),
            by_hand: Vec::new(),
            unknowns: Vec::new(),
            usage: Usage::of(cluster, now, fleet),
        };
        Self {
            cluster,
            now,
            fleet,
            plan,
            unverified: Unverified::default(),
            left_out: BTreeSet::new(),
        }
    }

    fn plan_node(&mut self, node: &NodeRole<'_>) {
        if node.existence == Existence::Deleted
            || !self.can_have_entry(&node.role, &node.existence, true)
            || node.is_covered()
        {
            return;
        }
        let by_eks = node.managed_as.filter(|_| !self.now.mode.uses_entries());
        self.plan.by_eks.extend(by_eks.map(|kind| AccessEntry::for_nodes(&node.role, kind)));
        if node.is_shared || by_eks == Some(node.kind) {
            return;
        }
        let wrong_type = node.working_entry().and_then(|entry| entry.entry_type.clone());
        if let Some(found) = wrong_type.or(by_eks.map(NodeKind::entry_type)) {
            let principal =
                node.who.and_then(|who| who.entry.as_ref()).map(|entry| &entry.principal);
            let principal = principal.unwrap_or(&node.role).clone();
            self.plan.stale.push(StaleEntry { principal, reason: StaleReason::WrongType(found) });
        } else {
            self.plan.stale.extend(node.who.and_then(recreated_entry));
        }
        self.plan.new_entries.push(AccessEntry::for_nodes(&node.role, node.kind));
    }

    /// Plans the entries of the principals that are not nodes. If the plan needs RBAC and RBAC was
    /// not read, it returns a message that says so.
    fn plan_others(&mut self, nodes: &Nodes<'_>) -> Option<String> {
        let mut translator = Translator::new(self.now.rbac.as_ref());
        for (who, effective) in self.now.working() {
            if nodes.contains_key(&who.principal.key()) {
                continue;
            }
            if effective.via == Via::AccessEntry {
                if who.row.is_some() && is_unverified(&who.principal, &who.existence) {
                    self.unverified.add(&who.principal);
                }
            } else if self.can_have_entry(&who.principal, &who.existence, false) {
                self.plan.stale.extend(recreated_entry(who));
                self.plan.new_entries.push(translator.standard_entry(who.true_arn(), effective));
            }
        }
        // Only RBAC shows what `mapAccounts` and a node's extra groups grant.
        let needs_rbac = translator.relied_on_rbac
            || !mapped_accounts(self.now).is_empty()
            || nodes.values().any(|node| self.drops_names(node));
        self.plan.bindings = translator.into_bindings();
        if self.plan.new_admins().next().is_some() {
            self.plan.temporary_group = Some(self.unused_group());
        }
        let unread = self.cluster.rbac.live().err().filter(|_| needs_rbac)?;
        Some(evidence::describe(Source::Rbac, unread))
    }

    /// Whether the node's new entry would lose a username or group that the node has now.
    fn drops_names(&self, node: &NodeRole<'_>) -> bool {
        let now = node.who.and_then(|who| who.effective.as_ref()).filter(|_| !node.is_covered());
        now.is_some_and(|now| {
            now.grant.username != node.kind.username()
                || !Limit::of_row(&node.role, &now.grant, true, &self.cluster.arn).is_empty()
        })
    }

    /// Whether the plan can give the principal an entry. A principal that IAM could not confirm is
    /// recorded as left out.
    fn can_have_entry(&mut self, principal: &Principal, found: &Existence, is_node: bool) -> bool {
        if Limit::of_mapped(principal, is_node, &self.cluster.arn).is_some() {
            return false;
        }
        if is_unverified(principal, found) {
            self.unverified.add(principal);
            self.left_out.insert(principal.key());
            return false;
        }
        true
    }

    /// Picks a name for the temporary group that no row or entry uses. Anyone who already had the
    /// group would become admin.
    fn unused_group(&self) -> String {
        let grants =
            self.now.principals().flat_map(|who| [Some(who.configured().1), who.row_grant()]);
        let taken: BTreeSet<_> = grants.flatten().flat_map(|grant| grant.groups).collect();
        let mut group = TEMPORARY_GROUP.to_owned();
        let mut number = 1;
        while taken.contains(&group) {
            number += 1;
            group = format!("{TEMPORARY_GROUP}-{number}");
        }
        group
    }

    fn keep_entries(&mut self, nodes: &Nodes<'_>) {
        let stale = self.plan.stale_keys();

        for (who, effective) in self.now.working() {
            let key = who.principal.key();
            let Some(entry) = who.entry.clone().filter(|_| effective.via == Via::AccessEntry)
            else {
                continue;
            };
            if stale.contains(&key) {
                continue;
            }
            let node = nodes.get(&key);
            self.plan.overridden.extend(Overridden::of(who, self.now));
            self.plan.kept.push(KeptEntry {
                entry,
                is_managed: who.purpose == Purpose::Service
                    || node.is_some_and(|node| node.managed_as.is_some()),
                is_relied_on: who.row.is_some() || node.is_some() || effective.is_admin(),
            });
        }
    }

    /// Plans the removal of rows from aws-auth. The rows of managed node groups and Fargate
    /// profiles stay. Without them, users report Fargate pods that do not start and node groups
    /// that turn `DEGRADED`, even when the entries exist.
    fn plan_row_removal(&mut self, nodes: &Nodes<'_>) {
        let (Some(loaded), Some(data)) = (self.now.live_aws_auth(), &self.plan.aws_auth) else {
            return;
        };
        let is_managed = |row: &&Row| {
            let node = row.arn.parse().ok().and_then(|role: Principal| nodes.get(&role.key()));
            node.is_some_and(|node| node.managed_as.is_some())
        };
        let mut trimmed: Data = data.clone();
        for (key, rows) in [(DataKey::Roles, &loaded.roles), (DataKey::Users, &loaded.users)] {
            if !rows.iter().all(|row| is_managed(&row)) {
                trimmed.insert(key.to_string(), render_rows(key, rows.iter().filter(is_managed)));
            }
        }
        if !loaded.accounts.is_empty() {
            trimmed.insert(DataKey::Accounts.to_string(), render_rows(DataKey::Accounts, []));
        }
        self.plan.trimmed_aws_auth = (trimmed != *data).then_some(trimmed);
    }

    /// Returns the cluster as it would be just before the switch to `API` mode.
    fn outcome(&self) -> Cluster {
        let plan = &self.plan;
        let at = plan.as_of;
        let stale = plan.stale_keys();
        let mut cluster = self.cluster.clone();
        let existing = self.now.principals().filter_map(|who| who.entry.as_ref());
        let left =
            existing.chain(&plan.by_eks).filter(|entry| !stale.contains(&entry.principal.key()));
        cluster.entries =
            Reading::Read { at, value: left.chain(&plan.new_entries).cloned().collect() };
        if let Reading::Read { value: details, .. } = &mut cluster.details {
            details.mode = Mode::ApiAndConfigMap;
        }
        if let Reading::Read { value: Rbac { bindings, .. }, .. } = &mut cluster.rbac {
            bindings.extend(plan.bindings.iter().cloned().map(Arc::new));
        }
        if let Some(data) = plan.trimmed_aws_auth.clone() {
            cluster.aws_auth =
                Reading::Read { at, value: ConfigMap { data, ..ConfigMap::default() } };
        }
        cluster
    }

    fn finish(self, outcome: &Cluster, access: &Access) -> Plan {
        let Self { cluster, now, fleet, mut plan, unverified, left_out } = self;
        let left = verdict(outcome, Ok(access), fleet);
        plan.by_hand = left.blockers;
        plan.unknowns = unverified.describe(fleet);
        if plan.unknowns.is_empty() {
            plan.unknowns = left.unknowns;
        }
        let entries = outcome.entries.items().map_or(0, <[_]>::len);
        plan.by_hand.extend((entries > MAX_ENTRIES).then(|| Blocker {
            principal: None,
            reason: format!("The cluster would need {entries} entries; EKS allows {MAX_ENTRIES}"),
            fix: "Remove rows, or let several principals assume one role.".to_owned(),
            needs_decision: true,
        }));
        let then = access.without_aws_auth(outcome, fleet);
        plan.changes = change::between(now, &then, &left_out, &cluster.arn);
        plan.notes = note::about(cluster, now);
        plan
    }
}

fn recreated_entry(who: &PrincipalAccess) -> Option<StaleEntry> {
    let entry = who.entry.as_ref().filter(|_| who.entry_is_stale())?;
    let reason = StaleReason::Recreated { created_at: entry.created_at? };
    Some(StaleEntry { principal: entry.principal.clone(), reason })
}
