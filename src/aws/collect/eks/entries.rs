//! Reads access entries and their policies. EKS has no batch read, so each entry costs up to two
//! calls.

use aws_sdk_eks::types::{self, AccessScopeType, AssociatedAccessPolicy};

use super::{Eks, PAGE_SIZE, describe_each, principal};
use crate::aws::call::{ActionError, CallError, required};
use crate::aws::collect::readings::timestamp;
use crate::model::{AccessEntry, AccessPolicy, PolicyScope, Unread};

impl Eks {
    pub(in crate::aws::collect) async fn entries(
        &self,
        cluster: &str,
    ) -> Result<Vec<AccessEntry>, Unread> {
        let list = self.client.list_access_entries().cluster_name(cluster).max_results(PAGE_SIZE);
        let arns = self.caller.list(
            "eks:ListAccessEntries",
            |token| list.clone().set_next_token(token).send(),
            |page| Ok((required(page.access_entries)?, page.next_token)),
        );
        describe_each(arns.await, |arn| self.entry(cluster, arn)).await
    }

    async fn entry(&self, cluster: &str, arn: String) -> Result<AccessEntry, ActionError> {
        let described = self.caller.call(
            "eks:DescribeAccessEntry",
            || self.client.describe_access_entry().cluster_name(cluster).principal_arn(&arn).send(),
            |reply| without_policies(required(reply.access_entry)?),
        );
        let entry = described.await?;
        if !entry.entry_type.takes_policies() {
            return Ok(entry);
        }
        let policies = self.caller.list(
            "eks:ListAssociatedAccessPolicies",
            |token| {
                let list = self.client.list_associated_access_policies().cluster_name(cluster);
                list.principal_arn(&arn).max_results(PAGE_SIZE).set_next_token(token).send()
            },
            |page| {
                let policies = required(page.associated_access_policies)?.into_iter().map(policy);
                Ok((policies.collect::<Result<_, _>>()?, page.next_token))
            },
        );
        let mut policies = policies.await?;
        policies.sort();
        policies.shrink_to_fit();
        Ok(AccessEntry { policies, ..entry })
    }
}

fn without_policies(entry: types::AccessEntry) -> Result<AccessEntry, CallError> {
    Ok(AccessEntry {
        principal: principal(entry.principal_arn())?,
        entry_type: required(entry.r#type)?.into(),
        username: required(entry.username)?,
        groups: required(entry.kubernetes_groups)?,
        policies: Vec::new(),
        created_at: entry.created_at.and_then(timestamp),
    })
}

fn policy(associated: AssociatedAccessPolicy) -> Result<AccessPolicy, CallError> {
    let scope = required(associated.access_scope)?;
    let scope = match required(scope.r#type)? {
        AccessScopeType::Cluster => PolicyScope::Cluster,
        AccessScopeType::Namespace => {
            PolicyScope::Namespaces(required(scope.namespaces)?.into_iter().collect())
        }
        other => {
            return Err(CallError::Unusable(format!("has the unknown scope {:?}", other.as_str())));
        }
    };
    Ok(AccessPolicy::from_arn(&required(associated.policy_arn)?, scope))
}
