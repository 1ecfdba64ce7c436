//! Tests which alerts reach people at once, and that their messages do not mislead.

use super::*;
use crate::testing::rbac::role_binding;
use crate::testing::{SSO_PATH, Subject, config_map, policies};

const EVERY_ALERT: &str = "routes: [{severity: medium, to: [email]}]";

fn with_devs() -> Cluster {
    dual("prod").entry(Entry::standard(&role("Dev")).groups(&["devs"]))
}

fn letting_devs(cluster_role: &str, namespace: &str) -> impl FnOnce(Cluster) -> Cluster + use<> {
    let binding =
        role_binding(namespace, "devs", "ClusterRole", cluster_role, Subject::Group("devs"));
    |cluster| cluster.rbac(binding)
}

#[test]
fn a_lesser_change_waits_for_the_summary_unless_the_route_states_a_severity() {
    for (routes, is_told) in
        [("{}", false), ("routes: [{to: [email]}]", false), (EVERY_ALERT, true)]
    {
        let mut scans = Scans::for_people(&with_devs(), Fleet::new(), "{}");
        scans.config.routing = routing_to_people(routes);
        scans.edit(letting_devs("view", "default"));
        assert_eq!(scans.titles().len(), usize::from(is_told), "{routes}");
        let key = scans.config.routing.destinations().keys().next().unwrap();
        assert_eq!(scans.config.summary_period(key).is_none(), is_told, "{routes}");
    }
}

#[test]
fn a_change_that_waited_interrupts_once_it_gives_admin() {
    let mut scans =
        Scans::for_people(&with_devs(), Fleet::new(), "severities: {access-changed: low}");
    scans.edit(letting_devs("view", "default"));
    assert_eq!(scans.titles(), NOTHING);
    scans.edit(with_admin("Dev"));
    assert_eq!(scans.titles(), ["New (high) in prod: role/Dev became cluster admin"]);
}

#[test]
fn each_worsening_says_what_got_worse() {
    let mut scans = Scans::for_people(&with_devs(), Fleet::new(), "{}");
    scans.config.routing = routing_to_people(EVERY_ALERT);
    scans.edit(letting_devs("view", "default"));
    scans.messages();
    for namespace in ["kube-public", "kube-node-lease"] {
        scans.edit(letting_devs("edit", namespace));
        let message = scans.only_message();
        let title = message.lines().next().unwrap();
        assert!(title.starts_with("Worse") && title.contains(namespace), "{message}");
        assert_says(&message, &["What got worse: "]);
    }
}

fn with_rewriter() -> Cluster {
    let cluster = config_map("prod").audit_logging().row(Row::new(&role("Dev"), "dev", &["devs"]));
    letting_devs("edit", "kube-system")(cluster)
}

fn overwrite(cluster: Cluster) -> Cluster {
    cluster.aws_auth_key("Terraform", "mapRoles", &Row::node(&role("Nodes")).yaml())
}

#[test]
fn a_lock_out_by_a_trusted_writer_lists_every_loss_and_names_the_creator() {
    let creator = Row::new(&role("Founder"), "kubernetes-admin", &["system:masters"]);
    let cluster = with_rewriter().logged_for(30).signed_in(creator, NOW);
    let fleet = ["Founder", "Admin", "Dev"]
        .iter()
        .fold(Fleet::new(), |it, name| it.trusting(&role(name), &[]));
    let mut scans = Scans::for_people(&cluster, fleet, TRUSTING_TERRAFORM);
    scans.write("Terraform", 0, overwrite);
    let message = scans.only_message();
    assert_says(
        &message,
        &[
            "and no admin is left",
            "role/Admin lost its access",
            "role/Dev lost its access",
            "role/Founder, which created the cluster",
            "aws eks create-access-entry",
        ],
    );
    assert!(!message.contains("not accepted"), "{message}");
}

#[test]
fn the_end_of_an_outage_does_not_announce_the_findings_that_it_hid() {
    for (days, is_announced) in [(1, false), (8, true)] {
        let mut scans = Scans::for_people(&with_rewriter(), Fleet::new(), "{}");
        scans.write("Ann", 0, overwrite);
        scans.only_message();
        scans.wait_days(days);
        scans.messages();
        scans.write("Ben", 0, |_| with_rewriter().written("Terraform", "mapRoles", "2026-01-01"));
        let message = scans.only_message();
        assert_eq!(message.contains("can rewrite aws-auth"), is_announced, "{message}");
        assert_eq!(message.starts_with("Outage over"), !is_announced, "{message}");
        assert!(!message.contains("To roll back"), "{message}");
    }
}

#[test]
fn a_change_that_an_outage_hid_is_news_only_if_it_comes_back_in_another_form() {
    let viewer = || Row::new(&role("Eve"), "eve", &["viewers"]);
    for (row, is_news) in [(viewer(), false), (Row::new(&role("Eve"), "eve", &["devs"]), true)] {
        let repaired = |row| config_map("prod").audit_logging().row_by("Terraform", row);
        let mut scans = Scans::for_people(&config_map("prod").audit_logging(), Fleet::new(), "{}");
        scans.write("Ann", 0, |_| repaired(viewer()));
        scans.only_message();
        scans.write("Ann", 0, overwrite);
        scans.only_message();
        scans.write("Ben", 0, |_| repaired(row));
        assert_eq!(scans.only_message().contains("role/Eve gained access"), is_news);
    }
}

#[test]
fn a_recreated_admin_role_is_a_lock_out_and_its_repair_offers_no_rollback() {
    let [old, new] = ["00", "11"].map(|suffix| format!("AWSReservedSSO_Ops_{suffix}"));
    let cluster = config_map("prod").audit_logging().row(Row::admin(&role(&old)));
    let mut scans = Scans::for_people(&cluster, Fleet::new(), "{}");
    let fleet = Fleet::new().delete_principal(&role(&old));
    scans.fleet = fleet.create_principal(&role(&format!("{SSO_PATH}/{new}")), NOW);
    assert_says(
        &scans.only_message(),
        &["The admins who use the permission set Ops are locked out"],
    );
    scans.write("Terraform", 0, |it| it.without_row(&role(&old)).row(Row::admin(&role(&new))));
    let message = scans.only_message();
    assert_says(&message, &["The permission set Ops is cluster admin again"]);
    assert!(!message.contains("roll back"), "{message}");
}

#[test]
fn losing_access_that_a_policy_forbids_is_no_incident() {
    let mut scans = Scans::new(&with_admin("Eve")(dual("prod")));
    scans.config.routing = routing_to_people("{}");
    scans.config.policies =
        Some(policies(&["{id: p, access: any, never: ['arn:aws:iam::*:role/Eve']}"]));
    scans.messages();
    scans.write("Ann", 0, |it| it.without_entry(&role("Eve")));
    assert_eq!(scans.titles(), NOTHING);
}

#[test]
fn a_switch_of_mode_that_takes_admin_from_a_node_role_is_no_conflict() {
    let nodes = role("Nodes");
    let groups = ["system:bootstrappers", "system:nodes", "system:masters"];
    let row = Row::new(&nodes, "system:node:{{EC2PrivateDNSName}}", &groups);
    let cluster = config_map("prod").audit_logging().without_row(&nodes).row(row);
    let mut scans = Scans::for_people(&cluster, Fleet::new(), TRUSTING_TERRAFORM);
    scans.write("Terraform", 0, |cluster| {
        cluster.mode(Mode::ApiAndConfigMap).entry(Entry::typed(&nodes, "EC2_LINUX"))
    });
    let titles = scans.titles();
    assert!(titles.iter().all(|title| title.starts_with("Resolved")), "{titles:?}");
    assert_eq!(scans.scan().finding("dual-conflict")["severity"], "low");
}

#[test]
fn a_minor_step_of_an_urgent_change_waits_for_the_summary() {
    let mut scans = Scans::for_people(&dual("prod"), Fleet::new(), "{}");
    scans.write("Ann", 0, |_| with_devs());
    scans.only_message();
    scans.edit(letting_devs("view", "default"));
    assert_eq!(scans.titles(), NOTHING);
    scans.edit(letting_devs("edit", "kube-system"));
    assert_says(&scans.only_message(), &["Worse (high)"]);
}

#[test]
fn an_urgent_step_is_not_lost_behind_a_minor_one() {
    let mut scans = Scans::for_people(&dual("prod"), Fleet::new(), "{}");
    scans.write("Ann", 0, |_| with_devs());
    scans.only_message();
    scans.write("Ann", 0, |it| it.entry(Entry::viewer(&role("Dev")).groups(&["devs"])));
    scans.scan_by_hand();
    scans.edit(letting_devs("edit", "default"));
    assert_says(&scans.only_message(), &["Worse (medium)"]);
}

#[test]
fn a_trusted_writer_may_give_more_to_a_role_that_already_has_a_route_to_admin() {
    let editor =
        |namespaces| Entry::standard(&role("Team")).policy("AmazonEKSEditPolicy", namespaces);
    for (before, messages) in [(&["kube-system"], 0), (&["shop"], 1)] {
        let mut scans = Scans::for_people(
            &dual("prod").entry(editor(before)),
            Fleet::new(),
            TRUSTING_TERRAFORM,
        );
        scans.write("Terraform", 0, |it| it.entry(editor(&["kube-system", "shop"])));
        assert_eq!(scans.titles().len(), messages, "{before:?}");
    }
}

#[test]
fn opening_an_admin_role_to_everyone_is_one_message() {
    let trusting =
        |who: &str| Fleet::new().trusting(&role("Admin"), &[crate::testing::trust::allow(who)]);
    let mut scans = Scans::for_people(&with_devs(), trusting(&role("Ci")), "{}");
    scans.fleet = trusting("*");
    assert_says(&scans.only_message(), &["New (critical)", "strangers with any AWS account"]);
}

#[test]
fn a_title_counts_only_the_principals_of_whom_it_is_true() {
    let mut scans = Scans::for_people(&with_devs(), Fleet::new(), "{}");
    scans.write("Ann", 0, |it| with_viewer("Eve")(it.without_entry(&role("Dev"))));
    assert_eq!(scans.titles(), ["New (medium) in prod: role/Dev lost its access"]);
}
