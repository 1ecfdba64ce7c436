//! Joins the sources of one cluster.

use super::versions::{self, ClusterResources, Superseded, agree};
use super::{
    Body, Declared, Origin, Owner, Refusal, Refused, Resource, ResourceAction, Side, WriteScope,
    rows_by_arn,
};
use crate::access::Grant;
use crate::model::{Cause, ClusterArn, Unread};
use crate::parse::aws_auth::{AwsAuth, DataKey};

impl Declared {
    /// Merges the resources of one cluster. Also returns the reason for each part that is unknown.
    pub(super) fn merge(
        cluster: &ClusterArn,
        parts: &[ClusterResources<'_>],
    ) -> (Self, Vec<Unread>) {
        let mut declared = Self::default();
        let mut unread = Vec::new();
        let (parts, superseded) = versions::choose(parts);
        for part in parts {
            let file = &part.document.name;
            let origin = &part.document.extracted_from;
            if part.document.is_errored_plan() {
                declared.mark_incomplete();
                unread.push(why_plan_failed(file));
            }
            for resource in part.resources.iter().filter(|resource| !resource.is_context()) {
                let resource = &*resource.deployed_to(cluster);
                let label = format!("{} in {file}", resource.address);
                let body = resource.change.latest();
                let Some(side) = body.side() else {
                    declared.add(body, label);
                    continue;
                };
                if let Body::Unknown { side: Side::AwsAuth, field, grant: Some(grant), .. } = body {
                    declared.add_unknown_row(&label, field, grant);
                    continue;
                }
                if matches!(resource.change, ResourceAction::Forget { .. }) {
                    let reason = || format!("{label} leaves its state and is meant to stay");
                    declared.doubts.add_resource(body, reason);
                } else {
                    declared.files.entry(side).or_default().insert(file.clone());
                }
                if let Some(refusal) =
                    Refusal::of(&resource.change, origin, cluster.account, &label)
                {
                    declared.add_refusal(refusal);
                }
                if let Some(fields) = body.unknown_fields() {
                    declared.incomplete.insert(side);
                    unread.push(why_unknown(origin, &label, &fields));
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
        unread.extend(superseded.iter().filter_map(|old| declared.add_superseded(old)));
        (declared, unread)
    }

    fn add_refusal(&mut self, refusal: Refusal) {
        if !matches!(refusal.subject, Refused::Entry(_)) {
            let reason = format!("{} has an ARN that EKS refuses", refusal.label);
            self.doubts.add(refusal.principal(), reason);
        }
        self.refused.push(refusal);
    }

    /// Returns the reason if aws-auth is unknown because the resource may still count.
    fn add_superseded(&mut self, old: &Superseded<'_>) -> Option<Unread> {
        let Superseded { resource, document, by, may_compete } = old;
        let (address, file, by) = (&resource.address, &document.name, &by.name);
        let reason = || format!("{address} in {file} has it, but {by} is taken to supersede that");
        self.doubts.add_resource(resource.change.wanted()?, reason);
        may_compete.then(|| {
            self.incomplete.insert(Side::AwsAuth);
            let cause = format!(
                "{address} writes different rows in {by} and in {file}, and the files do not show \
                 whether they are from one root module"
            );
            let fix = "If they are, remove the older file. If not, each apply erases the other's \
                       rows, so move all the rows into one resource.";
            Unread::new(Cause::Failed, cause, fix)
        })
    }

    /// Adds a row whose ARN or username is unknown to the owner that writes it.
    fn add_unknown_row(&mut self, label: &str, key: &str, grant: &Grant) {
        let is_writer = |owner: &&mut Owner| {
            owner.label == label && owner.key.as_str() == key && owner.content.is_none()
        };
        if let Some(owner) = self.owners.iter_mut().rfind(is_writer) {
            owner.unknown_rows.push(grant.clone());
        }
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
        let label = label.to_owned();
        self.owners.push(Owner { label, key, overwrites, content, rows, unknown_rows: Vec::new() });
        unread
    }
}

pub(super) fn why_plan_failed(file: &str) -> Unread {
    let cause = format!("{file} is a plan that failed, so it lacks some resources");
    Unread::new(Cause::Failed, cause, "Fix the error and plan again.")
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
            "Give the rendered file, or write the value out: imports, secrets and generated names \
             are not known. Put a CloudFormation template's parameters beside it in \
             NAME.parameters.json, or pass `extract --parameters`. Or accept this gap in the \
             config.",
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
