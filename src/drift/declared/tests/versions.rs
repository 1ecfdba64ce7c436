//! Tests which of several files for one cluster count.

use serde_json::{Value, json};

use super::{Audit, REVERT, all_rows, nodes_only};
use crate::model::Mode;
use crate::testing::terraform::{Resource, plan, state};
use crate::testing::{Cluster, Entry, Row, config_map, role};

/// Every root module gives its entry the same address.
fn entry(name: &str) -> Resource {
    Resource::entry("prod", &role(name)).named("this")
}

fn plan_of(day: u8, changes: &[Value]) -> Value {
    let mut plan = plan(changes);
    plan["timestamp"] = format!("2025-12-{day:02}T00:00:00Z").into();
    plan
}

fn state_of(lineage: &str, serial: u64, resources: &[Resource]) -> Value {
    let mut state = state(resources);
    (state["lineage"], state["serial"]) = (lineage.into(), serial.into());
    state
}

fn with_entries(names: &[&str]) -> Cluster {
    names.iter().fold(nodes_only(), |cluster, name| cluster.entry(Entry::standard(&role(name))))
}

/// The order of the files must not matter.
#[track_caller]
fn audit(cluster: &Cluster, files: &[Value]) -> Audit {
    let mut texts: Vec<_> = files.iter().map(Value::to_string).collect();
    let audit = Audit::of(cluster, &texts);
    texts.reverse();
    let reversed = Audit::of(cluster, &texts);
    assert_eq!((&audit.found, audit.gaps.len()), (&reversed.found, reversed.gaps.len()));
    audit
}

#[test]
fn two_root_modules_with_the_same_addresses_both_count() {
    let forms = |name: &str, day: u8| {
        let resources = [entry(name)];
        [
            plan_of(day, &[entry(name).kept()]),
            plan_of(day, &[entry(name).created()]),
            plan(&[entry(name).kept()]),
            state(&resources),
            state_of(name, day.into(), &resources),
        ]
    };
    let cluster = with_entries(&["Payments", "Search", "Eve"]);
    for payments in forms("Payments", 1) {
        for search in forms("Search", 2) {
            let audit = audit(&cluster, &[payments.clone(), search]);
            assert_eq!(audit.found, ["prod: undeclared-access Eve medium"]);
            assert!(audit.gaps.is_empty() && audit.offers_removal());
        }
    }
}

#[test]
fn an_older_version_is_superseded_and_nothing_that_it_declares_is_deleted() {
    let cluster = with_entries(&["Old", "New"]);
    let eks = Resource::cluster(&cluster.arn(), Mode::Api)
        .with("access_config", json!([{"authentication_mode": "API"}]));
    let other = entry("Old").named("other");
    for files in [
        [
            plan_of(1, &[eks.kept(), entry("Old").kept()]),
            plan_of(2, &[eks.kept(), entry("New").kept()]),
        ],
        [plan_of(1, &[entry("New").created(), other.kept()]), plan_of(2, &[entry("New").kept()])],
        [state(&[entry("Old")]), plan_of(2, &[entry("Old").replaced_by(&entry("New"))])],
        [state_of("a", 1, &[entry("Old")]), state_of("a", 2, &[entry("New")])],
    ] {
        let audit = audit(&cluster, &files);
        assert_eq!(audit.found, ["prod: undeclared-access Old medium"]);
        assert!(audit.fixes.contains("in 1.json has it, but 2.json"), "{}", audit.fixes);
        assert!(!audit.offers_removal());
    }
}

#[test]
fn a_state_keeps_the_resources_that_an_earlier_plan_lacks() {
    let later = state(&[entry("Payments"), entry("Search").named("search")]);
    let files = [plan_of(1, &[entry("Payments").kept()]), later];
    assert_eq!(audit(&with_entries(&["Payments", "Search"]), &files).found, [""; 0]);
}

#[test]
fn two_states_with_one_lineage_and_serial_both_count() {
    let files = ["Payments", "Search"].map(|name| state_of("copied", 1, &[entry(name)]));
    assert_eq!(audit(&with_entries(&["Payments", "Search"]), &files).found, [""; 0]);
}

#[test]
fn a_plan_and_its_state_leave_the_command_for_a_policy_that_neither_has() {
    let cluster = nodes_only().entry(Entry::viewer(&role("Dev")));
    let audit = audit(&cluster, &[state(&[entry("Dev")]), plan(&[entry("Dev").kept()])]);
    assert!(audit.fixes.contains("disassociate-access-policy"), "{}", audit.fixes);
}

#[test]
fn an_entry_that_leaves_its_state_is_not_deleted() {
    let file = plan(&[entry("Old").forgotten(), entry("New").named("new").kept()]);
    let audit = audit(&with_entries(&["Old", "New"]), &[file]);
    assert_eq!(audit.found, ["prod: undeclared-access Old medium"]);
    assert!(!audit.offers_removal());
}

#[test]
fn writers_of_aws_auth_with_one_address_are_versions_or_rivals_or_a_gap() {
    let cluster = config_map("prod");
    let [all, some, one] = [3, 2, 1].map(|count| Resource::map_roles(&all_rows()[..count]));
    let chain = [
        plan_of(1, &[one.kept()]),
        plan_of(2, &[one.updated_to(&all)]),
        plan_of(3, &[all.updated_to(&some)]),
    ];
    let versions = audit(&cluster, &chain);
    assert_eq!((versions.found, versions.gaps), (REVERT.map(String::from).into(), Vec::new()));

    let rivals = [
        plan_of(1, &[all.updated_to(&some), entry("Payments").kept()]),
        plan_of(2, &[all.kept(), entry("Search").kept()]),
    ];
    assert!(audit(&cluster, &rivals).found.contains(&"prod: competing-owners - high".to_owned()));

    let unclear = [plan_of(1, &[all.updated_to(&some)]), plan_of(2, &[all.kept()])];
    let unclear = audit(&cluster.row(Row::admin(&role("Eve"))), &unclear);
    assert_eq!(unclear.found, [""; 0]);
    assert!(unclear.gaps[0].cause.contains("whether they are from one root module"));
}

#[test]
fn a_plan_that_failed_before_it_reached_any_entry_is_a_gap() {
    let mut failed = plan(&[]);
    failed["errored"] = true.into();
    let audit = audit(&with_entries(&["Payments", "Search"]), &[failed, state(&[entry("Search")])]);
    assert_eq!(audit.found, [""; 0]);
    assert!(audit.gaps[0].cause.contains("a plan that failed"));
}
