//! Joins the sources of one cluster, and decides which of two versions of a resource counts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{
    Body, Declared, Document, Origin, Owner, Resource, ResourceAction, Side, WriteScope, Writer,
    rows_by_arn,
};
use crate::access::Grant;
use crate::model::{Cause, ClusterArn, Unread};
use crate::parse::aws_auth::{AwsAuth, DataKey};

/// The resources that one document has for one cluster.
pub(super) struct ClusterResources<'a> {
    pub document: &'a Document,
    pub resources: Vec<&'a Resource>,
}

impl Declared {
    /// Merges the resources of one cluster. Also returns the reason for each part that is unknown.
    pub(super) fn merge(
        cluster: &ClusterArn,
        parts: &[ClusterResources<'_>],
    ) -> (Self, Vec<Unread>) {
        let mut declared = Self::default();
        let mut unread = Vec::new();
        for part in preferred_versions(parts) {
            let file = &part.document.name;
            if part.document.is_errored_plan() {
                declared.mark_incomplete();
                let cause = format!("{file} is a plan that failed, so it lacks some resources");
                unread.push(Unread::new(Cause::Failed, cause, "Fix the error and plan again."));
            }
            for resource in part.resources.iter().filter(|resource| !resource.is_context()) {
                let resource = &*resource.deployed_to(cluster);
                let label = format!("{} in {file}", resource.address);
                let body = resource.change.latest();
                let Some(side) = body.side() else {
                    declared.add(body, label);
                    continue;
                };
                if !matches!(resource.change, ResourceAction::Forget { .. }) {
                    declared.files.entry(side).or_default().insert(file.clone());
                }
                if let Some(fields) = body.unknown_fields() {
                    declared.incomplete.insert(side);
                    unread.push(why_unknown(&part.document.extracted_from, &label, &fields));
                }
                if let Some(body) = resource.change.wanted() {
                    declared.add(body, label.clone());
                }
                if body.writer().is_some() && !is_superseded(resource, &part.resources) {
                    for (key, text) in keys_written(&resource.change) {
                        unread.extend(declared.add_owner(&label, body, key, text));
                    }
                }
            }
        }
        (declared, unread)
    }

    /// Records that a resource writes this key. Returns the reason if the text cannot be read.
    fn add_owner(
        &mut self,
        label: &str,
        body: &Body,
        key: DataKey,
        text: Option<&str>,
    ) -> Option<Unread> {
        let (content, unread) =
            match text.map(|text| AwsAuth::parse_key(key.as_str(), text)).transpose() {
                Ok(content) => (content, None),
                Err(limit) => {
                    self.incomplete.insert(Side::AwsAuth);
                    let cause = format!("{label}: {limit}");
                    (None, Some(Unread::new(Cause::Failed, cause, "Write it as a plain list.")))
                }
            };
        let rows = content.iter().flat_map(rows_by_arn).map(|(arn, row)| (arn, row.clone()));
        let rows = rows.collect();
        let overwrites = body.writer().is_some_and(|writer| writer.scope != WriteScope::Rows);
        self.owners.push(Owner { label: label.to_owned(), key, overwrites, content, rows });
        unread
    }
}

fn why_unknown(origin: &Origin, label: &str, fields: &str) -> Unread {
    let (what, fix) = match origin {
        Origin::Plan { .. } => (
            "a placeholder, or known only after apply",
            "Give a plan or state from after the apply.",
        ),
        Origin::State { .. } => (
            "a placeholder, a secret, or part of an unfinished update",
            "Finish the update, and do not mark the value as secret. Or accept this gap in the \
             config.",
        ),
        Origin::Manifests => (
            "a placeholder, or a reference that the file does not settle",
            "Give the rendered file, or write the value out: parameters, imports and generated \
             names are not known. Or accept this gap in the config.",
        ),
    };
    Unread::new(Cause::Failed, format!("{label}: {fields} is {what}"), fix)
}

/// Yields the text that the next apply leaves in each key, or `None` if that text is unknown. A key
/// that a plan drops ends up empty.
fn keys_written(change: &ResourceAction) -> impl Iterator<Item = (DataKey, Option<&str>)> {
    let wanted = change.wanted().and_then(Body::writer);
    let dropped = change.before().and_then(Body::writer);
    let dropped = dropped.filter(|_| !matches!(change, ResourceAction::Forget { .. }));
    DataKey::ALL.into_iter().filter_map(move |key| {
        match wanted.and_then(|writer| writer.data.get(key.as_str())) {
            Some(text) => Some((key, text.as_deref())),
            None => dropped?.data.contains_key(key.as_str()).then_some((key, Some(""))),
        }
    })
}

/// Whether another resource of the same file is the real writer of aws-auth. That is so if this
/// resource is being deleted, or if it only creates the ConfigMap for a
/// `kubernetes_config_map_v1_data` to fill.
///
/// A resource that only creates the ConfigMap sets `ignore_changes`, which no state or plan
/// records. It is recognised because it shares a module with the real writer, as in
/// terraform-aws-modules/eks, or because both have the same content.
fn is_superseded(resource: &Resource, siblings: &[&Resource]) -> bool {
    let mut writers = siblings.iter().filter_map(|other| {
        Some((other, other.change.wanted()?.writer()?))
            .filter(|_| other.address != resource.address)
    });
    match &resource.change {
        ResourceAction::Delete { .. } => writers.next().is_some(),
        ResourceAction::Update { before, after } if before != after => false,
        change => {
            let creator =
                change.latest().writer().filter(|writer| writer.scope == WriteScope::Everything);
            creator.is_some_and(|creator| {
                writers.any(|(other, writer)| {
                    let is_pair = !other.module.is_empty() && other.module == resource.module;
                    writer.scope == WriteScope::Keys && (is_pair || agree(creator, writer))
                })
            })
        }
    }
}

/// Whether `updater` writes every key of `creator`, with the same meaning.
fn agree(creator: &Writer, updater: &Writer) -> bool {
    let meaning = |writer: &Writer, key: DataKey| {
        let text = writer.data.get(key.as_str())?.as_deref()?;
        let parsed = AwsAuth::parse_key(key.as_str(), text).ok()?;
        let rows = rows_by_arn(&parsed).into_iter().map(|(arn, row)| (arn, Grant::from(row)));
        let accounts: Vec<_> = parsed.accounts.iter().map(|row| row.account.clone()).collect();
        Some((rows.collect::<Vec<_>>(), accounts))
    };
    let mut keys = DataKey::ALL.into_iter().filter(|key| creator.data.contains_key(key.as_str()));
    keys.all(|key| meaning(creator, key) == meaning(updater, key))
}

/// Keeps only the preferred version of each resource. A plan is preferred to a state, because a
/// state records what Terraform last saw and a plan records what Terraform wants. Among files of
/// one kind, the newer file is preferred.
fn preferred_versions<'a>(parts: &[ClusterResources<'a>]) -> Vec<ClusterResources<'a>> {
    let mut parts: Vec<_> = parts.iter().collect();
    parts.sort_by_key(|part| match part.document.extracted_from {
        Origin::Plan { made_at, .. } => Reverse((true, made_at, None)),
        Origin::State { serial, .. } => Reverse((false, None, serial)),
        Origin::Manifests => Reverse((false, None, None)),
    });
    let mut taken = BTreeMap::<&str, Vec<(&Document, &Resource)>>::new();
    let mut kept = Vec::<ClusterResources<'a>>::new();
    for &ClusterResources { document, ref resources } in parts {
        if kept.iter().any(|newer| same_state(newer.document, document) == Some(true)) {
            continue;
        }
        let is_outdated = |resource: &Resource| {
            let mut versions = taken.get(resource.address.as_str()).into_iter().flatten();
            versions.any(|(better, version)| match better.extracted_from {
                Origin::Plan { .. } => true,
                _ => same_state(better, document).is_none() && version.change == resource.change,
            })
        };
        let resources: Vec<_> =
            resources.iter().copied().filter(|resource| !is_outdated(resource)).collect();
        for resource in &resources {
            for address in resource.moved_from.iter().chain([&resource.address]) {
                taken.entry(address).or_default().push((document, resource));
            }
        }
        kept.push(ClusterResources { document, resources });
    }
    kept
}

/// Whether two files are versions of one state. Returns `None` if either file has no lineage.
fn same_state(a: &Document, b: &Document) -> Option<bool> {
    match (&a.extracted_from, &b.extracted_from) {
        (Origin::State { lineage: Some(a), .. }, Origin::State { lineage: Some(b), .. }) => {
            Some(a == b)
        }
        _ => None,
    }
}
