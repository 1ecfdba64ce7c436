//! Applies a plan to the model of a cluster, as the providers and EKS would.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster_plan::ClusterPlan;
use super::entries::{Entries, change_entries};
use super::nodes::{change_nodes, map_new_nodes, unmap_old_nodes};
use super::refusal::Refusal;
use super::unapplied::Unapplied;
use crate::access::node_uses;
use crate::drift::declared::{
    Body, DependencyKind, Edit, Resource, ResourceAction, WriteScope, Writer,
};
use crate::model::{AccessEntry, Cluster, ConfigMap, Mode, PrincipalKey, Reading};

type Data = BTreeMap<String, String>;

pub(crate) struct Applied {
    pub before: Cluster,
    /// The cluster with only its mode, rows, entries and nodes changed.
    pub mapped: Cluster,
    pub after: Cluster,
    /// The cluster as it is if the deletion of aws-auth comes last. Terraform may delete one
    /// resource and create another in either order.
    pub during: Option<Cluster>,
    pub refusals: Vec<Refusal>,
    pub unapplied: Vec<Unapplied>,
    /// The node roles that only EKS maps.
    pub mapped_by_eks: BTreeSet<PrincipalKey>,
}

pub(super) fn apply(before: Cluster, old_mode: Mode, target: &ClusterPlan<'_>) -> Applied {
    let mut mapped = before.clone();
    let (mut refusals, mut unapplied) = (Vec::new(), Vec::new());
    let mode = change_mode(old_mode, target, &mut refusals);
    if let Reading::Read { value: details, .. } = &mut mapped.details {
        details.mode = mode;
        for dependency in &target.dependencies {
            if let DependencyKind::AutoMode { is_enabled, node_role } = &dependency.kind {
                details.auto_mode = *is_enabled;
                details.auto_mode_node_role.clone_from(node_role);
            }
        }
    }
    let mut mapped_by_eks = BTreeSet::new();
    if mode.uses_entries() {
        let turns_on = !old_mode.uses_entries();
        mapped_by_eks = add_entries_with_cluster(&before, &mut mapped, turns_on, target);
    }
    let account = target.hint.arn.as_ref().map(|arn| arn.account);
    Entries::edit(&mut mapped, |entries| {
        unapplied = change_entries(entries, mode, account, target, &mut refusals);
    });
    change_nodes(&mut mapped, target);

    let exists = target.live.is_some_and(|live| live.aws_auth.value().is_some());
    let destroyed =
        target.resources.iter().filter_map(|resource| resource.change.destroyed()?.writer());
    let destroyed: Vec<_> = destroyed.collect();
    if let Reading::Read { value: map, .. } = &mut mapped.aws_auth {
        let old = map.data.clone();
        destroy(&mut map.data, &destroyed);
        for resource in &target.resources {
            write(&mut map.data, &old, &resource.change);
            if exists && destroyed.is_empty() && creates_object(resource) {
                refusals.push(Refusal::ConfigMapExists { address: resource.address.clone() });
            }
            refusals.extend(
                target.live.and_then(|live| field_conflict(resource, live.aws_auth.value()?)),
            );
        }
    }
    unmap_old_nodes(&mut mapped, target);
    mapped_by_eks.extend(map_new_nodes(&mut mapped, target));

    let mut after = mapped.clone();
    unapplied.extend(change_inside(&mut after, target));
    let mut during = None;
    if !destroyed.is_empty()
        && let Reading::Read { value: map, .. } = &mut during.insert(after.clone()).aws_auth
    {
        destroy(&mut map.data, &destroyed);
    }
    Applied { before, mapped, after, during, refusals, unapplied, mapped_by_eks }
}

/// Adds the entries that EKS makes when it creates or updates the cluster, which is before
/// Terraform creates any. Returns the node roles that are new to the cluster.
fn add_entries_with_cluster(
    before: &Cluster,
    cluster: &mut Cluster,
    turns_entries_on: bool,
    target: &ClusterPlan<'_>,
) -> BTreeSet<PrincipalKey> {
    let (old, mut uses) = (node_uses(before), node_uses(cluster));
    uses.retain(|role, _| turns_entries_on || !old.contains_key(role));
    let of_nodes = uses.values().filter_map(AccessEntry::made_for);
    let made: Vec<_> =
        of_nodes.chain(target.creator().map(AccessEntry::made_for_creator)).collect();
    Entries::edit(cluster, |all| {
        for entry in made {
            all.add_unless_present(entry);
        }
    });
    uses.into_keys().filter(|role| !old.contains_key(role)).collect()
}

/// Applies RBAC, Pod Identity associations and OIDC providers.
fn change_inside(cluster: &mut Cluster, target: &ClusterPlan<'_>) -> Vec<Unapplied> {
    fn put<T: Clone>(
        all: &mut Reading<Vec<T>>,
        edit: Edit,
        item: &T,
        is_same: impl Fn(&T) -> bool,
    ) {
        let mut value = all.items().unwrap_or_default().to_vec();
        value.retain(|other| !is_same(other));
        value.extend((edit == Edit::Write).then(|| item.clone()));
        *all = Reading::Read { at: all.at().unwrap_or_default(), value };
    }
    let mut unapplied = Vec::new();
    for dependency in [Edit::Remove, Edit::Write].into_iter().flat_map(|edit| target.edits(edit)) {
        match &dependency.kind {
            DependencyKind::OidcProvider(new) => {
                put(&mut cluster.oidc_providers, dependency.edit(), new, |old| {
                    old.name == new.name
                });
                if cluster.rbac.value().is_none() {
                    let cause = "changes an OIDC provider, and the cluster's RBAC was not read";
                    unapplied.push(Unapplied::new(&dependency.address, cause, Unapplied::SCAN));
                }
            }
            DependencyKind::PodIdentity(new) => {
                let at = cluster.details.at().unwrap_or_default();
                let all = cluster.pod_identities.get_or_insert(Reading::Absent { at });
                put(all, dependency.edit(), new, |old| {
                    (&old.namespace, &old.service_account) == (&new.namespace, &new.service_account)
                });
            }
            _ => {}
        }
    }
    match &mut cluster.rbac {
        _ if !target.changes_rbac() => {}
        Reading::Read { value, .. } | Reading::Copy { value: Some(value), .. } => {
            unapplied.extend(target.change_rbac(value));
        }
        _ => unapplied.extend(target.rbac_that_matters().into_iter().map(|address| {
            let cause = "changes RBAC, and the cluster's RBAC was not read";
            Unapplied::new(address, cause, Unapplied::SCAN)
        })),
    }
    unapplied
}

/// Returns the mode after the apply. EKS refuses to skip a mode, but the skip is simulated anyway,
/// because later plans will reach that mode.
fn change_mode(from: Mode, target: &ClusterPlan<'_>, refusals: &mut Vec<Refusal>) -> Mode {
    let Some((to, resource)) = target.planned_mode() else { return from };
    let in_place = matches!(resource.change, ResourceAction::Update { .. });
    if in_place && (to < from || (from, to) == (Mode::ConfigMap, Mode::Api)) {
        refusals.push(Refusal::ModeStep { address: resource.address.clone(), from, to });
    }
    to.max(from)
}

/// Whether the resource fails if aws-auth already exists. The Kubernetes provider does, while
/// kubectl applies over the existing object.
fn creates_object(resource: &Resource) -> bool {
    let ResourceAction::Create { after: Body::AwsAuth(writer) } = &resource.change else {
        return false;
    };
    writer.scope == WriteScope::Everything || resource.address.contains("kubernetes_manifest.")
}

fn field_conflict(resource: &Resource, live: &ConfigMap) -> Option<Refusal> {
    let writer = resource.change.written()?.writer()?;
    let is_server_side = matches!(writer.scope, WriteScope::Keys | WriteScope::Object)
        && !writer.forces
        && !creates_object(resource);
    writer.data.iter().filter(|_| is_server_side).find_map(|(key, text)| {
        let manager =
            live.last_writer(key).filter(|manager| manager.operation != "Apply")?.name.clone();
        (text.as_ref()? != live.data.get(key)?).then(|| Refusal::FieldConflict {
            address: resource.address.clone(),
            key: key.clone(),
            manager,
        })
    })
}

fn destroy(data: &mut Data, writers: &[&Writer]) {
    for writer in writers {
        match writer.scope {
            WriteScope::Everything | WriteScope::Object => data.clear(),
            WriteScope::Keys => data.retain(|key, _| !writer.data.contains_key(key)),
            WriteScope::File | WriteScope::Rows => {}
        }
    }
}

/// Writes a resource's keys into `data`. A key whose new text is unknown keeps its `old` text,
/// because an unknown value is a gap and must not count as a loss.
fn write(data: &mut Data, old: &Data, change: &ResourceAction) {
    let Some(after) = change.written().and_then(Body::writer) else { return };
    let before = change.before().and_then(Body::writer);
    if let Some(before) = before {
        data.retain(|key, _| after.data.contains_key(key) || !before.data.contains_key(key));
    }
    // `kubernetes_config_map` patches only the keys that changed. Other writers send all their
    // keys.
    let patches =
        after.scope == WriteScope::Everything && matches!(change, ResourceAction::Update { .. });
    for (key, text) in &after.data {
        let is_skipped = patches && before.and_then(|before| before.data.get(key)) == Some(text);
        if let Some(text) = text.as_ref().or(old.get(key)).filter(|_| !is_skipped) {
            data.insert(key.clone(), text.clone());
        }
    }
}
