//! Tests the readers of audit log lines and CloudTrail events.

use serde_json::{Value, json};

use super::cloudtrail::EventError;
use super::*;
use crate::model::{AccessPolicy, Mode, Principal};

const SESSION: &str = "arn:aws:sts::111122223333:assumed-role/ops/dana";

/// Returns `base` with the value at each JSON pointer replaced.
fn with(mut base: Value, changes: &[(&str, Value)]) -> Value {
    for (pointer, value) in changes {
        *base.pointer_mut(pointer).unwrap() = value.clone();
    }
    base
}

fn audit(changes: &[(&str, Value)]) -> Option<AwsAuthWrite> {
    let names = json!({"resource": "configmaps", "namespace": "kube-system", "name": "aws-auth"});
    let event = json!({
        "verb": "patch",
        "requestURI": "/api/v1/namespaces/kube-system/configmaps/aws-auth?fieldManager=dryRun=All",
        "user": {"username": "admin", "extra": {"arn": [SESSION]}},
        "impersonatedUser": null,
        "objectRef": names,
        "responseStatus": {"code": 200},
        "requestObject": null,
        "responseObject": {"kind": "ConfigMap", "metadata": names, "data": {"mapRoles": "[]"}},
        "stageTimestamp": "2026-03-01T10:00:00.5Z",
    });
    AwsAuthWrite::from_line(&with(event, changes).to_string())
}

#[test]
fn deleting_a_collection_deletes_aws_auth_unless_a_selector_leaves_it_out() {
    let result = |query: &str| {
        let write = audit(&[
            ("/verb", json!("deletecollection")),
            ("/objectRef/name", Value::Null),
            ("/requestURI", json!(format!("/api/v1/namespaces/kube-system/configmaps?{query}"))),
            ("/responseObject", Value::Null),
        ]);
        write.map(|write| write.result)
    };
    for (query, expected) in [
        ("", Some(WriteResult::Deleted)),
        ("fieldSelector=metadata.name%3Daws-auth", Some(WriteResult::Deleted)),
        ("fieldSelector=metadata.name%21%3Dcoredns", Some(WriteResult::Deleted)),
        ("fieldSelector=metadata.name%3D%3Dcoredns", None),
        ("fieldSelector=metadata.name%21%3Daws-auth", None),
        ("labelSelector=app%3Dold", Some(WriteResult::NotLogged)),
        ("dryRun=All", None),
    ] {
        assert_eq!(result(query), expected, "{query}");
    }
}

#[test]
fn an_audit_line_gives_the_session_the_time_and_the_data() {
    let write = Write::from(audit(&[]).unwrap());
    let data = Some([("mapRoles".to_owned(), "[]".to_owned())].into());
    assert_eq!(write.target, Target::AwsAuth { data, resource_version: None });
    assert_eq!(write.author().who, SESSION);
    assert_eq!(write.writer.principal, "arn:aws:iam::111122223333:role/ops".parse().ok());
    assert_eq!(write.author().at, "2026-03-01T10:00:00.5Z".parse().ok());

    let impersonated =
        [("/user/extra", json!({})), ("/impersonatedUser", json!({"username": "bot"}))];
    assert_eq!(audit(&impersonated).unwrap().writer.name, "admin, impersonating bot");
    let posing = [("/user", json!({"username": SESSION}))];
    assert_eq!(audit(&posing).unwrap().writer.principal, None, "a row can give any username");
}

#[test]
fn only_a_real_write_to_aws_auth_counts() {
    let dry_delete = [("/verb", json!("delete")), ("/requestObject", json!({"dryRun": ["All"]}))];
    assert_eq!(audit(&dry_delete), None);
    assert!(audit(&dry_delete[1..]).is_some(), "dryRun in the body of a patch is ignored");
    for change in [
        ("/verb", json!("get")),
        ("/objectRef/name", json!("coredns")),
        ("/objectRef/namespace", json!("default")),
        ("/objectRef/resource", json!("secrets")),
        ("/responseStatus/code", json!(403)),
        ("/responseStatus", json!(null)),
        ("/requestURI", json!("/x?fieldManager=a&dryRun=All")),
    ] {
        assert_eq!(audit(std::slice::from_ref(&change)), None, "{change:?}");
    }
}

#[test]
fn a_write_without_a_body_is_not_an_empty_map() {
    let after = |verb: &str, body: Value| {
        audit(&[("/verb", json!(verb)), ("/responseObject", body)]).unwrap().result
    };
    assert_eq!(after("create", json!(null)), WriteResult::NotLogged);
    assert_eq!(after("update", json!({})), WriteResult::NotLogged);
    assert_eq!(after("delete", json!({"kind": "Status"})), WriteResult::Deleted);
    let held = json!({"kind": "ConfigMap", "metadata": {"name": "aws-auth", "finalizers": ["x"]}});
    assert!(matches!(after("delete", held), WriteResult::Held(_)));
}

fn event(changes: &[(&str, Value)]) -> Value {
    let event = json!({
        "source": "aws.eks",
        "detail-type": "AWS API Call via CloudTrail",
        "account": "111122223333",
        "region": "eu-west-1",
        "detail": {
            "eventSource": "eks.amazonaws.com",
            "eventName": "AssociateAccessPolicy",
            "eventTime": "2026-03-01T10:00:00Z",
            "errorCode": null,
            "userIdentity": {"arn": SESSION},
            "requestParameters": {
                "name": "prod",
                "principalArn": "arn%3Aaws%3Aiam%3A%3A111122223333%3Arole%2Fci%2FDeploy",
                "accessConfig": null,
                "policyArn": "arn%3Aaws%3Aeks%3A%3Aaws%3Acluster-access-policy%2FAmazonEKSClusterAdminPolicy",
                "accessScope": {"type": "cluster", "namespaces": []},
            },
        },
    });
    with(event, changes)
}

#[test]
fn an_event_names_its_cluster_in_any_partition() {
    for (region, partition) in [
        ("eu-west-1", "aws"),
        ("cn-north-1", "aws-cn"),
        ("us-gov-west-1", "aws-us-gov"),
        ("us-isob-east-1", "aws-iso-b"),
    ] {
        let cluster = changed_cluster(&event(&[("/region", json!(region))])).unwrap().unwrap();
        let expected = format!("arn:{partition}:eks:{region}:111122223333:cluster/prod");
        assert_eq!(cluster.to_string(), expected);
    }
}

#[test]
fn failed_and_irrelevant_calls_change_nothing_but_broken_events_are_errors() {
    let read = |pointer, value| changed_cluster(&event(&[(pointer, value)]));
    assert_eq!(read("/detail/errorCode", json!("AccessDenied")), Ok(None));
    assert_eq!(read("/detail/eventName", json!("DescribeCluster")), Ok(None));
    assert_eq!(read("/source", json!("aws.ec2")), Ok(None));
    assert_eq!(read("/account", json!(null)), Err(EventError::Missing("account")));
    let traversal = read("/detail/requestParameters/name", json!("../x"));
    assert!(matches!(traversal, Err(EventError::NoCluster(_))));
}

#[test]
fn a_record_names_the_entry_or_the_mode_of_one_cluster() {
    let target = |changes: &[(&str, Value)], cluster| {
        let (name, write) = access_write(&event(changes)["detail"].to_string())?;
        (name == cluster).then_some(write.target)
    };
    let role: Principal = "arn:aws:iam::111122223333:role/ci/Deploy".parse().unwrap();
    assert_eq!(
        target(&[], "prod"),
        Some(Target::Entry(role, EntryCall::Associate(AccessPolicy::cluster_admin())))
    );
    assert_eq!(target(&[], "staging"), None);
    assert_eq!(target(&[("/detail/errorCode", json!("AccessDenied"))], "prod"), None);

    let update = [
        ("/detail/eventName", json!("UpdateClusterConfig")),
        ("/detail/requestParameters/accessConfig", json!({"authenticationMode": "API"})),
    ];
    assert_eq!(target(&update, "prod"), Some(Target::Mode(Mode::Api)));
    assert_eq!(target(&update[..1], "prod"), None);
}
