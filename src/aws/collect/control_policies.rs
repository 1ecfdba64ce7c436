//! Reads the organization's service control policies (SCPs), once for all the shards of a scan.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_organizations::Client;
use aws_sdk_organizations::types::{PolicySummary, PolicyType, PolicyTypeStatus, Root};
use futures::future::try_join;

use super::collector::Collector;
use super::session::{Api, Session};
use crate::access::iam::statements_that_matter;
use crate::aws::call::{ActionError, CallError, Page, required};
use crate::model::{AccountId, ControlPolicies, ControlPolicy, Snapshot, Unread};

/// Organizations describes two policies a second, so this is enough for 200 of them.
const TIME_LIMIT: Duration = Duration::from_mins(2);
/// Up to this many roots, units and accounts, asking about each takes fewer calls than listing the
/// targets of every policy.
const FEW_TARGETS: usize = 12;
const SCP: PolicyType = PolicyType::ServiceControlPolicy;

/// The IDs of the policies, by target.
type Attached = BTreeMap<String, Vec<String>>;

struct Reader {
    client: Client,
    session: Session,
}

impl Collector {
    /// Reads the SCPs that apply to the accounts of the plan.
    pub(super) async fn control_policies(
        &self,
        plan: &Snapshot,
        management_account: AccountId,
    ) -> Result<ControlPolicies, Unread> {
        let retry = self.sessions.retry_until(None).at_most(TIME_LIMIT);
        let session = self.sessions.enter(self.sessions.own_account, retry).await?;
        let reader = Reader { client: Client::new(&session.sdk), session };
        let members = plan.organization.as_ref().and_then(|it| it.value()).map(|it| &it.members);
        let accounts =
            plan.accounts.iter().filter(|(id, _)| members.is_some_and(|all| all.contains(id)));
        let targets =
            accounts.flat_map(|(id, it)| it.units.iter().cloned().chain([id.to_string()]));
        reader.read(management_account, &targets.collect()).await.map_err(explain)
    }
}

impl Reader {
    async fn read(
        &self,
        management_account: AccountId,
        targets: &BTreeSet<String>,
    ) -> Result<ControlPolicies, ActionError> {
        let are_enabled = self.are_enabled().await?;
        let (mut attached, mut policies) = (Attached::new(), BTreeMap::new());
        if are_enabled && targets.len() <= FEW_TARGETS {
            for target in targets {
                attached.insert(target.clone(), self.policies_of(target).await?);
            }
            for id in attached.values().flatten().collect::<BTreeSet<_>>() {
                policies.insert(id.clone(), self.describe(id).await?);
            }
        } else if are_enabled {
            for id in self.policies().await? {
                // The two calls have separate quotas.
                let (own, policy) = try_join(self.targets_of(&id), self.describe(&id)).await?;
                for target in own.into_iter().filter(|target| targets.contains(target)) {
                    attached.entry(target).or_default().push(id.clone());
                    policies.entry(id.clone()).or_insert_with(|| policy.clone());
                }
            }
        }
        for ids in attached.values_mut() {
            ids.sort_unstable();
        }
        Ok(ControlPolicies { management_account, are_enabled, attached, policies })
    }

    async fn are_enabled(&self) -> Result<bool, ActionError> {
        let caller = self.session.rate_limited(Api::OrganizationRoots, "");
        let roots = caller.list(
            "organizations:ListRoots",
            |token| self.client.list_roots().set_next_token(token).send(),
            |page| Ok((required(page.roots)?, page.next_token)),
        );
        let roots = roots.await?;
        let mut types = roots.iter().flat_map(Root::policy_types);
        Ok(types
            .any(|it| it.r#type == Some(SCP) && it.status != Some(PolicyTypeStatus::PendingEnable)))
    }

    async fn policies(&self) -> Result<Vec<String>, ActionError> {
        let caller = self.session.rate_limited(Api::PolicyLists, "");
        let ids = caller.list(
            "organizations:ListPolicies",
            |token| self.client.list_policies().filter(SCP).set_next_token(token).send(),
            |page| ids(page.policies, page.next_token),
        );
        ids.await
    }

    async fn policies_of(&self, target: &str) -> Result<Vec<String>, ActionError> {
        let request = self.client.list_policies_for_target().filter(SCP).target_id(target);
        let caller = self.session.rate_limited(Api::PolicyLists, "");
        let ids = caller.list(
            "organizations:ListPoliciesForTarget",
            |token| request.clone().set_next_token(token).send(),
            |page| ids(page.policies, page.next_token),
        );
        ids.await
    }

    async fn targets_of(&self, policy: &str) -> Result<Vec<String>, ActionError> {
        let request = self.client.list_targets_for_policy().policy_id(policy);
        let caller = self.session.rate_limited(Api::PolicyLists, "");
        let targets = caller.list(
            "organizations:ListTargetsForPolicy",
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let ids = required(page.targets)?.into_iter().map(|target| target.target_id);
                Ok((required(ids.collect())?, page.next_token))
            },
        );
        targets.await
    }

    async fn describe(&self, id: &str) -> Result<ControlPolicy, ActionError> {
        let caller = self.session.rate_limited(Api::PolicyDocuments, "");
        let policy = caller.call(
            "organizations:DescribePolicy",
            || self.client.describe_policy().policy_id(id).send(),
            |reply| {
                let policy = required(reply.policy)?;
                let name = required(policy.policy_summary.and_then(|summary| summary.name))?;
                Ok(ControlPolicy {
                    name,
                    document: statements_that_matter(&required(policy.content)?),
                })
            },
        );
        policy.await
    }
}

fn ids(
    policies: Option<Vec<PolicySummary>>,
    next: Option<String>,
) -> Result<Page<String>, CallError> {
    Ok((required(required(policies)?.into_iter().map(|policy| policy.id).collect())?, next))
}

fn explain(error: ActionError) -> Unread {
    error.explain_denial_with(
        "Allow the auditor to read the organization's policies, as template.yaml does. Until \
         then, what IAM allows is reported with medium confidence.",
    )
}
