//! Nothing stays in the state for ever.

use super::*;
use crate::support::{Fault, When};

#[test]
fn the_alerts_of_a_removed_destination_expire_and_the_report_says_so() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.inject(When::service("sns"), Fault::Denied);
    scans.after(&prod, with_admin("Eve")).exits(2);
    let without_topic = || scans.command("scan").without_env("AUDITOR_TOPIC_ARN").json().exits(1);
    without_topic().never_mentions("expired");
    scans.wait_days(&prod, 15);
    without_topic().prints("pending alerts for sns expired");
    assert!(!scans.stored(&key_of(&prod)).contains("\"sns\""));
}

#[test]
fn the_state_of_a_deleted_cluster_and_the_files_of_a_killed_run_are_removed() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    let (state, leftover) = (scans.path(&key_of(&prod)), scans.write("state/.tmpAb12Cd", "{"));
    let exists = |path: &str| std::path::Path::new(path).exists();
    scans.remove(&prod);
    scans.scan("").exits(0);
    assert!(exists(&state) && !exists(&leftover));
    scans.wait_days(&prod, 91);
    scans.scan("").exits(0);
    assert!(!exists(&state));
}

#[test]
fn a_deleted_cluster_keeps_its_changes_of_access_for_400_days() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api));
    scans.after(&prod, with_admin("Eve")).exits(1);
    scans.remove(&prod);
    scans.scan("").exits(0);
    scans.wait_days(&prod, 399);
    scans.scan("").exits(0);
    scans.command("history").run().exits(0).prints("gone since").prints("role/Eve");
    scans.wait_days(&prod, 2);
    scans.scan("").exits(0);
    assert!(!std::path::Path::new(&scans.path(&key_of(&prod))).exists());
}
