//! Converts a cluster from the shared builders to what a scan would have read of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::builders::{AwsAuth, Cluster, Entry, VERSION, rbac};
use super::output::{items, text};
use super::suite::NOW;
use super::terraform::{self, Resource};
use crate::drift::declared::{self, Declared, Document, Sources};
use crate::model::{
    self, AccessEntry, AccessPolicy, Binding, Cause, ClusterArn, ClusterDetails, ConfigMap,
    EntryType, FargateProfile, Network, NodeGroup, OidcProvider, PodIdentity, PolicyScope,
    Principal, Probe, Rbac, RbacSubject, Reading, RoleRef, ServiceAccounts, Source, Unread,
};

/// The issuer of a cluster's service account tokens, unless a test sets another.
pub(crate) const ISSUER: &str = "oidc.eks.us-east-1.amazonaws.com/id/0A1B";

pub(crate) fn principal(arn: &str) -> Principal {
    arn.parse().unwrap()
}

/// The reason for every source that a test leaves unread.
pub(crate) fn denied() -> Unread {
    Unread::new(Cause::Denied, "the call was denied", "Allow the call.")
}

impl Cluster {
    pub(crate) fn arn(&self) -> ClusterArn {
        self.id.arn().parse().unwrap()
    }

    /// Returns the cluster as a scan reads it at [`NOW`].
    pub(crate) fn build(&self) -> model::Cluster {
        self.build_at(NOW)
    }

    pub(crate) fn build_at(&self, at: Timestamp) -> model::Cluster {
        let conditions = &self.conditions;
        if conditions.unread.contains(&Source::Cluster) {
            return model::Cluster::unread(self.arn(), &denied());
        }
        let entries = self.entries.values().map(Entry::build).collect();
        let capability_roles = self.capabilities.values().map(|role| principal(role)).collect();
        let providers = self.oidc_providers.values().map(oidc_provider).collect();
        let associations = self.pod_identities.values().map(pod_identity).collect();
        let mut cluster = model::Cluster {
            arn: self.arn(),
            details: Reading::Read { at, value: self.build_details() },
            entries: self.read(Source::AccessEntries, at, Some(entries)),
            aws_auth: self.read(Source::AwsAuth, at, self.aws_auth.as_ref().map(AwsAuth::build)),
            node_groups: self.read(Source::NodeGroups, at, Some(self.build_node_groups())),
            fargate_profiles: self.read(Source::FargateProfiles, at, Some(self.build_profiles())),
            capability_roles: self.read(Source::Capabilities, at, Some(capability_roles)),
            rbac: self.read(Source::Rbac, at, Some(self.build_rbac())),
            oidc_providers: self.read(Source::OidcProviders, at, Some(providers)),
            pod_identities: Some(self.read(Source::PodIdentities, at, Some(associations))),
            sign_ins: (conditions.sign_ins.clone())
                .map(|log| self.read(Source::SignIns, log.to, Some(log))),
            read_until: BTreeMap::new(),
            merged_from: None,
            probe: Probe { sign_in: conditions.sign_in.clone(), ..Probe::default() },
        };
        if !self.mode.uses_entries() {
            cluster.entries = Reading::Absent { at };
            cluster.capability_roles = Reading::Absent { at };
        }
        cluster
    }

    fn read<T>(&self, source: Source, at: Timestamp, value: Option<T>) -> Reading<T> {
        match value {
            _ if self.conditions.unread.contains(&source) => Reading::Unread(denied()),
            Some(value) => Reading::Read { at, value },
            None => Reading::Absent { at },
        }
    }

    fn build_details(&self) -> ClusterDetails {
        for member in self.description.as_object().unwrap().keys() {
            let is_converted =
                ["tags", "computeConfig", "version", "identity"].contains(&member.as_str());
            assert!(is_converted, "the unit tests cannot describe a cluster's {member} yet");
        }
        let compute = &self.description["computeConfig"];
        let issuer = self.description["identity"]["oidc"]["issuer"].as_str().unwrap_or(ISSUER);
        ClusterDetails {
            mode: self.mode,
            status: "ACTIVE".to_owned(),
            version: Some(self.description["version"].as_str().unwrap_or(VERSION).to_owned()),
            created_at: Some(self.created),
            tags: Option::deserialize(&self.description["tags"]).unwrap().unwrap_or_default(),
            endpoint: Some(format!("https://{}.example", self.id.name)),
            server_identity: None,
            network: Network {
                public_access: true,
                private_access: false,
                public_access_cidrs: vec!["0.0.0.0/0".to_owned()],
                vpc: Some("vpc-0fake".to_owned()),
                cluster_security_group: Some("sg-0cluster".to_owned()),
                additional_security_groups: vec!["sg-0additional".to_owned()],
            },
            audit_logging: self.audit_log.is_some(),
            authenticator_logging: false,
            oidc_issuer: Some(issuer.trim_start_matches("https://").to_owned()),
            cluster_role: Some(principal(&self.id.role("EksCluster"))),
            auto_mode: compute["enabled"] == true,
            auto_mode_node_role: compute["nodeRoleArn"].as_str().map(principal),
        }
    }

    fn build_node_groups(&self) -> Vec<NodeGroup> {
        let groups = self.node_groups.iter().map(|(name, group)| NodeGroup {
            name: name.clone(),
            role: principal(&group.role),
            status: group.status.to_owned(),
            created_at: Some(group.created.unwrap_or(self.created)),
            ami_type: Some(group.ami_type.to_owned()),
            health_issues: (group.issues.iter())
                .map(|(code, message)| format!("{code}: {message}"))
                .collect(),
        });
        groups.collect()
    }

    fn build_profiles(&self) -> Vec<FargateProfile> {
        let issue = self.fargate_issue.map(|code| format!("{code}: Unhealthy."));
        let profiles = self.fargate_profiles.iter().map(|(name, role)| FargateProfile {
            name: name.clone(),
            role: principal(role),
            status: "ACTIVE".to_owned(),
            created_at: Some(self.created),
            health_issues: Vec::from_iter(issue.clone()),
        });
        profiles.collect()
    }

    fn build_rbac(&self) -> Rbac {
        let lacks_service_accounts = self.conditions.lacks_service_accounts;
        let (mut bindings, roles): (Vec<_>, Vec<_>) = (rbac::DEFAULTS.iter().chain(&self.rbac))
            .partition(|object| object["roleRef"].is_object());
        if lacks_service_accounts {
            bindings.retain(|object| object["subjects"][0]["kind"] != "ServiceAccount");
        }
        let mut bindings: Vec<_> =
            bindings.into_iter().map(|object| Arc::new(binding(object, &roles))).collect();
        bindings.sort_by_key(|binding| (binding.namespace.clone(), binding.name.clone()));
        let of_roles = roles.iter().filter_map(|role| role["metadata"]["namespace"].as_str());
        let other_namespaces = of_roles.map(str::to_owned).collect();
        let service_accounts =
            if lacks_service_accounts { ServiceAccounts::Unread } else { ServiceAccounts::All };
        let runs_karpenter =
            (!lacks_service_accounts).then(|| bindings.iter().any(|it| it.is_for_karpenter()));
        Rbac { bindings, service_accounts, other_namespaces, runs_karpenter }
    }
}

fn oidc_provider(provider: &Value) -> OidcProvider {
    let optional =
        |member: &str| provider[member].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let required_claims = Option::deserialize(&provider["requiredClaims"]).unwrap();
    OidcProvider {
        name: text(&provider["identityProviderConfigName"]).to_owned(),
        issuer_url: text(&provider["issuerUrl"]).to_owned(),
        client_id: text(&provider["clientId"]).to_owned(),
        username_claim: optional("usernameClaim"),
        username_prefix: optional("usernamePrefix"),
        groups_claim: optional("groupsClaim"),
        groups_prefix: optional("groupsPrefix"),
        required_claims: required_claims.unwrap_or_default(),
        status: text(&provider["status"]).to_owned(),
    }
}

fn pod_identity(association: &Value) -> PodIdentity {
    PodIdentity {
        namespace: text(&association["namespace"]).to_owned(),
        service_account: text(&association["serviceAccount"]).to_owned(),
        role: principal(text(&association["roleArn"])),
        target_role: association["targetRoleArn"].as_str().map(principal),
        has_session_tags: association["disableSessionTags"] != true,
    }
}

/// If several roles have the name that the binding refers to, the last one counts.
fn binding(object: &Value, roles: &[&Value]) -> Binding {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str();
    let role_name = text(&object["roleRef"]["name"]);
    let (role, role_namespace) = match text(&object["roleRef"]["kind"]) {
        "Role" => (RoleRef::Role(role_name.to_owned()), namespace),
        _ => (RoleRef::ClusterRole(role_name.to_owned()), None),
    };
    let bound = roles.iter().rfind(|role| {
        let metadata = &role["metadata"];
        metadata["name"] == role_name && metadata["namespace"].as_str() == role_namespace
    });
    Binding {
        name: text(&metadata["name"]).to_owned(),
        namespace: namespace.map(str::to_owned),
        subjects: items(&object["subjects"]).iter().map(subject).collect(),
        role,
        rules: bound.map_or_else(Vec::new, |role| Vec::deserialize(&role["rules"]).unwrap()),
    }
}

fn subject(subject: &Value) -> RbacSubject {
    let name = text(&subject["name"]);
    match text(&subject["kind"]) {
        "User" => RbacSubject::User(name.to_owned()),
        "Group" => RbacSubject::Group(name.to_owned()),
        _ => RbacSubject::User(format!(
            "system:serviceaccount:{}:{name}",
            text(&subject["namespace"])
        )),
    }
}

impl AwsAuth {
    pub(super) fn build(&self) -> ConfigMap {
        ConfigMap::from_object(&self.manifest())
    }
}

impl Entry {
    pub(super) fn build(&self) -> AccessEntry {
        let policies = self.policies.iter().map(|(name, namespaces)| AccessPolicy {
            name: name.clone(),
            scope: if namespaces.is_empty() {
                PolicyScope::Cluster
            } else {
                PolicyScope::Namespaces(namespaces.iter().cloned().collect())
            },
        });
        AccessEntry {
            principal: principal(&self.arn),
            entry_type: EntryType::from(self.kind.clone()),
            username: self.effective_username(),
            groups: self.groups.clone(),
            policies: policies.collect(),
            created_at: Some(self.created),
        }
    }
}

/// Returns what a Terraform state with these resources declares for the fleet's only cluster.
pub(crate) fn declaring(resources: &[Resource], fleet: &model::Snapshot) -> Declared {
    let code = terraform::state(resources).to_string();
    let cluster = fleet.clusters[0].arn.to_string();
    let documents =
        vec![(Some(cluster), Document::parse("main.tfstate", code.as_bytes()).unwrap())];
    let bound = declared::bind(&Sources { documents, ..Sources::default() }, &fleet.outline(), []);
    bound.by_cluster.into_values().next().unwrap()
}
