//! Tests the questions that an access review asks.

use super::*;
use crate::access::listing::Action;
use crate::testing::rbac::{cluster_role, named, role_binding, rule};
use crate::testing::trust::{GITHUB, Statement, allow, subject};
use crate::testing::{HUB, MEMBER, SSO_PATH, api, config_map, days_ago, dual, role_in};

fn can(fleet: &Snapshot, principal: Option<&str>, words: &str) -> Answer {
    let words: Vec<_> = words.split(' ').collect();
    let can = Some(Action::new(words[0], words[1], words.get(2).copied()).unwrap());
    put(
        fleet,
        &Question {
            principal: principal.map(|text| PrincipalQuery::parse(text).unwrap()),
            admins_only: false,
            can,
        },
    )
}

fn names(rows: &[crate::access::listing::AccessRow]) -> Vec<String> {
    let name = |row: &crate::access::listing::AccessRow| {
        let can = row.can.map(|decision| format!(" {decision}")).unwrap_or_default();
        format!("{}{can}", row.principal.rsplit('/').next().unwrap())
    };
    rows.iter().map(name).collect()
}

fn sso(name: &str) -> String {
    role(&format!("{SSO_PATH}/AWSReservedSSO_{name}_0123456789abcdef"))
}

fn payments() -> Cluster {
    let given = |cluster: Cluster, name: &str, rule| {
        (cluster.entry(Entry::standard(&role(name)).groups(&[name])))
            .rbac(cluster_role(name, &[rule]))
            .rbac(role_binding("payments", name, "ClusterRole", name, Subject::Group(name)))
    };
    let policy = |name, policy, scope: &[&str]| Entry::standard(&role(name)).policy(policy, scope);
    let cluster = Cluster::empty("prod", Mode::Api)
        .entry(Entry::admin(&role("Admin")))
        .entry(Entry::viewer(&role("Viewer")))
        .entry(policy("Pay", "AmazonEKSEditPolicy", &["pay*"]))
        .entry(policy("Shop", "AmazonEKSEditPolicy", &["shop"]))
        .entry(policy("System", "AmazonEKSEditPolicy", &["kube-system"]))
        .entry(policy("Future", "AmazonEKSFuturePolicy", &[]));
    let secrets = |verb| rule(&[""], &["secrets"], &[verb]);
    let cluster = given(given(cluster, "Reader", secrets("get")), "Lister", secrets("list"));
    given(
        given(cluster, "One", named(secrets("get"), &["tls"])),
        "Pods",
        rule(&[""], &["pods"], &["create"]),
    )
}

#[test]
fn can_joins_policies_and_rbac_and_sets_other_ways_apart() {
    let fleet = payments().snapshot();
    let answer = can(&fleet, None, "get secrets payments");
    assert_eq!(names(&answer.access), ["Admin yes", "Future unknown", "Pay yes", "Reader yes"]);
    assert_eq!(names(&answer.indirect), ["Lister no", "One no", "Pods no", "System no"]);
    for words in
        ["can list secrets in payments", "but only tls", "can mount them", "once it is admin"]
    {
        assert!(shown(&answer).contains(words), "{}", shown(&answer));
    }
    assert_eq!(
        names(&can(&fleet, None, "patch deployments").access),
        ["Admin yes", "Future unknown", "Pay yes", "Shop yes", "System yes"]
    );
    assert_eq!(
        names(&can(&fleet, None, "list nodes shop").access),
        ["Admin yes", "Future unknown"]
    );
    let unread =
        can(&payments().unread(Source::Rbac).snapshot(), Some("Viewer"), "get secrets payments");
    assert_eq!(names(&unread.access), ["Viewer unknown"]);
}

#[test]
fn a_secret_is_also_within_reach_of_a_workload_a_change_and_another_identity() {
    let reader = Subject::ServiceAccount("payments", "app");
    let rbac = "rbac.authorization.k8s.io";
    for (rules, words) in [
        (
            vec![rule(&["apps"], &["deployments"], &["patch"])],
            "can patch deployments.apps in payments, and a pod can mount",
        ),
        (vec![rule(&[""], &["pods/exec"], &["create"])], "can create pods/exec in payments"),
        (vec![rule(&[""], &["secrets"], &["patch"])], "can patch secrets in payments"),
        (
            vec![rule(&[""], &["serviceaccounts"], &["impersonate"])],
            "can impersonate the service account payments/app, and then get secrets",
        ),
        (
            vec![
                named(rule(&[rbac], &["clusterroles"], &["bind"]), &["edit"]),
                rule(&[rbac], &["rolebindings"], &["create"]),
            ],
            "can bind itself to the ClusterRole edit in payments",
        ),
    ] {
        let fleet = (payments().entry(Entry::standard(&role("Ci")).groups(&["ci"])))
            .rbac(role_binding("payments", "app", "ClusterRole", "Reader", reader))
            .rbac(cluster_role("ci", &rules))
            .rbac(role_binding("payments", "ci", "ClusterRole", "ci", Subject::Group("ci")))
            .snapshot();
        let answer = can(&fleet, Some("Ci"), "get secrets payments");
        assert!(
            names(&answer.indirect) == ["Ci no"] && shown(&answer).contains(words),
            "{}",
            shown(&answer)
        );
        assert!(!answer.indirect[0].rights().is_empty(), "{words}");
        assert!(can(&fleet, Some("Ci"), "get secrets shop").indirect.is_empty(), "{words}");
    }
}

#[test]
fn whoever_gets_into_a_trusted_account_may_assume_its_role() {
    let pipeline = "repo:acme/infra:pull_request";
    let staff = sso("Staff");
    let first = role_in(MEMBER, "First");
    let second = role("Second");
    let fleet = (Fleet::new().account(MEMBER).assigning(&staff, Some("staff"), &["ana"]))
        .trusting(&first, &[subject(GITHUB, "repo:acme/infra:*")])
        .trusting(&second, &[allow(&first)])
        .trusting(&role("Admin"), &[allow(HUB)])
        .without_identity_policies()
        .snapshot([&api("prod")]);
    for who in [pipeline, "staff", "ana", &first] {
        assert_eq!(names(&ask(&fleet, Some(who), false).indirect), ["Admin"], "{who}");
    }
    for who in ["repo:acme/other:pull_request", &role("Misspelt")] {
        assert!(ask(&fleet, Some(who), false).indirect.is_empty(), "{who}");
    }
}

#[test]
fn a_resource_is_found_in_its_group_or_refused() {
    let action =
        |verb, resource| Action::new(verb, resource, None).map(|action| action.to_string());
    for written in ["deployments/scale", "deployments.apps/scale", "Deployments/scale.apps"] {
        assert_eq!(action("PATCH", written).unwrap(), "patch deployments/scale.apps");
    }
    assert_eq!(
        action("get", "certificates.cert-manager.io").unwrap(),
        "get certificates.cert-manager.io"
    );
    for (verb, resource, hint) in [
        ("read", "secrets", "not an RBAC verb"),
        ("get", "secret", "did you mean secrets"),
        ("get", "deployments.app", "did you mean deployments"),
        ("get", "certificates", "PLURAL.GROUP"),
        ("create", "pods/exce", "did you mean exec"),
        ("get", "role.rbac.authorization.k8s.io", "did you mean roles"),
    ] {
        assert!(action(verb, resource).unwrap_err().contains(hint), "{resource}");
    }
    assert!(Action::new("get", "pods", Some("pay*")).is_err());
}

#[test]
fn no_access_has_a_reason_and_the_nearest_miss() {
    let why = |answer: Answer| {
        let [denied] = answer.no_access.try_into().unwrap();
        format!(
            "{}: {}; {}",
            denied.has_access,
            denied.reason,
            denied.nearest_miss.unwrap_or_default()
        )
    };
    let eve = role("Eve");
    let fleet = payments().snapshot();
    let asking = |cluster: Cluster, name: &str| why(ask(&cluster.snapshot(), Some(name), false));
    let old_set = sso("Ops").replace("0123", "ffff");
    for (found, words) in [
        (why(can(&fleet, Some("Shop"), "get secrets payments")), "it can in shop"),
        (
            why(can(&fleet, Some("Viewer"), "delete pods shop")),
            "it can get, list, watch pods in shop",
        ),
        (
            asking(api("a").row(Row::admin(&eve)), &eve),
            "no: no access entry admits it; aws-auth has a row",
        ),
        (asking(api("a"), &role_in(MEMBER, "Admin")), "the same name in another account"),
        (asking(api("a").entry(Entry::viewer(&old_set)), &sso("Ops")), "the same permission set"),
        (asking(api("a"), "Admn"), "role/Admin is mapped, and has a similar name"),
        (
            asking(dual("a").row(Row::admin("arn:aws:iam::1:role/Eve")), &eve),
            "names no role or user",
        ),
        (asking(dual("a").unread(Source::AwsAuth), &eve), "unknown: not every mapping was read"),
        (
            asking(api("a").entry(Entry::viewer(&sso("Ops"))), "ana@example.com"),
            "unknown: no access entry admits it, but",
        ),
        (asking(api("a").unread(Source::Cluster), &eve), "unknown"),
    ] {
        assert!(found.contains(words), "{found}");
    }
}

#[test]
fn a_whole_name_comes_before_a_part_of_one() {
    let cluster =
        ["Dev", "DevOps"].iter().fold(Cluster::empty("prod", Mode::Api), |cluster, name| {
            cluster.entry(Entry::viewer(&role(name)))
        });
    let fleet = cluster.entry(Entry::viewer(&sso("PlatformAdmin"))).snapshot();
    let found = |name| names(&ask(&fleet, Some(name), false).access).join(" ");
    assert_eq!([found("dev"), found("ops"), found("iam")], ["Dev", "DevOps", ""]);
    assert_eq!(found("platform"), found("PlatformAdmin"));
    assert!(found("platform").starts_with("AWSReservedSSO_"));
}

#[test]
fn a_leaked_role_gets_in_by_its_mapping_and_by_the_roles_that_it_can_assume() {
    let ci = role("Ci");
    let hop = role("Hop");
    let cluster = api("prod").entry(Entry::viewer(&ci)).entry(Entry::viewer(&role("Shared")));
    let fleet =
        (Fleet::new().trusting(&role("Admin"), &[allow(&hop)]).trusting(&hop, &[allow(&ci)]))
            .trusting(&role("Shared"), &[allow(HUB)])
            .trusting(&ci, &[subject(GITHUB, "repo:acme/app:*")])
            .without_identity_policies()
            .snapshot([&cluster]);
    let answer = ask(&fleet, Some(&ci), false);
    assert_eq!(
        (names(&answer.access), names(&answer.indirect)),
        (vec!["Admin".into(), "Ci".into()], vec!["Shared".into()])
    );
    let [admin, own] = [0, 1].map(|index| json!(answer.access[index]));
    assert_eq!(admin["assumable_by"][0]["via"], json!([hop]));
    assert_eq!((&own["admin"], &own["can_become_admin"]), (&json!("no"), &json!(true)));
    assert!(
        text(&own["escalation"][0]).starts_with("assume role/Hop and then role/Admin"),
        "{own}"
    );
    for pipeline in ["acme/app", "repo:acme/app:pull_request"] {
        assert_eq!(names(&ask(&fleet, Some(pipeline), false).access), ["Admin", "Ci"]);
    }
    assert!(ask(&fleet, Some("repo:acme/other:pull_request"), false).access.is_empty());
    let admins = ask(&fleet, None, true);
    assert_eq!([names(&admins.access), names(&admins.indirect)], [["Admin"], ["Ci"]]);
}

#[test]
fn a_condition_that_is_open_for_a_set_of_callers_is_decided_for_one_of_them() {
    let dev = role("Dev");
    let main = "repo:acme/app:ref:refs/heads/main";
    let but = subject(GITHUB, "repo:acme/*").when(
        "StringNotLike",
        &format!("{GITHUB}:sub"),
        "*:pull_request",
    );
    let fleet = (Fleet::new().create_principal(&dev, days_ago(9)))
        .trusting(&role("Admin"), &[allow("*"), but])
        .snapshot([&api("prod")]);
    let can_assume = |who: &str| {
        let answer = ask(&fleet, Some(who), false);
        let named = answer.access.iter().flat_map(crate::access::listing::AccessRow::assumers);
        let named = named
            .filter(|assumer| assumer.name == who)
            .map(|assumer| assumer.can_assume.to_string());
        (named.collect::<Vec<_>>().join(" "), answer.indirect.len())
    };
    assert_eq!(can_assume(&dev), ("yes".to_owned(), 0));
    assert_eq!(can_assume(main), ("yes".to_owned(), 0));
    // A role in another account also needs that account's permission.
    assert_eq!(can_assume("arn:aws:iam::999999999999:role/Dev"), (String::new(), 1));
}

#[test]
fn the_sign_off_has_a_row_for_each_person_cluster_and_level() {
    let entry = |name| Entry::viewer(&sso(name)).username("sso:{{SessionName}}");
    let cluster = Cluster::empty("prod", Mode::Api)
        .entry(entry("Read"))
        .entry(entry("Audit"))
        .entry(Entry::admin(&sso("Admin")).username("admin"))
        .entry(Entry::viewer(&user("=sam")))
        .logged_for(100)
        .signed_in(Row::new(&sso("Read"), "sso:ana-example.com", &[]), days_ago(2))
        .signed_in(Row::new(&sso("Admin"), "admin", &[]), days_ago(1));
    let fleet =
        (Fleet::new().assigning(&sso("Read"), Some("staff"), &["ana@example.com", "disabled"]))
            .assigning(&sso("Audit"), None, &["ana@example.com"])
            .assigning(&sso("Admin"), None, &["ana@example.com", "=bo"])
            .snapshot([&cluster]);
    let sheet = crate::testing::report::sheet(&ask(&fleet, None, false), &fleet);
    let records = csv::Reader::from_reader(sheet.as_bytes()).into_records().map(Result::unwrap);
    let lines: Vec<_> =
        records.map(|record| [0, 4, 5, 10].map(|column| &record[column]).join("|")).collect();
    assert_eq!(
        lines[..6],
        [
            "'=bo|admin|yes|last sign-in unknown",
            "ana@example.com|admin|yes|last sign-in unknown",
            "ana@example.com|read|yes|last signed in on 2025-12-30",
            "disabled|read|no|no sign-in seen since 2025-09-23",
            "arn:aws:iam::111111111111:user/=sam|read|yes|no sign-in seen since 2025-09-23",
            "|not seen|unknown|",
        ]
    );
    assert_eq!(names(&ask(&fleet, Some("staff"), false).access).len(), 1);
}

#[test]
fn the_log_shows_the_creator_an_unread_mapping_and_the_callers_of_an_account() {
    let seen = |cluster: Cluster, row: Row| {
        let name = row.arn.clone();
        let row = only_row(&ask(
            &(Fleet::new().create_principal(&name, days_ago(99)))
                .snapshot([&cluster.logged_for(9).signed_in(row, days_ago(1))]),
            Some(&name),
            false,
        ));
        assert_eq!(row["last_used"], json!(days_ago(1)));
        format!("{} {} {}", text(&row["via"]), row["works"], text(&row["admin"]))
    };
    let eve = role("Eve");
    let accounts = format!("['{HUB}']");
    let creator = Row::new(&eve, "kubernetes-admin", &["system:masters"]);
    assert_eq!(seen(config_map("a"), creator.clone()), "authenticator-log true yes");
    assert_eq!(seen(api("a"), creator), "authenticator-log false no");
    let unread = dual("a").unread(Source::AwsAuth).unread(Source::Rbac);
    assert_eq!(seen(unread, Row::new(&eve, "eve", &["devs"])), "authenticator-log true unknown");
    let by_account = dual("a").aws_auth_key("x", "mapAccounts", &accounts);
    assert_eq!(seen(by_account, Row::new(&eve, &eve, &[])), "map-accounts true no");
}

#[test]
fn a_selection_keeps_a_cluster_whose_tags_are_unread() {
    let clusters = [
        api("a-prod").tag("env", "prod"),
        api("b-prod").tag("env", "live"),
        api("c").tag("env", "dev"),
        api("d").unread(Source::Cluster),
    ];
    let fleet = Fleet::new().snapshot(&clusters);
    let select = |names: &[&str], tags: &[&str]| {
        let clusters = names.iter().map(|&name| name.into()).collect();
        let tags = tags.iter().map(|tag| tag.parse().unwrap()).collect();
        let selected = Selection { clusters, tags, ..Selection::default() }.select(&fleet).ok()?;
        Some(
            selected
                .clusters
                .iter()
                .map(|cluster| &*cluster.arn.name)
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    assert_eq!(select(&["*-prod", "c", "a-prod"], &[]).unwrap(), "a-prod b-prod c");
    assert_eq!(select(&[], &["env=prod", "env=l*"]).unwrap(), "a-prod b-prod d");
    assert_eq!(
        [
            select(&["x*"], &[]),
            select(&["c"], &["env=prod"]),
            select(&["*-prod"], &["env=prod", "team=*"])
        ],
        [None, None, None]
    );
}
