//! Changes that are easy to miss, because a write cannot be read or an alert went elsewhere.

use serde_json::json;

use super::*;
use crate::support::{Fault, When};

fn with_eve(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

/// Logs a call by `mallory` as EKS logs it without bodies.
fn log_bare(cluster: Cluster, verb: &str) -> Cluster {
    let mut event = cluster.audit_event(&role("Admin"), "mallory", Timestamp::now());
    event["verb"] = json!(verb);
    event["level"] = json!("Metadata");
    event.as_object_mut().expect("an event").retain(|key, _| !key.ends_with("Object"));
    if verb == "deletecollection" {
        event["objectRef"] = json!({"resource": "configmaps", "namespace": "kube-system"});
        event["requestURI"] = json!("/api/v1/namespaces/kube-system/configmaps");
    }
    cluster.log(event)
}

/// Takes the first scans of a cluster whose aws-auth only the audit log can show.
fn private(cluster: Cluster) -> (Scans, ClusterId) {
    let scans = Scans::on(Store::Folder);
    let id = scans.add(cluster.audit_logging().private());
    for _ in 0..2 {
        scans.baseline("").exits(3);
    }
    (scans, id)
}

fn dual() -> Cluster {
    Cluster::healthy("prod", Mode::Dual)
}

fn author(finding: &Value) -> &str {
    text(&finding["changed_by"]["who"]).rsplit('/').next().unwrap_or_default()
}

#[test]
fn an_aws_auth_that_was_recreated_in_a_private_cluster_is_announced_with_its_author() {
    let (scans, prod) = private(dual().audited(&role("Admin"), "founder"));
    let scan = scans.after(&prod, |cluster| {
        let deleted = cluster.without_aws_auth().audited(&role("Admin"), "mallory");
        log_bare(with_eve(deleted), "create")
    });
    let scan = scan.exits(3).prints("who has access now is unknown");
    assert_eq!(author(scan.finding("transient-access")), "mallory");
    assert_eq!(scans.alerts(), ["new transient-access"]);
    scans.scan("").exits(3);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn the_first_logged_edit_of_a_private_cluster_is_announced_with_its_author() {
    let (scans, prod) = private(dual());
    let scan = scans.after(&prod, |cluster| with_eve(cluster).audited(&role("Admin"), "mallory"));
    let scan = scan.exits(1).prints("Any of its admins may be new: role/Eve");
    assert_eq!(author(scan.finding("access-changed")), "mallory");
    assert!(scans.alerts().contains(&"new access-changed".to_owned()));
}

#[test]
fn deleting_every_config_map_is_a_deletion_of_aws_auth() {
    let cluster = || with_eve(dual()).audited(&role("Admin"), "founder");
    for (scans, prod) in [Scans::of(cluster()), private(cluster())] {
        let scan = scans.after(&prod, |it| log_bare(it.without_aws_auth(), "deletecollection"));
        assert_eq!(author(scan.exits(1).finding("aws-auth-deleted")), "mallory");
    }
}

#[test]
fn a_source_that_is_denied_after_it_worked_alerts_at_the_second_failure() {
    let bare_denial = r#"{"__type": "AccessDeniedException", "message": "Access denied"}"#;
    for (operation, fault, source) in [
        ("FilterLogEvents", Fault::Denied, "audit-log"),
        ("LookupEvents", Fault::Denied, "cloudtrail"),
        ("ListFargateProfiles", Fault::Reply(403, bare_denial), "fargate-profiles"),
    ] {
        let scans = Scans { skip: "", ..Scans::on(Store::Folder) };
        let prod = scans.add(dual().audit_logging());
        scans.baseline("").exits(0);
        scans.edit(&prod, |cluster| with_eve(cluster).without_row(&role("Eve")));
        scans.inject(When::operation(operation), fault);
        assert_eq!(scans.scan("").exits(0).gap()["source"], source);
        assert_eq!(scans.alerts(), NOTHING, "{source}");
        scans.scan("").exits(0);
        assert_eq!(scans.alerts(), [format!("new gap {source}")]);
        scans.heal();
        scans.scan("").exits(0);
        assert_eq!(scans.alerts(), [format!("resolved gap {source}")]);
    }
}

#[test]
fn ack_refuses_a_change_whose_alert_was_not_delivered() {
    let (scans, prod) = Scans::of(dual());
    let id = scans.after(&prod, with_viewer("Eve")).finding("access-changed")["id"].clone();
    scans.inject(When::service("sns"), Fault::Denied);
    scans.after(&prod, with_admin("Eve")).exits(2);
    let ack = |flags: &str| scans.command(&format!("ack {} {flags}", text(&id))).run();
    let refused = ack("").exits(2);
    assert!(refused.to_string().contains("became cluster admin"), "{refused}");
    ack("--force").exits(0).prints("Acknowledged");
}

#[test]
fn a_scan_that_publishes_to_a_test_topic_leaves_the_alert_for_the_real_one() {
    let (scans, prod) = Scans::of(dual());
    let test = scans.fake.topic("test");
    scans.edit(&prod, with_admin("Eve"));
    scans.scan(&format!("--topic-arn {test}")).exits(1);
    assert_eq!(scans.alerts_to(&test), ["new access-changed Eve"]);
    scans.scan("").exits(1);
    assert_eq!(scans.alerts(), ["new access-changed Eve"]);
}
