//! Which clusters' Pod Identity associations a scan reads, and what it keeps of them.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::scan;
use crate::support::trust::{allow, pods};
use crate::support::{Cluster, Entry, Fake, Fault, HUB, MEMBER, Mode, REGION, When, role, role_in};

const LIST: &str = "ListPodIdentityAssociations";

/// Every cluster has an association, and each account's role `Pod` trusts Pod Identity. No cluster
/// maps that role.
fn fleet() -> Fake {
    let fake = Fake::start();
    for (account, region, name) in
        [(HUB, REGION, "prod"), (MEMBER, REGION, "ci"), (MEMBER, "eu-west-1", "tools")]
    {
        fake.add(Cluster::healthy_in(account, region, name, Mode::Api).pod_identity(json!({})));
        fake.world().trust(&role_in(account, "Pod"), &[pods()]);
    }
    fake
}

/// Replaces `prod` with a cluster that maps the role and has no association.
fn prod_mapping(role: &str) -> Cluster {
    Cluster::healthy("prod", Mode::Api).entry(Entry::viewer(role))
}

/// The clusters about whose associations EKS was asked, since this was last called.
fn asked(fake: &Fake) -> Vec<String> {
    let calls = fake.take_calls().into_iter().filter(|call| call.operation.contains("PodIdentity"));
    Vec::from_iter(calls.filter_map(|call| call.cluster).collect::<BTreeSet<_>>())
}

#[test]
fn nothing_is_asked_while_no_role_of_pods_leads_to_a_cluster() {
    let fake = fleet();
    let scan = scan(&fake, "--org").exits(0).complete();
    assert_eq!(asked(&fake), [""; 0]);
    assert!(scan.clusters().iter().all(|cluster| cluster.get("pod_identities").is_none()));
}

#[test]
fn the_clusters_of_the_roles_account_are_asked_and_not_the_cluster_that_maps_it() {
    let fake = fleet();
    fake.add(prod_mapping(&role_in(MEMBER, "Pod")));
    let scan = scan(&fake, "--org").exits(0).complete();
    assert_eq!(asked(&fake), ["ci", "tools"]);
    assert_eq!(scan.cluster("tools")["pod_identities"]["value"][0]["role"], role_in(MEMBER, "Pod"));
    assert_eq!(scan.cluster("prod")["pod_identities"], Value::Null);
}

#[test]
fn a_role_of_pods_that_can_assume_a_mapped_role_is_a_reason_to_ask() {
    let fake = fleet();
    fake.add(prod_mapping(&role("Deploy")));
    fake.world().trust(&role("Deploy"), &[allow(&role_in(MEMBER, "Pod"))]);
    fake.world().let_assume(&role_in(MEMBER, "Pod"));
    scan(&fake, "--org").exits(0).complete();
    assert_eq!(asked(&fake), ["ci", "tools"]);

    fake.cli("who --org").run().exits(0);
    assert_eq!(asked(&fake), ["ci", "tools"]);
}

#[test]
fn every_page_is_read_without_the_deleted_association_or_the_external_id() {
    let fake = fleet();
    let target = role_in(MEMBER, "Target");
    let cluster = prod_mapping(&role("Pod"))
        .pod_identity(json!({"namespace": "shop", "serviceAccount": "cart"}))
        .pod_identity(json!({"associationId": "a-gone"}))
        .pod_identity(
            json!({"targetRoleArn": target, "disableSessionTags": true, "externalId": "s3cret"}),
        );
    fake.add(cluster.vanishing("a-gone"));
    (fake.world().paging.size, fake.world().paging.empty_pages) = (Some(1), true);

    let scan = scan(&fake, "--eks-burst 200").exits(0).complete();
    let expected = json!([
        {
            "namespace": "shop", "service_account": "cart", "role": role("Pod"),
            "target_role": null, "has_session_tags": true,
        },
        {
            "namespace": "default", "service_account": "app", "role": role("Pod"),
            "target_role": target, "has_session_tags": false,
        },
    ]);
    assert_eq!(scan.cluster("prod")["pod_identities"]["value"], expected);
    assert!(!fake.read("snapshot.json").contains("s3cret"));
}

#[test]
fn a_local_cluster_has_nothing_that_eks_does_not_offer_for_it() {
    let fake = fleet();
    fake.add(prod_mapping(&role("Pod")));
    let refusal = r#"{"__type": "ClientException",
        "message": "This operation is not supported for local EKS clusters"}"#;
    let lists = [
        (LIST, "pod_identities"),
        ("ListIdentityProviderConfigs", "oidc_providers"),
        ("ListNodegroups", "node_groups"),
        ("ListFargateProfiles", "fargate_profiles"),
    ];
    for (operation, _) in lists {
        fake.inject(When::operation(operation), Fault::Reply(400, refusal));
    }
    let local = scan(&fake, "").exits(0).complete();
    for (_, reading) in lists {
        assert_eq!(local.cluster("prod")[reading]["state"], "absent", "{reading}");
    }

    fake.heal();
    fake.inject(When::operation(LIST), Fault::Error(400, "InvalidRequestException"));
    scan(&fake, "").exits(0).has_gap("pod-identities", "failed", &["InvalidRequestException"]);
}

#[test]
fn a_listing_that_hangs_ends_at_the_deadline() {
    let fake = fleet();
    fake.add(prod_mapping(&role("Pod")));
    fake.inject(When::operation(LIST), Fault::Hang);
    let invocation = fake.lambda(&[]).invoke_within(Duration::from_secs(15), &json!({}));
    let answer = invocation.response();
    assert_eq!([&answer["clusters_read"], &answer["gaps"]], [1, 1]);
}

#[test]
fn doctor_tries_one_cluster_of_each_account_that_a_scan_would_not_ask() {
    let fake = fleet();
    let doctor = || fake.cli("doctor --org").run().exits(0);
    doctor().never_mentions("fix:");
    assert_eq!(asked(&fake), ["prod", "tools"]);

    fake.add(prod_mapping(&role_in(MEMBER, "Pod")));
    fake.inject(When::operation(LIST), Fault::Denied);
    fake.inject(When::operation("ListIdentityProviderConfigs"), Fault::Denied);
    doctor()
        .prints("warn  Pod Identity: IAM does not allow eks:ListPodIdentityAssociations")
        .prints("warn  OIDC providers: IAM does not allow eks:ListIdentityProviderConfigs");
    assert_eq!(asked(&fake), ["ci", "prod", "tools"]);
}
