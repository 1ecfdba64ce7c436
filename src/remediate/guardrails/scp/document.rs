//! Writes the SCP's statements.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::access::iam::EMR_SERVICE;
use crate::model::Mode;

/// Organizations refuses a longer SCP. White space counts, except in the console.
pub(super) const MAX_CHARACTERS: usize = 10_240;

/// What AWS Backup does to let itself read a cluster.
const BACKUP_ACTIONS: [&str; 3] =
    ["eks:CreateAccessEntry", "eks:AssociateAccessPolicy", "eks:DisassociateAccessPolicy"];
const OTHER_ACCESS_ACTIONS: [&str; 4] = [
    "eks:UpdateAccessEntry",
    "eks:DeleteAccessEntry",
    "eks:AssociateIdentityProviderConfig",
    "eks:DisassociateIdentityProviderConfig",
];
/// These create, take over or disable a role.
const ROLE_ACTIONS: [&str; 9] = [
    "iam:CreateRole",
    "iam:DeleteRole",
    "iam:UpdateAssumeRolePolicy",
    "iam:AttachRolePolicy",
    "iam:DetachRolePolicy",
    "iam:PutRolePolicy",
    "iam:DeleteRolePolicy",
    "iam:PutRolePermissionsBoundary",
    "iam:DeleteRolePermissionsBoundary",
];
/// `UpdateUser` renames a user, and IAM checks it against both names.
const USER_ACTIONS: [&str; 14] = [
    "iam:CreateUser",
    "iam:DeleteUser",
    "iam:UpdateUser",
    "iam:CreateAccessKey",
    "iam:CreateLoginProfile",
    "iam:UpdateLoginProfile",
    "iam:EnableMFADevice",
    "iam:DeactivateMFADevice",
    "iam:AttachUserPolicy",
    "iam:DetachUserPolicy",
    "iam:PutUserPolicy",
    "iam:DeleteUserPolicy",
    "iam:PutUserPermissionsBoundary",
    "iam:DeleteUserPermissionsBoundary",
];

/// Returns the SCP, indented if there is room. If it cannot fit, the error is its length.
pub(super) fn write(exempt: &[&str], backup: &[&str], partition: &str) -> Result<String, usize> {
    let statements = statements(exempt, backup, partition);
    let policy = json!({"Version": "2012-10-17", "Statement": statements});
    let fits = |text: &String| text.len() <= MAX_CHARACTERS;
    let compact = format!("{policy}\n");
    let length = compact.len();
    [format!("{policy:#}\n"), compact].into_iter().find(fits).ok_or(length)
}

fn statements(exempt: &[&str], backup: &[&str], partition: &str) -> Vec<Value> {
    // An entry's ARN does not start with its cluster's, so `cluster/*` would miss most actions.
    let deny = |sid: &str, actions: &[&str], condition: Value| {
        json!({
            "Sid": sid,
            "Effect": "Deny",
            "Action": actions,
            "Resource": "*",
            "Condition": condition,
        })
    };
    let callers = |arns: &[&str]| json!({"aws:PrincipalArn": arns});
    let protected = [exempt, backup].concat();
    let has_users = exempt.iter().any(|arn| arn.contains(":user/"));
    let edits = ROLE_ACTIONS.iter().chain(USER_ACTIONS.iter().filter(|_| has_users));
    let mut names = deny(
        "ProtectExemptPrincipals",
        &edits.copied().collect_vec(),
        json!({"ArnNotLike": callers(exempt)}),
    );
    names["Resource"] = json!(protected);
    let modes = [Mode::Api, Mode::ApiAndConfigMap];
    let mut all = vec![
        deny(
            "DenyAccessChanges",
            &[&BACKUP_ACTIONS[..], &OTHER_ACCESS_ACTIONS].concat(),
            // An exemption for every service would let anyone through by way of CloudFormation.
            json!({
                "ArnNotLike": callers(&protected),
                "StringNotEquals": {"aws:CalledViaLast": EMR_SERVICE},
            }),
        ),
        deny(
            "DenyModeChanges",
            &["eks:UpdateClusterConfig"],
            json!({"ArnNotLike": callers(exempt), "Null": {"eks:authenticationMode": "false"}}),
        ),
        // A negated condition also holds if the request has no mode, and the API's default is
        // CONFIG_MAP.
        deny(
            "DenyConfigMapClusters",
            &["eks:CreateCluster"],
            json!({"StringNotEquals": {"eks:authenticationMode": modes}}),
        ),
        names,
    ];
    if !backup.is_empty() {
        let policy = format!(
            "arn:{partition}:eks::aws:cluster-access-policy/AWSBackupFullAccessPolicyForBackup"
        );
        all.extend([
            deny("LimitBackupActions", &OTHER_ACCESS_ACTIONS, json!({"ArnLike": callers(backup)})),
            deny(
                "LimitBackupPolicies",
                &BACKUP_ACTIONS[1..],
                json!({"ArnLike": callers(backup), "StringNotEquals": {"eks:policyArn": policy}}),
            ),
        ]);
    }
    all
}
