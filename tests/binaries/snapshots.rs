//! Saved snapshots, how several add up, and exported copies of aws-auth.

use serde_json::{Value, json};

use crate::support::{
    Api, Cluster, ClusterId, Entry, Fake, Fault, MEMBER, Mode, Output, REGION, Row, When,
    repo_path, role, time,
};

fn conflicted(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::Dual)
        .row(Row::admin(&role("Ops")))
        .entry(Entry::viewer(&role("Ops")))
}

fn save(fake: &Fake, arguments: &str) -> Output {
    fake.cli(&format!("scan --save-snapshot {arguments}")).run()
}

fn refuse(fake: &Fake, id: &ClusterId) {
    fake.edit(id, |cluster| cluster.api(Api::Unauthorized));
}

/// Moves every reading of a snapshot into the past.
fn backdate(fake: &Fake, name: &str) {
    fn walk(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(walk),
            Value::Object(members) => members.iter_mut().for_each(|(key, value)| match &**key {
                "at" | "taken_at" => *value = json!("2026-06-01T00:00:00Z"),
                _ => walk(value),
            }),
            _ => {}
        }
    }
    let mut snapshot = serde_json::from_str(&fake.read(name)).expect("a snapshot");
    walk(&mut snapshot);
    fake.write(name, snapshot.to_string());
}

#[test]
fn scans_from_two_networks_add_up_in_either_order() {
    let fake = Fake::start();
    let (east, west) =
        (fake.add(conflicted("east")), fake.add(conflicted("west").api(Api::Unauthorized)));
    save(&fake, "nets/a.json").exits(1);
    refuse(&fake, &east);
    fake.add(conflicted(&west.name));
    save(&fake, "nets/b.json").exits(1);
    for files in ["nets/a.json nets/b.json", "nets/b.json nets/a.json", "nets"] {
        let audit = fake.cli(&format!("audit {files}")).json().exits(1);
        assert_eq!((audit.findings("dual-conflict").len(), audit.gaps().len()), (2, 0), "{files}");
    }
}

#[test]
fn the_freshest_reading_wins_and_a_deleted_or_recreated_cluster_keeps_nothing() {
    let fake = Fake::start();
    let [fixed, deleted, recreated] =
        ["fixed", "deleted", "recreated"].map(|name| fake.add(conflicted(name)));
    save(&fake, "old.json").exits(1);
    fake.edit(&fixed, |cluster| cluster.without_row(&role("Ops")));
    fake.remove(&deleted);
    fake.edit(&recreated, |cluster| {
        cluster.created(time("2026-06-01T00:00:00Z")).api(Api::Unauthorized)
    });
    save(&fake, "new.json").exits(3);
    let audit = fake.cli("audit new.json old.json").json().exits(3);
    assert_eq!(audit.list("clusters").len(), 2);
    assert_eq!((audit.verdict("fixed"), audit.verdict("recreated")), ("ready", "unknown"));
}

#[test]
fn an_old_reading_raises_findings_but_is_a_gap_and_never_ready() {
    let fake = Fake::start();
    let ids = [fake.add(conflicted("prod")), fake.add(Cluster::healthy("tidy", Mode::Dual))];
    save(&fake, "old.json").exits(1);
    backdate(&fake, "old.json");
    for id in &ids {
        refuse(&fake, id);
    }
    save(&fake, "new.json").exits(3);
    let audit = fake.cli("audit old.json new.json").json().exits(1);
    assert_eq!(
        (audit.rules_above_low(), audit.verdict("tidy")),
        (vec!["dual-conflict"], "unknown")
    );
    assert!(audit.gaps().iter().any(|gap| gap["source"] == "aws-auth" && gap["kind"] == "stale"));
    assert_eq!(audit.cluster("tidy")["aws_auth_copy"]["as_of"], "2026-06-01T00:00:00Z");
    assert_eq!(
        fake.cli("audit old.json new.json --max-snapshot-age 9999d")
            .json()
            .exits(1)
            .verdict("tidy"),
        "ready"
    );
}

#[test]
fn an_older_scan_fills_only_the_gaps_that_it_really_covered() {
    let fake = Fake::start();
    let moved = fake.add(Cluster::healthy("moved", Mode::ConfigMap));
    fake.add(Cluster::healthy_in(MEMBER, REGION, "theirs", Mode::Api));
    save(&fake, "whole.json --org").exits(0);
    save(&fake, &format!("narrow.json --org --region {REGION}")).exits(0);
    fake.world().account(MEMBER).auditor_role = None;
    fake.edit(&moved, |cluster| cluster.mode(Mode::Dual));
    fake.inject(When::operation("ListAccessEntries"), Fault::Denied);
    save(&fake, "new.json --org").exits(3);
    let sources = |files: &str| -> Vec<Value> {
        fake.cli(&format!("audit {files}"))
            .json()
            .exits(3)
            .gaps()
            .iter()
            .map(|gap| gap["source"].clone())
            .collect()
    };
    assert_eq!(
        sources("new.json whole.json"),
        ["access-entries"],
        "CONFIG_MAP days say nothing of entries"
    );
    assert_eq!(sources("new.json narrow.json"), ["access-entries", "account"]);
}

#[test]
fn an_export_replaces_an_unread_aws_auth_and_the_report_says_so() {
    let fake = Fake::start();
    for cluster in [conflicted("prod"), Cluster::healthy("tidy", Mode::Dual)] {
        fake.write(
            &format!("{}.json", cluster.id.name),
            cluster.aws_auth.as_ref().unwrap().manifest().to_string(),
        );
        fake.add(cluster.api(Api::Unauthorized));
    }
    let scan = "scan --aws-auth-file prod=prod.json --aws-auth-file tidy=tidy.json";
    let report = fake.cli(scan).json().exits(1);
    assert_eq!(
        (report.rules_above_low(), report.verdict("tidy")),
        (vec!["dual-conflict"], "unknown")
    );
    assert_eq!(report.cluster("prod")["aws_auth_copy"]["origin"], "the file prod.json");
    fake.cli(&format!("{scan} --cluster tidy")).run().exits(3).prints("the file tidy.json");

    fake.add(Cluster::healthy("prod", Mode::Dual).entry(Entry::viewer(&role("Ops"))));
    assert!(
        fake.cli(scan).json().exits(3).findings("dual-conflict").is_empty(),
        "the live one wins"
    );
    fake.write("prod.json", r#"{"data": {"mapUsers": "[]"}}"#);
    fake.cli(scan).run().exits(2).complains("it is a patch");
}

#[test]
fn a_file_that_is_no_snapshot_of_ours_is_refused_with_the_reason() {
    let fake = Fake::start();
    fake.cli("demo --save-snapshot good.json --format json --output report.json").run().exits(0);
    let good = fake.read("good.json");
    fake.write("newer.json", good.replace("\"schema_version\":1", "\"schema_version\":2"));
    fake.write("cut.json", &good[..good.len() / 2]);
    std::fs::create_dir(fake.path("empty")).unwrap();
    for (file, complaint) in [
        ("newer.json", "upgrade"),
        ("cut.json", "damaged"),
        ("report.json", "--save-snapshot"),
        ("missing.json", "no such file"),
        ("empty", "holds no snapshot"),
    ] {
        fake.cli(&format!("audit good.json {file}"))
            .run()
            .exits(2)
            .complains(complaint)
            .complains(file);
    }
}

#[test]
fn a_version_1_snapshot_opens_whole() {
    let fake = Fake::start();
    let parse = |json: String| serde_json::from_str::<Value>(&json).unwrap();
    for (name, rule, id) in [
        ("snapshot-v1.json", "dual-conflict", "188043ed88967181f133"),
        ("snapshot-v1-review.json", "can-become-admin", "cb3a291f0c50576e5455"),
    ] {
        let fixture = repo_path(&format!("tests/fixtures/{name}"));
        let audit = fake.cli("audit --save-snapshot again.json").arg(&fixture).json().exits(1);
        assert_eq!(audit.finding(rule)["id"], id);
        let mut saved = parse(fake.read("again.json"));
        // The fixtures are from before the auditor read OIDC providers and identity policies.
        for account in saved["accounts"].as_object_mut().unwrap().values_mut() {
            let policies = account.as_object_mut().unwrap().remove("identity_policies");
            assert_eq!(policies.unwrap()["state"], "unread");
        }
        for cluster in saved["clusters"].as_array_mut().unwrap() {
            let providers = cluster.as_object_mut().unwrap().remove("oidc_providers");
            assert_eq!(providers.unwrap()["state"], "unread");
        }
        assert_eq!(saved, parse(std::fs::read_to_string(fixture).unwrap()));
    }
}
