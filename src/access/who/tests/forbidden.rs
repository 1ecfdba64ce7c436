//! Tests each way in which a caller signs in, and is refused a request.

use super::*;
use crate::access::Decision;
use crate::testing::rbac::role_binding;
use crate::testing::trust::allow;
use crate::testing::{api, bind, dual};

fn asking(cluster: &Cluster, request: &str) -> Answer {
    let fleet = Fleet::new().trusting(&role("Dev"), &[allow(MEMBER)]);
    ticket(&fleet.snapshot([cluster]), "Dev", request)
}

fn row(groups: &[&str]) -> Row {
    Row::new(&role("Dev"), "dev:{{SessionName}}", groups)
}

fn edit_in(namespace: &str, subject: Subject) -> Value {
    role_binding(namespace, "team", "ClusterRole", "edit", subject)
}

#[test]
fn a_name_that_nothing_binds_stops_at_the_groups() {
    let in_devs = || dual("a").row(row(&["devs"]));
    let misspelt = format!("- rolearn: {}\n  username: dev\n  group: [devs]\n", role("Dev"));
    for (cluster, words) in [
        (dual("a").row(row(&[])), "and no group, which no binding names"),
        (in_devs(), "the group devs, which no binding names"),
        (api("a").entry(Entry::standard(&role("Dev"))), "it has no access policy"),
        (in_devs().rbac(edit_in("shop", Subject::Group("Devs"))), "Devs, and not the group devs"),
        (in_devs().rbac(edit_in("shop", Subject::User("devs"))), "names the user devs, and not"),
        (in_devs().rbac(edit_in("shop", Subject::User("dev:{{SessionName}}"))), "as plain text"),
        (dual("a").aws_auth_key("x", "mapRoles", &misspelt), "its row has a mistake on line 3"),
        (in_devs().row(row(&[])).rbac(bind("devs", "edit")), "Merge the rows"),
    ] {
        for request in ["", "patch deploy shop"] {
            let answer = asking(&cluster, request);
            assert_stops(&answer, "groups no", &[words, "Forbidden", "fix: "]);
        }
    }
}

#[test]
fn an_entry_that_overrides_the_row_that_allowed_it_is_named() {
    let entry = Entry::viewer(&role("Dev")).groups(&["kept"]);
    let cluster = dual("a").entry(entry).rbac(edit_in("shop", Subject::Group("devs")));
    let by_group = asking(&cluster.clone().row(row(&["devs"])), "patch deploy shop");
    assert_stops(&by_group, "binding no", &["the access entry wins", "then remove the row"]);
    assert!(commands(&by_group).ends_with(r#"--kubernetes-groups '["kept","devs"]'"#));
    assert!(by_group.no_access[0].reason.contains("the access entry wins"));

    let by_admin = cluster.clone().row(Row::admin(&role("Dev")));
    assert!(commands(&asking(&by_admin, "patch deploy shop")).contains("ClusterAdminPolicy"));
    assert_stops(&asking(&by_admin, ""), "", &["allowed in part", "ClusterAdminPolicy"]);
    // The row would not have allowed this one either.
    let other = asking(&cluster.row(row(&["devs"])), "patch deploy bank");
    assert!(!other.no_access[0].reason.contains("wins"));
}

#[test]
fn a_binding_may_be_elsewhere_or_lack_its_role() {
    let in_devs = || dual("a").row(row(&["devs"]));
    let elsewhere = in_devs().rbac(edit_in("shop", Subject::Group("devs")));
    let words = ["RoleBinding shop/team, which would let it", "it can in shop"];
    assert_stops(&asking(&elsewhere, "patch deploy bank"), "binding no", &words);
    let answer = asking(&elsewhere, "patch deploy/scale bank");
    let context = format!("--context {}", answer.diagnoses[0].cluster);
    assert_eq!(
        commands(&answer),
        format!(
            "kubectl create role devs-patch-deployments --namespace=bank --verb=patch \
             --resource=deployments.apps/scale {context} && kubectl create rolebinding \
             devs-patch-deployments --namespace=bank --role=devs-patch-deployments --group=devs \
             {context}"
        )
    );
    for unclear in ["* * bank", "escalate roles bank", "create roles"] {
        assert_eq!(commands(&asking(&elsewhere, unclear)), "", "{unclear}");
    }
    let missing = in_devs().rbac(role_binding("shop", "b", "Role", "gone", Subject::Group("devs")));
    for request in ["", "get pods shop"] {
        assert_stops(&asking(&missing, request), "binding no", &["Create the Role gone"]);
    }
    assert!(!shown(&asking(&missing, "get pods bank")).contains("Create the Role"));
}

#[test]
fn a_policy_may_lack_the_resource_or_be_scoped_elsewhere() {
    let with = |name, scope| api("a").entry(Entry::standard(&role("Dev")).policy(name, scope));
    let nodes = asking(&with("AmazonEKSAdminPolicy", &[]), "list nodes");
    let reason = "AmazonEKSAdminPolicy on the whole cluster does not let it list nodes";
    assert_stops(&nodes, "binding no", &[reason, "once it is admin"]);
    assert_eq!(
        (nodes.no_access[0].has_access, &*nodes.no_access[0].reason),
        (Decision::No, reason)
    );

    let in_shop = with("AmazonEKSEditPolicy", &["shop"]);
    assert!(commands(&asking(&in_shop, "delete po bank")).contains(r#"["bank","shop"]"#));
    assert_eq!(commands(&asking(&in_shop, "delete po kube-system")), "");
    let viewer = asking(&with("AmazonEKSViewPolicy", &[]), "get secret shop");
    assert_stops(&viewer, "binding no", &["associate AmazonEKSSecretReaderPolicy"]);
}

#[test]
fn writing_rbac_takes_bind_or_escalate_too() {
    let with = |name, scope| api("a").entry(Entry::standard(&role("Dev")).policy(name, scope));
    let team = with("AmazonEKSAdminPolicy", &["shop"]);
    for (request, words) in [
        ("create rolebindings shop", ["lacks the verb bind", "even a binding to view"]),
        ("patch role shop", ["lacks the verb escalate", "Access policies do not count"]),
    ] {
        let answer = asking(&team, request);
        assert_stops(&answer, "binding unknown", &words);
        assert_eq!(only_row(&answer)["can"], "yes");
        assert!(only_row(&answer)["reasons"].to_string().contains(words[0]));
    }
    assert_stops(&asking(&team, "delete rolebindings shop"), "", &[]);
    let admin = with("AmazonEKSClusterAdminPolicy", &[]);
    assert_stops(&asking(&admin, "create rolebindings shop"), "", &[]);
}

#[test]
fn a_principal_that_is_not_admin_is_told_so() {
    let fleet = api("a").entry(Entry::viewer(&role("Dev"))).snapshot();
    let answer =
        ask(&fleet, Some(&role("Dev").replace("iam", "sts").replace("role", "assumed-role")), true);
    assert!(answer.no_access[0].reason.ends_with("does not let it be admin"), "{answer:?}");
}
