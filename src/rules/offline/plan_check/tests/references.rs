//! Tests plans whose values are known only after apply, and plans with provisioners.

use serde_json::{Value, json};

use super::dependencies::{against, alone, assert_silent};
use super::{changes, run};
use crate::drift::declared::{Body, Document};
use crate::model::Mode;
use crate::testing::iam::{document, permit};
use crate::testing::terraform::{Resource, plan, referring, unknown};
use crate::testing::trust::{GITHUB, allow, subject};
use crate::testing::{Cluster, Entry, Fleet, HUB, MEMBER, api, bind, role, role_in, text};

fn new_role(name: &str, trusted: Value) -> Value {
    unknown(Resource::role(&role(name), &[trusted]).created(), "arn")
}

/// Creates an entry and its policy, whose principal is given by `reference`.
fn grant(key: &str, policy: &str, reference: &str) -> Vec<Value> {
    let [entry, policy] = [Resource::entry("prod", ""), Resource::policy("prod", "", policy, &[])];
    let refer = |it: Resource| referring(it.named(key).created(), "principal_arn", reference);
    vec![refer(entry), refer(policy)]
}

fn with_role(trusted: Value, policy: &str) -> Vec<Value> {
    [vec![new_role("New", trusted)], grant("new", policy, "aws_iam_role.New.arn")].concat()
}

#[test]
fn a_new_role_and_its_entry_pass_unless_strangers_can_assume_the_role() {
    for policy in ["View", "ClusterAdmin"] {
        let everyday = with_role(allow(HUB), policy);
        let open = with_role(subject(GITHUB, "repo:*"), policy);
        for check in [&alone as &dyn Fn(&[Value]) -> _, &|all| against(&api("prod"), all)] {
            let output = check(&everyday).exits(0);
            assert!(output.rules().is_empty() && changes(&output) == ["New gains"], "{output}");
            assert_eq!(check(&open).exits(1).rules(), ["role-open-to-outsiders"]);
        }
    }
    let output = against(&api("prod"), &with_role(allow(HUB), "View"));
    assert_eq!(output.list("changes")[0]["principal"], role("New"));
}

#[test]
fn a_prediction_is_never_taken_for_declared_access() {
    let document =
        Document::parse("plan.json", plan(&with_role(allow(HUB), "View")).to_string().as_bytes());
    let resources = document.unwrap().resources;
    assert!(resources.iter().all(|it| matches!(it.change.latest(), Body::Unknown { .. })));
    assert!(resources.len() == 2 && resources.iter().all(|it| it.predicted.is_some()));
}

#[test]
fn a_local_is_followed_only_as_far_as_names_tell() {
    let roles = vec![new_role("Dev", allow(HUB)), new_role("Ops", allow(HUB))];
    let check = |roles: &[Value], keys: &[&str]| {
        let grants = keys.iter().flat_map(|key| grant(key, "View", "local.arn"));
        against(&api("prod"), &roles.iter().cloned().chain(grants).collect::<Vec<_>>())
    };
    assert_eq!(changes(&check(&roles[..1], &["any"]).exits(0)), ["Dev gains"]);
    assert_eq!(changes(&check(&roles, &["ops_readers"]).exits(0)), ["Ops gains"]);
    check(&roles, &["any"]).exits(3);
    // One of two entries must be for something else than the only new role.
    check(&roles[..1], &["one", "other"]).exits(3);
    let mut lookup = Resource::new("aws_iam_roles", json!({})).created();
    (lookup["mode"], lookup["change"]["actions"]) = (json!("data"), json!(["read"]));
    check(&[roles[0].clone(), lookup], &["any"]).exits(3);
}

#[test]
fn a_name_is_not_trusted_if_it_leaves_over_something_more_dangerous() {
    let roles = vec![new_role("Viewer", allow(HUB)), new_role("Ci", subject(GITHUB, "repo:*"))];
    let misled = [roles, grant("viewer_ci", "ClusterAdmin", "local.arn")].concat();
    against(&api("prod"), &misled).exits(3).never_mentions("role/Viewer");

    let policy = |name: &str, actions| {
        let values = json!({"name": name, "policy": document(&[permit(actions, "*")])});
        unknown(Resource::new("aws_iam_policy", values).named(name).created(), "arn")
    };
    let attach = |key| {
        let attachment = Resource::attachment("New", "").named(key).created();
        referring(attachment, "policy_arn", "local.policies")
    };
    let policies = vec![policy("deploy", "s3:*"), policy("admin", "eks:*")];
    let check = |keys: [&'static str; 2]| {
        let all = [with_role(allow(HUB), "View"), policies.clone(), keys.map(attach).to_vec()];
        against(&api("prod"), &all.concat())
    };
    check(["deploy", "deploy_eks"]).exits(3);
    check(["deploy", "admin"]).exits(1).finding("plan-grants-admin");
}

#[test]
fn a_policy_is_taken_for_a_document_only_if_it_uses_nothing_else() {
    let statement = json!([{"actions": ["s3:GetObject"], "resources": ["*"]}]);
    let data = Resource::new("aws_iam_policy_document", json!({"statement": statement}));
    let mut data = unknown(data.created(), "json");
    (data["mode"], data["change"]["actions"]) = (json!("data"), json!(["read"]));
    data["address"] = json!("data.aws_iam_policy_document.this");
    let check = |others: &[&str]| {
        let own = "data.aws_iam_policy_document.this.json";
        let mut policy = referring(Resource::role_policy("Dev", &[]).created(), "policy", own);
        policy["block"]["expressions"]["policy"]["references"] = json!([&[own], others].concat());
        against(&api("prod"), &[new_role("Dev", allow(HUB)), data.clone(), policy])
    };
    assert_silent(check(&[]));
    check(&["local.statements"]).exits(3);
    check(&["var.statements"]).exits(3);
}

#[test]
fn a_provider_that_names_its_cluster_outright_is_believed() {
    let developers = Entry::standard(&role("Dev")).groups(&["developers"]);
    let fleet = Fleet::new().snapshot([&api("prod").entry(developers), &api("other")]);
    let mut binding = Resource::rbac(&bind("developers", "cluster-admin")).created();
    binding["block"] = json!({"provider": "kubernetes"});
    let mut plan = plan(&[binding, Resource::entry("other", &role("Admin")).kept()]);
    let arguments = json!({"constant_value": ["eks", "get-token", "--cluster-name", "prod"]});
    for expressions in [
        json!({"config_context": {"constant_value": api("prod").arn()}}),
        json!({"exec": [{"args": arguments}]}),
    ] {
        plan["configuration"]["provider_config"]["kubernetes"] =
            json!({"name": "kubernetes", "expressions": expressions});
        run(&plan.to_string(), Some(&fleet)).exits(1).finding("plan-grants-admin");
    }
}

#[test]
fn a_grant_in_a_form_that_is_not_applied_is_a_gap() {
    let manifest = |it: Value| Resource::new("kubernetes_manifest", json!({"manifest": it}));
    let release = |version, group: &str| {
        let values = [format!("roleRef: {{name: admin}}\nsubjects: [{{name: {group}}}]")];
        Resource::new("helm_release", json!({"name": "app", "version": version, "values": values}))
    };
    let provider = |url| Resource::new("aws_iam_openid_connect_provider", json!({"url": url}));
    let binding = bind("developers", "cluster-admin");
    let labels = json!({"labels": {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}});
    let cloud_control = json!({"type_name": "AWS::EKS::AccessEntry"});
    for change in [
        manifest(json!({"apiVersion": "eks.services.k8s.aws/v1alpha1", "kind": "AccessEntry"}))
            .created(),
        manifest(json!({"apiVersion": "iam.aws.upbound.io/v1beta1", "kind": "Role"})).created(),
        manifest(json!({"kind": "List", "items": [binding]})).created(),
        Resource::new("kustomization_resource", json!({"manifest": binding.to_string()})).created(),
        Resource::new("kubernetes_labels", labels).created(),
        Resource::new("aws_cloudcontrolapi_resource", cloud_control).created(),
        release("1", "ops").updated_to(&release("1", "developers")),
        provider(GITHUB).destroyed(),
    ] {
        let address = change["address"].clone();
        assert_eq!(alone(&[change]).exits(3).gap()["input"], address);
    }
    assert_silent(alone(&[release("1", "ops").updated_to(&release("2", "ops"))]));
    assert_silent(alone(&[provider("oidc.eks.us-east-1.amazonaws.com/id/1").destroyed()]));
}

#[test]
fn an_extract_leaves_out_the_tags_that_a_plan_marks_as_sensitive() {
    let mut change = new_role("New", allow(HUB));
    change["change"]["after"]["tags"] = json!({"token": "canary"});
    let extract = |change: &Value| {
        let plan = plan(std::slice::from_ref(change)).to_string();
        json!(Document::parse("plan.json", plan.as_bytes()).unwrap()).to_string()
    };
    assert!(extract(&change).contains("canary"));
    change["change"]["after_sensitive"] = json!({"tags": {"token": true}});
    assert!(!extract(&change).contains("canary"));
}

#[test]
fn a_name_is_predicted_only_if_aws_generates_it() {
    let mut changes = with_role(allow(HUB), "View");
    changes[0] = unknown(changes[0].clone(), "name");
    changes[0]["change"]["after"]["name_prefix"] = json!("ci-");
    against(&api("prod"), &changes).exits(0).prints("role/ci-planned-");
    changes[0]["change"]["after"]["name_prefix"] = Value::Null;
    changes[0] = referring(changes[0].clone(), "name", "random_pet.name.id");
    against(&api("prod"), &changes).exits(3);
}

#[test]
fn a_role_of_another_provider_is_not_put_in_the_clusters_account() {
    let mut changes = with_role(allow(HUB), "View");
    changes[0]["block"] = json!({"provider": "aws.other"});
    against(&api("prod"), &changes).exits(3);
    let session = format!("arn:aws:sts::{MEMBER}:assumed-role/ci/run");
    let mut caller = Resource::new("aws_caller_identity", json!({"arn": session})).kept();
    caller["block"] = json!({"provider": "aws.other"});
    changes.push(caller);
    let output = against(&api("prod"), &changes).exits(0);
    assert_eq!(output.list("changes")[0]["principal"], role_in(MEMBER, "New"));
}

#[test]
fn a_plan_for_another_region_names_both() {
    let fleet = Fleet::new().snapshot([&Cluster::healthy_in(HUB, "eu-west-1", "prod", Mode::Api)]);
    let entry = Resource::entry("prod", &role("Admin")).with("region", "us-east-1").destroyed();
    let output = run(&plan(&[entry]).to_string(), Some(&fleet));
    let cause = "the plan is for prod in us-east-1, and the snapshot has prod only in eu-west-1";
    assert_eq!(output.gap()["cause"], cause);
}

#[test]
fn a_provisioner_that_may_change_access_is_a_gap_on_any_resource() {
    let running = |kind, command: Value| {
        let mut change = Resource::new(kind, json!({})).created();
        let provisioner = json!({"type": "local-exec", "expressions": {"command": command}});
        change["block"] = json!({"provisioners": [provisioner]});
        change
    };
    for command in [
        "kubectl -n kube-system delete configmap aws-auth",
        "aws eks delete-access-entry --cluster-name prod",
        "kubectl create clusterrolebinding dev --clusterrole cluster-admin",
        "kubectl apply -f manifests/",
        "aws iam attach-role-policy --role-name dev",
    ] {
        for kind in ["terraform_data", "aws_instance"] {
            let output = alone(&[running(kind, json!({"constant_value": command}))]).exits(3);
            assert!(text(&output.gap()["cause"]).starts_with(kind), "{output}");
        }
    }
    for command in ["sleep 30", "aws iam create-service-linked-role"] {
        assert_silent(alone(&[running("terraform_data", json!({"constant_value": command}))]));
    }

    let hidden = running("terraform_data", json!({"references": ["var.name"]}));
    let cluster = Resource::cluster(&api("prod").arn(), Mode::Api).kept();
    alone(&[cluster, hidden.clone()]).exits(3).prints("does not show");
    assert_silent(alone(&[hidden]));
}

#[test]
fn an_extract_of_an_earlier_release_opens_and_cannot_pass() {
    let binding = json!({
        "address": "kubernetes_cluster_role_binding.ops", "kind": "binding", "name": "ops",
        "role": "cluster-admin", "subjects": [{"group": "ops"}], "is_removed": true,
    });
    let dependencies = json!([
        binding,
        {"address": "aws_iam_role.new", "kind": "managed-identity", "name": "New", "is_user": false, "is_new": true},
        {"address": "awscc_eks_access_entry.a", "kind": "unsupported"},
    ]);
    let origin = json!({"kind": "plan", "made_at": null, "errored": false});
    let extract = json!({"schema_version": 1, "extracted_from": origin, "resources": [], "dependencies": dependencies});
    let cluster = api("prod").entry(Entry::standard(&role("Ops")).groups(&["ops"]));
    let fleet = cluster.rbac(bind("ops", "cluster-admin")).snapshot();
    let output = run(&extract.to_string(), Some(&fleet)).exits(1).prints("earlier release");
    assert_eq!((changes(&output), output.gaps().len()), (vec!["Ops loses".to_owned()], 2));
}
