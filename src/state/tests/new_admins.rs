//! Tests the alerts about someone whom Identity Center or RBAC makes admin.

use super::*;
use crate::testing::{SSO_PATH, bind};

fn role_of(set: &str) -> String {
    role(&format!("{SSO_PATH}/AWSReservedSSO_{set}_0123456789abcdef"))
}

fn prod() -> Cluster {
    let developers = Entry::standard(&role_of("Dev")).groups(&["devs"]);
    dual("prod").audit_logging().entry(Entry::admin(&role_of("Ops"))).entry(developers)
}

fn directory(admins: &[&str], developers: &[&str]) -> Fleet {
    let fleet = Fleet::new().assigning(&role_of("Ops"), Some("ops"), admins);
    fleet.assigning(&role_of("Dev"), Some("devs"), developers)
}

fn scans() -> Scans {
    Scans::for_people(&prod(), directory(&["ann"], &["dev"]), "{}")
}

#[test]
fn joining_the_admins_group_alerts_until_the_person_leaves_it() {
    let mut scans = scans();
    scans.fleet = directory(&["ann", "support"], &["dev"]);
    assert_says(
        &scans.only_message(),
        &[
            "New (high) in prod: support became cluster admin by joining the group ops",
            "delete-group-membership",
        ],
    );
    assert_eq!(scans.titles(), NOTHING);
    scans.fleet = directory(&["ann"], &["dev"]);
    assert_eq!(changes(&scans.scan()), ["resolved high access-changed support"]);
}

#[test]
fn other_changes_of_groups_are_silent() {
    let mut scans = scans();
    scans.fleet = directory(&["disabled-sam"], &["dev", "joiner"]);
    assert_eq!(changes(&scans.scan()), NOTHING);
}

#[test]
fn a_scan_without_the_directory_neither_ends_the_finding_nor_loses_a_joiner() {
    let mut scans = scans();
    let unread = directory(&[], &[]).with_directory(crate::model::Reading::Unread(denied()));
    for (fleet, expected) in [
        (unread.clone(), &[][..]),
        (directory(&["ann", "support"], &[]), &["new high access-changed support"]),
        (unread, &["open high access-changed support"]),
    ] {
        scans.fleet = fleet;
        assert_eq!(changes(&scans.scan()), expected);
    }
}

#[test]
fn an_acknowledged_person_alerts_again_after_leaving_and_coming_back() {
    let mut scans = scans();
    for _ in 0..2 {
        scans.fleet = directory(&["ann", "support"], &[]);
        assert_says(&scans.only_message(), &["support became cluster admin"]);
        assert_eq!(scans.acknowledge_all().len(), 1);
        scans.fleet = directory(&["ann"], &[]);
        assert_eq!(scans.titles(), NOTHING);
    }
}

#[test]
fn a_joiner_is_not_blamed_on_an_edit_of_the_same_day() {
    let mut scans = scans();
    scans.fleet = directory(&["ann", "support"], &[]);
    scans.write("Ben", 0, |it| it.row(Row::new(&role("Ci"), "ci", &["ci"])));
    let messages = scans.messages();
    let of_joiner: Vec<_> = messages.iter().filter(|it| it.contains("support")).collect();
    assert!(matches!(of_joiner[..], [only] if !only.contains("Ben")), "{messages:#?}");
}

#[test]
fn a_binding_to_admin_names_its_author_and_is_not_to_be_declared() {
    let mut scans = scans();
    scans.write("Ben", 0, |it| it.rbac(bind("devs", "cluster-admin")));
    let message = scans.only_message();
    assert_says(
        &message,
        &[
            "The permission set Dev became cluster admin",
            "Changed by: Ben",
            "kubectl delete clusterrolebinding/devs",
        ],
    );
    assert!(!message.contains("declare"), "{message}");
}

#[test]
fn a_recreated_role_stays_a_lock_out_until_it_is_mapped_and_hides_no_joiner() {
    let mut scans = scans();
    let (old, new) = (role_of("Ops"), role_of("Ops").replace("0123", "9999"));
    let recreated =
        |admins| Fleet::new().delete_principal(&old).assigning(&new, Some("ops"), admins);
    scans.fleet = recreated(&["ann"]);
    assert_says(&scans.only_message(), &["are locked out"]);
    scans.write("Ben", 0, |it| it.without_entry(&old));
    assert_eq!(scans.titles(), NOTHING);

    scans.fleet = recreated(&["ann", "support"]);
    scans.write("Ben", 0, |it| it.entry(Entry::admin(&new)));
    let messages = scans.messages().join("\n");
    assert_says(&messages, &["support became cluster admin", "No longer the case"]);
    assert!(!messages.contains("ann became"), "{messages}");
}
