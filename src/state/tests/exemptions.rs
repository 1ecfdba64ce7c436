//! Tests that an exemption covers one grant of one principal.

use super::*;
use crate::testing::trust::allow;
use crate::testing::{HUB, PRINCIPALS_CREATED, api, config_map};

#[test]
fn the_auditors_trust_policy_is_exempt_only_while_it_has_only_the_auditors_grant() {
    let auditor = &role("EksAccessAuditor");
    let own = Entry::standard(auditor).groups(&["eks-access-auditor"]);
    let wider = own.clone().policy("AmazonEKSViewPolicy", &[]);
    for (entry, expected) in [
        (own, &[][..]),
        (wider, &["new medium access-changed EksAccessAuditor"]),
        (Entry::admin(auditor), &["new high access-changed EksAccessAuditor"]),
    ] {
        let mut scans = Scans::new(&api("prod").entry(entry));
        let mut trusting = |name| {
            let fleet = Fleet::new().trusting(auditor, &[allow(&role(name))]);
            scans.fleet = fleet.without_identity_policies();
            changes(&scans.scan())
        };
        trusting("Hub");
        assert_eq!(trusting("Eve"), expected);
    }
}

#[test]
fn each_grant_of_onboard_arrives_quietly() {
    let entry = Entry::standard(&role("EksAccessAuditor"));
    let view = crate::model::AccessPolicy::auditor_view().name;
    let mut scans = Scans::baseline(&api("prod"));
    for step in [entry.clone(), entry.clone().policy(&view, &["kube-system"])] {
        assert_eq!(changes(&scans.after(|cluster| cluster.entry(step))), NOTHING);
    }
    let everywhere = scans.after(|cluster| cluster.entry(entry.policy(&view, &[])));
    assert_eq!(changes(&everywhere), ["new medium access-changed EksAccessAuditor"]);
}

#[test]
fn a_row_is_a_services_only_if_iam_shows_the_services_path() {
    let name = "AWSServiceRoleForBatch";
    let real = role(&format!("aws-service-role/batch.amazonaws.com/{name}"));
    let real = Fleet::new().create_principal(&real, PRINCIPALS_CREATED);
    let unread = real.clone().unread_in(HUB, Source::Iam);
    for (fleet, count) in [(real, 0), (Fleet::new(), 1), (unread, 1)] {
        let mut scans = Scans::baseline(&config_map("prod"));
        scans.fleet = fleet;
        let scan = scans.after(|cluster| cluster.row(Row::new(&role(name), "aws-batch", &[])));
        assert_eq!(changes(&scan).len(), count);
    }
}

#[test]
fn a_second_admin_entry_means_that_neither_is_taken_for_the_creators() {
    let mut scans = Scans::baseline(&config_map("prod"));
    let scan = scans.after(|cluster| {
        with_admin("Eve")(with_admin("Admin")(cluster.mode(Mode::ApiAndConfigMap)))
    });
    assert_eq!(changes(&scan), ["new high access-changed Eve", "new medium mode-changed"]);
}

#[test]
fn the_creators_sign_ins_end_with_config_map_mode() {
    let creator = Row::new(&role("Founder"), "kubernetes-admin", &["system:masters"]);
    let mut scans = Scans::new(&config_map("prod").logged_for(30));
    scans.fleet = Fleet::new().create_principal(&role("Founder"), PRINCIPALS_CREATED);
    scans.scan();
    let at = scans.now + SignedDuration::from_secs(1);
    scans.wait_days(1);
    let status = |scan: Output| scan.finding("unlisted-access")["status"].clone();
    assert_eq!(status(scans.after(|cluster| cluster.signed_in(creator, at))), "new");
    assert_eq!(status(scans.after(|cluster| cluster.mode(Mode::Api))), "resolved");
}
