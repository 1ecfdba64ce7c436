//! Step 3 of the pipeline: from a cluster's state and readings to its new state, findings and alerts.

use std::borrow::Cow;

use jiff::Timestamp;

use super::{AbsenceReason, ClusterState, Config, Context, PendingAlert};
use crate::access::Access;
use crate::drift::changes::{Changes, Observation, Topic};
use crate::drift::declared::Declared;
use crate::model::{Cluster, Finding, Gap, Snapshot, Source, Unread};
use crate::parse::log_event::Write;
use crate::rules::{RaisedFinding, Rule, RuleContext, SourcesSeen};
use crate::state::config::RoutingLabels;

/// All that was collected about one cluster.
#[derive(Clone, Copy)]
pub(crate) struct Readings<'a> {
    pub fleet: &'a Snapshot,
    pub cluster: Result<&'a Cluster, AbsenceReason>,
    pub declared: Option<&'a Declared>,
    /// What the logs returned for [`ClusterState::log_query`], oldest first.
    pub writes: &'a [Write],
}

#[derive(Default)]
pub(crate) struct Evaluation<'a> {
    /// New, open, muted and newly resolved.
    pub findings: Vec<Finding>,
    /// All that are undelivered, including those of earlier runs.
    pub alerts: Vec<PendingAlert>,
    pub gaps: Vec<Gap>,
    /// Whether the state is from a later scan, so that the readings were ignored.
    pub is_superseded: bool,
    /// The cluster without outdated readings, and its access. `None` if it is absent.
    pub resolved: Option<(Cow<'a, Cluster>, Result<Access, Unread>)>,
}

/// Pure, so that after a write conflict it can run again on the other run's state.
pub(crate) fn evaluate<'a>(
    mut state: ClusterState,
    readings: Readings<'a>,
    config: &Config,
    now: Timestamp,
) -> (ClusterState, Evaluation<'a>) {
    let Readings { fleet, declared, writes, .. } = readings;
    let context = Context { fleet, config, now };
    let mut result = Evaluation::default();
    match readings.cluster {
        Err(reason) => result.gaps.extend(state.record_absence(reason, fleet)),
        Ok(cluster) => {
            let cluster = state.without_outdated(cluster, fleet);
            let access = Access::resolve(&cluster, fleet);
            result.gaps = Access::gaps(access.as_ref().ok(), &cluster);
            result.is_superseded = state.is_ahead_of(&cluster, fleet);
            if !result.is_superseded {
                if let Ok(access) = &access {
                    let seen =
                        Observation { cluster: &cluster, access, declared, at: fleet.taken_at };
                    state.record_readings(seen, writes, context);
                    state.run_rules(seen, context);
                    state.close_findings_without_rule(context);
                }
                state.record_units(fleet);
                state.record_gaps(&cluster, &result.gaps, fleet.taken_at);
            }
            result.resolved = Some((cluster, access));
        }
    }
    let labels = |_: &_| state.routing_labels.clone();
    (result.findings, result.alerts) =
        state.open_findings.queue_alerts(context, labels, state.first_scan);
    (state, result)
}

impl ClusterState {
    /// Compares the readings with the accepted access, and names the author of each new change.
    fn record_readings(&mut self, seen: Observation<'_>, writes: &[Write], context: Context<'_>) {
        let cluster = seen.cluster;
        if self.is_recreated(cluster) {
            let old = std::mem::replace(self, Self::new(cluster.arn.clone()));
            (self.open_findings, self.routing_labels) = (old.open_findings, old.routing_labels);
            self.open_findings.end_everything();
        }
        self.accept_lapsed(context);
        if let Some(details) = cluster.details.value() {
            (self.created_at, self.deleted_at) = (details.created_at, None);
            self.routing_labels.tags.clone_from(&details.tags);
        }
        self.probe = cluster.probe.clone();
        self.first_scan |= self.changes.is_none();
        let changes = self.changes.get_or_insert_with(|| Changes::starting_in(seen.access.mode));
        let changed = changes.observe(seen);
        if changed.aws_auth || changed.entries_or_mode {
            changes.attribute(writes, seen.at);
        }
        let times = [
            (Source::Cluster, cluster.details.at()),
            (Source::AccessEntries, cluster.entries.at()),
            (Source::AwsAuth, cluster.aws_auth.at()),
            (Source::Rbac, cluster.rbac.at()),
        ];
        for (source, at) in times {
            let latest = at.max(self.read_at.get(&source).copied());
            self.read_at.extend(latest.map(|at| (source, at)));
        }
    }

    /// Runs the rules, and compares their findings with the open ones.
    fn run_rules(&mut self, seen: Observation<'_>, context: Context<'_>) {
        let cx = RuleContext {
            trusted_accounts: &context.config.trusted_accounts,
            declared: seen.declared,
            changes: self.changes.as_ref(),
            ..RuleContext::new(seen.cluster, seen.access, context.fleet)
        };
        // A finding that exists only because a source is unread waits for a second failed read.
        let is_first_failure = |raised: &RaisedFinding| {
            !self.first_scan
                && !self.open_findings.has(&raised.finding.id)
                && raised.unless_cleared_by.is_some_and(|it| !self.last_unread.contains(&it))
        };
        let raised = cx.evaluate().into_iter().filter(|it| !is_first_failure(it)).collect();
        let were_sources_read = |finding: &Finding, sources_seen: &SourcesSeen| {
            Rule::named(&finding.rule).is_ok_and(|rule| sources_seen.is_seen_in(&cx, rule))
        };
        self.open_findings.update_findings(raised, were_sources_read, seen.at);
    }

    /// Nothing can confirm the finding of a rule that this release lacks. Its cause may remain, so
    /// people get no "resolved" alert.
    fn close_findings_without_rule(&mut self, context: Context<'_>) {
        let open = self.open_findings.findings();
        let orphans: Vec<_> = open.filter(|it| Rule::named(&it.rule).is_err()).cloned().collect();
        for Finding { id, rule, summary, .. } in orphans {
            self.open_findings.end_without_alert(&id, &context.config.routing);
            if let Some(changes) = &mut self.changes {
                let note = format!("closed, since this release has no rule {rule}: {summary}");
                changes.timeline.record(context.fleet.taken_at, Topic::Note, note);
            }
        }
    }

    /// Every member is under the root at least, so no units means that they were not read.
    fn record_units(&mut self, fleet: &Snapshot) {
        let units = RoutingLabels::of_account(Some(self.cluster.account), fleet).units;
        if !units.is_empty() {
            self.routing_labels.units = units;
        }
    }

    fn record_gaps(&mut self, cluster: &Cluster, gaps: &[Gap], at: Timestamp) {
        let is_described = cluster.details.current().is_ok();
        self.open_findings.update_gaps(gaps, at, |_, _| is_described);
        if is_described {
            self.last_unread = gaps.iter().map(|gap| gap.source).collect();
        }
    }
}
