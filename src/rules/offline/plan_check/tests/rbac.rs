//! Tests plans that change RBAC, Pod Identity associations and OIDC providers.

use serde_json::{Value, json};

use super::dependencies::{against, alone, assert_silent};
use super::{changes, losses, run};
use crate::model::{Mode, Source};
use crate::testing::rbac::{self, cluster_role, cluster_role_binding, role_binding, rule};
use crate::testing::terraform::{Resource, plan, referring, unknown};
use crate::testing::trust::pods;
use crate::testing::{Cluster, Entry, Fleet, Subject, api, bind, dual, role, text};

const GRANTS: &str = "plan-grants-admin";
const DEVELOPERS: Subject<'_> = Subject::Group("developers");

fn with_developers(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::standard(&role("Dev")).groups(&["developers"]))
}

fn prod() -> Cluster {
    with_developers(dual("prod"))
}

fn creating(object: &Value) -> Value {
    Resource::rbac(object).created()
}

fn everything(name: &str) -> Value {
    cluster_role(name, &[rule(&["*"], &["*"], &["*"])])
}

fn readers(name: &str) -> Value {
    cluster_role(name, &[rule(&[""], &["pods"], &["get"])])
}

#[test]
fn a_binding_that_makes_a_group_admin_is_stopped_in_every_form() {
    let object = bind("developers", "cluster-admin");
    for resource in [
        Resource::rbac(&object),
        Resource::new("kubernetes_manifest", json!({"manifest": object})),
        Resource::new("kubectl_manifest", json!({"yaml_body": object.to_string()})),
    ] {
        let output = against(&prod(), &[resource.created()]).exits(1).prints(&resource.address());
        assert_eq!(output.finding(GRANTS)["principal"], role("Dev"));
        assert_eq!(changes(&output), ["Dev gains"]);
    }
}

#[test]
fn a_route_to_admin_is_stopped_and_other_access_is_listed() {
    let admin_in =
        |namespace| [creating(&role_binding(namespace, "dev", "ClusterRole", "admin", DEVELOPERS))];
    let output = against(&prod(), &admin_in("kube-system")).exits(1);
    assert_eq!(output.rules(), ["can-rewrite-aws-auth", GRANTS]);
    against(&with_developers(api("prod")), &admin_in("kube-system")).exits(1).finding(GRANTS);
    let output = against(&prod(), &admin_in("shop")).exits(0).prints("through RBAC it gains");
    assert!(output.rules().is_empty() && changes(&output) == ["Dev gains"], "{output}");
}

#[test]
fn widening_a_role_counts_for_all_who_have_it() {
    let cluster = prod().rbac(readers("own")).rbac(bind("developers", "own"));
    let widened = Resource::rbac(&readers("own")).updated_to(&Resource::rbac(&everything("own")));
    against(&cluster, &[widened]).exits(1).finding(GRANTS);

    let mut gathered = everything("extra");
    gathered["metadata"]["labels"] = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    let editors = prod().rbac(role_binding("kube-system", "e", "ClusterRole", "view", DEVELOPERS));
    against(&editors, &[creating(&gathered)]).exits(1).finding(GRANTS);
    assert_silent(against(&prod(), &[creating(&gathered)]));
}

#[test]
fn a_group_that_the_plan_both_maps_and_binds_is_left_to_policies() {
    let fleet = Fleet::new().trusting(&role("Ops"), &[]).snapshot([&prod()]);
    let check = |name: &str, groups: &[&str], bound: &str| {
        let entry = |groups: &[&str]| {
            Resource::entry("prod", &role(name)).with("kubernetes_groups", json!(groups))
        };
        let mapped = match name {
            "Dev" => entry(&["developers"]).updated_to(&entry(groups)),
            _ => entry(groups).created(),
        };
        run(&plan(&[mapped, creating(&bind(bound, "cluster-admin"))]).to_string(), Some(&fleet))
    };
    assert_eq!(changes(&check("Ops", &["ops"], "ops").exits(0)), ["Ops gains"]);
    check("Dev", &["developers", "ops"], "ops").exits(0);
    // Another edit of the entry does not excuse a binding for a group that it already had.
    check("Dev", &["developers", "ops"], "developers").exits(1);
}

#[test]
fn the_last_admin_needs_its_binding_and_that_bindings_role() {
    let binding = bind("developers", "own");
    let cluster =
        prod().without_entry(&role("Admin")).rbac(everything("own")).rbac(binding.clone());
    for object in [binding, everything("own")] {
        let destroyed = [Resource::rbac(&object).destroyed()];
        let output = against(&cluster, &destroyed).exits(1);
        assert_eq!(losses(&output), ["Dev critical"]);
        output.finding("no-admin-left");
        for output in
            [alone(&destroyed), against(&cluster.clone().unread(Source::Rbac), &destroyed)]
        {
            assert_eq!(output.exits(3).gap()["input"], destroyed[0]["address"]);
        }
    }
}

#[test]
fn a_namespace_takes_its_bindings_with_it() {
    let cluster = prod().rbac(role_binding("shop", "dev", "ClusterRole", "edit", DEVELOPERS));
    let namespace =
        Resource::new("kubernetes_namespace_v1", json!({"metadata": [{"name": "shop"}]}));
    assert_eq!(losses(&against(&cluster, &[namespace.destroyed()]).exits(0)), ["Dev medium"]);
    assert_silent(alone(&[namespace.created()]));
}

#[test]
fn what_cannot_be_applied_is_a_gap_that_names_the_resource() {
    let selectors = json!([{"cluster_role_selectors": [{"match_labels": {"a": "b"}}]}]);
    let gathering = Resource::rbac(&readers("own")).with("aggregation_rule", selectors);
    let manifest = Resource::new("kubectl_manifest", json!({}));
    let chart =
        Resource::new("helm_release", json!({"name": "a", "values": ["role: cluster-admin"]}));
    for changes in [
        vec![creating(&bind("developers", "from-a-chart"))],
        vec![unknown(creating(&bind("developers", "view")), "subject")],
        vec![unknown(creating(&readers("own")), "rule")],
        vec![unknown(gathering.created(), "rule"), creating(&bind("developers", "own"))],
        vec![unknown(manifest.created(), "yaml_body")],
        vec![chart.created()],
    ] {
        let output = against(&prod(), &changes).exits(3);
        let address = text(&changes[0]["address"]);
        assert!(text(&output.gap()["cause"]).starts_with(address), "{output}");
    }
}

#[test]
fn a_service_account_without_a_step_towards_admin_is_silent_even_offline() {
    let account = Subject::ServiceAccount("shop", "web");
    let own = [
        creating(&rbac::role("shop", "web", &[rule(&[""], &["pods"], &["get"])])),
        creating(&role_binding("shop", "web", "Role", "web", account)),
        creating(&cluster_role_binding("web", "system:auth-delegator", account)),
    ];
    assert_silent(against(&prod(), &own));
    assert_silent(alone(&own));
    alone(&[creating(&cluster_role_binding("web", "cluster-admin", account))]).exits(3);
}

#[test]
fn a_binding_belongs_to_the_cluster_that_its_provider_connects_to() {
    let (one, other) = (with_developers(api("one")), with_developers(api("other")));
    let fleet = Fleet::new().snapshot([&one, &other]);
    let kept = |it: &Cluster| Resource::cluster(&it.arn(), Mode::Api).named(&it.id.name).kept();
    let mut binding = creating(&bind("developers", "cluster-admin"));
    let unplaced = plan(&[kept(&one), kept(&other), binding.clone()]);
    run(&unplaced.to_string(), Some(&fleet)).exits(3).prints("--cluster");
    run(&plan(&[binding.clone()]).to_string(), Some(&fleet)).exits(3).prints("--cluster");

    binding["block"] = json!({"provider": "kubernetes.other"});
    let mut placed = plan(&[kept(&one), kept(&other), binding]);
    let host = json!({"references": ["aws_eks_cluster.other.endpoint", "aws_eks_cluster.other"]});
    placed["configuration"]["provider_config"] =
        json!({"kubernetes.other": {"expressions": {"host": host}}});
    let output = run(&placed.to_string(), Some(&fleet)).exits(1);
    assert_eq!(output.finding(GRANTS)["cluster"], other.id.arn());
}

#[test]
fn a_binding_may_name_a_role_by_its_id() {
    let own = Resource::rbac(&everything("own"));
    let mut binding = creating(&bind("developers", "own"));
    binding["change"]["after"]["role_ref"][0]["name"] = Value::Null;
    binding["change"]["after_unknown"] = json!({"role_ref": [{"name": true}]});
    let reference = json!({"references": [format!("{}.id", own.address())]});
    binding["block"] = json!({"expressions": {"role_ref": [{"name": reference}]}});
    against(&prod(), &[own.created(), binding]).exits(1).finding(GRANTS);
}

#[test]
fn pods_and_oidc_users_can_gain_admin_too() {
    let cluster = api("prod").rbac(bind("ops", "cluster-admin"));
    let fleet = Fleet::new().trusting(&role("Admin"), &[pods()]).snapshot([&cluster]);
    let check = |change: Value| run(&plan(&[change]).to_string(), Some(&fleet));
    let values = json!({
        "cluster_name": "prod", "namespace": "shop", "service_account": "web", "role_arn": role("Admin"),
    });
    let association = Resource::new("aws_eks_pod_identity_association", values);
    check(association.created()).exits(1).prints("the pods of shop/web in prod");
    assert_silent(check(association.clone().with("role_arn", role("Web")).created()));
    check(referring(association.created(), "role_arn", "data.external.role.result")).exits(3);

    let oidc = json!([{
        "identity_provider_config_name": "sso", "issuer_url": "https://sso.example",
        "client_id": "kubernetes", "groups_claim": "groups",
    }]);
    let provider = Resource::new(
        "aws_eks_identity_provider_config",
        json!({"cluster_name": "prod", "oidc": oidc}),
    );
    assert!(text(&check(provider.created()).exits(1).finding(GRANTS)["summary"]).contains("ops"));
    alone(&[provider.created()]).exits(3);
}

#[test]
fn a_binding_that_repairs_a_cluster_without_admins_passes() {
    let locked = prod().without_entry(&role("Admin"));
    let output = against(&locked, &[creating(&bind("developers", "cluster-admin"))]).exits(0);
    assert_eq!(output.finding(GRANTS)["severity"], "medium");
}
