//! Reports what the check of a plan could not cover. Anything that may hide a loss of access is a
//! gap, and the rest are notes.

use crate::drift::declared::{Body, NextRole, ReleaseAction, Resource, ResourceAction};
use crate::drift::plan::{Baseline, ClusterPlan, Ownership};
use crate::model::report::Report;
use crate::model::{Cause, Cluster, Gap, Mode, Source, Unread};
use crate::parse::aws_auth::DataKey;

pub(super) const PASS_SNAPSHOT: &str =
    "Add --account or --region to scan the cluster, or give a --snapshot.";

pub(super) fn report(target: &ClusterPlan<'_>, baseline: &Baseline, report: &mut Report) {
    let mode_after =
        target.planned_mode().map_or(baseline.mode, |(mode, _)| mode.max(baseline.mode));
    let live_gaps = target.live.map(Cluster::gaps).unwrap_or_default();
    report.gaps.extend(live_gaps.into_iter().filter(|gap| gap.essential));

    for resource in &target.resources {
        let Some(body) = resource.change.written() else { continue };
        let address = &resource.address;
        if body.writer().is_some() && !mode_after.uses_aws_auth() {
            continue;
        }
        let is_new =
            target.creates_cluster() && matches!(resource.change, ResourceAction::Create { .. });
        if let Some(fields) = body.unknown_fields().filter(|_| is_new) {
            // Nobody has access to a new cluster yet, so an unknown value cannot hide a loss. If a
            // policy depends on the value, `policies::report` adds a gap.
            report.notes.push(format!(
                "{address}: {fields} is known only after apply, and was not checked."
            ));
        } else if let Some(fields) = body.unknown_fields() {
            report.gaps.push(gap(
                target,
                format!("{address}: {fields} is known only after apply"),
                "Apply what it depends on first (-target), or build the value from known parts; \
                 then plan again.",
            ));
        } else if overwrites_unseen_roles(target, baseline, resource) {
            let cause = format!(
                "{address} overwrites mapRoles, and the plan does not show the current rows"
            );
            report.gaps.push(gap(target, cause, PASS_SNAPSHOT));
        }
    }
    if mode_after == Mode::Api
        && baseline.mode != Mode::Api
        && !baseline.seen_keys.contains(&DataKey::Roles)
    {
        let cause = "the plan turns aws-auth off, and does not show who is in it".to_owned();
        report.gaps.push(gap(target, cause, PASS_SNAPSHOT));
    }

    report_dependencies(target, report);
    let of = if target.hint.is_blank() { String::new() } else { format!(" of {}", target.hint) };
    if baseline.mode_is_assumed {
        report.notes.push(match baseline.mode {
            Mode::ConfigMap => format!(
                "The authentication mode{of} is not known, so aws-auth is assumed to be the only \
                 source of access (CONFIG_MAP)."
            ),
            mode => format!(
                "The authentication mode{of} is not known. The plan has access entries, so {mode} \
                 is assumed."
            ),
        });
    }
    match target.live.and_then(|live| live.details.at()) {
        Some(at) => report
            .notes
            .push(format!("The live access{of} comes from the snapshot taken at {at:.0}.")),
        None if target.creates_cluster() => {}
        None => report.notes.push(format!(
            "Only the rows and entries{of} that the plan shows were checked. Pass --snapshot or \
             --account to check the others."
        )),
    }
}

/// Adds a gap for each change to a release, a node role or a node group whose effect on access the
/// plan does not show.
fn report_dependencies(target: &ClusterPlan<'_>, report: &mut Report) {
    for (address, release, ownership) in target.releases() {
        let owns = match ownership {
            Ownership::Perhaps => "may own",
            Ownership::Yes if release.action != ReleaseAction::Destroys => "owns",
            Ownership::Yes | Ownership::No => continue,
        };
        let does = release.action;
        let cause = format!(
            "the plan {does} {address}, which {owns} aws-auth, and does not show what \
            becomes of its rows"
        );
        let fix = match target.live_data() {
            Some(_) => {
                "Render the release's manifests, run `lint` on them, and compare them with the \
                cluster's aws-auth."
            }
            None => PASS_SNAPSHOT,
        };
        report.gaps.push(gap(target, cause, fix));
    }
    for (address, from, _) in target.role_changes().filter(|(.., to)| **to == NextRole::Unknown) {
        let cause =
            format!("{address} replaces {} with a role that the plan does not name", from.short());
        report.gaps.push(gap(target, cause, "Create and map the new role in an earlier apply."));
    }
    let sees_groups = target.live.is_some_and(|live| live.node_groups.live_or_copy().is_ok());
    for (group, role) in target.shared_node_groups().filter(|_| !sees_groups) {
        let cause = format!(
            "{}, and if no other managed node group has {}, EKS unmaps that role although \
            other nodes use it",
            group.step(),
            role.short()
        );
        report.gaps.push(gap(target, cause, PASS_SNAPSHOT));
    }
}

pub(super) fn gap(target: &ClusterPlan<'_>, cause: String, fix: &str) -> Gap {
    let why = Unread::new(Cause::Failed, cause, fix);
    match &target.hint.arn {
        Some(arn) => Gap::in_cluster(arn, Source::Plan, &why),
        None => Gap::new(Source::Plan, &why),
    }
}

/// Whether the resource overwrites `mapRoles` while the current rows are unknown. That key matters
/// most, because EKS adds the rows of managed nodes to it.
fn overwrites_unseen_roles(
    target: &ClusterPlan<'_>,
    baseline: &Baseline,
    resource: &Resource,
) -> bool {
    let Some(writer) = resource.change.written().and_then(Body::writer) else { return false };
    let has_drifted = matches!(
        &resource.change,
        ResourceAction::Update { before: Body::AwsAuth(before), .. } if before.drifted
    );
    let is_stale = has_drifted && target.live_data().is_none();
    writer.forces
        && writer.data.contains_key(DataKey::Roles.as_str())
        && (is_stale || !baseline.seen_keys.contains(&DataKey::Roles))
}

/// Adds a note for each binding to `cluster-admin` that the plan removes, if the cluster's RBAC was
/// not read. Without RBAC, the check cannot tell who loses admin.
pub(super) fn report_bindings(target: &ClusterPlan<'_>, report: &mut Report) {
    let sees_rbac = target.live.is_some_and(|live| live.rbac.value().is_some());
    for (address, _) in
        target.admin_bindings().filter(|(_, binding)| binding.is_removed && !sees_rbac)
    {
        report.notes.push(format!(
            "{address} removes or changes a binding to cluster-admin. Pass a --snapshot with the \
            cluster's RBAC to check who loses admin."
        ));
    }
}
