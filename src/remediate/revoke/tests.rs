//! Tests the steps, warnings and commands that `revoke` prints.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{Part, Revocation, TargetError};
use crate::access::Decision;
use crate::access::who::PrincipalQuery;
use crate::model::{Mode, Reading, Selection, Snapshot, Source};
use crate::parse::aws_auth::AwsAuth;
use crate::testing::iam::{Policies, permit};
use crate::testing::rbac::{Subject, cluster_role_binding};
use crate::testing::trust::{GITHUB, allow, subject};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, MEMBER, Row, SSO_PATH, api, config_map, days_ago, denied, dual,
    principal, role, role_in, text, user,
};

fn plan(fleet: &Snapshot, name: &str) -> Result<Revocation, TargetError> {
    plan_in(fleet, &[], name)
}

fn plan_in(fleet: &Snapshot, clusters: &[&str], name: &str) -> Result<Revocation, TargetError> {
    let clusters = clusters.iter().map(ToString::to_string).collect();
    let selected = Selection { clusters, ..Selection::default() }.select(fleet).unwrap();
    Revocation::plan(&PrincipalQuery::parse(name).unwrap(), &selected, fleet, &BTreeMap::new())
}

fn only_part(fleet: &Snapshot, name: &str) -> Part {
    let [part] = plan(fleet, name).unwrap().parts.try_into().unwrap();
    part
}

fn sso(name: &str) -> String {
    role(&format!("{SSO_PATH}/AWSReservedSSO_{name}_0123456789abcdef"))
}

/// Returns the action of each printed command, in order.
fn actions(part: &Part) -> Vec<&'static str> {
    let known = [
        "patch configmap",
        "delete-access-entry",
        "disassociate",
        "update-access-entry",
        "delete-group-membership",
        "delete-account-assignment",
    ];
    part.commands
        .iter()
        .filter_map(|line| known.into_iter().find(|action| line.contains(action)))
        .collect()
}

/// Returns the keys of aws-auth that the printed patch writes, with their new text.
fn patched(part: &Part) -> BTreeMap<String, String> {
    let Some(line) = part.commands.iter().find(|line| line.starts_with("printf")) else {
        return BTreeMap::new();
    };
    let operations: Vec<serde_json::Value> =
        serde_json::from_str(&shlex::split(line).unwrap()[2]).unwrap();
    assert_eq!(operations[0]["op"], "test");
    let replaced = operations.iter().filter(|operation| operation["op"] == "replace");
    replaced
        .map(|operation| {
            (text(&operation["path"]).replace("/data/", ""), text(&operation["value"]).to_owned())
        })
        .collect()
}

#[test]
fn the_row_goes_before_the_entry_and_comments_stay() {
    let eve = Row::admin(&role("Eve")).yaml();
    let keep = Row::admin(&role("Ops")).yaml();
    let rows = format!("# on call\n{keep}{eve}# last\n{}", Row::admin(&role("team/eve")).yaml());
    let cluster = dual("prod")
        .aws_auth_key("Terraform", "mapRoles", &rows)
        .entry(Entry::viewer(&role("Eve")));
    let part = only_part(&cluster.snapshot(), "Eve");
    assert_eq!(actions(&part), ["patch configmap", "delete-access-entry"]);
    assert_eq!(patched(&part)["mapRoles"], format!("# on call\n{keep}# last\n"));
    assert_eq!((part.is_revoked, part.warnings.len()), (Decision::Yes, 0));
    assert!(part.declared_in[0].contains("Terraform"), "{part:?}");
}

#[test]
fn an_entry_that_may_hide_a_row_is_emptied_and_not_deleted() {
    let entry = || Entry::admin(&role("Eve"));
    let broken = Row::admin(&role("Eve")).yaml() + " username: x\n";
    for cluster in [
        dual("unread").entry(entry()).unread(Source::AwsAuth),
        dual("typo").entry(entry()).aws_auth_key("x", "mapRoles", &broken),
    ] {
        let part = only_part(&cluster.snapshot(), "Eve");
        assert_eq!(actions(&part), ["disassociate", "update-access-entry"]);
        assert_eq!(part.is_revoked, Decision::Unknown);
    }
}

#[test]
fn nodes_and_the_last_admin_get_a_warning() {
    for (cluster, name, words) in [
        (api("prod"), "Nodes", "The nodes of node group workers"),
        (api("prod"), "Admin", "This principal is the last admin"),
        (config_map("prod"), "Admin", "Only the cluster's creator"),
        (
            api("prod").entry(Entry::viewer(&role("Ops"))).unread(Source::Rbac),
            "Admin",
            "may be the last admin",
        ),
    ] {
        let warnings = only_part(&cluster.snapshot(), name).warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(words), "{warnings:?}");
    }
}

#[test]
fn access_that_no_row_or_entry_gives_is_never_called_revoked() {
    let eve = role("Eve");
    let by_account = dual("prod").entry(Entry::viewer(&eve)).aws_auth_key(
        "x",
        "mapAccounts",
        &format!("['{HUB}']"),
    );
    let part = only_part(&by_account.snapshot(), "Eve");
    assert_eq!((part.is_revoked, actions(&part)), (Decision::No, vec!["delete-access-entry"]));

    let bound = by_account.rbac(cluster_role_binding("eve", "cluster-admin", Subject::User(&eve)));
    let part = only_part(&bound.snapshot(), "Eve");
    assert!(part.commands.is_empty() && part.result.contains("would gain access"), "{part:?}");

    let creator = Row::new(&eve, "kubernetes-admin", &["system:masters"]);
    let logged = config_map("prod").logged_for(9).signed_in(creator, days_ago(1));
    for cluster in [logged.clone(), logged.row(Row::admin(&eve))] {
        let part = only_part(&cluster.snapshot(), &eve);
        assert!(
            part.is_revoked == Decision::No && part.steps.concat().contains("creator"),
            "{part:?}"
        );
    }

    let pipeline = "repo:a/b:ref:refs/heads/main";
    let trusting =
        Fleet::new().trusting(&role("Admin"), &[allow(&eve), subject(GITHUB, "repo:a/b:*")]);
    for name in [&*eve, pipeline] {
        let part = only_part(&trusting.snapshot([&api("prod")]), name);
        assert_eq!((&part.place, part.is_revoked), (&role("Admin"), Decision::No));
    }
}

#[test]
fn a_name_must_be_whole_and_have_one_owner() {
    let fleet = api("prod")
        .entry(Entry::viewer(&role("Deployer")))
        .entry(Entry::viewer(&role_in(MEMBER, "Deployer")))
        .snapshot();
    assert!(matches!(plan(&fleet, "Deploy"), Err(TargetError::Unknown(_))));
    assert!(matches!(plan(&fleet, &role("Deplyer")), Err(TargetError::NotInIam(_))));
    assert!(matches!(plan(&fleet, "Deployer"), Err(TargetError::Ambiguous { .. })));
    assert_eq!(actions(&only_part(&fleet, "Deployer*")).len(), 2);
    assert_eq!(actions(&only_part(&fleet, &role("Deployer"))).len(), 1);
}

#[test]
fn a_person_leaves_the_group_and_loses_the_assignment() {
    let cluster = api("prod").entry(Entry::admin(&sso("Admin"))).entry(Entry::viewer(&sso("View")));
    let fleet = (Fleet::new().assigning(&sso("View"), Some("staff"), &["ana", "bo"]))
        .assigning(&sso("Admin"), None, &["ana"])
        .snapshot([&cluster]);
    let part = only_part(&fleet, "ana");
    assert_eq!(actions(&part), ["delete-group-membership", "delete-account-assignment"]);
    assert_eq!(
        (part.is_revoked, &*part.steps[0]),
        (Decision::Yes, "Remove ana from the group staff.")
    );
    assert!(
        part.warnings
            .iter()
            .any(|warning| warning.contains("Nobody else is behind role/AWSReservedSSO_Admin"))
    );
    assert!(matches!(plan(&fleet, "staff"), Err(TargetError::Ambiguous { .. })));
    let session =
        format!("arn:aws:sts::{HUB}:assumed-role/AWSReservedSSO_View_0123456789abcdef/ana");
    assert!(matches!(plan(&fleet, &session), Err(TargetError::Session(_))));
    assert!(only_part(&fleet, &sso("View")).warnings[0].ends_with("lose this access: ana, bo."));
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Config::default()
    })]

    /// This checks the printed commands, and does not rely on the planner's simulation of them.
    #[test]
    fn the_commands_remove_every_mapping_of_one_principal_and_no_other(
        rows in prop::collection::vec((0..6_usize, 0..3_usize), 1..8),
        entries in prop::collection::btree_set(0..3_usize, 0..3),
        is_flow in any::<bool>(),
    ) {
        check_revoking_eve(&rows, &entries, is_flow);
    }
}

/// Each row is the index of a principal and of a group, and each entry is the index of a principal.
/// `is_flow` writes the rows in YAML's flow style, from which whole lines cannot be cut.
fn check_revoking_eve(rows: &[(usize, usize)], entries: &BTreeSet<usize>, is_flow: bool) {
    let arns =
        [role("Eve"), role("Ops"), role("Evelyn"), role("eve"), role("team/Eve"), user("Eve")];
    let spellings_of_eve = [&arns[0], &arns[3], &arns[4]];
    let groups = ["a", "b", "system:masters"];
    let rows: Vec<_> =
        rows.iter().map(|&(who, group)| Row::new(&arns[who], "name", &[groups[group]])).collect();
    let flow: Vec<_> = rows
        .iter()
        .map(|row| json!({"rolearn": row.arn, "username": row.username, "groups": row.groups}))
        .collect();
    let block = rows.iter().map(|row| row.yaml().replace("userarn", "rolearn")).collect();
    let written: String = if is_flow { json!(flow).to_string() } else { block };
    let cluster =
        Cluster::empty("prod", Mode::ApiAndConfigMap).aws_auth_key("x", "mapRoles", &written);
    let cluster =
        entries.iter().fold(cluster, |cluster, who| cluster.entry(Entry::viewer(&arns[*who])));

    let fleet = Fleet::new().create_principal(&arns[0], days_ago(900)).snapshot([&cluster]);
    let parts = plan(&fleet, &arns[0]).unwrap().parts;
    let text = parts.first().and_then(|part| patched(part).remove("mapRoles")).unwrap_or(written);
    let left: Vec<_> = AwsAuth::parse_key("mapRoles", &text)
        .unwrap()
        .roles
        .into_iter()
        .map(|row| (row.arn, row.groups))
        .collect();
    let others = rows.into_iter().filter(|row| !spellings_of_eve.contains(&&row.arn));
    assert_eq!(left, others.map(|row| (row.arn, row.groups)).collect::<Vec<_>>());
    let deletions: Vec<_> = parts
        .iter()
        .flat_map(|part| &part.commands)
        .filter(|line| line.contains("delete-access-entry"))
        .collect();
    assert_eq!(deletions.len(), usize::from(entries.contains(&0)));
    assert!(deletions.iter().all(|line| line.ends_with("role/Eve &&")));
    assert!(parts.iter().all(|part| part.is_revoked == Decision::Yes));
}

#[test]
fn a_power_user_leaves_the_group_and_a_permission_set_loses_the_policy() {
    let people = role(&format!("{SSO_PATH}/AWSReservedSSO_Power_0123456789abcdef"));
    let fleet = Fleet::new().assigning(&people, Some("devs"), &["jane"]);
    let snapshot = fleet.permitting(&people, Policies::power_user()).snapshot([&api("prod")]);
    let person = plan(&snapshot, "jane").unwrap();
    assert_eq!(
        (&*person.parts[0].steps[0], person.is_proved()),
        ("Remove jane from the group devs.", true)
    );
    let set = plan(&snapshot, &people).unwrap();
    assert!(set.parts[0].steps[0].contains("PowerUserAccess out of the permission set Power"));
    assert!(set.parts[0].commands.is_empty() && !set.is_proved());
}

#[test]
fn revoke_names_every_attachment_that_would_still_let_it_in() {
    let entries = Policies::default()
        .managed("arn:aws:iam::111111111111:policy/eks", &[permit("eks:*", "*")]);
    let policies = Policies::power_user()
        .in_group("eks", entries)
        .inline("reads", &[permit("sts:AssumeRole", &role("Other"))]);
    let snapshot =
        Fleet::new().permitting(&user("sam"), policies).snapshot([&api("prod"), &api("other")]);
    let sam = plan(&snapshot, "sam").unwrap();
    let [part] = &sam.parts[..] else { panic!("{sam:?}") };
    let commands = part.commands.join("\n");
    assert!(commands.contains("detach-user-policy --user-name sam --policy-arn arn:aws:iam::aws:policy/PowerUserAccess"), "{commands}");
    assert!(
        commands.contains("remove-user-from-group --user-name sam --group-name eks"),
        "{commands}"
    );
    assert_eq!((part.steps.len(), part.clusters.len(), sam.is_proved()), (2, 2, true));

    let fleet = Fleet::new()
        .trusting(&role("Admin"), &[allow(HUB)])
        .permitting(&role("Ci"), Policies::of(&[permit("sts:AssumeRole", "*")]));
    let steps: Vec<_> = plan(&fleet.snapshot([&api("prod")]), "Ci")
        .unwrap()
        .parts
        .into_iter()
        .flat_map(|it| it.steps)
        .collect();
    assert_eq!(steps, ["By hand: edit or delete the inline policy own of role/Ci."]);
}

#[test]
fn a_disabled_colleague_does_not_keep_an_admin_role_in_use() {
    let cluster = api("prod").entry(Entry::admin(&sso("Admin")));
    let is_warned = |members: &[&str], name| {
        let fleet = Fleet::new().assigning(&sso("Admin"), Some("ops"), members);
        only_part(&fleet.snapshot([&cluster]), name).warnings.concat().contains("Nobody else")
    };
    assert!(is_warned(&["jane", "disabled"], "jane"));
    assert!(!is_warned(&["jane", "omar"], "jane"));
    assert!(!is_warned(&["jane", "disabled"], "disabled"));

    let fleet = Fleet::new().assigning(&sso("Admin"), None, &["disabled"]).snapshot([&cluster]);
    assert!(only_part(&fleet, &role("Admin")).warnings.concat().contains("is the last admin"));
}

#[test]
fn no_command_ends_access_to_a_cluster_that_was_not_selected() {
    let clusters = ["dev", "prod"].map(|name| api(name).entry(Entry::viewer(&sso("View"))));
    let fleet = Fleet::new().assigning(&sso("View"), Some("staff"), &["jane"]);
    let fleet = fleet.permitting(&user("sam"), Policies::power_user());
    let mut narrowed = fleet.snapshot([&clusters[0]]);
    narrowed.only_clusters = vec!["dev".to_owned()];
    let whole = fleet.snapshot(&clusters);
    for name in ["jane", "sam"] {
        for (snapshot, words) in [(&whole, "cluster/prod"), (&narrowed, "the scan left out")] {
            let plan = plan_in(snapshot, &["dev"], name).unwrap();
            let [part] = &plan.parts[..] else { panic!("{plan:?}") };
            assert!(part.warnings[0].contains(words), "{part:?}");
            assert!(part.commands.is_empty() && !plan.is_proved(), "{part:?}");
        }
        assert!(plan_in(&whole, &["dev", "prod"], name).unwrap().is_proved(), "{name}");
    }
}

#[test]
fn only_a_gap_that_may_hide_a_step_leaves_the_plan_unproved() {
    let viewer = api("prod").entry(Entry::viewer(&role("Viewer")));
    let with_member_admin = viewer.clone().entry(Entry::admin(&role_in(MEMBER, "Ops")));
    for (cluster, account, source, is_proved) in [
        (&viewer, HUB, Source::Iam, false),
        (&viewer, HUB, Source::IdentityPolicies, false),
        (&viewer, MEMBER, Source::Iam, true),
        (&with_member_admin, MEMBER, Source::Iam, false),
        (&with_member_admin, MEMBER, Source::Account, false),
        (&with_member_admin, MEMBER, Source::IdentityPolicies, true),
    ] {
        let fleet = Fleet::new().unread_in(account, source).snapshot([cluster]);
        let plan = plan_in(&fleet, &["prod"], "Viewer").unwrap();
        assert_eq!(plan.is_proved(), is_proved, "{source} in {account}");
        assert!(is_proved || plan.gaps.iter().any(|gap| gap.source == source));
    }

    let cluster = viewer.entry(Entry::viewer(&sso("View"))).entry(Entry::admin(&sso("Admin")));
    let mut fleet = Fleet::new().assigning(&sso("View"), None, &["jane"]).snapshot([&cluster]);
    let Some(Reading::Read { value: directory, .. }) = &mut fleet.directory else { panic!() };
    directory.roles.insert(principal(&sso("Admin")).key(), Reading::Unread(denied()));
    assert!(!plan(&fleet, "jane").unwrap().is_proved());
    assert!(plan(&fleet, "Viewer").unwrap().is_proved());
}

#[test]
fn a_leaked_role_gets_a_separate_command_that_ends_its_sessions() {
    let cluster = api("prod").entry(Entry::viewer(&role("Ci"))).entry(Entry::viewer(&sso("View")));
    let fleet = Fleet::new().assigning(&sso("View"), None, &["jane"]).snapshot([&cluster]);
    let if_leaked = |name: &str| plan(&fleet, name).unwrap().if_leaked;
    let commands = if_leaked("Ci").unwrap().commands;
    assert!(commands[0].contains(HUB), "{commands:?}");
    let words = shlex::split(&commands[1]).unwrap();
    assert_eq!(words[2..4], ["put-role-policy", "--role-name=Ci"]);
    let policy: serde_json::Value = serde_json::from_str(&words[7]).unwrap();
    let before_now = json!({"aws:TokenIssueTime": "$(date -u +%Y-%m-%dT%H:%M:%SZ)"});
    assert_eq!(policy["Statement"][0]["Condition"], json!({"DateLessThan": before_now}));
    assert!(if_leaked(&sso("View")).unwrap().commands.is_empty());
    assert!(if_leaked("jane").is_none());
}
