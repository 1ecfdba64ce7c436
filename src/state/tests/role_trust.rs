//! Tests what the state keeps of a mapped role's trust policy from one scan to the next.

use serde_json::Value;

use super::*;
use crate::testing::trust::{ORGANIZATION, Statement, allow};
use crate::testing::{MEMBER, api};

fn whole_organization() -> Value {
    allow("*").when("StringEquals", "aws:PrincipalOrgID", ORGANIZATION)
}

/// Scans with this trust policy for `Admin`, and returns the open changes.
fn scan(scans: &mut Scans, reads_organization: bool, statement: Value) -> Vec<String> {
    let fleet = if reads_organization { Fleet::new().org().account(MEMBER) } else { Fleet::new() };
    scans.fleet = fleet.trusting(&role("Admin"), &[statement]);
    changes(&scans.scan())
}

#[test]
fn scans_with_and_without_the_organization_agree_on_who_is_a_member() {
    for reads_organization in [true, false] {
        let mut scans = Scans::new(&api("prod"));
        scan(&mut scans, true, whole_organization());
        assert_eq!(scan(&mut scans, reads_organization, allow(MEMBER)), NOTHING);
        assert_eq!(scan(&mut scans, !reads_organization, allow(MEMBER)), NOTHING);
        assert!(scans.timeline().contains("admits no more"));
        assert!(!serde_json::to_string(&scans.state).unwrap().contains("members"));

        let mut scans = Scans::new(&api("prod"));
        scan(&mut scans, true, whole_organization());
        let outsider = || allow("999999999999");
        assert_eq!(
            scan(&mut scans, reads_organization, outsider()),
            ["new high access-changed Admin"]
        );
        assert_eq!(
            scan(&mut scans, !reads_organization, outsider()),
            ["open high access-changed Admin"]
        );
    }
}

#[test]
fn an_account_is_a_change_until_a_scan_shows_that_it_is_a_member() {
    let mut scans = Scans::new(&api("prod"));
    scan(&mut scans, false, whole_organization());
    assert_eq!(scan(&mut scans, false, allow(MEMBER)), ["new high access-changed Admin"]);
    assert_eq!(scan(&mut scans, true, allow(MEMBER)), ["resolved high access-changed Admin"]);
    assert_eq!(scan(&mut scans, false, allow(MEMBER)), NOTHING);
}

#[test]
fn an_external_id_is_only_in_the_stored_policy_even_after_an_upgrade() {
    let mut scans = Scans::new(&api("prod"));
    let guarded = |id| allow("*").when("StringEquals", "STS:externalId", id);
    scan(&mut scans, true, guarded("first-s3cret"));
    assert_eq!(scan(&mut scans, true, guarded("second-s3cret")), ["new high access-changed Admin"]);
    scans.state.acknowledge(|finding| finding.rule == "access-changed", "", scans.now);
    let stored = serde_json::to_string(&scans.state).unwrap();
    assert_eq!(stored.matches("s3cret").count(), 1, "{stored}");

    let earlier = stored.replace("(withheld)", "old:s3cret or older/s3cret");
    assert_ne!(earlier, stored);
    let mut state: ClusterState = serde_json::from_str(&earlier).unwrap();
    state.rules_version = 2;
    crate::state::upgrade::cluster_state(&mut state);
    let upgraded = serde_json::to_string(&state).unwrap();
    assert_eq!(upgraded.matches("s3cret").count(), 1, "{upgraded}");
    assert_eq!(upgraded.matches("(withheld)").count(), stored.matches("(withheld)").count());
}
