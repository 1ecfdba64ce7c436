//! The parts of a report that describe the scan rather than judge it.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::{Access, Grant, winning_rows};
use crate::app::failure::{Failure, FailureKind};
use crate::model::report::{ClusterSummary, CopyNote, Coverage, PrincipalSummary, Report};
use crate::model::{Cluster, Reading, Snapshot, Unread};
use crate::remediate::migrate;
use crate::state::Context;

pub(super) fn cluster(
    cluster: &Cluster,
    access: Result<&Access, &Unread>,
    fleet: &Snapshot,
    with_principals: bool,
) -> ClusterSummary {
    ClusterSummary {
        arn: cluster.arn.clone(),
        account_name: fleet.accounts.get(&cluster.arn.account).and_then(|a| a.name.clone()),
        authentication_mode: cluster.mode(),
        migration: migrate::verdict(cluster, access, fleet),
        aws_auth_copy: match &cluster.aws_auth {
            Reading::Copy { at, origin, .. } => {
                Some(CopyNote { origin: origin.clone(), as_of: *at })
            }
            _ => None,
        },
        principals: access.ok().filter(|_| with_principals).map(principals).unwrap_or_default(),
    }
}

fn principals(access: &Access) -> Vec<PrincipalSummary> {
    let unread = |is_unread: bool| is_unread.then(|| "unread".to_owned());
    let mut all = BTreeMap::new();
    // With the entries unread, nobody's access is settled, but the rows are still worth showing.
    for (key, (principal, row)) in access.live_aws_auth().map(winning_rows).unwrap_or_default() {
        let (principal, row) = (principal.to_string(), Some(Grant::from(row).to_string()));
        all.insert(
            key,
            PrincipalSummary { principal, row, entry: unread(true), effective: "unknown".into() },
        );
    }
    let rows_unread = access.mode.uses_aws_auth() && access.aws_auth.is_err();
    for who in access.principals() {
        let summary = PrincipalSummary {
            principal: who.principal.to_string(),
            row: who.row_grant().map(|grant| grant.to_string()).or_else(|| unread(rows_unread)),
            entry: who.entry.as_ref().map(|entry| Grant::from(entry).to_string()),
            effective: who.effective.as_ref().map_or_else(
                || format!("none: {}", who.why_no_access()),
                |access| {
                    format!("{}by {}", if access.is_admin() { "admin, " } else { "" }, access.via)
                },
            ),
        };
        all.insert(who.principal.key(), summary);
    }
    all.into_values().collect()
}

pub(super) fn coverage(fleet: &Snapshot, clusters_read: usize) -> Coverage {
    let listings = || fleet.accounts.values().flat_map(|account| account.regions.values());
    Coverage {
        accounts: fleet.accounts.len(),
        accounts_read: fleet.accounts.values().filter(|account| account.unread.is_none()).count(),
        regions: listings().count(),
        regions_read: listings().filter(|listing| listing.current().is_ok()).count(),
        clusters: fleet.clusters.len(),
        clusters_read,
        files: 0,
    }
}

pub(super) fn finish(report: &mut Report, context: &Context<'_>, with_notes: bool) {
    let Context { fleet, overrides, now, .. } = *context;
    report.gaps.iter_mut().for_each(|gap| overrides.accept(gap, now));
    if with_notes {
        report.notes.extend(overrides.notes(&report.findings, &report.gaps, now));
    }
    if now.duration_since(fleet.taken_at).as_hours() >= 1 {
        report.notes.push(format!("This describes the clusters as of {:.0}.", fleet.taken_at));
    }
    report.sort();
}

/// A misspelt `--cluster`, or a list of closed accounts, must not pass for a clean result.
pub(crate) fn looked_in_vain(fleet: &Snapshot, report: &Report) -> Option<Failure> {
    if report.gaps.iter().any(|gap| gap.blocks_all_clear() && gap.cluster.is_none()) {
        return None;
    }
    let clusters = fleet.clusters.iter().map(|cluster| &cluster.arn);
    let known: Vec<_> =
        clusters.chain(report.findings.iter().filter_map(|f| f.cluster.as_ref())).collect();
    let problem =
        match fleet.only_clusters.iter().find(|name| !known.iter().any(|arn| arn.is_named(name))) {
            Some(name) => format!(
                "no cluster named {name:?} was found; check the name, the account and the Region"
            ),
            None if fleet.accounts.is_empty() => {
                "none of the accounts is active; check --account".to_owned()
            }
            None => return None,
        };
    Some(Failure::new(FailureKind::NothingScanned, problem))
}

/// Without an organization or a trusted list, `external-principal` cannot tell who is outside.
pub(super) fn unvetted(
    cluster: &Cluster,
    access: &Access,
    context: &Context<'_>,
) -> Option<String> {
    if context.fleet.organization.is_some() || !context.trusted_accounts.is_empty() {
        return None;
    }
    let accounts = access.working().map(|(who, _)| who.principal.account);
    let others: BTreeSet<_> =
        accounts.filter(|id| !context.fleet.accounts.contains_key(id)).collect();
    let others: Vec<_> = others.iter().map(ToString::to_string).collect();
    (!others.is_empty()).then(|| {
        format!(
            "{} admits principals of {}. To check for outsiders, give --org or --trusted-account.",
            cluster.arn,
            others.join(", ")
        )
    })
}
