//! The selectors of `scan` and `audit`: a team's run holds only the team's clusters.

use super::*;
use crate::support::{Fault, MEMBER, REGION, When};

/// `ledger` is the payments team's, and `lake` is in another account and unit.
fn two_teams() -> (Scans, ClusterId) {
    let scans = Scans::on(Store::Folder);
    scans.world().account(MEMBER).units = vec!["ou-ab12-work", "ou-ab12-data"];
    let lake = Cluster::healthy_in(MEMBER, REGION, "lake", Mode::Dual).tag("team", "data");
    scans.add(with_conflict(lake));
    let ledger = scans.add(conflicted("ledger").tag("team", "pay"));
    (scans, ledger)
}

#[test]
fn a_report_names_no_other_cluster() {
    let (scans, _) = two_teams();
    scans.write(
        "auditor.yaml",
        "policies: [{id: lake-admins, where: {clusters: [lake]}, access: admin, only: []}]",
    );
    scans.cli("scan --org --save-snapshot fleet.json").json().exits(1);
    let audit = |flags: &str| scans.cli(&format!("audit fleet.json --config auditor.yaml {flags}"));
    for (flags, own, other) in [
        ("--tag team=pay", "ledger", "lake"),
        ("--cluster led*", "ledger", "lake"),
        ("--ou ou-ab12-work", "lake", "ledger"),
        (&format!("--account {MEMBER}"), "lake", "ledger"),
    ] {
        let report = audit(flags).json().exits(1).never_mentions(other);
        assert_eq!(report.list("clusters"), [report.cluster(own).clone()], "{flags}");
        assert_eq!(report.json()["coverage"]["accounts"], 1, "{flags}");
        audit(&format!("{flags} --format html")).run().prints(own).never_mentions(other);
    }
    audit("--tag team=pay").run().prints("clusters tagged team=pay");
    audit("--tag team=Pay").run().exits(2).complains("case-sensitive");
    audit("--account 999999999999").run().exits(2).complains("was not scanned");

    let scan = scans.cli("scan --ou ou-ab12-data --save-snapshot data.json").json();
    scan.exits(1).prints("lake").never_mentions("ledger");
    assert!(!scans.read("data.json").contains("ledger"));
    scans.cli("scan --org --cluster led*").json().exits(1).never_mentions("lake");
}

#[test]
fn a_selected_run_leaves_the_other_clusters_alone() {
    let (scans, ledger) = two_teams();
    let reports = "--org --reports reports";
    scans.scan(&format!("{reports} --tag team=pay")).exits(1);
    assert_eq!(scans.alerts(), ["new dual-conflict Ops"]);
    scans.scan(reports).exits(1);
    assert_eq!(scans.alerts(), ["new dual-conflict Ops"], "the finding in lake");

    scans.add(Cluster::healthy("shop", Mode::Api).tag("team", "pay"));
    scans.remove(&ledger);
    scans
        .scan(&format!("{reports} --tag team=pay"))
        .exits(0)
        .prints("does not cover the whole fleet");
    assert_eq!(scans.alerts(), ["resolved dual-conflict Ops"], "the finding in ledger");
    scans.cli("who --snapshot reports").run().prints("lake");
    assert_eq!(scans.scan(reports).exits(1).finding("dual-conflict")["status"], "open");
}

#[test]
fn an_unread_account_may_hide_a_teams_cluster() {
    let (scans, _) = two_teams();
    scans.world().account(MEMBER).auditor_role = None;
    let scan = |flags: &str| scans.cli(&format!("scan --org --fail-on never {flags}")).json();
    assert_eq!(scan("--tag team=pay").exits(3).gap()["account"], MEMBER);
    assert_eq!(scan("--ou ou-ab12-data").exits(3).gap()["account"], MEMBER);
}

#[test]
fn units_are_named_with_one_call_for_each_parent() {
    let (scans, _) = two_teams();
    let list = || When::operation("ListOrganizationalUnitsForParent");
    let sheet = || scans.cli(&format!("who --org --account {MEMBER} --sign-off")).run().exits(0);
    sheet().prints(",WORK / DATA,");
    assert_eq!(scans.count(list()), 2);

    scans.inject(list(), Fault::Denied);
    sheet().prints(",ou-ab12-work / ou-ab12-data,");
    let scan = scans.scan("--org --fail-on never").exits(0);
    assert_eq!(scan.gap()["source"], "unit-names");
    assert!(text(&scan.gap()["cure"]).contains("organizations:ListOrganizationalUnitsForParent"));
    assert!(scans.alerts().iter().all(|alert| !alert.contains("gap")));
}
