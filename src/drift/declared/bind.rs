//! Matches documents with the clusters of a scan.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::merge::why_plan_failed;
use super::versions::ClusterResources;
use super::{ClusterHint, Declared, Document};
use crate::model::{Cause, ClusterArn, FleetOutline, Gap, Source, Unread};

/// What the `--declared` files say about each cluster, and what could not be read or matched.
#[derive(Debug, Default)]
pub(crate) struct Bindings {
    pub by_cluster: BTreeMap<ClusterArn, Declared>,
    pub gaps: Vec<Gap>,
    /// One note for the report about each `CLUSTER=PATH` whose cluster the scan did not find,
    /// because the name may be a typo.
    pub notes: Vec<String>,
}

/// The inputs of `--declared`. Each is paired with the `CLUSTER` of `CLUSTER=PATH`, if the user
/// gave one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sources {
    pub documents: Vec<(Option<String>, Document)>,
    /// The files and prefixes that could not be read, and so may declare anything.
    pub unread: Vec<(Option<String>, Gap)>,
    /// For each folder that has one, a file that was skipped and may declare entries, and why.
    pub skipped: Vec<(Option<String>, String)>,
}

impl Sources {
    /// Turns each document that does not name its clusters by ARN into a gap. A shard calls this
    /// when it cannot know the names of the other shards' clusters.
    pub(crate) fn postpone_names(&mut self) {
        let has_names = |(given, document): &mut (Option<String>, Document)| {
            let hints = document.by_cluster(given.as_deref()).unwrap_or_default();
            hints.keys().any(|hint| hint.arn.is_none())
        };
        for (given, Document { name, .. }) in self.documents.extract_if(.., has_names) {
            let cause = format!(
                "{name} has no cluster's ARN, and one shard cannot yet tell whether a name is \
                 unique"
            );
            let why =
                Unread::new(Cause::InTransition, cause, "Nothing: the next scan compares it.");
            self.unread.push((given, Gap::in_input(&name, Source::Declared, &why)));
        }
    }
}

/// Assigns the resources of each document to a cluster, and merges the resources of each cluster.
///
/// `elsewhere` lists the clusters that earlier scans found and this scan did not cover. Without
/// them, a scan of one account or Region would miss that a name is ambiguous.
pub(crate) fn bind<'a>(
    sources: &Sources,
    fleet: &FleetOutline,
    elsewhere: impl IntoIterator<Item = &'a ClusterArn>,
) -> Bindings {
    let mut known = known_clusters(fleet);
    known.extend(elsewhere.into_iter().cloned());
    let is_unfiltered = fleet.only_accounts.is_empty() && fleet.only_clusters.is_empty();
    let mut bindings = Bindings::default();
    let mut parts = BTreeMap::<_, Vec<ClusterResources<'_>>>::new();
    // The user named a cluster for these resources that the scan did not find, perhaps by mistake.
    let mut unmatched = Vec::new();
    // These clusters may be described by a source that could not be read or matched.
    let mut incomplete = BTreeSet::new();
    let mut record_unread = |hint: &ClusterHint, gap: Gap| {
        incomplete.extend(known.iter().filter(|arn| hint.fits(arn)));
        gap
    };
    let gap_in =
        |document: &Document, why: &Unread| Gap::in_input(&document.name, Source::Declared, why);
    let named = |given: Option<&String>| given.map(|name| ClusterHint::named(name));
    for (given, gap) in &sources.unread {
        bindings.gaps.push(record_unread(&named(given.as_ref()).unwrap_or_default(), gap.clone()));
    }
    for (given, document) in &sources.documents {
        let Some(unsupported) = &document.unsupported else { continue };
        let given = named(given.as_ref().or(document.cluster.as_ref()));
        for hint in &unsupported.clusters {
            let hint = given.as_ref().filter(|_| hint.is_blank()).unwrap_or(hint);
            bindings
                .gaps
                .push(record_unread(hint, gap_in(document, &unsupported.why(&document.name))));
        }
    }
    for (given, document) in &sources.documents {
        let chosen = named(given.as_ref().or(document.cluster.as_ref()));
        let groups = match document.by_cluster(given.as_deref()) {
            Ok(groups) if groups.is_empty() && document.is_errored_plan() => {
                Err(why_plan_failed(&document.name))
            }
            groups => groups,
        };
        let groups = groups.unwrap_or_else(|why| {
            bindings.gaps.push(gap_in(document, &why));
            let hints = document.resources.iter().map(|resource| &resource.cluster).chain(&chosen);
            let hints: BTreeSet<_> = hints.filter(|hint| !hint.is_blank()).collect();
            let may_fit = |arn| hints.is_empty() || hints.iter().any(|hint| hint.fits(arn));
            incomplete.extend(known.iter().filter(|arn| may_fit(arn)));
            BTreeMap::new()
        });
        for (hint, resources) in groups {
            let fitting: Vec<_> = known.iter().filter(|arn| hint.fits(arn)).collect();
            match fitting[..] {
                [] if chosen.as_ref().is_some_and(|chosen| !chosen.contradicts(&hint)) => {
                    let name = &document.name;
                    let note = format!("{name} is for {hint}, which this scan did not find");
                    if given.is_some() && is_unfiltered {
                        bindings.notes.push(note.clone());
                    }
                    // A resource that names the cluster itself is surely not for another one.
                    let unnamed = resources.into_iter().filter(|it| it.cluster.is_blank());
                    unmatched.extend(unnamed.map(|resource| (resource, note.clone())));
                }
                _ if !fitting.iter().any(|arn| fleet.clusters.contains_key(arn)) => {}
                [only] if !hint.is_blank() || is_full_scan(fleet) => {
                    // Several hints of one document may mean the same cluster.
                    let parts = parts.entry(only).or_default();
                    match parts.last_mut().filter(|last| std::ptr::eq(last.document, document)) {
                        Some(last) => last.resources.extend(resources),
                        None => parts.push(ClusterResources { document, resources }),
                    }
                }
                _ => {
                    let why = ambiguous(document, &hint, &fitting);
                    bindings.gaps.push(gap_in(document, &why));
                    incomplete.extend(fitting);
                }
            }
        }
    }
    for (arn, parts) in parts {
        let (mut declared, unread) = Declared::merge(arn, &parts);
        if incomplete.contains(arn) {
            declared.mark_incomplete();
        }
        for (resource, note) in &unmatched {
            declared
                .doubts
                .add_resource(resource.deployed_to(arn).change.latest(), || note.clone());
        }
        for (given, reason) in &sources.skipped {
            if named(given.as_ref()).is_none_or(|hint| hint.fits(arn)) {
                declared.doubts.add(None, reason.clone());
            }
        }
        bindings.gaps.extend(unread.iter().map(|why| Gap::in_cluster(arn, Source::Declared, why)));
        bindings.by_cluster.insert(arn.clone(), declared);
    }
    bindings
}

/// Listings name the clusters that `--cluster` left out too, and those may have the same name.
fn known_clusters(fleet: &FleetOutline) -> BTreeSet<ClusterArn> {
    let mut known: BTreeSet<_> = fleet.clusters.keys().cloned().collect();
    // Credentials reach one partition only.
    let Some(partition) = known.first().map(|arn| arn.partition.clone()) else { return known };
    let scanned: BTreeSet<_> =
        fleet.clusters.keys().map(|arn| (arn.account, &arn.region, &arn.name)).collect();
    for (&account, listings) in &fleet.accounts {
        for (region, listing) in &listings.regions {
            let names = listing.value().into_iter().flatten();
            for name in names.filter(|name| !scanned.contains(&(account, region, name))) {
                known.insert(ClusterArn {
                    partition: partition.clone(),
                    account,
                    region: region.clone(),
                    name: name.clone(),
                });
            }
        }
    }
    known
}

/// Whether the only cluster that the scan knows can be assumed to be the only one.
fn is_full_scan(fleet: &FleetOutline) -> bool {
    let is_narrowed = !fleet.only_accounts.is_empty() || !fleet.only_regions.is_empty();
    fleet.gaps.iter().all(|gap| !gap.essential)
        && !(fleet.was_organization_read.is_some() && is_narrowed)
}

fn ambiguous(document: &Document, hint: &ClusterHint, fitting: &[&ClusterArn]) -> Unread {
    let name = &document.name;
    let (cause, cluster) = if hint.is_blank() {
        (format!("{name} does not say which cluster it is for"), "CLUSTER")
    } else {
        let arns = fitting.iter().join(", ");
        (format!("{name} is for {hint}, the name of several clusters: {arns}"), "ARN")
    };
    let fix =
        format!("Pass it as `--declared {cluster}={name}`, or run `extract --cluster {cluster}`.");
    Unread::new(Cause::Failed, cause, fix)
}
