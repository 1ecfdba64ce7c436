//! Builds the report of a scan from the evaluation of each cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::message::count;
use super::roster::roster;
use crate::access::trust::TrustIndex;
use crate::access::who::without_sign_in_log;
use crate::access::{Access, ClusterAnalysis, Grant, winning_rows};
use crate::model::report::{
    AccountSummary, ClusterSummary, CopyNote, Coverage, PrincipalSummary, Report, Roster,
    WholeSummary,
};
use crate::model::{
    Cluster, Finding, FleetOutline, Gap, Labels, Reading, Snapshot, Status, Unread, stable_id,
};
use crate::remediate::migrate;
use crate::state::{Config, Evaluation};

/// One cluster's part of the report. It holds no resolved access, which is large.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ClusterReport {
    pub summary: Option<WholeSummary>,
    pub findings: Vec<Finding>,
    gaps: Vec<Gap>,
    notes: Vec<String>,
}

impl ClusterReport {
    pub(crate) fn new(
        evaluation: Evaluation<'_>,
        trust: &TrustIndex<'_>,
        config: &Config,
        with_principals: bool,
    ) -> Self {
        let fleet = trust.fleet;
        let Evaluation {
            findings, gaps, is_superseded, resolved, mut notes, policies, labels, ..
        } = evaluation;
        let Some((cluster, analysis)) = &resolved else {
            return Self { summary: None, findings, gaps, notes };
        };
        let note = if is_superseded {
            Some(format!(
                "{}: the state is from a later scan, whose findings are shown.",
                cluster.arn
            ))
        } else {
            analysis
                .as_ref()
                .ok()
                .and_then(|analysis| unchecked_accounts(cluster, analysis.access(), fleet, config))
        };
        let summary = Some(WholeSummary(ClusterSummary {
            policies,
            ..summary(cluster, labels, analysis.as_ref(), fleet, with_principals)
        }));
        notes.extend(note);
        Self { summary, findings, gaps, notes }
    }
}

impl Report {
    pub(crate) fn add_cluster(&mut self, part: ClusterReport) {
        let is_read = part.summary.is_some() && !part.gaps.iter().any(|gap| gap.essential);
        self.coverage.clusters_read += usize::from(is_read);
        self.clusters.extend(part.summary.map(|it| it.0));
        self.findings.extend(part.findings);
        self.gaps.extend(part.gaps);
        self.notes.extend(part.notes);
    }

    /// Call it once every cluster and gap has been added.
    pub(crate) fn finish(
        &mut self,
        fleet: &FleetOutline,
        config: &Config,
        with_config_notes: bool,
    ) {
        let now = self.generated_at;
        let listings = || fleet.accounts.values().flat_map(|account| account.regions.values());
        let regions: BTreeSet<_> =
            fleet.accounts.values().flat_map(|it| it.regions.keys()).collect();
        self.coverage = Coverage {
            accounts: fleet.accounts.len(),
            accounts_read: fleet.accounts.values().filter(|account| account.was_entered).count(),
            regions: listings().count(),
            regions_read: listings().filter(|listing| listing.current().is_ok()).count(),
            distinct_regions: regions.len(),
            clusters: fleet.clusters.len(),
            ..self.coverage
        };
        let accounts = fleet.accounts.iter().map(|(id, account)| {
            (*id, AccountSummary { name: account.name.clone(), units: account.units.clone() })
        });
        self.accounts = accounts.collect();
        self.gaps.iter_mut().for_each(|gap| config.overrides.accept(gap, now));
        self.policies = config.policies().iter().map(|it| it.summary(&self.clusters)).collect();
        if with_config_notes {
            self.notes.extend(config.overrides.notes(self));
            let unused = self.policies.iter().filter(|it| it.pass + it.fail + it.unknown == 0);
            self.notes.extend(unused.map(|it| {
                let advice = "Check its `where`; tags are case-sensitive.";
                format!("Policy {} selects no cluster in this run. {advice}", it.id)
            }));
        }
        self.notes.extend(disabled_regions(fleet));
        let unlogged = fleet.clusters.iter().filter(|(_, cluster)| cluster.lacks_sign_in_log);
        self.notes.extend(without_sign_in_log(unlogged.map(|(arn, _)| arn)));
        self.as_of = Some(fleet.taken_at).filter(|at| now.duration_since(*at).as_hours() >= 1);
        self.notes
            .extend(self.as_of.map(|at| format!("This describes the clusters as of {at:.0}.")));
        self.sort();
    }

    /// Differs if a cluster, its mode, a finding or a gap does.
    pub(crate) fn digest(&self) -> String {
        let clusters =
            self.clusters.iter().map(|it| format!("{} {:?}", it.arn, it.authentication_mode));
        let open = self.findings.iter().filter(|it| it.status != Status::Resolved);
        let findings = open.map(|it| format!("{} {} {}", it.id, it.severity, it.is_active()));
        let lines = clusters.chain(findings).chain(self.gaps.iter().map(Gap::id));
        lines.fold(String::new(), |digest, line| stable_id(&[&digest, &line]))
    }

    /// A misspelt `--cluster`, or a list of closed accounts, must not pass for a clean result.
    pub(crate) fn unmatched_scope(&self, fleet: &FleetOutline) -> Option<String> {
        if self.gaps.iter().any(|gap| gap.blocks_all_clear() && gap.cluster.is_none()) {
            return None;
        }
        let clusters = fleet.clusters.keys();
        let known: Vec<_> =
            clusters.chain(self.findings.iter().filter_map(|f| f.cluster.as_ref())).collect();
        match fleet.only_clusters.iter().find(|name| !known.iter().any(|arn| arn.is_named(name))) {
            Some(name) => Some(format!(
                "no cluster named {name:?} was found; check the name, the account and the Region"
            )),
            None => (fleet.accounts.is_empty())
                .then(|| "none of the accounts is active; check --account".to_owned()),
        }
    }
}

/// The Regions that were asked for by name, and are off in some accounts.
fn disabled_regions(fleet: &FleetOutline) -> impl Iterator<Item = String> {
    fleet.only_regions.iter().filter_map(|region| {
        let read = fleet.accounts.values().filter(|account| account.was_entered);
        let off = read.filter(|account| !account.regions.contains_key(region)).count();
        (off > 0).then(|| {
            format!(
                "{region} was not scanned in {}, where it is not enabled.",
                count(off, "account")
            )
        })
    })
}

fn summary(
    cluster: &Cluster,
    labels: Labels,
    analysis: Result<&ClusterAnalysis<'_>, &Unread>,
    fleet: &Snapshot,
    with_principals: bool,
) -> ClusterSummary {
    let access = analysis.map(ClusterAnalysis::access);
    ClusterSummary {
        arn: cluster.arn.clone(),
        account_name: fleet.accounts.get(&cluster.arn.account).and_then(|a| a.name.clone()),
        organizational_units: labels.units,
        tags: labels.tags.map(|tags| tags.known),
        authentication_mode: cluster.mode(),
        migration: migrate::verdict(cluster, access, fleet),
        policies: Vec::new(),
        aws_auth_copy: match &cluster.aws_auth {
            Reading::Copy { at, origin, .. } => {
                Some(CopyNote { origin: origin.clone(), as_of: *at })
            }
            _ => None,
        },
        principals: access.ok().filter(|_| with_principals).map(principals).unwrap_or_default(),
        roster: if with_principals { roster(analysis.ok()) } else { Roster::default() },
    }
}

/// Those with a row or with no access. The roster has all there is to say about the others.
fn principals(access: &Access) -> Vec<PrincipalSummary> {
    let unread = |is_unread: bool| is_unread.then(|| "unread".to_owned());
    let mut all = BTreeMap::new();
    // With the entries unread, effective access is unknown, but the rows are still shown.
    for (key, (principal, row)) in access.live_aws_auth().map(winning_rows).unwrap_or_default() {
        let (principal, row) = (principal.to_string(), Some(Grant::from(row).to_string()));
        all.insert(
            key,
            PrincipalSummary { principal, row, entry: unread(true), effective: "unknown".into() },
        );
    }
    let rows_unread = access.mode.uses_aws_auth() && access.aws_auth.is_err();
    for who in access.principals().filter(|who| who.row.is_some() || who.effective.is_none()) {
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

/// `external-principal` needs an organization or a list of trusted accounts.
fn unchecked_accounts(
    cluster: &Cluster,
    access: &Access,
    fleet: &Snapshot,
    config: &Config,
) -> Option<String> {
    if fleet.organization.is_some() || !config.trusted_accounts.is_empty() {
        return None;
    }
    let accounts = access.working().map(|(who, _)| who.principal.account);
    let others: BTreeSet<_> = accounts.filter(|id| !fleet.accounts.contains_key(id)).collect();
    let others: Vec<_> = others.iter().map(ToString::to_string).collect();
    (!others.is_empty()).then(|| {
        format!(
            "{} admits principals of {}. To check for external principals, give --org or --trusted-account.",
            cluster.arn,
            others.join(", ")
        )
    })
}
