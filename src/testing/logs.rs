//! Fakes a cluster's audit log and CloudTrail.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::builders::{AwsAuth, Cluster, Entry, role};
use super::convert::principal;
use super::text;
use crate::drift::changes::{LogQuery, Logs, RbacSearch, Search, before};
use crate::model::{self, Cause, ConfigMap, Probe, Reading, Source, Unread};
use crate::parse::log_event::{
    EntryCall, LATE_DELIVERY, Names, RbacObject, RbacWrite, Target, Write, Writer,
};

/// Every write to one cluster, each with the time at which its log delivers it.
#[derive(Clone, Default)]
pub(crate) struct Journal {
    writes: Vec<(Write, Timestamp)>,
    bindings: Vec<RbacWrite>,
}

/// Builds a write by the role that is named `by`. The name `EKS` stands for EKS itself.
pub(crate) fn write(by: &str, at: Timestamp, target: Target) -> Write {
    Write { target, at, writer: writer(by) }
}

pub(crate) fn writer(by: &str) -> Writer {
    Writer { name: by.to_owned(), principal: Some(principal(&role(by))), is_eks: by == "EKS" }
}

/// Returns the writes that turn `old` into `new`, as the two logs would record them.
pub(crate) fn targets(old: &Cluster, new: &Cluster) -> Vec<Target> {
    let mut targets = Vec::from_iter((old.mode != new.mode).then_some(Target::Mode(new.mode)));
    let [before, after] = [old, new].map(|cluster| cluster.aws_auth.as_ref().map(AwsAuth::build));
    if before != after {
        let after = after.unwrap_or_default();
        targets.push(Target::AwsAuth {
            data: Some(after.data),
            resource_version: after.resource_version,
        });
    }
    for gone in old.entries.keys().filter(|arn| !new.entries.contains_key(*arn)) {
        targets.push(Target::Entry(principal(gone), EntryCall::Delete));
    }
    for (arn, entry) in &new.entries {
        let entry = entry.build();
        let names = Names {
            username: Some(entry.username.clone()),
            groups: Some(entry.groups.iter().cloned().collect()),
        };
        let earlier = old.entries.get(arn).map(Entry::build);
        let had = earlier.as_ref().map_or(&[][..], |earlier| &earlier.policies);
        let first = match &earlier {
            None => Some(EntryCall::Create(entry.entry_type.clone(), names)),
            Some(earlier) => (earlier.username != entry.username || earlier.groups != entry.groups)
                .then_some(EntryCall::Update(names)),
        };
        let dropped = had.iter().filter(|policy| !entry.policies.contains(policy));
        let added = entry.policies.iter().filter(|policy| !had.contains(policy));
        let calls = (first.into_iter())
            .chain(dropped.map(|policy| EntryCall::Disassociate(policy.name.clone())))
            .chain(added.cloned().map(EntryCall::Associate));
        targets.extend(calls.map(|call| Target::Entry(entry.principal.clone(), call)));
    }
    targets
}

impl Journal {
    pub(crate) fn add(&mut self, write: Write, delivered_at: Timestamp) {
        self.writes.push((write, delivered_at));
        self.writes.sort_by_key(|(write, _)| write.at);
    }

    /// Records that a writer created each ClusterRoleBinding that `new` has and `old` lacks.
    pub(crate) fn add_bindings(
        &mut self,
        old: &Cluster,
        new: &Cluster,
        by: &Writer,
        at: Timestamp,
    ) {
        let added = new
            .rbac
            .iter()
            .filter(|it| it["kind"] == "ClusterRoleBinding" && !old.rbac.contains(it));
        self.bindings.extend(added.map(|binding| RbacWrite {
            at,
            writer: by.clone(),
            name: text(&binding["metadata"]["name"]).to_owned(),
            object: RbacObject::ClusterRoleBinding { is_created: true, subjects: None },
        }));
    }

    /// Leaves the cluster as a scan reads it without a path to its API server. aws-auth is then the
    /// last write in the log, or else the `known` reading.
    pub(crate) fn hide_endpoint(
        &self,
        cluster: &mut model::Cluster,
        known: Option<Reading<ConfigMap>>,
        now: Timestamp,
    ) {
        let unread = Unread::new(Cause::Unreachable, "the endpoint is private", "Use a relay.");
        cluster.mark_unread(Source::Rbac, unread.clone());
        cluster.mark_unread(Source::AwsAuth, unread.clone());
        cluster.probe = Probe::default();
        if !cluster.details.value().is_some_and(|details| details.audit_logging) {
            return;
        }
        let mut delivered = self.writes.iter().rev().filter(|(_, at)| *at <= now);
        let last = delivered.find_map(|(write, _)| match &write.target {
            Target::AwsAuth { data, resource_version } => Some((write.at, data, resource_version)),
            _ => None,
        });
        cluster.probe.log_searched_to = Some(now);
        cluster.probe.log_last_write = last.map(|(at, ..)| at);
        let (at, value) = match (last, known) {
            (Some((at, data, version)), known)
                if Some(at) > known.as_ref().and_then(Reading::at) =>
            {
                let Some(data) = data.clone() else { return };
                let held =
                    ConfigMap { data, resource_version: version.clone(), ..ConfigMap::default() };
                (at, Some(held).filter(|held| !held.data.is_empty()))
            }
            (_, Some(Reading::Read { at, value })) => (at, Some(value)),
            (_, Some(Reading::Absent { at })) => (at, None),
            _ => return,
        };
        cluster.aws_auth = Reading::Copy { at, value, origin: "the audit log".to_owned(), unread };
    }

    /// Records that aws-auth was deleted and created again. EKS logs no body for the creation.
    pub(crate) fn recreate(&mut self, by: &str, at: Timestamp) {
        let created = at + SignedDuration::from_millis(1);
        for (at, data) in [(at, Some(BTreeMap::new())), (created, None)] {
            self.add(write(by, at, Target::AwsAuth { data, resource_version: None }), at);
        }
    }

    /// Answers a query with the writes that have been delivered by `now`.
    pub(crate) fn answer(&self, query: LogQuery, now: Timestamp) -> Logs {
        let search = |from, is_audit_log| {
            let delivered = self.writes.iter().filter(|(write, at)| {
                write.at >= from
                    && *at <= now
                    && matches!(write.target, Target::AwsAuth { .. }) == is_audit_log
            });
            let writes = delivered.map(|(write, _)| write.clone()).collect();
            Search { from, to: now, complete_to: before(now, LATE_DELIVERY), writes, window: None }
        };
        Logs {
            audit_log: query.audit_log.map(|span| search(span.from, true)),
            cloudtrail: query.cloudtrail.map(|since| search(since, false)),
            rbac: query.rbac.map(|_| RbacSearch {
                complete_to: before(now, LATE_DELIVERY),
                writes: self.bindings.clone(),
            }),
            ..Logs::default()
        }
    }
}
