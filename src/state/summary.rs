//! Decides what each destination's summary holds.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cluster::ClusterState;
use super::config::Config;
use super::fleet::{DueSummary, FleetState};
use crate::drift::changes::QuietEvent;
use crate::model::report::Report;
use crate::model::{Cause, ClusterArn, FleetOutline, Gap, RoutingLabels, Source, Subject};

/// What the fleet's state and a summary need of one cluster, besides its part of the report.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct ClusterNews {
    pub labels: RoutingLabels,
    quiet: Vec<(Timestamp, QuietEvent)>,
    /// Whether the timeline may have dropped some of those events.
    is_cut: bool,
    /// The IDs of what each destination has been told.
    pub(super) told: BTreeSet<String>,
}

/// The findings, gaps and routine events on one destination's routes.
#[derive(Debug, Clone)]
pub(crate) struct Summary {
    pub at: Timestamp,
    pub since: Timestamp,
    /// The findings that are active or known, and the gaps.
    pub open: Vec<Subject>,
    /// The events since the last summary, each with its cluster.
    pub quiet: Vec<(QuietEvent, ClusterArn)>,
    pub may_lack_events: bool,
    /// These three describe the whole scan, whatever the routes are.
    pub accounts: usize,
    pub clusters: usize,
    /// The number of gaps that may hide a finding, including the accepted ones.
    pub unread: usize,
}

impl ClusterState {
    /// `since` is the earliest time that any summary goes back to, if there will be one.
    pub(crate) fn news(&self, since: Option<Timestamp>) -> ClusterNews {
        let mut news = ClusterNews {
            labels: self.routing_labels.clone(),
            told: self.told(),
            ..ClusterNews::default()
        };
        if let Some((changes, since)) = self.changes.as_ref().zip(since) {
            let recent = changes.timeline.events.iter().filter(|event| event.seen_at > since);
            news.quiet = recent.filter_map(|it| Some((it.seen_at, it.quiet.clone()?))).collect();
            news.is_cut = changes.timeline.may_lack_events_after(since);
        }
        news
    }
}

impl FleetState {
    /// Records what the destinations have been told, after a scan that speaks for the fleet.
    pub(crate) fn record_causes<'a>(&mut self, clusters: impl Iterator<Item = &'a ClusterNews>) {
        self.causes = None;
        for news in clusters {
            self.causes.get_or_insert_default().extend(news.told.iter().cloned());
        }
    }
}

impl DueSummary {
    pub(crate) fn of(
        &self,
        report: &Report,
        clusters: &BTreeMap<&ClusterArn, &ClusterNews>,
        fleet: &FleetOutline,
        config: &Config,
    ) -> Summary {
        let Self { destination, since } = self;
        let routing = &config.routing;
        let is_routed = |subject: &Subject| {
            let of_account = fleet.labels_of(subject.account());
            let of_cluster = subject.cluster().and_then(|arn| Some(&clusters.get(arn)?.labels));
            routing.audience(subject, of_cluster.unwrap_or(&of_account)).has(destination)
        };
        // Programs have had an alert about each lesser gap, and people have not.
        let has_waited = |gap: &Gap| {
            routing.is_for_people(destination)
                && !matches!(gap.kind, Cause::Skipped | Cause::InTransition)
        };
        let gaps = (report.gaps.iter())
            .filter(|gap| gap.accepted.is_none() && (gap.is_worth_an_alert() || has_waited(gap)))
            .map(|gap| Subject::Gap(gap.clone().into()));
        let findings = report.open().map(|finding| Subject::Finding(finding.clone().into()));
        let own: Vec<_> = (clusters.iter())
            .filter(|(arn, news)| {
                routing.audience_of_cluster(arn.account, &news.labels).has(destination)
            })
            .collect();
        let quiet = own.iter().flat_map(|(arn, news)| {
            let new = news.quiet.iter().filter(|(at, _)| at > since);
            new.map(|(_, event)| (event.clone(), ClusterArn::clone(arn)))
        });
        // Without its state, a cluster has none of the findings about changes.
        let unread = report.gaps.iter().filter(|gap| gap.essential || gap.source == Source::State);
        Summary {
            at: report.generated_at,
            since: *since,
            open: findings.chain(gaps).filter(is_routed).collect(),
            quiet: quiet.collect(),
            may_lack_events: own.iter().any(|(_, news)| news.is_cut),
            accounts: report.coverage.accounts,
            clusters: report.coverage.clusters,
            unread: unread.count(),
        }
    }
}
