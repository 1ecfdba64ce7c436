//! A member role or a snapshot from before the auditor read OIDC providers and Pod Identity.

use serde_json::json;

use super::*;
use crate::support::trust::pods;
use crate::support::{Fault, HUB, MEMBER, REGION, When, role_in};

const LISTS: [&str; 2] = ["ListIdentityProviderConfigs", "ListPodIdentityAssociations"];

/// Three clusters in two accounts. Each maps a role that trusts Pod Identity.
fn fleet() -> Scans {
    let scans = Scans::on(Store::Folder);
    for (account, name) in [(HUB, "prod"), (MEMBER, "ci"), (MEMBER, "tools")] {
        let pod = role_in(account, "Pod");
        let cluster = Cluster::healthy_in(account, REGION, name, Mode::Dual);
        scans.add(cluster.entry(Entry::viewer(&pod)));
        scans.world().trust(&pod, &[pods()]);
    }
    scans
}

fn deny_lists(fake: &Fake) {
    for operation in LISTS {
        fake.inject(When::operation(operation), Fault::Denied);
    }
}

/// Checks that the output has one non-essential gap for each new source, and no other gap.
#[track_caller]
fn has_two_gaps(output: &Output) {
    let [providers, associations] = output.gaps() else { panic!("two gaps\n{output}") };
    for (gap, source, actions) in [
        (providers, "oidc-providers", "Configs and eks:DescribeIdentityProviderConfig"),
        (associations, "pod-identities", "Associations and eks:DescribePodIdentityAssociation"),
    ] {
        assert_eq!([&gap["source"], &gap["kind"]], [source, "denied"]);
        assert_eq!([&gap["essential"], &gap["cluster"]], [&json!(false), &Value::Null]);
        let affected = format!("(3 clusters in accounts {HUB}, {MEMBER})");
        assert!(text(&gap["cause"]).ends_with(&affected), "{gap}");
        assert!(text(&gap["cure"]).contains(actions), "{gap}");
    }
}

#[test]
fn each_missing_permission_is_one_gap_in_every_command_and_changes_no_verdict() {
    let fake = fleet();
    let ranking = || fake.cli("migrate --org").json().list("clusters").to_vec();
    let before = ranking();
    deny_lists(&fake);

    has_two_gaps(&fake.cli("scan --org --save-snapshot fleet.json").json().exits(0));
    for command in ["audit fleet.json", "who --org", "who --snapshot fleet.json"] {
        has_two_gaps(&fake.cli(command).json().exits(0));
    }
    // Only the associations of the cluster that maps it can bear on one role.
    let revoke = fake.cli(&format!("revoke --snapshot fleet.json --principal {}", role("Pod")));
    let plan = revoke.json().exits(0);
    assert_eq!([&plan.gap()["source"], &plan.gap()["account"]], ["pod-identities", HUB]);
    // SARIF has each gap's fix in a message, and again in a property.
    for (format, fixes) in [("text", 1), ("markdown", 1), ("csv", 1), ("html", 1), ("sarif", 2)] {
        let report = fake.cli(&format!("audit fleet.json --format {format}")).run().exits(0).stdout;
        assert_eq!(report.matches("eks:DescribeIdentityProviderConfig").count(), fixes, "{format}");
    }
    assert!(before.iter().all(|cluster| cluster["migration"]["verdict"] == "ready"), "{before:?}");
    assert_eq!(ranking(), before);
}

#[test]
fn a_source_alerts_only_once_it_has_been_readable() {
    let scans = fleet();
    let alerts_of_next_scan = || {
        scans.scan("--org").exits(0);
        scans.alerts()
    };
    deny_lists(&scans);
    for _ in 0..3 {
        assert_eq!(alerts_of_next_scan(), NOTHING);
    }
    scans.heal();
    assert_eq!(alerts_of_next_scan(), NOTHING);

    deny_lists(&scans);
    assert_eq!(alerts_of_next_scan(), NOTHING);
    let both = |event: &str| {
        ["oidc-providers", "pod-identities"].map(|it| vec![format!("{event} gap {it}"); 3]).concat()
    };
    assert_eq!(alerts_of_next_scan(), both("new"));
    scans.heal();
    assert_eq!(alerts_of_next_scan(), both("resolved"));
}

#[test]
fn a_scan_that_cannot_tell_whether_associations_matter_leaves_their_gap_open() {
    let scans = Scans::on(Store::Folder);
    let pod = role_in(MEMBER, "Pod");
    scans.add(Cluster::healthy("prod", Mode::Api).entry(Entry::viewer(&pod)));
    scans.add(Cluster::healthy_in(MEMBER, REGION, "ci", Mode::Api));
    scans.world().trust(&pod, &[pods()]);
    scans.baseline("--org").exits(0);
    let alerts_of = |arguments| {
        scans.scan(arguments).exits(0);
        scans.alerts()
    };
    scans.inject(When::operation("ListPodIdentityAssociations"), Fault::Denied);
    assert_eq!(alerts_of("--org"), NOTHING);
    assert_eq!(alerts_of("--org --cluster ci"), NOTHING);
    assert_eq!(alerts_of("--org"), ["new gap pod-identities"]);
    for arguments in ["--org --cluster ci", "--org --skip iam", "--org"] {
        assert_eq!(alerts_of(arguments), NOTHING, "{arguments}");
    }
    scans.world().trust(&pod, &[]);
    assert_eq!(alerts_of("--org"), ["resolved gap pod-identities"]);
}

#[test]
fn an_accepted_gap_is_merged_unless_the_config_names_its_cluster() {
    let fake = fleet();
    deny_lists(&fake);
    let accepted_gaps = json!([
        {"source": "oidc-providers", "reason": "r", "owner": "o"},
        {"source": "pod-identities", "cluster": "prod", "reason": "r", "owner": "o"},
    ]);
    fake.write("auditor.yaml", json!({"accepted_gaps": accepted_gaps}).to_string());
    let scan = fake.cli("scan --org --config auditor.yaml").json().exits(0);
    let line = |gap: &Value| {
        let cluster = gap["cluster"].as_str().and_then(|arn| arn.rsplit('/').next());
        let accepted = if gap["accepted"].is_null() { "open" } else { "accepted" };
        format!("{} {} {accepted}", text(&gap["source"]), cluster.unwrap_or("fleet"))
    };
    assert_eq!(
        sorted(scan.gaps().iter().map(line)),
        [
            "oidc-providers fleet accepted",
            "pod-identities fleet open",
            "pod-identities prod accepted"
        ]
    );
}

#[test]
fn each_source_that_a_snapshot_lacks_is_one_gap_until_a_newer_one_has_it() {
    let scans = fleet();
    scans.cli("scan --org --save-snapshot old.json").run().exits(0);
    let mut snapshot: Value = serde_json::from_str(&scans.read("old.json")).unwrap();
    for cluster in snapshot["clusters"].as_array_mut().unwrap() {
        let readings = cluster.as_object_mut().unwrap();
        readings.retain(|name, _| !["oidc_providers", "pod_identities"].contains(&name.as_str()));
    }
    scans.write("old.json", snapshot.to_string());

    for command in ["audit old.json", "audit old.json", "who --snapshot old.json"] {
        let output = scans.command(command).json().exits(0);
        let sources: Vec<_> = output.gaps().iter().map(|gap| text(&gap["source"])).collect();
        assert_eq!(sources, ["oidc-providers", "pod-identities"]);
        for gap in output.gaps() {
            assert!(text(&gap["cause"]).contains("3 clusters"), "{gap}");
        }
        assert_eq!(scans.alerts(), NOTHING);
    }
    scans.cli("scan --org --save-snapshot new.json").run().exits(0);
    assert!(scans.cli("audit old.json new.json").json().exits(0).gaps().is_empty());
}

#[test]
fn a_merge_takes_the_newest_associations_and_marks_old_ones_as_stale() {
    let fake = fleet();
    fake.cli("scan --save-snapshot old.json").run().exits(0);
    fake.inject(When::operation("ListPodIdentityAssociations"), Fault::Denied);
    fake.cli("scan --save-snapshot new.json").run().exits(0);
    let audit = || fake.cli("audit old.json new.json").json().exits(0);
    assert!(audit().gaps().is_empty());

    let mut old = serde_json::from_str(&fake.read("old.json")).unwrap();
    turn_back(&mut old, SignedDuration::from_hours(24 * 30));
    for cluster in old["clusters"].as_array_mut().unwrap() {
        cluster["details"]["value"]["created_at"].take();
    }
    fake.write("old.json", old.to_string());
    let audit = audit();
    assert_eq!([&audit.gap()["source"], &audit.gap()["kind"]], ["pod-identities", "stale"]);
}
