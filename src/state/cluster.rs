//! The stored state of one cluster, and how a scan moves it on.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Context, OpenFindings, Settled};
use crate::access::Access;
use crate::drift::changes::{Changes, Observation, Topic, Touched};
use crate::drift::declared::Declared;
use crate::model::{
    Account, Cause, Cluster, ClusterArn, ConfigMap, Finding, Gap, Probe, Reading, Snapshot, Source,
    Unread, Version,
};
use crate::rules::{RaisedFinding, Rule, RuleContext, SourcesSeen};
use crate::state::config::RoutingLabels;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterState {
    schema_version: Version<1>,
    pub cluster: ClusterArn,
    pub created_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
    /// Kept, so that an unread cluster or organization does not send alerts down another route.
    #[serde(rename = "whereabouts")]
    pub routing_labels: RoutingLabels,
    /// The time of the freshest reading taken in, so that an older one cannot turn history back.
    read_at: BTreeMap<Source, Timestamp>,
    /// The sources that the last scan could not read.
    last_unread: BTreeSet<Source>,
    pub probe: Probe,
    /// `None` until the cluster has been described once.
    pub changes: Option<Changes>,
    #[serde(rename = "ledger")]
    pub open_findings: OpenFindings,
    #[serde(skip)]
    first_scan: bool,
}

/// What a scan implies for a remembered cluster that it does not hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AbsenceReason {
    /// Its Region was listed at this time, without it.
    Deleted(Timestamp),
    /// The scan should have covered it and could not.
    Hidden,
    /// Its account is no longer an active member of the organization.
    Departed,
    /// Its Region is no longer among the account's enabled ones.
    RegionDisabled,
}

impl AbsenceReason {
    /// `None` if the scan was narrowed to leave the cluster out.
    pub(crate) fn of(arn: &ClusterArn, fleet: &Snapshot) -> Option<Self> {
        if !fleet.wanted(arn) {
            return None;
        }
        match (fleet.listing(arn), fleet.accounts.get(&arn.account)) {
            (Some(Reading::Read { at, value }), _) if !value.contains(&arn.name) => {
                Some(Self::Deleted(*at))
            }
            (None, Some(Account { unread: None, regions_unread: None, .. })) => {
                Some(Self::RegionDisabled)
            }
            (Some(_), _) | (None, Some(_)) => Some(Self::Hidden),
            (None, None) => match fleet.organization.as_ref()?.current() {
                Ok(_) => Some(Self::Departed),
                Err(_) => Some(Self::Hidden),
            },
        }
    }
}

impl ClusterState {
    pub(crate) fn new(cluster: ClusterArn) -> Self {
        Self {
            schema_version: Version,
            cluster,
            created_at: None,
            deleted_at: None,
            routing_labels: RoutingLabels::default(),
            read_at: BTreeMap::new(),
            last_unread: BTreeSet::new(),
            probe: Probe::default(),
            changes: None,
            open_findings: OpenFindings::default(),
            first_scan: true,
        }
    }

    pub(crate) fn last_scanned(&self) -> Option<Timestamp> {
        self.read_at.get(&Source::Cluster).copied()
    }

    pub(crate) fn last_aws_auth(&self) -> Option<Reading<ConfigMap>> {
        let at = *self.read_at.get(&Source::AwsAuth)?;
        Some(match &self.changes.as_ref()?.timeline.revisions.last()?.config_map {
            Some(value) => Reading::Read { at, value: value.clone() },
            None => Reading::Absent { at },
        })
    }

    fn is_older<T>(&self, source: Source, reading: &Reading<T>) -> bool {
        reading.at().zip(self.read_at.get(&source)).is_some_and(|(at, known)| at < *known)
    }

    /// Whether a later scan has already been taken in, as when two runs overlap.
    pub(crate) fn is_ahead_of(&self, cluster: &Cluster, fleet: &Snapshot) -> bool {
        self.was_scanned_after(cluster.details.at().unwrap_or(fleet.taken_at))
    }

    fn was_scanned_after(&self, at: Timestamp) -> bool {
        self.last_scanned().is_some_and(|scanned| scanned > at)
    }

    /// The cluster without any reading that a fresher one in the state contradicts.
    pub(crate) fn without_outdated<'a>(
        &self,
        cluster: &'a Cluster,
        fleet: &Snapshot,
    ) -> Cow<'a, Cluster> {
        fn outdated<T>(reading: &Reading<T>) -> Reading<T> {
            Reading::Unread(reading.current().err().cloned().unwrap_or_else(|| {
                let cause = "the only reading is older than one that an earlier scan took";
                Unread::new(Cause::Stale, cause, "Take that snapshot again.")
            }))
        }
        let mut fresh = Cow::Borrowed(cluster);
        if self.is_ahead_of(cluster, fleet) || self.is_recreated(cluster) {
            return fresh;
        }
        let data = |reading: &Reading<ConfigMap>| reading.value().map(|map| map.data.clone());
        if self.is_older(Source::AwsAuth, &cluster.aws_auth)
            && self.last_aws_auth().is_some_and(|last| data(&last) != data(&cluster.aws_auth))
        {
            fresh.to_mut().aws_auth = outdated(&cluster.aws_auth);
        }
        if self.is_older(Source::AccessEntries, &cluster.entries) {
            fresh.to_mut().entries = outdated(&cluster.entries);
        }
        if self.is_older(Source::Rbac, &cluster.rbac) {
            fresh.to_mut().rbac = outdated(&cluster.rbac);
        }
        fresh
    }

    fn is_recreated(&self, cluster: &Cluster) -> bool {
        let born = cluster.details.value().and_then(|details| details.created_at);
        born.zip(self.created_at).is_some_and(|(born, known)| born != known)
    }

    /// The first half of taking in a scan. If anything changed, returns the sources and the time
    /// since which it must have happened, so that the caller can ask who did it.
    pub(crate) fn observe(
        &mut self,
        seen: Observation<'_>,
        context: &Context<'_>,
    ) -> Option<(Touched, Timestamp)> {
        let cluster = seen.cluster;
        if self.is_recreated(cluster) {
            self.open_findings.end_everything();
            let (open_findings, routing_labels) =
                (take(&mut self.open_findings), take(&mut self.routing_labels));
            *self = Self { routing_labels, open_findings, ..Self::new(cluster.arn.clone()) };
        }
        self.let_lapse(context);
        if let Some(details) = cluster.details.value() {
            (self.created_at, self.deleted_at) = (details.created_at, None);
            self.routing_labels.tags.clone_from(&details.tags);
        }
        self.probe = cluster.probe.clone();
        self.first_scan |= self.changes.is_none();
        let changes = self.changes.get_or_insert_with(|| Changes::starting_in(seen.access.mode));
        let touched = changes.observe(seen);
        let sources =
            [(touched.aws_auth, Source::AwsAuth), (touched.entries_or_mode, Source::AccessEntries)];
        let since = sources.into_iter().filter(|(is_touched, _)| *is_touched).map(|(_, source)| {
            self.read_at.get(&source).copied().or(self.last_scanned()).unwrap_or(seen.at)
        });
        let since = since.min();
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
        since.map(|since| (touched, since))
    }

    /// The second half: runs the rules, and compares their findings with the open ones.
    pub(crate) fn evaluate(
        &mut self,
        cluster: &Cluster,
        access: &Access,
        declared: Option<&Declared>,
        context: &Context<'_>,
    ) {
        let cx = RuleContext {
            trusted_accounts: context.trusted_accounts,
            declared,
            changes: self.changes.as_ref(),
            ..RuleContext::new(cluster, access, context.fleet)
        };
        // A source that has only just failed gets one scan's grace before its absence raises doubt.
        let is_blip = |fired: &RaisedFinding| {
            !self.first_scan
                && !self.open_findings.has(&fired.finding.id)
                && fired.unless_cleared_by.is_some_and(|source| !self.last_unread.contains(&source))
        };
        let fired = cx.evaluate().into_iter().filter(|fired| !is_blip(fired)).collect();

        let is_seen = |finding: &Finding, sources_seen: &SourcesSeen| {
            Rule::named(&finding.rule).is_ok_and(|rule| sources_seen.is_seen_in(&cx, rule))
        };
        self.open_findings.update_findings(fired, is_seen, context.fleet.taken_at);
        self.close_findings_without_rule(context);
    }

    /// Nothing can confirm the finding of a rule that this release lacks. Its cause may remain, so
    /// people get no "resolved" alert.
    fn close_findings_without_rule(&mut self, context: &Context<'_>) {
        let open = self.open_findings.findings();
        let orphans: Vec<_> = open.filter(|it| Rule::named(&it.rule).is_err()).cloned().collect();
        for Finding { id, rule, summary, .. } in orphans {
            self.open_findings.lapse(&id, context);
            if let Some(changes) = &mut self.changes {
                let note = format!("closed, since this release has no rule {rule}: {summary}");
                changes.timeline.record(context.fleet.taken_at, Topic::Note, note);
            }
        }
    }

    pub(crate) fn note_gaps(&mut self, cluster: &Cluster, gaps: &[Gap], at: Timestamp) {
        let is_described = cluster.details.current().is_ok();
        self.open_findings.update_gaps(gaps, at, |_, _| is_described);
        if is_described {
            self.last_unread = gaps.iter().map(|gap| gap.source).collect();
        }
    }

    /// Takes in a scan that does not hold the cluster. Only its deletion resolves anything. Returns
    /// the gap, if the scan itself reports none that explains the absence.
    pub(crate) fn note_absence(&mut self, absence: AbsenceReason, fleet: &Snapshot) -> Option<Gap> {
        let at = if let AbsenceReason::Deleted(listed_at) = absence {
            listed_at
        } else {
            fleet.taken_at
        };
        if self.deleted_at.is_some() || self.was_scanned_after(at) {
            return None;
        }
        let gap = |source, cause| {
            let fix = "If that was meant, delete its folder under clusters/ in the state.";
            Gap::in_account(self.cluster.account, source, &Unread::new(Cause::Skipped, cause, fix))
        };
        match absence {
            AbsenceReason::Deleted(_) => {
                self.mark_deleted(at);
                None
            }
            AbsenceReason::Hidden => None,
            AbsenceReason::Departed => Some(gap(
                Source::Account,
                "the account had clusters, and is no longer an active member of the organization",
            )),
            AbsenceReason::RegionDisabled => Some(Gap {
                region: Some(self.cluster.region.clone()),
                ..gap(Source::Region, "the Region had clusters, and is no longer enabled")
            }),
        }
    }

    fn mark_deleted(&mut self, at: Timestamp) {
        self.deleted_at = Some(at);
        self.read_at.insert(Source::Cluster, at);
        self.open_findings.end_everything();
        if let Some(changes) = &mut self.changes {
            changes.timeline.record(at, Topic::Note, "the cluster is gone".to_owned());
        }
    }

    /// Every member is under the root at least, so no units means that they were not read.
    pub(crate) fn note_units(&mut self, fleet: &Snapshot) {
        let units = RoutingLabels::of_account(Some(self.cluster.account), fleet).units;
        if !units.is_empty() {
            self.routing_labels.units = units;
        }
    }

    pub(crate) fn settle(&mut self, context: &Context<'_>) -> Settled {
        self.open_findings.settle(context, |_| self.routing_labels.clone(), self.first_scan)
    }
}
