//! Tests plans that remove access by changing something that a grant depends on, and harmless plans
//! that look similar.

use serde_json::{Value, json};

use super::{changes, losses, run};
use crate::drift::declared::Document;
use crate::model::{Snapshot, Source};
use crate::rules::offline::Standards;
use crate::rules::offline::plan_check::check;
use crate::testing::terraform::{Resource, plan};
use crate::testing::{
    Cluster, Entry, Fleet, NOW, NodeGroup, Output, Row, api, config_map, dual, fixture, report,
    role, user,
};

fn accident(name: &str, cluster: &str) -> Output {
    let fleet: Snapshot = serde_json::from_str(&fixture("accidents/snapshot.json")).unwrap();
    let plan =
        Document::parse(name, fixture(&format!("accidents/plan-{name}.json")).as_bytes()).unwrap();
    // Convert the plan to an extract, to show that an extract keeps all that the check needs.
    let plan = Document::parse(name, json!(plan).to_string().as_bytes()).unwrap();
    report::output(&check(&plan, Some(&fleet), Some(cluster), &Standards::NONE, NOW).unwrap())
}

pub(super) fn against(cluster: &Cluster, changes: &[Value]) -> Output {
    run(&plan(changes).to_string(), Some(&cluster.snapshot()))
}

pub(super) fn alone(changes: &[Value]) -> Output {
    run(&plan(changes).to_string(), None)
}

#[track_caller]
pub(super) fn assert_silent(output: Output) {
    let lists = ["findings", "gaps", "changes", "notes"];
    assert!(lists.iter().all(|list| output.list(list).is_empty()), "{output}");
    output.exits(0);
}

pub(super) fn iam_role(name: &str) -> Resource {
    Resource::new("aws_iam_role", json!({"arn": role(name), "name": name})).named(name)
}

#[test]
fn each_accident_is_stopped() {
    for (name, cluster, lost, why) in [
        (
            "replaces-node-role",
            "self-managed",
            &["self-managed-node critical"][..],
            "aws_iam_role.workers",
        ),
        (
            "deletes-group-with-shared-role",
            "shared-role",
            &["shared-role-node critical"],
            "aws_iam_instance_profile",
        ),
        (
            "destroys-helm-release",
            "helm-owned",
            &["helm-owned-node critical", "platform-admin critical"],
            "helm_release",
        ),
        (
            "swaps-creator",
            "one-admin",
            &["platform-admin critical"],
            "409 ResourceInUseException, after which no admin is left",
        ),
    ] {
        assert_eq!(losses(&accident(name, cluster).exits(1).prints(why)), lost, "{name}");
    }
    assert_eq!(changes(&accident("swaps-creator", "one-admin")), ["platform-admin loses"]);
    assert_eq!(
        accident("creates-before-destroying", "one-admin").exits(3).prints("409").rules(),
        ["plan-will-fail"]
    );
}

#[test]
fn a_role_is_checked_in_every_cluster_that_maps_it() {
    let fleet = Fleet::new().snapshot([
        &config_map("rows"),
        &api("entries"),
        &Cluster::empty("other", crate::model::Mode::Api),
    ]);
    let check = |change: Value| run(&plan(&[change]).to_string(), Some(&fleet));
    assert_eq!(losses(&check(iam_role("Admin").destroyed())), ["Admin critical"; 2]);
    // A row matches a role by name, so it survives. An entry is bound to the old role's ID.
    let replaced = check(iam_role("Admin").replaced_by(&iam_role("Admin")));
    assert!(
        replaced.finding("plan-removes-access")["cluster"].as_str().unwrap().ends_with("/entries")
    );
    assert_eq!(
        losses(&check(iam_role("Nodes").replaced_by(&iam_role("Nodes")))),
        ["Nodes critical"; 2]
    );
    assert_silent(check(iam_role("Unmapped").destroyed()));
    assert_silent(check(
        iam_role("Admin").updated_to(&iam_role("Admin").with("description", "new")),
    ));
    alone(&[iam_role("Admin").destroyed()]).exits(3).prints("--snapshot");
}

#[test]
fn a_renamed_user_loses_its_row() {
    let named = |name| Resource::new("aws_iam_user", json!({"arn": user("sam"), "name": name}));
    let cluster = config_map("prod").row(Row::admin(&user("sam")));
    assert_eq!(
        losses(&against(&cluster, &[named("sam").updated_to(&named("samuel"))])),
        ["sam high"]
    );
}

#[test]
fn a_node_group_may_go_unless_it_is_the_last_of_a_role_that_others_use() {
    let values = json!({
        "cluster_name": "prod", "node_group_name": "workers", "node_role_arn": role("Nodes"),
    });
    let group = Resource::new("aws_eks_node_group", values).destroyed();
    let profile = Resource::new("aws_iam_instance_profile", json!({"role": "Nodes"}));
    assert_silent(against(&dual("prod"), std::slice::from_ref(&group)));
    assert_silent(against(&dual("prod"), &[group.clone(), profile.destroyed()]));
    let class = json!({"manifest": {"kind": "EC2NodeClass", "spec": {"role": "Nodes"}}});
    let class = Resource::new("kubernetes_manifest", class).kept();
    for others in [vec![class], vec![profile.kept(), iam_role("Nodes").destroyed()]] {
        let changes = [others, vec![group.clone()]].concat();
        assert_eq!(losses(&against(&config_map("prod"), &changes)), ["Nodes critical"]);
    }
    let shared = [group, profile.kept()];
    assert_eq!(losses(&against(&config_map("prod"), &shared)), ["Nodes critical"]);
    // EKS removes the role's row, and leaves its entry.
    assert_silent(against(&api("prod"), &shared));
    assert_silent(against(&dual("prod"), &shared));
    let another = config_map("prod").node_group("more", NodeGroup::linux(&role("Nodes")));
    assert!(against(&another, &shared).exits(0).rules().is_empty());
    alone(&shared).exits(3);
}

#[test]
fn only_the_release_that_owns_aws_auth_matters() {
    let release =
        |name: &str| Resource::new("helm_release", json!({"name": name, "chart": "chart"}));
    let owned = config_map("prod").aws_auth_label("meta.helm.sh/release-name", "platform");
    against(&owned, &[release("platform").destroyed()]).exits(1);
    against(&owned, &[release("platform").updated_to(&release("platform"))]).exits(3);
    assert_silent(against(&owned, &[release("ingress").destroyed()]));
    assert_silent(against(
        &owned.aws_auth_label("helm.sh/resource-policy", "keep"),
        &[release("platform").destroyed()],
    ));
    assert_silent(against(&api("prod"), &[release("aws-auth").destroyed()]));
    assert_silent(alone(&[release("ingress").destroyed()]));
    alone(&[release("aws-auth").destroyed()]).exits(3);

    let flux =
        Resource::new("kubectl_manifest", json!({"kind": "Kustomization", "name": "access"}));
    let by_flux = config_map("prod").aws_auth_label("kustomize.toolkit.fluxcd.io/name", "access");
    against(&by_flux, &[flux.destroyed()]).exits(3).prints("may own aws-auth");
}

#[test]
fn create_before_destroy_removes_the_policy_that_it_has_just_changed() {
    let policy = |namespaces| Resource::policy("prod", &role("Dev"), "Edit", namespaces);
    let mut change = policy(&["a"]).replaced_by(&policy(&["a", "b"]));
    let cluster =
        api("prod").entry(Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &["a"]));
    assert!(against(&cluster, std::slice::from_ref(&change)).rules().is_empty());
    change["change"]["actions"] = json!(["create", "delete"]);
    assert_eq!(
        losses(&against(&cluster, &[change]).prints("create_before_destroy")),
        ["Dev medium"]
    );
}

#[test]
fn each_provider_creates_applies_and_destroys_in_its_own_way() {
    let cluster = config_map("prod");
    let rows =
        [Row::admin(&role("Admin")), Row::node(&role("Nodes")), Row::fargate(&role("Fargate"))];
    assert!(
        against(&cluster, &[Resource::kubectl(&rows).with("apply_only", true).destroyed()])
            .rules()
            .is_empty()
    );
    let object = crate::testing::terraform::manifest(&crate::testing::terraform::rows(&rows));
    let manifest = Resource::new("kubernetes_manifest", json!({"manifest": object}));
    against(&cluster, &[manifest.created()]).prints("aws-auth already exists");
    let unforced = Resource::map_roles(&rows).with("force", false);
    against(&cluster, &[unforced.created()]).prints("vpcLambda holds mapRoles");
    let unread = Resource::new("awscc_eks_access_entry", json!({}));
    alone(&[unread.destroyed()]).exits(3);
}

#[test]
fn a_new_node_row_that_cannot_work_is_stopped() {
    let broken = Row { groups: vec!["system:bootstrappers".into()], ..Row::node(&role("New")) };
    let output = alone(&[Resource::map_roles(&[]).updated_to(&Resource::map_roles(&[broken]))]);
    assert_eq!(output.exits(1).rules(), ["node-role-misconfigured"]);
}

#[test]
fn a_release_that_cannot_reach_aws_auth_is_no_gap() {
    let release = |name: &str| Resource::new("helm_release", json!({"name": name}));
    let bump = |release: Resource| release.updated_to(&release.clone().with("version", "2"));
    let by_helm = config_map("helm").aws_auth_label("app.kubernetes.io/managed-by", "Helm");
    let fleet = Fleet::new().snapshot([&by_helm, &config_map("other")]);
    let unnamed = |change: Value| run(&plan(&[change]).to_string(), Some(&fleet));
    assert_silent(unnamed(bump(release("metrics-server"))));
    unnamed(release("metrics-server").destroyed()).exits(3).prints("--cluster");
    assert_silent(against(&config_map("prod"), &[bump(release("aws-auth"))]));
    assert_silent(against(&config_map("prod"), &[release("aws-auth").created()]));
    let adopting = release("aws-auth").with("take_ownership", true).created();
    against(&config_map("prod"), &[adopting]).exits(3).prints("take_ownership");
}

#[test]
fn what_changes_access_out_of_sight_is_a_gap() {
    let stack = |kind: &str| {
        let template = json!({"Resources": {"It": {"Type": kind}}}).to_string();
        Resource::new("aws_cloudformation_stack", json!({"template_body": template}))
    };
    let entries = stack("AWS::EKS::AccessEntry");
    alone(&[entries.destroyed()]).exits(3);
    assert_silent(alone(&[entries.kept(), stack("AWS::S3::Bucket").destroyed()]));
    let script = |name| Resource::new("null_resource", json!({})).named(name);
    alone(&[script("patch_aws_auth").created()]).exits(3);
    assert_silent(alone(&[script("patch_aws_auth").kept(), script("wait").created()]));
}

#[test]
fn a_permission_set_takes_its_roles_with_it() {
    let cluster = api("prod").entry(Entry::admin(&role("AWSReservedSSO_Ops_Team_0123abcd")));
    let set =
        |name| Resource::new("aws_ssoadmin_permission_set", json!({"name": name})).destroyed();
    assert_eq!(
        losses(&against(&cluster, &[set("Ops_Team")])),
        ["AWSReservedSSO_Ops_Team_0123abcd high"]
    );
    assert_silent(against(&cluster, &[set("Ops")]));
}

#[test]
fn a_role_may_be_mapped_in_the_plans_cluster_if_that_is_unread() {
    let cluster = config_map("prod").unread(Source::AwsAuth);
    let changes =
        [Resource::cluster(&cluster.arn(), cluster.mode).kept(), iam_role("Old").destroyed()];
    against(&cluster, &changes).exits(3);
    assert_silent(against(&cluster, &changes[..1]));
}

#[test]
fn an_entry_with_a_reserved_name_is_refused_after_the_old_one_is_gone() {
    let cluster = api("prod");
    let entry = Resource::entry("prod", &role("Admin"));
    let masters = entry.clone().with("kubernetes_groups", json!(["system:masters"]));
    let output = against(&cluster, &[entry.replaced_by(&masters)]).exits(1);
    assert_eq!(output.finding("plan-will-fail")["severity"], "critical");
    assert_eq!(changes(&output.prints("EKS refuses the new one")), ["Admin loses"]);
    let output = against(&cluster, &[entry.updated_to(&masters)]).exits(0);
    assert!(output.rules() == ["plan-will-fail"] && changes(&output).is_empty(), "{output}");
}

#[test]
fn an_association_that_changes_its_address_may_be_destroyed_last() {
    let policy = Resource::policy("prod", &role("Admin"), "ClusterAdmin", &[]);
    let moved = [policy.destroyed(), policy.named("renamed").created()];
    assert_eq!(losses(&against(&api("prod"), &moved).prints("`moved` block")), ["Admin critical"]);
}
