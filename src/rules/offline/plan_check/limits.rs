//! Reports what the check of a plan could not cover. A change that may bear on access, and that was
//! not applied, is a gap.

use crate::access::{ClusterAnalysis, Existence};
use crate::drift::declared::{
    Body, DependencyKind, Document, NextRole, Obstacle, ReleaseAction, Resource, ResourceAction,
    Side,
};
use crate::drift::plan::{Baseline, ClusterPlan, ClusterRun, Ownership, Simulation, Unapplied};
use crate::model::report::Report;
use crate::model::{Cause, Cluster, ClusterArn, Gap, Mode, Source, Unread};
use crate::parse::aws_auth::DataKey;

pub(super) fn gap(target: &ClusterPlan<'_>, cause: String, fix: &str) -> Gap {
    in_cluster(target.hint.arn.as_ref(), cause, fix)
}

fn in_cluster(cluster: Option<&ClusterArn>, cause: String, fix: &str) -> Gap {
    let why = Unread::new(Cause::Failed, cause, fix);
    cluster
        .map_or_else(|| Gap::new(Source::Plan, &why), |it| Gap::in_cluster(it, Source::Plan, &why))
}

/// The gap's `input` is the resource's address, by which the config can accept it.
pub(super) fn unapplied(cluster: Option<&ClusterArn>, change: &Unapplied) -> Gap {
    let Unapplied { address, cause, fix } = change;
    Gap { input: Some(address.clone()), ..in_cluster(cluster, format!("{address} {cause}"), fix) }
}

/// Adds the gaps that no snapshot can close. `is_cluster_given` says whether the user named one.
pub(super) fn of_plan(plan: &Document, is_cluster_given: bool, report: &mut Report) {
    let name = &plan.name;
    if plan.is_errored_plan() {
        let cause = format!("{name} is a plan that failed, so it lacks some changes");
        report.gaps.push(in_cluster(None, cause, "Fix the error and plan again."));
    }
    if !plan.has_all_dependencies {
        let cause =
            format!("{name} is from an earlier release, which left out most of RBAC and IAM");
        report.gaps.push(in_cluster(None, cause, "Run `extract` on the plan again."));
    }
    let has_cluster = is_cluster_given || plan.cluster.is_some() || !plan.resources.is_empty();
    for dependency in &plan.dependencies {
        let DependencyKind::Unsupported { obstacle } = &dependency.kind else { continue };
        let cause = match obstacle {
            Obstacle::UnknownValue(field) => {
                report.gaps.push(unapplied(None, &unknown_value(&dependency.address, field)));
                continue;
            }
            Obstacle::HiddenCommand if !has_cluster => continue,
            Obstacle::HiddenCommand => "has a provisioner whose commands the plan does not show",
            Obstacle::Provisioner => "has a provisioner that may change access",
            Obstacle::ResourceType => "changes access in a form that this release cannot read",
            Obstacle::Stack => "changes a CloudFormation stack that may grant access",
            Obstacle::Chart => "changes a release whose values mention cluster admin or a binding",
            Obstacle::ControlPolicy => "may change which SCPs apply, or what they deny",
            Obstacle::IdentityProvider => "destroys a provider through which admins may sign in",
            Obstacle::IdentityCenter => "changes what people get through Identity Center",
        };
        report
            .gaps
            .push(unapplied(None, &Unapplied::new(&dependency.address, cause, Unapplied::REVIEW)));
    }
}

fn unknown_value(address: &str, field: &str) -> Unapplied {
    let cause = format!("may change access, and its {field} is known only after apply");
    Unapplied::new(address, cause, Unapplied::APPLY_FIRST)
}

pub(super) fn of_cluster(target: &ClusterPlan<'_>, run: &ClusterRun, report: &mut Report) {
    let baseline = &run.baseline;
    let mode_after =
        target.planned_mode().map_or(baseline.mode, |(mode, _)| mode.max(baseline.mode));
    let live = target.live.filter(|_| target.depends_on_live_access());
    report.gaps.extend(live.into_iter().flat_map(Cluster::gaps).filter(|gap| gap.essential));

    let mut all: Vec<_> = run.versions.iter().flat_map(|it| it.unapplied.clone()).collect();
    for resource in &target.resources {
        let Some(body) = resource.change.written() else { continue };
        if body.writer().is_some() && !mode_after.uses_aws_auth() {
            continue;
        }
        if let Some(fields) = body.unknown_fields() {
            all.push(unknown_value(&resource.address, &fields));
        } else if overwrites_unseen_roles(target, baseline, resource) {
            let cause = "overwrites mapRoles, and the plan does not show the current rows";
            all.push(Unapplied::new(&resource.address, cause, Unapplied::SCAN));
        }
    }
    if let Some((_, resource)) = target.planned_mode()
        && baseline.mode != Mode::Api
        && mode_after == Mode::Api
        && !baseline.seen_keys.contains(&DataKey::Roles)
    {
        let cause = "turns aws-auth off, and the plan does not show who is in it";
        all.push(Unapplied::new(&resource.address, cause, Unapplied::SCAN));
    }
    all.extend(of_releases(target));
    let sees_groups = target.live.is_some_and(|live| live.node_groups.live_or_copy().is_ok());
    for (group, role) in target.shared_node_groups().filter(|_| !sees_groups) {
        let cause = format!(
            "will be destroyed. If no other managed node group has {}, EKS removes that role's row \
             although other nodes use it",
            role.short()
        );
        all.push(Unapplied::new(&group.address, cause, Unapplied::SCAN));
    }
    report.gaps.extend(all.iter().map(|change| unapplied(target.hint.arn.as_ref(), change)));
}

fn of_releases(target: &ClusterPlan<'_>) -> Vec<Unapplied> {
    let fix = match target.live_data() {
        Some(_) => {
            "Render the release's manifests, run `lint` on them, and compare them with the \
            cluster's aws-auth."
        }
        None => Unapplied::SCAN,
    };
    let all = target.releases().filter_map(|(address, release, ownership)| {
        let owns = match ownership {
            Ownership::Perhaps => "may own",
            Ownership::Yes if release.action != ReleaseAction::Destroys => "owns",
            Ownership::Yes | Ownership::No => return None,
        };
        let does = release.action;
        let cause = format!("{owns} aws-auth, and the plan {does} it without showing the rows");
        Some(Unapplied::new(address, cause, fix))
    });
    all.collect()
}

/// Adds the gaps that show only once the cluster's access is resolved.
pub(super) fn of_phase(plan: &Simulation<'_>, after: &ClusterAnalysis<'_>, report: &mut Report) {
    let target = plan.plan;
    let mut all = Vec::new();
    let changes = target.role_changes(plan.access_before());
    for (address, from, _) in changes.filter(|(.., to)| **to == NextRole::Unknown) {
        let cause = format!("replaces {} with a role that the plan does not name", from.short());
        all.push(Unapplied::new(
            address,
            cause,
            "Create and map the new role in an earlier apply.",
        ));
    }
    // A principal that is newer than the snapshot would have access that nothing has checked.
    let may_map_newer = target.plan_is_newer && target.changes_mappings();
    let mapped = after.access().principals().filter(|_| may_map_newer);
    for who in
        mapped.filter(|who| matches!(who.existence, Existence::Deleted | Existence::Undecided))
    {
        let key = who.principal.key();
        if plan.access_before().get(&key).is_none()
            && target.iam.deletion_of(&who.principal).is_none()
        {
            let mut steps =
                plan.steps_on_entry(&key).iter().copied().chain(plan.steps_on(Side::AwsAuth));
            let name = who.principal.short();
            let cause = format!("maps {name}, which is in neither the plan nor the snapshot's IAM");
            let fix = "Correct the ARN. If the principal is newer than the snapshot, scan again.";
            all.extend(steps.next().map(|step| Unapplied::new(&step.address, cause, fix)));
        }
    }
    report.gaps.extend(all.iter().map(|change| unapplied(target.hint.arn.as_ref(), change)));
}

pub(super) fn add_notes(target: &ClusterPlan<'_>, baseline: &Baseline, report: &mut Report) {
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
