//! Tests that accepting one fact accepts no other, and that a fact out of sight keeps its baseline.

use serde_json::Value;

use super::trust::trusting;
use super::*;
use crate::testing::iam::{Policies, permit};
use crate::testing::rbac::{cluster_role, rule};
use crate::testing::trust::allow;
use crate::testing::{bind, config_map};

fn dev(username: &str) -> Row {
    Row::new(&role("Dev"), username, &["devs"])
}

fn with_dev(cluster: Cluster) -> Scans {
    let secrets = cluster_role("secrets", &[rule(&["example.com"], &["vaults"], &["get"])]);
    Scans::baseline(
        &cluster.audit_logging().row(dev("dev")).rbac(secrets).rbac(bind("devs", "view")),
    )
}

fn replace_row(row: Row) -> impl FnOnce(Cluster) -> Cluster {
    |cluster| cluster.without_row(&role("Dev")).row(row)
}

fn gains() -> [(Value, &'static str); 2] {
    [(bind("devs", "cluster-admin"), "high"), (bind("devs", "secrets"), "medium")]
}

/// Lists the alerts about changes, and delivers all the alerts.
fn announced(scans: &mut Scans) -> Vec<String> {
    let alerts = scans.alerts().into_iter();
    alerts.filter(|alert| alert.contains("access-changed")).collect()
}

#[test]
fn an_explained_edit_of_a_mapping_never_accepts_its_rbac() {
    let wider = || Row::new(&role("Dev"), "dev", &["devs", "more"]);
    let edits: [&dyn Fn(&mut Scans); 4] = [
        &|scans| scans.edit(replace_row(dev("developer"))),
        &|scans| scans.edit(|it| it.entry(Entry::standard(&role("Dev")).groups(&["devs"]))),
        &|scans| {
            scans.declared = Some(vec![wider()]);
            scans.edit(replace_row(wider()));
        },
        &|scans| {
            scans.config.overrides = trusting("role/Ci");
            scans.write("Ci", 0, replace_row(wider()));
        },
    ];
    for (number, edit) in edits.iter().enumerate() {
        for (binding, severity) in gains() {
            for is_seen_first in [true, false] {
                let mut scans = with_dev(dual("prod"));
                scans.edit(|cluster| cluster.rbac(binding.clone()));
                if is_seen_first {
                    scans.scan();
                }
                edit(&mut scans);
                scans.scan();
                let context = format!("edit {number}, {severity}, {is_seen_first}");
                let mut alerts = announced(&mut scans);
                // A trusted writer's edit of a principal with an announced change is an alert too.
                alerts.retain(|alert| !(number == 3 && alert.starts_with("worse")));
                assert_eq!(alerts, ["new access-changed Dev"], "{context}");
                scans.wait_days(1);
                let open = [format!("open {severity} access-changed Dev")];
                assert_eq!(changes(&scans.scan()), open, "{context}");
                assert_eq!(announced(&mut scans), NOTHING, "{context}");
            }
        }
    }
}

#[test]
fn a_declared_row_is_accepted_beside_an_open_change_of_rbac() {
    let mut scans = with_dev(config_map("prod"));
    let before = scans.cluster.clone();
    let wider = Row::new(&role("Dev"), "dev", &["devs", "more"]);
    scans.declared = Some(vec![wider.clone()]);
    let scan = scans.after(|it| replace_row(wider.clone())(it).rbac(bind("devs", "cluster-admin")));
    let finding = scan.finding("access-changed");
    assert_eq!(finding["summary"], "role/Dev became cluster admin through RBAC");
    assert_eq!(finding["changed_by"], Value::Null);
    let message = report::emails(&[scans.pending[0].alert.clone()], None).concat();
    assert!(!message.contains("Changed by") && !message.contains("roll back"), "{message}");
    let undone = scans.after(|_| replace_row(wider)(before));
    assert_eq!(changes(&undone), ["resolved high access-changed Dev"]);
}

#[test]
fn rbac_keeps_its_baseline_while_it_is_unread() {
    for (binding, severity) in gains() {
        let mut scans = with_dev(config_map("prod"));
        scans.declared = Some(vec![dev("developer")]);
        scans.edit(|cluster| replace_row(dev("developer"))(cluster).rbac(binding));
        assert_eq!(changes(&scans.scan_without(&[Source::Rbac])), NOTHING);
        scans.scan_without(&[Source::Rbac]);
        assert_eq!(changes(&scans.scan()), [format!("new {severity} access-changed Dev")]);
    }
}

#[test]
fn a_declared_newcomer_gets_only_the_accepted_rbac_of_its_group() {
    for (group, cluster_role, expected) in [
        (
            "devs",
            "secrets",
            &["new medium access-changed Ann", "new medium access-changed Dev"][..],
        ),
        ("fresh", "cluster-admin", &["new high access-changed Ann"]),
        ("fresh", "view", &[]),
    ] {
        let mut scans = with_dev(config_map("prod"));
        let ann = Row::new(&role("Ann"), "ann", &[group]);
        scans.declared = Some(vec![dev("dev"), ann.clone()]);
        let scan = scans.after(|cluster| cluster.row(ann).rbac(bind(group, cluster_role)));
        assert_eq!(changes(&scan), expected);
    }
}

#[test]
fn a_trust_policy_and_an_iam_permission_outlast_a_typo() {
    let takeover = Policies::of(&[permit("iam:UpdateAssumeRolePolicy", &role("Admin"))]);
    let wider = Fleet::new().trusting(&role("Admin"), &[allow(&role("Eve"))]);
    let narrow = Fleet::new().trusting(&role("Admin"), &[allow(&role("Ann"))]);
    for (gained, who) in
        [(wider, "Admin"), (narrow.clone().permitting(&role("Eve"), takeover), "Eve")]
    {
        for (is_gained_first, is_typo_accepted) in [(true, false), (false, false), (false, true)] {
            let mut scans = Scans::new(&config_map("prod"));
            scans.fleet = narrow.clone();
            scans.scan();
            if is_gained_first {
                scans.fleet = gained.clone();
                scans.scan();
            }
            scans.after(|cluster| cluster.aws_auth_key("kubectl-edit", "mapRoles", "- ["));
            if is_typo_accepted {
                scans.acknowledge_all();
                scans.scan();
            }
            scans.fleet = gained.clone();
            let during = changes(&scans.scan());
            assert!(during.iter().all(|change| !change.starts_with("resolved")), "{during:?}");
            scans.after(|_| config_map("prod"));
            let is_about_the_mapping = |finding: &Finding| finding.topic().is_some();
            scans.state.acknowledge(is_about_the_mapping, "", scans.now);
            scans.scan();
            assert_eq!(changes(&scans.scan()), [format!("open high access-changed {who}")]);
        }
    }
}

#[test]
fn a_wider_trust_policy_does_not_explain_the_gain_of_another_principal() {
    let trusting = |name| Fleet::new().trusting(&role("Admin"), &[allow(&role(name))]);
    let mut scans = Scans::new(&config_map("prod"));
    scans.fleet = trusting("Ann");
    scans.scan();
    let takeover = Policies::of(&[permit("iam:UpdateAssumeRolePolicy", &role("Admin"))]);
    scans.fleet = trusting("Bob").permitting(&role("Eve"), takeover);
    let expected = ["Admin", "Eve"].map(|who| format!("new high access-changed {who}"));
    assert_eq!(changes(&scans.scan()), expected);
}

#[test]
fn an_undelivered_alert_was_not_seen() {
    let mut scans = Scans::baseline(&dual("prod"));
    scans.after(with_viewer("Eve"));
    scans.alerts();
    let id = text(&scans.after(with_admin("Eve")).finding("access-changed")["id"]).to_owned();
    assert!(scans.state.open_findings.has_unsent_update(&id));
    scans.alerts();
    assert!(!scans.state.open_findings.has_unsent_update(&id));
}

#[test]
fn a_scan_by_hand_leaves_no_alert_about_an_explained_change() {
    let wider = Row::new(&role("Dev"), "dev", &["devs", "more"]);
    for (is_declared, denied_logs) in
        [(true, vec![]), (false, vec![]), (false, vec![Source::AuditLog])]
    {
        let mut scans = with_dev(config_map("prod"));
        scans.config.overrides = trusting("role/Ci");
        scans.scan();
        scans.declared = is_declared.then(|| vec![wider.clone()]);
        scans.write(if is_declared { "Ann" } else { "Ci" }, 0, replace_row(wider.clone()));
        scans.denied_logs = denied_logs;
        scans.scan_by_hand();
        scans.denied_logs.clear();
        for minutes in [1, 60] {
            scans.now += SignedDuration::from_mins(minutes);
            scans.scan();
            assert_eq!(announced(&mut scans), NOTHING);
        }
    }
}

#[test]
fn a_message_tells_the_worst_that_happened_while_it_was_pending() {
    let removed = |cluster: Cluster| cluster.without_entry(&role("Eve"));
    for is_removed_last in [true, false] {
        let mut scans = Scans::baseline(&dual("prod"));
        scans.after(with_admin("Eve"));
        if !is_removed_last {
            scans.after(removed);
        }
        scans.after(with_viewer("Eve"));
        if is_removed_last {
            scans.after(removed);
        }
        let pending: Vec<_> = scans.pending.iter().map(|it| it.alert.clone()).collect();
        let [message] = &report::emails(&pending, None)[..] else { panic!("{pending:?}") };
        assert!(message.contains("(high) in prod"), "{message}");
        assert!(message.contains("role/Eve became cluster admin"), "{message}");
    }
}

#[test]
fn a_further_change_after_a_failed_save_is_not_taken_for_a_repeat() {
    let mut scans = Scans::baseline(&dual("prod"));
    let stored = scans.state.clone();
    let mut event_id = |groups: &[&str]| {
        scans.state = stored.clone();
        scans.after(|cluster| cluster.entry(Entry::standard(&role("Eve")).groups(groups)));
        scans.pending.last().unwrap().alert.event_id.clone()
    };
    assert_eq!(event_id(&["a"]), event_id(&["a"]));
    assert_ne!(event_id(&["a"]), event_id(&["a", "b"]));
}

#[test]
fn another_topic_of_the_same_name_takes_no_alert_and_gets_no_repeat() {
    let mut scans = Scans::baseline(&dual("prod"));
    scans.wait_days(1);
    scans.after(with_viewer("Ann"));
    scans.alerts();
    scans.edit(with_admin("Eve"));
    for topic in ["test", "topic"] {
        scans.config.routing = routing(&[topic]);
        scans.scan();
        assert_eq!(scans.alerts(), ["new access-changed Eve"], "{topic}");
    }

    // A replacement gets what its broken predecessor was owed.
    let mut scans = Scans::baseline(&dual("prod"));
    scans.after(with_admin("Bob"));
    scans.config.routing = routing(&["replacement"]);
    scans.scan();
    let id = scans.pending[0].alert.subject.id();
    assert!(scans.state.open_findings.has_unsent_update(&id));
    // It may be a test topic, until runs have gone on for two days without the first one.
    scans.state.open_findings.mark_delivered(|key, _| scans.config.routing.has(key));
    assert!(scans.state.open_findings.has_unsent_update(&id));
    scans.wait_days(3);
    scans.scan();
    assert!(!scans.state.open_findings.has_unsent_update(&id));
}

#[test]
fn a_change_that_only_a_test_topic_heard_of_was_not_seen() {
    let mut scans = Scans::baseline(&dual("prod"));
    scans.wait_days(1);
    let id = text(&scans.after(with_viewer("Eve")).finding("access-changed")["id"]).to_owned();
    scans.alerts();
    scans.edit(with_admin("Eve"));
    for (topic, is_unsent) in [("test", true), ("topic", false)] {
        scans.config.routing = routing(&[topic]);
        scans.scan();
        scans.alerts();
        assert_eq!(scans.state.open_findings.has_unsent_update(&id), is_unsent, "{topic}");
    }
}

#[test]
fn a_test_topic_that_sees_a_cluster_first_takes_no_alert() {
    let mut scans = Scans::new(&config_map("prod").without_row(&role("Nodes")));
    for topic in ["test", "topic"] {
        scans.config.routing = routing(&[topic]);
        scans.scan();
        assert!(scans.alerts().contains(&"new node-role-unmapped Nodes".to_owned()), "{topic}");
    }
}

#[test]
fn an_admin_does_not_make_its_groups_new_binding_accepted() {
    let eve = |groups| Row::new(&role("Eve"), "eve", groups);
    let newcomer = Row::new(&role("Ann"), "ann", &["devs"]);
    for (rows, who) in [(vec![eve(&["devs"])], "Eve"), (vec![newcomer], "Ann")] {
        let mut scans = Scans::baseline(&config_map("prod").row(eve(&["system:masters", "devs"])));
        scans.after(|cluster| cluster.rbac(bind("devs", "cluster-admin")));
        assert_eq!(changes(&scans.scan()), NOTHING);
        scans.declared = Some(rows.clone());
        let scan = scans.after(|cluster| cluster.without_row(&role("Eve")).row(rows[0].clone()));
        assert_eq!(changes(&scan), [format!("new high access-changed {who}")]);
    }
}

#[test]
fn replacing_a_groups_member_does_not_accept_its_binding() {
    for name in ["Ann", "Zed"] {
        let mut scans = with_dev(config_map("prod"));
        scans.after(|cluster| cluster.rbac(bind("devs", "secrets")));
        let row = Row::new(&role(name), "next", &["devs"]);
        scans.declared = Some(vec![row.clone()]);
        let found = changes(&scans.after(replace_row(row)));
        assert!(found.contains(&format!("new medium access-changed {name}")), "{found:?}");
    }
}
