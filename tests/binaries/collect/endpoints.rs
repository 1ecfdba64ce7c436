//! The clusters' own API servers.

use std::time::Duration;

use serde_json::json;

use super::{explains, scan, text};
use crate::support::{Api, Cluster, Fake, Fault, MEMBER, Mode, REGION, Subject, When, rbac};

#[test]
fn each_kind_of_refusal_has_its_own_fix() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("old", Mode::ConfigMap).api(Api::Unauthorized));
    fake.add(Cluster::healthy("new", Mode::Dual).api(Api::Unauthorized));
    fake.add(Cluster::healthy("forbidden", Mode::Dual).forbid("configmaps"));
    fake.add(Cluster::healthy("no-rbac", Mode::Dual).forbid("clusterroles"));
    fake.add(Cluster::healthy("impostor", Mode::Dual).api(Api::WrongCa));
    let scan = scan(&fake, "").exits(3);
    let aws_auth = |name| &scan.cluster(name)["aws_auth"];
    explains(aws_auth("old"), "denied", &["401", "row", "eks-access-auditor onboard"]);
    explains(aws_auth("new"), "denied", &["401", "Create an access entry"]);
    explains(aws_auth("forbidden"), "denied", &["403", "AmazonEKSViewPolicy"]);
    assert_eq!(scan.cluster("forbidden")["rbac"]["state"], "read");
    assert_eq!(aws_auth("no-rbac")["state"], "read");
    explains(&scan.cluster("no-rbac")["rbac"], "denied", &["403", "RBAC manifest"]);
    explains(aws_auth("impostor"), "unreachable", &["own CA"]);
    assert_eq!(fake.count(When::operation("get configmaps").cluster("impostor")), 0);
}

#[test]
fn an_unreachable_endpoint_is_diagnosed_from_the_cluster_settings() {
    let fake = Fake::start();
    let add = |name, vpc| {
        let cluster = Cluster::healthy(name, Mode::Dual).api(Api::Refused);
        fake.add(cluster.described(&json!({"resourcesVpcConfig": vpc})));
    };
    let private = |own: Option<&str>, additional: &[&str]| {
        json!({
            "endpointPublicAccess": false, "endpointPrivateAccess": true,
            "clusterSecurityGroupId": own, "securityGroupIds": additional,
        })
    };
    add("both", private(Some("sg-own"), &["sg-a"]));
    add("additional", private(None, &["sg-a"]));
    add("neither", private(None, &[]));
    add("listed", json!({"publicAccessCidrs": ["192.0.2.0/24"]}));
    let scan = scan(&fake, "").exits(3);
    let says = |name, phrases| explains(&scan.cluster(name)["aws_auth"], "unreachable", phrases);
    says("both", &["private only", "cluster security group sg-own", "additional security group"]);
    says("additional", &["auditor in an additional security group (sg-a)."]);
    says("neither", &["network interfaces"]);
    says("listed", &["publicAccessCidrs admit only 192.0.2.0/24"]);
    scan.report.never_mentions("client error");
}

#[test]
fn rotating_cas_outposts_and_a_missing_aws_auth_are_all_read() {
    let outpost = |etcd: Option<&str>| {
        json!({"outpostConfig": {
            "outpostArns": [], "controlPlaneInstanceType": "m5.large", "etcdInstanceType": etcd,
        }})
    };
    let fake = Fake::start();
    fake.add(Cluster::healthy("rotating", Mode::Dual).api(Api::RotatingCa));
    fake.add(Cluster::healthy("by-id", Mode::ConfigMap).described(&outpost(None)));
    fake.add(Cluster::healthy("by-name", Mode::Dual).described(&outpost(Some("m5d.large"))));
    fake.add(Cluster::empty("bare", Mode::Dual));
    assert_eq!(scan(&fake, "").exits(1).complete().cluster("bare")["aws_auth"]["state"], "absent");
}

#[test]
fn no_token_goes_to_a_plain_http_endpoint() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual).described(&json!({"endpoint": fake.endpoint()})));
    scan(&fake, "").exits(3).has_gap("aws-auth", "failed", &["HTTPS"]);
}

#[test]
fn bindings_are_joined_to_the_role_of_their_own_namespace() {
    let reading = |resource| [rbac::rule(&[""], &[resource], &["get"])];
    let devs = Subject::Group("devs");
    // In a RoleBinding, a service account is of the binding's namespace unless it says otherwise.
    let robot = |name, role| {
        rbac::role_binding("a", name, "ClusterRole", role, Subject::ServiceAccount("", "ci"))
    };
    let fake = Fake::start();
    fake.add(
        Cluster::healthy("prod", Mode::Api)
            .rbac(rbac::role("a", "reader", &reading("pods")))
            .rbac(rbac::role("b", "reader", &reading("secrets")))
            .rbac(rbac::cluster_role("reader", &reading("nodes")))
            .rbac(rbac::role_binding("a", "local", "Role", "reader", devs))
            .rbac(rbac::role_binding("a", "shared", "ClusterRole", "reader", devs))
            .rbac(rbac::role_binding("c", "dangling", "Role", "reader", devs))
            .rbac(robot("strong", "admin"))
            .rbac(robot("weak", "view")),
    );
    let scan = scan(&fake, "").exits(0).complete();
    let bindings = scan.cluster("prod")["rbac"]["value"]["bindings"].as_array().unwrap();
    let named = |name| bindings.iter().find(|binding| text(&binding["name"]) == name);
    assert_eq!(named("local").unwrap()["rules"][0]["resources"], json!(["pods"]));
    assert_eq!(named("shared").unwrap()["rules"][0]["resources"], json!(["nodes"]));
    assert_eq!(named("dangling").unwrap()["rules"], json!([]));
    assert_eq!(
        named("strong").unwrap()["subjects"],
        json!([{"user": "system:serviceaccount:a:ci"}])
    );
    assert_eq!(named("weak"), None);
}

#[test]
fn rbac_is_read_from_32_clusters_at_most_and_the_others_wait() {
    let fake = Fake::start();
    for n in 0..40 {
        fake.add(Cluster::healthy(&format!("slow-{n}"), Mode::ConfigMap));
    }
    fake.inject(When::operation("list clusterrolebindings"), Fault::Delay(Duration::from_secs(2)));
    scan(&fake, "--eks-burst 1000").exits(0).complete();
    let calls = fake.calls();
    let until_one_ends = calls.iter().take_while(|call| call.operation != "list roles");
    let started =
        until_one_ends.filter(|call| call.operation == "list clusterrolebindings").count();
    assert!((1..=32).contains(&started), "{started}");
}

#[test]
fn silent_endpoints_hold_up_no_other_cluster() {
    let fake = Fake::start();
    for n in 0..5 {
        fake.add(Cluster::healthy(&format!("silent-{n}"), Mode::Dual).api(Api::Hanging));
    }
    fake.add(Cluster::healthy_in(MEMBER, REGION, "later", Mode::Dual));
    fake.add(Cluster::healthy("mute", Mode::Dual));
    fake.inject(When::service("kubernetes").cluster("mute"), Fault::Hang);
    let scan = scan(&fake, "--org --concurrency 1 --eks-burst 200").exits(3);
    explains(&scan.cluster("silent-0")["aws_auth"], "unreachable", &["did not answer"]);
    explains(&scan.cluster("mute")["rbac"], "unreachable", &["did not answer"]);
    assert_eq!(fake.count(When::service("kubernetes").cluster("mute")), 2);

    // With one account at a time, the second was read before any endpoint had been given up on.
    let calls = fake.calls();
    let last = |name| {
        calls.iter().rposition(|c| c.service == "kubernetes" && c.cluster.as_deref() == Some(name))
    };
    assert!(last("later").unwrap() < last("silent-0").unwrap());
}
