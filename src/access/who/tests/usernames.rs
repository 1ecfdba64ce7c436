//! Tests that `--principal` takes the username in an error.

use super::*;
use crate::access::who::answer_exactly;
use crate::access::{Decision, Graph};
use crate::testing::rbac::role_binding;
use crate::testing::{HUB, NodeGroup, bind, config_map, dual};

fn fleet() -> Snapshot {
    let sso_row = |name| Row::new(&sso_without_path(name), "dev:{{SessionName}}", &["devs"]);
    let cluster = dual("a")
        .row(sso_row("Dev"))
        .row(sso_row("Data"))
        .row(Row::new(&role("Build"), "ci", &[]))
        .row(Row::new(&role("Release"), "ci", &[]))
        .row(Row::new(&role("Free"), "{{SessionName}}", &[]))
        .row(Row::new(&role("Counted"), "{{AccountID}}:{{SessionNameRaw}}", &[]))
        .entry(Entry::viewer(&role("Ci")))
        .rbac(role_binding("shop", "devs", "ClusterRole", "view", Subject::Group("devs")))
        .rbac(role_binding(
            "bank",
            "jo",
            "ClusterRole",
            "edit",
            Subject::User("dev:jo-example.com"),
        ));
    (Fleet::new().assigning(&sso("Dev"), None, &["jane@example.com", "jo@example.com"]))
        .assigning(&sso("Data"), None, &["omar@example.com"])
        .snapshot([&cluster])
}

fn roles(answer: &Answer) -> String {
    let name = |row: &crate::access::listing::AccessRow| {
        let role = row.identity.iam().unwrap();
        role.permission_set().unwrap_or(&role.name).to_owned()
    };
    answer.access.iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_username_finds_each_role_that_gives_it() {
    let fleet = fleet();
    let session = format!("arn:aws:sts::{HUB}:assumed-role/Ci/jane-example.com");
    for (text, expected) in [
        ("dev:jane-example.com", "Dev"),
        ("\"dev:omar-example.com\"", "Data"),
        (" “dev:omar-example.com” ", "Data"),
        (r#"User \"dev:omar-example.com\""#, "Data"),
        ("dev:someone-else", "Data Dev"),
        ("dev:{{SessionName}}", "Data Dev"),
        ("DEV:jane-example.com", ""),
        ("ci", "Build Ci Release"),
        ("User \"ci\"", "Build Free Release"),
        (&format!("{HUB}:a@b.c"), "Counted"),
        (&format!("'{session}'"), "Ci"),
        (&format!("User: {session} is not authorized to perform: eks:DescribeCluster"), "Ci"),
        (&format!("{{\n \"Account\": \"{HUB}\",\n \"Arn\": \"{session}\"\n}}"), "Ci"),
        ("system:node:ip-10-0-0-1.ec2.internal", "Nodes"),
        ("system:node:fargate-ip-10-0-0-1.ec2.internal", "Fargate"),
    ] {
        assert_eq!(roles(&ticket(&fleet, text, "")), expected, "{text}");
    }
    assert!(PrincipalQuery::parse("\"\"").is_err());
    let chosen = ticket(&fleet, "zed", "");
    assert!(chosen.access.is_empty() && chosen.unknown_name().is_some());
    assert_eq!(chosen.indirect[0].principal, role("Free"));
}

#[test]
fn a_username_does_not_hide_that_a_person_may_have_the_same_name() {
    let cluster =
        dual("a").row(Row::new(&user("j.doe"), "jane", &[])).entry(Entry::admin(&sso("Ops")));
    let answer = ticket(&cluster.snapshot(), "jane", "");
    assert_eq!(roles(&answer), "j.doe");
    assert!(shown(&answer).contains("Identity Center was not read"), "{}", shown(&answer));
}

#[test]
fn a_username_is_nobody_to_revoke() {
    let fleet = fleet();
    let selected = Selection::default().select(&fleet).unwrap();
    for text in ["dev:jane-example.com", "User \"dev:jane-example.com\"", "User \"ci\""] {
        let question =
            Question { principal: PrincipalQuery::parse(text).ok(), ..Question::default() };
        let answer = answer_exactly(&question, &selected, &Graph::new(&fleet));
        assert!(!answer.is_name_known && answer.access.is_empty(), "{text}");
    }
}

#[test]
fn a_session_gets_only_its_own_bindings() {
    let fleet = fleet();
    let session =
        |name| format!("arn:aws:sts::{HUB}:assumed-role/{}/{name}", &sso_without_path("Dev")[31..]);
    for jane in ["dev:jane-example.com", "jane@example.com", &session("jane@example.com")] {
        let answer = ticket(&fleet, jane, "delete pods bank");
        assert_stops(&answer, "binding no", &["jane@example.com is assigned Dev"]);
        assert!(answer.access.is_empty(), "{jane}");
    }
    for jo in ["dev:jo-example.com", "jo@example.com", &session("jo@example.com")] {
        assert_stops(&ticket(&fleet, jo, "delete pods bank"), "", &["RoleBinding bank/jo"]);
    }
}

#[test]
fn a_whole_error_gives_the_request_too() {
    let error = |request: &str| {
        let text = format!(
            "Error from server (Forbidden): x is forbidden: User \"dev:jane-example.com\" cannot \
             {request}"
        );
        ticket(&fleet(), &text, "")
    };
    let pods = "list resource \"pods\" in API group \"\"";
    assert_stops(&error(&format!("{pods} in the namespace \"shop\"")), "", &[]);
    let all = error(&format!("{pods} at the cluster scope"));
    assert_stops(&all, "binding no", &["list pods in all namespaces", "create clusterrolebinding"]);
    let scale =
        "patch resource \"deployments/scale\" in API group \"apps\" in the namespace \"shop\"";
    assert_stops(&error(scale), "binding no", &["patch deployments/scale.apps in shop"]);
}

#[test]
fn nodes_and_the_users_of_kubernetes_are_not_called_nobody() {
    let node = "system:node:ip-10-0-0-1.ec2.internal";
    assert_stops(&ticket(&fleet(), node, ""), "", &["node authorizer"]);
    assert_stops(&ticket(&fleet(), node, "get secrets shop"), "binding unknown", &[]);
    let empty =
        || Cluster::empty("a", Mode::ConfigMap).node_group("w", NodeGroup::linux(&role("N")));
    let wrong = Row::new(&role("N"), "system:node:{{EC2PrivateDNSName}}", &["system:nodes"]);
    let answer = ticket(&empty().row(wrong).snapshot(), node, "");
    assert_stops(&answer, "groups no", &["lacks the group system:bootstrappers", "fix: "]);
    assert_stops(&ticket(&empty().snapshot(), node, ""), "mapping no", &["to mapRoles, with"]);

    let fleet = config_map("a").rbac(bind("devs", "view")).snapshot();
    let pod = ticket(&fleet, "system:serviceaccount:shop:app", "");
    assert_eq!((pod.no_access[0].has_access, pod.unknown_name()), (Decision::Unknown, None));
    assert_stops(&ticket(&fleet, "system:anonymous", ""), "role no", &["update-kubeconfig"]);
}
