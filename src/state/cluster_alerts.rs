//! Queues one cluster's alerts, and decides which of them go in a digest.

use std::collections::BTreeSet;

use super::open_findings::{AlertContext, Queued, Timing};
use super::{ClusterState, Context};
use crate::access::ClusterAnalysis;
use crate::model::{AlertKind, Finding, Labels, Subject};
use crate::rules::{Incidents, RuleContext, is_revised_since};

/// The rules and policies that a cluster has been checked against.
pub(super) struct Checks {
    rules_version: u32,
    /// Whether the identity policies of the cluster's account had been read.
    has_iam_policies: bool,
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

impl ClusterState {
    pub(super) fn checks(&self) -> Checks {
        let has_iam_policies = self
            .changes
            .as_ref()
            .is_some_and(|changes| changes.iam.has_baseline(self.cluster.account));
        Checks {
            rules_version: self.rules_version,
            has_iam_policies,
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
        // A large fleet gets new clusters every day, and most have the faults that the others have.
        let timing = |finding: &Finding| match fleet_causes.filter(|_| self.first_scan) {
            Some(_) if !finding.interrupts() => Timing::InSummary,
            Some(known)
                if known.contains(&finding.cause_id())
                    && !finding.is_pressing()
                    && !finding.is_end_worth_telling() =>
            {
                Timing::Covered
            }
            _ if self.first_scan
                || earlier_checks.would_have_missed(AlertKind::New, finding, &checks) =>
            {
                Timing::InDigest
            }
            _ => Timing::of(finding),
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
        };
        self.open_findings.queue_alerts(context, is_first, incidents)
    }
}
