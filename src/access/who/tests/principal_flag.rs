//! Tests which principals `--principal` matches.

use itertools::Itertools;

use super::ask;
use crate::model::{Mode, Snapshot};
use crate::testing::{Cluster, Entry, Fleet, MEMBER, SSO_PATH, role, role_in, user};

/// Lists the principals of the rows, each by the first digit of its account and its short name.
fn found(fleet: &Snapshot, text: &str) -> String {
    let answer = ask(fleet, Some(text), false);
    let principals = answer.access.iter().filter_map(|row| row.identity.iam());
    principals
        .map(|who| format!("{:.1}:{}", who.account.to_string(), who.short()))
        .sorted()
        .join(" ")
}

#[test]
fn an_arn_is_exact_and_a_name_or_pattern_tries_every_spelling() {
    let mapped = [
        role("ci/Deploy"),
        role("DeployProd"),
        role_in(MEMBER, "Deploy"),
        user("staff/ann"),
        role(&format!("{SSO_PATH}/AWSReservedSSO_Ops_1a")),
    ];
    let empty = Cluster::empty("prod", Mode::Api);
    let fleet =
        mapped.iter().fold(empty, |cluster, arn| cluster.entry(Entry::viewer(arn))).snapshot();
    let both = "1:role/Deploy 2:role/Deploy";
    for (text, expected) in [
        ("arn:aws:iam::111111111111:role/ci/Deploy", "1:role/Deploy"),
        ("ARN:AWS:IAM::111111111111:ROLE/deploy", "1:role/Deploy"),
        ("arn:aws:iam::111111111111:role/other/Deploy", "1:role/Deploy"),
        ("arn:aws:iam::111111111111:role/Dep", ""),
        ("arn:aws-cn:iam::111111111111:role/Deploy", ""),
        ("arn:aws:iam::111111111111:user/Deploy", ""),
        ("arn:aws:sts::111111111111:assumed-role/Deploy/ann", "1:role/Deploy"),
        ("arn:aws:sts::111111111111:assumed-role/Deploy", "1:role/Deploy"),
        ("arn:aws:sts::*:assumed-role/Deploy/*", ""),
        ("arn:aws:iam::111111111111:user/staff/ANN", "1:user/ann"),
        ("arn:aws:iam::111111111111:user/ann", ""),
        ("arn:aws:iam::111111111111:user/*/ann", ""),
        ("arn:aws:iam::*:role/Deploy", both),
        ("arn:aws:iam::*:role/ci/*", "1:role/Deploy"),
        ("arn:aws:iam::*:role/other/Deploy", ""),
        ("*:222222222222:*", "2:role/Deploy"),
        (" deploy ", both),
        ("role/deploy", both),
        ("deplo?", both),
        ("deploy*", "1:role/Deploy 1:role/DeployProd 2:role/Deploy"),
        ("user/ann", "1:user/ann"),
        ("ops", "1:role/AWSReservedSSO_Ops_1a"),
        // If nobody has the whole name, the text is a part of a name, but never of an ARN.
        ("prod", "1:role/DeployProd"),
        ("reserved", "1:role/AWSReservedSSO_Ops_1a"),
        ("prod*", ""),
        ("staff", ""),
        ("222222222222", ""),
    ] {
        assert_eq!(found(&fleet, text), expected, "{text}");
    }
}

#[test]
fn a_person_is_found_by_name_or_by_group() {
    let ops = role(&format!("{SSO_PATH}/AWSReservedSSO_Ops_1a"));
    let cluster = Cluster::empty("prod", Mode::Api).entry(Entry::viewer(&ops));
    let fleet = Fleet::new().assigning(&ops, Some("Platform"), &["Émile", "bo"]);
    let fleet = fleet.snapshot([&cluster]);
    for (text, expected) in [
        ("éMILE", "Émile"),
        ("mil", "Émile"),
        ("platform", "Platform bo Émile"),
        ("Plat*", "Platform bo Émile"),
        ("group Platform", ""),
        ("arn:aws:iam::111111111111:user/bo", ""),
    ] {
        let answer = ask(&fleet, Some(text), false);
        let assumers = answer.access.iter().flat_map(|row| &row.assumable_by);
        assert_eq!(assumers.map(|(who, _)| &who.name).sorted().join(" "), expected, "{text}");
    }
}
