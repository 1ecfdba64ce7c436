//! Tests that the size of the state has a limit, whatever a cluster holds.

use super::*;
use crate::testing::config_map;

fn stored_bytes(scans: &Scans) -> usize {
    serde_json::to_vec(&scans.state).unwrap().len()
}

#[test]
fn a_huge_name_that_keeps_changing_costs_only_its_last_revisions() {
    const NAME_BYTES: usize = 100_000;
    let mut scans = Scans::baseline(&config_map("prod"));
    let mut sizes = Vec::new();
    for round in 0..3 {
        let name = format!("{}{round}", "g".repeat(NAME_BYTES));
        let row = |number: usize, group: &str| {
            format!(
                "- {{userarn: '{}', username: u, groups: [{group}]}}\n",
                crate::testing::user(&format!("u{number}"))
            )
        };
        let rows = row(0, &format!("&g {name}"))
            + &(1..8).map(|number| row(number, "*g")).collect::<String>();
        scans.after(|cluster| cluster.aws_auth_key("x", "mapUsers", &rows));
        assert_eq!(scans.alerts().len(), 8, "the end of the name still counts");
        sizes.push(stored_bytes(&scans));
    }
    // Each round adds one copy of the name, in its revision. The events and findings of the eight
    // rows must not repeat it.
    assert!(sizes[2] - sizes[1] < NAME_BYTES * 3 / 2 && sizes[0] < NAME_BYTES * 3, "{sizes:?}");
}

#[test]
fn alerts_that_never_arrive_are_bounded_and_the_report_says_so() {
    let mut scans = Scans::baseline(&dual("prod"));
    scans.after(with_admin("Eve"));
    let mut state = serde_json::json!(scans.state);
    let pending = &mut state["ledger"]["outbox"]["owed"];
    pending[0]["announcement"]["account_name"] = "a".repeat(1 << 20).into();
    *pending = vec![pending[0].clone(); 9].into();
    scans.state = serde_json::from_value(state).unwrap();
    scans.scan().prints("the oldest pending alerts were dropped");
    assert_eq!(scans.pending.len(), 7);
}
