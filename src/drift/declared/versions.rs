//! Decides which resources count when several files describe one cluster.
//!
//! A resource's address does not identify it, because root modules choose their addresses
//! independently, and a plan does not say which root module it is from. So one file supersedes
//! another only as far as the files show that they manage the same things.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Body, Document, Origin, Resource, Side, Writer, rows_by_arn};
use crate::access::Grant;
use crate::model::PrincipalKey;
use crate::parse::aws_auth::{AwsAuth, DataKey};

/// The resources that one document has for one cluster.
#[derive(Clone)]
pub(super) struct ClusterResources<'a> {
    pub document: &'a Document,
    pub resources: Vec<&'a Resource>,
}

/// A resource of `document` that does not count, because the document `by` is preferred.
pub(super) struct Superseded<'a> {
    pub resource: &'a Resource,
    pub document: &'a Document,
    pub by: &'a Document,
    /// Whether the resource may instead be a second writer of aws-auth, in another root module.
    pub may_compete: bool,
}

/// Returns the resources that count, and those that do not. A plan is preferred to a state, because
/// a state records what Terraform last saw and a plan records what Terraform wants. Among files of
/// one kind, the newer file is preferred.
pub(super) fn choose<'a>(
    parts: &[ClusterResources<'a>],
) -> (Vec<ClusterResources<'a>>, Vec<Superseded<'a>>) {
    let mut parts: Vec<_> = parts.iter().collect();
    parts.sort_by_key(|part| match part.document.extracted_from {
        Origin::Plan { made_at, .. } => Reverse((true, made_at, None)),
        Origin::State { serial, .. } => Reverse((false, None, serial)),
        Origin::Manifests => Reverse((false, None, None)),
    });
    let mut preferred = Vec::<Version<'a>>::new();
    let mut kept = Vec::new();
    let mut superseded = Vec::new();
    for part in parts {
        let document = part.document;
        let others: Vec<_> = preferred.iter().map(|other| (other, other.root_of(part))).collect();
        let successor = others.iter().find(|(other, root)| other.succeeds(document, *root));
        let successor = successor.map(|(other, _)| other.document);
        let mut resources = Vec::new();
        for &resource in &part.resources {
            let verdicts = others.iter().filter_map(|(other, root)| {
                Some((other.document, other.supersedes(resource, document, *root)?))
            });
            let verdict = successor.map(|by| (by, Certainty::Known));
            match verdict.or_else(|| verdicts.min_by_key(|(_, certainty)| *certainty)) {
                Some((by, certainty)) => {
                    let may_compete = certainty == Certainty::Assumed;
                    superseded.push(Superseded { resource, document, by, may_compete });
                }
                None => resources.push(resource),
            }
        }
        if successor.is_none() {
            kept.push(ClusterResources { document, resources });
        }
        // A superseded plan may be all that links a still older plan to the newest.
        if successor.is_none() || is_plan(document) {
            preferred.push(Version::new(part));
        }
    }
    (kept, superseded)
}

/// Whether two files are from one root module.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    Same,
    Other,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Known,
    Assumed,
}

/// The thing in the cluster that a resource manages.
#[derive(PartialEq)]
enum Object<'a> {
    Cluster,
    AwsAuth,
    Nodes(&'a str),
    Entry(PrincipalKey),
    Policy(PrincipalKey, &'a str),
}

impl<'a> Object<'a> {
    fn of(body: &'a Body) -> Option<Self> {
        Some(match body {
            Body::Entry(entry) => Self::Entry(entry.principal.key()),
            Body::Policy { principal, policy } => Self::Policy(principal.key(), &policy.name),
            Body::Nodes { name, .. } => Self::Nodes(name),
            _ => match body.side()? {
                Side::Mode => Self::Cluster,
                Side::AwsAuth => Self::AwsAuth,
                Side::Entries => return None,
            },
        })
    }
}

/// A preferred file, with its resources under their present and previous addresses.
struct Version<'a> {
    document: &'a Document,
    by_address: BTreeMap<&'a str, Vec<&'a Resource>>,
}

impl<'a> Version<'a> {
    fn new(part: &ClusterResources<'a>) -> Self {
        let mut by_address = BTreeMap::<_, Vec<_>>::new();
        for &resource in &part.resources {
            for address in resource.moved_from.iter().chain([&resource.address]) {
                by_address.entry(address.as_str()).or_default().push(resource);
            }
        }
        Self { document: part.document, by_address }
    }

    fn namesakes(&self, resource: &Resource) -> &[&'a Resource] {
        self.by_address.get(resource.address.as_str()).map_or(&[], Vec::as_slice)
    }

    /// A state has a lineage. For a plan, the evidence is what each shared address manages: EKS
    /// lets only one root module create a cluster, a node group or a principal's entry.
    fn root_of(&self, other: &ClusterResources<'_>) -> Root {
        if let Some((own, other)) = lineage(self.document).zip(lineage(other.document)) {
            return if own == other { Root::Same } else { Root::Other };
        }
        if !is_plan(self.document) {
            return Root::Unknown;
        }
        let (mut agrees, mut differs) = (false, false);
        for resource in other.resources.iter().filter(|resource| !resource.is_lookup()) {
            for own in self.namesakes(resource) {
                let existing = own.change.before().and_then(Object::of);
                match existing.filter(|object| objects(resource).any(|it| it == *object)) {
                    Some(Object::Cluster) => return Root::Same,
                    Some(Object::Entry(_) | Object::Nodes(_)) => agrees = true,
                    _ => differs |= are_for_different_principals(own, resource),
                }
            }
        }
        match (agrees, differs) {
            (true, false) => Root::Same,
            (false, true) => Root::Other,
            _ => Root::Unknown,
        }
    }

    /// Whether this is a later version of the whole file. A plan never is of a state, because a
    /// state has no date, and may hold resources that were added after the plan.
    fn succeeds(&self, other: &Document, root: Root) -> bool {
        root == Root::Same
            && match (&self.document.extracted_from, &other.extracted_from) {
                (Origin::Plan { made_at: own, .. }, Origin::Plan { made_at, .. }) => {
                    made_at.is_some() && own > made_at
                }
                (Origin::State { serial: own, .. }, Origin::State { serial, .. }) => own > serial,
                _ => false,
            }
    }

    /// Whether this file has a copy or a preferred version of one resource of the file `other`.
    fn supersedes(&self, resource: &Resource, other: &Document, root: Root) -> Option<Certainty> {
        let namesakes = self.namesakes(resource);
        let is_copy = namesakes.iter().any(|own| own.change == resource.change);
        if root == Root::Other || !is_plan(self.document) {
            return (is_copy && root != Root::Other).then_some(Certainty::Known);
        }
        let mut own_bodies = namesakes.iter().flat_map(|own| bodies(own));
        let Some(writer) = resource.change.latest().writer() else {
            let mut own_objects = own_bodies.filter_map(Object::of);
            let is_version = own_objects.any(|own| objects(resource).any(|it| it == own));
            return (is_copy || is_version).then_some(Certainty::Known);
        };
        // Every root module can write aws-auth, so the plan must start or end with these rows.
        let has_same_rows = |own: &Writer| agree(own, writer) && agree(writer, own);
        let is_known = (root == Root::Same && !is_plan(other))
            || own_bodies.any(|own| own.writer().is_some_and(has_same_rows));
        (!namesakes.is_empty()).then_some(if is_known {
            Certainty::Known
        } else {
            Certainty::Assumed
        })
    }
}

fn is_plan(document: &Document) -> bool {
    matches!(document.extracted_from, Origin::Plan { .. })
}

fn lineage(document: &Document) -> Option<&str> {
    match &document.extracted_from {
        Origin::State { lineage, .. } => lineage.as_deref(),
        _ => None,
    }
}

/// Yields the resource as it is before and after an apply.
fn bodies(resource: &Resource) -> impl Iterator<Item = &Body> {
    resource.change.before().into_iter().chain([resource.change.latest()])
}

fn objects(resource: &Resource) -> impl Iterator<Item = Object<'_>> {
    bodies(resource).filter_map(Object::of)
}

fn are_for_different_principals(a: &Resource, b: &Resource) -> bool {
    let keys = |resource| {
        bodies(resource).map(|body| Some(body.principal()?.key())).collect::<Option<Vec<_>>>()
    };
    keys(a).zip(keys(b)).is_some_and(|(a, b)| a.iter().all(|key| !b.contains(key)))
}

/// Whether `second` writes every key of `first`, with the same meaning.
pub(super) fn agree(first: &Writer, second: &Writer) -> bool {
    let meaning = |writer: &Writer, key: DataKey| {
        let text = writer.data.get(key.as_str())?.as_deref()?;
        let parsed = AwsAuth::parse_key(key.as_str(), text).ok()?;
        let rows = rows_by_arn(&parsed).into_iter().map(|(arn, row)| (arn, Grant::from(row)));
        let accounts: Vec<_> = parsed.accounts.iter().map(|row| row.account.clone()).collect();
        Some((rows.collect::<Vec<_>>(), accounts))
    };
    let mut keys = DataKey::ALL.into_iter().filter(|key| first.data.contains_key(key.as_str()));
    keys.all(|key| meaning(first, key) == meaning(second, key))
}
