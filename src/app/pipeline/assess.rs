//! Judging every cluster against its stored state, and gathering the report.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::store::Unsaved;
use super::{Inputs, Pipeline, Purpose, summary};
use crate::access::Access;
use crate::app::failure::{Failure, FailureKind};
use crate::aws::storage::StorageError;
use crate::drift::changes::{Observation, Touched};
use crate::drift::declared::{self, Declared};
use crate::model::report::{ClusterSummary, Report};
use crate::model::{Cluster, ClusterArn, Gap, Source};
use crate::parse::log_event::Write;
use crate::state::config::RoutingLabels;
use crate::state::{AbsenceReason, ClusterState, Context, FleetState, PendingAlert, Settled};

/// Bounds memory as well as connections to the store.
pub(crate) const STATES_AT_ONCE: usize = 48;

pub(super) struct Assessed {
    pub report: Report,
    /// By the cluster whose state owes them; `None` for the fleet's.
    pub pending: Vec<(Option<ClusterArn>, Vec<PendingAlert>)>,
    pub summaries: Summaries,
    pub failures: Vec<Failure>,
}

pub(super) struct Summaries {
    /// The names of the destinations that are due one.
    pub due: Vec<String>,
    pub routing_labels: BTreeMap<ClusterArn, RoutingLabels>,
}

/// One cluster's part of the report.
#[derive(Default)]
struct Part {
    summary: Option<ClusterSummary>,
    is_read: bool,
    settled: Settled,
    routing_labels: RoutingLabels,
    gaps: Vec<Gap>,
    note: Option<String>,
}

impl Pipeline<'_> {
    pub(super) async fn assess(&self, context: &Context<'_>, inputs: Inputs) -> Assessed {
        let fleet = context.fleet;
        let mut report = Report::empty(context.now);
        report.notes = inputs.notes;
        let mut errors = Vec::new();
        let unscanned = self.unscanned_clusters(context).await.unwrap_or_else(|error| {
            errors.push((None, error));
            Vec::new()
        });
        let absence = |arn: &ClusterArn| AbsenceReason::of(arn, fleet);
        let missing: Vec<_> =
            unscanned.iter().filter_map(|arn| Some((arn.clone(), absence(arn)?))).collect();
        let elsewhere = unscanned
            .iter()
            .filter(|arn| matches!(absence(arn), None | Some(AbsenceReason::Hidden)));
        let bindings = declared::bind(&inputs.declared, fleet, elsewhere);
        report.notes.extend(bindings.notes.iter().cloned());

        let present = stream::iter(&fleet.clusters).map(|cluster| {
            let declared = bindings.by_cluster.get(&cluster.arn);
            self.with_state(&cluster.arn, async move |state| {
                self.take_in(state, cluster, declared, context).await
            })
        });
        let absent = stream::iter(&missing).map(|(arn, absence)| {
            self.with_state(arn, async |state| carry(state, *absence, context))
        });
        let parts =
            present.buffer_unordered(STATES_AT_ONCE).chain(absent.buffer_unordered(STATES_AT_ONCE));
        let mut parts: Vec<_> = parts.collect().await;
        parts.sort_by_key(|(arn, ..)| *arn);

        let mut fleet_gaps = [fleet.fleet_gaps(), bindings.gaps.clone(), inputs.gaps].concat();
        let (mut pending, mut routing_labels) = (Vec::new(), BTreeMap::new());
        report.coverage =
            summary::coverage(fleet, parts.iter().filter(|(_, part, _)| part.is_read).count());
        for (arn, part, error) in parts {
            report.clusters.extend(part.summary);
            report.findings.extend(part.settled.findings);
            report.notes.extend(part.note);
            for gap in part.gaps {
                if gap.cluster.is_some() { &mut report.gaps } else { &mut fleet_gaps }.push(gap);
            }
            routing_labels.insert(arn.clone(), part.routing_labels);
            pending.push((Some(arn.clone()), part.settled.pending));
            errors.extend(error.map(|error| (Some(arn), error)));
        }
        fleet_gaps.extend(errors.iter().map(|(arn, error)| state_gap(*arn, error)));
        report.gaps.extend(fleet_gaps.iter().cloned());

        let ((settled, due), error) = self.update_fleet(fleet_gaps, &report.gaps, context).await;
        pending.push((None, settled.pending));
        report.gaps.extend(error.iter().map(|error| state_gap(None, error)));
        let first_error = errors.into_iter().map(|(_, error)| error).chain(error).next();
        summary::finish(&mut report, context, matches!(self.purpose, Purpose::Audit { .. }));
        Assessed {
            report,
            pending,
            summaries: Summaries { due, routing_labels },
            failures: Vec::from_iter(
                first_error.map(|error| Failure::new(FailureKind::StateUnusable, error)),
            ),
        }
    }

    /// The remembered clusters that this scan does not hold.
    async fn unscanned_clusters(
        &self,
        context: &Context<'_>,
    ) -> Result<Vec<ClusterArn>, StorageError> {
        let Some(store) = self.store() else { return Ok(Vec::new()) };
        let scanned: BTreeSet<_> =
            context.fleet.clusters.iter().map(|cluster| &cluster.arn).collect();
        let stored =
            store.until(self.deadlines.map(|deadlines| deadlines.evaluate)).clusters().await?;
        Ok(stored.into_iter().filter(|arn| !scanned.contains(arn)).collect())
    }

    /// With no usable state a cluster is judged as if for the first time: repeating an alert is
    /// better than losing one.
    async fn with_state<'c>(
        &self,
        arn: &'c ClusterArn,
        change: impl AsyncFn(&mut ClusterState) -> Part,
    ) -> (&'c ClusterArn, Part, Option<StorageError>) {
        let store = self.store().map(|store| store.until(self.deadlines.map(|d| d.evaluate)));
        let (part, error) = match store {
            None => (None, None),
            Some(store) => match store.update_cluster(arn, &change).await {
                Ok(part) => (Some(part), None),
                Err(Unsaved { error, result }) => (result, Some(error)),
            },
        };
        match part {
            Some(part) => (arn, part, error),
            None => (arn, change(&mut ClusterState::new(arn.clone())).await, error),
        }
    }

    async fn update_fleet(
        &self,
        mut gaps: Vec<Gap>,
        all_gaps: &[Gap],
        context: &Context<'_>,
    ) -> ((Settled, Vec<String>), Option<StorageError>) {
        let take_in = |state: &mut FleetState, gaps: &[Gap]| {
            let every = self.settings.summary_every;
            let names = context.routing.destinations().keys();
            let due = names
                .filter(|name| every.is_some_and(|e| state.is_summary_due(name, e, context.now)));
            let due = due.cloned().collect();
            (state.take_in(gaps, all_gaps, context), due)
        };
        let Some(store) = self.store() else {
            return (take_in(&mut FleetState::default(), &gaps), None);
        };
        let store = store.until(self.deadlines.map(|deadlines| deadlines.deliver));
        let Unsaved { error, result } =
            match store.update_fleet(async |state| take_in(state, &gaps)).await {
                Ok(result) => return (result, None),
                Err(unsaved) => unsaved,
            };
        gaps.push(state_gap(None, &error));
        (result.unwrap_or_else(|| take_in(&mut FleetState::default(), &gaps)), Some(error))
    }

    async fn take_in(
        &self,
        state: &mut ClusterState,
        cluster: &Cluster,
        declared: Option<&Declared>,
        context: &Context<'_>,
    ) -> Part {
        let cluster = &*state.without_outdated(cluster, context.fleet);
        let access = Access::resolve(cluster, context.fleet);
        let gaps = Access::gaps(access.as_ref().ok(), cluster);
        let mut note =
            access.as_ref().ok().and_then(|access| summary::unvetted(cluster, access, context));
        if state.is_ahead_of(cluster, context.fleet) {
            note = Some(format!(
                "{}: the state is from a later scan, whose findings are shown.",
                cluster.arn
            ));
        } else {
            let at = context.fleet.taken_at;
            if let Ok(access) = &access {
                let changed = state.observe(Observation { cluster, access, declared, at }, context);
                if let Some(((touched, since), changes)) = changed.zip(state.changes.as_mut()) {
                    changes.attribute(&self.writes(cluster, since, touched).await, at);
                }
                state.evaluate(cluster, access, declared, context);
            }
            state.note_units(context.fleet);
            state.note_gaps(cluster, &gaps, at);
        }
        let principals = match self.purpose {
            Purpose::Audit { principals } => principals || self.settings.reports.is_some(),
            Purpose::Rescan(_) => false,
        };
        Part {
            summary: Some(summary::cluster(cluster, access.as_ref(), context.fleet, principals)),
            is_read: !gaps.iter().any(|gap| gap.essential),
            settled: state.settle(context),
            routing_labels: state.routing_labels.clone(),
            gaps,
            note,
        }
    }

    /// Oldest first. Logs that are missing or slow give nothing, and the finding stands without.
    async fn writes(&self, cluster: &Cluster, since: Timestamp, touched: Touched) -> Vec<Write> {
        let Some(collector) = self.collector else { return Vec::new() };
        let asked = collector.attribute(cluster, since, touched.aws_auth, touched.entries_or_mode);
        let mut writes = match self.deadlines {
            Some(deadlines) => {
                let half_way = deadlines.scan + (deadlines.evaluate - deadlines.scan) / 2;
                tokio::time::timeout_at(half_way, asked).await.unwrap_or_default()
            }
            None => asked.await,
        };
        if let Purpose::Rescan(known) = self.purpose {
            writes.extend(
                known.iter().filter(|(arn, _)| *arn == cluster.arn).map(|(_, write)| write.clone()),
            );
            writes.sort_by_key(|write| write.author.at);
        }
        writes
    }
}

/// A remembered cluster that the scan does not hold.
fn carry(state: &mut ClusterState, absence: AbsenceReason, context: &Context<'_>) -> Part {
    let gaps = Vec::from_iter(state.note_absence(absence, context.fleet));
    let routing_labels = state.routing_labels.clone();
    Part { settled: state.settle(context), routing_labels, gaps, ..Part::default() }
}

fn state_gap(cluster: Option<&ClusterArn>, error: &StorageError) -> Gap {
    let unread = error.clone().into_unread();
    cluster.map_or_else(
        || Gap::new(Source::State, &unread),
        |arn| Gap::in_cluster(arn, Source::State, &unread),
    )
}
