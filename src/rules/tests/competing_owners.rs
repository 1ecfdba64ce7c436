//! Tests the rule `competing-owners`.

use super::*;

rule_tests!("competing-owners", requires: [Declared]);

fn example() -> Case {
    let writers = [Resource::map_roles(&all_rows()), Resource::kubectl(&all_rows()[..1])];
    config_map("prod").case().declared(&[state(&writers)])
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::Api)
}

#[test]
fn two_writers_of_one_key_compete_and_the_dropped_rows_are_named() {
    let first = Resource::map_roles(&all_rows());
    let second = Resource::kubectl(&all_rows()[..1]);
    let outcome = scan(config_map("prod"), &[state(&[first.clone(), second])]);
    let evidence = outcome.finding(RULE)["evidence"].to_string();
    assert!(
        evidence.contains("kubectl_manifest.this") && evidence.contains(&role("Nodes")),
        "{evidence}"
    );
    assert!(has_high(&outcome));
    assert_eq!(outcome.findings_of("revert-pending").len(), 2);

    let users = Resource::map_roles(&[]).with("data", json!({"mapUsers": "[]"})).named("users");
    assert_quiet(&scan(config_map("prod"), &[state(&[first, users])]));
}

#[test]
fn a_config_map_that_only_creates_the_object_does_not_compete() {
    let creator =
        Resource::config_map("kubernetes_config_map", &json!({"mapRoles": rows(&all_rows()[..1])}));
    let pair = [creator, Resource::map_roles(&all_rows())];
    let in_module = pair.clone().map(|resource| resource.in_module("module.eks"));
    assert_quiet(&scan(config_map("prod"), &[state(&in_module)]));
    scan(config_map("prod"), &[state(&pair)]).finding(RULE);
}

#[test]
fn versions_of_one_state_do_not_compete_and_two_states_do() {
    let version = |lineage: &str, serial: u64, rows: &[Row]| {
        let mut state = state(&[Resource::map_roles(rows)]);
        (state["lineage"], state["serial"]) = (lineage.into(), serial.into());
        state
    };
    let old = version("a", 1, &all_rows()[..1]);
    let new = version("a", 2, &all_rows());
    assert_quiet(&scan(config_map("prod"), &[old, new.clone(), rows_state()]));
    let outcome = scan(config_map("prod"), &[new, version("b", 1, &all_rows())]);
    assert_eq!(found(&outcome), ["competing-owners - high"]);
}
