//! Builds the cluster as it is before the apply, from the snapshot and the plan's prior state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::entries::Entries;
use super::nodes::add_nodes;
use super::{ClusterPlan, changes_access};
use crate::drift::declared::{Body, Entry, Home, Side, WriteScope};
use crate::model::{
    AccessEntry, Cluster, ClusterArn, ConfigMap, EntryType, Mode, Principal, Rbac, Reading,
    ServiceAccounts,
};
use crate::parse::aws_auth::DataKey;

pub(crate) struct Baseline {
    cluster: Cluster,
    /// The data of aws-auth as the plan saw it, if that differs from the snapshot. Either one can
    /// be stale (a plan may use `-refresh=false`), so both are simulated.
    planned_data: Option<BTreeMap<String, String>>,
    pub mode: Mode,
    pub mode_is_assumed: bool,
    /// The keys of aws-auth whose content is known.
    pub seen_keys: BTreeSet<DataKey>,
    pub sees_all_entries: bool,
}

impl Baseline {
    /// `home` is the account of a cluster whose ARN is not known.
    pub(super) fn of(target: &ClusterPlan<'_>, home: &Home, now: Timestamp) -> Self {
        let seen = || target.resources.iter().filter_map(|resource| resource.change.before());
        let live_mode = target.live.and_then(Cluster::mode);
        // Modes only move forward, so the furthest one is the newest.
        let known_mode = seen().filter_map(Body::mode).chain(live_mode).max();
        let known_mode = known_mode
            .or(target.planned_mode().filter(|_| target.creates_cluster()).map(|(mode, _)| mode));
        let has_entries = target
            .resources
            .iter()
            .any(|resource| resource.change.latest().side() == Some(Side::Entries));
        let mode =
            known_mode.unwrap_or(if has_entries { Mode::ApiAndConfigMap } else { Mode::ConfigMap });

        let live_entries = target.live.filter(|_| live_mode.is_some_and(Mode::uses_entries));
        let live_entries = live_entries.and_then(|live| live.entries.items().ok());
        let sees_all_entries =
            live_entries.is_some() || !mode.uses_entries() || target.creates_cluster();
        let live_data = target.live_data();
        let (planned_data, seen_keys) = planned_data(target, live_data.as_ref());

        let mut cluster = target.live.cloned().unwrap_or_else(|| stand_in(target, home, mode, now));
        match &mut cluster.details {
            Reading::Read { value, .. } => value.mode = mode,
            other => *other = Cluster::placeholder(mode, now).details,
        }
        // What a plan says of a source that was not read is used only if the plan changes access.
        let is_filled_in = target.live.is_none() || target.changes_mappings();
        if is_filled_in || cluster.entries.live().is_ok() {
            let value = entries(target, live_entries, sees_all_entries, now);
            cluster.entries = Reading::Read { at: cluster.entries.at().unwrap_or(now), value };
        }
        if let Reading::Read { value, .. } = &mut cluster.rbac {
            target.add_known_rbac(value);
        }
        for body in seen() {
            add_nodes(&mut cluster, body, now);
        }
        let data = live_data.unwrap_or_else(|| planned_data.clone());
        let planned_data = Some(planned_data).filter(|planned| *planned != data);
        // The writers and labels of aws-auth are left out, since an apply changes them.
        if is_filled_in || cluster.aws_auth.live().is_ok() {
            let value = ConfigMap { data, ..ConfigMap::default() };
            cluster.aws_auth = Reading::Read { at: cluster.aws_auth.at().unwrap_or(now), value };
        }
        Self {
            cluster,
            planned_data,
            mode,
            mode_is_assumed: known_mode.is_none(),
            seen_keys,
            sees_all_entries,
        }
    }

    /// Returns the cluster's ARN, in which stand-ins take the place of what is not known.
    pub(crate) fn arn(&self) -> &ClusterArn {
        &self.cluster.arn
    }

    /// Yields the cluster once for each version of aws-auth.
    pub(super) fn versions(&self) -> impl Iterator<Item = Cluster> {
        let planned = self.planned_data.iter().map(|data| {
            let mut cluster = self.cluster.clone();
            if let Reading::Read { value, .. } = &mut cluster.aws_auth {
                value.data.clone_from(data);
            }
            cluster
        });
        std::iter::once(self.cluster.clone()).chain(planned)
    }
}

/// Returns a cluster that the snapshot lacks. One that the plan creates is known to be empty.
fn stand_in(target: &ClusterPlan<'_>, home: &Home, mode: Mode, at: Timestamp) -> Cluster {
    let mut cluster = Cluster::placeholder(mode, at);
    let (arn, hint) = (&mut cluster.arn, target.hint.clone());
    home.partition().clone_into(&mut arn.partition);
    arn.account = home.account();
    arn.region = hint.region.unwrap_or_else(|| arn.region.clone());
    arn.name = hint.name.unwrap_or_else(|| arn.name.clone());
    *arn = hint.arn.unwrap_or_else(|| arn.clone());
    if target.creates_cluster() {
        let value = Rbac { service_accounts: ServiceAccounts::All, ..Rbac::default() };
        cluster.rbac = Reading::Read { at, value };
        cluster.node_groups = Reading::Absent { at };
        cluster.fargate_profiles = Reading::Absent { at };
        cluster.capability_roles = Reading::Absent { at };
        cluster.oidc_providers = Reading::Absent { at };
        cluster.pod_identities = Some(Reading::Absent { at });
    }
    cluster
}

/// Returns the data of aws-auth as the plan saw it, and the keys whose content is known.
fn planned_data(
    target: &ClusterPlan<'_>,
    live: Option<&BTreeMap<String, String>>,
) -> (BTreeMap<String, String>, BTreeSet<DataKey>) {
    // An unchanged resource may hold only the text that it once wrote, so the snapshot is preferred
    // to it.
    let trusted =
        target.resources.iter().filter(|resource| live.is_none() || changes_access(resource));
    let mut writers: Vec<_> =
        trusted.filter_map(|resource| resource.change.before()?.writer()).collect();
    // Writers with these two scopes refresh their data from the cluster, so they go last and take
    // precedence.
    writers.sort_by_key(|writer| matches!(writer.scope, WriteScope::Everything | WriteScope::Keys));
    let mut data = live.cloned().unwrap_or_default();
    for writer in &writers {
        data.extend(
            writer.data.iter().filter_map(|(key, text)| Some((key.clone(), text.clone()?))),
        );
    }
    let sees_all = live.is_some()
        || target.creates_cluster()
        || writers.iter().any(|writer| writer.scope == WriteScope::Everything);
    let seen = DataKey::ALL
        .into_iter()
        .filter(|key| sees_all || data.contains_key(key.as_str()))
        .collect();
    (data, seen)
}

fn entries(
    target: &ClusterPlan<'_>,
    live: Option<&[AccessEntry]>,
    sees_all: bool,
    now: Timestamp,
) -> Vec<AccessEntry> {
    let mut entries = Entries::new(live.unwrap_or_default().iter().cloned());
    let trusted = target
        .resources
        .iter()
        .filter(|resource| live.is_none() || target.plan_is_newer || changes_access(resource));
    let seen: Vec<_> = trusted.filter_map(|resource| resource.change.before()).collect();
    for body in &seen {
        if let Body::Entry(entry) = body {
            entries.put(entry);
        }
    }
    // A policy association needs an access entry. If the plan has none for it, the entry must
    // already exist.
    let bodies = || target.resources.iter().map(|resource| resource.change.latest());
    let in_plan: BTreeSet<_> = bodies()
        .filter(|body| !matches!(body, Body::Policy { .. }))
        .filter_map(Body::principal)
        .map(Principal::key)
        .collect();
    for body in bodies().filter(|_| !sees_all) {
        if let Body::Policy { principal, .. } = body
            && !in_plan.contains(&principal.key())
        {
            entries.put(&Entry::new(principal.clone(), EntryType::Standard));
        }
    }
    for body in seen {
        if let Body::Policy { principal, policy } = body {
            entries.put_policy(principal, policy);
        }
    }
    // An entry is older than any role that the plan creates.
    let dated =
        |entry: AccessEntry| AccessEntry { created_at: entry.created_at.or(Some(now)), ..entry };
    entries.into_list().into_iter().map(dated).collect()
}
