//! Describes the access that an answer cannot show.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Question;
use crate::access::Access;
use crate::access::listing::{AccessRow, has_hidden_creator};
use crate::access::trust::Assumer;
use crate::model::text_safety::some_of;
use crate::model::{Cluster, ClusterArn, Selected, Snapshot};

#[derive(Debug, Clone, Serialize)]
pub(crate) struct NotCovered {
    /// `None` if the limit applies to every cluster.
    pub cluster: Option<ClusterArn>,
    pub what: String,
}

fn general(what: impl Into<String>) -> NotCovered {
    NotCovered { cluster: None, what: what.into() }
}

pub(super) fn everywhere(
    question: &Question,
    selected: &Selected<'_>,
    fleet: &Snapshot,
) -> Vec<NotCovered> {
    let mut all = vec![
        general(
            "Users of an OIDC identity provider and service accounts: they do not come \
             through IAM.",
        ),
        general(
            "Access through IAM permissions, such as creating an access entry, editing a trust \
             policy or assuming a role that trusts an account: identity policies, SCPs and \
             boundaries are not read.",
        ),
    ];
    if question.can.is_some() {
        all.push(general(
            "Kubelet permissions, and permissions gained through a service account other than \
             those on Secrets, workloads or RBAC.",
        ));
    }
    let unlogged = selected.clusters.iter().filter(|cluster| cluster.lacks_sign_in_log());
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
            "Last use is unknown until the `authenticator` control-plane log is turned on in {}.",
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

pub(super) fn in_cluster(
    question: &Question,
    cluster: &Cluster,
    access: &Access,
    rows: &[AccessRow],
) -> Vec<NotCovered> {
    let mut all = Vec::new();
    if has_hidden_creator(access, rows) {
        all.push("Its creator, who is admin in CONFIG_MAP mode and is listed nowhere.".to_owned());
    }
    if question.admins_only || question.can.is_some() {
        let keys: BTreeSet<_> = access.hidden_rows().map(|problem| &problem.data_key).collect();
        let hidden = |key| {
            format!("The rows in {key} that do not load, and may be admin once it is repaired.")
        };
        all.extend(keys.into_iter().map(hidden));
    }
    all.into_iter().map(|what| NotCovered { cluster: Some(cluster.arn.clone()), what }).collect()
}

/// Reports the roles whose assumers are unknown, in one line for each cause.
pub(super) fn unknown_assumers(unknown: &[Assumer]) -> Vec<NotCovered> {
    let mut by_cause = BTreeMap::<_, BTreeSet<_>>::new();
    for assumer in unknown {
        by_cause.entry(assumer.conditions.first()).or_default().insert(&assumer.role);
    }
    let lines = by_cause.into_iter().filter_map(|(cause, roles)| {
        let more =
            if roles.len() > 1 { format!(" and {} more", roles.len() - 1) } else { String::new() };
        Some(general(format!("Who is behind {}{more}: {}.", roles.first()?, cause?)))
    });
    lines.collect()
}
