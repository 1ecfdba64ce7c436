//! A cluster and its builders.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::aws_auth::{AwsAuth, Row, key_and_field, yaml};
use super::entry::Entry;
use super::names::{ClusterId, HUB, REGION, principal_name};
use super::node_group::NodeGroup;
use super::suite::{Conditions, Mode};
use super::times::{CLUSTERS_CREATED, time};

/// A cluster's Kubernetes version, unless a test sets another.
pub(crate) const VERSION: &str = "1.34";
/// The field manager of EKS's own writes.
const EKS: &str = "vpcLambda";

#[derive(Clone)]
pub(crate) struct Cluster {
    pub id: ClusterId,
    pub mode: Mode,
    pub created: Timestamp,
    /// The creator is hidden until the cluster leaves `CONFIG_MAP`, and then gets an admin entry.
    pub creator: String,
    /// These members override the reply of `DescribeCluster`. Null removes a member.
    pub description: Value,
    pub entries: BTreeMap<String, Entry>,
    pub node_groups: BTreeMap<String, NodeGroup>,
    /// Each profile's pod execution role.
    pub fargate_profiles: BTreeMap<String, String>,
    /// The code of a health issue that every profile has.
    pub fargate_issue: Option<&'static str>,
    /// Each capability's role.
    pub capabilities: BTreeMap<String, String>,
    /// Each provider as `DescribeIdentityProviderConfig` gives it, by name.
    pub oidc_providers: BTreeMap<String, Value>,
    /// Each association as `DescribePodIdentityAssociation` gives it, by ID.
    pub pod_identities: BTreeMap<String, Value>,
    pub aws_auth: Option<AwsAuth>,
    pub rbac: Vec<Value>,
    /// `None` means that audit logging is off.
    pub audit_log: Option<Vec<Value>>,
    /// What a scan meets when it reads the cluster. Each suite has its own builders for this.
    pub conditions: Conditions,
}

impl Cluster {
    /// The cluster has no access entries, no aws-auth and no nodes.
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
            oidc_providers: BTreeMap::new(),
            pod_identities: BTreeMap::new(),
            aws_auth: None,
            rbac: Vec::new(),
            audit_log: None,
            conditions: Conditions::default(),
        }
    }

    /// The cluster maps `Admin`, `Nodes` (node group `workers`) and `Fargate` (profile `pods`).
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

    /// Gives every Fargate profile a health issue with this code.
    pub(crate) fn fargate_issue(self, code: &'static str) -> Self {
        Self { fargate_issue: Some(code), ..self }
    }

    /// Adds a capability, such as managed Argo CD, and names it after its role.
    pub(crate) fn capability(mut self, role: &str) -> Self {
        self.capabilities.insert(principal_name(role).to_lowercase(), role.to_owned());
        self
    }

    /// Overrides members of `DescribeCluster`'s reply, such as `status` or `outpostConfig`.
    pub(crate) fn described(mut self, members: &Value) -> Self {
        merge(&mut self.description, members);
        self
    }

    /// Sets the Kubernetes version, such as `1.31`.
    pub(crate) fn version(self, version: &str) -> Self {
        self.described(&json!({"version": version}))
    }

    /// Sets the issuer of service account tokens. Give it without `https://`.
    pub(crate) fn issuer(self, issuer: &str) -> Self {
        self.described(&json!({"identity": {"oidc": {"issuer": format!("https://{issuer}")}}}))
    }

    /// Adds an OIDC identity provider, or replaces the one with the same name. The members have
    /// the API's names, and override the defaults below.
    #[expect(clippy::needless_pass_by_value, reason = "reads like the other builders")]
    pub(crate) fn oidc_provider(mut self, members: Value) -> Self {
        let mut provider = json!({
            "identityProviderConfigName": "corp", "issuerUrl": "https://login.example.com",
            "clientId": "kubernetes", "status": "ACTIVE",
        });
        merge(&mut provider, &members);
        let name = provider["identityProviderConfigName"].as_str().expect("a name").to_owned();
        self.oidc_providers.insert(name, provider);
        self
    }

    /// Adds a Pod Identity association. The members have the API's names, and override the
    /// defaults below.
    #[expect(clippy::needless_pass_by_value, reason = "reads like the other builders")]
    pub(crate) fn pod_identity(mut self, members: Value) -> Self {
        let mut association = json!({
            "associationId": format!("a-{:017}", self.pod_identities.len()),
            "namespace": "default", "serviceAccount": "app", "roleArn": self.id.role("Pod"),
            "disableSessionTags": false,
        });
        merge(&mut association, &members);
        let id = association["associationId"].as_str().expect("an ID").to_owned();
        self.pod_identities.insert(id, association);
        self
    }

    pub(crate) fn tag(self, key: &str, value: &str) -> Self {
        self.described(&json!({"tags": {key: value}}))
    }

    pub(crate) fn auto_mode(self, node_role: &str) -> Self {
        let config = json!({"enabled": true, "nodePools": ["general-purpose", "system"], "nodeRoleArn": node_role});
        self.described(&json!({"computeConfig": config}))
    }

    pub(crate) fn audit_logging(mut self) -> Self {
        self.audit_log.get_or_insert_default();
        self
    }

    /// Adds a role or binding from the `rbac` module. Every cluster has `rbac::DEFAULTS` too.
    pub(crate) fn rbac(mut self, object: Value) -> Self {
        self.rbac.push(object);
        self
    }

    /// Every ARN in the cluster that may name a principal, except the hidden creator's.
    pub(crate) fn principals(&self) -> impl Iterator<Item = &str> {
        let texts = self.aws_auth.iter().flat_map(|aws_auth| aws_auth.data.values());
        let words = texts
            .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"',{}[]".contains(c)));
        (self.entries.keys())
            .chain(self.node_groups.values().map(|group| &group.role))
            .chain(self.fargate_profiles.values())
            .chain(self.capabilities.values())
            .map(String::as_str)
            .chain(self.description["computeConfig"]["nodeRoleArn"].as_str())
            .chain(words.filter(|word| word.contains(':')))
    }
}

/// The builders that edit aws-auth.
impl Cluster {
    /// Appends a row. The key keeps its field manager, and a new key belongs to EKS.
    pub(crate) fn row(self, row: Row) -> Self {
        let manager = self.key(key_and_field(&row.arn).0).0;
        self.row_by(&manager, row)
    }

    /// Appends a row as a field manager such as `kubectl-edit` or `Terraform`.
    #[expect(clippy::needless_pass_by_value, reason = "reads like the other builders")]
    pub(crate) fn row_by(self, manager: &str, row: Row) -> Self {
        let (key, _) = key_and_field(&row.arn);
        let text = self.key(key).1 + &row.yaml();
        self.aws_auth_key(manager, key, &text)
    }

    pub(crate) fn without_row(self, arn: &str) -> Self {
        let (key, field) = key_and_field(arn);
        let (manager, text) = self.key(key);
        let mut rows: Vec<Value> = serde_saphyr::from_str(&text).expect("a key that parses");
        assert!(rows.iter().any(|row| row[field] == arn), "aws-auth has no row for {arn}");
        rows.retain(|row| row[field] != arn);
        self.aws_auth_key(&manager, key, &yaml(&rows))
    }

    /// Replaces a whole key with any text.
    pub(crate) fn aws_auth_key(mut self, manager: &str, key: &str, text: &str) -> Self {
        self.aws_auth.get_or_insert_default().write(manager, key, Some(text));
        self
    }

    /// Sets `managedFields` to say that the manager wrote the key on this day (`2025-07-01`).
    /// A new key holds an empty list.
    pub(crate) fn written(mut self, manager: &str, key: &str, day: &str) -> Self {
        let aws_auth = self.aws_auth.get_or_insert_default();
        let text = aws_auth.data.get(key).map_or("[]", String::as_str).to_owned();
        aws_auth.write(manager, key, Some(&text));
        aws_auth.written.insert(manager.to_owned(), time(&format!("{day}T00:00:00Z")));
        self
    }

    pub(crate) fn aws_auth_label(mut self, name: &str, value: &str) -> Self {
        self.aws_auth.get_or_insert_default().labels.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Records the present data as what `kubectl apply` last applied.
    pub(crate) fn last_applied(mut self) -> Self {
        let aws_auth = self.aws_auth.get_or_insert_default();
        let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
        let applied = json!({"apiVersion": "v1", "data": aws_auth.data, "kind": "ConfigMap", "metadata": metadata});
        let name = "kubectl.kubernetes.io/last-applied-configuration";
        aws_auth.annotations.insert(name.to_owned(), format!("{applied}\n"));
        self
    }

    pub(crate) fn without_aws_auth(self) -> Self {
        Self { aws_auth: None, ..self }
    }

    /// A key's manager and text.
    fn key(&self, key: &str) -> (String, String) {
        let known =
            self.aws_auth.as_ref().and_then(|map| map.owners.get(key).zip(map.data.get(key)));
        known.map_or_else(
            || (EKS.to_owned(), String::new()),
            |(owner, text)| (owner.clone(), text.clone()),
        )
    }
}

/// Copies the members of `patch` into `target`, at every depth.
pub(crate) fn merge(target: &mut Value, patch: &Value) {
    match patch.as_object().filter(|_| target.is_object()) {
        Some(members) => members.iter().for_each(|(name, member)| merge(&mut target[name], member)),
        None => target.clone_from(patch),
    }
}
