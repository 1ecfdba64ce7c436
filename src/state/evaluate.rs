//! Step 3 of the run, which turns a cluster's state and readings into its new state, findings and
//! alerts. The steps are numbered as in `docs/architecture.md`, under "Inside step 3".

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::Timestamp;

use super::cluster::{FilteredReadings, OPTIONAL_FEATURES};
use super::config::TrustedWriters;
use super::{AbsenceReason, ClusterState, Config, Context, PendingAlert, upgrade};
use crate::access::{Access, ClusterAnalysis, Graph};
use crate::drift::changes::{Changes, Logs, Observation, ReplayInputs, Topic};
use crate::drift::declared::Declared;
use crate::model::report::PolicyResult;
use crate::model::{
    Cluster, Finding, Gap, Labels, Principal, Probe, SignInLog, Snapshot, Source, Unread,
    is_in_future,
};
use crate::rules::policy::Assessment;
use crate::rules::{RULES_VERSION, Rule, RuleContext, SourcesSeen};

/// Everything that a scan collected about one cluster.
#[derive(Clone, Copy)]
pub(crate) struct Readings<'a> {
    /// The fleet's access graph. The snapshot itself is `graph.fleet`.
    pub graph: &'a Graph<'a>,
    /// The cluster, or the reason why the snapshot lacks it.
    pub cluster: Result<&'a Cluster, AbsenceReason>,
    pub declared: Option<&'a Declared>,
    /// The answers to [`ClusterState::log_query`].
    pub logs: &'a Logs,
    /// What each destination had been told of the urgent causes at the last scan of the whole
    /// fleet, or `None` if there has been no such scan.
    pub fleet_causes: Option<&'a BTreeSet<String>>,
}

/// What [`evaluate`] found out about one cluster.
#[derive(Default)]
pub(crate) struct Evaluation<'a> {
    /// The findings that are new, open, muted or newly resolved.
    pub findings: Vec<Finding>,
    /// Every alert that is still undelivered, including those of earlier runs.
    pub alerts: Vec<PendingAlert>,
    pub gaps: Vec<Gap>,
    /// Whether some readings were ignored, because an overlapping or later scan had saved its own.
    pub is_superseded: bool,
    /// Whether a log may name an author or show an undone edit within minutes.
    pub awaits_logs: bool,
    /// Notes for the report, about violations that ended without a fix and alerts that were
    /// dropped.
    pub notes: Vec<String>,
    pub policies: Vec<PolicyResult>,
    pub labels: Labels,
    /// The cluster without its outdated readings, and its analysis. This is `None` if the snapshot
    /// lacks the cluster.
    pub analysed: Option<(Cow<'a, Cluster>, Result<ClusterAnalysis<'a>, Unread>)>,
}

/// What [`update_state`] learned along the way.
struct StateUpdate<'a> {
    awaits_logs: bool,
    assessments: Vec<Assessment<'a>>,
    notes: Vec<String>,
}

/// Updates a cluster's state from one scan's readings, and returns it with the findings and alerts.
///
/// The function is pure, so that after a write conflict the store can call it again on the state
/// that the other run saved.
pub(crate) fn evaluate<'a>(
    mut state: ClusterState,
    readings: Readings<'a>,
    config: &Config,
    now: Timestamp,
) -> (ClusterState, Evaluation<'a>) {
    let context = Context { fleet: readings.graph.fleet, config, now };
    let earlier_checks = state.checks();
    state.forget_future(now);

    // Steps 1 to 4 need the cluster's readings.
    let mut evaluation = match readings.cluster {
        Ok(cluster) => evaluate_readings(&mut state, cluster, readings, context),
        Err(reason) => {
            let gap = state.record_absence(reason, context.fleet, now);
            Evaluation { gaps: Vec::from_iter(gap), ..Evaluation::default() }
        }
    };

    if let Some(changes) = &mut state.changes {
        evaluation.notes.extend(changes.timeline.trim(context.fleet.taken_at.min(now)));
    }

    // 5. Queue an alert for each destination that has not heard the news.
    let labels = state.labels();
    let analysis = evaluation.analysed.as_ref().and_then(|(_, analysis)| analysis.as_ref().ok());
    let queued =
        state.queue_alerts(analysis, &labels, &earlier_checks, readings.fleet_causes, context);

    let notes = evaluation.notes.iter().chain(&queued.notes);
    evaluation.notes = notes.map(|note| format!("{}: {note}", state.cluster)).collect();
    (state, Evaluation { findings: queued.findings, alerts: queued.alerts, labels, ..evaluation })
}

/// Runs steps 1 to 4 for a cluster that is in the snapshot, and records its gaps. The caller adds
/// the findings, alerts and labels to the result.
fn evaluate_readings<'a>(
    state: &mut ClusterState,
    cluster: &'a Cluster,
    readings: Readings<'a>,
    context: Context<'_>,
) -> Evaluation<'a> {
    let mut evaluation = Evaluation::default();

    // 1. Set aside the readings that are older than the stored ones.
    let filtered = state.filter_readings(cluster, context.fleet, context.now);
    evaluation.is_superseded = !filtered.is_usable || !filtered.superseded.is_empty();
    if !filtered.is_late {
        state.record_units(context.fleet);
    }

    // 2. Work out who has which access.
    let analysis = analyse(filtered.for_report.clone(), readings.graph);

    // Steps 3 and 4 update the changes and the open findings.
    let update = update_state(state, &filtered, analysis.as_ref().ok(), readings, context);
    let mut assessments = None;
    if let Some(update) = update {
        evaluation.awaits_logs = update.awaits_logs;
        evaluation.notes = update.notes;
        assessments = Some(update.assessments);
    }

    // The report covers superseded readings too. If the update left any out, or did not happen,
    // the policies are assessed on the report's own analysis.
    let assessments = assessments
        .filter(|_| !evaluation.is_superseded)
        .unwrap_or_else(|| state.assess(analysis.as_ref().ok(), context));
    evaluation.policies = state.policy_results(&assessments);

    evaluation.gaps =
        analysis.as_ref().map_or_else(|_| filtered.for_report.gaps(), ClusterAnalysis::gaps);
    state.add_log_gaps(&mut evaluation.gaps, &filtered.for_report, readings.logs);
    state.explain_lock_out(&filtered.for_report, &mut evaluation.gaps);
    if !filtered.is_late {
        state.record_gaps(&filtered.for_report, &evaluation.gaps, readings.logs, context);
    }

    evaluation.analysed = Some((filtered.for_report, analysis));
    evaluation
}

/// Runs steps 3 and 4. Returns `None`, and changes nothing, if no reading is usable or the
/// cluster's access cannot be worked out.
fn update_state<'a>(
    state: &mut ClusterState,
    filtered: &FilteredReadings<'_>,
    report_analysis: Option<&ClusterAnalysis<'_>>,
    readings: Readings<'_>,
    context: Context<'a>,
) -> Option<StateUpdate<'a>> {
    if !filtered.is_usable {
        return None;
    }
    // A superseded reading must not change the state, so the cluster is analysed again without it.
    let without_superseded;
    let analysis = match filtered.usable() {
        Cow::Borrowed(_) => report_analysis?,
        Cow::Owned(cluster) => {
            without_superseded = analyse(Cow::Owned(cluster), readings.graph).ok()?;
            &without_superseded
        }
    };
    state.record_cluster(analysis.cluster(), filtered.is_late, context);

    // Where this scan did not read IAM, use what earlier scans learned from it.
    let assumed = state.known_iam.update(analysis.access(), context.fleet, context.now);
    let corrected = analysis.assuming(&assumed);
    let analysis = corrected.as_ref().unwrap_or(analysis);

    let had_scps =
        (state.changes.as_ref()).is_some_and(|it| it.iam.had_scps(state.cluster.account));

    // 3. Compare the access with the accepted access, and find each change's author in the logs.
    let seen = Observation::new(analysis, readings.declared);
    let assessments = state.assess(Some(analysis), context);
    state.first_scan |= state.changes.is_none();
    state.accept_new_namespaces(analysis, &assessments);
    let writers = &state.trusted_writers(context.config);
    let awaits_logs = state.record_changes(seen, readings.logs, writers, context);
    state.mark_forbidden_losses(context);
    state.record_sign_ins(seen, context);

    // 4. Run the policies and rules, and compare their findings with the open ones.
    let notes = state.end_violations(&assessments, context);
    state.run_rules(analysis, readings.declared, &assessments, writers, had_scps, context);
    state.record_undone_changes(context);
    state.close_findings_without_rule(context);

    Some(StateUpdate { awaits_logs, assessments, notes })
}

fn analyse<'a>(
    cluster: Cow<'a, Cluster>,
    graph: &'a Graph<'a>,
) -> Result<ClusterAnalysis<'a>, Unread> {
    let access = Access::resolve(&cluster, graph.fleet)?;
    Ok(ClusterAnalysis::with_access(cluster, Cow::Owned(access), graph))
}

impl ClusterState {
    /// Corrects the future times that a run with a wrong clock stored.
    fn forget_future(&mut self, now: Timestamp) {
        self.read_times.forget_future(now);
        self.open_findings.forget_future(now);
        if let Some(changes) = &mut self.changes {
            changes.forget_future(now);
        }
    }

    /// Records the cluster's description, its sign-ins and the time of each reading. A late scan
    /// leaves the description alone, and a recreated cluster keeps only its timeline and alerts.
    fn record_cluster(&mut self, cluster: &Cluster, is_late: bool, context: Context<'_>) {
        if self.is_recreated(cluster) {
            let old = std::mem::replace(self, Self::new(cluster.arn.clone()));
            self.open_findings = old.open_findings;
            self.routing_labels = old.routing_labels;
            self.open_findings.end_everything();
            self.changes = old.changes.zip(cluster.mode()).map(|(old, mode)| {
                let mut changes = Changes::starting_in(mode);
                let at = context.fleet.taken_at;
                changes.timeline = old.timeline.for_successor(at, &cluster.arn.partition);
                changes
            });
        }
        upgrade::before_new_readings(self);
        self.rules_version = self.rules_version.max(RULES_VERSION);
        self.accept_lapsed(context);
        if let Some(details) = cluster.details.value().filter(|_| !is_late) {
            self.created_at = details.created_at;
            self.deleted_at = None;
            self.routing_labels.tags.clone_from(&details.tags);
            let is_future = is_in_future(context.fleet.taken_at, context.now);
            self.probe = if is_future { Probe::default() } else { cluster.probe.clone() };
        }
        let is_outdated = |known: &SignInLog, log: &SignInLog| {
            log.supersedes(known) || is_in_future(known.to, context.now)
        };
        if let Some(log) = cluster
            .sign_in_log()
            .filter(|log| self.sign_ins.as_ref().is_none_or(|known| is_outdated(known, log)))
        {
            self.sign_ins = Some(log.clone());
        }
        self.read_times.record(cluster, context.now);
        let listed = cluster.sources().filter(|it| it.at.is_some() && !it.is_absent);
        self.offered.extend(listed.map(|it| it.source).filter(|it| OPTIONAL_FEATURES.contains(it)));
    }

    /// Whether this run sends no alerts, and leaves them to other runs that do.
    fn is_by_hand(&self, config: &Config) -> bool {
        config.routing.destinations().is_empty() && self.open_findings.has_destinations()
    }

    /// Returns the run's trusted writers. A run by hand that has none uses those of the last run
    /// that sent alerts. Otherwise it would leave that run an alert about their changes.
    fn trusted_writers(&mut self, config: &Config) -> TrustedWriters {
        let own = &config.overrides.trusted_writers;
        if !config.routing.destinations().is_empty() {
            self.trusted_writers = own.as_text();
        } else if own.is_empty() && self.is_by_hand(config) {
            return TrustedWriters::from_text(&self.trusted_writers);
        }
        own.clone()
    }

    /// Compares the readings with the accepted access, and replays the logs. Returns whether the
    /// logs may show more within minutes.
    fn record_changes(
        &mut self,
        seen: Observation<'_>,
        logs: &Logs,
        writers: &TrustedWriters,
        context: Context<'_>,
    ) -> bool {
        let is_by_hand = self.is_by_hand(context.config);
        let changes = self.changes.get_or_insert_with(|| Changes::starting_in(seen.access.mode));
        let explained = changes.observe(seen);
        let trusts = |writer: &Principal| writers.has(writer);
        changes.observe_assumers(seen, &trusts);
        let is_trusted = (!writers.is_empty()).then_some(&trusts as _);
        let is_emergency_role = &|who: &Principal| context.is_emergency_role(who);
        let now = context.now;
        let replayed = changes.replay(ReplayInputs {
            seen,
            logs,
            is_trusted,
            is_emergency_role,
            is_by_hand,
            now,
        });
        let is_among = |topics: &BTreeSet<Topic>, finding: &Finding| {
            finding.topic().is_some_and(|topic| topics.contains(&topic))
        };
        self.open_findings.withdraw_held(|finding| is_among(&replayed.trusted, finding));
        self.open_findings.withdraw_unrouted(|finding| is_among(&explained, finding));
        replayed.awaits_logs
    }

    /// Runs the rules, and compares their findings with the open ones. `had_scps` says whether the
    /// last scan read the SCPs.
    fn run_rules(
        &mut self,
        analysis: &ClusterAnalysis<'_>,
        declared: Option<&Declared>,
        policies: &[Assessment<'_>],
        writers: &TrustedWriters,
        had_scps: bool,
        context: Context<'_>,
    ) {
        let cx = RuleContext {
            policies,
            trusted_accounts: &context.config.trusted_accounts,
            is_trusted_writer: &|writer| writers.has(writer),
            is_emergency_role: &|who| context.is_emergency_role(who),
            declared,
            changes: self.changes.as_ref(),
            state: context.config.state.as_deref(),
            ..RuleContext::new(analysis)
        };
        let is_first_failure = |source| match source {
            Source::ControlPolicies => had_scps,
            _ => !self.first_scan && !self.last_unread.contains(&source),
        };
        let were_sources_read = |finding: &Finding, sources_seen: &SourcesSeen| {
            let is_assessed = finding.policy.as_ref().is_none_or(|id| {
                policies.iter().any(|assessment| {
                    assessment.policy.id == *id && assessment.can_resolve(finding)
                })
            });
            is_assessed
                && !cx.is_still_locked_out(finding)
                && !(sources_seen.has_scps && cx.may_be_exempt_for_lack_of_scps(finding))
                && Rule::named(&finding.rule).is_ok_and(|rule| {
                    sources_seen.is_seen_in(&cx, rule)
                        && !(rule.uses_service_accounts && cx.is_undecided(finding))
                })
        };
        self.open_findings.update_findings(
            cx.evaluate(),
            is_first_failure,
            were_sources_read,
            |finding| cx.exemption(finding),
            context.fleet.taken_at,
        );
    }

    /// Closes the findings of rules that this release lacks, since nothing can confirm them any
    /// more. The problem itself may remain, so people get no "resolved" alert.
    fn close_findings_without_rule(&mut self, context: Context<'_>) {
        let open = self.open_findings.findings();
        let orphans: Vec<_> =
            open.filter(|finding| Rule::named(&finding.rule).is_err()).cloned().collect();
        for Finding { id, rule, summary, .. } in orphans {
            self.open_findings.end_without_alert(&id, &context.config.routing);
            if let Some(changes) = &mut self.changes {
                let note = format!("closed, since this release has no rule {rule}: {summary}");
                changes.timeline.record_routine(context.fleet.taken_at, &note);
            }
        }
    }

    /// Records the organizational units of the cluster's account. Every member account is at least
    /// under the root, so an empty list means that the units were not read.
    fn record_units(&mut self, fleet: &Snapshot) {
        let account = fleet.accounts.get(&self.cluster.account);
        if let Some(account) = account.filter(|account| !account.units.is_empty()) {
            self.routing_labels.units.clone_from(&account.units);
        }
    }
}
