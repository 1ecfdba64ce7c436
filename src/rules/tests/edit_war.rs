//! Tests the rule `edit-war`.

use super::*;

rule_tests!("edit-war", requires: [AwsAuth]);

fn example() -> Case {
    dual("prod").case().then(add).then(remove).then(add).then(remove)
}

fn near_miss(cluster: Cluster) -> Cluster {
    // The second removal does not happen.
    add(cluster)
}

fn add(cluster: Cluster) -> Cluster {
    cluster.row_by("eksctl", Row::new(&role("Dev"), "dev", &["devs"]))
}

fn remove(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Dev")).written("Terraform", "mapRoles", "2025-12-31")
}

#[test]
fn a_typo_and_its_repair_remove_no_row() {
    let healthy = dual("prod");
    let typo = |cluster: Cluster| cluster.aws_auth_key("eksctl", "mapRoles", "- [");
    let repair = |_| healthy.clone();
    check([healthy.clone().case().then(typo).then(repair).then(typo).then(repair).stays_quiet()]);
}

#[test]
fn the_audit_log_shows_a_war_between_two_scans() {
    let war: [(&str, &dyn Fn(Cluster) -> Cluster); 4] =
        [("Ann", &add), ("Ci", &remove), ("Ann", &add), ("Ci", &remove)];
    let outcome = dual("prod").case().logged(&war).run();
    let summary = outcome.finding(RULE)["summary"].as_str().unwrap();
    assert!(summary.ends_with("added by Ann and removed by Ci"), "{summary}");
    // The scan and the log both see the second addition.
    assert!(dual("prod").case().logged(&war[..3]).run().findings_of(RULE).is_empty());
}
