//! A cluster and its builders. Those for aws-auth are beside `AwsAuth`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{AwsAuth, CLUSTERS_CREATED, Entry, Row, partition};
use crate::support::wire::UUID;
use crate::support::{HUB, REGION};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClusterId {
    pub account: String,
    pub region: String,
    pub name: String,
}

impl ClusterId {
    pub(crate) fn new(account: &str, region: &str, name: &str) -> Self {
        Self { account: account.to_owned(), region: region.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn partition(&self) -> &'static str {
        partition(&self.region)
    }

    pub(crate) fn arn(&self) -> String {
        format!(
            "arn:{}:eks:{}:{}:cluster/{}",
            self.partition(),
            self.region,
            self.account,
            self.name
        )
    }

    /// The ARN of a role in the cluster's account.
    pub(crate) fn role(&self, name: &str) -> String {
        format!("arn:{}:iam::{}:role/{name}", self.partition(), self.account)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::EnumString)]
pub(crate) enum Mode {
    #[strum(serialize = "CONFIG_MAP")]
    ConfigMap,
    #[strum(serialize = "API_AND_CONFIG_MAP")]
    Dual,
    #[strum(serialize = "API")]
    Api,
}

impl Mode {
    pub(crate) const ALL: [Self; 3] = [Self::ConfigMap, Self::Dual, Self::Api];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// How the Kubernetes API server behaves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Api {
    Healthy,
    /// Healthy, with its CA second in a bundle of two.
    RotatingCa,
    Unauthorized,
    WrongCa,
    /// Accepts and says nothing. Each attempt is logged as the operation `connect`.
    Hanging,
    Refused,
    /// A server that the test started itself.
    External {
        url: String,
        ca_pem: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LogGroup {
    Standard,
    InfrequentAccess,
    /// With a customer managed key that the caller may not use.
    Encrypted,
    /// So large that each page gets through only this many seconds of it.
    Slow(i64),
}

#[derive(Clone)]
pub(crate) struct NodeGroup {
    pub role: String,
    pub ami_type: &'static str,
    pub status: &'static str,
    /// The code and message of each health issue.
    pub issues: Vec<(&'static str, String)>,
}

impl NodeGroup {
    pub(crate) fn linux(role: &str) -> Self {
        Self {
            role: role.to_owned(),
            ami_type: "AL2023_x86_64_STANDARD",
            status: "ACTIVE",
            issues: Vec::new(),
        }
    }

    pub(crate) fn windows(role: &str) -> Self {
        Self { ami_type: "WINDOWS_CORE_2022_x86_64", ..Self::linux(role) }
    }

    pub(crate) fn degraded(mut self, code: &'static str, message: &str) -> Self {
        self.issues.push((code, message.to_owned()));
        Self { status: "DEGRADED", ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub id: ClusterId,
    pub mode: Mode,
    pub created: Timestamp,
    /// Hidden until the cluster leaves `CONFIG_MAP`, when it gets an admin entry.
    pub creator: String,
    /// Merged over what `DescribeCluster` would say. Null removes a member.
    pub description: Value,
    pub entries: BTreeMap<String, Entry>,
    pub node_groups: BTreeMap<String, NodeGroup>,
    /// Each profile's pod execution role.
    pub fargate_profiles: BTreeMap<String, String>,
    /// The code of a health issue that every profile has.
    pub fargate_issue: Option<&'static str>,
    /// Each capability's type and role.
    pub capabilities: BTreeMap<String, (&'static str, String)>,
    pub updates: BTreeMap<String, Value>,
    pub vanishing: BTreeSet<String>,
    pub api: Api,
    pub forbidden: BTreeSet<&'static str>,
    pub aws_auth: Option<AwsAuth>,
    pub rbac: Vec<Value>,
    /// Absent while audit logging is off.
    pub audit_log: Option<Vec<Value>>,
    /// Each line is a string. The log is off while there is none.
    pub authenticator_log: Vec<(Timestamp, Value)>,
    pub log_group: LogGroup,
}

impl Cluster {
    /// No entries, no aws-auth and no nodes.
    pub(crate) fn empty(name: &str, mode: Mode) -> Self {
        Self::empty_in(HUB, REGION, name, mode)
    }

    pub(crate) fn empty_in(account: &str, region: &str, name: &str, mode: Mode) -> Self {
        let id = ClusterId::new(account, region, name);
        Self {
            creator: id.role("Creator"),
            id,
            mode,
            created: CLUSTERS_CREATED,
            description: json!({}),
            entries: BTreeMap::new(),
            node_groups: BTreeMap::new(),
            fargate_profiles: BTreeMap::new(),
            fargate_issue: None,
            capabilities: BTreeMap::new(),
            updates: BTreeMap::new(),
            vanishing: BTreeSet::new(),
            api: Api::Healthy,
            forbidden: BTreeSet::new(),
            aws_auth: None,
            rbac: Vec::new(),
            audit_log: None,
            authenticator_log: Vec::new(),
            log_group: LogGroup::Standard,
        }
    }

    /// Has the roles `Admin`, `Nodes` (node group `workers`) and `Fargate` (profile `pods`).
    /// In dual mode the admin has only an entry, and the other two have rows as well.
    pub(crate) fn healthy(name: &str, mode: Mode) -> Self {
        Self::healthy_in(HUB, REGION, name, mode)
    }

    pub(crate) fn healthy_in(account: &str, region: &str, name: &str, mode: Mode) -> Self {
        let cluster = Self::empty_in(account, region, name, mode);
        let [admin, nodes, fargate] =
            ["Admin", "Nodes", "Fargate"].map(|name| cluster.id.role(name));
        let mut cluster = cluster
            .node_group("workers", NodeGroup::linux(&nodes))
            .fargate_profile("pods", &fargate);
        if mode != Mode::Api {
            cluster = cluster.row(Row::node(&nodes)).row(Row::fargate(&fargate));
        }
        if mode == Mode::ConfigMap {
            return cluster.row(Row::admin(&admin));
        }
        cluster.create_own_entries(CLUSTERS_CREATED);
        cluster.entry(Entry::admin(&admin))
    }

    /// Adds the entries that EKS makes by itself: for nodes, for Fargate, and for insights.
    pub(crate) fn create_own_entries(&mut self, at: Timestamp) {
        let nodes = self.node_groups.values().map(|group| {
            let is_windows = group.ami_type.starts_with("WINDOWS");
            Entry::typed(&group.role, if is_windows { "EC2_WINDOWS" } else { "EC2_LINUX" })
        });
        let fargate =
            self.fargate_profiles.values().map(|role| Entry::typed(role, "FARGATE_LINUX"));
        let insights = Entry::standard(
            &self.id.role("aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS"),
        )
        .username("eks:managed")
        .groups(&["eks:managed"])
        .policy("AmazonEKSClusterInsightsPolicy", &[]);
        for entry in nodes.chain(fargate).chain([insights]) {
            self.entries.entry(entry.arn.clone()).or_insert(entry.created(at));
        }
    }

    /// Changes the mode and nothing else.
    pub(crate) fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// A later time makes this a recreated cluster.
    pub(crate) fn created(self, created: Timestamp) -> Self {
        Self { created, ..self }
    }

    /// Adds an entry, or replaces the one with the same ARN.
    pub(crate) fn entry(mut self, entry: Entry) -> Self {
        self.entries.insert(entry.arn.clone(), entry);
        self
    }

    pub(crate) fn without_entry(mut self, arn: &str) -> Self {
        self.entries.remove(arn).expect("an entry with this ARN");
        self
    }

    /// Adds neither a row nor an entry for the role.
    pub(crate) fn node_group(mut self, name: &str, group: NodeGroup) -> Self {
        self.node_groups.insert(name.to_owned(), group);
        self
    }

    /// Adds neither a row nor an entry for the role.
    pub(crate) fn fargate_profile(mut self, name: &str, role: &str) -> Self {
        self.fargate_profiles.insert(name.to_owned(), role.to_owned());
        self
    }

    /// `kind` is `ACK`, `KRO` or `ARGOCD`.
    pub(crate) fn capability(mut self, name: &str, kind: &'static str, role: &str) -> Self {
        self.capabilities.insert(name.to_owned(), (kind, role.to_owned()));
        self
    }

    /// Overrides members of `DescribeCluster`'s reply, such as `status` or `outpostConfig`.
    pub(crate) fn described(mut self, members: &Value) -> Self {
        merge(&mut self.description, members);
        self
    }

    pub(crate) fn tag(self, key: &str, value: &str) -> Self {
        self.described(&json!({"tags": {key: value}}))
    }

    pub(crate) fn auto_mode(self, node_role: &str) -> Self {
        let config = json!({"enabled": true, "nodePools": ["general-purpose", "system"], "nodeRoleArn": node_role});
        self.described(&json!({"computeConfig": config}))
    }

    /// Turns the public endpoint off, which makes the API server hang.
    pub(crate) fn private(self) -> Self {
        let access = json!({"endpointPublicAccess": false, "endpointPrivateAccess": true});
        self.described(&json!({"resourcesVpcConfig": access})).api(Api::Hanging)
    }

    pub(crate) fn api(self, api: Api) -> Self {
        Self { api, ..self }
    }

    /// Answers 403 for a Kubernetes resource, such as `configmaps` or `clusterroles`.
    pub(crate) fn forbid(mut self, resource: &'static str) -> Self {
        self.forbidden.insert(resource);
        self
    }

    /// The cluster, entry, node group or profile of this name or ARN is listed but not found.
    pub(crate) fn vanishing(mut self, name: &str) -> Self {
        self.vanishing.insert(name.to_owned());
        self
    }

    /// Adds an object made with the `rbac` module.
    pub(crate) fn rbac(mut self, object: Value) -> Self {
        self.rbac.push(object);
        self
    }

    /// What a token's `x-k8s-aws-id` must be: the ID on the older kind of Outposts cluster.
    pub(crate) fn token_audience(&self) -> &str {
        let outpost = &self.description["outpostConfig"];
        if outpost.is_object() && outpost["etcdInstanceType"].is_null() {
            UUID
        } else {
            &self.id.name
        }
    }

    /// Every ARN that may name a principal.
    pub(super) fn principals(&self) -> impl Iterator<Item = &str> {
        let texts = self.aws_auth.iter().flat_map(|aws_auth| aws_auth.data.values());
        let words = texts
            .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"',{}[]".contains(c)));
        (self.entries.keys())
            .chain(self.node_groups.values().map(|group| &group.role))
            .chain(self.fargate_profiles.values())
            .chain(self.capabilities.values().map(|(_, role)| role))
            .chain([&self.creator])
            .map(String::as_str)
            .chain(self.description["computeConfig"]["nodeRoleArn"].as_str())
            .chain(words.filter(|word| word.starts_with("arn:")))
    }
}

pub(crate) fn merge(target: &mut Value, patch: &Value) {
    match patch.as_object().filter(|_| target.is_object()) {
        Some(members) => members.iter().for_each(|(name, member)| merge(&mut target[name], member)),
        None => target.clone_from(patch),
    }
}
