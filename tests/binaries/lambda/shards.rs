//! The steps of a sharded scan. `tests/real` runs them through the state machine.

use serde_json::{Value, json};

use super::Hub;
use crate::support::{HUB, MEMBER, Row, role_in};

const THIRD: &str = "333333333333";
const SHARDED: [(&str, &str); 2] =
    [("AUDITOR_SHARDS", "s3://hub/shards"), ("AUDITOR_SHARD_SIZE", "2")];

fn fleet() -> Hub {
    let hub = Hub::start();
    let first = hub.add_conflicted(HUB, "a");
    hub.add_conflicted(MEMBER, "b");
    hub.add_conflicted(THIRD, "c");
    // Only the other shard can know that this role is gone.
    let gone = role_in(THIRD, "Gone");
    hub.fake.edit(&first, |cluster| cluster.row(Row::admin(&gone)));
    hub.fake.world().delete_principal(&gone);
    hub
}

fn run(hub: &Hub, shards: &[usize]) -> Value {
    let plan = hub.lambda(&SHARDED).invoke(&json!({"step": "plan"})).response();
    assert_eq!(plan["shards"], json!([0, 1]));
    for shard in shards {
        hub.lambda(&SHARDED)
            .invoke(&json!({"step": "shard", "run": plan["run"], "shard": shard}))
            .response();
    }
    assert!(hub.alerts().is_empty(), "only the last step publishes");
    hub.lambda(&SHARDED).invoke(&json!({"step": "merge", "run": plan["run"]})).response()
}

fn findings_and_gaps(hub: &Hub) -> Value {
    let mut report = hub.last_report();
    report["generated_at"].take();
    for finding in report["findings"].as_array_mut().expect("findings") {
        finding["first_seen"].take();
        finding["last_seen"].take();
    }
    report
}

#[test]
fn shards_give_the_findings_of_a_single_run() {
    let (single, sharded) = (fleet(), fleet());
    single.lambda(&[]).invoke(&json!({})).response();
    run(&sharded, &[1, 0]);
    assert_eq!(findings_and_gaps(&sharded), findings_and_gaps(&single));
    let alerts = sharded.alerts();
    assert!(alerts.contains(&"new principal-deleted a".to_owned()), "{alerts:?}");
    assert_eq!(alerts, single.alerts());
}

#[test]
fn a_failed_shard_is_a_gap_and_resolves_nothing() {
    let hub = fleet();
    run(&hub, &[0, 1]);
    hub.alerts();
    let answer = run(&hub, &[0]);
    assert_eq!((&answer["accounts_read"], &answer["resolved"]), (&json!(2), &json!(0)));
    assert_eq!(answer["by_severity"]["high"], 4, "the findings of the unread account stay open");
    assert_eq!(hub.alerts(), [format!("new account {THIRD}")]);
}

#[test]
fn a_step_that_makes_no_sense_is_refused() {
    let hub = fleet();
    let lambda = hub.lambda(&SHARDED);
    for (step, kind) in [
        (json!({"step": "merge", "run": "../state"}), "BadEvent"),
        (json!({"step": "shard", "run": "x"}), "BadEvent"),
        (json!({"step": "merge", "run": "unknown"}), "StorageFailed"),
    ] {
        assert_eq!(lambda.invoke(&step).error()["errorType"], kind, "{step}");
    }
    assert_eq!(
        hub.lambda(&[]).invoke(&json!({"step": "plan"})).error()["errorType"],
        "BadConfiguration"
    );
}
