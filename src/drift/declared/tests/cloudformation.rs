//! Tests which values a CloudFormation template decides, and which it leaves to the deployment.

use serde_json::{Value, json};

use super::formats::{prod, source, with_eve};
use super::{assert_refused, check, found};
use crate::drift::declared::{Document, Sources, bind};
use crate::model::Mode;
use crate::testing::terraform::manifest;
use crate::testing::{Cluster, MEMBER, Row, config_map, dual, role};

fn changed(from: &str, to: &str) -> String {
    let text = source("cloudformation.yaml");
    assert!(text.contains(from), "{from}");
    text.replace(from, to)
}

#[test]
fn whatever_the_deployment_decides_is_unknown() {
    let principal = "!GetAtt AdminRole.Arn";
    for (from, to, field) in [
        (principal, "!Ref Password", "principalArn"),
        (principal, "!ImportValue admin", "principalArn"),
        (principal, "{Fn::ImportValue: !Sub '${AWS::StackName}-admin'}", "principalArn"),
        (principal, "!GetAtt Network.Outputs.Admin", "principalArn"),
        (principal, "!Select [9, [a]]", "principalArn"),
        ("{RoleName: Admin}", "{Path: /}", "principalArn"),
        ("{RoleName: Admin}", "{RoleName: !Sub 'Admin-${AWS::Region}'}", "principalArn"),
        ("{RoleName: Admin}", "{RoleName: Admin, Path: !Ref Password}", "principalArn"),
        ("{RoleName: Admin}", "{RoleName: !Ref AdminRole}", "principalArn"),
        ("[developers]", "['{{resolve:secretsmanager:hunter2}}']", "kubernetesGroups"),
        ("[developers]", "!Ref Password", "kubernetesGroups"),
        ("[developers]", "[!If [Unset, a, b]]", "kubernetesGroups"),
        ("!FindInMap [Teams, web,", "!FindInMap [Teams, !Ref 'AWS::AccountId',", "accessPolicies"),
        ("Condition: Always", "Condition: Unset", "Condition"),
    ] {
        let text = changed(from, to);
        assert_refused(check(&with_eve(), None, &text), &format!("{field} is a placeholder"));
        let extract = json!(Document::parse("file", text.as_bytes()).unwrap());
        assert!(!extract.to_string().contains("hunter2"), "{to}");
    }
}

#[test]
fn a_condition_is_settled_if_its_unknown_part_cannot_matter() {
    let unknown = "!Equals [!Ref 'AWS::Partition', aws]";
    for (never, is_settled) in [
        (format!("!And [{unknown}, !Equals [1, '2']]"), true),
        (format!("!Not [!Or [{unknown}, !Equals [true, 'true']]]"), true),
        (format!("!Or [{unknown}, !Equals [a, b]]"), false),
    ] {
        let (findings, gaps) = check(&with_eve(), None, &changed("!Equals [a, b]", &never));
        assert_eq!((findings.len() == 1, gaps.is_empty()), (is_settled, is_settled), "{never}");
    }
}

#[test]
fn the_long_and_short_forms_agree() {
    for form in [
        "{'Fn::GetAtt': [AdminRole, Arn]}",
        "!GetAtt [AdminRole, Arn]",
        "!Sub '${AdminRole.Arn}'",
        "!Sub ['arn:aws:iam::${AWS::AccountId}:role/${Name}', {Name: !Ref AdminRole}]",
        "!Select ['1', [a, !GetAtt AdminRole.Arn]]",
    ] {
        assert_eq!(found(&[prod()], None, &changed("!GetAtt AdminRole.Arn", form)), [""; 0]);
    }
}

#[test]
fn the_stacks_account_and_partition_are_those_of_the_cluster() {
    let cluster = Cluster::healthy_in(MEMBER, "us-gov-west-1", "prod", Mode::ApiAndConfigMap);
    let document = Document::parse("file", source("cloudformation.yaml").as_bytes()).unwrap();
    let sources = Sources { documents: vec![(None, document)], ..Sources::default() };
    let bound = bind(&sources, &cluster.snapshot().outline(), []);
    let entries = bound.by_cluster[&cluster.arn()].entries.values().flatten();
    assert_eq!(
        entries.map(|(entry, _)| entry.principal.to_string()).collect::<Vec<_>>(),
        ["Admin", "Dev"].map(|name| format!("arn:aws-us-gov:iam::{MEMBER}:role/{name}"))
    );
}

#[test]
fn the_user_names_the_one_cluster_that_a_parameter_stands_for() {
    let fleet = [with_eve()[0].clone(), dual("staging")];
    let one = changed("Name: prod", "Name: !Ref Name");
    assert_refused(check(&fleet, None, &one), "does not say which cluster");
    assert_eq!(found(&fleet, Some("prod"), &one), ["prod: undeclared-access Eve high"]);

    let two = one.replace("ClusterName: !Ref Name", "ClusterName: !Ref OtherName");
    let (findings, gaps) = check(&fleet, Some("prod"), &two);
    assert!(findings.is_empty() && gaps[0].cause.contains("the cluster's name"), "{gaps:?}");
}

#[test]
fn a_cluster_with_no_name_and_no_mode_declares_nothing() {
    let text = "Resources: {Eks: {Type: 'AWS::EKS::Cluster', Properties: {Version: '1.33'}}}";
    assert!(Document::parse("file", text.as_bytes()).unwrap().is_empty());
}

#[test]
fn macros_loops_and_custom_resources_are_gaps() {
    for (added, format) in [
        ("Transform: [AWS::Serverless-2016-10-31, Count]", "a CloudFormation macro"),
        ("  Fn::Transform: {Name: AWS::Include}", "a CloudFormation macro"),
        (
            "  Fn::ForEach::Teams: [T, [a], {'E${T}': {Type: 'AWS::EKS::AccessEntry'}}]",
            "CloudFormation",
        ),
        ("  Auth: {Type: 'Custom::Auth', Properties: {mapRoles: []}}", "a CloudFormation custom"),
    ] {
        let text = source("cloudformation.yaml") + added;
        assert_refused(check(&with_eve(), None, &text), &format!("declares access with {format}"));
    }
}

/// Builds a CDK template whose aws-auth has one row for the admin and one for a role of the stack.
fn cdk(node_role: &Value) -> String {
    let rows = json!([
        {"rolearn": role("Admin"), "username": "admin", "groups": ["system:masters"]},
        {"rolearn": "HERE", "username": "system:node:{{EC2PrivateDNSName}}", "groups": ["system:bootstrappers", "system:nodes"]},
    ]);
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    let map = json!([{"kind": "ConfigMap", "metadata": metadata, "data": {"mapRoles": rows.to_string()}}]);
    let map = map.to_string();
    let (before, after) = map.split_once("HERE").unwrap();
    let manifest = json!({"Fn::Join": ["", [before, {"Fn::GetAtt": ["Nodes", "Arn"]}, after]]});
    json!({"Resources": {
        "Nodes": {"Type": "AWS::IAM::Role", "Properties": node_role},
        "Auth": {"Type": "Custom::AWSCDK-EKS-KubernetesResource", "Properties": {"ClusterName": "prod", "Manifest": manifest}},
    }})
    .to_string()
}

#[test]
fn cdk_erases_the_rows_that_it_lacks_unless_a_generated_role_may_be_theirs() {
    let admin =
        |groups| dual("prod").row(Row::new(&role("Admin"), "admin", groups)).mode(Mode::ConfigMap);
    let named = cdk(&json!({"RoleName": "Nodes"}));
    assert_eq!(found(&[admin(&["system:masters"])], None, &named), super::REVERT);

    let generated = cdk(&json!({}));
    let (findings, gaps) = check(&[admin(&["viewers"])], None, &generated);
    assert_eq!(findings, ["prod: declared-access-drift Admin medium", super::REVERT[0]]);
    assert!(gaps.len() == 1 && gaps[0].cause.contains("mapRoles is"), "{gaps:?}");
}

#[test]
fn a_row_is_not_erased_if_an_unknown_row_may_be_the_same() {
    let known = Row::admin(&role("Admin")).yaml() + &Row::node(&role("Nodes")).yaml();
    let fargate = Row::fargate("${ROLE}").yaml();
    for (unknown, is_erased) in [
        (Row::node("${ROLE}").yaml(), true),
        (Row::new("${ROLE}", "${ROLE}", &["system:masters"]).yaml(), true),
        (fargate.clone(), false),
        (fargate.replace("system:node:{{SessionName}}", "${NAME}"), false),
        (Row::new("${ROLE}", "a", &["${GROUPS}"]).yaml(), false),
        (Row::node("${ROLE}").yaml() + "- ${ROWS}\n", false),
    ] {
        let text = manifest(&format!("{known}{unknown}")).to_string();
        let (findings, gaps) = check(&[config_map("prod")], None, &text);
        assert_eq!(findings, super::REVERT[..usize::from(is_erased)], "{unknown}");
        assert_eq!(gaps.len(), 1);
    }
}

#[test]
fn references_that_double_at_each_step_end_as_unknown() {
    let roles = (0..60).map(|n| {
        let next = format!("${{R{}}}", n + 1).repeat(2);
        format!("  R{n}: {{Type: 'AWS::IAM::Role', Properties: {{RoleName: !Sub '{next}'}}}}\n")
    });
    let text = changed("!GetAtt AdminRole.Arn", "!GetAtt R0.Arn") + &roles.collect::<String>();
    let (findings, gaps) = check(&with_eve(), None, &text);
    assert!(findings.is_empty() && !gaps.is_empty());
}
