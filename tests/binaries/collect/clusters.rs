//! What EKS says of a cluster.

use std::time::Duration;

use serde_json::json;

use super::{explains, scan};
use crate::support::{Cluster, Entry, Fake, Fault, Mode, NodeGroup, When, role};

#[test]
fn a_cluster_is_read_in_full() {
    let fake = Fake::start();
    let developer = Entry::standard(&role("teams/Dev")).username("dev").groups(&["devs"]);
    let sick = NodeGroup::linux(&role("Nodes")).degraded("AccessDenied", "no way in");
    fake.add(
        Cluster::healthy("prod", Mode::Dual)
            .tag("team", "core")
            .entry(developer.policy("AmazonEKSEditPolicy", &["dev-*"]))
            .node_group("workers", sick)
            .capability(&role("Argo")),
    );
    let scan = scan(&fake, "").exits(1).complete();
    let prod = scan.cluster("prod");
    assert_eq!(prod["details"]["value"]["mode"], "API_AND_CONFIG_MAP");
    assert_eq!(prod["details"]["value"]["tags"]["team"], "core");
    let mut entries = prod["entries"]["value"].as_array().unwrap().iter();
    let entry = entries.find(|entry| entry["principal"] == role("teams/Dev")).unwrap();
    assert_eq!((&entry["username"], &entry["groups"]), (&json!("dev"), &json!(["devs"])));
    let edit = json!({"name": "AmazonEKSEditPolicy", "scope": {"namespaces": ["dev-*"]}});
    assert_eq!(entry["policies"], json!([edit]));
    assert_eq!(prod["node_groups"]["value"][0]["health_issues"][0], "AccessDenied: no way in");
    assert_eq!(prod["fargate_profiles"]["value"][0]["role"], role("Fargate"));
    assert_eq!(prod["capability_roles"]["value"], json!([role("Argo")]));
    assert_eq!(prod["aws_auth"]["value"]["managers"][0]["name"], "vpcLambda");
}

#[test]
fn a_config_map_cluster_is_never_asked_for_entries_or_capabilities() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("old", Mode::ConfigMap));
    assert_eq!(scan(&fake, "").exits(0).complete().cluster("old")["entries"]["state"], "absent");
    for operation in ["ListAccessEntries", "ListCapabilities"] {
        assert_eq!(fake.count(When::operation(operation)), 0);
    }
}

#[test]
fn what_vanishes_after_it_was_listed_is_left_out() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("gone", Mode::Api).vanishing("gone"));
    fake.add(Cluster::healthy("prod", Mode::Api).vanishing(&role("Admin")).vanishing("workers"));
    let scan = scan(&fake, "").exits(1).complete();
    assert_eq!(scan.names(), ["prod"]);
    assert_eq!(scan.cluster("prod")["entries"]["value"].as_array().unwrap().len(), 3);
    assert_eq!(scan.cluster("prod")["node_groups"]["value"], json!([]));
}

#[test]
fn one_unreadable_entry_makes_all_of_them_unread() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api));
    fake.inject(When::operation("ListAssociatedAccessPolicies").nth(2), Fault::Denied);
    scan(&fake, "").exits(3).has_gap(
        "access-entries",
        "denied",
        &["eks:ListAssociatedAccessPolicies"],
    );
}

#[test]
fn a_cluster_that_is_not_running_or_has_no_known_mode_is_unread() {
    let cases = [
        ("creating", json!({"status": "CREATING", "endpoint": null}), "in-transition", "CREATING"),
        ("failed", json!({"status": "FAILED"}), "failed", "FAILED"),
        ("modeless", json!({"accessConfig": null}), "failed", "no authentication mode"),
        ("newer", json!({"accessConfig": {"authenticationMode": "OIDC"}}), "failed", "\"OIDC\""),
    ];
    let fake = Fake::start();
    for (name, description, ..) in &cases {
        fake.add(Cluster::healthy(name, Mode::Dual).described(description));
    }
    fake.add(Cluster::healthy("updating", Mode::Dual).described(&json!({"status": "UPDATING"})));
    let scan = scan(&fake, "").exits(3);
    assert_eq!(scan.report.gaps().len(), cases.len());
    for (name, _, kind, phrase) in cases {
        explains(&scan.cluster(name)["details"], kind, &[phrase]);
    }
}

#[test]
fn skipped_sources_are_gaps_and_cost_no_calls() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual));
    let scan = scan(&fake, "--skip rbac,iam").exits(0);
    scan.has_gap("rbac", "skipped", &[]);
    scan.has_gap("iam", "skipped", &[]);
    assert_eq!((fake.count(When::service("iam")), fake.count(When::service("kubernetes"))), (0, 1));
}

#[test]
fn eks_is_called_no_faster_than_the_rate() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api));
    scan(&fake, "--eks-rate 10 --eks-burst 1").exits(0).complete();
    let calls = fake.calls();
    let times: Vec<_> = calls.iter().filter(|c| c.service == "eks").map(|c| c.at).collect();
    // From before the first call was cleared, so that a slow machine can only add to it.
    let took = *times.last().unwrap() - calls[0].at;
    let pauses = u32::try_from(times.len() - 1).unwrap();
    assert!(pauses > 10 && took >= Duration::from_millis(100) * pauses, "{pauses} in {took:?}");
}

#[test]
fn organizations_is_called_no_faster_than_its_quota() {
    let fake = Fake::start();
    for number in 10..25 {
        fake.world().account(&format!("3333333333{number}")).state = "SUSPENDED";
    }
    fake.world().paging.size = Some(1);
    scan(&fake, "--org").exits(0).complete();
    let calls = fake.calls();
    let pages: Vec<_> = calls.iter().filter(|call| call.operation == "ListAccounts").collect();
    // Eight pages go at once, and the other eight take a second.
    assert_eq!(pages.len(), 16);
    assert!(pages[15].at - calls[0].at >= Duration::from_secs(1));
}

#[test]
fn policies_are_listed_for_each_entry_that_can_have_one() {
    let fake = Fake::start();
    let kinds = ["EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "EC2", "HYBRID_LINUX", "STANDARD"];
    let entries = kinds.map(|kind| Entry::typed(&role(kind), kind));
    fake.add(entries.into_iter().fold(Cluster::empty("prod", Mode::Api), Cluster::entry));
    fake.cli("scan").json().exits(1);
    let listed = |kind| {
        fake.count(When::operation("ListAssociatedAccessPolicies").resource(&format!("/{kind}/")))
    };
    assert_eq!(kinds.map(listed), [0, 0, 0, 1, 1, 1]);
}
