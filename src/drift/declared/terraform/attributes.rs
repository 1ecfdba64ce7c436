//! Reads what the attributes of each Terraform resource type say about access.

use std::collections::BTreeSet;

use serde_json::Value;

use super::raw::{Raw, Values};
use crate::access::Limit;
use crate::drift::declared::error::FileError;
use crate::drift::declared::fields::{strings, text};
use crate::drift::declared::{Body, ClusterHint, Entry, Side, WriteScope, Writer, kubernetes};
use crate::model::{AccessPolicy, EntryType, PolicyScope, Principal, Tags};
use crate::parse::aws_auth::DataKey;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Cluster,
    Lookup,
    Entry,
    Policy,
    NodeGroup,
    FargateProfile,
    ConfigMap(WriteScope),
    Manifest,
    /// The resource holds a manifest as text, in the attribute with this name.
    Text(&'static str),
}

impl Kind {
    pub(super) fn of(mode: &str, type_name: &str) -> Option<Self> {
        Some(match (mode == "data", type_name) {
            (true, "aws_eks_cluster" | "aws_eks_cluster_auth") => Self::Lookup,
            (true, _) => return None,
            (_, "aws_eks_cluster") => Self::Cluster,
            (_, "aws_eks_access_entry") => Self::Entry,
            (_, "aws_eks_access_policy_association") => Self::Policy,
            (_, "aws_eks_node_group") => Self::NodeGroup,
            (_, "aws_eks_fargate_profile") => Self::FargateProfile,
            (_, "kubernetes_config_map" | "kubernetes_config_map_v1") => {
                Self::ConfigMap(WriteScope::Everything)
            }
            (_, "kubernetes_config_map_v1_data") => Self::ConfigMap(WriteScope::Keys),
            (_, "kubernetes_manifest") => Self::Manifest,
            (_, "kubectl_manifest") => Self::Text("yaml_body"),
            (_, "k8s_manifest" | "local_file") => Self::Text("content"),
            _ => return None,
        })
    }

    /// Whether the resource may refer to a cluster or a role that the plan creates.
    pub(super) fn may_refer(self) -> bool {
        matches!(self, Self::Entry | Self::Policy | Self::NodeGroup | Self::FargateProfile)
    }
}

pub(super) struct Attributes {
    kind: Kind,
    values: Values,
    /// Whether to take the object for aws-auth if its name is unknown.
    presumed: bool,
    /// See [`Entry::omitted`].
    omitted: BTreeSet<String>,
}

type Read = Result<Option<(ClusterHint, Body)>, FileError>;

impl Attributes {
    pub(super) fn new(kind: Kind, values: Values) -> Self {
        Self { kind, values, presumed: false, omitted: BTreeSet::new() }
    }

    pub(super) fn known(kind: Kind, values: Raw<'_>) -> Result<Self, FileError> {
        Self::planned(kind, values, None)
    }

    pub(super) fn planned(
        kind: Kind,
        values: Raw<'_>,
        unknown: Raw<'_>,
    ) -> Result<Self, FileError> {
        let is_object = matches!(kind, Kind::ConfigMap(_) | Kind::Manifest | Kind::Text(_));
        let has_unknown = Values::parse(None, unknown)?.is_partly_unknown("");
        // Most Kubernetes objects in a state are not aws-auth, and some are huge.
        let values =
            values.filter(|raw| !is_object || has_unknown || raw.get().contains("aws-auth"));
        Ok(Self::new(kind, Values::parse(values, unknown)?))
    }

    /// On creation, a provider also marks as unknown the attributes that it will fill in with a
    /// default. These attributes count as unset.
    pub(super) fn defaulting(mut self, fields: &BTreeSet<&str>) -> Self {
        for pointer in fields.iter().map(|field| format!("/{field}")) {
            if self.is_unknown(&pointer) {
                self.values.fill(&pointer, Value::Null);
            }
        }
        self
    }

    pub(super) fn presumed_aws_auth(self, presumed: bool) -> Self {
        Self { presumed, ..self }
    }

    pub(super) fn omitting(self, omitted: BTreeSet<String>) -> Self {
        Self { omitted, ..self }
    }

    /// Reads what the configuration asks for.
    pub(super) fn wanted(&self) -> Read {
        self.read("manifest")
    }

    /// Reads what the provider last saw in the cluster.
    pub(super) fn seen(&self) -> Read {
        self.read(if self.values.known["object"].is_null() { "manifest" } else { "object" })
    }

    fn read(&self, manifest: &str) -> Read {
        if self.values.known.is_null() && !self.is_unknown("") {
            return Ok(None);
        }
        let (name, body) = match self.kind {
            Kind::Cluster | Kind::Lookup => ("name", self.cluster()),
            Kind::Entry | Kind::Policy => ("cluster_name", self.access()?),
            Kind::NodeGroup | Kind::FargateProfile => ("cluster_name", self.nodes()),
            Kind::ConfigMap(scope) => return Ok(self.config_map(scope).map(without_cluster)),
            Kind::Manifest => return Ok(self.manifest(manifest).map(without_cluster)),
            Kind::Text(field) => return Ok(self.text_manifest(field).map(without_cluster)),
        };
        let arn = text(&self.values.known["arn"])
            .or_else(|| text(&self.values.known["access_entry_arn"]));
        let name = text(&self.values.known[name]);
        let region = text(&self.values.known["region"]);
        Ok(Some((ClusterHint::new(name, region, arn.as_deref()), body)))
    }

    fn is_unknown(&self, pointer: &str) -> bool {
        self.values.is_unknown(pointer)
    }

    fn cluster(&self) -> Body {
        let config = &self.values.known["access_config"][0];
        let mode = config["authentication_mode"].as_str().and_then(|mode| mode.parse().ok());
        if self.kind == Kind::Cluster && self.is_unknown("/access_config/0/authentication_mode") {
            return Body::unknown(Side::Mode, "authentication_mode", None);
        }
        let creator_is_admin = config["bootstrap_cluster_creator_admin_permissions"] != false;
        Body::Cluster { mode, creator_is_admin, tags: self.tags() }
    }

    /// Reads `tags` and also `tags_all`, which adds the provider's default tags.
    fn tags(&self) -> Option<Tags> {
        let has_more =
            self.values.is_partly_unknown("/tags") || self.values.is_partly_unknown("/tags_all");
        let maps: Vec<_> =
            ["tags", "tags_all"].iter().filter_map(|field| self.values.known.get(field)).collect();
        let pairs = maps.iter().filter_map(|map| map.as_object()).flatten();
        let known =
            pairs.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
        (has_more || !maps.is_empty()).then(|| Tags { known: known.collect(), has_more })
    }

    fn principal(&self, field: &str) -> Option<Principal> {
        self.values.known[field].as_str()?.parse().ok()
    }

    fn access(&self) -> Result<Body, FileError> {
        if let Some(principal) = self.principal("principal_arn") {
            return self.access_of(principal);
        }
        Ok(match text(&self.values.known["principal_arn"]) {
            Some(arn) => Body::Refused { arn, principal: None },
            None => Body::unknown(Side::Entries, "principal_arn", None),
        })
    }

    fn access_of(&self, principal: Principal) -> Result<Body, FileError> {
        let fields = ["type", "kubernetes_groups", "user_name", "policy_arn", "access_scope"];
        let is_missing = |field: &&str| self.values.is_partly_unknown(&format!("/{field}"));
        if let Some(field) = fields.into_iter().find(is_missing) {
            return Ok(Body::unknown(Side::Entries, field, Some(principal)));
        }
        if self.kind == Kind::Entry {
            return Ok(Body::Entry(Entry {
                principal,
                kind: text(&self.values.known["type"]).map_or(EntryType::Standard, Into::into),
                username: text(&self.values.known["user_name"]),
                groups: strings(&self.values.known, "kubernetes_groups")?,
                omitted: self.omitted.clone(),
            }));
        }
        let scope = &self.values.known["access_scope"][0];
        let (Some(arn), Some(scope_type)) =
            (text(&self.values.known["policy_arn"]), text(&scope["type"]))
        else {
            return Err(FileError::Malformed("an aws_eks_access_policy_association"));
        };
        if Limit::of_policy_arn(&arn).is_some() {
            return Ok(Body::Refused { arn, principal: Some(principal) });
        }
        let scope = match scope_type.as_str() {
            "cluster" => PolicyScope::Cluster,
            _ => PolicyScope::Namespaces(strings(scope, "namespaces")?),
        };
        Ok(Body::Policy { principal, policy: AccessPolicy::from_arn(&arn, scope) })
    }

    fn nodes(&self) -> Body {
        let ami = self.values.known["ami_type"].as_str().unwrap_or_default();
        let (name, role, entry_type) = match self.kind {
            Kind::FargateProfile => {
                ("fargate_profile_name", "pod_execution_role_arn", EntryType::FargateLinux)
            }
            _ if ami.starts_with("WINDOWS") => {
                ("node_group_name", "node_role_arn", EntryType::Ec2Windows)
            }
            _ => ("node_group_name", "node_role_arn", EntryType::Ec2Linux),
        };
        let name = text(&self.values.known[name]).unwrap_or_else(|| "(not yet named)".to_owned());
        Body::Nodes { name, role: self.principal(role), entry_type }
    }

    fn config_map(&self, scope: WriteScope) -> Option<Writer> {
        self.writer("/metadata/0", "/data", scope, self.values.known["force"] == true)
    }

    fn manifest(&self, field: &str) -> Option<Writer> {
        // Raw state wraps a value of dynamic type together with that type.
        let is_wrapped = self.values.known[field].get("type").is_some_and(Value::is_array);
        let root = format!("/{field}{}", if is_wrapped { "/value" } else { "" });
        let kind = self.values.known.pointer(&format!("{root}/kind")).and_then(Value::as_str);
        let forces = self.values.known["field_manager"][0]["force_conflicts"] == true;
        self.writer(
            &format!("{root}/metadata"),
            &format!("{root}/data"),
            WriteScope::Object,
            forces,
        )
        .filter(|_| kind.is_none_or(|kind| kind == "ConfigMap"))
    }

    /// `metadata` and `data` are JSON pointers.
    fn writer(
        &self,
        metadata: &str,
        data: &str,
        scope: WriteScope,
        forces: bool,
    ) -> Option<Writer> {
        let at = |pointer: &str| self.values.known.pointer(pointer).unwrap_or(&Value::Null);
        let name = format!("{metadata}/name");
        let namespace = format!("{metadata}/namespace");
        let maps_roles = || self.presumed || at(data).get(DataKey::Roles.as_str()).is_some();
        let is_aws_auth = (at(&name) == "aws-auth" || (self.is_unknown(&name) && maps_roles()))
            && (at(&namespace) == "kube-system" || self.is_unknown(&namespace));
        let text = |key: &DataKey| match &at(data)[key.as_str()] {
            _ if self.is_unknown(&format!("{data}/{key}")) => Some((key.to_string(), None)),
            text => Some((key.to_string(), Some(text.as_str()?.to_owned()))),
        };
        let data = DataKey::ALL.iter().filter_map(text).collect();
        is_aws_auth.then_some(Writer { scope, data, forces, drifted: false })
    }

    fn text_manifest(&self, field: &str) -> Option<Writer> {
        let is_file = self.values.known.get("filename").is_some();
        let is_kept = is_file || self.values.known["apply_only"] == true;
        let scope = if is_kept { WriteScope::File } else { WriteScope::Object };
        if self.is_unknown(&format!("/{field}")) {
            return self.presumed.then(|| Writer::unknown(scope, true));
        }
        let body = self.values.known[field].as_str().filter(|body| body.contains("aws-auth"))?;
        if text(&self.values.known["override_namespace"])
            .is_some_and(|other| other != "kube-system")
        {
            return None;
        }
        let Ok(manifests) = kubernetes::manifests(body) else {
            return (!is_file).then(|| Writer::unknown(scope, true));
        };
        // The kubectl providers do not store the live object. They keep either hashes of the
        // written and the live object, or a summary of the drift.
        let [written, live] = ["yaml_incluster", "live_manifest_incluster"]
            .map(|field| text(&self.values.known[field]));
        let drifted = written.zip(live).is_some_and(|(written, live)| written != live)
            || text(&self.values.known["drift"]).is_some();
        Some(Writer { drifted, ..kubernetes::writer(manifests.last()?, scope) })
    }
}

fn without_cluster(writer: Writer) -> (ClusterHint, Body) {
    (ClusterHint::default(), Body::AwsAuth(writer))
}
