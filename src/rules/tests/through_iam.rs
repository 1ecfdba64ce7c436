//! Tests that `who`, the rules and policies agree on who can get in through IAM.

use serde_json::Value;

use super::*;
use crate::access::who::{Answer, PrincipalQuery, Question, answer};
use crate::access::{ClusterAnalysis, Decision, Graph};
use crate::model::report::{Compliance, PolicyResult};
use crate::model::{Labels, Selection, Snapshot};
use crate::rules::policy::assess;
use crate::testing::trust::{Statement, allow, subject};
use crate::testing::{NOW, policies, text};

const ADMINS: &str = "{id: p, access: admin, only: ['arn:aws:iam::*:role/Admin']}";

fn prod() -> Cluster {
    Cluster::empty("prod", Mode::Api).entry(Entry::admin(&role("Admin")))
}

fn organization() -> Fleet {
    Fleet::new().with_scps(&[Scp::full_access()]).trusting(&role("Admin"), &[allow(&role("Sso"))])
}

fn permission_set(name: &str) -> String {
    role(&format!("{SSO_PATH}/AWSReservedSSO_{name}_0123456789abcdef"))
}

fn may_assume(role: &str) -> Policies {
    Policies::of(&[permit("sts:AssumeRole", role)])
}

fn ask(fleet: &Snapshot, principal: Option<&str>, admins_only: bool) -> Answer {
    let principal = principal.map(|text| PrincipalQuery::parse(text).unwrap());
    let question = Question { principal, admins_only, can: None };
    answer(&question, &Selection::default().select(fleet).unwrap(), fleet)
}

/// Lists who is behind `Admin`, in the form `Dev yes`.
fn behind_admin(fleet: &Fleet) -> Vec<String> {
    let row = json!(ask(&fleet.snapshot([&prod()]), None, true).access[0]);
    let line = |it: &Value| {
        format!("{} {}", text(&it["name"]).rsplit('/').next().unwrap(), text(&it["can_assume"]))
    };
    row["assumable_by"].as_array().unwrap().iter().map(line).collect()
}

fn result(fleet: &Snapshot, policy: &str) -> PolicyResult {
    let graph = Graph::new(fleet);
    let analysis = ClusterAnalysis::new(&fleet.clusters[0], &graph).unwrap();
    let labels = Labels::of(&fleet.clusters[0], fleet);
    assess(&policies(&[policy]), &labels, Some(&analysis), NOW)[0].result().unwrap()
}

#[test]
fn whoever_an_account_allows_becomes_names() {
    let people = permission_set("Ops");
    let fleet = organization()
        .trusting(&role("Admin"), &[allow(HUB)])
        .assigning(&people, Some("ops"), &["jane"])
        .permitting(&people, may_assume(&role("Adm*")))
        .permitting(&role("Elsewhere"), may_assume(&role("Other")))
        .permitting(&role("Root"), Policies::administrator())
        .permitting(&user("sam"), Policies::default().in_group("ops", may_assume("*")));
    let administrators = format!("administrators of account {HUB} yes");
    let expected = [
        "AWSReservedSSO_Ops_0123456789abcdef yes",
        "sam yes",
        "ops yes",
        "jane yes",
        &administrators,
    ];
    assert_eq!(behind_admin(&fleet), expected);
    let unread = fleet.clone().unread_in(HUB, Source::IdentityPolicies);
    assert_eq!(behind_admin(&unread), [format!("whoever account {HUB} allows unknown")]);

    let snapshot = fleet.snapshot([&prod()]);
    assert_eq!(ask(&snapshot, Some("jane"), true).access.len(), 1);
    assert_eq!(ask(&snapshot, Some("Elsewhere"), false).no_access[0].has_access, Decision::No);
    assert_eq!(
        result(&snapshot, "{id: p, access: admin, never: ['person:jane']}").result,
        Compliance::Fail
    );
    assert!(
        Graph::new(&snapshot).identity_center_roles().iter().any(|it| it.to_string() == people)
    );
}

#[test]
fn a_named_caller_needs_what_iam_demands_of_it() {
    let (abroad, own, sam) = (role_in(MEMBER, "Ci"), role("Ci"), user("sam"));
    let nothing = Policies::default;
    let bounded =
        || nothing().bounded("arn:aws:iam::aws:policy/ReadOnlyAccess", &[permit("s3:*", "*")]);
    for (caller, policies, expected) in [
        (&abroad, nothing(), "Ci no"),
        (&abroad, may_assume(&role("Admin")), "Ci yes"),
        (&own, nothing(), "Ci yes"),
        (&own, bounded(), "Ci no"),
        (&own, Policies::of(&[forbid("sts:*", "*")]), "Ci no"),
        (&sam, bounded(), "sam yes"),
    ] {
        let fleet =
            organization().trusting(&role("Admin"), &[allow(caller)]).permitting(caller, policies);
        assert_eq!(behind_admin(&fleet), [expected], "{caller}");
    }
}

#[test]
fn roles_with_one_trustee_share_callers_only_if_no_policy_tells_them_apart() {
    let tagged = permit("sts:AssumeRole", "*").when("StringEquals", "aws:ResourceTag/env", "dev");
    for policies in [may_assume(&role("A")), Policies::of(&[tagged])] {
        let snapshot = organization()
            .permitting(&role("A"), Policies::default().tagged("env", "dev"))
            .trusting(&role("A"), &[allow(MEMBER)])
            .trusting(&role("Admin"), &[allow(MEMBER)])
            .permitting(&role_in(MEMBER, "Ci"), policies)
            .snapshot([&prod().entry(Entry::viewer(&role("A")))]);
        let rows = ask(&snapshot, Some("Ci"), false).access;
        assert_eq!(rows.iter().map(|row| &row.principal).collect::<Vec<_>>(), [&role("A")]);
    }
}

#[test]
fn a_mapped_role_that_may_assume_the_admin_role_can_become_admin() {
    let fleet = organization()
        .trusting(&role("Admin"), &[allow(HUB)])
        .permitting(&role("Dev"), may_assume("*"));
    let case = prod().entry(Entry::viewer(&role("Dev"))).case();
    let outcomes = check([(case.clone().in_fleet(&fleet).has("can-become-admin", "medium"))
        .confidence("high")
        .shows("the trust policy of role/Admin, and the inline policy own")]);
    let unread = case.in_fleet(&fleet.unread_in(HUB, Source::IdentityPolicies));
    assert!(!unread.could_resolve_all(&outcomes[0], "can-become-admin"));
}

#[test]
fn a_power_user_is_in_every_answer() {
    let people = permission_set("Power");
    let fleet = organization()
        .assigning(&people, Some("devs"), &["jane"])
        .permitting(&people, Policies::power_user());
    let snapshot = fleet.snapshot([&prod()]);
    for name in [None, Some("jane"), Some("Power")] {
        let answer = ask(&snapshot, name, true);
        let row = json!(answer.indirect[0]);
        assert_eq!(
            [&row["principal"], &row["via"], &row["can_become_admin"]],
            [&json!(people), &json!("iam"), &json!(true)]
        );
        assert!(answer.no_access.is_empty());
    }
    for policy in [
        ADMINS,
        "{id: p, access: any, never: ['group:devs']}",
        "{id: p, access: {can: get secrets}, never: ['person:jane']}",
    ] {
        assert_eq!(result(&snapshot, policy).result, Compliance::Fail, "{policy}");
    }
}

#[test]
fn the_administrators_of_an_account_are_one_group_that_a_policy_may_count() {
    let people = permission_set("Root");
    let fleet = organization()
        .assigning(&people, None, &["jane"])
        .permitting(&people, Policies::administrator())
        .permitting(&user("sam"), Policies::of(&[permit("iam:*", "*")]));
    let snapshot = fleet.snapshot([&prod().entry(Entry::viewer(&user("sam")))]);
    let answer = ask(&snapshot, None, true);
    let [group] = &answer.indirect[..] else { panic!("{answer:?}") };
    assert_eq!(
        (json!(group)["kind"].as_str(), group.administrators().len()),
        (Some("account-admins"), 2)
    );
    let sheet = crate::testing::report::sheet(&answer, &snapshot);
    assert_eq!(sheet.matches("account-admins").count(), 1, "{sheet}");
    assert!(!sheet.contains("jane"), "{sheet}");
    assert_eq!(ask(&snapshot, Some("jane"), true).indirect.len(), 1);
    assert_eq!(json!(ask(&snapshot, Some("sam"), false).access[0])["can_become_admin"], true);

    let noted = result(&snapshot, ADMINS);
    assert_eq!((noted.result, noted.account_admins), (Compliance::Pass, vec![people, user("sam")]));
    let counting = |lists| {
        result(&snapshot, &format!("{{id: p, access: admin, account_admins: count, {lists}}}"))
    };
    assert_eq!(counting("only: ['arn:aws:iam::*:role/Admin']").result, Compliance::Fail);
    assert_eq!(counting("never: ['person:jane']").result, Compliance::Fail);
    assert_eq!(
        counting("only: ['arn:aws:iam::*:role/Admin', 'person:jane', 'arn:aws:iam::*:user/sam']")
            .result,
        Compliance::Pass
    );
}

#[test]
fn an_scp_binds_administrators_too() {
    let guard = Scp::on(ROOT, "guard", &[forbid("eks:* iam:UpdateAssumeRolePolicy", "*")]);
    let fleet = organization()
        .with_scps(&[Scp::full_access(), guard])
        .permitting(&role("Root"), Policies::administrator());
    assert!(ask(&fleet.snapshot([&prod()]), None, true).indirect.is_empty());
}

#[test]
fn a_pod_or_a_stranger_that_gets_such_a_role_is_reported() {
    let editor = prod().entry(Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &["ci"]));
    for (policies, has_own_finding) in
        [(Policies::administrator(), false), (Policies::power_user(), true)]
    {
        let with = |statement| {
            organization()
                .trusting(&role("Ci"), &[statement])
                .permitting(&role("Ci"), policies.clone())
        };
        let pods = with(subject(ISSUER, "system:serviceaccount:ci:runner"));
        let outcome = editor.clone().case().in_fleet(&pods).run();
        assert!(
            text(&outcome.finding("can-become-admin")["summary"])
                .contains("assume role/Ci, then create an access entry")
        );
        assert_eq!(outcome.findings_of("can-grant-access").len(), usize::from(has_own_finding));
        let open = prod().case().in_fleet(&with(trust::issuer(GITHUB))).run();
        let finding = open.finding("role-open-to-outsiders");
        assert_eq!(
            [&finding["principal"], &finding["severity"]],
            [&json!(role("Ci")), &json!("critical")]
        );
    }
}

#[test]
fn without_identity_policies_no_answer_is_no() {
    let fleet = organization().permitting(&role("Unmapped"), Policies::default());
    let cluster = prod().entry(Entry::viewer(&role("Dev")));
    for (fleet, is_read) in
        [(fleet.clone(), true), (fleet.unread_in(HUB, Source::IdentityPolicies), false)]
    {
        let snapshot = fleet.snapshot([&cluster]);
        let expected = if is_read { Decision::No } else { Decision::Unknown };
        assert_eq!(ask(&snapshot, Some("Dev"), false).access[0].escalation.decision(), expected);
        for name in ["Unmapped", "jane"] {
            assert_eq!(
                ask(&snapshot, Some(name), false).no_access[0].has_access,
                expected,
                "{name}"
            );
        }
        assert_eq!(result(&snapshot, ADMINS).result == Compliance::Pass, is_read);
    }
}

#[test]
fn whoever_can_grant_itself_another_cluster_gets_the_roles_of_its_pods() {
    let issuer = "oidc.eks.us-east-1.amazonaws.com/id/TOOLS";
    let tools = Cluster::empty_in(MEMBER, "us-east-1", "tools", Mode::Api).issuer(issuer);
    let pods = subject(issuer, "system:serviceaccount:argocd:controller");
    let (dev, fleet) = (role_in(MEMBER, "Dev"), Fleet::new().trusting(&role("Admin"), &[pods]));
    let snapshot = fleet.permitting(&dev, Policies::power_user()).snapshot([&prod(), &tools]);
    let row = json!(ask(&snapshot, Some("Dev"), true).indirect[0]);
    assert!(text(&row["cluster"]).ends_with("/prod"), "{row}");
    assert!(
        row["escalation"].to_string().contains("to become admin of 222222222222/us-east-1/tools"),
        "{row}"
    );
    assert_eq!(result(&snapshot, ADMINS).result, Compliance::Fail);
}

#[test]
fn never_bans_a_principal_from_the_roles_that_it_can_assume() {
    let no_users = "{id: p, access: any, never: ['arn:*:iam::*:user/*']}";
    let with = |policies| {
        let fleet = organization().trusting(&role("Admin"), &[allow(HUB)]);
        fleet.permitting(&user("sam"), policies).snapshot([&prod()])
    };
    assert_eq!(result(&with(may_assume(&role("Other"))), no_users).result, Compliance::Pass);
    let assuming = with(may_assume(&role("Admin")));
    assert_eq!(result(&assuming, no_users).result, Compliance::Fail);
    let not_admin = "{id: p, access: admin, never: ['arn:*:iam::*:user/sam']}";
    assert_eq!(result(&assuming, not_admin).result, Compliance::Fail);
    assert_eq!(result(&assuming, ADMINS).result, Compliance::Pass);
}

#[test]
fn an_outside_account_behind_a_role_that_can_grant_access_is_reported() {
    let fleet = organization().trusting(&role("Ci"), &[allow("999999999999")]);
    let fleet = fleet.permitting(&role("Ci"), Policies::of(&[permit("eks:*", "*")]));
    let outcome = prod().case().in_fleet(&fleet).run();
    assert_eq!(outcome.finding("role-trust-too-broad")["principal"], role("Ci"));
}
