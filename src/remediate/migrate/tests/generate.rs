//! Generates small clusters in which rows, entries, IAM, nodes and RBAC disagree in every way.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::{collection, option};
use serde_json::{Value, json};

use crate::access::everything;
use crate::model::{
    AccessEntry, AccessPolicy, Account, Binding, Cause, Cluster, ClusterDetails, ConfigMap,
    EntryType, FargateProfile, Iam, Identity, Mode, Network, NodeGroup, PolicyRule, PolicyScope,
    Principal, Probe, Rbac, RbacSubject, Reading, RoleRef, Snapshot, Unread,
};
use crate::remediate::migrate::translate::admin_binding;

const HOME: &str = "111122223333";
const OTHER: &str = "444455556666";
pub(super) const NOW: Timestamp = Timestamp::constant(300, 0);
const ENTRIES_MADE: Timestamp = Timestamp::constant(100, 0);

const EC2: &str = "system:node:{{EC2PrivateDNSName}}";
const BY_SESSION: &str = "system:node:{{SessionName}}";
const USERNAMES: [&str; 9] = [
    "",
    "ana",
    "dev:{{SessionName}}",
    "{{SessionName}}",
    "system:ana",
    "eks:{{SessionNameRaw}}",
    "key:{{AccessKeyID}}",
    "{{AccountID}}:ana",
    EC2,
];
const GROUPS: [&str; 8] = [
    "system:masters",
    "system:nodes",
    "system:viewers",
    "system:authenticated",
    "devs",
    "owners",
    "team-{{AccountID}}",
    "by-{{SessionName}}",
];
const NODE_ROWS: [(&str, &[&str]); 6] = [
    (EC2, &["system:bootstrappers", "system:nodes"]),
    (EC2, &["system:bootstrappers", "system:nodes", "eks:kube-proxy-windows"]),
    (EC2, &["system:bootstrappers", "system:nodes", "system:masters"]),
    (EC2, &["system:nodes", "devs"]),
    (BY_SESSION, &["system:bootstrappers", "system:nodes", "system:node-proxier"]),
    (BY_SESSION, &["system:bootstrappers", "system:nodes"]),
];
const BOUND_USERS: [&str; 5] =
    ["ana", "dev:bo", "system:ana", "eks:cy", "key:AKIAIOSFODNN7EXAMPLE"];
const BOUND_GROUPS: [&str; 5] =
    ["devs", "system:viewers", "system:nodes", "team-111122223333", "by-ana"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum IamState {
    Alive,
    Recreated,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Workload {
    None,
    NodeGroup(&'static str),
    Fargate,
    Capability,
}

#[derive(Debug, Clone)]
struct TestPrincipal {
    account: &'static str,
    /// The resource part of the ARN. A number is appended to make it unique in its account.
    resource: &'static str,
    iam_state: IamState,
    workload: Workload,
    rows: Vec<(&'static str, Vec<&'static str>)>,
    /// Whether the rows make the mistake of including the role's path.
    row_has_path: bool,
    entry: Option<(EntryType, Vec<&'static str>, Option<&'static str>)>,
}

#[derive(Debug, Clone)]
pub(super) struct ClusterSpec {
    mode: Mode,
    actors: Vec<TestPrincipal>,
    maps_account: bool,
    users: Vec<&'static str>,
    groups: Vec<&'static str>,
}

/// Picks `usual` three times in four, and otherwise one of `odd`.
fn mostly<T: Clone + std::fmt::Debug + 'static>(
    usual: T,
    odd: &[T],
) -> impl Strategy<Value = T> + use<T> {
    prop_oneof![3 => Just(usual), 1 => select(odd.to_vec())]
}

fn actor() -> impl Strategy<Value = TestPrincipal> {
    let row = prop_oneof![
        2 => (select(&USERNAMES[..]), subsequence(&GROUPS[..], 0..4)),
        1 => select(&NODE_ROWS[..]).prop_map(|(name, groups)| (name, groups.to_vec())),
    ];
    let node_types = [EntryType::Ec2Linux, EntryType::Ec2Windows, EntryType::FargateLinux];
    let policies = [None, Some("AmazonEKSViewPolicy"), Some("AmazonEKSClusterAdminPolicy")];
    let entry = (
        mostly(EntryType::Standard, &node_types),
        subsequence(vec!["devs", "owners"], 0..2),
        select(policies.to_vec()),
    );
    let resources = ["role/team/r", "user/ci/u", "role/aws-service-role/x/AWSServiceRoleForX"];
    let node_groups = ["AL2023", "WINDOWS_CORE", "CUSTOM"].map(Workload::NodeGroup);
    (
        mostly(HOME, &[OTHER]),
        mostly("role/r", &resources),
        mostly(IamState::Alive, &[IamState::Recreated, IamState::Deleted]),
        mostly(
            Workload::None,
            &[&node_groups[..], &[Workload::Fargate, Workload::Capability]].concat(),
        ),
        collection::vec(row, 0..3),
        any::<bool>(),
        option::of(entry),
    )
        .prop_map(|(account, resource, iam_state, workload, rows, row_has_path, entry)| {
            let can_run_workloads =
                account == HOME && resource.starts_with("role/") && resource.len() < 12;
            let workload = if can_run_workloads { workload } else { Workload::None };
            TestPrincipal { account, resource, iam_state, workload, rows, row_has_path, entry }
        })
}

fn plain_admin() -> TestPrincipal {
    TestPrincipal {
        account: HOME,
        resource: "role/r",
        iam_state: IamState::Alive,
        workload: Workload::None,
        rows: vec![("ana", vec!["system:masters"])],
        row_has_path: false,
        entry: Some((EntryType::Standard, vec!["owners"], None)),
    }
}

pub(super) fn spec() -> impl Strategy<Value = ClusterSpec> {
    (
        mostly(Mode::ApiAndConfigMap, &[Mode::ConfigMap]),
        (collection::vec(actor(), 0..6), option::of(Just(plain_admin())))
            .prop_map(|(actors, admin)| actors.into_iter().chain(admin).collect()),
        proptest::bool::weighted(0.15),
        subsequence(&BOUND_USERS[..], 0..5),
        subsequence(&BOUND_GROUPS[..], 0..5),
    )
        .prop_map(|(mode, actors, maps_account, users, groups)| ClusterSpec {
            mode,
            actors,
            maps_account,
            users,
            groups,
        })
}

fn read<T>(value: T) -> Reading<T> {
    Reading::Read { at: NOW, value }
}

impl TestPrincipal {
    fn rows(&self, principal: &Principal) -> impl Iterator<Item = Value> {
        let arn = if self.row_has_path { principal.clone() } else { principal.as_caller() };
        let row = move |(name, groups): &(_, _)| json!({ "rolearn": arn, "username": name, "groups": groups });
        self.rows.iter().map(row)
    }

    fn entry(&self, principal: &Principal) -> Option<AccessEntry> {
        let (entry_type, groups, policy) = self.entry.clone()?;
        // EKS gives the role of a capability a policy of its own.
        let policies = policy
            .into_iter()
            .chain((self.workload == Workload::Capability).then_some("AmazonEKSKROPolicy"));
        let policies = policies.map(|name| AccessPolicy::from_arn(name, PolicyScope::Cluster));
        let mut entry = AccessEntry {
            principal: principal.clone(),
            entry_type,
            username: principal.default_username(),
            groups: groups.into_iter().map(str::to_owned).collect(),
            policies: policies.collect(),
            created_at: Some(ENTRIES_MADE),
        };
        if entry.entry_type.is_node() {
            let is_fargate = entry.entry_type == EntryType::FargateLinux;
            entry.username = if is_fargate { BY_SESSION } else { EC2 }.to_owned();
            (entry.groups, entry.policies) = (vec!["system:nodes".to_owned()], Vec::new());
        }
        Some(entry)
    }
}

impl ClusterSpec {
    fn principals(&self) -> impl Iterator<Item = (&TestPrincipal, Principal)> {
        self.actors.iter().enumerate().map(|(index, actor)| {
            // Neighbours in different accounts share a number, so that the two accounts have
            // principals with the same name.
            let twin = &self.actors[index - index % 2];
            let number = if twin.account == actor.account { index } else { index - index % 2 };
            let arn = format!("arn:aws:iam::{}:{}{number}", actor.account, actor.resource);
            (actor, arn.parse().unwrap())
        })
    }

    fn fleet(&self) -> Snapshot {
        let mut fleet = Snapshot::empty(NOW);
        for account in [HOME, OTHER] {
            let mut iam = Vec::new();
            for (actor, arn) in self.principals().filter(|(actor, _)| actor.account == account) {
                let created = match actor.iam_state {
                    IamState::Alive => 50,
                    IamState::Recreated => 200,
                    IamState::Deleted => continue,
                };
                iam.push(Identity { arn, created_at: Timestamp::constant(created, 0) });
            }
            let blank = Account::unread(None, Vec::new(), Unread::new(Cause::Skipped, "", ""));
            let known = Account {
                unread: None,
                iam: read(iam.into_iter().map(|identity| (identity, None)).collect::<Iam>()),
                ..blank
            };
            fleet.accounts.insert(account.parse().unwrap(), known);
        }
        fleet
    }

    fn rbac(&self) -> Rbac {
        let by_arn = self.principals().map(|(_, who)| who.as_caller().to_string()).step_by(2);
        let users = self.users.iter().map(ToString::to_string).chain(by_arn).map(RbacSubject::User);
        let groups = self.groups.iter().map(|name| RbacSubject::Group(name.to_string()));
        let bindings = users.chain(groups).enumerate().map(|(index, subject)| Binding {
            name: format!("binding-{index}"),
            namespace: (index % 2 == 0).then(|| "shop".to_owned()),
            subjects: vec![subject],
            role: RoleRef::ClusterRole(format!("role-{index}")),
            rules: vec![PolicyRule {
                resources: vec![format!("resource-{index}")],
                ..everything()[0].clone()
            }],
        });
        let admins = ["system:masters", "owners"].map(admin_binding);
        Rbac { bindings: bindings.chain(admins).map(Arc::new).collect(), ..Rbac::default() }
    }

    pub(super) fn build(&self) -> (Cluster, Snapshot) {
        let rows: Value = self
            .principals()
            .flat_map(|(actor, who)| actor.rows(&who).collect::<Vec<_>>())
            .collect();
        let mut data = BTreeMap::from([("mapRoles".to_owned(), rows.to_string())]);
        data.extend(self.maps_account.then(|| ("mapAccounts".to_owned(), format!("['{OTHER}']"))));
        let entries = self.principals().filter_map(|(actor, who)| actor.entry(&who));
        let mut groups = Vec::new();
        let mut profiles = Vec::new();
        let mut capabilities = Vec::new();
        for (actor, role) in self.principals() {
            let name = role.name.clone();
            let status = "ACTIVE".to_owned();
            let created_at = None;
            let health_issues = Vec::new();
            match actor.workload {
                Workload::NodeGroup(ami) => {
                    let ami_type = Some(ami.to_owned());
                    groups.push(NodeGroup {
                        name,
                        role,
                        status,
                        created_at,
                        ami_type,
                        health_issues,
                    });
                }
                Workload::Fargate => {
                    profiles.push(FargateProfile { name, role, status, created_at, health_issues });
                }
                Workload::Capability => capabilities.push(role),
                Workload::None => {}
            }
        }
        let cluster = Cluster {
            arn: format!("arn:aws:eks:eu-west-1:{HOME}:cluster/prod").parse().unwrap(),
            details: read(ClusterDetails {
                server_identity: None,
                version: None,
                mode: self.mode,
                status: "ACTIVE".to_owned(),
                created_at: None,
                tags: BTreeMap::new(),
                endpoint: None,
                network: Network::default(),
                audit_logging: false,
                authenticator_logging: false,
                oidc_issuer: None,
                cluster_role: None,
                auto_mode: false,
                auto_mode_node_role: None,
            }),
            entries: if self.mode.uses_entries() {
                read(entries.collect())
            } else {
                Reading::Absent { at: NOW }
            },
            aws_auth: read(ConfigMap { data, ..ConfigMap::default() }),
            node_groups: read(groups),
            fargate_profiles: read(profiles),
            capability_roles: read(capabilities),
            rbac: read(self.rbac()),
            oidc_providers: read(Vec::new()),
            pod_identities: None,
            sign_ins: None,
            read_until: std::collections::BTreeMap::new(),
            merged_from: None,
            probe: Probe::default(),
        };
        (cluster, self.fleet())
    }
}
