//! Writes a CloudFormation template of the new entries. Existing entries stay outside the stack.

use super::request::{chosen_groups, chosen_username};
use super::template::{self, TemplateEntry};
use crate::parse::aws_auth::quoted;
use crate::remediate::migrate::Plan;

const MAX_RESOURCES: usize = 500;
const PARAMETER: &str = "TemporaryAdminGroup";
const HOW_TO_APPLY: &str = "Deploy this in the cluster's account and Region. It holds the new \
    entries only, and deleting the stack deletes them.";

#[derive(Debug, thiserror::Error)]
pub(crate) enum TemplateError {
    #[error(
        "the plan has {0} new entries, and a CloudFormation stack holds {MAX_RESOURCES}; \
         use --emit terraform or --emit cli"
    )]
    TooMany(usize),
    #[error(
        "CloudFormation would take {0:?} for a dynamic reference, and has no way to escape one; \
         use --emit terraform or --emit cli"
    )]
    DynamicReference(String),
}

pub(crate) fn emit(plan: &Plan) -> Result<String, TemplateError> {
    if plan.new_entries.len() > MAX_RESOURCES {
        return Err(TemplateError::TooMany(plan.new_entries.len()));
    }
    // Only ARNs need this check. A username or group that contains `{{resolve:` never gets into a
    // plan, but a role's path may contain it.
    let mut arns = plan.new_entries.iter().map(|entry| entry.principal.to_string());
    if let Some(arn) = arns.find(|arn| arn.contains("{{resolve:")) {
        return Err(TemplateError::DynamicReference(arn));
    }
    let mut lines = vec![
        template::preface(plan, HOW_TO_APPLY, PARAMETER),
        "AWSTemplateFormatVersion: \"2010-09-09\"".to_owned(),
        format!("Description: Access entries that replace aws-auth in {}", plan.cluster.name),
    ];
    if let Some(description) = template::switch_description(plan) {
        lines.push(format!(
            "Parameters:\n  {PARAMETER}:\n    Type: String\n    Default: \"true\"\n    \
             AllowedValues: [\"true\", \"false\"]\n    Description: {}\n\
             Conditions:\n  Has{PARAMETER}: !Equals [!Ref {PARAMETER}, \"true\"]",
            quoted(&description)
        ));
    }
    lines.push("Resources:".to_owned());
    let new = template::entries(plan).filter(|item| !item.exists);
    lines.extend(new.flat_map(|item| resource(plan, &item)));
    if plan.new_entries.is_empty() {
        lines.push("  # No entry is missing, but a template needs one resource.".to_owned());
        lines.push("  Nothing:\n    Type: AWS::CloudFormation::WaitConditionHandle".to_owned());
    }
    Ok(lines.join("\n") + "\n")
}

fn resource(plan: &Plan, item: &TemplateEntry<'_>) -> Vec<String> {
    let TemplateEntry { entry, name, .. } = item;
    let mut properties = vec![
        format!("ClusterName: {}", quoted(&plan.cluster.name)),
        format!("PrincipalArn: {}", quoted(&entry.principal.to_string())),
        format!("Type: {}", entry.entry_type),
    ];
    properties.extend(chosen_username(entry).map(|name| format!("Username: {}", quoted(name))));
    let temporary = plan
        .temporary_group_of(entry)
        .map(|group| format!("!If [Has{PARAMETER}, {}, !Ref AWS::NoValue]", quoted(group)));
    let groups: Vec<_> =
        chosen_groups(entry).iter().map(|group| quoted(group)).chain(temporary).collect();
    if !groups.is_empty() {
        properties.push("KubernetesGroups:".to_owned());
        properties.extend(groups.iter().map(|group| format!("  - {group}")));
    }
    // A new entry has either the cluster admin policy or no policy.
    if let Some(policy) = entry.policies.first() {
        properties.extend([
            "AccessPolicies:".to_owned(),
            format!("  - PolicyArn: {}", policy.arn(&plan.cluster.partition)),
            "    AccessScope: { Type: cluster }".to_owned(),
        ]);
    }
    let id = name.replace('_', "");
    let head = format!("  Entry{id}:\n    Type: AWS::EKS::AccessEntry\n    Properties:");
    [head].into_iter().chain(properties.iter().map(|line| format!("      {line}"))).collect()
}
