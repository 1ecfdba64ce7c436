//! Step 5: sending pending alerts and summaries, and recording what was delivered.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{Pipeline, STATES_AT_ONCE};
use crate::app::failure::{Failure, FailureKind};
use crate::aws::collect::Collector;
use crate::aws::publish::Publisher;
use crate::aws::storage::Location;
use crate::model::report::Report;
use crate::model::{ClusterArn, Snapshot, Subject};
use crate::output::message::Locations;
use crate::state::config::{Destination, RoutingLabels};
use crate::state::{ClusterState, FleetState, PendingAlert};

/// What publishing needs from one stored object.
#[derive(Serialize, Deserialize)]
pub(super) struct Unsent {
    /// `None` for the fleet.
    pub cluster: Option<ClusterArn>,
    pub alerts: Vec<PendingAlert>,
    /// Kept only for summaries.
    pub labels: Option<RoutingLabels>,
}

impl Unsent {
    pub(super) fn is_empty(&self) -> bool {
        self.alerts.is_empty() && self.labels.is_none()
    }
}

fn undelivered(name: &str, problem: &str) -> Failure {
    Failure::new(FailureKind::DeliveryFailed, format!("could not deliver to {name}: {problem}"))
}

impl Pipeline<'_> {
    pub(super) async fn publish(
        &self,
        report: &Report,
        fleet: &Snapshot,
        unsent: &[Unsent],
        summaries_due: &[String],
    ) -> Vec<Failure> {
        let location = self.report_location(fleet);
        let mut failures = self.publish_alerts(unsent, location.as_ref()).await;
        failures.extend(self.publish_summaries(summaries_due, report, fleet, unsent).await);
        failures
    }

    pub(super) fn has_alerts_for_people(&self, unsent: &[Unsent]) -> bool {
        self.has_alerts_for(unsent, Destination::is_for_people)
    }

    fn has_alerts_for(&self, unsent: &[Unsent], is_chosen: impl Fn(&Destination) -> bool) -> bool {
        let mut names = unsent.iter().flat_map(|it| &it.alerts).flat_map(|pending| &pending.to);
        names.any(|name| {
            self.settings.config.routing.destinations().get(name).is_some_and(&is_chosen)
        })
    }

    pub(crate) async fn publisher(&self, report: Option<&Location>) -> Publisher {
        let sdk = self.storage.sdk().await;
        let own =
            |collector: &Collector| (collector.identity().0.to_owned(), collector.identity().1);
        let mut destinations = self.settings.config.routing.destinations().values();
        let hub = match self.collector {
            None if destinations.any(|to| *to == Destination::SecurityHub) => {
                Collector::connect(sdk, self.settings.scope.clone()).await.ok().as_ref().map(own)
            }
            collector => collector.map(own),
        };
        let (state, report) = (self.settings.config.state.clone(), report.map(Location::absolute));
        Publisher::new(sdk, hub, Locations { state, report })
    }

    /// Destinations run concurrently, so that one that is slow or fails delays no other.
    async fn publish_alerts(&self, unsent: &[Unsent], report: Option<&Location>) -> Vec<Failure> {
        let destinations = self.settings.config.routing.destinations();
        let all = || unsent.iter().flat_map(|it| &it.alerts);
        if !self.has_alerts_for(unsent, |_| true) {
            return Vec::new();
        }
        let publisher = &self.publisher(report).await;
        let deadline = self.deadlines.map(|by| by.publish);
        let sent = destinations.iter().map(|(name, to)| async move {
            let due = all().filter(|pending| pending.to.contains(name));
            let mut due: Vec<_> = due.map(|pending| pending.alert.clone()).collect();
            due.sort_by_key(|alert| alert.at);
            (name.as_str(), publisher.deliver(to, &due, deadline).await)
        });
        let mut failures = Vec::new();
        let mut delivered = BTreeMap::new();
        for (name, delivery) in join_all(sent).await {
            tracing::info!(destination = name, delivered = delivery.delivered.len(), "published");
            failures.extend(delivery.error.map(|problem| undelivered(name, &problem)));
            delivered.insert(name, delivery.delivered);
        }
        failures.extend(self.mark_delivered(unsent, &delivered).await);
        failures
    }

    /// If this fails, the next run sends the same events again.
    async fn mark_delivered(
        &self,
        unsent: &[Unsent],
        delivered: &BTreeMap<&str, BTreeSet<String>>,
    ) -> Option<Failure> {
        let store = self.store(|by| by.end);
        let was_delivered =
            |name: &str, id: &str| delivered.get(name).is_some_and(|ids| ids.contains(id));
        let was_sent = |PendingAlert { alert, to }: &PendingAlert| {
            to.iter().any(|name| was_delivered(name, &alert.event_id))
        };
        let changed = unsent.iter().filter(|it| it.alerts.iter().any(was_sent));
        let saves = stream::iter(changed).map(async |it| {
            let Some(arn) = &it.cluster else {
                let empty = FleetState::default();
                return store
                    .update(empty, |s| s.open_findings.mark_delivered(was_delivered))
                    .await;
            };
            let empty = ClusterState::new(arn.clone());
            store.update(empty, |s| s.open_findings.mark_delivered(was_delivered)).await
        });
        let saved: Vec<_> = saves.buffer_unordered(STATES_AT_ONCE).collect().await;
        Some(Failure::new(FailureKind::StateUnusable, saved.into_iter().find_map(Result::err)?))
    }

    /// Sends each destination in `due` a summary of what is still open on its routes.
    async fn publish_summaries(
        &self,
        due: &[String],
        report: &Report,
        fleet: &Snapshot,
        unsent: &[Unsent],
    ) -> Vec<Failure> {
        if due.is_empty() {
            return Vec::new();
        }
        let (routing, now) = (&self.settings.config.routing, report.generated_at);
        let store = self.store(|by| by.end);
        let labels: BTreeMap<_, _> =
            unsent.iter().filter_map(|it| it.cluster.as_ref().zip(it.labels.as_ref())).collect();
        let is_routed_to = |name: &str, subject: &Subject| {
            let account = RoutingLabels::of_account(subject.account(), fleet);
            let cluster = subject.cluster().and_then(|arn| labels.get(arn).copied());
            routing.audience(subject, cluster.unwrap_or(&account)).contains(name)
        };
        let publisher = self.publisher(self.report_location(fleet).as_ref()).await;
        let mut failures = Vec::new();
        for (name, to) in routing.destinations().iter().filter(|(name, _)| due.contains(name)) {
            let gaps =
                report.gaps.iter().filter(|gap| gap.is_worth_an_alert() && gap.accepted.is_none());
            // An abridged finding still counts, and can still be routed.
            let whole = |it| report.whole_finding(it).map_or_else(|_| it.clone(), Cow::into_owned);
            let open = (report.active().map(|finding| Subject::Finding(whole(finding).into())))
                .chain(gaps.map(|gap| Subject::Gap(gap.clone().into())));
            let open: Vec<_> = open.filter(|subject| is_routed_to(name, subject)).collect();
            let deadline = self.deadlines.map(|by| by.publish);
            if let Err(problem) = publisher.summarise(to, &open, now, deadline).await {
                failures.push(undelivered(name, &problem));
                continue;
            }
            let recorded = store.update(FleetState::default(), |it| it.record_summary(name, now));
            failures.extend(recorded.await.err().map(Failure::storage));
        }
        failures
    }
}
