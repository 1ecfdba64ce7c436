//! Everything that a scan read about one cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AccessEntry, AccountId, Cause, ClusterArn, ConfigMap, OidcProvider, PodIdentity, Principal,
    Rbac, Reading, SignInLog, Source, Unread, is_default, word_enum,
};

word_enum! { "SCREAMING_SNAKE_CASE",
    /// A cluster's authentication mode. EKS lets a cluster move only to a later mode in this list.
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
    /// The access entries are absent in `CONFIG_MAP` mode.
    pub entries: Reading<Vec<AccessEntry>>,
    pub aws_auth: Reading<ConfigMap>,
    pub node_groups: Reading<Vec<NodeGroup>>,
    pub fargate_profiles: Reading<Vec<FargateProfile>>,
    /// The roles of the cluster's EKS capabilities (ACK, kro and Argo CD). EKS creates their access
    /// entries itself.
    pub capability_roles: Reading<Vec<Principal>>,
    pub rbac: Reading<Rbac>,
    #[serde(default = "Reading::not_in_earlier_release")]
    pub oidc_providers: Reading<Vec<OidcProvider>>,
    /// A scan reads the associations only if a role of the cluster's account trusts Pod Identity
    /// and leads to a cluster. This is `None` otherwise, and in snapshots from before 0.2.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_identities: Option<Reading<Vec<PodIdentity>>>,
    /// The sign-ins from the authenticator log. This is `None` without `unused_after` or emergency
    /// roles. The reading is absent if the log is off, and is a copy until the search has finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_ins: Option<Reading<SignInLog>>,
    /// When the calls for each source ended. The time in the reading itself is when they began.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub read_until: BTreeMap<Source, Timestamp>,
    /// If a merge took aws-auth from an older snapshot, this is when that older scan began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_from: Option<Timestamp>,
    #[serde(default)]
    pub probe: Probe,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClusterDetails {
    pub mode: Mode,
    pub status: String,
    /// The Kubernetes version, such as `1.31`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The creation time tells a recreated cluster from a deleted one of the same name.
    pub created_at: Option<Timestamp>,
    pub tags: BTreeMap<String, String>,
    pub endpoint: Option<String>,
    /// This is kept for the watch pass, which calls the API server without describing the cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_identity: Option<ServerIdentity>,
    pub network: Network,
    pub audit_logging: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub authenticator_logging: bool,
    /// The issuer of the cluster's service account tokens, without `https://`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oidc_issuer: Option<String>,
    pub cluster_role: Option<Principal>,
    /// Whether EKS Auto Mode manages nodes for the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auto_mode: bool,
    /// The node role of Auto Mode's built-in node pools, if any of them is enabled.
    pub auto_mode_node_role: Option<Principal>,
}

/// Compares two Kubernetes versions, such as `1.31`. One that is not understood comes first.
pub(crate) fn is_version_before(version: &str, other: &str) -> bool {
    let numbers = |version: &str| {
        let mut numbers = version.split('.').map(str::parse::<u32>);
        numbers.next()?.ok().zip(numbers.next()?.ok())
    };
    numbers(version) < numbers(other)
}

/// What the auditor needs to verify a cluster's API server, and to sign a token for that server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ServerIdentity {
    /// One or more PEM certificates, encoded in Base64.
    pub certificate_authority: String,
    /// The name that a token is signed for. Some local clusters on Outposts use their ID instead.
    pub token_audience: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Network {
    pub public_access: bool,
    pub private_access: bool,
    pub public_access_cidrs: Vec<String>,
    pub vpc: Option<String>,
    /// The security group that EKS creates for the cluster. Old clusters have none.
    pub cluster_security_group: Option<String>,
    pub additional_security_groups: Vec<String>,
}

impl Network {
    /// Whether the endpoint takes connections from any address. An empty list of CIDR blocks means
    /// EKS's default, which is `0.0.0.0/0`.
    pub(crate) fn is_open_to_all(&self) -> bool {
        let cidrs = &self.public_access_cidrs;
        self.public_access && (cidrs.is_empty() || cidrs.iter().any(|cidr| cidr == "0.0.0.0/0"))
    }

    /// Returns the cluster's VPC if reading the cluster may take a relay there. That is so when the
    /// private endpoint is on and the public one is off or restricted.
    pub(crate) fn relay_vpc(&self) -> Option<&str> {
        self.vpc.as_deref().filter(|_| self.private_access && !self.is_open_to_all())
    }
}

/// Returns the name of a VPC's relay function. The name is never taken from a tag, because anyone
/// who can tag a cluster could then collect the auditor's tokens.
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
    /// Each issue is written as `CODE: message`.
    pub health_issues: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FargateProfile {
    pub name: String,
    pub role: Principal,
    pub status: String,
    pub created_at: Option<Timestamp>,
    /// Each issue is written as `CODE: message`.
    pub health_issues: Vec<String>,
}

/// What a scan learned from trying the cluster's endpoint and audit log. The next scan uses this to
/// back off from an unreachable endpoint, and to resume a log search.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Probe {
    /// How many scans in a row could not reach the endpoint.
    pub failures: u32,
    /// Scans do not try the endpoint before this time, unless `route` changes.
    pub retry_at: Option<Timestamp>,
    /// A hash of the cluster's network settings and of where the scan ran.
    pub route: Option<String>,
    /// The `route` by which a restricted endpoint last answered. Scans never back off from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_route: Option<String>,
    /// Whether the last answer came through a relay.
    #[serde(skip_serializing_if = "is_default")]
    pub relayed: bool,
    /// Searches of the audit log have missed no write to aws-auth before this time.
    pub log_searched_to: Option<Timestamp>,
    /// A period after `log_searched_to` that was searched and had no write. This is set only while
    /// the time between the two has yet to be searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_clear: Option<(Timestamp, Timestamp)>,
    /// Why this scan could not search the audit log for a copy of aws-auth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_unread: Option<Unread>,
    /// If searches of the audit log are slow, this is how many seconds of log one search can cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_window: Option<u32>,
    /// The time of the newest write to aws-auth that a search has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_last_write: Option<Timestamp>,
    /// This is `None` if the API server neither allowed nor refused this scan's request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignIn>,
}

impl Probe {
    /// Returns the latest time that a search of the audit log for aws-auth has reached, even if
    /// that search has older lines left to read.
    pub(crate) fn latest_searched(&self) -> Option<Timestamp> {
        self.log_searched_to.max(self.log_clear.map(|(_, to)| to))
    }
}

/// The API server's answer to the auditor's request for aws-auth.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SignIn {
    pub caller: Principal,
    /// This is `None` if the request was allowed.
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

/// Whether a source was read directly, is known only from a copy, or is not known at all.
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
    /// Returns a stand-in cluster for checking a file offline. Only its authentication mode is
    /// known.
    pub(crate) fn placeholder(mode: Mode, at: Timestamp) -> Self {
        let arn = ClusterArn {
            partition: "aws".into(),
            account: AccountId::NONE,
            region: "REGION".into(),
            name: "CLUSTER".into(),
        };
        let value = ClusterDetails {
            mode,
            status: "ACTIVE".to_owned(),
            version: None,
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

    /// Whether the authenticator log is off. EKS turns no log on by default, so reports mention
    /// this in a note and do not count it as a gap.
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
