//! Tests what people hear when node roles come and go, and when an apply may erase their rows.

use super::*;
use crate::testing::{NodeGroup, config_map};

fn with_karpenter() -> Scans {
    let cluster = config_map("prod").audit_logging().row(Row::node(&role("batch-nodes-2025")));
    Scans::for_people(&cluster, Fleet::new(), TRUSTING_TERRAFORM)
}

#[test]
fn a_trusted_writer_may_replace_a_node_role() {
    let mut scans = with_karpenter();
    scans.write("Terraform", 0, |it| it.row(Row::node(&role("batch-nodes-2026"))));
    assert_eq!(scans.titles(), NOTHING);
    scans.wait_days(2);
    scans.write("Terraform", 0, |it| it.without_row(&role("batch-nodes-2025")));
    assert_eq!(scans.titles(), NOTHING);
    assert_eq!(changes(&scans.scan()), NOTHING);
}

#[test]
fn any_other_loss_of_a_node_role_is_critical() {
    let old = role("batch-nodes-2025");
    for (successor, by) in [("batch-nodes-2025-gpu", "Terraform"), ("batch-nodes-2026", "Ann")] {
        let mut scans = with_karpenter();
        scans.fleet = Fleet::new().trusting(&old, &[]);
        scans.write("Terraform", 0, |it| it.row(Row::node(&role(successor))));
        scans.messages();
        scans.write(by, 0, |it| it.without_row(&old));
        assert_says(&scans.only_message(), &["New (critical)", "lost its node grant"]);
    }
}

#[test]
fn a_node_role_is_replaced_in_silence_while_rbac_is_unread() {
    let mut scans = with_karpenter();
    scans.is_private = true;
    scans.messages();
    scans.write("Terraform", 0, |it| it.row(Row::node(&role("batch-nodes-v2"))));
    scans.scan();
    scans.write("Terraform", 0, |it| it.without_row(&role("batch-nodes-2025")));
    assert_eq!(changes(&scans.scan()), NOTHING);
}

#[test]
fn deleting_a_working_node_role_alerts_although_there_is_another() {
    let mut scans = with_karpenter();
    scans.write("Terraform", 0, |it| it.row(Row::node(&role("gpu"))));
    scans.messages();
    scans.fleet = Fleet::new().delete_principal(&role("batch-nodes-2025"));
    assert_says(&scans.only_message(), &["any nodes that still use it cannot join"]);
    assert_eq!(scans.scan().finding("principal-deleted")["severity"], "high");
}

#[test]
fn the_entry_of_a_deleted_node_group_is_a_low_leftover() {
    let mut scans = Scans::for_people(&crate::testing::api("prod"), Fleet::new(), "{}");
    scans.cluster.node_groups.clear();
    scans.fleet = Fleet::new().delete_principal(&role("Nodes"));
    assert_eq!(scans.titles(), NOTHING);
    assert_eq!(scans.scan().finding("principal-deleted")["severity"], "low");
}

/// Has Terraform write `mapRoles` as it is, and no other key.
fn applied(cluster: Cluster) -> Cluster {
    cluster.written("Terraform", "mapRoles", "2025-12-31")
}

fn with_profile(name: &str) -> impl FnOnce(Cluster) -> Cluster {
    move |it| it.fargate_profile(name, &role(name)).row_by("vpcLambda", Row::fargate(&role(name)))
}

fn owned_by_terraform() -> Scans {
    let cluster = applied(config_map("prod").audit_logging());
    Scans::for_people(&cluster, Fleet::new(), TRUSTING_TERRAFORM)
}

#[test]
fn a_pending_revert_interrupts_once_and_ends_when_an_apply_keeps_the_row() {
    let mut scans = owned_by_terraform();
    scans.write("EKS", 0, with_profile("batch"));
    assert_says(&scans.only_message(), &["next apply by Terraform", "Fargate profile batch"]);
    scans.write("EKS", 0, with_profile("jobs"));
    assert_eq!(scans.titles(), NOTHING);
    assert_eq!(scans.scan().findings("revert-pending").len(), 2);

    scans.write("Terraform", 0, applied);
    assert_eq!(scans.titles(), NOTHING);
    scans.write("EKS", 0, with_profile("later"));
    assert_says(&scans.only_message(), &["Fargate profile later"]);
    assert_eq!(scans.scan().findings("revert-pending").len(), 1);
}

#[test]
fn a_guess_about_a_node_groups_row_waits_unless_declared_state_proves_it() {
    for is_declared in [false, true] {
        let mut scans = owned_by_terraform();
        let rows =
            [Row::node(&role("Nodes")), Row::fargate(&role("Fargate")), Row::admin(&role("Admin"))];
        scans.declared = is_declared.then(|| rows.to_vec());
        let gpu = role("Gpu");
        scans.write("EKS", 0, |it| {
            it.node_group("gpu", NodeGroup::linux(&gpu)).row_by("vpcLambda", Row::node(&gpu))
        });
        assert_eq!(scans.titles().len(), usize::from(is_declared));
        assert_eq!(scans.scan().finding("revert-pending")["principal"], gpu);
    }
}

#[test]
fn a_warning_that_comes_true_is_not_called_resolved() {
    let mut scans = owned_by_terraform();
    scans.config.routing = routing_to_people("routes: [{severity: medium, to: [email]}]");
    scans.write("EKS", 0, with_profile("batch"));
    scans.messages();
    scans.write("Terraform", 0, |it| applied(it.without_row(&role("batch"))));
    let message = scans.only_message();
    assert!(
        message.starts_with("New (critical) in prod: No pod of Fargate profile batch"),
        "{message}"
    );
    assert!(!message.contains("revert-pending"), "{message}");
}

#[test]
fn a_warning_that_was_heeded_or_is_known_does_not_cover_the_next_row() {
    for is_known in [false, true] {
        let mut scans = owned_by_terraform();
        let mut rows = vec![
            Row::node(&role("Nodes")),
            Row::fargate(&role("Fargate")),
            Row::admin(&role("Admin")),
        ];
        scans.declared = Some(rows.clone());
        scans.write("EKS", 0, with_profile("batch"));
        scans.only_message();
        if is_known {
            scans.mark_all_known();
        } else {
            rows.push(Row::fargate(&role("batch")));
            scans.declared = Some(rows);
        }
        scans.write("EKS", 0, with_profile("later"));
        assert_says(&scans.only_message(), &["Fargate profile later"]);
    }
}
