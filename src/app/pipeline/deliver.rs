//! Sending what is owed, and recording what arrived.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::Pipeline;
use super::assess::{STATES_AT_ONCE, Summaries};
use crate::app::failure::{Failure, FailureKind};
use crate::aws::collect::Collector;
use crate::aws::publish::Publisher;
use crate::model::report::Report;
use crate::model::{ClusterArn, Subject};
use crate::state::config::{Destination, RoutingLabels};
use crate::state::{Context, PendingAlert};

fn undelivered(name: &str, problem: &str) -> Failure {
    Failure::new(FailureKind::DeliveryFailed, format!("could not deliver to {name}: {problem}"))
}

impl Pipeline<'_> {
    pub(crate) async fn publisher(&self) -> Publisher {
        let sdk = self.storage.sdk().await;
        let own = |collector: &Collector| (collector.caller().0.to_owned(), collector.caller().1);
        let mut destinations = self.settings.routing.destinations().values();
        let hub = match self.collector {
            None if destinations.any(|to| *to == Destination::SecurityHub) => {
                Collector::connect(sdk, self.settings.scope.clone()).await.ok().as_ref().map(own)
            }
            collector => collector.map(own),
        };
        Publisher::new(sdk, hub)
    }

    /// Each destination goes at its own pace, and its failure holds back no other.
    pub(super) async fn deliver(
        &self,
        pending: &[(Option<ClusterArn>, Vec<PendingAlert>)],
    ) -> Vec<Failure> {
        let destinations = self.settings.routing.destinations();
        let all = || pending.iter().flat_map(|(_, pending)| pending);
        if !all().flat_map(|pending| &pending.to).any(|name| destinations.contains_key(name)) {
            return Vec::new();
        }
        let publisher = &self.publisher().await;
        let deadline = self.deadlines.map(|deadlines| deadlines.deliver);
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
        failures.extend(self.mark_delivered(pending, &delivered).await);
        failures
    }

    /// If this fails, the next run sends the same events again.
    async fn mark_delivered(
        &self,
        pending: &[(Option<ClusterArn>, Vec<PendingAlert>)],
        delivered: &BTreeMap<&str, BTreeSet<String>>,
    ) -> Option<Failure> {
        let store = self.store()?;
        let was_delivered =
            |name: &str, id: &str| delivered.get(name).is_some_and(|ids| ids.contains(id));
        let has_news = |PendingAlert { alert, to }: &PendingAlert| {
            to.iter().any(|name| was_delivered(name, &alert.event_id))
        };
        let saves =
            stream::iter(pending.iter().filter(|(_, pending)| pending.iter().any(has_news)));
        let saves = saves.map(async |(cluster, _)| match cluster {
            Some(arn) => {
                store
                    .update_cluster(arn, async |s| s.open_findings.mark_delivered(was_delivered))
                    .await
            }
            None => {
                store.update_fleet(async |s| s.open_findings.mark_delivered(was_delivered)).await
            }
        });
        let saved: Vec<_> = saves.buffer_unordered(STATES_AT_ONCE).collect().await;
        let unsaved = saved.into_iter().find_map(Result::err)?;
        Some(Failure::new(FailureKind::StateUnusable, unsaved.error))
    }

    /// Tells each destination that is due a summary what is still open on its routes.
    pub(super) async fn summarise(
        &self,
        report: &Report,
        context: &Context<'_>,
        Summaries { due, routing_labels }: &Summaries,
    ) -> Vec<Failure> {
        let (Some(store), false) = (self.store(), due.is_empty()) else { return Vec::new() };
        let Context { fleet, routing, now, .. } = *context;
        let is_routed_to = |name: &str, subject: &Subject| {
            let account = RoutingLabels::of_account(subject.account(), fleet);
            let cluster = subject.cluster().and_then(|arn| routing_labels.get(arn));
            routing.audience(subject, cluster.unwrap_or(&account)).contains(name)
        };
        let publisher = self.publisher().await;
        let mut failures = Vec::new();
        for (name, to) in routing.destinations().iter().filter(|(name, _)| due.contains(name)) {
            let gaps =
                report.gaps.iter().filter(|gap| gap.is_worth_an_alert() && gap.accepted.is_none());
            let open = (report.active().map(|finding| Subject::Finding(finding.clone().into())))
                .chain(gaps.map(|gap| Subject::Gap(gap.clone().into())));
            let open: Vec<_> = open.filter(|subject| is_routed_to(name, subject)).collect();
            failures.extend(match publisher.summarise(to, &open, now).await {
                Ok(()) => (store.update_fleet(async |state| state.note_summary(name, now)).await)
                    .err()
                    .map(|unsaved| Failure::storage(unsaved.error)),
                Err(problem) => Some(undelivered(name, &problem)),
            });
        }
        failures
    }
}
