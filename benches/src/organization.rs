//! The organization that is scanned.

use std::time::Duration;

use serde_json::{Value, json};

use crate::iam;
use crate::support::trust::{self, GITHUB, Statement};
use crate::support::{
    Cluster, ClusterId, Entry, Fake, HUB, Mode, Row, Subject, World, days_ago, rbac, role_in, time,
};

pub(crate) const CLUSTERS_IN_AN_ACCOUNT: usize = 3;
const LATENCY: Duration = Duration::from_millis(50);
pub(crate) const REGIONS: &str = "us-east-1 us-east-2 us-west-1 us-west-2 ca-central-1 sa-east-1 eu-west-1 \
    eu-west-2 eu-west-3 eu-central-1 eu-north-1 ap-south-1 ap-northeast-1 ap-northeast-2 \
    ap-northeast-3 ap-southeast-1 ap-southeast-2";
const CLUSTERS: [(&str, &str); CLUSTERS_IN_AN_ACCOUNT] =
    [("prod", "us-east-1"), ("staging", "us-west-2"), ("dev", "eu-west-1")];

/// How much there is besides the principals that have access.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Furnishing {
    /// Nine RBAC objects in a cluster, and only the IAM roles that clusters name.
    Sparse,
    /// 170 RBAC objects in a cluster, about what EKS starts with. An account has 100 more roles
    /// without policies, and 300 with.
    LivedIn,
    /// Also trust policies of the usual kinds, Identity Center, and both logs in every cluster.
    Full,
}

/// `AUDITOR_BENCH_ACCOUNTS` makes a fleet small enough to profile.
pub(crate) fn size_or(usual: usize) -> usize {
    std::env::var("AUDITOR_BENCH_ACCOUNTS").map_or(usual, |count| count.parse().expect("a number"))
}

pub(crate) fn member(number: usize) -> String {
    format!("2{number:011}")
}

pub(crate) fn empty() -> Fake {
    let fake = Fake::start();
    let mut world = fake.world();
    (world.share_api_server, world.log_calls) = (true, false);
    // boto3 signs its tokens for the endpoint that it is given.
    world.accept_tokens_for_own_endpoint = true;
    drop(world);
    fake
}

pub(crate) fn of(accounts: usize, furnishing: Furnishing) -> Fake {
    let fake = empty();
    let mut world = fake.world();
    world.latency = LATENCY;
    let is_lived_in = furnishing != Furnishing::Sparse;
    let (rbac, other_roles) = if is_lived_in { (stock_rbac(), 100) } else { (Vec::new(), 0) };
    if is_lived_in {
        world.scps = Some(iam::scps());
    }
    let members = (1..accounts).map(member);
    for account in members.chain([HUB.to_owned()]) {
        for region in REGIONS.split_whitespace() {
            world.account(&account).region(region);
        }
        for (name, region) in CLUSTERS {
            world.add(Cluster { rbac: rbac.clone(), ..cluster(&account, region, name) });
        }
        for number in 0..other_roles {
            let role = role_in(&account, &format!("service-role/application-task-role-{number}"));
            world.create_principal(&role, time("2025-01-01T00:00:00Z"));
            if furnishing == Furnishing::Full {
                world.trust(&role, &trust_policy(&account, number));
            }
        }
        if is_lived_in {
            iam::furnish(&mut world, &account);
        }
        if furnishing == Furnishing::Full {
            add_people_and_logs(&mut world, &account);
        }
    }
    drop(world);
    fake
}

/// In turn: a service, a service account, a pipeline, and a role with an administrator's account.
fn trust_policy(account: &str, number: usize) -> Vec<Value> {
    let issuer = ClusterId::new(account, "us-east-1", "prod").issuer();
    let audience = |statement: Value, issuer: &str| {
        statement.when("StringEquals", &format!("{issuer}:aud"), "sts.amazonaws.com")
    };
    match number % 4 {
        0 => vec![trust::service("ecs-tasks.amazonaws.com").when(
            "StringEquals",
            "aws:SourceAccount",
            account,
        )],
        1 => vec![audience(
            trust::subject(&issuer, &format!("system:serviceaccount:apps:app-{number}")),
            &issuer,
        )],
        2 => vec![audience(
            trust::subject(GITHUB, &format!("repo:example/app-{number}:ref:refs/heads/main")),
            GITHUB,
        )],
        _ => vec![
            trust::allow(&role_in(account, "service-role/application-task-role-2")),
            trust::allow(&format!("arn:aws:iam::{HUB}:root")).when(
                "Bool",
                "aws:MultiFactorAuthPresent",
                "true",
            ),
        ],
    }
}

/// Ten people are admins through Identity Center, and every team has signed in this week.
fn add_people_and_logs(world: &mut World, account: &str) {
    let admins = world.permission_set(account, "Platform");
    let people: Vec<_> = (0..10).map(|number| format!("user-{number}@example.com")).collect();
    world.assign(&admins, Some("platform"), &people.iter().map(String::as_str).collect::<Vec<_>>());
    for (name, region) in CLUSTERS {
        let id = ClusterId::new(account, region, name);
        let mut cluster =
            world.cluster(&id).expect("a cluster").clone().entry(Entry::admin(&admins));
        for number in 0..9 {
            let team = id.role(&format!("{name}-team-{number}"));
            world.trust(&team, &trust_policy(account, number));
            cluster = cluster.signed_in(&Row::new(&team, "team", &["developers"]), days_ago(2));
        }
        world
            .add(cluster.logging_sign_ins(0..7).audited(&id.role("Admin"), "ann").tag("env", name));
    }
}

/// Has 13 principals, in the mode that costs most calls. Three have a row and an entry, and for
/// one of those the two disagree, so every cluster has findings and an alert.
fn cluster(account: &str, region: &str, name: &str) -> Cluster {
    let team = |number| role_in(account, &format!("{name}-team-{number}"));
    let mut cluster = Cluster::healthy_in(account, region, name, Mode::Dual);
    for number in 0..7 {
        cluster = cluster.entry(Entry::viewer(&team(number)));
    }
    for number in 7..9 {
        let (role, groups) = (team(number), ["developers"]);
        let username = format!("team-{number}:{{{{SessionName}}}}");
        let entry = Entry::standard(&role).username(&username).groups(&groups);
        cluster = cluster.entry(entry).row(Row::new(&role, &username, &groups));
    }
    cluster.row(Row::admin(&team(0)))
}

/// With the fake's own: 70 cluster roles, 56 bindings of them, and 22 roles with a binding each.
/// As in EKS, a third of the bindings name a user, and the rest a service account.
fn stock_rbac() -> Vec<Value> {
    let rules = |count: usize| -> Vec<_> {
        let verbs = ["create", "get", "list", "patch", "update", "watch"];
        let rule = |n| rbac::rule(&["apps"], &[&format!("kind-{n}"), "replicasets/status"], &verbs);
        (0..count).map(rule).collect()
    };
    let for_number = |number: usize, mut binding: Value| {
        if !number.is_multiple_of(3) {
            binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "controller", "namespace": "kube-system"}]);
        }
        binding
    };
    let mut objects = Vec::new();
    for number in 0..64 {
        let name = format!("system:controller:controller-{number}");
        let user = Subject::User(&name);
        objects.push(rbac::cluster_role(&name, &rules(6)));
        if number < 53 {
            objects.push(for_number(number, rbac::cluster_role_binding(&name, &name, user)));
        }
        if number < 22 {
            let binding = rbac::role_binding("kube-system", &name, "Role", &name, user);
            objects
                .extend([rbac::role("kube-system", &name, &rules(3)), for_number(number, binding)]);
        }
    }
    for object in &mut objects {
        object["metadata"]["labels"] = json!({"kubernetes.io/bootstrapping": "rbac-defaults"});
        object["metadata"]["managedFields"] = json!([{
            "manager": "kube-apiserver", "operation": "Update", "time": "2025-06-01T00:00:00Z",
            "apiVersion": "rbac.authorization.k8s.io/v1", "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": {".": {}}}, "f:rules": {}},
        }]);
    }
    objects
}
