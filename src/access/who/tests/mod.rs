//! Tests which rows `who` lists, and holds the helpers that its other tests share.

mod forbidden;
mod not_seen;
mod oidc;
mod principal_flag;
mod review;
mod unauthorized;
mod usernames;

use serde_json::{Value, json};

use super::{Answer, PrincipalQuery, Question, answer};
use crate::access::listing::Action;
use crate::model::{Mode, Selection, Snapshot, Source};
use crate::testing::rbac::cluster_role_binding;
use crate::testing::{
    Cluster, Entry, Fleet, MEMBER, Row, SSO_PATH, Subject, role, role_in, text, ticket, time, user,
};

fn ask(fleet: &Snapshot, principal: Option<&str>, admins_only: bool) -> Answer {
    let principal = principal.map(|text| PrincipalQuery::parse(text).unwrap());
    put(fleet, &Question { principal, admins_only, can: None })
}

fn put(fleet: &Snapshot, question: &Question) -> Answer {
    answer(question, &Selection::default().select(fleet).unwrap(), fleet)
}

/// Checks the step that decides the first diagnosis, such as `mapping no`, and the text.
#[track_caller]
fn assert_stops(answer: &Answer, at: &str, words: &[&str]) {
    let shown = shown(answer);
    let step = answer.diagnoses[0].deciding_step().map(|it| format!("{} {}", it.stage, it.passes));
    assert_eq!(step.unwrap_or_default(), at, "{shown}");
    for part in words {
        assert!(shown.contains(part), "{part:?} is not in:\n{shown}");
    }
}

fn commands(answer: &Answer) -> String {
    answer.diagnoses[0].fix.as_ref().unwrap().commands.join("\n")
}

fn sso(name: &str) -> String {
    role(&format!("{SSO_PATH}/AWSReservedSSO_{name}_0123456789abcdef"))
}

/// Returns the ARN of an Identity Center role as aws-auth needs it.
fn sso_without_path(name: &str) -> String {
    sso(name).replace(&format!("{SSO_PATH}/"), "")
}

/// Describes each row as `principal via admin`, with only the last part of the ARN.
fn rows(answer: &Answer) -> Vec<String> {
    let line = |row: Value| {
        let words = ["principal", "via", "admin"].map(|field| text(&row[field]));
        words.map(|word| word.rsplit(['/', ':']).next().unwrap()).join(" ")
    };
    answer.access.iter().map(|row| line(json!(row))).collect()
}

fn only_row(answer: &Answer) -> Value {
    assert_eq!(answer.access.len(), 1, "{answer:?}");
    json!(answer.access[0])
}

fn shown(answer: &Answer) -> String {
    let mut text = Vec::new();
    answer.write_text(crate::model::Width::default(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_mapped_account_admits_the_principals_that_nothing_names() {
    let bound = role_in(MEMBER, "Bound");
    let fleet = Cluster::empty("open", Mode::ConfigMap)
        .aws_auth_key("eksctl", "mapAccounts", &format!("- \"{MEMBER}\"\n"))
        .row(Row::new(&role_in(MEMBER, "Named"), "named", &[]))
        .rbac(cluster_role_binding("bound", "cluster-admin", Subject::User(&bound)))
        .rbac(cluster_role_binding("unmapped", "cluster-admin", Subject::User(&role("Other"))))
        .snapshot();
    assert_eq!(
        rows(&ask(&fleet, None, false)),
        ["Bound map-accounts yes", "Named aws-auth no", "* map-accounts no"]
    );
    let asking = |arn: String| rows(&ask(&fleet, Some(&arn), false));
    assert_eq!(asking(role_in(MEMBER, "Any")), ["Any map-accounts no"]);
    assert_eq!(asking(role_in(MEMBER, "Named")), ["Named aws-auth no"]);
    assert!(asking(role("Other")).is_empty());
}

#[test]
fn a_mapping_that_admits_nobody_is_listed_as_no_access() {
    let cluster = Cluster::empty("prod", Mode::ApiAndConfigMap)
        .row(Row::admin(&role("Gone")))
        .row(Row::admin(&role("team/Pathed")))
        .row(Row::admin("arn:aws-cn:iam::333333333333:role/China"))
        .row(Row::node(&user("sam")))
        .entry(Entry::admin(&role("Recreated")));
    let fleet = Fleet::new()
        .delete_principal(&role("Gone"))
        .create_principal(&role("Recreated"), time("2025-09-01T00:00:00Z"))
        .snapshot([&cluster]);
    for (name, why) in [
        ("Gone", "no longer exists"),
        ("Recreated", "with the same name"),
        ("Pathed", "path"),
        ("China", "partition"),
        ("sam", "only an EC2 instance"),
    ] {
        let answer = ask(&fleet, Some(name), false);
        assert_eq!(only_row(&answer)["works"], false);
        let shown = shown(&answer);
        assert!(shown.contains("  no access") && shown.contains(why), "{shown}");
    }
    assert!(ask(&fleet, None, true).access.is_empty());
}

#[test]
fn what_is_unknown_is_never_shown_as_no() {
    let ops = role("Ops");
    let empty = || Cluster::empty("prod", Mode::ApiAndConfigMap);
    for cluster in [
        empty().entry(Entry::viewer(&ops)).unread(Source::Rbac),
        empty().entry(Entry::standard(&ops).policy("AmazonEKSFuturePolicy", &[])),
        empty().entry(Entry::typed(&ops, "QUANTUM")),
    ] {
        let fleet = cluster.snapshot();
        let row = only_row(&ask(&fleet, None, false));
        assert_eq!([&row["admin"], &row["can_write_aws_auth"]], [&json!("unknown"), &Value::Null]);
        let admins = ask(&fleet, None, true);
        assert!(shown(&admins).contains(&format!("may make these admin: {ops}")), "{row}");
        assert!(!admins.gaps.iter().any(|gap| gap.essential));
    }
}

#[test]
fn a_row_that_does_not_load_is_listed_with_the_access_that_a_repair_gives() {
    let text = Row::admin(&role("Ci")).yaml() + " username: x\n";
    let fleet =
        Cluster::empty("prod", Mode::ConfigMap).aws_auth_key("x", "mapRoles", &text).snapshot();
    let answer = ask(&fleet, Some("ci"), false);
    assert_eq!(
        (&only_row(&answer)["works"], &only_row(&answer)["groups"]),
        (&json!(false), &json!(["system:masters"]))
    );
    assert!(shown(&answer).contains("its row in mapRoles does not load"), "{}", shown(&answer));
    assert!(shown(&ask(&fleet, None, true)).contains("The rows in mapRoles that do not load"));
}

#[test]
fn the_event_policy_of_eks_itself_is_no_possible_admin() {
    let eks = role("aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS");
    let fleet = Cluster::empty("prod", Mode::Api)
        .entry(Entry::standard(&eks).policy("AmazonEKSEventPolicy", &[]))
        .snapshot();
    assert!(!shown(&ask(&fleet, None, true)).contains("AWSServiceRole"));
}
