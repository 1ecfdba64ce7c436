//! The access resources of one file, and nothing else from it.
//!
//! `extract` stores these types as they are: add optional fields, and never rename one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ClusterHint, Dependency, Unsupported};
use crate::access::Grant;
use crate::model::{AccessPolicy, EntryType, Mode, Principal, Tags, Version};
use crate::parse::aws_auth::DataKey;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Document {
    pub schema_version: Version<1>,
    pub extracted_from: Origin,
    /// The file's path or URL.
    #[serde(skip)]
    pub name: String,
    /// From `extract --cluster`. It means what `CLUSTER=PATH` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub resources: Vec<Resource>,
    /// Only in a plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<Unsupported>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Origin {
    /// Of Terraform or Pulumi. All versions of one state share a lineage. `show -json` gives
    /// neither field.
    State { lineage: Option<String>, serial: Option<u64> },
    /// An errored plan lacks some of its changes.
    Plan { made_at: Option<Timestamp>, errored: bool },
    /// Kubernetes manifests, eksctl configuration and CloudFormation templates.
    Manifests,
}

impl Document {
    /// Whether it declares no access. A failed plan may have stopped before those resources.
    pub(crate) fn is_empty(&self) -> bool {
        !self.is_errored_plan()
            && self.unsupported.is_none()
            && self.resources.iter().all(Resource::is_context)
    }

    pub(crate) fn is_errored_plan(&self) -> bool {
        matches!(self.extracted_from, Origin::Plan { errored: true, .. })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resource {
    /// Terraform's address, or a path within the file.
    pub address: String,
    /// The address in the state, if a plan moves the resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// Empty for the root module.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    pub cluster: ClusterHint,
    /// A replacement with `create_before_destroy`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates_first: bool,
    /// The partition `aws` and the account `000000000000` stand for those of its cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_cluster_account: bool,
    #[serde(flatten)]
    pub change: ResourceAction,
}

impl Resource {
    pub(crate) fn new(address: String, cluster: ClusterHint, change: ResourceAction) -> Self {
        Self {
            address,
            moved_from: None,
            module: String::new(),
            cluster,
            creates_first: false,
            in_cluster_account: false,
            change,
        }
    }

    pub(super) fn kept(address: String, cluster: ClusterHint, now: Body) -> Self {
        Self::new(address, cluster, ResourceAction::Keep { now })
    }

    pub(super) fn is_lookup(&self) -> bool {
        matches!(self.change, ResourceAction::Lookup { .. })
    }

    /// Whether it declares no access, and only helps to interpret other resources.
    pub(crate) fn is_context(&self) -> bool {
        self.is_lookup() || matches!(self.change.latest(), Body::Nodes { .. })
    }
}

/// Only a plan holds anything but `Keep` and `Lookup`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub(crate) enum ResourceAction {
    Keep {
        now: Body,
    },
    /// A data source, which reads but declares nothing.
    Lookup {
        now: Body,
    },
    Create {
        after: Body,
    },
    Update {
        before: Body,
        after: Body,
    },
    Replace {
        before: Body,
        after: Body,
    },
    Delete {
        before: Body,
    },
    /// The resource leaves the state, and stays in the cluster.
    Forget {
        before: Body,
    },
}

impl ResourceAction {
    /// What the tool last saw.
    pub(crate) fn before(&self) -> Option<&Body> {
        match self {
            Self::Keep { now } | Self::Lookup { now } => Some(now),
            Self::Update { before, .. }
            | Self::Replace { before, .. }
            | Self::Delete { before }
            | Self::Forget { before } => Some(before),
            Self::Create { .. } => None,
        }
    }

    /// What an apply writes.
    pub(crate) fn written(&self) -> Option<&Body> {
        match self {
            Self::Create { after } | Self::Update { after, .. } | Self::Replace { after, .. } => {
                Some(after)
            }
            _ => None,
        }
    }

    /// What an apply deletes, if only to create it again.
    pub(crate) fn destroyed(&self) -> Option<&Body> {
        match self {
            Self::Replace { before, .. } | Self::Delete { before } => Some(before),
            _ => None,
        }
    }

    /// What the source wants to exist.
    pub(crate) fn wanted(&self) -> Option<&Body> {
        match self {
            Self::Keep { now } => Some(now),
            _ => self.written(),
        }
    }

    pub(crate) fn latest(&self) -> &Body {
        match self {
            Self::Keep { now } | Self::Lookup { now } => now,
            Self::Create { after } | Self::Update { after, .. } | Self::Replace { after, .. } => {
                after
            }
            Self::Delete { before } | Self::Forget { before } => before,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Body {
    Cluster {
        mode: Option<Mode>,
        creator_is_admin: bool,
        /// Only in a plan, for the `where` of a policy.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tags: Option<Tags>,
    },
    AwsAuth(Writer),
    Entry(Entry),
    Policy {
        principal: Principal,
        policy: AccessPolicy,
    },
    /// A managed node group or a Fargate profile, named for the entry type that EKS gives it.
    Nodes {
        name: String,
        role: Option<Principal>,
        entry_type: EntryType,
    },
    /// The entry that eksctl makes for the role of nodes that it creates.
    NodeEntry {
        entry_type: EntryType,
        /// The name of the role, in which `*` stands for any text.
        role_name: String,
    },
    /// A resource whose `field` is known only after apply, or is a placeholder.
    Unknown {
        side: Side,
        field: String,
        principal: Option<Principal>,
        /// What it gives, if only its principal is unknown.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        grant: Option<Grant>,
    },
}

/// One of the three things that decide who has access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Side {
    Mode,
    AwsAuth,
    Entries,
}

impl Body {
    pub(super) fn unknown(side: Side, field: &str, principal: Option<Principal>) -> Self {
        Self::Unknown { side, field: field.to_owned(), principal, grant: None }
    }

    /// In place of `bodies`, one unknown for each side that they declare.
    pub(super) fn all_unknown(bodies: &[Self], field: &str) -> Vec<Self> {
        let sides: BTreeSet<_> = bodies.iter().filter_map(Self::side).collect();
        sides.into_iter().map(|side| Self::unknown(side, field, None)).collect()
    }

    pub(crate) fn side(&self) -> Option<Side> {
        match self {
            Self::Cluster { .. } => Some(Side::Mode),
            Self::AwsAuth(_) => Some(Side::AwsAuth),
            Self::Entry(_) | Self::Policy { .. } => Some(Side::Entries),
            Self::Nodes { .. } | Self::NodeEntry { .. } => None,
            Self::Unknown { side, .. } => Some(*side),
        }
    }

    /// The principal of an entry or a policy.
    pub(crate) fn principal(&self) -> Option<&Principal> {
        match self {
            Self::Entry(Entry { principal, .. }) | Self::Policy { principal, .. } => {
                Some(principal)
            }
            Self::Unknown { principal, .. } => principal.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn mode(&self) -> Option<Mode> {
        if let Self::Cluster { mode, .. } = self { *mode } else { None }
    }

    pub(crate) fn tags(&self) -> Option<&Tags> {
        if let Self::Cluster { tags, .. } = self { tags.as_ref() } else { None }
    }

    pub(crate) fn writer(&self) -> Option<&Writer> {
        if let Self::AwsAuth(writer) = self { Some(writer) } else { None }
    }

    /// The names of the values that are missing, if any are.
    pub(crate) fn unknown_fields(&self) -> Option<String> {
        match self {
            Self::Unknown { field, .. } => Some(field.clone()),
            Self::AwsAuth(writer) => {
                let keys = writer.data.iter().filter(|(_, text)| text.is_none());
                let keys: Vec<_> = keys.map(|(key, _)| key.as_str()).collect();
                (!keys.is_empty()).then(|| keys.join(", "))
            }
            _ => None,
        }
    }
}

/// A resource that writes aws-auth.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Writer {
    #[serde(rename = "reach")]
    pub scope: WriteScope,
    /// Only the three keys that the authenticator reads. `None` is a value that is not known.
    pub data: BTreeMap<String, Option<String>>,
    /// It takes a key from another writer, where the default is to fail.
    pub forces: bool,
    /// The provider has seen the live object differ from `data`, and does not say how.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drifted: bool,
}

/// How much of the ConfigMap a writer controls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum WriteScope {
    /// The object and all its keys: `kubernetes_config_map`.
    Everything,
    /// The object and the keys that it lists: a manifest.
    Object,
    /// The keys that it lists: `kubernetes_config_map_v1_data`.
    Keys,
    /// The keys that it lists, and destroying it changes nothing: a `local_file` that a provisioner
    /// applies, or a `kubectl_manifest` with `apply_only`.
    File,
    /// The rows that it lists: eksctl and Cluster API.
    Rows,
}

impl Writer {
    /// A writer of which not even the keys are known.
    pub(super) fn unknown(scope: WriteScope, forces: bool) -> Self {
        let data = DataKey::ALL.map(|key| (key.to_string(), None)).into();
        Self { scope, data, forces, drifted: false }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub principal: Principal,
    #[serde(rename = "type")]
    pub kind: EntryType,
    /// `None` leaves it to EKS.
    pub username: Option<String>,
    pub groups: BTreeSet<String>,
    /// The attributes that the code omits. A plan shows their live values as if they were wanted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub omitted: BTreeSet<String>,
}

impl Entry {
    pub(super) const GROUPS: &str = "kubernetes_groups";
    pub(super) const USERNAME: &str = "user_name";

    /// With the username that EKS chooses, and no groups.
    pub(crate) fn new(principal: Principal, kind: EntryType) -> Self {
        Self { principal, kind, username: None, groups: BTreeSet::new(), omitted: BTreeSet::new() }
    }

    /// What the code asks for, as opposed to what an apply would leave in place.
    pub(super) fn as_coded(&self) -> Self {
        let mut entry = self.clone();
        if self.omitted.contains(Self::GROUPS) {
            entry.groups.clear();
        }
        if self.omitted.contains(Self::USERNAME) {
            entry.username = Some(self.principal.default_username());
        }
        entry
    }

    /// Policies aside. EKS chooses the username and groups of every type but `STANDARD`.
    pub(crate) fn matches(&self, live: &Grant) -> bool {
        live.entry_type.as_ref() == Some(&self.kind)
            && (self.kind != EntryType::Standard
                || (self.groups == live.groups
                    && self
                        .username
                        .as_ref()
                        .is_none_or(|name| is_same_username(name, &live.username))))
    }

    pub(crate) fn grant(&self) -> Grant {
        Grant {
            entry_type: Some(self.kind.clone()),
            username: self.username.clone().unwrap_or_else(|| self.principal.default_username()),
            groups: self.groups.clone(),
            policies: BTreeSet::new(),
        }
    }
}

/// EKS's default username is an ARN, which the code may spell in another case.
fn is_same_username(a: &str, b: &str) -> bool {
    a == b || (a.starts_with("arn:") && a.eq_ignore_ascii_case(b))
}
