//! Step 3 of the pipeline: from a cluster's state and readings to its new state, findings and alerts.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{AbsenceReason, ClusterState, Config, Context, PendingAlert};
use crate::access::trust::TrustIndex;
use crate::access::{Access, ClusterAnalysis};
use crate::drift::changes::{Changes, Logs, Observation, ReplayInputs, Topic};
use crate::drift::declared::Declared;
use crate::model::report::PolicyResult;
use crate::model::{
    AlertKind, Cause, Cluster, ClusterApi, Finding, Gap, GapEffect, Labels, Principal, Probe,
    SignInLog, Snapshot, Source, Subject, Unread, is_in_future,
};
use crate::rules::policy::Assessment;
use crate::rules::{Incidents, LOCKED_OUT, RULES_VERSION, Rule, RuleContext, SourcesSeen};
use crate::state::open_findings::AlertContext;

/// All that was collected about one cluster.
#[derive(Clone, Copy)]
pub(crate) struct Readings<'a> {
    /// The trust policies of the fleet's snapshot, which also holds that snapshot.
    pub trust: &'a TrustIndex<'a>,
    pub cluster: Result<&'a Cluster, AbsenceReason>,
    pub declared: Option<&'a Declared>,
    /// The answers to [`ClusterState::log_query`].
    pub logs: &'a Logs,
}

#[derive(Default)]
pub(crate) struct Evaluation<'a> {
    /// New, open, muted and newly resolved.
    pub findings: Vec<Finding>,
    /// All that are undelivered, including those of earlier runs.
    pub alerts: Vec<PendingAlert>,
    pub gaps: Vec<Gap>,
    /// Whether the state is from an overlapping or later scan, so that some readings were ignored.
    pub is_superseded: bool,
    /// Whether a log may name an author or show an undone edit within minutes.
    pub awaits_logs: bool,
    /// What became of violations that nobody fixed, and of alerts that were never delivered.
    pub notes: Vec<String>,
    pub policies: Vec<PolicyResult>,
    pub labels: Labels,
    /// The cluster without outdated readings, and its analysis. `None` if it is absent.
    pub resolved: Option<(Cow<'a, Cluster>, Result<ClusterAnalysis<'a>, Unread>)>,
}

/// Pure, so that after a write conflict it can run again on the other run's state.
pub(crate) fn evaluate<'a>(
    mut state: ClusterState,
    readings: Readings<'a>,
    config: &Config,
    now: Timestamp,
) -> (ClusterState, Evaluation<'a>) {
    let Readings { trust, declared, logs, .. } = readings;
    let fleet = trust.fleet;
    let context = Context { fleet, config, now };
    let mut result = Evaluation::default();
    state.read_times.forget_future(now);
    state.open_findings.forget_future(now);
    if let Some(changes) = &mut state.changes {
        changes.forget_future(now);
    }
    let (rules_version, known_policies) = (state.rules_version, state.policies.clone());
    match readings.cluster {
        Err(reason) => result.gaps.extend(state.record_absence(reason, fleet, now)),
        Ok(cluster) => {
            let filtered = state.filter_readings(cluster, fleet, now);
            let analysis = analyse(filtered.for_report.clone(), trust);
            result.gaps = analysis
                .as_ref()
                .map_or_else(|_| filtered.for_report.gaps(), ClusterAnalysis::gaps);
            result.is_superseded = !filtered.is_usable || !filtered.superseded.is_empty();
            if !filtered.is_late {
                state.record_units(fleet);
            }
            let mut results = None;
            if filtered.is_usable {
                // Readings that a later scan has superseded are reported, but change no state.
                let narrowed = match filtered.usable() {
                    Cow::Owned(usable) => Some(analyse(Cow::Owned(usable), trust)),
                    Cow::Borrowed(_) => None,
                };
                if let Ok(usable) = narrowed.as_ref().unwrap_or(&analysis) {
                    state.record_cluster(usable.cluster(), filtered.is_late, context);
                    let corrected =
                        usable.assuming(&state.known_iam.update(usable.access(), fleet, now));
                    let usable = corrected.as_ref().unwrap_or(usable);
                    let seen = Observation::new(usable, declared);
                    result.awaits_logs = state.record_changes(seen, logs, context);
                    let policies = state.assess(Some(usable), context);
                    result.notes = state.end_violations(&policies, context);
                    state.run_rules(usable, declared, &policies, context);
                    state.close_findings_without_rule(context);
                    results = Some(policies).filter(|_| !result.is_superseded);
                }
            }
            let results = results.unwrap_or_else(|| state.assess(analysis.as_ref().ok(), context));
            result.policies = state.policy_results(&results);
            state.explain_lock_out(&filtered.for_report, &mut result.gaps);
            if !filtered.is_late {
                state.record_gaps(&filtered.for_report, &result.gaps, fleet.taken_at);
            }
            result.resolved = Some((filtered.for_report, analysis));
        }
    }
    // What new rules or policies find, or rate higher, was there all along, so it joins the digest
    // of a first scan.
    let has_new_rules = rules_version < state.rules_version;
    let is_first = |kind, subject: &Subject| {
        let is_fault = matches!(subject, Subject::Finding(it) if !it.is_about_a_change());
        let policy = if let Subject::Finding(it) = subject { it.policy.as_ref() } else { None };
        state.first_scan
            || (kind == AlertKind::New && policy.is_some_and(|id| !known_policies.contains(id)))
            || (has_new_rules
                && (kind == AlertKind::Worse || (is_fault && kind != AlertKind::Resolved)))
    };
    let incidents = |alerts: &[(AlertKind, &Subject)]| {
        let (Some((_, Ok(analysis))), Some(changes)) = (&result.resolved, &state.changes) else {
            return Vec::new();
        };
        let cx = RuleContext {
            changes: Some(changes),
            state: config.state.as_deref(),
            ..RuleContext::new(analysis)
        };
        Incidents::new(&cx, changes, fleet.taken_at).of(alerts)
    };
    result.labels = state.labels();
    let alert_context = AlertContext {
        config,
        now,
        scanned_at: fleet.taken_at,
        cluster: &result.labels,
        routing_labels: &|_| state.routing_labels.clone(),
        account_name: &|id| fleet.accounts.get(&id)?.name.clone(),
    };
    let queued = state.open_findings.queue_alerts(alert_context, is_first, incidents);
    let notes = result.notes.iter().chain(&queued.notes);
    result.notes = notes.map(|note| format!("{}: {note}", state.cluster)).collect();
    (result.findings, result.alerts) = (queued.findings, queued.alerts);
    (state, result)
}

fn analyse<'a>(
    cluster: Cow<'a, Cluster>,
    trust: &'a TrustIndex<'a>,
) -> Result<ClusterAnalysis<'a>, Unread> {
    let access = Access::resolve(&cluster, trust.fleet)?;
    Ok(ClusterAnalysis::with_access(cluster, Cow::Owned(access), trust))
}

impl ClusterState {
    /// Records what was read and when. A late scan leaves the description alone.
    fn record_cluster(&mut self, cluster: &Cluster, is_late: bool, context: Context<'_>) {
        if self.is_recreated(cluster) {
            let old = std::mem::replace(self, Self::new(cluster.arn.clone()));
            (self.open_findings, self.routing_labels) = (old.open_findings, old.routing_labels);
            self.open_findings.end_everything();
        }
        self.rules_version = self.rules_version.max(RULES_VERSION);
        self.accept_lapsed(context);
        if let Some(details) = cluster.details.value().filter(|_| !is_late) {
            (self.created_at, self.deleted_at) = (details.created_at, None);
            self.routing_labels.tags.clone_from(&details.tags);
            let is_future = is_in_future(context.fleet.taken_at, context.now);
            self.probe = if is_future { Probe::default() } else { cluster.probe.clone() };
        }
        let is_outdated = |known: &SignInLog, log: &SignInLog| {
            log.supersedes(known) || is_in_future(known.to, context.now)
        };
        if let Some(log) = cluster
            .sign_in_log()
            .filter(|log| self.sign_ins.as_ref().is_none_or(|it| is_outdated(it, log)))
        {
            self.sign_ins = Some(log.clone());
        }
        self.read_times.record(cluster, context.now);
    }

    /// Compares the readings with the accepted access, and replays the logs. Returns whether they
    /// may show more within minutes.
    fn record_changes(&mut self, seen: Observation<'_>, logs: &Logs, context: Context<'_>) -> bool {
        self.first_scan |= self.changes.is_none();
        let changes = self.changes.get_or_insert_with(|| Changes::starting_in(seen.access.mode));
        changes.observe(seen);
        let Context { config, now, .. } = context;
        changes.observe_assumers(seen);
        let trusts = |writer: &Principal| config.overrides.trusts(writer);
        let is_trusted = config.overrides.has_trusted_writers().then_some(&trusts as _);
        let replayed = changes.replay(ReplayInputs { seen, logs, is_trusted, now });
        self.open_findings.withdraw_held(|finding| {
            replayed
                .trusted
                .contains(&finding.principal_key().map_or(Topic::Mode, Topic::Principal))
        });
        replayed.awaits_logs
    }

    /// The advice to onboard is wrong for a cluster that was onboarded.
    fn explain_lock_out(&self, cluster: &Cluster, gaps: &mut [Gap]) {
        let caller = cluster.probe.sign_in.as_ref().map(|sign_in| sign_in.caller.key());
        let mut open = self.open_findings.findings();
        let Some(finding) = open.find(|it| it.rule == LOCKED_OUT && it.principal_key() == caller)
        else {
            return;
        };
        let is_refusal = |gap: &&mut Gap| {
            gap.kind == Cause::Denied && gap.source.cluster_api() == Some(ClusterApi::Kubernetes)
        };
        for gap in gaps.iter_mut().filter(is_refusal) {
            gap.fix = format!(
                "The auditor had access in earlier scans. See the {LOCKED_OUT} finding {}.",
                finding.id
            );
        }
    }

    /// Runs the rules, and compares their findings with the open ones.
    fn run_rules(
        &mut self,
        analysis: &ClusterAnalysis<'_>,
        declared: Option<&Declared>,
        policies: &[Assessment<'_>],
        context: Context<'_>,
    ) {
        let cx = RuleContext {
            policies,
            trusted_accounts: &context.config.trusted_accounts,
            declared,
            changes: self.changes.as_ref(),
            state: context.config.state.as_deref(),
            ..RuleContext::new(analysis)
        };
        let is_first_failure = |source| !self.first_scan && !self.last_unread.contains(&source);
        let were_sources_read = |finding: &Finding, sources_seen: &SourcesSeen| {
            let is_assessed = finding.policy.as_ref().is_none_or(|id| {
                policies.iter().any(|it| it.policy.id == *id && it.can_resolve(finding))
            });
            is_assessed
                && Rule::named(&finding.rule).is_ok_and(|rule| sources_seen.is_seen_in(&cx, rule))
        };
        self.open_findings.update_findings(
            cx.evaluate(),
            is_first_failure,
            were_sources_read,
            context.fleet.taken_at,
        );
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
                changes.timeline.record(context.fleet.taken_at, Topic::Note, &note);
            }
        }
    }

    /// Every member is under the root at least, so no units means that they were not read.
    fn record_units(&mut self, fleet: &Snapshot) {
        let account = fleet.accounts.get(&self.cluster.account);
        if let Some(account) = account.filter(|account| !account.units.is_empty()) {
            self.routing_labels.units.clone_from(&account.units);
        }
    }

    /// A non-essential gap alerts once a source that was read before has failed twice.
    fn record_gaps(&mut self, cluster: &Cluster, gaps: &[Gap], at: Timestamp) {
        let is_described = cluster.details.current().is_ok();
        // The same endpoint serves both, and one alert is enough.
        let hides_aws_auth = gaps.iter().any(|gap| {
            gap.source == Source::AwsAuth && (gap.essential || self.open_findings.has_gap(gap))
        });
        let has_failed_twice = |gap: &Gap| {
            self.failing.contains(&gap.source) && !(gap.source == Source::Rbac && hides_aws_auth)
        };
        self.open_findings.update_gaps(gaps, at, has_failed_twice, |_, _| is_described);
        if is_described {
            let unread: BTreeSet<_> = gaps.iter().map(|gap| gap.source).collect();
            let was_read = |source: &Source| {
                self.failing.contains(source)
                    || !(self.first_scan || self.last_unread.contains(source))
            };
            self.failing = unread
                .iter()
                .copied()
                .filter(|source| source.gap_effect() == GapEffect::AlertsIfRepeated)
                .filter(was_read)
                .collect();
            self.last_unread = unread;
        }
    }
}
