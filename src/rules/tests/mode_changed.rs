//! Tests the rule `mode-changed`.

use super::*;

rule_tests!("mode-changed", requires: []);

fn example() -> Case {
    dual("prod").case().then(|cluster| cluster.mode(Mode::Api))
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::ApiAndConfigMap)
}

#[test]
fn a_declared_mode_is_no_change() {
    let cluster = dual("prod");
    let declaring = |mode| {
        let declared = [state(&[Resource::cluster(&cluster.arn(), mode)])];
        cluster.clone().case().then(|cluster| cluster.mode(Mode::Api)).declared(&declared)
    };
    check([
        declaring(Mode::Api).stays_quiet(),
        declaring(Mode::ApiAndConfigMap).has(RULE, "medium").and("declared-access-drift", "medium"),
    ]);
}

#[test]
fn a_second_step_is_a_new_finding() {
    let first = config_map("prod").case().then(|cluster| cluster.mode(Mode::ApiAndConfigMap));
    let second = first.clone().then(|cluster| cluster.mode(Mode::Api)).run();
    assert_ne!(first.run().finding(RULE)["id"], second.finding(RULE)["id"]);
    assert_eq!(
        second.finding(RULE)["summary"],
        "The authentication mode went from CONFIG_MAP to API"
    );
}
