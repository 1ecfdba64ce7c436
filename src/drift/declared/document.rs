//! Holds the resources of one file that concern access, and nothing else from that file.
//!
//! `extract` stores these types as they are: add optional fields, and never rename one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ClusterHint, Dependency, Unsupported};
use crate::access::Grant;
use crate::model::{AccessPolicy, EntryType, Mode, Principal, Tags, Version, Versioned};
use crate::parse::aws_auth::DataKey;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Document {
    pub schema_version: Version<{ Document::VERSION }>,
    pub extracted_from: Origin,
    /// The file's path or URL.
    #[serde(skip)]
    pub name: String,
    /// The cluster given to `extract --cluster`. It has the same effect as `CLUSTER=PATH`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub resources: Vec<Resource>,
    /// Only a plan has dependencies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
    /// Whether `dependencies` covers RBAC, trust policies and identity policies. An extract from
    /// before 0.2.0 does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_all_dependencies: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<Unsupported>,
}

impl Versioned for Document {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Origin {
    /// A Terraform state or a Pulumi stack. All versions of one state share a lineage. The output
    /// of `show -json` has neither field.
    State { lineage: Option<String>, serial: Option<u64> },
    /// A Terraform plan. An errored plan lacks some of its changes.
    Plan { made_at: Option<Timestamp>, errored: bool },
    /// Kubernetes manifests, eksctl configuration and CloudFormation templates.
    Manifests,
}

impl Document {
    /// Whether the document declares no access. A failed plan is never empty, because it may have
    /// stopped before it reached those resources.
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
    /// The module's address, which is empty for the root module.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    pub cluster: ClusterHint,
    /// Whether the resource is replaced with `create_before_destroy`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates_first: bool,
    /// If this is true, the partition `aws` and the account `000000000000` in the resource's ARNs
    /// stand for those of its cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_cluster_account: bool,
    /// What a plan's apply will write, if that takes following references to planned resources.
    /// Only `check-plan` uses it, because a generated name in it is a stand-in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Body>,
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
            predicted: None,
            change,
        }
    }

    pub(super) fn kept(address: String, cluster: ClusterHint, now: Body) -> Self {
        Self::new(address, cluster, ResourceAction::Keep { now })
    }

    pub(super) fn is_lookup(&self) -> bool {
        matches!(self.change, ResourceAction::Lookup { .. })
    }

    /// Whether the resource declares no access, and only helps to interpret other resources.
    pub(crate) fn is_context(&self) -> bool {
        self.is_lookup() || matches!(self.change.latest(), Body::Nodes { .. })
    }
}

/// What an apply does to a resource. Files other than plans hold only `Keep` and `Lookup`.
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
    /// Returns the resource as the tool last saw it.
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

    /// Returns what an apply creates or updates.
    pub(crate) fn written(&self) -> Option<&Body> {
        match self {
            Self::Create { after } | Self::Update { after, .. } | Self::Replace { after, .. } => {
                Some(after)
            }
            _ => None,
        }
    }

    /// Returns what an apply deletes, even if the apply then creates it again.
    pub(crate) fn destroyed(&self) -> Option<&Body> {
        match self {
            Self::Replace { before, .. } | Self::Delete { before } => Some(before),
            _ => None,
        }
    }

    /// Returns what the code says should exist.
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

/// What a resource says about access.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Body {
    Cluster {
        mode: Option<Mode>,
        creator_is_admin: bool,
        /// Tags are kept only in a plan, where `check-plan` matches them against a policy's
        /// `where`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tags: Option<Tags>,
    },
    AwsAuth(Writer),
    Entry(Entry),
    Policy {
        principal: Principal,
        policy: AccessPolicy,
    },
    /// A managed node group or a Fargate profile. `entry_type` is the type of the access entry that
    /// EKS creates for its role.
    Nodes {
        name: String,
        role: Option<Principal>,
        entry_type: EntryType,
    },
    /// The access entry that eksctl creates for the role of its nodes.
    NodeEntry {
        entry_type: EntryType,
        /// The name of the role, in which `*` stands for any text.
        role_name: String,
    },
    /// An entry or policy association with an ARN that EKS refuses.
    Refused {
        arn: String,
        principal: Option<Principal>,
    },
    /// A resource whose `field` is known only after apply, or is a placeholder.
    Unknown {
        side: Side,
        field: String,
        principal: Option<Principal>,
        /// The access that the resource gives, if only its principal is unknown.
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

    /// Returns one unknown body for each side that `bodies` declare, to use in their place.
    pub(super) fn all_unknown(bodies: &[Self], field: &str) -> Vec<Self> {
        let sides: BTreeSet<_> = bodies.iter().filter_map(Self::side).collect();
        sides.into_iter().map(|side| Self::unknown(side, field, None)).collect()
    }

    pub(crate) fn side(&self) -> Option<Side> {
        match self {
            Self::Cluster { .. } => Some(Side::Mode),
            Self::AwsAuth(_) => Some(Side::AwsAuth),
            Self::Entry(_) | Self::Policy { .. } | Self::Refused { .. } => Some(Side::Entries),
            Self::Nodes { .. } | Self::NodeEntry { .. } => None,
            Self::Unknown { side, .. } => Some(*side),
        }
    }

    /// Returns the principal of an access entry or a policy association.
    pub(crate) fn principal(&self) -> Option<&Principal> {
        match self {
            Self::Entry(Entry { principal, .. }) | Self::Policy { principal, .. } => {
                Some(principal)
            }
            Self::Unknown { principal, .. } | Self::Refused { principal, .. } => principal.as_ref(),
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

    /// Lists the fields whose values are unknown, if there are any.
    pub(crate) fn unknown_fields(&self) -> Option<String> {
        match self {
            Self::Unknown { field, .. } => Some(field.clone()),
            Self::AwsAuth(writer) => {
                let keys = writer.data.iter().filter(|(_, text)| text.is_none());
                let keys = keys.map(|(key, _)| key).join(", ");
                (!keys.is_empty()).then_some(keys)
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
    /// Holds only the three keys that the authenticator reads. A value is `None` if it is unknown.
    pub data: BTreeMap<String, Option<String>>,
    /// Whether the resource takes a key over from another field manager. By default, the apply
    /// fails instead.
    pub forces: bool,
    /// Whether the provider has seen the live object differ from `data`. The provider does not say
    /// how.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drifted: bool,
}

/// How much of the ConfigMap a writer controls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum WriteScope {
    /// The writer owns the object and all its keys, as `kubernetes_config_map` does.
    Everything,
    /// The writer owns the object and the keys that it lists, as a manifest does.
    Object,
    /// The writer owns only the keys that it lists, as `kubernetes_config_map_v1_data` does.
    Keys,
    /// The writer sets the keys that it lists, but destroying the writer changes nothing. Examples
    /// are a `local_file` that a provisioner applies, and a `kubectl_manifest` with `apply_only`.
    File,
    /// The writer owns only the rows that it lists, as eksctl and Cluster API do.
    Rows,
}

impl Writer {
    /// Returns a writer whose data is wholly unknown, so that it may write any key.
    pub(super) fn unknown(scope: WriteScope, forces: bool) -> Self {
        let data = DataKey::ALL.map(|key| (key.to_string(), None)).into();
        Self { scope, data, forces, drifted: false }
    }
}

/// A declared access entry, without its policies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub principal: Principal,
    #[serde(rename = "type")]
    pub kind: EntryType,
    /// If this is `None`, EKS chooses the username.
    pub username: Option<String>,
    pub groups: BTreeSet<String>,
    /// The attributes that the code omits. A plan shows their live values as if they were wanted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub omitted: BTreeSet<String>,
}

impl Entry {
    pub(super) const GROUPS: &str = "kubernetes_groups";
    pub(super) const USERNAME: &str = "user_name";

    /// Returns an entry with no groups, whose username EKS chooses.
    pub(crate) fn new(principal: Principal, kind: EntryType) -> Self {
        Self { principal, kind, username: None, groups: BTreeSet::new(), omitted: BTreeSet::new() }
    }

    /// Returns the entry that the code asks for. An apply would instead keep the live values of the
    /// omitted attributes.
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

    /// Whether the live grant agrees with this entry, ignoring policies. EKS chooses the username
    /// and groups of every type but `STANDARD`, so for those only the type is compared.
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
