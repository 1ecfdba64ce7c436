//! Models the true state of one cluster and its IAM, and converts that to a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;

use crate::model::{Mode, Snapshot};
use crate::testing::iam::{Policies, permit};
use crate::testing::rbac::{cluster_role, cluster_role_binding, rule};
use crate::testing::trust::allow;
use crate::testing::{
    CLUSTERS_CREATED, Cluster, Entry, Fleet, MEMBER, NodeGroup, PRINCIPALS_CREATED, Subject, bind,
    role, role_in, user,
};

/// The short name of a principal in [`EVERYONE`].
pub(super) type Who = &'static str;

/// `Nodes` is the role of a managed node group, and `EksCluster` is the cluster's own role. `sam`
/// and `pat` are users. `Partner` and `pat` belong to another account.
pub(super) const EVERYONE: [Who; 8] =
    ["Admin", "Dev", "sam", "Partner", "pat", "Nodes", "Karpenter", "EksCluster"];
pub(super) const NODE_NAME: &str = "system:node:{{EC2PrivateDNSName}}";
pub(super) const NODE_GROUPS: [&str; 2] = ["system:bootstrappers", "system:nodes"];
pub(super) const SERVICE_ACCOUNT: &str = "system:serviceaccount:kube-system:deployer";
/// Permissions that no access policy but the cluster admin's gives, each as a verb and a resource.
pub(super) const RIGHTS: [&str; 4] =
    ["get things", "create things", "delete things", "delete others"];

pub(super) fn arn(who: Who) -> String {
    match who {
        "sam" => user(who),
        "pat" => format!("arn:aws:iam::{MEMBER}:user/pat"),
        "Partner" => role_in(MEMBER, who),
        _ => role(who),
    }
}

pub(super) fn is_user(who: Who) -> bool {
    arn(who).contains(":user/")
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct ModelRow {
    pub who: Who,
    pub username: String,
    pub groups: Vec<&'static str>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct ModelEntry {
    pub kind: String,
    pub groups: Vec<String>,
    /// The namespaces of each policy. An empty list stands for the whole cluster.
    pub policies: BTreeMap<String, Vec<String>>,
    pub created_at: Timestamp,
}

/// A mistake that keeps all of `mapRoles` from loading.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Typo {
    StrayLine,
    MisspeltKey,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct AwsAuth {
    pub rows: Vec<ModelRow>,
    /// Whether `mapAccounts` lists the account [`MEMBER`].
    pub maps_member: bool,
    pub typo: Option<Typo>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct World {
    pub mode: Mode,
    /// This is empty if the cluster has no aws-auth.
    pub aws_auth: AwsAuth,
    pub entries: BTreeMap<Who, ModelEntry>,
    /// The groups and usernames that are bound to `cluster-admin`.
    pub admin_subjects: BTreeSet<String>,
    /// The users and groups that are bound to each of [`RIGHTS`].
    pub rights: BTreeSet<(&'static str, &'static str)>,
    /// For some roles, the other roles that their trust policies name.
    pub trusted: BTreeMap<Who, BTreeSet<&'static str>>,
    /// Each unmapped role that may edit the trust policy of another role, with that role.
    pub takeovers: BTreeSet<(&'static str, Who)>,
    /// When each principal that exists was created.
    pub iam: BTreeMap<Who, Timestamp>,
}

impl ModelRow {
    pub(super) fn node(who: Who) -> Self {
        Self { who, username: NODE_NAME.into(), groups: NODE_GROUPS.into() }
    }
}

impl ModelEntry {
    pub(super) fn new(kind: &str, created_at: Timestamp) -> Self {
        Self { kind: kind.into(), groups: Vec::new(), policies: BTreeMap::new(), created_at }
    }
}

impl World {
    pub(super) fn new(mode: Mode) -> Self {
        let admin =
            ModelRow { who: "Admin", username: "admin".into(), groups: vec!["system:masters"] };
        let mut world = Self {
            mode: Mode::ConfigMap,
            aws_auth: AwsAuth { rows: vec![ModelRow::node("Nodes"), admin], ..AwsAuth::default() },
            entries: BTreeMap::new(),
            admin_subjects: BTreeSet::new(),
            rights: BTreeSet::new(),
            trusted: BTreeMap::new(),
            takeovers: BTreeSet::new(),
            iam: EVERYONE.map(|who| (who, PRINCIPALS_CREATED)).into(),
        };
        if mode.uses_entries() {
            world.turn_entries_on(CLUSTERS_CREATED);
            let mut entry = ModelEntry::new("STANDARD", CLUSTERS_CREATED);
            entry.policies.insert("AmazonEKSClusterAdminPolicy".into(), Vec::new());
            world.entries.insert("Admin", entry);
        }
        Self { mode, ..world }
    }

    /// Moves to dual mode, where EKS creates an entry for the managed node role.
    pub(super) fn turn_entries_on(&mut self, at: Timestamp) {
        self.mode = Mode::ApiAndConfigMap;
        if self.iam.contains_key("Nodes") {
            self.entries.insert("Nodes", ModelEntry::new("EC2_LINUX", at));
        }
    }

    /// Returns the snapshot of a scan that reads every source at this instant.
    pub(super) fn snapshot(&self, at: Timestamp) -> Snapshot {
        let mut fleet = Fleet::new().at(at).account(MEMBER);
        for who in EVERYONE {
            fleet = match self.iam.get(who) {
                Some(created) => fleet.create_principal(&arn(who), *created),
                None => fleet.delete_principal(&arn(who)),
            };
        }
        for (who, callers) in &self.trusted {
            let callers = callers.iter().chain([&"Owner"]);
            fleet = fleet.trusting(&arn(who), &callers.map(|it| allow(&role(it))).collect_vec());
        }
        for (holder, targets) in
            self.takeovers.iter().copied().into_group_map().into_iter().sorted()
        {
            let edits = targets.iter().map(|who| permit("iam:UpdateAssumeRolePolicy", &arn(who)));
            fleet = fleet.permitting(&role(holder), Policies::of(&edits.collect_vec()));
        }
        fleet.snapshot([&self.cluster()])
    }

    pub(super) fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::empty("prod", self.mode)
            .node_group("workers", NodeGroup::linux(&arn("Nodes")));
        for group in ["widgets", "gadgets"] {
            cluster = cluster
                .rbac(cluster_role(group, &[rule(&["example.com"], &[group], &["*"])]))
                .rbac(bind(group, group));
        }
        for (name, rights) in self.rights.iter().copied().into_group_map().into_iter().sorted() {
            let parts = rights.iter().filter_map(|right| right.split_once(' '));
            let rules = parts.map(|(verb, resource)| rule(&["example.com"], &[resource], &[verb]));
            let subject =
                if EVERYONE.contains(&name) { Subject::User(name) } else { Subject::Group(name) };
            let own = &format!("rights-{name}");
            cluster = cluster
                .rbac(cluster_role(own, &rules.collect_vec()))
                .rbac(cluster_role_binding(own, own, subject));
        }
        for name in &self.admin_subjects {
            let subject =
                if name.contains(':') { Subject::User(name) } else { Subject::Group(name) };
            cluster = cluster.rbac(cluster_role_binding(
                &format!("admin-{name}"),
                "cluster-admin",
                subject,
            ));
        }
        for (who, model) in &self.entries {
            let mut entry = Entry::typed(&arn(who), &model.kind).created(model.created_at);
            entry.groups.extend(model.groups.clone());
            for (policy, namespaces) in &model.policies {
                entry = entry
                    .policy(policy, &namespaces.iter().map(String::as_str).collect::<Vec<_>>());
            }
            cluster = cluster.entry(entry);
        }
        let AwsAuth { rows, maps_member, typo } = &self.aws_auth;
        let text = |field: &str| -> String {
            let of_key = rows.iter().filter(|row| is_user(row.who) == (field == "userarn"));
            let item = |ModelRow { who, username, groups }: &ModelRow| {
                format!("- {field}: {}\n  username: {username:?}\n  groups: {groups:?}\n", arn(who))
            };
            of_key.map(item).collect()
        };
        let roles = match (typo, text("rolearn")) {
            (Some(Typo::StrayLine), text) if !text.is_empty() => {
                ("mapRoles", text + " username: x\n")
            }
            (Some(Typo::MisspeltKey), text) => ("maproles", text),
            (_, text) => ("mapRoles", text),
        };
        let accounts = if *maps_member { format!("['{MEMBER}']") } else { String::new() };
        let keys = [roles, ("mapUsers", text("userarn")), ("mapAccounts", accounts)];
        let keys = keys.into_iter().filter(|(_, text)| !text.is_empty());
        keys.fold(cluster, |cluster, (key, text)| cluster.aws_auth_key("eksctl", key, &text))
    }
}
