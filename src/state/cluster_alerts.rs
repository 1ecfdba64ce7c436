//! Queues one cluster's alerts, and decides which of them go in a digest.

use std::collections::BTreeSet;

use super::open_findings::{AlertContext, Queued, Timing};
use super::{ClusterState, Context};
use crate::access::ClusterAnalysis;
use crate::model::{
    AccountId, AlertKind, Consequence, Finding, Labels, Principal, Severity, Source, Subject,
    stable_id,
};
use crate::rules::{Incidents, REVERT_PENDING, RuleContext, is_revised_since};

/// The rules and policies that a cluster has been checked against.
pub(super) struct Checks {
    rules_version: u32,
    /// Whether the identity policies of the cluster's account had been read.
    has_iam_policies: bool,
    /// Whether RBAC had been read. In a new cluster, the auditor's grant may come a scan later.
    has_rbac: bool,
    policies: BTreeSet<String>,
}

impl Checks {
    /// Whether an alert may be due only to a rule, source or policy that has been added since these
    /// checks. `now` are the checks that the cluster has had by now.
    fn would_have_missed(&self, kind: AlertKind, finding: &Finding, now: &Self) -> bool {
        let is_from_new_policy = kind == AlertKind::New
            && finding.policy.as_ref().is_some_and(|id| !self.policies.contains(id));
        // The rules of version 3 are those that read identity policies.
        let is_source_new = !self.has_iam_policies && now.has_iam_policies;
        let version = if is_source_new { self.rules_version.min(2) } else { self.rules_version };
        let is_from_new_rules = kind != AlertKind::Resolved
            && (is_source_new || self.rules_version < now.rules_version)
            && is_revised_since(version, &finding.rule);
        is_from_new_policy || is_from_new_rules
    }
}

fn is_revert_warning(finding: &Finding) -> bool {
    finding.rule == REVERT_PENDING && finding.consequence() == Consequence::PendingOutage
}

/// Returns an ID that is the same when a destination is told the same thing about another cluster.
fn as_told(finding: &Finding, destination: &str, severity: Severity) -> String {
    let who = finding.principal.as_ref().and_then(|arn| arn.parse::<Principal>().ok());
    let is_abroad =
        |account: &AccountId| finding.cluster.as_ref().is_some_and(|it| it.account != *account);
    let abroad = who.map(|who| who.account).filter(is_abroad).map(|id| id.to_string());
    stable_id(&[
        destination,
        &finding.cause_id(),
        &finding.rule,
        finding.policy.as_deref().unwrap_or_default(),
        &severity.to_string(),
        &abroad.unwrap_or_default(),
    ])
}

impl ClusterState {
    /// Lists what each destination has been told of the cluster's urgent findings.
    pub(super) fn told(&self) -> BTreeSet<String> {
        let urgent =
            self.open_findings.told().filter(|(it, ..)| it.consequence() > Consequence::Minor);
        urgent.map(|(finding, key, severity)| as_told(finding, key, severity)).collect()
    }

    pub(super) fn checks(&self) -> Checks {
        let has_iam_policies = self
            .changes
            .as_ref()
            .is_some_and(|changes| changes.iam.has_baseline(self.cluster.account));
        Checks {
            rules_version: self.rules_version,
            has_iam_policies,
            has_rbac: self.read_times.get(Source::Rbac).is_some(),
            policies: self.policies.clone(),
        }
    }

    /// Queues the alerts that each destination has not had. `earlier_checks` are the checks from
    /// before this run. `fleet_causes` is described at [`Readings`](super::Readings).
    pub(super) fn queue_alerts(
        &mut self,
        analysis: Option<&ClusterAnalysis<'_>>,
        labels: &Labels,
        earlier_checks: &Checks,
        fleet_causes: Option<&BTreeSet<String>>,
        Context { fleet, config, now }: Context<'_>,
    ) -> Queued {
        // A problem that a new rule or policy finds, or rates higher, was there all along. So it is
        // announced in one digest, like the findings of a first scan, unless an edit has just caused it.
        let checks = self.checks();
        let is_first = |kind, subject: &Subject, has_incident: bool| {
            let is_missed = |finding| earlier_checks.would_have_missed(kind, finding, &checks);
            self.first_scan
                || (!has_incident && matches!(subject, Subject::Finding(it) if is_missed(it)))
        };
        let is_new_in_fleet = fleet_causes.is_some() && self.first_scan;
        let timing = |finding: &Finding| match Timing::of(finding) {
            Timing::InSummary if is_new_in_fleet => Timing::InSummary,
            _ if self.first_scan
                || earlier_checks.would_have_missed(AlertKind::New, finding, &checks) =>
            {
                Timing::InDigest
            }
            timing => timing,
        };
        // One warning is enough for a cluster, because one edit of the source covers all its rows.
        // It still counts if it has just ended with its row, as when a node group is replaced.
        let is_row_gone = |finding: &Finding| {
            let who = finding.principal_key().and_then(|key| analysis?.access().get(&key));
            who.is_none_or(|who| who.row.is_none())
        };
        let warned = self
            .open_findings
            .told_of(|it| is_revert_warning(it) && (it.is_open() || is_row_gone(it)));
        // A large fleet gets new clusters every day, and most have the faults that the others have.
        let is_first_reading = self.first_scan || (checks.has_rbac && !earlier_checks.has_rbac);
        let in_fleet = fleet_causes.filter(|_| is_first_reading);
        let has_heard = |key: &str, finding: &Finding| {
            let is_standing = !finding.is_about_a_change()
                && !finding.is_pressing()
                && !finding.is_end_worth_telling();
            (is_revert_warning(finding) && warned.contains(key))
                || (is_standing
                    && in_fleet
                        .is_some_and(|all| all.contains(&as_told(finding, key, finding.severity))))
        };
        let incidents = |alerts: &[(AlertKind, &Subject)]| {
            let (Some(analysis), Some(changes)) =
                (analysis, self.changes.as_ref().filter(|_| !self.first_scan))
            else {
                return Vec::new();
            };
            let cx = RuleContext {
                changes: Some(changes),
                state: config.state.as_deref(),
                ..RuleContext::new(analysis)
            };
            Incidents::new(&cx, changes, fleet.taken_at).of(alerts)
        };
        let context = AlertContext {
            config,
            now,
            scanned_at: fleet.taken_at,
            cluster: labels,
            routing_labels: &|_| self.routing_labels.clone(),
            account_name: &|id| fleet.accounts.get(&id)?.name.clone(),
            timing: &timing,
            has_heard: &has_heard,
        };
        self.open_findings.queue_alerts(context, is_first, incidents)
    }
}
