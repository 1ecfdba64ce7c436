//! Reads node groups, Fargate profiles and capabilities. EKS maps their roles by itself.

use aws_sdk_eks::types;

use super::{Eks, PAGE_SIZE, describe_each_offered, principal};
use crate::aws::call::{ActionError, CallError, Rejection, required};
use crate::aws::collect::readings::timestamp;
use crate::model::{FargateProfile, NodeGroup, Principal, Unread};

impl Eks {
    pub(in crate::aws::collect) async fn node_groups(
        &self,
        cluster: &str,
    ) -> Result<Option<Vec<NodeGroup>>, Unread> {
        let list = self.client.list_nodegroups().cluster_name(cluster).max_results(PAGE_SIZE);
        let names = self.caller.list(
            "eks:ListNodegroups",
            |token| list.clone().set_next_token(token).send(),
            |page| Ok((required(page.nodegroups)?, page.next_token)),
        );
        describe_each_offered(names.await, |name| {
            let describe = self.client.describe_nodegroup().cluster_name(cluster);
            self.caller.call(
                "eks:DescribeNodegroup",
                move || describe.clone().nodegroup_name(&name).send(),
                |reply| node_group(&required(reply.nodegroup)?),
            )
        })
        .await
    }

    pub(in crate::aws::collect) async fn fargate_profiles(
        &self,
        cluster: &str,
        partition: &str,
    ) -> Result<Option<Vec<FargateProfile>>, Unread> {
        let list = self.client.list_fargate_profiles().cluster_name(cluster).max_results(PAGE_SIZE);
        let names = self.caller.list(
            "eks:ListFargateProfiles",
            |token| list.clone().set_next_token(token).send(),
            |page| Ok((required(page.fargate_profile_names)?, page.next_token)),
        );
        let names = match names.await {
            Err(error) if has_no_fargate(&error, partition) => return Ok(None),
            names => names,
        };
        describe_each_offered(names, |name| {
            let describe = self.client.describe_fargate_profile().cluster_name(cluster);
            self.caller.call(
                "eks:DescribeFargateProfile",
                move || describe.clone().fargate_profile_name(&name).send(),
                |reply| fargate_profile(&required(reply.fargate_profile)?),
            )
        })
        .await
    }

    pub(in crate::aws::collect) async fn capability_roles(
        &self,
        cluster: &str,
    ) -> Result<Option<Vec<Principal>>, Unread> {
        let list = self.client.list_capabilities().cluster_name(cluster).max_results(PAGE_SIZE);
        let names = self.caller.list(
            "eks:ListCapabilities",
            |token| list.clone().set_next_token(token).send(),
            |page| {
                let capabilities = required(page.capabilities)?.into_iter();
                let names = capabilities.map(|capability| capability.capability_name);
                Ok((required(names.collect())?, page.next_token))
            },
        );
        describe_each_offered(names.await, |name| {
            let describe = self.client.describe_capability().cluster_name(cluster);
            self.caller.call(
                "eks:DescribeCapability",
                move || describe.clone().capability_name(&name).send(),
                |reply| principal(required(reply.capability)?.role_arn()),
            )
        })
        .await
    }
}

/// Whether the error means that the Region has no Fargate. EKS answers `AccessDeniedException`
/// there (eksctl-io/eksctl#1825), but only a real denial names the caller or a policy.
fn has_no_fargate(error: &ActionError, partition: &str) -> bool {
    let names_a_cause = |message: &str| {
        ["not authorized to perform", "policy", "explicit deny", "arn:"]
            .iter()
            .any(|phrase| message.contains(phrase))
    };
    let is_regional = |answer: &Rejection| {
        partition == "aws-us-gov" || !(answer.message.is_empty() || names_a_cause(&answer.message))
    };
    error.code() == Some("AccessDeniedException")
        && error.error.rejection().is_some_and(is_regional)
}

fn node_group(group: &types::Nodegroup) -> Result<NodeGroup, CallError> {
    let issues = group.health().into_iter().flat_map(types::NodegroupHealth::issues);
    Ok(NodeGroup {
        name: required(group.nodegroup_name())?.to_owned(),
        role: principal(group.node_role())?,
        status: required(group.status())?.as_str().to_owned(),
        created_at: group.created_at.and_then(timestamp),
        ami_type: group.ami_type().map(|ami| ami.as_str().to_owned()),
        health_issues: issues.map(|issue| health_issue(issue.code(), issue.message())).collect(),
    })
}

fn fargate_profile(profile: &types::FargateProfile) -> Result<FargateProfile, CallError> {
    let issues = profile.health().into_iter().flat_map(types::FargateProfileHealth::issues);
    Ok(FargateProfile {
        name: required(profile.fargate_profile_name())?.to_owned(),
        role: principal(profile.pod_execution_role_arn())?,
        status: required(profile.status())?.as_str().to_owned(),
        created_at: profile.created_at.and_then(timestamp),
        health_issues: issues.map(|issue| health_issue(issue.code(), issue.message())).collect(),
    })
}

fn health_issue(code: Option<&impl AsRef<str>>, message: Option<&str>) -> String {
    format!("{}: {}", code.map_or("Unknown", AsRef::as_ref), message.unwrap_or_default())
}
