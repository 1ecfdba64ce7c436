//! Tests the rule `anonymous-access`.

use super::*;

rule_tests!("anonymous-access", requires: [Rbac]);

const UNAUTHENTICATED: Subject<'_> = Subject::Group("system:unauthenticated");

fn open(role: &str) -> Cluster {
    api("prod").version("1.31").rbac(cluster_role_binding("open", role, UNAUTHENTICATED))
}

fn example() -> Case {
    open("cluster-admin").case()
}

fn near_miss(mut cluster: Cluster) -> Cluster {
    cluster.rbac.clear();
    let paths = ["/healthz", "/livez", "/readyz", "/version", "/version/"];
    let name = "system:public-info-viewer";
    (cluster.rbac(rbac::cluster_role(name, &[json!({"nonResourceURLs": paths, "verbs": ["get"]})])))
        .rbac(cluster_role_binding(name, name, UNAUTHENTICATED))
}

#[test]
fn the_severity_follows_the_access_and_the_version() {
    let user = Subject::User("system:anonymous");
    let widened = rbac::cluster_role(
        "system:public-info-viewer",
        &[rbac::rule(&[""], &["secrets"], &["get"])],
    );
    check([
        open("cluster-admin").has(RULE, "critical").about("system:anonymous").says("cluster admin"),
        open("edit").has(RULE, "critical").says("a route to admin"),
        open("view").has(RULE, "high").shows("ClusterRoleBinding open"),
        open("system:discovery").has(RULE, "high"),
        near_miss(open("view")).rbac(widened).has(RULE, "high"),
        near_miss(open("view"))
            .rbac(role_binding("shop", "open", "ClusterRole", "view", user))
            .has(RULE, "high"),
        open("cluster-admin").version("1.32").has(RULE, "medium").says("EKS refuses"),
        open("a-role-that-does-not-exist").stays_quiet(),
    ]);
}

#[test]
fn a_policy_on_admins_fails_only_where_eks_lets_such_requests_in() {
    let policy = "{id: p, access: admin, only: ['arn:aws:iam::*:role/Admin']}";
    let case = |version| open("cluster-admin").version(version).case().under(policy);
    check([
        case("1.31").has(RULE, "critical").and("policy-violation", "high"),
        case("1.32").has(RULE, "medium"),
    ]);
}
