//! Tests the rule `policy-violation`.

use super::*;

rule_tests!("policy-violation", requires: [AccessEntries]);

const EDIT: &str = "AmazonEKSEditPolicy";
const ADMINS: &str = "{id: admins, access: admin, only: ['arn:aws:iam::*:role/Admin']}";
const LISTED: &str = "{id: listed, access: any, only: ['arn:aws:iam::*:role/Admin']}";
const NO_USERS: &str = "{id: no-users, access: any, never: ['arn:*:iam::*:user/*']}";
const SECRETS: &str = "{id: secrets, access: {can: get secrets, namespace: payments}, \
    only: ['arn:aws:iam::*:role/Admin']}";

fn example() -> Case {
    api("prod").entry(Entry::admin(&role("Ops"))).case().under(ADMINS)
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_entry(&role("Ops")).entry(Entry::viewer(&role("Ops")))
}

#[test]
fn admin_includes_those_who_can_become_admin() {
    let ops = role("Ops");
    let editor = |namespace| Entry::standard(&ops).policy(EDIT, &[namespace]);
    let bound = cluster_role_binding("ops", "cluster-admin", Subject::Group("ops"));
    check([
        (api("bound").entry(Entry::standard(&ops).groups(&["ops"])).rbac(bound).case())
            .under(ADMINS)
            .has(RULE, "high")
            .says("role/Ops is cluster admin, which policy admins does not allow")
            .shows("ClusterRoleBinding ops"),
        (api("route").entry(editor("kube-system")).case().under(ADMINS))
            .has(RULE, "high")
            .says("can become admin")
            .shows("step 1")
            .and("can-become-admin", "medium"),
        api("editor").entry(editor("shop")).case().under(ADMINS).stays_quiet(),
    ]);
}

#[test]
fn a_request_counts_if_it_is_allowed_or_its_result_can_be_had_another_way() {
    let with = |name, policy, namespace| {
        api(name)
            .entry(Entry::standard(&role("Ops")).policy(policy, &[namespace]))
            .case()
            .under(SECRETS)
    };
    check([
        with("there", EDIT, "payments").has(RULE, "high").says("can get secrets in payments"),
        with("elsewhere", EDIT, "shop").stays_quiet(),
        with("no-secrets", "AmazonEKSViewPolicy", "payments").stays_quiet(),
        with("route", EDIT, "kube-system").has(RULE, "high").and("can-become-admin", "medium"),
    ]);
}

#[test]
fn a_standard_grant_is_exempt_and_an_addition_to_it_is_not() {
    let nodes = role("Nodes");
    let own = role("OwnNodes");
    let elevated = Row::new(
        &own,
        "system:node:{{EC2PrivateDNSName}}",
        &["system:nodes", "system:bootstrappers", "ops"],
    );
    let bound = cluster_role_binding("nodes", "cluster-admin", Subject::Group("system:nodes"));
    for policy in [ADMINS, LISTED, SECRETS] {
        check([
            dual("healthy").row(Row::node(&own)).case().under(policy).stays_quiet(),
            api("healthy")
                .entry(Entry::typed(&own, "EC2_LINUX"))
                .case()
                .under(policy)
                .stays_quiet(),
        ]);
        let outcome = api("bound").rbac(bound.clone()).case().under(policy).run();
        assert!(
            outcome.findings_of(RULE).iter().any(|finding| finding["principal"] == nodes),
            "{outcome}"
        );
    }
    let outcome = dual("elevated").row(elevated).case().under(LISTED).run();
    assert_eq!(outcome.finding(RULE)["principal"], own);
    // A standard grant is exempt from `only`, but not from `never`.
    let banned = "{id: banned, access: any, never: ['arn:aws:iam::*:role/Nodes']}";
    check([api("banned").case().under(banned).has(RULE, "high").about(&nodes)]);
}

#[test]
fn a_mapped_account_is_everyone_in_it() {
    let mapped = dual("prod").aws_auth_key("eksctl", "mapAccounts", &format!("- \"{MEMBER}\"\n"));
    let only = |rest| {
        format!(
            "{{id: p, access: any, only: ['arn:aws:iam::*:role/Admin', \
             'arn:aws:iam::{MEMBER}:{rest}']}}"
        )
    };
    let elsewhere = format!("{{id: p, access: any, never: ['arn:aws:iam::{HUB}:user/*']}}");
    for (policy, violations) in
        [(NO_USERS, 1), (&only("role/*"), 1), (&only("*"), 0), (&elsewhere, 0)]
    {
        let outcome = mapped.clone().case().under(policy).run();
        assert_eq!(outcome.findings_of(RULE).len(), violations, "{policy}\n{outcome}");
    }
}

#[test]
fn a_mapping_that_lets_nobody_in_violates_nothing() {
    let sam = user("sam");
    let ops = role("Ops");
    let deleted = Fleet::new().delete_principal(&sam);
    for case in [
        api("inert").row(Row::admin(&sam)).case().under(NO_USERS),
        dual("deleted").row(Row::admin(&sam)).case().in_fleet(&deleted).under(NO_USERS),
        dual("overridden").row(Row::admin(&ops)).entry(Entry::viewer(&ops)).case().under(ADMINS),
    ] {
        let outcome = case.run();
        assert!(outcome.findings_of(RULE).is_empty(), "{outcome}");
    }
}

#[test]
fn a_mode_is_low_before_its_date_and_a_later_mode_complies() {
    let by = |day: &str| format!("{{id: api, mode: API, by: {day}, severity: critical}}");
    let day = |offset| days_ago(offset).strftime("%F").to_string();
    let at_least_dual = "{id: entries, mode: API_AND_CONFIG_MAP}";
    check([
        dual("early").case().under(&by(&day(-1))).has(RULE, "low"),
        dual("due").case().under(&by(&day(0))).has(RULE, "critical").fix("migrate"),
        api("done").case().under(&by(&day(1))).stays_quiet().without(RULE),
        config_map("old")
            .case()
            .under(at_least_dual)
            .has(RULE, "high")
            .fix("update-cluster-config"),
        api("past").case().under(at_least_dual).stays_quiet(),
    ]);
}

#[test]
fn the_id_depends_on_policy_cluster_and_principal_alone() {
    let id = |cluster: Cluster, policy: &str| {
        cluster.case().under(policy).run().finding(RULE)["id"].clone()
    };
    let admin = |name, who| api(name).entry(Entry::admin(&role(who)));
    let first = id(admin("prod", "Ops"), ADMINS);
    let reworded = "{id: admins, access: any, never: ['arn:aws:iam::*:role/ops'], severity: low}";
    assert_eq!(first, id(dual("prod").row(Row::admin(&role("OPS"))), reworded));
    for other in [
        id(admin("dev", "Ops"), ADMINS),
        id(admin("prod", "Ci"), ADMINS),
        id(admin("prod", "Ops"), LISTED),
    ] {
        assert_ne!(first, other);
    }
}
