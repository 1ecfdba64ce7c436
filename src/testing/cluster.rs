//! A cluster and its builders. Those for aws-auth are in `aws_auth.rs`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::aws_auth::AwsAuth;
use super::{
    CLUSTERS_CREATED, Entry, Fleet, HUB, ISSUER, NOW, REGION, Row, days_ago, denied, principal,
    rbac,
};
use crate::access::Access;
use crate::model::{
    self, AccessEntry, ClusterArn, ClusterDetails, FargateProfile, LastSignIn, Mode, Network,
    Principal, Probe, Reading, Refusal, ServiceAccounts, SignIn, SignInLog, Snapshot, Source,
};

#[derive(Clone)]
pub(crate) struct NodeGroup(pub model::NodeGroup);

impl NodeGroup {
    pub(crate) fn linux(role: &str) -> Self {
        Self(model::NodeGroup {
            name: String::new(),
            role: principal(role),
            status: "ACTIVE".to_owned(),
            created_at: Some(CLUSTERS_CREATED),
            ami_type: Some("AL2023_x86_64_STANDARD".to_owned()),
            health_issues: Vec::new(),
        })
    }

    pub(crate) fn windows(role: &str) -> Self {
        Self::linux(role).ami_type("WINDOWS_CORE_2022_x86_64")
    }

    pub(crate) fn ami_type(self, ami_type: &str) -> Self {
        Self(model::NodeGroup { ami_type: Some(ami_type.to_owned()), ..self.0 })
    }

    pub(crate) fn status(self, status: &str) -> Self {
        Self(model::NodeGroup { status: status.to_owned(), ..self.0 })
    }

    pub(crate) fn degraded(mut self, code: &str, message: &str) -> Self {
        self.0.health_issues.push(format!("{code}: {message}"));
        self.status("DEGRADED")
    }
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub arn: ClusterArn,
    pub details: ClusterDetails,
    /// By ARN.
    pub entries: BTreeMap<String, AccessEntry>,
    pub aws_auth: Option<AwsAuth>,
    pub node_groups: BTreeMap<String, model::NodeGroup>,
    pub fargate_profiles: BTreeMap<String, FargateProfile>,
    capability_roles: Vec<Principal>,
    rbac: Vec<rbac::Object>,
    service_accounts: ServiceAccounts,
    unread: BTreeSet<Source>,
    sign_in: Option<SignIn>,
    sign_ins: Option<SignInLog>,
}

impl Cluster {
    /// No entries, no aws-auth and no nodes.
    pub(crate) fn empty(name: &str, mode: Mode) -> Self {
        Self::empty_in(HUB, REGION, name, mode)
    }

    pub(crate) fn empty_in(account: &str, region: &str, name: &str, mode: Mode) -> Self {
        let partitions = [("cn-", "aws-cn"), ("us-gov-", "aws-us-gov"), ("eusc-", "aws-eusc")];
        let partition = partitions.iter().find(|(prefix, _)| region.starts_with(prefix));
        let partition = partition.map_or("aws", |(_, name)| name);
        let network = Network {
            public_access: true,
            private_access: false,
            public_access_cidrs: vec!["0.0.0.0/0".to_owned()],
            vpc: Some("vpc-0fake".to_owned()),
            cluster_security_group: Some("sg-0cluster".to_owned()),
            additional_security_groups: vec!["sg-0additional".to_owned()],
        };
        let cluster_role = principal(&format!("arn:{partition}:iam::{account}:role/EksCluster"));
        Self {
            arn: format!("arn:{partition}:eks:{region}:{account}:cluster/{name}").parse().unwrap(),
            details: ClusterDetails {
                mode,
                status: "ACTIVE".to_owned(),
                created_at: Some(CLUSTERS_CREATED),
                tags: BTreeMap::new(),
                endpoint: Some(format!("https://{name}.example")),
                server_identity: None,
                network,
                audit_logging: false,
                authenticator_logging: false,
                oidc_issuer: Some(ISSUER.to_owned()),
                cluster_role: Some(cluster_role),
                auto_mode: false,
                auto_mode_node_role: None,
            },
            entries: BTreeMap::new(),
            aws_auth: None,
            node_groups: BTreeMap::new(),
            fargate_profiles: BTreeMap::new(),
            capability_roles: Vec::new(),
            rbac: rbac::defaults(),
            service_accounts: ServiceAccounts::All,
            unread: BTreeSet::new(),
            sign_in: None,
            sign_ins: None,
        }
    }

    /// Has the roles `Admin`, `Nodes` (node group `workers`) and `Fargate` (profile `pods`).
    /// In dual mode the admin has only an entry, and the other two have rows as well.
    pub(crate) fn healthy(name: &str, mode: Mode) -> Self {
        Self::healthy_in(HUB, REGION, name, mode)
    }

    pub(crate) fn healthy_in(account: &str, region: &str, name: &str, mode: Mode) -> Self {
        let cluster = Self::empty_in(account, region, name, mode);
        let insights = "aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS";
        let [admin, nodes, fargate, insights] =
            ["Admin", "Nodes", "Fargate", insights].map(|name| cluster.role(name));
        let mut cluster = cluster
            .node_group("workers", NodeGroup::linux(&nodes))
            .fargate_profile("pods", &fargate);
        if mode != Mode::Api {
            cluster = cluster.row(Row::node(&nodes)).row(Row::fargate(&fargate));
        }
        if mode == Mode::ConfigMap {
            return cluster.row(Row::admin(&admin));
        }
        let insights = Entry::standard(&insights).username("eks:managed").groups(&["eks:managed"]);
        cluster
            .entry(insights.policy("AmazonEKSClusterInsightsPolicy", &[]))
            .entry(Entry::typed(&nodes, "EC2_LINUX"))
            .entry(Entry::typed(&fargate, "FARGATE_LINUX"))
            .entry(Entry::admin(&admin))
    }

    /// The ARN of a role in the cluster's account.
    pub(crate) fn role(&self, name: &str) -> String {
        format!("arn:{}:iam::{}:role/{name}", self.arn.partition, self.arn.account)
    }

    /// Changes the mode and nothing else.
    pub(crate) fn mode(mut self, mode: Mode) -> Self {
        self.details.mode = mode;
        self
    }

    /// A later time makes this a recreated cluster.
    pub(crate) fn created(mut self, at: Timestamp) -> Self {
        self.details.created_at = Some(at);
        self
    }

    pub(crate) fn tag(mut self, key: &str, value: &str) -> Self {
        self.details.tags.insert(key.to_owned(), value.to_owned());
        self
    }

    pub(crate) fn auto_mode(mut self, node_role: &str) -> Self {
        self.details.auto_mode = true;
        self.details.auto_mode_node_role = Some(principal(node_role));
        self
    }

    /// Adds an entry, or replaces the one with the same ARN.
    pub(crate) fn entry(mut self, Entry(entry): Entry) -> Self {
        self.entries.insert(entry.principal.to_string(), entry);
        self
    }

    pub(crate) fn without_entry(mut self, arn: &str) -> Self {
        self.entries.remove(arn).expect("an entry with this ARN");
        self
    }

    /// Adds neither a row nor an entry for the role.
    pub(crate) fn node_group(mut self, name: &str, NodeGroup(group): NodeGroup) -> Self {
        self.node_groups.insert(name.into(), model::NodeGroup { name: name.into(), ..group });
        self
    }

    /// Adds neither a row nor an entry for the role.
    pub(crate) fn fargate_profile(mut self, name: &str, role: &str) -> Self {
        let profile = FargateProfile {
            name: name.to_owned(),
            role: principal(role),
            status: "ACTIVE".to_owned(),
            created_at: Some(CLUSTERS_CREATED),
            health_issues: Vec::new(),
        };
        self.fargate_profiles.insert(name.to_owned(), profile);
        self
    }

    /// Gives every Fargate profile a health issue with this code.
    pub(crate) fn fargate_issue(mut self, code: &str) -> Self {
        for profile in self.fargate_profiles.values_mut() {
            profile.health_issues.push(format!("{code}: Unhealthy."));
        }
        self
    }

    /// Adds the role of a managed ACK, kro or Argo CD.
    pub(crate) fn capability(mut self, role: &str) -> Self {
        self.capability_roles.push(principal(role));
        self
    }

    /// Adds a role or binding from the `rbac` module. `cluster-admin`, `admin`, `edit` and `view`
    /// are there already.
    pub(crate) fn rbac(mut self, object: rbac::Object) -> Self {
        self.rbac.push(object);
        self
    }

    /// As release 0.1.0 read RBAC.
    pub(crate) fn without_service_accounts(self) -> Self {
        Self { service_accounts: ServiceAccounts::Unread, ..self }
    }

    pub(crate) fn audit_logging(mut self) -> Self {
        self.details.audit_logging = true;
        self
    }

    /// Scans with `--unused-after 90d`, a log that reaches back this many days from [`NOW`].
    pub(crate) fn logged_for(mut self, days: i64) -> Self {
        let period = SignedDuration::from_hours(90 * 24);
        let log = self.sign_ins.get_or_insert_with(|| SignInLog::starting_at(NOW, period));
        (log.from, log.logged_since) = (days_ago(days.max(90)), days_ago(days));
        self
    }

    /// Call it after [`Self::logged_for`].
    pub(crate) fn signed_in(
        mut self,
        Row { arn, username, groups, .. }: Row,
        at: Timestamp,
    ) -> Self {
        let log = self.sign_ins.as_mut().expect("a log");
        LastSignIn::new(principal(&arn).as_caller(), at, &username, &groups)
            .add_to(&mut log.callers);
        self
    }

    pub(crate) fn has_sign_ins(&self) -> bool {
        self.sign_ins.is_some()
    }

    /// How the API server answered a scan that called as this role.
    pub(crate) fn answering(self, caller: &str, refusal: Option<Refusal>) -> Self {
        Self { sign_in: Some(SignIn { caller: principal(caller), refusal }), ..self }
    }

    /// The scan was denied this source of the cluster. For IAM, see [`Fleet::unread_in`].
    pub(crate) fn unread(mut self, source: Source) -> Self {
        self.unread.insert(source);
        let has_gap = self.build().gaps().iter().any(|gap| gap.source == source);
        assert!(has_gap, "a scan of this cluster does not read {source}");
        self
    }

    /// What a scan reads at [`NOW`].
    pub(crate) fn build(&self) -> model::Cluster {
        self.build_at(NOW)
    }

    pub(crate) fn build_at(&self, at: Timestamp) -> model::Cluster {
        if self.unread.contains(&Source::Cluster) {
            return model::Cluster::unread(self.arn.clone(), &denied());
        }
        let mut cluster = model::Cluster {
            arn: self.arn.clone(),
            details: Reading::Read { at, value: self.details.clone() },
            entries: self.read(Source::AccessEntries, at, Some(values(&self.entries))),
            aws_auth: self.read(Source::AwsAuth, at, self.aws_auth.as_ref().map(AwsAuth::build)),
            node_groups: self.read(Source::NodeGroups, at, Some(values(&self.node_groups))),
            fargate_profiles: self.read(
                Source::FargateProfiles,
                at,
                Some(values(&self.fargate_profiles)),
            ),
            capability_roles: self.read(
                Source::Capabilities,
                at,
                Some(self.capability_roles.clone()),
            ),
            rbac: self.read(Source::Rbac, at, Some(rbac::join(&self.rbac, self.service_accounts))),
            sign_ins: self
                .sign_ins
                .clone()
                .map(|log| self.read(Source::SignIns, log.to, Some(log))),
            read_until: BTreeMap::new(),
            merged_from: None,
            probe: Probe { sign_in: self.sign_in.clone(), ..Probe::default() },
        };
        if !self.details.mode.uses_entries() {
            cluster.entries = Reading::Absent { at };
            cluster.capability_roles = Reading::Absent { at };
        }
        cluster
    }

    /// A scan of this cluster alone.
    pub(crate) fn snapshot(&self) -> Snapshot {
        Fleet::new().snapshot([self])
    }

    pub(crate) fn access(&self) -> Access {
        Access::resolve(&self.build(), &self.snapshot()).unwrap()
    }

    fn read<T>(&self, source: Source, at: Timestamp, value: Option<T>) -> Reading<T> {
        match value {
            _ if self.unread.contains(&source) => Reading::Unread(denied()),
            Some(value) => Reading::Read { at, value },
            None => Reading::Absent { at },
        }
    }

    /// Every principal that the cluster names, whether or not the source is read.
    pub(super) fn principals(&self) -> impl Iterator<Item = Principal> {
        let texts = self.aws_auth.iter().flat_map(|aws_auth| aws_auth.data.values());
        let words = texts
            .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"',{}[]".contains(c)));
        (self.entries.values().map(|entry| &entry.principal))
            .chain(self.node_groups.values().map(|group| &group.role))
            .chain(self.fargate_profiles.values().map(|profile| &profile.role))
            .chain(&self.capability_roles)
            .chain(&self.details.auto_mode_node_role)
            .cloned()
            .chain(words.filter_map(|word| word.parse().ok()))
    }
}

fn values<T: Clone>(map: &BTreeMap<String, T>) -> Vec<T> {
    map.values().cloned().collect()
}
