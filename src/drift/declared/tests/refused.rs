//! Tests the declared entries and policies that EKS refuses.

use serde_json::json;

use super::{Audit, ack_entry, nodes_only};
use crate::drift::declared::Document;
use crate::testing::terraform::{Resource, plan, state};
use crate::testing::{Entry, HUB, MEMBER, role, role_in};

const NODE_NAME: &str = "system:node:{{EC2PrivateDNSName}}";
const VIEW: &str = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";
const IAM_POLICY: &str = "arn:aws:iam::aws:policy/AmazonEKSViewPolicy";

fn session() -> String {
    format!("arn:aws:sts::{HUB}:assumed-role/Dev/sam")
}

fn policy(arn: &str, scope: &str) -> String {
    format!("accessPolicies: [{{policyARN: '{arn}', accessScope: {{type: {scope}}}}}]")
}

#[test]
fn each_refusal_is_one_finding_that_gives_its_reason() {
    let dev = role("Dev");
    let linked = role("aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch");
    for (arn, fields, reason) in [
        (session(), String::new(), "cannot name a session"),
        ("Dev".to_owned(), String::new(), "Dev is not the ARN"),
        (dev.replace(":role/", ":instance-profile/"), String::new(), "is not the ARN"),
        (linked, policy(VIEW, "cluster"), "service-linked role"),
        (role_in(MEMBER, "Dev"), "type: EC2_LINUX".to_owned(), "the cluster's account"),
        (dev.clone(), "kubernetesGroups: ['system:masters']".to_owned(), "reserves the group"),
        (dev.clone(), format!("username: '{NODE_NAME}'"), "reserves the username"),
        (dev.clone(), "type: EC2_LINUX, kubernetesGroups: [a]".to_owned(), "have the groups a"),
        (dev.clone(), format!("type: EC2_LINUX, {}", policy(VIEW, "cluster")), "have a policy"),
        (dev.clone(), policy(VIEW, "namespace"), "needs a namespace"),
        (dev.clone(), policy(IAM_POLICY, "cluster"), "not an EKS access policy"),
    ] {
        let audit = Audit::of(&nodes_only(), &[ack_entry(&arn, &fields)]);
        assert_eq!((audit.found.len(), audit.gaps.len()), (1, 0), "{:?}", audit.summaries);
        let summary = &audit.summaries[0];
        assert!(summary.starts_with("EKS refuses") && summary.contains(reason), "{summary}");
        assert!(audit.fixes.starts_with("Correct AccessEntry"), "{}", audit.fixes);
    }
}

#[test]
fn the_access_that_a_refused_resource_was_meant_for_is_not_removed() {
    let cluster = nodes_only().entry(Entry::viewer(&role("Dev")));
    for text in [
        ack_entry(&session(), ""),
        ack_entry("Dev", ""),
        ack_entry(&role("Dev"), &policy(IAM_POLICY, "cluster")),
    ] {
        let audit = Audit::of(&cluster, &[text]);
        assert_eq!(audit.found.len(), 2, "{:?}", audit.summaries);
        assert!(!audit.offers_removal(), "{}", audit.fixes);
    }
    let other = nodes_only().entry(Entry::viewer(&role("Eve")));
    assert!(Audit::of(&other, &[ack_entry(&session(), "")]).offers_removal());
}

#[test]
fn a_token_for_a_script_to_replace_is_unknown_and_not_refused() {
    for text in [
        ack_entry("REPLACE_ME", ""),
        ack_entry("@role@", ""),
        ack_entry("arn:aws:iam::ACCOUNT_ID:role/Dev", ""),
        ack_entry(&role("Dev"), &policy("POLICY_ARN", "cluster")),
    ] {
        let audit = Audit::of(&nodes_only().entry(Entry::viewer(&role("Dev"))), &[text]);
        assert_eq!((audit.found.len(), audit.gaps.len()), (0, 1), "{:?}", audit.summaries);
    }
}

#[test]
fn the_names_that_eks_gave_to_a_node_entry_are_not_refused() {
    let exported = format!("type: EC2_LINUX, username: '{NODE_NAME}'");
    assert_eq!(Audit::of(&nodes_only(), &[ack_entry(&role("Nodes"), &exported)]).found, [""; 0]);

    let entry = Resource::entry("prod", &role("Gone"))
        .with("type", "EC2_LINUX")
        .with("kubernetes_groups", json!(["system:nodes"]));
    for (file, words) in [
        (state(std::slice::from_ref(&entry)), "missing from the cluster"),
        (plan(&[entry.kept()]), "missing from the cluster"),
        (plan(&[entry.created()]), "EKS refuses"),
    ] {
        let audit = Audit::of(&nodes_only(), &[file.to_string()]);
        assert!(audit.summaries[0].contains(words), "{:?}", audit.summaries);
    }
}

#[test]
fn an_error_names_its_resource() {
    let eksctl =
        |body: &str| format!("apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n{body}");
    let entry = json!({"principalArn": role("Dev"), "accessPolicies": [{}]});
    let template =
        json!({"Resources": {"Dev": {"Type": "AWS::EKS::AccessEntry", "Properties": entry}}});
    for (text, words) in [
        (eksctl(&format!("accessConfig: {{accessEntries: [{entry}]}}")), "in accessEntries[0], an"),
        (eksctl("iamIdentityMappings: [{arn: ops}]"), "in iamIdentityMappings[0], arn is not"),
        (template.to_string(), "in Dev, an access policy has no policyArn"),
        (ack_entry(&role("Dev"), "kubernetesGroups: a"), "in AccessEntry this, kubernetesGroups"),
    ] {
        let error = Document::parse("file", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
