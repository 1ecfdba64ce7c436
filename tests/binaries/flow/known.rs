//! The first week: the ranked causes, `ack --baseline`, and `ack` across clusters.

use super::*;

fn fleet() -> (Scans, [ClusterId; 3]) {
    let scans = Scans::on(Store::Folder);
    let ids = [("a", "prod"), ("b", "prod"), ("c", "dev")]
        .map(|(name, env)| scans.add(conflicted(name).tag("env", env)));
    scans.baseline("").exits(1);
    (scans, ids)
}

#[test]
fn one_fault_in_three_clusters_is_one_cause_in_the_json_and_the_text() {
    let (scans, _) = fleet();
    let scan = scans.scan("").exits(1);
    let ids: Vec<_> = scan.findings("dual-conflict").iter().map(|it| it["id"].clone()).collect();
    let first = &scan.list("causes")[0];
    assert_eq!((&first["findings"], ids.len()), (&Value::from(ids.clone()), 3));
    let title = format!(" 1. high {}", text(&first["title"]));
    scans.command("scan").run().exits(1).prints(&title).never_mentions(text(&ids[0]));
    scans.command("scan --all").run().exits(1).prints(text(&ids[0]));
    scans.command("scan --cluster a").run().exits(1).prints(text(&ids[0]));
}

#[test]
fn a_baseline_passes_the_gate_until_something_is_new() {
    let (scans, [a, ..]) = fleet();
    scans.write("strict.yaml", "severities: {dual-conflict: critical}");
    scans.command("ack --baseline").run().exits(2).complains("--reason");
    let baseline = |selectors: &str| {
        let command = format!("ack --baseline --reason rollout --config strict.yaml {selectors}");
        scans.command(&command).run().exits(0)
    };
    baseline("--tag env=prod").prints("in 2 clusters as known, including 2 critical findings");
    scans.scan("").exits(1);
    baseline("").prints("in 1 cluster as known, including 1 critical finding");
    let scan = scans.scan("").exits(0);
    assert!(scan.findings("dual-conflict").iter().all(|it| it["status"] == "known"), "{scan}");
    assert_eq!(scans.alerts(), NOTHING);

    scans.after(&a, with_admin("Eve")).exits(1);
    assert_eq!(scans.alerts(), ["new access-changed Eve"]);
}

#[test]
fn ack_takes_the_selectors_or_the_id_of_a_cause() {
    let (scans, ids) = fleet();
    for id in &ids {
        scans.edit(id, with_admin("Eve"));
    }
    let scan = scans.scan("").exits(1);
    let mut tags = scans.messages(&scans.topic).into_iter().map(|it| it["tags"]["env"].clone());
    assert!(tags.any(|env| env == "dev"));

    scans.command("ack --all").run().exits(2).complains("--cluster '*'");
    let accepted = |arguments: &str| {
        scans.command(arguments).run().exits(0).stdout.matches("Acknowledged").count()
    };
    assert_eq!(accepted("ack --all --tag env=dev"), 1);
    let cause = scan.list("causes").iter().find(|it| text(&it["title"]).contains("role/Eve"));
    assert_eq!(accepted(&format!("ack {}", text(&cause.expect("a cause")["id"]))), 2);
    assert_eq!(accepted("ack --all --cluster *"), 0);
}
