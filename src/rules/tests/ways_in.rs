//! Tests the routes to admin that pass through trust policies, pods and other clusters.

use serde_json::Value;

use super::*;
use crate::access::who::{Answer, PrincipalQuery, Question, answer};
use crate::model::{Selection, Snapshot};
use crate::testing::trust::{ORGANIZATION, Statement, allow, service, subject};
use crate::testing::{report, text};

const RULE: &str = "can-become-admin";
const ADMINS: &str = "{id: p, access: admin, only: ['arn:aws:iam::*:role/Admin']}";
const PODS: &str = "pods.eks.amazonaws.com";
const OTHER_ISSUER: &str = "oidc.eks.us-east-1.amazonaws.com/id/OTHER";

/// A cluster with no nodes, whose admin is `Admin`, and which maps `Dev` with this entry.
fn with(dev: Entry) -> Cluster {
    Cluster::empty("prod", Mode::Api).entry(Entry::admin(&role("Admin"))).entry(dev)
}

fn viewer() -> Cluster {
    with(Entry::viewer(&role("Dev")))
}

fn editor(namespace: &str) -> Cluster {
    with(Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &[namespace]))
}

fn admin_trusts(statement: Value) -> Fleet {
    Fleet::new().org().trusting(&role("Admin"), &[statement])
}

fn ask(fleet: &Snapshot, principal: Option<&str>, admins_only: bool) -> Answer {
    let principal = principal.map(|text| PrincipalQuery::parse(text).unwrap());
    let question = Question { principal, admins_only, can: None };
    answer(&question, &Selection::default().select(fleet).unwrap(), fleet)
}

/// Returns what `who` says of `Dev`'s own row.
fn dev(fleet: &Snapshot) -> Value {
    let rows = ask(fleet, None, false).access;
    json!(rows.iter().find(|row| row.principal == role("Dev")).unwrap())
}

#[test]
fn any_principal_within_the_account_is_followed_as_if_it_were_named() {
    let anyone = |key, value: &str| allow("*").when("StringEquals", key, value);
    for statement in [
        allow(&role("Dev")),
        anyone("aws:PrincipalAccount", HUB),
        anyone("aws:PrincipalOrgID", ORGANIZATION),
        anyone("aws:PrincipalOrgID", ORGANIZATION).when(
            "ArnLike",
            "aws:PrincipalArn",
            "arn:aws:iam::*:role/D*",
        ),
    ] {
        let fleet = admin_trusts(statement).trusting(&role("Dev"), &[trust::issuer(GITHUB)]);
        let case = viewer().case().in_fleet(&fleet).under(ADMINS);
        check([(case
            .has(RULE, "medium")
            .says("assume role/Admin")
            .and("policy-violation", "high"))
        .and("role-open-to-outsiders", "critical")
        .about(&role("Admin"))
        .and("role-open-to-outsiders", "critical")]);
        assert_eq!(dev(&fleet.snapshot([&viewer()]))["can_become_admin"], true);
    }
    // Trust in the account's root leaves the choice to identity policies.
    check([viewer().case().in_fleet(&admin_trusts(allow(HUB))).under(ADMINS).stays_quiet()]);
}

#[test]
fn an_undecided_condition_is_unknown_and_a_gap_and_resolves_nothing() {
    let named = allow(&role("Dev"));
    let guarded = admin_trusts(named.clone().when("Bool", "aws:MultiFactorAuthPresent", true));
    check([viewer().case().in_fleet(&guarded).under(ADMINS).stays_quiet().gap("iam")]);
    let row = dev(&guarded.snapshot([&viewer()]));
    assert_eq!(row["can_become_admin"], Value::Null);
    assert!(row["reasons"].to_string().contains("aws:MultiFactorAuthPresent"), "{row}");

    let by_pattern = allow("*").when("ArnLike", "aws:PrincipalArn", role("De*"));
    let by_pattern = admin_trusts(by_pattern.when("Bool", "aws:MultiFactorAuthPresent", true));
    check([viewer().case().in_fleet(&by_pattern).stays_quiet().gap("iam")]);
    let for_nodes = admin_trusts(allow(HUB).when("ArnLike", "aws:PrincipalArn", role("Nodes")));
    let for_nodes = for_nodes.without_identity_policies();
    check([api("prod")
        .case()
        .in_fleet(&for_nodes)
        .stays_quiet()
        .gap("iam")
        .gap("identity-policies")]);

    let unclear = json!({"Effect": "Allow", "Principal": {"Workload": "*"}, "Action": "*"});
    assert_eq!(dev(&admin_trusts(unclear).snapshot([&viewer()]))["can_become_admin"], Value::Null);
}

#[test]
fn no_number_of_roles_hides_the_last_one() {
    let pattern = allow("*").when("ArnLike", "aws:PrincipalArn", role("team-*"));
    let wide = (0..1_010).fold(admin_trusts(pattern), |fleet, number| {
        fleet.trusting(&role(&format!("team-{number:04}")), &[])
    });
    let link = |number: usize| role(&format!("link-{number}"));
    let deep = (0..1_010).fold(admin_trusts(allow(&link(0))), |fleet, number| {
        fleet.trusting(&link(number), &[allow(&link(number + 1))])
    });
    for (fleet, last) in [(wide, role("team-last")), (deep, link(1_010))] {
        let case = Cluster::empty("prod", Mode::Api).entry(Entry::admin(&role("Admin"))).case();
        let fleet = fleet.trusting(&last, &[trust::issuer(GITHUB)]);
        check([case.in_fleet(&fleet).has("role-open-to-outsiders", "critical").says(&last)]);
    }
}

#[test]
fn an_irsa_subject_may_be_a_pattern() {
    let case = |scope, pattern: &str| {
        let fleet = admin_trusts(subject(ISSUER, &format!("system:serviceaccount:{pattern}")));
        editor(scope).case().in_fleet(&fleet)
    };
    let found = |scope, pattern| case(scope, pattern).has(RULE, "medium").says("assume role/Admin");
    check([
        found("team-a", "team-a:deployer").confidence("high"),
        found("team-a", "*:deployer").says("team-a/deployer").confidence("high"),
        found("team-a", "team-*:deployer"),
        found("team-a", "team-?:deploy-*"),
        found("team-a", "team-*"),
        found("team-*", "team-a:deployer").says("team-a/deployer"),
        found("team-*", "*-prod:deployer").confidence("medium"),
        found("team-a", "*deployer*").confidence("high"),
        found("team-a", "*-ci-*"),
    ]);
    check([
        case("shop", "team-*:deployer").stays_quiet(),
        case("shop-*", "team-a:deployer").stays_quiet(),
    ]);
    let sub = format!("{ISSUER}:sub");
    let others = subject(ISSUER, "system:*:deployer").when("StringNotLike", &sub, "*:shop:*");
    let fleet = admin_trusts(others);
    let ignoring_case = trust::issuer(ISSUER).when(
        "StringEqualsIgnoreCase",
        &sub,
        "system:serviceaccount:Team-A:x",
    );
    let by_deny = [
        subject(ISSUER, "system:serviceaccount:team-*"),
        trust::deny("*").when("StringNotLike", &sub, "*:deployer"),
    ];
    for fleet in [
        fleet,
        admin_trusts(subject(ISSUER, "*:team-a:deployer*")),
        admin_trusts(ignoring_case),
        Fleet::new().trusting(&role("Admin"), &by_deny),
    ] {
        check_in(&fleet, [editor("team-a").has(RULE, "medium"), editor("shop").stays_quiet()]);
    }
}

fn runner(role_name: &str) -> Value {
    json!({"namespace": "ci", "serviceAccount": "runner", "roleArn": role(role_name)})
}

#[test]
fn a_pod_identity_association_leads_from_its_namespace_to_its_role() {
    let in_namespace =
        |name| service(PODS).when("StringEquals", "aws:RequestTag/kubernetes-namespace", name);
    let mut by_name = allow("*").when("StringEquals", "aws:PrincipalServiceName", PODS);
    by_name["Action"] = json!("sts:*");
    let case = |scope, statement| {
        editor(scope).pod_identity(runner("Admin")).case().in_fleet(&admin_trusts(statement))
    };
    check([
        case("ci", service(PODS)).has(RULE, "medium").says("ci/runner, and assume role/Admin"),
        case("ci", in_namespace("ci")).has(RULE, "medium").confidence("high"),
        case("ci", in_namespace("shop")).stays_quiet(),
        case("shop", service(PODS)).stays_quiet(),
        case("ci", by_name).has(RULE, "medium"),
        case("ci", service("ec2.amazonaws.com")).stays_quiet(),
        editor("ci").case().in_fleet(&admin_trusts(service(PODS))).stays_quiet(),
    ]);
    let unread = editor("ci").unread(Source::PodIdentities);
    let snapshot = admin_trusts(service(PODS)).snapshot([&unread]);
    assert_eq!(dev(&snapshot)["can_become_admin"], Value::Null);
}

#[test]
fn a_pod_with_session_tags_goes_on_only_to_roles_that_allow_them() {
    let mut tagging = allow(&role("Pod"));
    tagging["Action"] = json!(["sts:AssumeRole", "sts:TagSession"]);
    let fleet = |statement| admin_trusts(statement).trusting(&role("Pod"), &[service(PODS)]);
    let pods = |more: Value| {
        let mut association = runner("Pod");
        association.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        editor("ci").pod_identity(association)
    };
    let target = || pods(json!({"targetRoleArn": role("Admin")}));
    let by_id = |id| {
        tagging.clone().when("StringEquals", "sts:ExternalId", format!("us-east-1/{HUB}/prod/{id}"))
    };
    let case = |cluster: Cluster, statement| cluster.case().in_fleet(&fleet(statement));
    check([
        case(pods(json!({})), tagging.clone())
            .has(RULE, "medium")
            .says("role/Pod and then role/Admin"),
        case(pods(json!({})), allow(&role("Pod"))).stays_quiet(),
        case(pods(json!({"disableSessionTags": true})), allow(&role("Pod"))).has(RULE, "medium"),
        case(target(), by_id("ci/runner")).has(RULE, "medium").confidence("high"),
        case(target(), by_id("ci/other")).stays_quiet(),
        // The pod gets only the target role's credentials.
        case(pods(json!({"targetRoleArn": role("Other")})), tagging.clone()).stays_quiet(),
    ]);

    let mut elsewhere =
        allow(&role("Pod")).when("StringEquals", "aws:RequestTag/kubernetes-namespace", "shop");
    elsewhere["Action"] = json!("sts:TagSession");
    let for_shop =
        fleet(tagging.clone()).trusting(&role("Admin"), &[allow(&role("Pod")), elsewhere]);
    check([target().case().in_fleet(&for_shop).stays_quiet()]);

    let untagged =
        fleet(allow(&role("Pod"))).snapshot([&pods(json!({"disableSessionTags": true}))]);
    let row = json!(ask(&untagged, Some("Admin"), false).access[0]);
    let answers = row["assumable_by"].as_array().unwrap().iter().map(|it| text(&it["can_assume"]));
    assert_eq!(answers.collect::<Vec<_>>(), ["yes", "yes"], "{row}");

    let snapshot = fleet(allow(&role("Pod"))).snapshot([&viewer().unread(Source::PodIdentities)]);
    let row = json!(ask(&snapshot, Some("Admin"), false).access[0]);
    for assumer in row["assumable_by"].as_array().unwrap() {
        assert_eq!(assumer["can_assume"], "unknown", "{assumer}");
        assert_eq!(assumer["conditions"].to_string().matches("sts:TagSession").count(), 1);
    }
}

#[test]
fn a_route_may_start_in_another_cluster() {
    let tools = Cluster::empty("tools", Mode::Api)
        .issuer(OTHER_ISSUER)
        .entry(Entry::admin(&role("ToolsAdmin")))
        .entry(Entry::standard(&role("Builder")).policy("AmazonEKSEditPolicy", &["ci"]))
        .entry(Entry::viewer(&role("Reader")));
    let by_irsa = (tools.clone(), subject(OTHER_ISSUER, "system:serviceaccount:ci:runner"));
    for (tools, statement) in [by_irsa, (tools.pod_identity(runner("Admin")), service(PODS))] {
        let fleet = admin_trusts(statement);
        let snapshot = fleet.snapshot([&viewer(), &tools]);
        let findings = report::findings(&snapshot.clusters[0], &snapshot, None);
        let findings: Vec<_> = findings.iter().filter(|finding| finding.rule == RULE).collect();
        let rated =
            findings.iter().map(|it| format!("{} {}", it.severity, it.principal.as_ref().unwrap()));
        let expected =
            [format!("medium {}", role("Builder")), format!("low {}", role("ToolsAdmin"))];
        assert_eq!(rated.collect::<std::collections::BTreeSet<_>>(), expected.into());
        assert!(findings[0].summary.contains("use the cluster"), "{}", findings[0].summary);

        let visits = ask(&snapshot, Some("Builder"), true).indirect;
        let visit = json!(visits[0]);
        assert_eq!((visits.len(), text(&visit["via"])), (1, "other-cluster"));
        assert!(text(&visit["cluster"]).ends_with("/prod"));
        assert!(ask(&snapshot, Some("Reader"), true).indirect.is_empty());
        let pod = ask(&snapshot, Some("system:serviceaccount:ci:runner"), true).access;
        assert_eq!(pod[0].principal, role("Admin"));

        let open = fleet.trusting(&role("Builder"), &[trust::issuer(GITHUB)]);
        let open = open.snapshot([&viewer(), &tools]);
        let findings = report::findings(&open.clusters[0], &open, None);
        let strangers = findings.iter().find(|it| it.rule == "role-open-to-outsiders").unwrap();
        assert_eq!(strangers.severity.to_string(), "critical");

        // A scan of one cluster cannot see the route, and must not call it gone.
        let mut narrowed = snapshot.clone();
        narrowed.clusters.pop();
        assert_eq!(dev(&narrowed)["can_become_admin"], Value::Null);
        assert_eq!(ask(&narrowed, None, true).gaps.len(), 1);
    }
}

#[test]
fn identity_center_chooses_the_session_name() {
    let sso = role(&format!("{SSO_PATH}/AWSReservedSSO_Viewer_0123456789abcdef"));
    let imitation = role("AWSReservedSSO_Viewer_0123456789abcdef");
    let admin = |fleet: Fleet, who: &str, username: &str, bound: &str| {
        let cluster = with(Entry::standard(who).username(username)).rbac(cluster_role_binding(
            "bound",
            "cluster-admin",
            Subject::User(bound),
        ));
        let rows = ask(&fleet.snapshot([&cluster]), Some(who), false).access;
        rows[0].admin().to_string()
    };
    let bare = "{{SessionName}}";
    let people = || Fleet::new().assigning(&sso, None, &["jane"]);
    assert_eq!(admin(Fleet::new(), &sso, bare, "kube-apiserver-kubelet-client"), "no");
    assert_eq!(admin(Fleet::new(), &imitation, bare, "kube-apiserver-kubelet-client"), "yes");
    assert_eq!(admin(Fleet::new(), &sso, bare, "jane-example.com"), "yes");
    assert_eq!(admin(Fleet::new(), &sso, "sso:{{SessionName}}", "sso:jane"), "yes");
    assert_eq!(admin(Fleet::new(), &sso, bare, "jane"), "unknown");
    assert_eq!(admin(people(), &sso, bare, "jane"), "yes");
    assert_eq!(admin(people(), &sso, bare, "deploy-bot"), "no");
}

#[test]
fn a_binding_for_one_session_is_only_that_persons() {
    let sso = role(&format!("{SSO_PATH}/AWSReservedSSO_Dev_0123456789abcdef"));
    let john = cluster_role_binding("john", "cluster-admin", Subject::User("dev:john-example.com"));
    let cluster = with(Entry::viewer(&sso).username("dev:{{SessionName}}")).rbac(john);
    let fleet =
        Fleet::new().assigning(&sso, Some("devs"), &["jane@example.com", "john@example.com"]);
    let snapshot = fleet.snapshot([&cluster]);
    assert!(ask(&snapshot, Some("jane@example.com"), true).access.is_empty());
    assert_eq!(ask(&snapshot, Some("john@example.com"), true).access.len(), 1);
    for (admins_only, expected) in [(false, &["read", "admin"][..]), (true, &["admin"])] {
        let sheet = crate::testing::report::sheet(&ask(&snapshot, None, admins_only), &snapshot);
        let people = sheet.lines().filter(|line| line.contains(",person,"));
        let levels: Vec<_> = people.filter_map(|line| line.split(',').nth(4)).collect();
        assert_eq!(levels, expected, "{sheet}");
    }
    let never = |name| {
        let policy = format!("{{id: p, access: admin, never: ['person:{name}@example.com']}}");
        cluster.clone().case().in_fleet(&fleet).under(&policy)
    };
    check([never("jane").stays_quiet(), never("john").has("policy-violation", "high")]);
}

#[test]
fn an_admin_role_that_nobody_can_assume_is_no_admin() {
    let literal =
        trust::issuer(GITHUB).when("StringEquals", &format!("{GITHUB}:sub"), "repo:acme/*");
    let stranded =
        admin_trusts(allow(&role("Hop"))).trusting(&role("Hop"), &[allow("AROAEXAMPLEDELETED000")]);
    let nobody =
        [admin_trusts(allow("AROAEXAMPLEDELETED000")), admin_trusts(trust::deny("*")), stranded];
    for fleet in nobody.into_iter().chain([admin_trusts(literal.clone())]) {
        check([viewer().case().in_fleet(&fleet).has("no-admin-left", "high").says("role/Admin")]);
    }
    for statement in [allow(HUB), service("ec2.amazonaws.com"), allow(&user("sam"))] {
        check([viewer().case().in_fleet(&admin_trusts(statement)).stays_quiet()]);
    }
    let row =
        json!(ask(&admin_trusts(literal).snapshot([&viewer()]), Some("Admin"), false).access[0]);
    let assumer = &row["assumable_by"][0];
    assert_eq!((text(&assumer["name"]), text(&assumer["can_assume"])), ("repo:acme/*", "no"));
    assert!(text(&assumer["conditions"][0]).contains("StringEquals takes a wildcard literally"));
}
