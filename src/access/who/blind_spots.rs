//! Describes the access that an answer cannot show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::relevance::{Concerns, Relevance};
use super::{PrincipalQuery, Question};
use crate::access::graph::Assumer;
use crate::access::listing::AccessRow;
use crate::access::{Admin, ClusterAnalysis, Decision, Entrance, Purpose, collisions};
use crate::model::text_safety::some_of;
use crate::model::{ClusterArn, Gap, Selected, Snapshot};

#[derive(Debug, Clone, Serialize)]
pub(crate) struct NotCovered {
    /// `None` if the limit applies to every cluster.
    pub cluster: Option<ClusterArn>,
    pub what: String,
}

fn general(what: impl Into<String>) -> NotCovered {
    NotCovered { cluster: None, what: what.into() }
}

/// Lists the limits that belong to no one cluster. `relevance` is given if the question is about
/// one principal.
pub(super) fn everywhere(
    question: &Question,
    selected: &Selected<'_>,
    fleet: &Snapshot,
    relevance: Option<&Relevance>,
) -> Vec<NotCovered> {
    let limits = [
        (
            relevance.is_none_or(|it| it.may_be_outside_iam),
            "The members of an OIDC provider's groups, and service accounts except as steps of a \
             route.",
        ),
        (
            true,
            "Longer ways through IAM, such as passing a role to a service or taking over an \
             account's administrator, and the root user.",
        ),
        (
            question.can.is_some() && relevance.is_none_or(|it| it.may_gain_more),
            "Kubelet permissions, and permissions gained through a service account other than \
             those on Secrets, workloads or RBAC.",
        ),
    ];
    let mut all: Vec<_> =
        limits.into_iter().filter(|(applies, _)| *applies).map(|(_, what)| general(what)).collect();
    let unlogged = selected.clusters.iter().filter(|cluster| {
        cluster.lacks_sign_in_log() && relevance.is_none_or(|it| it.entered.contains(&cluster.arn))
    });
    all.extend(without_sign_in_log(unlogged.map(|cluster| &cluster.arn)).map(general));
    if selected.is_open_ended {
        all.extend(outside_the_scan(fleet));
    }
    all
}

/// Returns one line that names the clusters whose sign-ins were asked for but are not logged.
pub(crate) fn without_sign_in_log<'a>(
    clusters: impl Iterator<Item = &'a ClusterArn>,
) -> Option<String> {
    let names: Vec<_> = clusters.map(|arn| arn.name.clone()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Sign-ins are unknown until the `authenticator` control-plane log is turned on in {}.",
            some_of(&names)
        )
    })
}

/// Describes the clusters that the scan was never asked to read.
fn outside_the_scan(fleet: &Snapshot) -> Vec<NotCovered> {
    let accounts: Vec<_> = fleet.accounts.keys().map(ToString::to_string).collect();
    let has_all_accounts = fleet.organization.is_some() && fleet.only_accounts.is_empty();
    let limits = [
        ("Clusters in accounts", if has_all_accounts { &[][..] } else { &accounts }),
        ("Clusters in Regions", &fleet.only_regions),
        ("Clusters", &fleet.only_clusters),
    ];
    let limits = limits.into_iter().filter(|(_, scanned)| !scanned.is_empty());
    limits
        .map(|(what, scanned)| {
            general(format!("{what} other than {}: the scan left them out.", scanned.join(", ")))
        })
        .collect()
}

const CREATOR: &str = "Its creator, who is admin in CONFIG_MAP mode and is listed nowhere.";

/// Lists the limits of an answer about everyone in one cluster.
pub(super) fn in_cluster(question: &Question, analysis: &ClusterAnalysis<'_>) -> Vec<NotCovered> {
    let access = analysis.access();
    let mut all =
        Vec::from_iter(analysis.principals().has_hidden_creator.then(|| CREATOR.to_owned()));
    all.extend(collisions(analysis.cluster(), access));
    let unexplained = analysis.rows().iter().filter(|row| {
        row.via == Entrance::PossiblyOidc
            && (!question.admins_only || row.escalation.decision() == Decision::Yes)
    });
    let names: Vec<_> = unexplained.map(|row| row.principal.clone()).collect();
    all.extend((!names.is_empty()).then(|| {
        let names = some_of(&names);
        format!("Whether an OIDC provider signs anyone in as {names}, which RBAC binds.")
    }));
    all.extend(some_routes(analysis));
    if question.admins_only || question.can.is_some() {
        let keys: BTreeSet<_> = access.hidden_rows().map(|problem| &problem.data_key).collect();
        let hidden = |key| {
            format!("The rows in {key} that do not load, and may be admin once it is repaired.")
        };
        all.extend(keys.into_iter().map(hidden));
    }
    located(analysis, all)
}

/// Lists the limits of an answer about one principal in one cluster.
pub(super) fn for_principal(
    analysis: &ClusterAnalysis<'_>,
    concerns: &Concerns,
) -> Vec<NotCovered> {
    let may_be_creator = concerns.may_be_creator && analysis.principals().has_hidden_creator;
    let mut all = Vec::from_iter(may_be_creator.then(|| CREATOR.to_owned()));
    if concerns.may_be_oidc {
        all.extend(collisions(analysis.cluster(), analysis.access()));
    }
    all.extend(some_routes(analysis).filter(|_| concerns.may_have_route));
    located(analysis, all)
}

/// Describes a source of another cluster at which the search stopped. The other limits are gaps.
fn some_routes(analysis: &ClusterAnalysis<'_>) -> Option<String> {
    let limit = analysis.routes().limits().find(|limit| limit.kind.has_own_gap())?;
    Some(format!("Some routes: {}.", limit.cause))
}

fn located(analysis: &ClusterAnalysis<'_>, limits: Vec<String>) -> Vec<NotCovered> {
    let cluster = Some(analysis.cluster().arn.clone());
    limits.into_iter().map(|what| NotCovered { cluster: cluster.clone(), what }).collect()
}

/// Names those who are left out of a list of admins, but might belong in it.
pub(super) fn possible_admins(rows: &[AccessRow], indirect: &[AccessRow]) -> Vec<NotCovered> {
    let all = || rows.iter().chain(indirect.iter().filter(|row| row.via == Entrance::OtherCluster));
    let line = |opening: &str, is_listed: fn(&&AccessRow) -> bool| {
        let listed: Vec<_> = all().filter(is_listed).collect();
        let names: Vec<_> = listed.iter().map(|row| row.principal.as_str()).collect();
        let cluster = Some(listed.first()?.cluster.clone());
        Some(NotCovered { cluster, what: format!("{opening}: {}.", names.join(", ")) })
    };
    // AWS does not publish the permissions of its own components, so their routes are always
    // unknown and are not worth reporting.
    let unsure = line(
        "Unread RBAC or IAM policies, an unknown grant or an undecided condition may make these \
         admin",
        |row| {
            let is_unknown = row.escalation.decision() == Decision::Unknown;
            is_unknown && (row.admin() == Admin::Unknown || row.purpose == Purpose::People)
        },
    );
    let standard =
        line("The grant that AWS gives to such roles is a route to admin for these", |row| {
            row.by_standard_grant.as_ref().is_some_and(|route| route.route().is_some())
        });
    unsure.into_iter().chain(standard).collect()
}

/// Says where a person may be whom the scan does not know by name.
pub(super) fn unassigned_people(query: &PrincipalQuery, fleet: &Snapshot) -> Option<NotCovered> {
    (fleet.directory.is_some() && query.may_be_person()).then(|| {
        general("The people in Identity Center who are assigned no role that leads to a cluster.")
    })
}

/// Reports the roles whose assumers are unknown, in one line for each cause that no gap gives.
pub(super) fn unknown_assumers(unknown: &[Arc<Assumer>], gaps: &[Gap]) -> Vec<NotCovered> {
    let mut by_cause = BTreeMap::<_, BTreeSet<_>>::new();
    for assumer in unknown {
        by_cause.entry(assumer.own_conditions.first()).or_default().insert(assumer.role());
    }
    for gap in gaps {
        by_cause.remove(&Some(&gap.cause));
    }
    let lines = by_cause.into_iter().filter_map(|(cause, roles)| {
        let more =
            if roles.len() > 1 { format!(" and {} more", roles.len() - 1) } else { String::new() };
        Some(general(format!("Who is behind {}{more}: {}.", roles.first()?, cause?)))
    });
    lines.collect()
}
