//! Builds the report of a scan from the evaluation of each cluster.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::roster::roster;
use crate::access::who::without_sign_in_log;
use crate::access::{Access, ClusterAnalysis, Grant, Graph, collisions, winning_rows};
use crate::model::report::{
    AccountSummary, ClusterSummary, CopyNote, Coverage, PrincipalSummary, Report, WholeSummary,
};
use crate::model::roster::{NamePool, Roster};
use crate::model::text_safety::{count, some_of};
use crate::model::{
    CisHolders, Cluster, ClusterArn, Finding, FleetOutline, FleetPart, Gap, Labels, Principal,
    Reading, Snapshot, Status, Unread, stable_id,
};
use crate::remediate::migrate;
use crate::state::{Config, Evaluation};

/// One cluster's part of the report. It leaves out the cluster's resolved access, which is large.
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
        graph: &Graph<'_>,
        config: &Config,
        with_principals: bool,
    ) -> Self {
        let fleet = graph.fleet;
        let Evaluation {
            findings, gaps, is_superseded, analysed, mut notes, policies, labels, ..
        } = evaluation;
        let Some((cluster, analysis)) = &analysed else {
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
        let collisions =
            analysis.iter().flat_map(|analysis| collisions(cluster, analysis.access()));
        notes.extend(collisions.map(|collision| format!("{}: {collision}", cluster.arn)));
        Self { summary, findings, gaps, notes }
    }

    /// Makes the roster share each list of names that an earlier cluster's roster has too.
    pub(crate) fn share_names(&mut self, pool: &mut NamePool) {
        if let Some(WholeSummary(summary)) = &mut self.summary {
            pool.share(&mut summary.roster);
        }
    }
}

impl Report {
    pub(crate) fn add_cluster(&mut self, part: ClusterReport) {
        if let Some(WholeSummary(summary)) =
            part.summary.as_ref().filter(|_| !part.notes.is_empty())
        {
            self.cluster_notes.insert(summary.arn.clone(), part.notes.clone());
        }
        let is_read = part.summary.is_some() && !part.gaps.iter().any(|gap| gap.essential);
        self.coverage.clusters_read += usize::from(is_read);
        self.clusters.extend(part.summary.map(|whole| whole.0));
        self.findings.extend(part.findings);
        self.gaps.extend(part.gaps);
        self.notes.extend(part.notes);
    }

    /// Returns the report on one part of the fleet, which names no other cluster.
    pub(crate) fn of_part(&self, part: &FleetPart, fleet: &FleetOutline, config: &Config) -> Self {
        let mut report = Self {
            selection: Some(part.filter.to_string()),
            team_tag: self.team_tag.clone(),
            ..Self::empty(self.generated_at)
        };
        let is_own = |arn: &ClusterArn| part.clusters.contains(arn);
        let findings = self.findings.iter().filter(|it| it.cluster.as_ref().is_some_and(is_own));
        report.findings.extend(findings.cloned());
        let gaps =
            self.gaps.iter().filter(|it| part.is_affected_by(it, fleet.units_of(it.account)));
        let mut gaps = gaps.cloned().into_group_map_by(|gap| gap.cluster.clone());
        for summary in self.clusters.iter().filter(|cluster| is_own(&cluster.arn)) {
            report.add_cluster(ClusterReport {
                summary: Some(WholeSummary(summary.clone())),
                findings: Vec::new(),
                gaps: gaps.remove(&Some(summary.arn.clone())).unwrap_or_default(),
                notes: self.cluster_notes.get(&summary.arn).cloned().unwrap_or_default(),
            });
        }
        report.gaps.extend(gaps.into_values().flatten());
        report.finish(&fleet.narrowed(part), config, false);
        report
    }

    /// Adds the coverage, policy results and notes, and sorts the report. Call this after every
    /// cluster and gap has been added.
    pub(crate) fn finish(
        &mut self,
        fleet: &FleetOutline,
        config: &Config,
        with_config_notes: bool,
    ) {
        let now = self.generated_at;
        let listings = || fleet.accounts.values().flat_map(|account| account.regions.values());
        let regions: BTreeSet<_> =
            fleet.accounts.values().flat_map(|account| account.regions.keys()).collect();
        self.coverage = Coverage {
            accounts: fleet.accounts.len(),
            accounts_read: fleet.accounts.values().filter(|account| account.was_entered).count(),
            regions: listings().count(),
            regions_read: listings().filter(|listing| listing.live().is_ok()).count(),
            distinct_regions: regions.len(),
            clusters: fleet.clusters.len(),
            ..self.coverage
        };
        let accounts = fleet.accounts.iter().map(|(id, account)| {
            (*id, AccountSummary { name: account.name.clone(), units: account.units.clone() })
        });
        self.accounts = accounts.collect();
        self.gaps.iter_mut().for_each(|gap| config.overrides.accept(gap, now));
        self.policies =
            config.policies().iter().map(|policy| policy.summary(&self.clusters)).collect();
        self.unit_names.clone_from(&fleet.unit_names);
        // The rest of the config is about other teams' clusters.
        if self.selection.is_some() {
            self.policies.retain(|policy| policy.pass + policy.fail + policy.unknown > 0);
        } else if with_config_notes {
            self.notes.extend(config.overrides.notes(self));
            let unused = self
                .policies
                .iter()
                .filter(|policy| policy.pass + policy.fail + policy.unknown == 0);
            self.notes.extend(unused.map(|policy| {
                let advice = "Check its `where`; tags are case-sensitive.";
                format!("Policy {} selects no cluster in this run. {advice}", policy.id)
            }));
        }
        self.notes.extend(unjudged_administrators(&self.clusters));
        self.notes.extend(disabled_regions(fleet));
        let unlogged = fleet.clusters.iter().filter(|(_, cluster)| cluster.lacks_sign_in_log);
        self.notes.extend(without_sign_in_log(unlogged.map(|(arn, _)| arn)));
        self.as_of = Some(fleet.taken_at).filter(|at| now.duration_since(*at).as_hours() >= 1);
        self.notes
            .extend(self.as_of.map(|at| format!("This describes the clusters as of {at:.0}.")));
        self.sort();
    }

    /// Returns a hash that changes when a cluster, its authentication mode, a finding or a gap
    /// changes. A run uses the hash to tell whether its report differs from the last stored one.
    pub(crate) fn digest(&self) -> String {
        let clusters = self
            .clusters
            .iter()
            .map(|cluster| format!("{} {:?}", cluster.arn, cluster.authentication_mode));
        let open = self.findings.iter().filter(|finding| finding.status != Status::Resolved);
        let findings = open
            .map(|finding| format!("{} {} {}", finding.id, finding.severity, finding.is_active()));
        let lines = clusters.chain(findings).chain(self.gaps.iter().map(Gap::id));
        lines.fold(String::new(), |digest, line| stable_id(&[&digest, &line]))
    }

    /// Returns an error message if a requested cluster was not found, or if no account is active. A
    /// misspelt `--cluster`, or a list of closed accounts, must not look like a clean result.
    pub(crate) fn unmatched_scope(&self, fleet: &FleetOutline) -> Option<String> {
        // The cluster may be in an account or Region that was not read, and the gap already says
        // so.
        if self.gaps.iter().any(|gap| gap.blocks_all_clear() && gap.cluster.is_none()) {
            return None;
        }
        let clusters = fleet.clusters.keys();
        let known: Vec<_> = clusters
            .chain(self.findings.iter().filter_map(|finding| finding.cluster.as_ref()))
            .collect();
        match fleet.only_clusters.iter().find(|name| !known.iter().any(|arn| arn.is_named(name))) {
            Some(name) => Some(format!(
                "no cluster named {name:?} was found; check the name, the account and the Region"
            )),
            None => (fleet.accounts.is_empty())
                .then(|| "none of the accounts is active; check --account".to_owned()),
        }
    }
}

/// Returns one note that names the administrators of accounts whom policies did not judge.
fn unjudged_administrators(clusters: &[ClusterSummary]) -> Option<String> {
    let results = clusters.iter().flat_map(|cluster| &cluster.policies);
    let results: Vec<_> = results.filter(|result| !result.account_admins.is_empty()).collect();
    let policies: Vec<_> = results.iter().map(|result| result.policy.clone()).unique().collect();
    let all = results.iter().flat_map(|result| &result.account_admins).unique();
    let all: Vec<Principal> = all.filter_map(|arn| arn.parse().ok()).collect();
    let names: Vec<_> = all.iter().map(Principal::short).sorted().dedup().collect();
    (!all.is_empty()).then(|| {
        format!(
            "The administrators of {} can let themselves in, and were not judged by {}: {}. To \
             judge them, set `account_admins: count` in the policy.",
            count(all.iter().map(|who| who.account).unique().count(), "account"),
            some_of(&policies),
            some_of(&names)
        )
    })
}

/// Returns a note for each requested Region that is not enabled in some of the accounts.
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
        account_name: fleet
            .accounts
            .get(&cluster.arn.account)
            .and_then(|account| account.name.clone()),
        organizational_units: labels.units,
        tags: labels.tags.map(|tags| tags.known),
        authentication_mode: cluster.mode(),
        migration: migrate::verdict(cluster, access, fleet),
        policies: Vec::new(),
        cis: analysis.map_or_else(
            |why| CisHolders { holders: Vec::new(), unknowns: vec![why.cause.clone()] },
            |analysis| analysis.principals().cis_holders(),
        ),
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

/// Lists the principals that have an aws-auth row, or whose mapping gives no access. The roster
/// already describes all the others.
fn principals(access: &Access) -> Vec<PrincipalSummary> {
    let unread = |is_unread: bool| is_unread.then(|| "unread".to_owned());
    let mut all = BTreeMap::new();
    // If the access entries were not read, effective access is unknown, but the rows are still
    // shown.
    for (key, (principal, row)) in access.live_aws_auth().map(winning_rows).unwrap_or_default() {
        let principal = principal.to_string();
        let row = Some(Grant::from(row).to_string());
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

/// Returns a note if the cluster admits other accounts and `external-principal` cannot check them.
/// That rule needs an organization or a list of trusted accounts.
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
    (!others.is_empty()).then(|| {
        format!(
            "{} admits principals of {}. To check for external principals, give --org or --trusted-account.",
            cluster.arn,
            others.iter().join(", ")
        )
    })
}
