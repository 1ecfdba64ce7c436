//! Applies a plan to the roles and users of a snapshot, and to their trust policies.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::iam_changes::{Concern, IamChanges, Subject};
use crate::drift::declared::{DependencyKind, Edit, PlannedIdentity, UNKNOWN_DOCUMENT};
use crate::model::{Account, AccountId, Identity, Principal, PrincipalKind, Reading, Snapshot};

/// IAM shows an ID like this in a trust policy, in place of a principal that was deleted.
const DELETED_ID: &str = "AROADELETEDBYTHISPLAN";

/// An account's roles and users, each with its trust policy.
type Identities = BTreeMap<(PrincipalKind, String), (Identity, Option<String>)>;

fn key(who: &Principal) -> (PrincipalKind, String) {
    (who.kind, who.name.to_lowercase())
}

/// A role or user that has existed for as long as any entry, and whose trust policy is not known.
fn assumed(who: &Principal) -> (Identity, Option<String>) {
    (Identity { arn: who.clone(), created_at: Timestamp::UNIX_EPOCH }, None)
}

fn edit(account: &mut Account, change: impl FnOnce(&mut Identities)) {
    let Reading::Read { value: iam, .. } = &mut account.iam else { return };
    let mut all = iam.identities().map(|listed| (key(&listed.0.arn), listed)).collect();
    change(&mut all);
    *iam = all.into_values().collect();
}

fn trust_policy(planned: &PlannedIdentity) -> Option<String> {
    planned.trust_policy.as_deref().filter(|text| *text != UNKNOWN_DOCUMENT).map(str::to_owned)
}

impl<'a> IamChanges<'a> {
    /// Lists the roles and users with this edit, by account.
    fn identities(&self, edit: Edit) -> BTreeMap<AccountId, Vec<&'a PlannedIdentity>> {
        let mut by_account = BTreeMap::<_, Vec<_>>::new();
        for dependency in self.all.iter().filter(|dependency| dependency.edit() == edit) {
            if let DependencyKind::ManagedIdentity(identity) = &dependency.kind {
                by_account.entry(identity.home.account()).or_default().push(identity);
            }
        }
        by_account
    }

    /// Adds to the snapshot the roles and users that exist before the apply, according to the plan.
    ///
    /// An account whose IAM was not read gets a stand-in, in which each of the `mapped` principals
    /// exists. The `newer` principals exist even if the snapshot lacks them.
    pub(super) fn add_known(
        &self,
        fleet: &mut Snapshot,
        mapped: &BTreeSet<Principal>,
        newer: &[Principal],
        plan_is_newer: bool,
        now: Timestamp,
    ) {
        let (kept, written) = (self.identities(Edit::Keep), self.identities(Edit::Write));
        let destroyed = mapped.iter().filter(|who| self.deletion_of(who).is_some());
        let mut accounts: BTreeSet<_> = destroyed.map(|who| who.account).collect();
        accounts.extend(kept.keys().chain(written.keys()));
        let is_read =
            |id: &AccountId| fleet.accounts.get(id).is_some_and(|it| it.iam.live().is_ok());
        let stand_ins: BTreeSet<_> = accounts.iter().copied().filter(|id| !is_read(id)).collect();
        accounts.extend(newer.iter().map(|role| role.account).filter(is_read));
        for id in accounts {
            let account = fleet.accounts.entry(id).or_insert_with(Account::stand_in);
            // A principal counts as deleted only if IAM was listed after its mapping was read.
            let value = account.iam.live().ok().flatten().cloned().unwrap_or_default();
            account.iam = Reading::Read { at: now, value };
            let created = written.get(&id).into_iter().flatten().filter(|it| it.is_new);
            let created: BTreeSet<_> = created.map(|it| key(&it.principal())).collect();
            let exists = |who: &&Principal| {
                who.account == id
                    && matches!(who.kind, PrincipalKind::Role | PrincipalKind::User)
                    && (!created.contains(&key(who)) || self.deletion_of(who).is_some())
            };
            edit(account, |all| {
                // The spelling with a path sorts last, and is the real one.
                let unread = mapped.iter().rev().filter(|_| stand_ins.contains(&id));
                for who in unread.chain(newer).filter(exists) {
                    all.entry(key(who)).or_insert_with(|| assumed(who));
                }
                for planned in kept.get(&id).into_iter().flatten() {
                    let who = planned.principal();
                    let (_, trust) = all.entry(key(&who)).or_insert_with(|| assumed(&who));
                    if plan_is_newer || trust.is_none() {
                        *trust = trust_policy(planned).or(trust.take());
                    }
                }
            });
        }
    }

    /// Destroys roles and users, and then creates the `chosen` ones.
    pub(super) fn replace_identities(
        &self,
        fleet: &mut Snapshot,
        is_chosen: impl Fn(&Principal) -> bool,
        now: Timestamp,
    ) {
        let mut gone = BTreeSet::new();
        for account in fleet.accounts.values_mut() {
            let listed = account.iam.value().filter(|_| self.destroys_any()).into_iter();
            let destroyed = listed.flat_map(|iam| iam.matching(|_| true));
            let destroyed: Vec<_> =
                destroyed.filter(|who| self.deletion_of(who).is_some()).collect();
            if destroyed.is_empty() {
                continue;
            }
            gone.extend(destroyed.iter().map(ToString::to_string));
            edit(account, |all| destroyed.iter().for_each(|who| _ = all.remove(&key(who))));
            if let Reading::Read { value: policies, .. } = &mut account.identity_policies {
                for who in &destroyed {
                    policies.of_kind(who.kind).remove(&who.name.to_lowercase());
                }
            }
        }
        forget_trust_in(&gone, fleet);
        for (id, planned) in self.identities(Edit::Write) {
            let created = planned.into_iter().filter(|it| it.is_new && is_chosen(&it.principal()));
            let Some(account) = fleet.accounts.get_mut(&id) else { continue };
            edit(account, |all| {
                for planned in created {
                    let identity = Identity { arn: planned.principal(), created_at: now };
                    all.insert(key(&identity.arn), (identity, trust_policy(planned)));
                }
            });
        }
    }

    /// Writes the trust policies and tags.
    pub(super) fn update_identities(&self, fleet: &mut Snapshot) {
        for (id, written) in self.identities(Edit::Write) {
            let Some(account) = fleet.accounts.get_mut(&id) else { continue };
            edit(account, |all| {
                for planned in &written {
                    if let Some((_, trust)) = all.get_mut(&key(&planned.principal())) {
                        *trust = trust_policy(planned).or(trust.take());
                    }
                }
            });
            let Reading::Read { value: policies, .. } = &mut account.identity_policies else {
                continue;
            };
            for planned in written.into_iter().filter(|planned| planned.tags.is_some()) {
                let own = policies.of_kind(planned.principal().kind);
                own.entry(planned.name.to_lowercase()).or_default().tags.clone_from(&planned.tags);
            }
        }
    }

    pub(super) fn concerns(&self) -> impl Iterator<Item = Concern<'a>> {
        self.all.iter().filter_map(|dependency| {
            let address = &dependency.address;
            match &dependency.kind {
                DependencyKind::Identity { principal, .. } => {
                    Some(Concern::about(address, Subject::Deletion, principal))
                }
                DependencyKind::PermissionSet { .. } => Some(Concern {
                    address,
                    subject: Subject::Deletion,
                    home: None,
                    who: None,
                    is_unknown: false,
                }),
                DependencyKind::ManagedIdentity(planned) if dependency.edit() == Edit::Write => {
                    let is_unknown = planned.trust_policy.as_deref()? == UNKNOWN_DOCUMENT;
                    let subject =
                        if planned.is_new { Subject::NewTrustPolicy } else { Subject::TrustPolicy };
                    Some(Concern {
                        is_unknown,
                        ..Concern::about(address, subject, &planned.principal())
                    })
                }
                _ => None,
            }
        })
    }
}

/// A trust policy names a principal by its ID, so a new one with the same name is not trusted.
fn forget_trust_in(gone: &BTreeSet<String>, fleet: &mut Snapshot) {
    fn forget(value: &mut Value, gone: &BTreeSet<String>) {
        match value {
            Value::Object(fields) => {
                let parts = fields.iter_mut().filter(|(name, _)| *name != "Condition");
                parts.for_each(|(_, part)| forget(part, gone));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| forget(item, gone)),
            Value::String(arn) if gone.contains(arn) => DELETED_ID.clone_into(arn),
            _ => {}
        }
    }
    let names_any = |policy: &str| policy.split('"').any(|text| gone.contains(text));
    for account in fleet.accounts.values_mut().filter(|_| !gone.is_empty()) {
        if account.iam.value().is_some_and(|iam| iam.roles_with_policy(names_any).next().is_some())
        {
            edit(account, |all| {
                for policy in all.values_mut().filter_map(|(_, policy)| policy.as_mut()) {
                    if let Ok(mut document) = serde_json::from_str(policy) {
                        forget(&mut document, gone);
                        *policy = document.to_string();
                    }
                }
            });
        }
    }
}
