//! Reads the groups and users that are assigned to Identity Center's roles.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_identitystore::types::UserStatus;
use aws_sdk_ssoadmin::types::PrincipalType;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;

use super::collector::Collector;
use super::readings::reading;
use super::session::{Api, Session};
use crate::access::IdentityPattern;
use crate::aws::call::{ActionError, Caller, RetryPolicy, required};
use crate::model::{
    AccountId, Assignment, Cause, Directory, Group, Instance, Person, PersonStatus, Principal,
    Reading, Unread,
};

const PAGE_SIZE: i32 = 100;
const CALLS_AT_ONCE: usize = 8;
/// The time allowed for reading assignments, which takes a call for each role. The roles that are
/// left over wait for the next scan.
const ROLES_BUDGET: Duration = Duration::from_mins(2);

struct IdentityCenter {
    admin: aws_sdk_ssoadmin::Client,
    store: aws_sdk_identitystore::Client,
    /// All sso-admin actions share one quota, and so one caller.
    admin_caller: Caller,
    store_caller: Caller,
}

impl Collector {
    /// Reads the assignments of `roles`, the groups and users in them, and the groups that
    /// `patterns` name. If time runs out, the remaining roles are left out.
    pub(crate) async fn read_directory(
        &self,
        account: AccountId,
        roles: &[Principal],
        patterns: &[&IdentityPattern],
        deadline: Option<Instant>,
    ) -> Result<Directory, Unread> {
        let retry = self.sessions.retry_until(deadline);
        let session = self.sessions.enter(account, retry).await?;
        let home = session.sdk.region().map(AsRef::as_ref);
        let region =
            roles.iter().find_map(Principal::identity_center_region).or(home).unwrap_or_default();
        let center = IdentityCenter::new(&session, region);
        let (instance, permission_sets) = center.instance(account, region).await?;
        let mut directory = Directory::new(instance);
        center
            .read_assignments(&mut directory, roles, &permission_sets, retry.at_most(ROLES_BUDGET))
            .await?;
        center.read_groups(&mut directory, patterns).await.map_err(explain)?;
        center.read_users(&mut directory).await.map_err(explain)?;
        Ok(directory)
    }
}

fn explain(error: ActionError) -> Unread {
    error.explain_denial_with(
        "Set IdentityCenterAccountId in the templates, or read_identity_center in the Terraform \
         module, for the account that administers Identity Center. A delegated administrator may \
         be refused the assignments of the management account.",
    )
}

impl IdentityCenter {
    fn new(session: &Session, region: &str) -> Self {
        let sdk = session.sdk_in(region);
        Self {
            admin: aws_sdk_ssoadmin::Client::new(&sdk),
            store: aws_sdk_identitystore::Client::new(&sdk),
            admin_caller: session.rate_limited(Api::IdentityCenter, region),
            store_caller: session.rate_limited(Api::IdentityStore, region),
        }
    }

    /// Finds the instance that has permission sets, and returns it with their ARNs by name. The
    /// account may also have an account instance, which has no permission sets.
    async fn instance(
        &self,
        account: AccountId,
        region: &str,
    ) -> Result<(Instance, BTreeMap<String, String>), Unread> {
        let instances = self.admin_caller.list(
            "sso:ListInstances",
            |token| self.admin.list_instances().max_results(PAGE_SIZE).set_next_token(token).send(),
            |page| {
                let ids = required(page.instances)?
                    .into_iter()
                    .filter_map(|instance| instance.instance_arn.zip(instance.identity_store_id));
                Ok((ids.collect(), page.next_token))
            },
        );
        let mut failure = None;
        for (arn, identity_store) in instances.await.map_err(explain)? {
            match self.permission_sets(&arn).await {
                Ok(sets) if sets.is_empty() => {}
                Ok(sets) => {
                    return Ok((
                        Instance { account, region: region.to_owned(), arn, identity_store },
                        sets,
                    ));
                }
                Err(error) => failure = Some(explain(error)),
            }
        }
        Err(failure.unwrap_or_else(|| {
            Unread::new(
                Cause::Failed,
                format!(
                    "account {account} administers no Identity Center instance with permission \
                     sets in {region}"
                ),
                "Set the Identity Center account to the management account or to the delegated \
                 administrator.",
            )
        }))
    }

    async fn permission_sets(
        &self,
        instance: &str,
    ) -> Result<BTreeMap<String, String>, ActionError> {
        let request =
            self.admin.list_permission_sets().instance_arn(instance).max_results(PAGE_SIZE);
        let arns = self.admin_caller.list(
            "sso:ListPermissionSets",
            |token| request.clone().set_next_token(token).send(),
            |page| Ok((required(page.permission_sets)?, page.next_token)),
        );
        let describe = async |arn: String| {
            let name = self.admin_caller.call(
                "sso:DescribePermissionSet",
                || {
                    self.admin
                        .describe_permission_set()
                        .instance_arn(instance)
                        .permission_set_arn(&arn)
                        .send()
                },
                |reply| required(reply.permission_set.and_then(|set| set.name)),
            );
            match name.await {
                Err(error) if error.is_not_found() => Ok(None),
                name => Ok(Some((name?, arn.clone()))),
            }
        };
        let named: Vec<_> =
            stream::iter(arns.await?).map(describe).buffered(CALLS_AT_ONCE).try_collect().await?;
        Ok(named.into_iter().flatten().collect())
    }

    /// Adds each role's assignment to the directory. Fails only if a read failed and no role has an
    /// assignment to show.
    async fn read_assignments(
        &self,
        directory: &mut Directory,
        roles: &[Principal],
        permission_sets: &BTreeMap<String, String>,
        budget: RetryPolicy,
    ) -> Result<(), Unread> {
        let instance = &directory.instance.arn;
        let read = async |role: &Principal| {
            let at = Timestamp::now();
            let reading = match role.permission_set().and_then(|name| permission_sets.get(name)) {
                _ if budget.is_expired() => return None,
                Some(set) => {
                    reading(at, self.assignment(instance, set, role.account).await.map_err(explain))
                }
                None => Reading::Absent { at },
            };
            Some((role.key(), reading))
        };
        let all: Vec<_> = stream::iter(roles).map(read).buffered(CALLS_AT_ONCE).collect().await;
        directory.roles.extend(all.into_iter().flatten());
        let mut readings = directory.roles.values();
        let failure = readings.clone().find_map(|reading| reading.live().err());
        failure
            .filter(|_| readings.all(|reading| reading.value().is_none()))
            .map_or(Ok(()), |why| Err(why.clone()))
    }

    async fn assignment(
        &self,
        instance: &str,
        set: &str,
        account: AccountId,
    ) -> Result<Assignment, ActionError> {
        let request =
            self.admin.list_account_assignments().instance_arn(instance).permission_set_arn(set);
        let request = request.account_id(account.to_string()).max_results(PAGE_SIZE);
        let assigned = self.admin_caller.list(
            "sso:ListAccountAssignments",
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let assigned = required(page.account_assignments)?.into_iter().map(|row| match row
                    .principal_type
                {
                    Some(PrincipalType::Group) => Ok((true, required(row.principal_id)?)),
                    Some(PrincipalType::User) => Ok((false, required(row.principal_id)?)),
                    _ => required(None),
                });
                Ok((assigned.collect::<Result<_, _>>()?, page.next_token))
            },
        );
        let mut assignment =
            Assignment { permission_set_arn: set.to_owned(), ..Assignment::default() };
        for (is_group, id) in assigned.await? {
            if is_group { &mut assignment.groups } else { &mut assignment.users }.insert(id);
        }
        Ok(assignment)
    }

    async fn read_groups(
        &self,
        directory: &mut Directory,
        patterns: &[&IdentityPattern],
    ) -> Result<(), ActionError> {
        let store = &directory.instance.identity_store;
        let assignments = directory.roles.values().filter_map(Reading::value);
        let wanted: BTreeSet<_> = assignments.flat_map(|assignment| &assignment.groups).collect();
        let request = self.store.list_groups().identity_store_id(store).max_results(PAGE_SIZE);
        let groups = self.store_caller.list(
            "identitystore:ListGroups",
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let named = page.groups.into_iter().map(|group| {
                    (group.display_name.unwrap_or_else(|| group.group_id.clone()), group.group_id)
                });
                let is_wanted = |(name, id): &(String, String)| {
                    wanted.contains(id) || patterns.iter().any(|it| it.names_group(name))
                };
                Ok((named.filter(is_wanted).collect(), page.next_token))
            },
        );
        let with_members = async |(name, id): (String, String)| {
            let request =
                self.store.list_group_memberships().identity_store_id(store).group_id(&id);
            let members = self.store_caller.list(
                "identitystore:ListGroupMemberships",
                |token| request.clone().max_results(PAGE_SIZE).set_next_token(token).send(),
                |page| {
                    let members = page
                        .group_memberships
                        .iter()
                        .map(|membership| membership.member_id()?.as_user_id().ok().cloned());
                    Ok((members.map(required).collect::<Result<_, _>>()?, page.next_token))
                },
            );
            match members.await {
                Err(error) if error.is_not_found() => Ok(None),
                members => {
                    Ok(Some((id.clone(), Group { name, members: members?.into_iter().collect() })))
                }
            }
        };
        let read = stream::iter(groups.await?).map(with_members).buffered(CALLS_AT_ONCE);
        let groups: Vec<_> = read.try_collect().await?;
        directory.groups.extend(groups.into_iter().flatten());
        directory.group_patterns.extend(patterns.iter().map(ToString::to_string));
        Ok(())
    }

    /// Lists all users and keeps the assigned ones. A page holds a hundred users, so listing takes
    /// fewer calls than describing each one. The reply also has addresses and phone numbers, which
    /// are dropped here.
    async fn read_users(&self, directory: &mut Directory) -> Result<(), ActionError> {
        let assignments = directory.roles.values().filter_map(Reading::value);
        let assigned = assignments.clone().flat_map(|assignment| &assignment.users);
        let groups = assignments.flat_map(|assignment| directory.groups_of(assignment));
        let members = groups.flat_map(|(_, group)| &group.members);
        let wanted: BTreeSet<_> = assigned.chain(members).collect();
        let request = self.store.list_users().identity_store_id(&directory.instance.identity_store);
        let users = self.store_caller.list(
            "identitystore:ListUsers",
            |token| request.clone().max_results(PAGE_SIZE).set_next_token(token).send(),
            |page| {
                let users = page.users.into_iter().filter(|user| wanted.contains(&user.user_id));
                let users = users.map(|user| {
                    let status = match user.user_status {
                        Some(UserStatus::Enabled) => Some(PersonStatus::Enabled),
                        Some(UserStatus::Disabled) => Some(PersonStatus::Disabled),
                        _ => None,
                    };
                    let name = user.user_name.unwrap_or_else(|| user.user_id.clone());
                    (user.user_id, Person { name, status })
                });
                Ok((users.collect(), page.next_token))
            },
        );
        let users = users.await?;
        directory.users.extend(users);
        Ok(())
    }
}
