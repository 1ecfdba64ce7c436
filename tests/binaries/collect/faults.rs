//! Paging, passing faults, and replies that only look like answers.

use std::time::Duration;

use serde_json::json;

use super::{scan, scan_without_retries};
use crate::support::policies::Policies;
use crate::support::trust::pods;
use crate::support::{Cluster, Fake, Fault, HUB, MEMBER, Mode, REGION, When, role, user};

const DETAILS: &str = "GetAccountAuthorizationDetails";

/// Each operation, and the source that is unread without it.
const SOURCES: [(&str, &str); 29] = [
    ("ListAccounts", "organization"),
    ("AssumeRole", "account"),
    ("ListRegions", "regions"),
    ("ListRoots", "control-policies"),
    ("ListPoliciesForTarget", "control-policies"),
    ("DescribePolicy", "control-policies"),
    (DETAILS, "identity-policies"),
    ("GetPolicy", "identity-policies"),
    ("GetPolicyVersion", "identity-policies"),
    ("ListClusters", "region"),
    ("DescribeCluster", "cluster"),
    ("ListAccessEntries", "access-entries"),
    ("DescribeAccessEntry", "access-entries"),
    ("ListAssociatedAccessPolicies", "access-entries"),
    ("ListNodegroups", "node-groups"),
    ("DescribeNodegroup", "node-groups"),
    ("ListFargateProfiles", "fargate-profiles"),
    ("DescribeFargateProfile", "fargate-profiles"),
    ("ListCapabilities", "capabilities"),
    ("DescribeCapability", "capabilities"),
    ("ListIdentityProviderConfigs", "oidc-providers"),
    ("DescribeIdentityProviderConfig", "oidc-providers"),
    ("ListPodIdentityAssociations", "pod-identities"),
    ("DescribePodIdentityAssociation", "pod-identities"),
    ("get configmaps", "aws-auth"),
    ("list roles", "rbac"),
    ("list rolebindings", "rbac"),
    ("list clusterroles", "rbac"),
    ("list clusterrolebindings", "rbac"),
];

/// Only a gap that hides who has access changes the exit code. Without the list of Regions the scan
/// tries them all, and the fake refuses those that are not enabled.
fn code_without(source: &str) -> i32 {
    match source {
        "control-policies" | "identity-policies" | "node-groups" | "fargate-profiles"
        | "capabilities" | "rbac" | "oidc-providers" | "pod-identities" => 0,
        _ => 3,
    }
}

fn fleet() -> Fake {
    let fake = Fake::start();
    let prod = Cluster::healthy("prod", Mode::Dual).capability(&role("Ack"));
    fake.add(prod.oidc_provider(json!({})).pod_identity(json!({"roleArn": role("Admin")})));
    fake.world().trust(&role("Admin"), &[pods()]);
    fake.add(Cluster::healthy_in(MEMBER, REGION, "old", Mode::ConfigMap));
    fake.add(Cluster::healthy_in(MEMBER, "eu-west-1", "new", Mode::Api));
    fake.world()
        .permit(&user("dana"), Policies::default().in_group("ops", Policies::administrator()));
    fake
}

#[test]
fn small_and_empty_pages_change_nothing() {
    let fake = fleet();
    let plain = scan(&fake, "--org").exits(0).complete();
    fake.world().paging.size = Some(1);
    fake.world().paging.empty_pages = true;
    assert_eq!(scan(&fake, "--org --eks-burst 200").exits(0).facts(), plain.facts());
}

#[test]
fn one_failure_in_ten_calls_changes_nothing() {
    let fake = fleet();
    let plain = scan(&fake, "--org").exits(0).complete();
    for fault in [Fault::Throttled, Fault::ServerError, Fault::CutShort, Fault::Garbage] {
        fake.heal();
        fake.inject(When::any().every(10), fault.clone());
        for (operation, _) in SOURCES {
            fake.inject(When::operation(operation).times(1), fault.clone());
        }
        assert_eq!(scan(&fake, "--org").exits(0).facts(), plain.facts());
    }
}

#[test]
fn a_damaged_not_found_is_asked_for_again() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api).vanishing("workers"));
    for operation in ["get configmaps", "DescribeNodegroup"] {
        fake.inject(When::operation(operation).times(1), Fault::Reply(404, "noise"));
    }
    assert_eq!(scan(&fake, "").exits(0).complete().cluster("prod")["aws_auth"]["state"], "absent");
}

fn every_source_is_unread_after(fault: &Fault) {
    let fake = fleet();
    for (operation, source) in SOURCES {
        fake.heal();
        fake.inject(When::operation(operation).account(HUB).times(1), fault.clone());
        scan_without_retries(&fake, "--org").exits(code_without(source)).has_gap(
            source,
            "failed",
            &[],
        );
    }
}

#[test]
fn an_empty_object_is_not_an_empty_answer() {
    every_source_is_unread_after(&Fault::Reply(200, "{}"));
}

#[test]
fn an_empty_body_is_not_an_empty_answer() {
    every_source_is_unread_after(&Fault::Reply(200, ""));
}

#[test]
fn a_404_from_a_proxy_does_not_mean_absent() {
    every_source_is_unread_after(&Fault::Reply(404, r#"{"message": "Not Found"}"#));
}

#[test]
fn a_damaged_list_of_roles_or_users_is_unread() {
    let fake = fleet();
    for (operation, body) in [
        ("ListRoles", ""),
        ("ListRoles", "<ListRolesResponse><ListRolesResult/></ListRolesResponse>"),
        ("ListUsers", "{}"),
        ("ListUsers", "<ListUsersResponse><ListUsersResult><Users>"),
    ] {
        fake.heal();
        fake.inject(When::operation(DETAILS).account(HUB), Fault::Denied);
        fake.inject(When::operation(operation).account(HUB), Fault::Reply(200, body));
        scan_without_retries(&fake, "--org").exits(0).has_gap("iam", "failed", &["malformed"]);
    }
}

#[test]
fn replies_with_the_right_outline_and_nothing_in_it_are_unread() {
    let fake = fleet();
    for (operation, body) in [
        ("ListAccounts", r#"{"Accounts": []}"#),
        ("AssumeRole", "<AssumeRoleResponse><AssumeRoleResult><Credentials/>"),
        ("ListRegions", r#"{"Regions": []}"#),
        ("DescribePolicy", r#"{"Policy": {}}"#),
        (
            DETAILS,
            "<GetAccountAuthorizationDetailsResponse></GetAccountAuthorizationDetailsResponse>",
        ),
        (
            "GetPolicy",
            "<GetPolicyResponse><GetPolicyResult><Policy/></GetPolicyResult></GetPolicyResponse>",
        ),
        ("ListClusters", r#"{"clusters": ["../x"]}"#),
        ("DescribeCluster", r#"{"cluster": {}}"#),
        ("DescribeAccessEntry", r#"{"accessEntry": {}}"#),
        ("ListAssociatedAccessPolicies", r#"{"associatedAccessPolicies": [{"policyArn": "x"}]}"#),
        ("DescribeNodegroup", r#"{"nodegroup": {}}"#),
        ("ListIdentityProviderConfigs", r#"{"identityProviderConfigs": [{}]}"#),
        ("DescribeIdentityProviderConfig", r#"{"identityProviderConfig": {"oidc": {}}}"#),
        ("ListPodIdentityAssociations", r#"{"associations": [{}]}"#),
        ("DescribePodIdentityAssociation", r#"{"association": {}}"#),
        ("get configmaps", r#"{"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": 1}"#),
        ("list roles", r#"{"kind": "Status", "metadata": {}, "items": []}"#),
    ] {
        fake.heal();
        fake.inject(When::operation(operation).account(HUB).times(1), Fault::Reply(200, body));
        let (_, source) = SOURCES.iter().find(|(name, _)| *name == operation).unwrap();
        scan_without_retries(&fake, "--org").exits(code_without(source)).has_gap(
            source,
            "failed",
            &["malformed"],
        );
    }
}

#[test]
fn a_page_token_that_repeats_ends_the_listing_as_a_gap() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api));
    let entries = r#"{"accessEntries": [], "nextToken": "again"}"#;
    let roles = r#"{"kind": "RoleList", "metadata": {"continue": "again"}, "items": []}"#;
    fake.inject(When::operation("ListAccessEntries"), Fault::Reply(200, entries));
    fake.inject(When::operation("list roles"), Fault::Reply(200, roles));
    let scan = scan(&fake, "").exits(3);
    scan.has_gap("access-entries", "failed", &[]);
    scan.has_gap("rbac", "failed", &[]);
}

#[test]
fn an_oversized_kubernetes_reply_is_refused_and_one_at_the_limit_is_read() {
    const OBJECT: &str = r#"{"kind": "ConfigMap", "metadata": {"name": "aws-auth"}}"#;
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual));
    let too_large = (OBJECT.to_owned() + &" ".repeat((16 << 20) + 1 - OBJECT.len())).leak();
    let largest = Fault::Reply(200, &too_large[..16 << 20]);
    fake.inject(When::operation("get configmaps").nth(1), largest);
    fake.inject(When::operation("get configmaps").nth(2), Fault::Reply(200, too_large));
    scan(&fake, "").exits(0).complete();
    scan(&fake, "").exits(3).has_gap("aws-auth", "failed", &["16 MiB"]);
}

#[test]
fn a_hanging_aws_call_is_given_up_on() {
    let fake = fleet();
    fake.inject(When::operation("ListNodegroups").cluster("prod"), Fault::Hang);
    let scan = scan_without_retries(&fake, "").exits(0);
    scan.has_gap("node-groups", "unreachable", &["eks:ListNodegroups"]);
    assert_eq!(scan.cluster("prod")["entries"]["state"], "read");
}

#[test]
fn at_the_deadline_what_was_read_is_kept_and_the_rest_is_out_of_time() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::ConfigMap).private());
    fake.inject(When::operation("ListNodegroups"), Fault::Hang);
    let topic = fake.topic("alerts");
    let lambda = fake.lambda(&[("AUDITOR_TOPIC_ARN", &topic)]);
    let invocation = lambda.invoke_within(Duration::from_secs(15), &json!({}));
    invocation.response();
    assert!(
        invocation.output.to_string().contains("reached its deadline"),
        "{}",
        invocation.output
    );
    assert!(format!("{:?}", fake.take_published(&topic)).contains("config-map-only"));
}
