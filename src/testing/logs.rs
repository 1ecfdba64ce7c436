//! A cluster's audit log and CloudTrail, each write with the time of its delivery.

use jiff::Timestamp;

use super::{Cluster, principal, role};
use crate::drift::changes::{LogQuery, Logs, Search, before};
use crate::parse::log_event::{EntryCall, LATE_DELIVERY, Names, Target, Write, Writer};

#[derive(Clone, Default)]
pub(crate) struct Journal(Vec<(Write, Timestamp)>);

/// A write by the role of that name. `EKS` is EKS itself.
pub(crate) fn write(by: &str, at: Timestamp, target: Target) -> Write {
    let writer =
        Writer { name: by.to_owned(), principal: Some(principal(&role(by))), is_eks: by == "EKS" };
    Write { target, at, writer }
}

/// The writes that turn one cluster into the other, as the two logs have them.
pub(crate) fn targets(old: &Cluster, new: &Cluster) -> Vec<Target> {
    let mut targets = Vec::from_iter(
        (old.details.mode != new.details.mode).then_some(Target::Mode(new.details.mode)),
    );
    let [before, after] =
        [old, new].map(|it| it.aws_auth.as_ref().map(super::aws_auth::AwsAuth::build));
    if before != after {
        let after = after.unwrap_or_default();
        targets.push(Target::AwsAuth {
            data: Some(after.data),
            resource_version: after.resource_version,
        });
    }
    for gone in old.entries.iter().filter(|(arn, _)| !new.entries.contains_key(*arn)) {
        targets.push(Target::Entry(gone.1.principal.clone(), EntryCall::Delete));
    }
    for (arn, entry) in &new.entries {
        let names = Names {
            username: Some(entry.username.clone()),
            groups: Some(entry.groups.iter().cloned().collect()),
        };
        let earlier = old.entries.get(arn);
        let had = earlier.map_or(&[][..], |it| &it.policies);
        let first = match earlier {
            None => Some(EntryCall::Create(entry.entry_type.clone(), names)),
            Some(it) => ((&it.username, &it.groups) != (&entry.username, &entry.groups))
                .then_some(EntryCall::Update(names)),
        };
        let dropped = had.iter().filter(|it| !entry.policies.contains(it));
        let added = entry.policies.iter().filter(|it| !had.contains(it));
        let calls = (first.into_iter())
            .chain(dropped.map(|it| EntryCall::Disassociate(it.name.clone())))
            .chain(added.cloned().map(EntryCall::Associate));
        targets.extend(calls.map(|call| Target::Entry(entry.principal.clone(), call)));
    }
    targets
}

impl Journal {
    pub(crate) fn add(&mut self, write: Write, delivered_at: Timestamp) {
        self.0.push((write, delivered_at));
        self.0.sort_by_key(|(write, _)| write.at);
    }

    pub(crate) fn answer(&self, query: LogQuery, now: Timestamp) -> Logs {
        let search = |from, is_audit_log| {
            let delivered = self.0.iter().filter(|(write, at)| {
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
            events: Vec::new(),
        }
    }
}
