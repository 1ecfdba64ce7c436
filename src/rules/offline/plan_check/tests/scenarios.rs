//! Tests accidents from public reports, and their near misses.

use serde_json::{Value, json};

use super::{changes, losses, run};
use crate::model::{Mode, Snapshot};
use crate::testing::terraform::{Resource, manifest, plan, rows, unknown};
use crate::testing::{Cluster, Entry, Fleet, NodeGroup, Output, Row, role, user};

fn alone(changes: &[Value]) -> Output {
    run(&plan(changes).to_string(), None)
}

fn against(cluster: &Cluster, changes: &[Value]) -> Output {
    check(&cluster.snapshot(), changes)
}

fn check(fleet: &Snapshot, changes: &[Value]) -> Output {
    run(&plan(changes).to_string(), Some(fleet))
}

fn admin() -> Row {
    Row::admin(&role("Admin"))
}

fn node() -> Row {
    Row::node(&role("Nodes"))
}

fn rewrite(before: &[Row], after: &[Row]) -> Value {
    Resource::map_roles(before).updated_to(&Resource::map_roles(after))
}

#[test]
fn severity_follows_who_loses_access() {
    let ops = Row::admin(&role("Ops"));
    let dev = Row::new(&role("Dev"), "dev", &["developers"]);
    let all = [admin(), ops.clone(), dev.clone(), node()];
    let output = alone(&[rewrite(&all, &[admin(), ops, node()])]).exits(0);
    assert_eq!(losses(&output), ["Dev medium"]);
    assert_eq!(losses(&alone(&[rewrite(&all, &[admin(), dev.clone(), node()])])), ["Ops high"]);
    assert_eq!(
        losses(&alone(&[rewrite(&all, &[dev, node()])])),
        ["Admin critical", "Ops critical"]
    );
}

#[test]
fn a_node_row_with_the_wrong_groups_or_username_is_as_bad_as_none() {
    let broken = Row::new(&role("Nodes"), "system:node:{{EC2PrivateDNSName}}", &["system:nodes"]);
    assert_eq!(
        losses(&alone(&[rewrite(&[node()], std::slice::from_ref(&broken))])),
        ["Nodes critical"]
    );
    assert!(losses(&alone(&[rewrite(&[broken], &[node()])]).exits(0)).is_empty());
    let renamed = Row { username: "node".into(), ..node() };
    assert_eq!(losses(&alone(&[rewrite(&[node()], &[renamed])])), ["Nodes critical"]);
}

#[test]
fn either_row_of_a_node_role_with_a_path_is_needed() {
    let with_path = Row::node(&role("eks/Nodes"));
    let both = [admin(), node(), with_path.clone()];
    let cluster = Cluster::empty("prod", Mode::ConfigMap)
        .node_group("workers", NodeGroup::linux(&with_path.arn))
        .aws_auth_key("Terraform", "mapRoles", &rows(&both));
    let fleet = cluster.snapshot();
    let one_row = [rewrite(&both, &[admin(), node()])];
    for output in [alone(&one_row), check(&fleet, &one_row)] {
        assert_eq!(losses(&output.exits(1).prints("DEGRADED")), ["Nodes high"]);
    }
    assert_eq!(
        losses(&check(&fleet, &[rewrite(&both, &[admin(), with_path.clone()])])),
        ["Nodes critical"]
    );
    let covered =
        cluster.mode(Mode::ApiAndConfigMap).entry(Entry::typed(&with_path.arn, "EC2_LINUX"));
    assert!(against(&covered, &one_row).exits(0).rules().is_empty());
}

#[test]
fn a_stray_character_that_empties_map_roles_is_named() {
    let text = format!("|\n{}", rows(&[admin(), node()]));
    let after = Resource::map_roles(&[]).with("data", json!({"mapRoles": text}));
    let output = alone(&[Resource::map_roles(&[admin(), node()]).updated_to(&after)]).exits(1);
    assert_eq!(losses(&output), ["Admin critical", "Nodes critical"]);
    assert_eq!(output.finding("aws-auth-unparsable")["evidence"][0]["excerpt"]["line"], 1);
}

#[test]
fn a_new_row_that_can_never_match_is_pointed_out_and_an_old_one_is_not() {
    let sso = Row::admin(&role("aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_1"));
    let output = alone(&[rewrite(&[admin()], &[admin(), sso.clone()])]).exits(0);
    assert_eq!(output.rules(), ["mapping-never-matches"]);
    assert!(alone(&[rewrite(&[sso.clone(), node()], &[sso, node(), admin()])]).rules().is_empty());
}

#[test]
fn moving_from_kubectl_manifest_deletes_aws_auth_unless_the_old_resource_is_forgotten() {
    let all = [admin(), node(), Row::fargate(&role("Fargate"))];
    let old = Resource::kubectl(&all);
    let new = Resource::map_roles(&all);
    let fleet = Cluster::healthy("prod", Mode::ConfigMap).row(Row::admin(&user("eve"))).snapshot();
    let output = check(&fleet, &[old.destroyed(), new.created()]).exits(1);
    assert_eq!(
        losses(&output),
        ["Admin critical", "Fargate critical", "Nodes critical", "eve critical"]
    );
    assert!(check(&fleet, &[old.forgotten(), new.created()]).exits(0).rules().is_empty());
}

#[test]
fn destroying_a_data_resource_empties_only_its_keys() {
    let cluster =
        Cluster::healthy("prod", Mode::ConfigMap).row(Row::new(&user("eve"), "eve", &["dev"]));
    let users = Resource::map_roles(&[]).with("data", json!({"mapUsers": "[]"}));
    assert_eq!(losses(&against(&cluster, &[users.destroyed()]).exits(1)), ["eve high"]);
}

#[test]
fn a_second_owner_drops_the_rows_of_the_first() {
    let first = Resource::map_roles(&[admin(), node()]);
    let second = Resource::map_roles(&[admin()]);
    let output = alone(&[first.kept(), second.named("second").created()]).exits(1);
    assert_eq!(losses(&output), ["Nodes critical"]);
}

#[test]
fn a_config_map_that_ignores_its_data_may_change_its_labels() {
    let map = Resource::config_map("kubernetes_config_map", &json!({"mapRoles": rows(&[admin()])}));
    let labelled = map.clone().with("immutable", false);
    let output = against(&Cluster::healthy("prod", Mode::ConfigMap), &[map.updated_to(&labelled)]);
    assert!(output.exits(0).rules().is_empty());
}

#[test]
fn drift_that_the_kubectl_provider_only_hashes_is_a_gap() {
    let written = Resource::kubectl(&[admin()]).with("yaml_incluster", "a");
    let check = |live: &str| {
        alone(&[written.clone().with("live_manifest_incluster", live).updated_to(&written)])
    };
    check("a").exits(0);
    check("b").exits(3);
    alone(&[unknown(written.updated_to(&written), "yaml_body")]).exits(3);
}

#[test]
fn a_file_that_a_provisioner_applies_is_replaced_without_harm() {
    let file = |of: &[Row]| {
        let values =
            json!({"filename": "aws-auth.yaml", "content": manifest(&rows(of)).to_string()});
        Resource::new("local_file", values)
    };
    let old = file(&[admin(), node()]);
    alone(&[old.replaced_by(&file(&[node(), admin()]))]).exits(0);
    assert_eq!(losses(&alone(&[old.replaced_by(&file(&[admin()]))])), ["Nodes critical"]);
}

#[test]
fn the_row_of_a_node_group_may_go_with_the_group() {
    let values = json!({
        "cluster_name": "prod", "node_group_name": "workers", "node_role_arn": role("Nodes"),
    });
    let group = Resource::new("aws_eks_node_group", values);
    let kept = [admin(), Row::fargate(&role("Fargate"))];
    let changes = [group.destroyed(), rewrite(&[admin(), node()], &kept)];
    let cluster = Cluster::healthy("prod", Mode::ConfigMap);
    assert_eq!(losses(&against(&cluster, &changes).exits(0)), ["Nodes low"]);
    let shared = cluster.node_group("more", NodeGroup::linux(&role("Nodes")));
    assert_eq!(losses(&against(&shared, &changes)), ["Nodes critical"]);
}

#[test]
fn the_row_of_a_deleted_role_may_go() {
    let gone = Row::admin(&role("Gone"));
    let cluster = Cluster::empty("prod", Mode::ConfigMap).row(admin()).row(gone.clone());
    let fleet =
        Fleet::new().delete_principal(&gone.arn).trusting(&role("New"), &[]).snapshot([&cluster]);
    let output = check(&fleet, &[rewrite(&[admin(), gone], &[admin(), Row::admin(&role("New"))])]);
    assert_eq!(changes(&output.exits(0)), ["New gains"]);
}

#[test]
fn a_whole_migration_in_one_plan_passes_and_eks_makes_the_node_entries() {
    let cluster = Cluster::healthy("prod", Mode::ConfigMap);
    let mode = |mode| Resource::cluster(&cluster.arn(), mode);
    let mut changes = vec![
        mode(Mode::ConfigMap).updated_to(&mode(Mode::ApiAndConfigMap)),
        rewrite(&[admin(), node()], &[Row::fargate(&role("Fargate"))]),
        Resource::entry("prod", &role("Admin")).created(),
        Resource::policy("prod", &role("Admin"), "ClusterAdmin", &[]).created(),
    ];
    let fleet = cluster.snapshot();
    assert!(check(&fleet, &changes).exits(0).rules_above_low().is_empty());
    changes.push(Resource::entry("prod", &role("Nodes")).with("type", "EC2_LINUX").created());
    assert_eq!(check(&fleet, &changes).prints("409").rules_above_low(), ["plan-will-fail"]);
}

#[test]
fn dual_mode_cannot_be_skipped_and_entries_need_it() {
    let cluster = Cluster::healthy("prod", Mode::ConfigMap);
    let mode = |mode| Resource::cluster(&cluster.arn(), mode);
    let fleet = cluster.snapshot();
    let output = check(&fleet, &[mode(Mode::ConfigMap).updated_to(&mode(Mode::Api))]).exits(1);
    assert_eq!(losses(&output), ["Admin critical"]);
    assert!(
        output.finding("plan-will-fail")["fix"].as_str().unwrap().contains("API_AND_CONFIG_MAP")
    );
    let output = check(&fleet, &[Resource::entry("prod", &role("Admin")).created()]).exits(0);
    assert_eq!(output.rules(), ["plan-will-fail"]);
}

#[test]
fn two_spellings_of_one_role_in_a_plan_collide() {
    let entry = |name: &str| Resource::entry("prod", &role(name));
    let output = alone(&[entry("Admin").kept(), entry("sso/Admin").named("again").created()]);
    assert_eq!(output.rules(), ["plan-will-fail"]);
}

#[test]
fn a_standard_entry_over_a_node_row_cuts_the_nodes_off() {
    let row = Resource::map_roles(&[node()]);
    let entry = Resource::entry("prod", &role("Nodes"));
    assert_eq!(losses(&alone(&[row.kept(), entry.created()])), ["Nodes critical"]);
    assert!(
        alone(&[row.kept(), entry.with("type", "EC2_LINUX").created()])
            .rules_above_low()
            .is_empty()
    );
}

#[test]
fn deleting_or_narrowing_entries_is_checked_too() {
    let fleet = Cluster::healthy("prod", Mode::Api).snapshot();
    let nodes = Resource::entry("prod", &role("Nodes")).with("type", "EC2_LINUX");
    assert_eq!(losses(&check(&fleet, &[nodes.destroyed()])), ["Nodes critical"]);
    let policy = |namespaces| Resource::policy("prod", &role("Admin"), "ClusterAdmin", namespaces);
    let narrowed = [policy(&[]).replaced_by(&policy(&["dev"]))];
    for output in [check(&fleet, &narrowed), alone(&narrowed)] {
        assert_eq!(losses(&output), ["Admin critical"]);
    }
}

#[test]
fn replacing_the_cluster_is_one_critical_finding() {
    let cluster = Cluster::healthy("prod", Mode::Api);
    let resource = Resource::cluster(&cluster.arn(), Mode::Api);
    assert_eq!(
        losses(&against(&cluster, &[resource.replaced_by(&resource)])),
        ["everyone critical"]
    );
}

#[test]
fn an_account_that_leaves_map_accounts_is_a_loss() {
    let accounts = |text: &str| Resource::map_roles(&[]).with("data", json!({"mapAccounts": text}));
    let output = alone(&[accounts("['444455556666']").updated_to(&accounts("[]"))]).exits(0);
    assert_eq!(changes(&output), ["account 444455556666 loses"]);
    assert_eq!(losses(&output), ["everyone medium"]);
}

#[test]
fn a_plan_with_no_access_in_it_passes_unless_it_failed() {
    let other =
        Resource::config_map("kubernetes_config_map", &json!({"mapRoles": rows(&[admin()])}))
            .with("metadata", json!([{"name": "aws-auth", "namespace": "default"}]));
    assert!(changes(&alone(&[other.destroyed()]).exits(0)).is_empty());
    let mut failed = plan(&[]);
    failed["errored"] = true.into();
    run(&failed.to_string(), None).exits(3);
}
