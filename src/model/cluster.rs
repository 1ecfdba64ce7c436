//! Everything that was read of one cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AccessEntry, AccountId, Cause, ClusterArn, ConfigMap, Principal, Rbac, Reading, SignInLog,
    Source, Unread, is_default, word_enum,
};

word_enum! { "SCREAMING_SNAKE_CASE",
    /// A cluster's authentication mode, in the order of the one-way changes between them.
    pub(crate) enum Mode {
        ConfigMap,
        ApiAndConfigMap,
        Api,
    }
}

impl Mode {
    pub(crate) fn uses_aws_auth(self) -> bool {
        self != Self::Api
    }

    pub(crate) fn uses_entries(self) -> bool {
        self != Self::ConfigMap
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub arn: ClusterArn,
    pub details: Reading<ClusterDetails>,
    /// Absent in `CONFIG_MAP` mode.
    pub entries: Reading<Vec<AccessEntry>>,
    pub aws_auth: Reading<ConfigMap>,
    pub node_groups: Reading<Vec<NodeGroup>>,
    pub fargate_profiles: Reading<Vec<FargateProfile>>,
    /// The roles of managed ACK, kro and Argo CD, for which EKS makes entries by itself.
    pub capability_roles: Reading<Vec<Principal>>,
    pub rbac: Reading<Rbac>,
    /// `None` without `unused_after`, absent if the log is off, and a copy while the search is
    /// unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_ins: Option<Reading<SignInLog>>,
    /// When the calls for each source ended. A reading's own time is when they began.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub read_until: BTreeMap<Source, Timestamp>,
    /// In a merged snapshot, the start of the older scan that aws-auth comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_from: Option<Timestamp>,
    #[serde(default)]
    pub probe: Probe,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClusterDetails {
    pub mode: Mode,
    pub status: String,
    /// Tells a recreated cluster from the deleted one of the same name.
    pub created_at: Option<Timestamp>,
    pub tags: BTreeMap<String, String>,
    pub endpoint: Option<String>,
    /// For the watch pass, which does not describe clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_identity: Option<ServerIdentity>,
    pub network: Network,
    pub audit_logging: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub authenticator_logging: bool,
    /// Of its service accounts' tokens, without `https://`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oidc_issuer: Option<String>,
    pub cluster_role: Option<Principal>,
    /// Whether Auto Mode runs nodes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auto_mode: bool,
    /// The role of Auto Mode's built-in node pools, if any is on.
    pub auto_mode_node_role: Option<Principal>,
}

/// What it takes to verify a cluster's API server, and to sign a token for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ServerIdentity {
    /// Base64 of one or more PEM certificates.
    pub certificate_authority: String,
    pub token_audience: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Network {
    pub public_access: bool,
    pub private_access: bool,
    pub public_access_cidrs: Vec<String>,
    pub vpc: Option<String>,
    /// The group that EKS creates. Old clusters have none.
    pub cluster_security_group: Option<String>,
    pub additional_security_groups: Vec<String>,
}

impl Network {
    /// Whether the endpoint takes connections from any address. No list means EKS's default.
    pub(crate) fn is_open_to_all(&self) -> bool {
        let cidrs = &self.public_access_cidrs;
        self.public_access && (cidrs.is_empty() || cidrs.iter().any(|cidr| cidr == "0.0.0.0/0"))
    }

    /// The VPC whose relay can read the cluster, if it may need one.
    pub(crate) fn relay_vpc(&self) -> Option<&str> {
        self.vpc.as_deref().filter(|_| self.private_access && !self.is_open_to_all())
    }
}

/// Never taken from a tag, which would let whoever can tag a cluster collect the auditor's tokens.
pub(crate) fn relay_name(vpc: &str) -> String {
    format!("eks-access-auditor-relay-{vpc}")
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NodeGroup {
    pub name: String,
    pub role: Principal,
    pub status: String,
    pub created_at: Option<Timestamp>,
    pub ami_type: Option<String>,
    /// Each as `CODE: message`.
    pub health_issues: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FargateProfile {
    pub name: String,
    pub role: Principal,
    pub status: String,
    pub created_at: Option<Timestamp>,
    /// Each as `CODE: message`.
    pub health_issues: Vec<String>,
}

/// What the next scan needs to back off from an unreachable endpoint, and to resume a log search.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Probe {
    /// Scans in a row that could not reach the endpoint.
    pub failures: u32,
    /// The endpoint is not tried until then, unless `route` changes.
    pub retry_at: Option<Timestamp>,
    /// A digest of the cluster's network settings and of where the scan ran.
    pub route: Option<String>,
    /// Whether the last answer came through a relay.
    #[serde(skip_serializing_if = "is_default")]
    pub relayed: bool,
    /// The audit log holds no unseen write to aws-auth before this time.
    pub log_searched_to: Option<Timestamp>,
    /// A later time window with no write in it, while the search back to that time is unfinished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_clear: Option<(Timestamp, Timestamp)>,
    /// Why the audit log can never be searched as it is set up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_unread: Option<Unread>,
    /// How many seconds of a slow audit log one search can cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_window: Option<u32>,
    /// The time of the newest write to aws-auth that a search has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_last_write: Option<Timestamp>,
    /// `None` if this scan got no clear answer from the API server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignIn>,
}

/// The API server's answer to the auditor's request for aws-auth.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SignIn {
    pub caller: Principal,
    /// `None` if it was allowed.
    pub refusal: Option<Refusal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Refusal {
    #[strum(to_string = "401 Unauthorized")]
    Unauthorized,
    #[strum(to_string = "403 Forbidden")]
    Forbidden,
}

/// How well a source is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Freshness {
    Unread,
    Copy,
    Current,
}

impl Freshness {
    pub(crate) fn of<T>(reading: &Reading<T>) -> Self {
        match reading {
            Reading::Read { .. } | Reading::Absent { .. } => Self::Current,
            Reading::Copy { .. } => Self::Copy,
            Reading::Unread(_) => Self::Unread,
        }
    }
}

impl Cluster {
    /// A placeholder cluster for checking a file: it has a mode, and nothing of it is read.
    pub(crate) fn placeholder(mode: Mode, at: Timestamp) -> Self {
        let (partition, region, name) = ("aws".into(), "REGION".into(), "CLUSTER".into());
        let arn = ClusterArn { partition, account: AccountId::NONE, region, name };
        let value = ClusterDetails {
            mode,
            status: "ACTIVE".to_owned(),
            created_at: None,
            tags: BTreeMap::new(),
            endpoint: None,
            server_identity: None,
            network: Network::default(),
            audit_logging: false,
            authenticator_logging: false,
            oidc_issuer: None,
            cluster_role: None,
            auto_mode: false,
            auto_mode_node_role: None,
        };
        let why = Unread::new(Cause::Skipped, "only a file was read", "Scan the cluster.");
        let mut cluster = Self { details: Reading::Read { at, value }, ..Self::unread(arn, &why) };
        if !mode.uses_entries() {
            cluster.entries = Reading::Absent { at };
        }
        cluster
    }

    pub(crate) fn oidc_issuer(&self) -> Option<&str> {
        self.details.value()?.oidc_issuer.as_deref()
    }

    /// EKS turns no log on by default, so this is a note, and no gap.
    pub(crate) fn lacks_sign_in_log(&self) -> bool {
        matches!(self.sign_ins, Some(Reading::Absent { .. }))
    }

    pub(crate) fn sign_in_log(&self) -> Option<&SignInLog> {
        self.sign_ins.as_ref()?.value()
    }

    pub(crate) fn mode(&self) -> Option<Mode> {
        self.details.value().map(|details| details.mode)
    }
}
