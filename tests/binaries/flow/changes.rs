//! The commands and settings that end a change. See also `src/state/tests`.

use serde_json::json;

use super::*;
use crate::support::{Fault, When};

fn dual() -> Cluster {
    Cluster::healthy("prod", Mode::Dual)
}

#[test]
fn a_change_ends_when_it_is_declared_and_never_begins_if_it_was() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::ConfigMap));
    let declare = || {
        let manifest = scans.cluster(&prod).aws_auth.expect("aws-auth").manifest();
        scans.write("aws-auth.json", manifest.to_string());
    };
    let scan = |code| changes(&scans.scan("--declared prod=aws-auth.json").exits(code));
    declare();
    scans.edit(&prod, |cluster| cluster.row(Row::admin(&role("Eve"))));
    assert_eq!(scan(1), ["new high access-changed Eve"]);
    declare();
    assert_eq!(scan(0), ["resolved high access-changed Eve"]);
    scans.edit(&prod, |cluster| cluster.row(Row::admin(&role("Bob"))).without_row(&role("Eve")));
    declare();
    assert_eq!(scan(0), NOTHING);
    assert_eq!(changes(&scans.scan("").exits(0)), NOTHING, "what was declared stays accepted");
}

#[test]
fn ack_accepts_one_change_as_it_was_last_seen() {
    for store in STORES {
        let scans = Scans::on(store);
        let prod = scans.add(conflicted("prod"));
        scans.baseline("").exits(1);
        let scan = scans.after(&prod, with_viewer("Eve")).exits(1);
        let [change, conflict] =
            ["access-changed", "dual-conflict"].map(|rule| text(&scan.finding(rule)["id"]));
        scans.after(&prod, with_admin("Bob")).exits(1);
        scans.alerts();

        let ack = |arguments: &str| scans.command(&format!("ack {arguments}")).run();
        ack(&format!("{change} 0123")).exits(2).complains("no open finding has the ID \"0123\"");
        ack(&format!("{change} {conflict}")).exits(2).complains("add a mute");
        ack(&format!("{change} --reason CHG-7")).exits(0).prints("role/Eve gained access");
        let expected = ["open high access-changed Bob", "resolved medium access-changed Eve"];
        assert_eq!(changes(&scans.scan("").exits(1)), expected);
        assert_eq!(scans.alerts(), ["resolved access-changed Eve"]);
        scans.command("history --cluster prod").run().exits(0).prints("acknowledged (CHG-7)");

        scans.edit(&prod, with_admin("Eve"));
        ack("--all --cluster prod").exits(0).prints("role/Bob").never_mentions("role/Eve");
        let expected = ["new high access-changed Eve", "resolved high access-changed Bob"];
        assert_eq!(changes(&scans.scan("").exits(1)), expected);
    }
}

#[test]
fn only_a_minor_change_that_has_not_changed_again_lapses_and_it_does_so_silently() {
    let (scans, prod) = Scans::of(dual());
    let scan = || changes(&scans.scan("--lapse-after 30d").exits(1));
    for change in [with_viewer("Mild"), with_viewer("Late"), with_viewer("Moved")] {
        scans.edit(&prod, change);
    }
    scans.after(&prod, with_admin("Grave")).exits(1);
    scans.wait_days(&prod, 29);
    let editor = Entry::standard(&role("Moved")).policy("AmazonEKSEditPolicy", &["shop"]);
    scans.edit(&prod, |cluster| cluster.entry(editor));
    assert!(scan().iter().all(|change| change.starts_with("open")));
    scans.alerts();

    scans.wait_days(&prod, 2);
    scans.edit(&prod, with_admin("Late"));
    let expected = [
        "new high access-changed Late",
        "open high access-changed Grave",
        "open medium access-changed Moved",
        "resolved medium access-changed Mild",
    ];
    assert_eq!(scan(), expected);
    assert_eq!(scans.alerts(), ["new access-changed Late"]);
    assert_eq!(scan().len(), 3);
}

#[test]
fn each_step_of_the_mode_alerts_until_it_is_acknowledged_or_declared() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::ConfigMap));
    scans.edit(&prod, |cluster| cluster.mode(Mode::Dual));
    scans.inject(When::operation("DescribeCluster").times(1), Fault::Denied);
    assert_eq!(changes(&scans.scan("").exits(3)), NOTHING);
    assert_eq!(changes(&scans.scan("").exits(0)), ["new medium mode-changed"]);
    assert_eq!(changes(&scans.scan("").exits(0)), ["open medium mode-changed"]);
    scans.alerts();

    let scan = scans.after(&prod, |cluster| cluster.mode(Mode::Api)).exits(1);
    let cut_off =
        ["Admin", "Fargate", "Nodes"].map(|who| format!("new medium access-changed {who}"));
    assert_eq!(changes(&scan)[..3], cut_off);
    assert!(scans.alerts().contains(&"new mode-changed".to_owned()));
    scans.command("ack --all --cluster prod").run().exits(0);
    assert!(changes(&scans.scan("").exits(1)).iter().all(|change| change.starts_with("resolved")));
    assert_eq!(changes(&scans.scan("").exits(1)), NOTHING);

    let (scans, prod) = Scans::of(dual());
    scans.after(&prod, |cluster| cluster.mode(Mode::Api)).exits(0);
    let eksctl = json!({
        "apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig",
        "metadata": {"name": "prod", "region": prod.region},
        "accessConfig": {"authenticationMode": "API"},
    });
    scans.write("eksctl.yaml", eksctl.to_string());
    assert_eq!(
        changes(&scans.scan("--declared eksctl.yaml").exits(0)),
        ["resolved medium mode-changed"]
    );
}
