//! Tests `access-changed`, `aws-auth-deleted`, `edit-war` and `mode-changed` over several scans.

use super::*;
use crate::testing::rbac::{self, Subject};
use crate::testing::{api, bind};

#[test]
fn a_change_is_as_severe_as_its_effect() {
    let before = dual("prod")
        .entry(Entry::viewer(&role("Promoted")))
        .entry(Entry::viewer(&role("Removed")))
        .entry(Entry::admin(&role("Demoted")))
        .entry(Entry::standard(&role("Bound")).groups(&["devs"]))
        .entry(
            Entry::standard(&role("Novel")).groups(&["devs"]).policy("AmazonEKSNovelPolicy", &[]),
        )
        .row(Row::new(&role("Widened"), "w", &["a"]))
        .row(Row::admin(&role("Shadowed")));
    let mut scans = Scans::baseline(&before);
    let scan = scans.after(|cluster| {
        cluster
            .entry(Entry::admin(&role("Promoted")))
            .without_entry(&role("Removed"))
            .entry(Entry::viewer(&role("Demoted")))
            .entry(Entry::viewer(&role("Added")))
            .entry(Entry::viewer(&role("Shadowed")))
            .rbac(rbac::cluster_role_binding("devs", "cluster-admin", Subject::Group("devs")))
            .without_row(&role("Widened"))
            .row(Row::new(&role("Widened"), "w", &["a", "b"]))
            .row(Row::admin(&role("Intruder")))
    });
    let high = ["Bound", "Intruder", "Novel", "Promoted"].map(|who| ("high", who));
    let medium = ["Added", "Demoted", "Removed", "Shadowed", "Widened"].map(|who| ("medium", who));
    let expected = high.iter().chain(&medium);
    let expected = expected.map(|(severity, who)| format!("new {severity} access-changed {who}"));
    assert_eq!(changes(&scan), sorted(expected));
    scan.prints("role/Bound became cluster admin through RBAC").prints("ClusterRoleBinding devs");
}

#[test]
fn a_change_stays_open_until_it_is_undone() {
    let mut scans = Scans::baseline(&dual("prod"));
    scans.after(with_admin("Eve")).exits(1);
    scans.wait_days(400);
    assert_eq!(changes(&scans.scan().exits(1)), ["open high access-changed Eve"]);
    let undone = scans.after(|cluster| cluster.without_entry(&role("Eve"))).exits(0);
    assert_eq!(changes(&undone), ["resolved high access-changed Eve"]);
    assert_eq!(scans.alerts(), ["new access-changed Eve", "resolved access-changed Eve"]);
}

#[test]
fn aws_auth_deleted_is_one_finding_for_all_who_lost_access() {
    let wipes: [fn(Cluster) -> Cluster; 2] = [Cluster::without_aws_auth, |cluster| {
        cluster.aws_auth_key("Terraform", "mapRoles", "[]\n")
    }];
    for wipe in wipes {
        let healthy = Cluster::healthy("prod", Mode::ConfigMap);
        let mut scans = Scans::baseline(&healthy);
        let scan = scans.after(wipe).prints("3 principals lost access");
        assert_eq!(changes(&scan), ["new critical aws-auth-deleted"]);
        let partly =
            scans.after(|cluster| cluster.without_aws_auth().row(Row::admin(&role("Admin"))));
        assert_eq!(changes(&partly), ["open critical aws-auth-deleted"]);
        assert_eq!(changes(&scans.after(|_| healthy)), ["resolved critical aws-auth-deleted"]);
    }
}

#[test]
fn aws_auth_deleted_needs_someone_to_lose_and_is_not_a_typo() {
    let mut scans = Scans::baseline(&dual("prod"));
    assert_eq!(changes(&scans.after(Cluster::without_aws_auth).exits(0)), NOTHING);

    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    let scan = scans.after(|cluster| cluster.aws_auth_key("x", "mapRoles", "- rolearn: ["));
    assert!(scan.rules().contains(&"aws-auth-unparsable"), "{scan}");
    assert!(scan.findings("aws-auth-deleted").is_empty(), "{scan}");
}

#[test]
fn an_edit_war_takes_two_rounds_names_both_sides_and_ends_after_a_week() {
    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    let clean = scans.cluster.aws_auth.as_ref().unwrap().data["mapRoles"].clone();
    let add = |cluster: Cluster| cluster.row_by("eksctl", Row::new(&role("Ci"), "ci", &["ci"]));
    let remove = |cluster: Cluster| cluster.aws_auth_key("Terraform", "mapRoles", &clean);
    scans.after(add);
    scans.after(remove);
    assert!(scans.after(add).findings("edit-war").is_empty());

    scans.edit(remove);
    assert!(scans.scan_without(&[Source::AwsAuth]).findings("edit-war").is_empty());
    let scan = scans.scan().prints("added by eksctl and removed by Terraform");
    assert_eq!(changes(&scan)[0], "new high edit-war ci");

    scans.wait_days(8);
    assert_eq!(changes(&scans.scan_without(&[Source::AwsAuth])), ["open high edit-war ci"]);
    assert_eq!(changes(&scans.scan()), ["resolved high edit-war ci"]);

    for _ in 0..2 {
        scans.after(add);
        scans.after(remove);
    }
    assert!(
        scans.acknowledge_all().iter().any(|finding| finding.summary.contains("keeps being added"))
    );
    assert_eq!(changes(&scans.scan()), ["resolved high edit-war ci"]);
}

#[test]
fn a_typo_made_and_repaired_twice_is_no_edit_war() {
    let healthy = Cluster::healthy("prod", Mode::ConfigMap);
    let mut scans = Scans::baseline(&healthy);
    for _ in 0..2 {
        scans.after(|cluster| cluster.aws_auth_key("x", "mapRoles", "- rolearn: ["));
        scans.after(|_| healthy.clone());
    }
    assert_eq!(changes(&scans.scan()), NOTHING);
}

#[test]
fn other_groups_with_the_same_permissions_are_only_a_timeline_event() {
    let dev = |group| Entry::standard(&role("Dev")).groups(&[group]);
    let bound = api("prod").rbac(bind("old", "view")).rbac(bind("new", "view"));
    let mut scans = Scans::baseline(&bound.entry(dev("old")));
    assert_eq!(changes(&scans.after(|cluster| cluster.entry(dev("new")))), NOTHING);
    assert!(scans.timeline().contains("role/Dev"), "{}", scans.timeline());

    let unbound = scans.after(|cluster| cluster.entry(dev("new").groups(&["new", "unbound"])));
    assert_eq!(changes(&unbound), ["new medium access-changed Dev"]);
}

#[test]
fn an_old_grant_is_evaluated_under_the_old_rbac() {
    let dev = |group| Entry::standard(&role("Dev")).groups(&[group]);
    let mut scans = Scans::baseline(&api("prod").rbac(bind("old", "view")).entry(dev("old")));
    scans.after(|cluster| cluster.entry(dev("new")).rbac(bind("new", "edit")));
    let widened = scans.after(|cluster| cluster.rbac(bind("old", "edit")));
    assert_eq!(changes(&widened), ["open high access-changed Dev"]);

    let renamed = api("prod").rbac(bind("new", "view")).entry(dev("new"));
    assert_eq!(changes(&scans.after(|_| renamed)), ["resolved high access-changed Dev"]);
}

#[test]
fn a_policy_that_another_covers_may_come_and_go() {
    let editor = || Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &[]);
    let mut scans =
        Scans::baseline(&api("prod").entry(editor().policy("AmazonEKSViewPolicy", &[])));
    assert_eq!(changes(&scans.after(|cluster| cluster.entry(editor()))), NOTHING);
}
