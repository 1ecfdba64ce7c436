//! Tests each way in which a caller fails to sign in.

use super::*;
use crate::access::Decision;
use crate::testing::trust::allow;
use crate::testing::{HUB, api, config_map, dual};

const JANE: &str = "jane@example.com";

fn staff() -> Fleet {
    Fleet::new().assigning(&sso("Dev"), Some("devs"), &[JANE, "disabled-dan"]).assigning(
        &sso("Ops"),
        None,
        &["jane2@example.com"],
    )
}

fn dev_row(arn: &str) -> Row {
    Row::new(arn, "dev:{{SessionName}}", &["devs"])
}

#[test]
fn a_person_is_shown_the_broken_mapping_of_their_role() {
    let old = sso("Dev").replace("0123", "ffff");
    let old_row = sso_without_path("Dev").replace("0123", "ffff");
    let right = sso_without_path("Dev");
    let unparsable = dev_row(&right).yaml() + " username: x\n";
    for (cluster, words) in [
        (
            dual("a").row(dev_row(&sso("Dev"))),
            ["must not have a path", &format!("Change the ARN to {right}")],
        ),
        (
            dual("a").row(dev_row(&format!("{right} "))),
            ["names no role or user", &format!("Change the ARN to {right}")],
        ),
        (
            dual("a").aws_auth_key("x", "mapRoles", &unparsable),
            ["does not load, because of line", "the code that owns aws-auth"],
        ),
        (
            api("a").row(dev_row(&right)),
            ["API mode ignores its aws-auth row", "--kubernetes-groups '[\"devs\"]'"],
        ),
        (
            dual("a").row(dev_row(&old_row)),
            ["Identity Center has replaced", &format!("change the row's ARN to {right}")],
        ),
        (
            api("a").entry(Entry::viewer(&old)),
            ["Identity Center has replaced", &format!("{} --policy-arn", sso("Dev"))],
        ),
        (
            api("a").entry(Entry::viewer(&sso("Dev")).created(time("2001-01-01T00:00:00Z"))),
            ["a deleted role or user with the same name", "delete-access-entry"],
        ),
    ] {
        let cluster = cluster.entry(Entry::viewer(&sso("Ops")));
        let fleet = staff().delete_principal(&old).snapshot([&cluster]);
        let session = format!("arn:aws:sts::{HUB}:assumed-role/{}/{JANE}", &right[31..]);
        for who in [JANE, "devs", &session, &right] {
            let answer = ticket(&fleet, who, "");
            assert_stops(&answer, "mapping no", &words);
            assert_eq!(answer.diagnoses[0].error(), Some("Unauthorized"));
            assert_eq!(answer.no_access[0].has_access, Decision::No, "{who}");
            assert!(!shown(&answer).contains("jane2"), "{}", shown(&answer));
        }
        let graph = crate::access::Graph::new(&fleet);
        assert!(graph.identity_center_roles().iter().any(|it| it.to_string() == sso("Dev")));
    }
}

#[test]
fn a_person_may_be_disabled_unassigned_or_nobody() {
    let fleet = staff().snapshot([&api("a").entry(Entry::viewer(&sso("Dev")))]);
    assert_stops(&ticket(&fleet, JANE, ""), "", &["How it gets in", "through group devs"]);
    assert_stops(&ticket(&fleet, "disabled-dan", ""), "person no", &["is disabled", "enable them"]);
    let sets = format!("that this cluster maps: Dev in {HUB}");
    assert_stops(&ticket(&fleet, "jane2@example.com", ""), "role no", &[&sets]);
    let nobody = ticket(&fleet, "jame@example.com", "");
    assert_stops(&nobody, "person no", &["Nobody is named", "assigned no role that leads"]);
    assert!(!shown(&nobody).contains(JANE));
    assert_stops(&ticket(&fleet, &role("Typo"), ""), "role no", &["IAM has no role/Typo"]);
}

#[test]
fn an_unmapped_role_is_told_what_its_mode_takes() {
    let ci = role("pipelines/Deployer");
    let asking = |cluster: Cluster| {
        let fleet =
            Fleet::new().trusting(&ci, &[allow(MEMBER)]).delete_principal(&role("Deplyoer"));
        ticket(&fleet.snapshot([&cluster]), "Deployer", "")
    };
    let by_entry = asking(api("a"));
    assert_stops(&by_entry, "mapping no", &["no access entry admits role/Deployer"]);
    assert!(commands(&by_entry).ends_with(&format!("--principal-arn {ci}")));
    let row = format!("add a row for {} to mapRoles", role("Deployer"));
    assert_stops(&asking(config_map("a")), "mapping no", &["the cluster's creator", &row]);
    let typo = asking(dual("a").row(Row::admin(&role("Deplyoer"))));
    assert_stops(&typo, "mapping no", &["role/Deplyoer names nobody in IAM"]);
    assert_eq!(commands(&typo), "");
    // A similar name that exists is someone else's.
    assert!(!shown(&asking(dual("a").row(Row::admin(&role("Deployer2"))))).contains("Deployer2"));

    let mut fleet = dual("a").entry(Entry::viewer(&ci)).snapshot();
    if let crate::model::Reading::Read { value, .. } = &mut fleet.clusters[0].details {
        value.mode = Mode::ConfigMap;
    }
    let ignored = ticket(&fleet, &format!("arn:aws:sts::{HUB}:assumed-role/Deployer/x1"), "");
    assert_stops(&ignored, "mapping no", &["CONFIG_MAP mode ignores its access entry"]);
}

#[test]
fn a_role_may_have_to_assume_another_or_be_refused_it() {
    let (ci, admin) = (role("Ci"), role("Admin"));
    let fleet = Fleet::new().trusting(&ci, &[allow(MEMBER)]);
    let trusted = fleet.clone().trusting(&admin, &[allow(&ci)]);
    let answer = ticket(&trusted.snapshot([&api("a")]), "Ci", "");
    assert_stops(&answer, "", &["gets in only as role/Admin", &format!("--role-arn {admin}")]);
    assert!(answer.no_access.is_empty());

    let hub = api("hub").without_entry(&admin).capability(&ci);
    let answer = ticket(&trusted.snapshot([&api("a"), &hub]), "Ci", "");
    assert_stops(&answer, "mapping no", &["no access entry of its own, which an EKS capability"]);

    let by_account = fleet.clone().trusting(&admin, &[allow(HUB)]).snapshot([&api("a")]);
    assert_stops(&ticket(&by_account, "Ci", ""), "mapping no", &["refuses it sts:AssumeRole"]);
    let foreign = role_in(MEMBER, "Foreign");
    let fleet = fleet.trusting(&foreign, &[allow(HUB)]).trusting(&admin, &[allow(&foreign)]);
    let answer = ticket(&fleet.snapshot([&api("a")]), "Foreign", "");
    assert_stops(&answer, "role no", &["cannot assume role/Admin"]);
}

#[test]
fn an_unread_source_gives_unknown_and_no_fix() {
    let fleet = |cluster: Cluster| staff().snapshot([&cluster]);
    let broken = || dual("a").row(dev_row(&sso("Dev")));
    for source in [Source::AwsAuth, Source::AccessEntries, Source::Cluster] {
        for who in [JANE, &sso("Dev"), "nobody", "dev:jane-example.com"] {
            let answer = ticket(&fleet(broken().unread(source)), who, "");
            assert_eq!(answer.no_access[0].has_access, Decision::Unknown, "{source} {who}");
            let is_open = |it: &super::super::Diagnosis| it.passes() == Decision::Unknown;
            assert!(answer.diagnoses.iter().all(|it| is_open(it) && it.fix.is_none()));
        }
    }
    let no_rbac = dual("a").row(dev_row(&sso_without_path("Dev"))).unread(Source::Rbac);
    assert_stops(&ticket(&fleet(no_rbac), JANE, "get pods shop"), "binding unknown", &["RBAC"]);
    let no_people = api("a").entry(Entry::viewer(&sso("Dev"))).snapshot();
    assert_stops(&ticket(&no_people, JANE, ""), "mapping unknown", &["--identity-center"]);
}

#[test]
fn many_clusters_get_a_line_each_and_the_broken_one_comes_first() {
    let mut clusters: Vec<_> = (0..30).map(|number| api(&format!("c{number}"))).collect();
    clusters.push(dual("zed").row(dev_row(&sso("Dev"))));
    let shown = shown(&ticket(&staff().snapshot(&clusters), JANE, ""));
    let first = shown.lines().skip_while(|line| !line.contains("Why not")).nth(1).unwrap();
    assert!(first.contains("zed  no: the aws-auth row"), "{shown}");
    assert!(shown.contains("fix: Change the ARN") && shown.contains("26 more clusters  no"));
    assert!(shown.lines().count() < 20, "{shown}");
}

#[test]
fn access_to_many_clusters_is_summed_up_by_role_and_level() {
    let with = |number| {
        let entry = if number < 28 { Entry::viewer } else { Entry::admin };
        api(&format!("c{number}")).entry(entry(&sso("Dev")))
    };
    let clusters: Vec<_> = (0..30).map(with).collect();
    let answer = ticket(&staff().snapshot(&clusters), JANE, "");
    let shown = shown(&answer);
    let lines: Vec<_> = shown.lines().collect();
    assert!(lines[0].starts_with("permission set Dev") && !lines[0].contains("not"), "{shown}");
    assert!(lines[1].contains("in 2 clusters (") && lines[1].ends_with("/c29)"), "{shown}");
    assert!(lines[2].ends_with("not admin") && lines[3].contains("in 28 clusters"), "{shown}");
    assert!(lines.len() < 15 && answer.access.len() == 30, "{shown}");
}
