//! Queues one cluster's alerts, and decides which of them go in the digest of a first scan.

use std::collections::BTreeSet;

use super::open_findings::{AlertContext, Queued};
use super::{ClusterState, Context};
use crate::access::ClusterAnalysis;
use crate::model::{AlertKind, Labels, Subject};
use crate::rules::{Incidents, RuleContext};

/// The rules and policies that a cluster has been checked against.
pub(super) struct Checks {
    rules_version: u32,
    policies: BTreeSet<String>,
}

impl Checks {
    /// Whether an alert may be due only to a rule or policy that has been added since these checks.
    /// `rules_version` is the version that the cluster has now been checked against.
    fn would_have_missed(&self, kind: AlertKind, subject: &Subject, rules_version: u32) -> bool {
        let finding = if let Subject::Finding(finding) = subject { Some(finding) } else { None };
        let policy = finding.and_then(|finding| finding.policy.as_ref());
        let is_from_new_policy =
            kind == AlertKind::New && policy.is_some_and(|id| !self.policies.contains(id));
        let is_standing_problem = finding.is_some_and(|finding| !finding.is_about_a_change());
        let is_from_new_rules = self.rules_version < rules_version
            && (kind == AlertKind::Worse || (is_standing_problem && kind != AlertKind::Resolved));
        is_from_new_policy || is_from_new_rules
    }
}

impl ClusterState {
    pub(super) fn checks(&self) -> Checks {
        Checks { rules_version: self.rules_version, policies: self.policies.clone() }
    }

    /// Queues the alerts that each destination has not had. `earlier_checks` are the checks from
    /// before this run.
    pub(super) fn queue_alerts(
        &mut self,
        analysis: Option<&ClusterAnalysis<'_>>,
        labels: &Labels,
        earlier_checks: &Checks,
        Context { fleet, config, now }: Context<'_>,
    ) -> Queued {
        // A problem that a new rule or policy finds, or rates higher, was there all along. So it is
        // announced in one digest, like the findings of a first scan.
        let is_first = |kind, subject: &Subject| {
            self.first_scan || earlier_checks.would_have_missed(kind, subject, self.rules_version)
        };
        let incidents = |alerts: &[(AlertKind, &Subject)]| {
            let (Some(analysis), Some(changes)) = (analysis, &self.changes) else {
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
        };
        self.open_findings.queue_alerts(context, is_first, incidents)
    }
}
