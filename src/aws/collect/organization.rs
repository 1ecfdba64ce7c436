//! Decides which accounts a scan covers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_organizations::types::{self, AccountState, AccountStatus};
use futures::future::join;
use itertools::Itertools;
use jiff::Timestamp;

use super::collector::Collector;
use super::readings::reading;
use super::session::Api;
use crate::aws::call::{ActionError, CallError, out_of_time, required};
use crate::model::{
    Account, AccountId, Cause, ClusterArn, DEFAULT_ROLE_NAME, OptionalSource, Organization,
    Snapshot, Unread,
};

/// The organization's accounts. An active account has its entry for the plan, and any other has
/// `None`.
type Members = BTreeMap<AccountId, Option<Account>>;

/// The names are only labels, so a scan does not wait long for them.
const UNIT_NAMES_TIME_LIMIT: Duration = Duration::from_mins(1);

impl Collector {
    /// Returns a snapshot that lists the accounts in scope, with none of them read yet. It has
    /// the SCPs already, so that shards need not read them.
    pub(crate) async fn plan(&self) -> Snapshot {
        let mut plan = Snapshot::empty(Timestamp::now());
        plan.only_accounts.clone_from(&self.scope.accounts);
        plan.only_regions.clone_from(&self.scope.regions);
        plan.only_clusters.clone_from(&self.scope.clusters);
        let member_role = self.scope.role_name.rsplit('/').next();
        plan.auditor_names
            .extend(member_role.filter(|name| *name != DEFAULT_ROLE_NAME).map(str::to_owned));
        plan.scanned_by.clone_from(&self.sessions.own_principal);
        let mut members = Members::new();
        let mut management_account = None;
        if self.scope.org {
            let organization = self.members().await.map(|(listed, arn)| {
                members = listed;
                // An account's ARN ends in `MANAGEMENT_ACCOUNT:account/o-…/ACCOUNT`.
                let arn = arn.unwrap_or_default();
                management_account = arn.split(':').nth(4).and_then(|id| id.parse().ok());
                let id = arn.split('/').nth(1).map(str::to_owned);
                Organization { id, members: members.keys().copied().collect() }
            });
            plan.organization = Some(reading(plan.taken_at, organization));
        }
        let mut ids = self.scope.accounts.clone();
        if ids.is_empty() {
            ids.extend(pinned(&self.scope.clusters).iter().map(|arn| arn.account));
        }
        if ids.is_empty() {
            ids.extend(members.keys());
        }
        if ids.is_empty() {
            ids.push(self.sessions.own_account);
        }
        let non_member = Some(Account::unread(None, Vec::new(), out_of_time()));
        let planned = |id| Some((id, members.get(&id).unwrap_or(&non_member).clone()?));
        plan.accounts = ids.into_iter().filter_map(planned).collect();
        let reads_iam = !self.scope.skip.contains(&OptionalSource::Iam);
        let policies = async {
            Some(self.control_policies(&plan, management_account.filter(|_| reads_iam)?).await)
        };
        let (policies, names) = Box::pin(join(policies, self.unit_names(&plan))).await;
        plan.control_policies = policies.map(|policies| reading(plan.taken_at, policies));
        plan.unit_names = names.transpose().map(|names| reading(plan.taken_at, names));
        plan
    }

    /// Reads the names of the units above the plan's accounts, with one list for each parent.
    async fn unit_names(
        &self,
        plan: &Snapshot,
    ) -> Result<Option<BTreeMap<String, String>>, Unread> {
        let steps = plan.accounts.values().flat_map(|it| it.units.iter().tuple_windows());
        let (parents, units): (BTreeSet<_>, BTreeSet<_>) = steps.unzip();
        if parents.is_empty() {
            return Ok(None);
        }
        let retry = self.sessions.retry_until(None).at_most(UNIT_NAMES_TIME_LIMIT);
        let own = self.sessions.enter(self.sessions.own_account, retry).await?;
        let client = aws_sdk_organizations::Client::new(&own.sdk);
        let caller = own.rate_limited(Api::UnitLists, "");
        let mut names = BTreeMap::new();
        for parent in parents {
            let request = client.list_organizational_units_for_parent().parent_id(parent);
            let children = caller.list(
                "organizations:ListOrganizationalUnitsForParent",
                |token| request.clone().set_next_token(token).send(),
                |page| {
                    let all = required(page.organizational_units)?.into_iter();
                    let named: Option<_> = all.map(|unit| unit.id.zip(unit.name)).collect();
                    Ok((required(named)?, page.next_token))
                },
            );
            let children = children.await.map_err(|error| {
                error.explain_denial_with(
                    "Allow organizations:ListOrganizationalUnitsForParent, as template.yaml does. \
                     Until then, organizational units are shown by their IDs.",
                )
            })?;
            names.extend(children.into_iter().filter(|(id, _)| units.contains(id)));
        }
        Ok(Some(names))
    }

    /// Returns the organization's accounts, and the ARN of one.
    async fn members(&self) -> Result<(Members, Option<String>), Unread> {
        const ACTION: &str = "organizations:ListAccounts";
        let sessions = &self.sessions;
        let own = sessions.enter(sessions.own_account, sessions.retry_until(None)).await?;
        let client = aws_sdk_organizations::Client::new(&own.sdk);
        let members = own
            .rate_limited(Api::Organizations, "")
            .list(
                ACTION,
                |token| client.list_accounts().set_next_token(token).send(),
                |page| {
                    let members = required(page.accounts)?.into_iter().map(|account| {
                        let arn = account.arn.clone();
                        Ok((member(account)?, arn))
                    });
                    Ok((members.collect::<Result<_, CallError>>()?, page.next_token))
                },
            )
            .await
            .map_err(explain)?;
        // Every organization has at least its management account.
        if members.is_empty() {
            return Err(CallError::Malformed.explain(ACTION));
        }
        let arn = members.iter().find_map(|(_, arn)| arn.clone());
        Ok((members.into_iter().map(|(member, _)| member).collect(), arn))
    }
}

/// Returns the clusters that a scan is limited to, if all of them are given as ARNs. Otherwise they
/// could be anywhere, and the list is empty.
pub(super) fn pinned(only_clusters: &[String]) -> Vec<ClusterArn> {
    only_clusters.iter().map(|name| name.parse()).collect::<Result<_, _>>().unwrap_or_default()
}

fn member(account: types::Account) -> Result<(AccountId, Option<Account>), CallError> {
    let id = required(account.id().and_then(|id| id.parse().ok()))?;
    // AWS has retired `Status`, so it counts only where an endpoint does not send `State` yet. An
    // account in a state that this release does not know may still be in use, so it is scanned.
    let active = match account.state() {
        Some(state) => {
            *state == AccountState::Active || !AccountState::values().contains(&state.as_str())
        }
        None => *required(account.status())? == AccountStatus::Active,
    };
    // A path reads `o-…/r-…/ou-…/ACCOUNT/`.
    let steps = account.paths().iter().flat_map(|path| path.split('/'));
    let units = steps.filter(|step| step.starts_with("r-") || step.starts_with("ou-"));
    let units = units.map(str::to_owned).collect();
    Ok((id, active.then(|| Account::unread(account.name, units, out_of_time()))))
}

fn explain(error: ActionError) -> Unread {
    if error.code() == Some("AWSOrganizationsNotInUseException") {
        return Unread::new(
            Cause::Failed,
            "the auditor's account is not in an organization",
            "Leave out --org, and name any other accounts with --account.",
        );
    }
    if error.is_iam_denial() {
        return Unread::new(
            Cause::Denied,
            "organizations:ListAccounts was denied, so other accounts may have been missed",
            "Run in the management account or a delegated administrator, with \
             organizations:ListAccounts allowed. Or leave out --org and use --account.",
        );
    }
    error.into()
}
