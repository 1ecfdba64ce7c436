//! Finds the writes in a cluster's history that the admission policy would have refused.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;

use crate::access::{Grant, is_node_group, node_uses};
use crate::drift::changes::{ROLLBACK_MANAGER, Revision, Rows, Timeline, after};
use crate::model::text_safety::{count, some_of};
use crate::model::{
    Author, CLOCK_SKEW, Cluster, FieldManager, Principal, PrincipalKey, WriterKind,
};
use crate::parse::aws_auth::DataKey;
use crate::remediate::guardrails::principals::principal_of;
use crate::remediate::guardrails::{Guardrail, Known};

/// EKS writes aws-auth with roles of this name, in accounts of its own.
const EKS_ROLES: &str = "AWSWesleyClusterManagerLambda";

struct Refused<'a> {
    at: Timestamp,
    author: Option<&'a Author>,
    what: String,
}

pub(super) fn add(cluster: &Cluster, known: Known<'_>, guardrail: &mut Guardrail) {
    let [(_, timeline)] = guardrail.timelines(&[cluster], known)[..] else { return };
    let Some(oldest) = timeline.revisions.first() else {
        guardrail.past.push("No scan has read aws-auth, so this is unknown.".to_owned());
        guardrail.is_incomplete = true;
        return;
    };
    let mut refused = refused(cluster, timeline);
    refused.retain(|write| !write.author.is_some_and(|author| is_exempt(author, known)));
    refused.sort_by_key(|write| std::cmp::Reverse(write.at));
    if refused.is_empty() {
        guardrail.past.push(format!(
            "The history has {} of aws-auth since {:.0}, and shows no write that the policy would \
             have refused.",
            count(timeline.revisions.len(), "revision"),
            oldest.seen_at
        ));
    }
    guardrail.past.extend(refused.iter().map(|Refused { at, author, what }| match author {
        Some(author) => format!("{author} {what}."),
        None => format!("An unknown writer {what}, before {at:.0}."),
    }));
    let is_logged = cluster.details.value().is_some_and(|details| details.audit_logging);
    guardrail.unseen.push(if is_logged {
        "A removal that was undone between two scans shows for seven days. A deletion or typo that \
         was undone between two scans shows only in `history`."
    } else {
        "The audit log is off, so a write that was undone between two scans is unknown."
    }.to_owned());
}

fn is_exempt(author: &Author, known: Known<'_>) -> bool {
    let fleet = known.fleet();
    match principal_of(author, fleet) {
        Some(who) => {
            (who.name.starts_with(EKS_ROLES) && !fleet.accounts.contains_key(&who.account))
                || known.config.emergency_roles.has(&who, fleet)
        }
        None if author.is_from_a_log() => author.who.starts_with("eks:"),
        None => {
            let (operation, time, keys) = Default::default();
            FieldManager { name: author.who.clone(), operation, time, keys }.kind()
                == WriterKind::Eks
        }
    }
}

fn refused<'a>(cluster: &Cluster, timeline: &'a Timeline) -> Vec<Refused<'a>> {
    let partition = &cluster.arn.partition;
    let revisions = timeline.revisions.iter().map(|it| (it, it.rows(partition))).collect_vec();
    let mapped = revisions.iter().flat_map(|(_, rows)| &rows.grants);
    let mapped = mapped.filter(|(_, row)| row.grant.admits_nodes()).map(|(key, _)| key.clone());
    let node_roles: BTreeSet<_> = mapped.chain(node_uses(cluster).into_keys()).collect();
    let rollbacks = timeline.revisions.iter().filter(|revision| is_rollback(revision));
    let rollbacks = rollbacks.filter_map(|revision| revision.author.as_ref()).collect_vec();

    // The audit log names the writer of each removal, even if it was undone before the next scan.
    let logged = timeline.flips.iter().filter(|flip| {
        !flip.added
            && flip.author.as_ref().is_some_and(Author::is_from_a_log)
            && node_roles.iter().any(|key| key.as_str() == flip.arn)
    });
    let logged = logged.collect_vec();
    let mut all = Vec::new();
    for write in logged.chunk_by(|first, next| first.author == next.author) {
        let (at, author) = (write[0].time(), write[0].author.as_ref());
        let roles = write.iter().filter_map(|flip| flip.arn.parse().ok());
        if !author.is_some_and(|author| rollbacks.contains(&author)) {
            all.push(Refused { at, author, what: dropped(&roles.collect_vec()) });
        }
    }
    for ((earlier, old), (revision, new)) in revisions.iter().tuple_windows() {
        let between = earlier.seen_at..=after(revision.seen_at, CLOCK_SKEW);
        let is_listed = |key: &PrincipalKey| {
            logged.iter().any(|flip| flip.arn == key.as_str() && between.contains(&flip.time()))
        };
        let lost = lost_roles(old, new).filter(|role| !is_listed(&role.key())).collect_vec();
        let what = match &revision.config_map {
            None => "deleted aws-auth".to_owned(),
            Some(_) if lost.is_empty() || is_rollback(revision) => continue,
            Some(_) => dropped(&lost),
        };
        all.push(Refused { at: revision.seen_at, author: revision.author.as_ref(), what });
    }
    all
}

fn dropped(roles: &[Principal]) -> String {
    let names = roles.iter().map(Principal::short).collect_vec();
    format!("dropped or broke the row of {}", some_of(&names))
}

fn is_rollback(revision: &Revision) -> bool {
    let writer =
        revision.config_map.as_ref().and_then(|it| it.last_writer(DataKey::Roles.as_str()));
    writer.is_some_and(|writer| writer.name == ROLLBACK_MANAGER)
}

fn lost_roles<'a>(old: &'a Rows, new: &'a Rows) -> impl Iterator<Item = Principal> + 'a {
    let keeps = |old: &Grant, new: &Grant| {
        let mut groups = old.groups.iter().filter(|group| is_node_group(group));
        new.admits_nodes()
            && (new.username != old.username || groups.all(|it| new.groups.contains(it)))
    };
    let lost = old.grants.iter().filter(move |(key, row)| {
        row.grant.admits_nodes() && !new.grant(key).is_some_and(|new| keeps(&row.grant, new))
    });
    lost.map(|(_, row)| row.principal.clone())
}
