//! Tests the rule `undeclared-access`.

use super::*;

rule_tests!("undeclared-access", requires: [AwsAuth, Declared]);

fn example() -> Case {
    config_map("prod").row(Row::admin(&role("Eve"))).case().declared(&[rows_state()])
}

fn near_miss(cluster: Cluster) -> Cluster {
    // The auditor's own row needs no declaration.
    let auditor = Row::new(&role("Eve"), "eve", &["eks-access-auditor"]);
    cluster.without_row(&role("Eve")).row(auditor)
}

#[test]
fn rows_and_accounts_that_no_source_has_are_undeclared() {
    let cluster = config_map("prod")
        .row(Row::admin(&user("eve")))
        .row(Row::new(&role("Dev"), "dev", &["developers"]))
        .row(Row::node(&role("Karpenter")))
        .row(Row::new(&role("EksAccessAuditor"), "auditor", &["eks-access-auditor"]))
        .aws_auth_key("kubectl-edit", "mapAccounts", "['444455556666']");
    let expected = ["- medium", "Dev medium", "Karpenter high", "eve high"];
    assert_eq!(
        found(&scan(cluster, &[rows_state()])),
        expected.map(|rest| format!("undeclared-access {rest}"))
    );
}

#[test]
fn entries_and_policies_that_no_source_has_are_undeclared() {
    let cluster = api("prod")
        .entry(Entry::admin(&role("Eve")))
        .entry(Entry::admin(&role("Admin")).policy("AmazonEKSEditPolicy", &["dev"]))
        .auto_mode(&role("Auto"))
        .entry(Entry::typed(&role("Auto"), "EC2").policy("AmazonEKSAutoNodePolicy", &[]))
        .capability(&role("Argo"))
        .entry(Entry::standard(&role("Argo")).policy("AmazonEKSArgoCDPolicy", &["argocd"]));
    let outcome = scan(cluster, &[state(&admin_entry())]);
    assert_eq!(found(&outcome), ["undeclared-access Admin medium", "undeclared-access Eve high"]);
}

#[test]
fn a_source_covers_only_the_side_that_it_manages() {
    let cluster = dual("prod").row(Row::admin(&role("Admin"))).row(Row::admin(&role("Ops")));
    let mode = Resource::cluster(&cluster.arn(), Mode::ApiAndConfigMap);
    assert_quiet(&scan(cluster.clone(), &[state(&admin_entry())]));
    assert_quiet(&scan(cluster.clone(), &[state(&[mode])]));
    assert_eq!(found(&scan(cluster, &[rows_state()])), ["undeclared-access Ops high"]);
}

#[test]
fn the_creators_entry_is_left_out_unless_the_code_turns_it_off() {
    let later = |entry: Entry| entry.created(time("2026-06-01T00:00:00Z"));
    let base = api("prod").entry(later(Entry::admin(&role("Admin"))));
    let cluster = base.clone().entry(Entry::admin(&role("Creator")));
    let declared = |flag: bool| {
        let config = json!([{
            "authentication_mode": "API",
            "bootstrap_cluster_creator_admin_permissions": flag,
        }]);
        let resource = Resource::cluster(&base.arn(), Mode::Api).with("access_config", config);
        [state(&[admin_entry(), vec![resource]].concat())]
    };
    assert_quiet(&scan(cluster.clone(), &declared(true)));
    assert_quiet(&scan(cluster.clone(), &[state(&admin_entry())]));
    assert_eq!(found(&scan(cluster, &declared(false))), ["undeclared-access Creator high"]);
    let intruded =
        base.clone().entry(Entry::admin(&role("Eve")).created(time("2026-05-01T00:00:00Z")));
    assert_eq!(found(&scan(intruded, &declared(true))), ["undeclared-access Eve high"]);
}

#[test]
fn no_command_deletes_an_entry_that_nodes_need_or_that_hides_a_row() {
    let cluster = dual("prod")
        .entry(Entry::typed(&role("Karpenter"), "EC2_LINUX"))
        .row(Row::new(&role("Dev"), "dev", &["a"]))
        .entry(Entry::standard(&role("Dev")).username("dev").groups(&["a"]));
    let outcome = cluster.case().declared(&[state(&admin_entry())]).run();
    let fixes: Vec<_> =
        outcome.findings_of(RULE).iter().map(|finding| finding["fix"].as_str().unwrap()).collect();
    assert!(
        fixes.len() == 2
            && fixes.iter().all(|fix| fix.contains("Deleting it would") && !fix.contains('\n')),
        "{fixes:?}"
    );
}

#[test]
fn the_commands_together_leave_an_admin() {
    let cluster = api("prod").entry(Entry::admin(&role("Eve")));
    let deletes = |declared: &[Resource]| {
        let outcome = cluster.clone().case().declared(&[state(declared)]).run();
        outcome
            .findings_of(RULE)
            .iter()
            .filter(|finding| finding["fix"].to_string().contains("delete-access-entry"))
            .count()
    };
    assert_eq!(deletes(&[Resource::entry("prod", &role("Other"))]), 0);
    assert_eq!(deletes(&admin_entry()), 1);
}

#[test]
fn no_command_disassociates_the_policy_of_the_last_admin() {
    let outcome = scan(api("prod"), &[state(&admin_entry()[..1])]);
    assert!(!outcome.finding(RULE)["fix"].to_string().contains("aws eks"), "{outcome}");
}
