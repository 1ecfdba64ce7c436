//! Tests how policies are parsed, and how a cluster is assessed against them.

use serde_json::json;

use super::{PolicyOptions, assess};
use crate::access::{ClusterAnalysis, Graph};
use crate::model::report::Compliance::{self, Fail, Pass, Unknown};
use crate::model::{Labels, Mode, Reading, Snapshot, Source};
use crate::testing::rbac::cluster_role_binding;
use crate::testing::trust::Statement;
use crate::testing::{
    Cluster, Entry, Fleet, HUB, NOW, Row, SSO_PATH, Subject, api, bind, config_map, days_ago,
    denied, dual, policies, role, trust, user,
};

const ADMINS: &str = "{id: p, access: admin, only: ['arn:aws:iam::*:role/Admin']}";
const NO_USERS: &str = "{id: p, access: any, never: ['arn:*:iam::*:user/*']}";

/// Returns the first cluster's compliance with the policy, and the reasons why it may be unknown.
fn result_in(fleet: &Snapshot, policy: &str) -> Option<(Compliance, String)> {
    let cluster = &fleet.clusters[0];
    let policies = policies(&[policy]);
    let graph = Graph::new(fleet);
    let analysis = ClusterAnalysis::new(cluster, &graph).ok();
    let all = assess(&policies, &Labels::of(cluster, fleet), analysis.as_ref(), NOW);
    all[0].result().map(|outcome| (outcome.result, outcome.unknowns.join("\n")))
}

#[track_caller]
fn assert_result(cluster: &Cluster, policy: &str, expected: Compliance, why: &str) {
    let (result, unknowns) = result_in(&cluster.snapshot(), policy).unwrap();
    assert_eq!(result, expected, "{unknowns}");
    assert!(unknowns.contains(why) && unknowns.is_empty() == why.is_empty(), "{unknowns}");
}

#[test]
fn unread_is_never_a_pass() {
    let prod = dual("prod").entry(Entry::viewer(&role("Ops")));
    assert_result(&prod, ADMINS, Pass, "");
    for (source, why) in [
        (Source::Cluster, "could not be described"),
        (Source::AccessEntries, "entries were not read"),
        (Source::AwsAuth, "aws-auth was not read"),
        (Source::Rbac, "role/Ops: RBAC could not be read"),
    ] {
        assert_result(&prod.clone().unread(source), ADMINS, Unknown, why);
    }
    let mut copied = prod.snapshot();
    let value = copied.clusters[0].aws_auth.value().cloned();
    let origin = "a file".to_owned();
    copied.clusters[0].aws_auth = Reading::Copy { at: NOW, value, origin, unread: denied() };
    assert_eq!(result_in(&copied, ADMINS).unwrap().0, Unknown);
}

#[test]
fn a_source_that_a_policy_does_not_depend_on_may_be_unread() {
    let private = api("prod").unread(Source::AwsAuth).unread(Source::Rbac);
    assert_result(&private, NO_USERS, Pass, "");
    assert_result(&private.unread(Source::AccessEntries), "{id: p, mode: API}", Pass, "");
}

#[test]
fn a_known_violation_fails_whatever_is_unread() {
    let prod = dual("prod").entry(Entry::viewer(&user("sam"))).unread(Source::AwsAuth);
    assert_result(&prod, NO_USERS, Fail, "aws-auth was not read");
}

#[test]
fn the_hidden_creator_is_unknown_until_it_signs_in() {
    let creator = |arn: &str| {
        let row = Row::new(arn, "kubernetes-admin", &["system:masters"]);
        config_map("prod").logged_for(90).signed_in(row, days_ago(1))
    };
    assert_result(&config_map("prod"), NO_USERS, Unknown, "creator");
    let pipeline = role("Pipeline");
    let prod = creator(&role("Pipeline"));
    let fleet = Fleet::new().create_principal(&pipeline, days_ago(900)).snapshot([&prod]);
    assert_eq!([NO_USERS, ADMINS].map(|policy| result_in(&fleet, policy).unwrap().0), [Pass, Fail]);
    // In this snapshot IAM does not list the creator's role, so the creator is no longer admin.
    assert_result(&prod, ADMINS, Pass, "");
}

#[test]
fn the_path_of_a_row_comes_from_iam() {
    let policy =
        "{id: p, access: admin, only: ['arn:aws:iam::*:role/Admin', 'arn:aws:iam::*:role/sre/*']}";
    let prod = dual("prod").row(Row::admin(&role("Ops")));
    let with = |fleet: Fleet| result_in(&fleet.snapshot([&prod]), policy).unwrap().0;
    assert_eq!(with(Fleet::new().create_principal(&role("sre/Ops"), days_ago(900))), Pass);
    assert_eq!(with(Fleet::new()), Fail);
    assert_eq!(with(Fleet::new().unread_in(HUB, Source::Iam)), Unknown);
}

#[test]
fn a_cluster_that_may_be_in_scope_is_unknown_and_one_that_is_not_has_no_result() {
    let scoped = |filter: &str| format!("{{id: p, where: {filter}, mode: API}}");
    let prod = dual("prod").tag("env", "prod");
    assert_result(&prod, &scoped("{tags: {env: prod}}"), Fail, "");
    assert_eq!(result_in(&prod.snapshot(), &scoped("{tags: {env: dev}}")), None);
    assert_result(&prod, &scoped("{organizational_units: [ou-a-b]}"), Unknown, "units");
    assert_result(&prod.unread(Source::Cluster), &scoped("{tags: {env: dev}}"), Unknown, "tags");
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    for (lines, line, complaint) in [
        ("access: admin", 3, "needs `only` or `never`"),
        ("only: []", 3, "needs `access`"),
        ("severity: low", 3, "demands nothing"),
        ("mode: API|access: any|only: []", 3, "two policies"),
        ("mode: CONFIG_MAP", 3, "every cluster has reached"),
        ("only: []|access: {can: get secrts}", 5, "did you mean secrets?"),
        ("only: []|access: {can: secrets}", 5, "a verb and a resource"),
        ("access: any|never:|  - '*'|  - platform-admin", 7, "not the ARN of a role or user"),
        ("access: any|never: ['arn:aws:iam::1234:user/*']", 5, "12 digits"),
        ("access: any|never: ['arn:aws:iam::*:users/*']", 5, "must end in"),
        ("access: any|never: ['arn:aws:iam::*:group/ops']", 5, "must end in"),
        ("access: any|never: ['arn:aws:sts::*:assumed-role/a/b']", 5, "names a session"),
        ("mode: API\n  - id: first|mode: API", 5, "another policy has this ID"),
        ("mode: API\n  - id: a b|mode: API", 5, "an ID has"),
    ] {
        let text = format!("policies:\n  - {{id: first, mode: API}}\n  - id: p|{lines}\n")
            .replace('|', "\n    ");
        let error = serde_saphyr::from_str::<PolicyOptions>(&text).unwrap().validate().unwrap_err();
        assert!(
            error.starts_with(&format!("line {line}: ")) && error.contains(complaint),
            "{text}{error}"
        );
    }
}

#[test]
fn a_pattern_matches_each_part_of_an_arn_on_its_own() {
    // The policy has only `never`, so it fails exactly when the pattern matches.
    for (pattern, resource, expected) in [
        ("*", "role/deploy", Fail),
        ("ARN:AWS:IAM::111111111111:ROLE/DEPLOY", "role/Deploy", Fail),
        ("arn:aws:iam::222222222222:role/deploy", "role/deploy", Pass),
        ("arn:aws:iam::1111*:role/deploy", "role/deploy", Fail),
        ("arn:aws-cn:iam::*:role/deploy", "role/deploy", Pass),
        ("arn:aws*:*:*:*:role/deploy", "role/deploy", Fail),
        ("arn:aws:iam::*:role/deploy", "role/deploy2", Pass),
        ("arn:aws:iam::*:role/deploy", "user/deploy", Pass),
        ("arn:aws:iam::*:role/deploy", "user/x:role/deploy", Pass),
        ("arn:aws:iam::*:*/deploy", "user/deploy", Fail),
        ("arn:aws:iam::*:root", "role/deploy", Pass),
        ("arn:aws:iam::*:role/ci/deploy", "role/other/deploy", Fail),
        ("arn:aws:iam::*:user/bot", "user/ci/bot", Fail),
        ("arn:aws:iam::*:user/ci/bot", "user/bot", Fail),
        ("arn:aws:iam::*:role/dep*", "role/ci/deploy", Fail),
        ("arn:aws:iam::*:role/dep*", "role/department/admin", Fail),
        ("arn:aws:iam::*:role/deplo?", "role/deploy", Fail),
        ("arn:aws:iam::*:role/c?/*", "role/ci/deploy", Fail),
        ("arn:aws:iam::*:role/ci/*", "role/deploy", Pass),
    ] {
        let arn = format!("arn:aws:iam::{HUB}:{resource}");
        let fleet = Cluster::empty("prod", crate::model::Mode::Api).entry(Entry::viewer(&arn));
        let policy = format!("{{id: p, access: any, never: ['{pattern}']}}");
        assert_eq!(result_in(&fleet.snapshot(), &policy).unwrap().0, expected, "{pattern} {arn}");
    }
}

#[test]
fn only_allows_no_role_for_a_path_that_looks_like_a_name() {
    let policy = "{id: p, access: any, only: ['arn:aws:iam::*:role/terraform-*']}";
    for (name, expected) in [("ci/terraform-prod", Pass), ("terraform-x/evil", Fail)] {
        let prod = Cluster::empty("prod", Mode::Api).entry(Entry::viewer(&role(name)));
        assert_result(&prod, policy, expected, "");
    }
}

#[test]
fn a_pattern_that_is_not_the_arn_of_a_role_or_user_is_refused() {
    for (pattern, problem) in [
        ("deploy", "is not the ARN of a role or user"),
        ("*:role/deploy", "is not the ARN of a role or user; write arn:*:iam::*:role/deploy"),
        ("arn:gcp:iam::*:role/deploy", "has no valid partition"),
        ("arn:aws:iam::1111:role/deploy", "has no valid account"),
        ("arn:aws:sts::*:assumed-role/deploy/*", "names a session"),
        ("arn:aws:iam::*:group/deploy", "must end in role/NAME"),
        ("arn:aws:sts::*:role/deploy", "has the wrong service"),
    ] {
        let config = format!("policies: [{{id: p, access: any, never: ['{pattern}']}}]");
        let options: PolicyOptions = serde_saphyr::from_str(&config).unwrap();
        let error = options.validate().unwrap_err();
        assert!(error.contains(&format!("{pattern:?} {problem}")), "{error}");
    }
}

/// Returns the subjects of the violations, or else the result.
fn offenders(fleet: &Snapshot, lists: &str) -> String {
    let cluster = &fleet.clusters[0];
    let policies = policies(&[&format!("{{id: p, access: admin, {lists}}}")]);
    let graph = Graph::new(fleet);
    let analysis = ClusterAnalysis::new(cluster, &graph).unwrap();
    let all = assess(&policies, &Labels::of(cluster, fleet), Some(&analysis), NOW);
    let names = all[0].violations.iter().map(|it| it.subject().rsplit('/').next().unwrap());
    let names = names.collect::<Vec<_>>().join(" ");
    if names.is_empty() { format!("{:?}", all[0].result().unwrap().result) } else { names }
}

#[test]
fn a_policy_judges_the_people_behind_a_role() {
    let [ops, dev] = ["Ops", "Dev"].map(|set| role(&format!("{SSO_PATH}/AWSReservedSSO_{set}_0a")));
    let prod =
        Cluster::empty("prod", Mode::Api).entry(Entry::admin(&ops)).entry(Entry::viewer(&dev));
    let people = Fleet::new()
        .assigning(&ops, Some("platform"), &["ana", "bo", "disabled-cy"])
        .assigning(&ops, None, &["di"])
        .assigning(&dev, Some("contractors"), &["di", "ed"]);
    for (lists, expected) in [
        ("only: ['group:platform', 'person:DI']", "Pass"),
        ("only: ['group:plat*']", "di"),
        ("only: ['person:ana', 'person:di']", "bo"),
        ("only: ['person:di']", "platform"),
        ("only: ['arn:aws:iam::*:role/AWSReservedSSO_Ops_*', 'person:nobody']", "Pass"),
        ("only: ['arn:aws:iam::*:role/AWSReservedSSO_Ops_*'], never: ['person:bo']", "bo"),
        ("never: ['group:contractors']", "di"),
        ("never: ['group:interns']", "Unknown"),
        ("never: ['group:contractor?']", "di"),
        ("never: ['person:ed', 'person:disabled-*']", "Pass"),
    ] {
        assert_eq!(offenders(&people.snapshot([&prod]), lists), expected, "{lists}");
    }
    for lists in ["only: ['group:platform']", "never: ['person:ed']"] {
        assert_eq!(offenders(&prod.snapshot(), lists), "Unknown", "{lists}");
    }

    // A role that anyone but people can use must be listed itself.
    let prod = prod.entry(Entry::admin(&role("Admin")));
    let both = "only: ['group:platform', 'person:di']";
    let trusting =
        |statement| people.clone().trusting(&role("Admin"), &[statement]).snapshot([&prod]);
    assert_eq!(offenders(&trusting(trust::allow(&ops)), both), "Pass");
    assert_eq!(offenders(&trusting(trust::allow(HUB)), both), "Admin");
    assert_eq!(offenders(&trusting(trust::allow(HUB)), "never: ['person:ed']"), "Pass");
    assert_eq!(offenders(&trusting(trust::allow(&dev)), "never: ['person:ed']"), "ed ed");

    // A pattern or an account may hold roles whose people were not read.
    let pattern = |arn| trust::allow("*").when("ArnLike", "aws:PrincipalArn", arn);
    let elsewhere = [trust::allow(&ops), pattern("arn:aws:iam::999999999999:role/ci-*")];
    let elsewhere = people.clone().trusting(&role("Admin"), &elsewhere).snapshot([&prod]);
    assert_eq!(offenders(&elsewhere, both), "Admin");
    assert_eq!(offenders(&elsewhere, "never: ['person:zoe']"), "Unknown");
    assert_eq!(offenders(&trusting(trust::allow(HUB)), "never: ['person:zoe']"), "Pass");
    let unmapped = role(&format!("{SSO_PATH}/AWSReservedSSO_Billing_0a"));
    let fleet = people.trusting(&role("Admin"), &[trust::allow(HUB)]).trusting(&unmapped, &[]);
    assert_eq!(offenders(&fleet.snapshot([&prod]), "never: ['person:zoe']"), "Pass");
    let fleet = fleet.letting_assume(&unmapped);
    assert_eq!(offenders(&fleet.snapshot([&prod]), "never: ['person:zoe']"), "Unknown");
}

#[test]
fn a_policy_judges_oidc_users_and_groups() {
    let provider =
        json!({"usernamePrefix": "corp:", "groupsClaim": "groups", "groupsPrefix": "corp:"});
    let prod = api("prod").rbac(bind("corp:ops", "cluster-admin")).rbac(cluster_role_binding(
        "ana",
        "cluster-admin",
        Subject::User("corp:ana"),
    ));
    let with_provider = prod.clone().oidc_provider(provider.clone()).snapshot();
    let admin = "'arn:aws:iam::*:role/Admin'";
    for (lists, expected) in [
        (format!("only: [{admin}]"), "corp:ana corp:ops"),
        (format!("only: [{admin}, 'oidc:corp:ops']"), "corp:ana"),
        (format!("only: [{admin}, 'oidc:op?', 'oidc:an*']"), "Pass"),
        (format!("only: [{admin}, 'oidc:OPS', 'oidc:ana']"), "corp:ops"),
        ("never: ['oidc:OPS']".to_owned(), "corp:ops"),
        ("never: ['oidc:*']".to_owned(), "corp:ana corp:ops"),
        ("never: ['arn:*:iam::*:user/*']".to_owned(), "Pass"),
    ] {
        assert_eq!(offenders(&with_provider, &lists), expected, "{lists}");
    }
    let only_admin = format!("only: [{admin}]");
    assert_eq!(offenders(&prod.snapshot(), &only_admin), "Pass");
    let unread = prod.clone().unread(Source::OidcProviders).snapshot();
    assert_eq!(offenders(&unread, &only_admin), "Unknown");
    assert_eq!(offenders(&unread, "never: ['oidc:ops']"), "Unknown");
    let vendor = json!({"identityProviderConfigName": "b", "issuerUrl": "https://b.example.com"});
    let two = prod.oidc_provider(provider.clone()).oidc_provider(vendor).snapshot();
    assert_eq!(
        offenders(&two, &format!("only: [{admin}, 'oidc:ops', 'oidc:corp:ana']")),
        "corp:ops"
    );
    let everyone =
        api("prod").oidc_provider(provider).rbac(bind("system:authenticated", "cluster-admin"));
    assert_eq!(offenders(&everyone.snapshot(), "never: ['oidc:bo']"), "system:authenticated");
    let unprefixed = api("prod").oidc_provider(json!({"groupsClaim": "groups"})).snapshot();
    assert_eq!(offenders(&unprefixed, &only_admin), "Unknown");
    assert_eq!(
        offenders(&api("prod").unread(Source::OidcProviders).snapshot(), &only_admin),
        "Pass"
    );
    let old = api("prod").version("1.31").unread(Source::Rbac);
    assert_eq!(offenders(&old.snapshot(), &only_admin), "Unknown");
}

#[test]
fn unread_providers_in_a_cluster_whose_pods_lead_here_leave_a_policy_unknown() {
    let issuer = "oidc.eks.us-east-1.amazonaws.com/id/TOOLS";
    let fleet = Fleet::new().trusting(&role("Admin"), &[trust::subject(issuer, "system:*:ci:*")]);
    let tools =
        Cluster::empty("tools", Mode::Api).issuer(issuer).rbac(bind("t:ci", "cluster-admin"));
    let result =
        |tools: &Cluster| result_in(&fleet.snapshot([&api("prod"), tools]), ADMINS).unwrap().0;
    assert_eq!(result(&tools), Pass);
    assert_eq!(result(&tools.unread(Source::OidcProviders)), Unknown);
}
