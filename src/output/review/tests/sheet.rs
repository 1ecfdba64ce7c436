//! Tests the rows of the sign-off sheet, and their IDs.

use super::*;
use crate::model::{Reading, Source};
use crate::testing::trust::{allow, service};
use crate::testing::{NOW, NodeGroup, Row, api, denied, role, user};

/// Returns these cells of each row that needs a decision.
fn rows(sheet: &str, columns: &[&str]) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(sheet.as_bytes());
    let rows = reader.deserialize::<std::collections::BTreeMap<String, String>>();
    let rows = rows.map(Result::unwrap).filter(|row| row["level"] != "not seen");
    rows.map(|row| columns.iter().map(|column| &row[*column]).join("; ")).collect()
}

#[test]
fn the_ids_of_signed_sheets_never_change() {
    let cluster = cluster(HUB, "prod")
        .entry(Entry::viewer(&user("sam")))
        .entry(Entry::viewer(&role("Vendor")))
        .entry(Entry::viewer(&role("Shared")));
    let fleet = fleet(&["ana"]).trusting(&role("Vendor"), &[allow("999999999999")]);
    let fleet = fleet.trusting(&role("Shared"), &[allow("*")]).snapshot([&cluster]);
    let long = rows(&write(&fleet, Form::Long), &["row_id", "who"]);
    let short = rows(&write(&fleet, Form::Short), &["row_id", "who"]);
    insta::assert_snapshot!([long, short].map(|rows| rows.join("\n")).join("\n\n"));
}

#[test]
fn an_id_survives_a_migration_and_unread_callers() {
    let with_path = role("team/Ops");
    let ids = |fleet: Fleet, cluster: Cluster| {
        let fleet = fleet.create_principal(&with_path, crate::testing::PRINCIPALS_CREATED);
        rows(&write(&fleet.snapshot([&cluster]), Form::Long), &["row_id"])
    };
    let by_row = Cluster::empty("prod", Mode::ApiAndConfigMap).row(Row::new(
        &role("ops"),
        "ops",
        &["system:masters"],
    ));
    let by_entry = Cluster::empty("prod", Mode::Api).entry(Entry::admin(&with_path));
    let first = ids(Fleet::new(), by_row);
    assert_eq!(first.len(), 1);
    assert_eq!(ids(Fleet::new(), by_entry.clone()), first);
    assert_eq!(ids(Fleet::new().unread_in(HUB, Source::Iam), by_entry), first);
}

#[test]
fn a_node_role_is_left_out_unless_it_has_more_or_someone_can_assume_it() {
    let nodes = role("Workers");
    let cluster =
        || Cluster::empty("prod", Mode::ApiAndConfigMap).node_group("a", NodeGroup::linux(&nodes));
    let listed = |fleet: Fleet, cluster| {
        rows(&write(&fleet.snapshot([&cluster]), Form::Long), &["who", "level"])
    };
    let usual = || cluster().entry(Entry::typed(&nodes, "EC2_LINUX"));
    assert_eq!(listed(Fleet::new(), usual()), [""; 0]);
    let of_ec2 = Fleet::new().trusting(&nodes, &[service("ec2.amazonaws.com")]);
    assert_eq!(listed(of_ec2, usual()), [""; 0]);
    assert_eq!(
        listed(Fleet::new(), cluster().entry(Entry::admin(&nodes))),
        [format!("{nodes}; admin")]
    );
    let open = Fleet::new().trusting(&nodes, &[subject(GITHUB, "repo:acme/x:ref:main")]);
    assert_eq!(listed(open, usual()), ["repo:acme/x:ref:main; node"]);
}

#[test]
fn two_roles_that_one_service_can_assume_are_two_rows() {
    let cluster = Cluster::empty("prod", Mode::Api)
        .entry(Entry::admin(&role("A")))
        .entry(Entry::admin(&role("B")));
    let ec2 = |fleet: Fleet, name| fleet.trusting(&role(name), &[service("ec2.amazonaws.com")]);
    let fleet = ["A", "B"].into_iter().fold(Fleet::new(), ec2).snapshot([&cluster]);
    let listed = rows(&write(&fleet, Form::Long), &["who", "via"]);
    assert_eq!(listed, ["A", "B"].map(|name| format!("{}; ec2.amazonaws.com", role(name))));
}

#[test]
fn the_short_form_has_a_row_for_each_group_level_and_set_of_clusters() {
    let fleet = fleet(&["ana", "bo", "disabled"]).assigning(&sso(HUB, "Dev"), None, &["cy"]);
    let sheet = write(&fleet.snapshot(&clusters()), Form::Short);
    let listed = rows(&sheet, &["who", "people", "level", "cluster_names"]);
    assert_eq!(
        listed[..4],
        [
            "cy; ; read; prod",
            "devs; ana | bo; read; dev, prod",
            "repo:acme/shop:environment:prod; ; write; dev, prod",
            "role/Admin; ; admin; dev, prod"
        ]
    );
}

#[test]
fn no_cell_is_too_long_for_a_spreadsheet() {
    let name = |number| format!("{number:0>100}");
    let clusters = (0..200)
        .map(|number| Cluster::empty(&name(number), Mode::Api).entry(Entry::admin(&role("A"))));
    let sheet = write(&Fleet::new().snapshot(&clusters.collect_vec()), Form::Short);
    let cells = rows(&sheet, &["clusters"]);
    assert!(cells.iter().all(|cell| cell.len() < 32_767));
    assert_eq!(cells.iter().map(|cell| cell.split(' ').count()).collect_vec(), [180, 20]);
}

#[test]
fn units_are_named_and_an_unread_name_is_said() {
    let mut fleet = api("prod").snapshot();
    let account = fleet.accounts.values_mut().next().unwrap();
    account.units = ["r-1", "ou-1-a", "ou-1-b"].map(str::to_owned).into();
    let names = [("ou-1-a", "Workloads"), ("ou-1-b", "Prod")];
    let value = names.map(|(id, name)| (id.to_owned(), name.to_owned())).into();
    fleet.unit_names = Some(Reading::Read { at: NOW, value });
    assert_eq!(rows(&write(&fleet, Form::Long), &["unit_names"])[0], "Workloads / Prod");
    fleet.unit_names = Some(Reading::Unread(denied()));
    let sheet = write(&fleet, Form::Long);
    assert_eq!(rows(&sheet, &["unit_names"])[0], "ou-1-a / ou-1-b");
    assert!(sheet.contains("unit-names could not be read"), "{sheet}");
}
