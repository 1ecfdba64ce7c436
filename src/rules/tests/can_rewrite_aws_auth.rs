//! Tests the rule `can-rewrite-aws-auth`.

use super::*;

rule_tests!("can-rewrite-aws-auth", requires: [AccessEntries]);

fn example() -> Case {
    dual("prod").entry(Entry::standard(&role("Dev")).policy(EDIT, &["kube-*"])).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::standard(&role("Dev")).policy(EDIT, &["kube-public"]))
}

const EDIT: &str = "AmazonEKSEditPolicy";

#[test]
fn a_non_admin_who_can_write_aws_auth_is_a_finding() {
    let dev = role("Dev");
    let policy = |cluster: Cluster, name, scope: &[&str]| {
        cluster.entry(Entry::standard(&dev).policy(name, scope))
    };
    let rbac = |name, namespace, verbs: &[&str], names: &[&str]| {
        let rule = rbac::named(rbac::rule(&[""], &["configmaps"], verbs), names);
        config_map(name)
            .row(Row::new(&dev, "dev", &["devs"]))
            .rbac(rbac::role(namespace, "writer", &[rule]))
            .rbac(role_binding(namespace, "devs", "Role", "writer", Subject::Group("devs")))
    };
    let can = [
        (policy(dual("edit"), EDIT, &[]), EDIT),
        (policy(dual("wildcard"), "AmazonEKSAdminPolicy", &["dev", "kube-*"]), "kube-*"),
        (policy(dual("scoped"), "AmazonEKSClusterAdminPolicy", &["kube-system"]), "kube-system"),
        (policy(dual("capability"), EDIT, &[]).capability(&dev), EDIT),
        (rbac("patch", "kube-system", &["patch"], &["aws-auth"]), "RoleBinding kube-system/devs"),
        (rbac("replace", "kube-system", &["create", "delete"], &[]), "Role writer"),
    ];
    let cannot = [
        policy(dual("elsewhere"), EDIT, &["dev-*"]),
        policy(dual("view"), "AmazonEKSViewPolicy", &[]),
        dual("admin-anyway").entry(Entry::admin(&dev).policy(EDIT, &[])),
        rbac("other-name", "kube-system", &["*"], &["coredns"]),
        rbac("other-namespace", "default", &["*"], &[]),
        rbac("create-only", "kube-system", &["create"], &[]),
    ];
    let can =
        can.map(|(cluster, how)| cluster.has(RULE, "high").about(&dev).says(how).fix("API mode"));
    check(can.into_iter().chain(cannot.map(Cluster::stays_quiet)));
}

#[test]
fn api_mode_is_advised_only_where_it_is_enough() {
    let rule = rbac::rule(&[""], &["configmaps"], &["patch"]);
    let writer = dual("config-maps")
        .entry(Entry::standard(&role("Dev")).groups(&["devs"]))
        .rbac(rbac::cluster_role("writer", &[rule]))
        .rbac(bind("devs", "writer"));
    check([
        writer.has(RULE, "high").fix("or move the cluster to API mode"),
        example().has(RULE, "high").fix("would not be enough").shows("in API mode too, it can run"),
        example()
            .with(|cluster| cluster.mode(Mode::Api))
            .has("can-become-admin", "medium")
            .without(RULE),
    ]);
}
