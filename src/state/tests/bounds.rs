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

#[test]
fn the_churn_of_nodes_pushes_out_no_change_of_access() {
    let mut scans = Scans::baseline(&config_map("prod"));
    let changed = (scans.cluster.clone().row(Row::admin(&role("Eve")))).aws_auth_key(
        "x",
        "mapAccounts",
        "['444455556666']",
    );
    scans.after(|_| changed.clone());
    let changes = |scans: &Scans| {
        let events = scans.state.changes.as_ref().unwrap().timeline.events.iter();
        events.filter(|it| !it.is_routine).map(|it| it.what.clone()).collect::<Vec<_>>()
    };
    for round in 0..22 {
        let with_nodes = |cluster: Cluster, number| {
            let pods = role(&format!("Pods{round}x{number}"));
            cluster.fargate_profile(&format!("p{number}"), &pods).row(Row::fargate(&pods))
        };
        scans.after(|_| (0..6).fold(changed.clone(), with_nodes));
    }
    assert!(
        scans.state.changes.as_ref().unwrap().timeline.coverage.routine_dropped_until.is_some()
    );
    let kept = changes(&scans);
    assert_eq!(kept.len(), 2, "{kept:#?}");
    assert!(kept[0].contains("account 444455556666") && kept[1].contains("role/Eve: was no"));

    // A new cluster of the same name inherits them, and takes a new baseline.
    scans.after(|_| config_map("prod").created(NOW));
    assert_eq!(changes(&scans), kept);
    assert_eq!(scans.state.changes.as_ref().unwrap().timeline.revisions[0].number, 1);
}
