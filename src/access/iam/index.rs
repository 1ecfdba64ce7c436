//! Indexes the identity policies and SCPs of one snapshot, and parses each when it is first needed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use strum::IntoEnumIterator;

use super::action::Action;
use super::administrator::Administrator;
use super::caller::{Attachment, Caller, Place, Policy, PolicyName};
use super::document::Document;
use super::request::Tags;
use crate::access::memo::Memo;
use crate::model::{
    AccountId, Attached, Iam, IdentityPolicies, Organization, Principal, PrincipalKey,
    PrincipalKind, Reading, Snapshot, stable_id,
};
use crate::parse::iam_policy::{Statement, parse_trust};

pub(crate) struct PolicyIndex<'a> {
    fleet: &'a Snapshot,
    organization: Option<Arc<Organization>>,
    documents: Memo<Arc<str>, Arc<Document>>,
    accounts: Memo<AccountId, Option<Arc<AccountCallers>>>,
    callers: Memo<Principal, Option<Arc<Caller>>>,
    digests: Memo<AccountId, Option<String>>,
    /// An SCP that is not attached yet, and the accounts to treat as if it were.
    proposed: Option<(Arc<str>, BTreeSet<AccountId>)>,
}

struct AccountCallers {
    place: Arc<Place>,
    control: Option<Arc<[Vec<Policy>]>>,
    holders: BTreeMap<PrincipalKey, Arc<Holder>>,
}

/// A role or user whose identity policies have a statement that bears on access to a cluster.
pub(in crate::access) struct Holder {
    pub caller: Arc<Caller>,
    pub administrator: Option<Administrator>,
}

impl<'a> PolicyIndex<'a> {
    pub(in crate::access) fn new(fleet: &'a Snapshot) -> Self {
        let organization = fleet.organization.as_ref().and_then(Reading::value);
        let organization = organization.cloned().map(Arc::new);
        let (documents, accounts, callers, digests) = Default::default();
        Self { fleet, organization, documents, accounts, callers, digests, proposed: None }
    }

    pub(in crate::access) fn with_scp(
        fleet: &'a Snapshot,
        scp: &str,
        accounts: BTreeSet<AccountId>,
    ) -> Self {
        Self { proposed: Some((scp.into(), accounts)), ..Self::new(fleet) }
    }

    fn read(&self, account: AccountId) -> Option<(&'a Iam, &'a IdentityPolicies)> {
        let account = self.fleet.accounts.get(&account)?;
        account.iam.live().ok()?.zip(account.identity_policies.live().ok()?)
    }

    /// Whether the account's identity policies were read.
    pub(crate) fn has_read(&self, account: AccountId) -> bool {
        self.read(account).is_some()
    }

    /// Whether it is known which SCPs apply to the account.
    pub(crate) fn has_scps(&self, account: AccountId) -> bool {
        self.account(account).is_some_and(|callers| callers.control.is_some())
    }

    /// Returns a text that changes whenever the account's identity policies do.
    pub(crate) fn digest(&self, account: AccountId) -> Option<String> {
        self.digests.get(&account, || {
            Some(stable_id(&[&serde_json::to_string(self.read(account)?.1).ok()?]))
        })
    }

    /// Whether the role or user can, or may be able to, edit its own permissions.
    pub(crate) fn is_administrator(&self, who: &Principal) -> bool {
        self.holder(who).is_some_and(|holder| holder.administrator.is_some())
    }

    /// Returns the account's holders, which are none if its policies were not read.
    pub(in crate::access) fn holders(&self, account: AccountId) -> Vec<Arc<Holder>> {
        self.account(account).iter().flat_map(|it| it.holders.values()).cloned().collect()
    }

    pub(crate) fn is_holder(&self, who: &Principal) -> bool {
        self.holder(who).is_some()
    }

    pub(in crate::access) fn holder(&self, who: &Principal) -> Option<Arc<Holder>> {
        self.account(who.account)?.holders.get(&who.key()).cloned()
    }

    /// Returns `None` unless the role or user exists, and the policies of its account were read.
    pub(in crate::access) fn caller(&self, who: &Principal) -> Option<Arc<Caller>> {
        self.callers.get(who, || {
            let account = self.account(who.account)?;
            match account.holders.get(&who.key()) {
                Some(holder) => Some(Arc::clone(&holder.caller)),
                None => self.assemble(who, &account).map(Arc::new),
            }
        })
    }

    pub(in crate::access) fn tags_of(&self, who: &Principal) -> Tags<'a> {
        let attached = self.read(who.account).and_then(|(_, policies)| policies.of(who));
        attached.and_then(|own| own.tags.as_ref()).map_or(Tags::Unknown, Tags::Known)
    }

    /// Returns the ARN of the principal's permissions boundary.
    pub(in crate::access) fn boundary_of(&self, who: &Principal) -> Option<&'a String> {
        self.read(who.account)?.1.of(who)?.boundary.as_ref()
    }

    /// Returns the holder as it would be without these identity policies.
    pub(in crate::access) fn without(&self, who: &Holder, removed: &[Arc<Attachment>]) -> Holder {
        self.as_holder(who.caller.without(removed))
    }

    fn as_holder(&self, caller: Caller) -> Holder {
        // Only AWS can use a service-linked role, and nobody can edit one.
        let account = self.read(caller.arn.account).filter(|_| !caller.arn.has_service_path());
        let administrator = account.and_then(|(_, policies)| caller.as_administrator(policies));
        Holder { caller: Arc::new(caller), administrator }
    }

    fn account(&self, id: AccountId) -> Option<Arc<AccountCallers>> {
        self.accounts.get(&id, || {
            let (iam, policies) = self.read(id)?;
            let organization = self.organization.clone();
            let units = self.fleet.units_of(id).to_vec();
            let place = Arc::new(Place { organization, units, now: self.fleet.taken_at });
            let mut account = AccountCallers {
                place,
                control: self.control_with_proposed(id),
                holders: BTreeMap::new(),
            };
            let kinds =
                [(PrincipalKind::Role, &policies.roles), (PrincipalKind::User, &policies.users)];
            let mut holders = BTreeMap::new();
            for (kind, by_name) in kinds {
                let with_policy =
                    by_name.iter().filter(|(_, it)| policies.documents(it).next().is_some());
                let named = with_policy.filter_map(|(name, _)| iam.named(kind, name));
                let callers = named.filter_map(|who| self.assemble(&who.arn, &account));
                holders.extend(callers.map(|it| (it.arn.key(), Arc::new(self.as_holder(it)))));
            }
            account.holders = holders;
            Some(Arc::new(account))
        })
    }

    /// Adds the proposed SCP as a level of its own. Unread SCPs count as denying nothing.
    fn control_with_proposed(&self, account: AccountId) -> Option<Arc<[Vec<Policy>]>> {
        const FULL_ACCESS: &str =
            r#"{"Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;
        let attached = self.control(account);
        let Some((scp, _)) = self.proposed.as_ref().filter(|(_, all)| all.contains(&account))
        else {
            return attached;
        };
        let level = [("FullAWSAccess", &FULL_ACCESS.into()), ("guardrails", scp)]
            .map(|(name, text)| self.policy(PolicyName::Control(name.into()), None, Some(text)));
        Some(attached.unwrap_or_default().iter().cloned().chain([level.into()]).collect())
    }

    /// Returns the SCPs at each level above the account, or `None` if they are not known.
    fn control(&self, account: AccountId) -> Option<Arc<[Vec<Policy>]>> {
        let control = self.fleet.control_policies.as_ref()?.live().ok()??;
        self.organization.as_ref().filter(|it| it.members.contains(&account))?;
        if !control.are_enabled || account == control.management_account {
            return Some(Arc::default());
        }
        let units = Some(self.fleet.units_of(account)).filter(|units| !units.is_empty())?;
        let level = |target: String| {
            // AWS keeps a policy at every level. So a level without any was made after the reading.
            let ids = control.attached.get(&target).filter(|ids| !ids.is_empty())?;
            let policies = ids.iter().map(|id| {
                let policy = control.policies.get(id)?;
                Some(self.policy(
                    PolicyName::Control(policy.name.clone()),
                    None,
                    policy.document.as_ref(),
                ))
            });
            policies.collect()
        };
        units.iter().cloned().chain([account.to_string()]).map(level).collect()
    }

    fn assemble(&self, who: &Principal, account: &AccountCallers) -> Option<Caller> {
        let (iam, policies) = self.read(who.account)?;
        let is_listed = matches!(who.kind, PrincipalKind::Role | PrincipalKind::User);
        let arn = iam.by_name(who).filter(|_| is_listed)?.arn;
        let nothing = Attached::default();
        let own = policies.of(&arn).unwrap_or(&nothing);
        let managed = |arn: &String, group| {
            self.policy(PolicyName::Managed(arn.clone()), group, policies.managed.get(arn))
        };
        let mut identity = Vec::new();
        for (group, attached) in policies.with_groups(own) {
            let group = group.map(|group| &group.arn);
            let kept = attached.managed.iter().filter(|arn| policies.managed.contains_key(*arn));
            identity.extend(kept.map(|arn| managed(arn, group)));
            identity.extend(attached.inline.iter().map(|(name, text)| {
                self.policy(PolicyName::Inline(name.clone()), group, Some(text))
            }));
        }
        let takes_tags = |trust: &str| {
            let is_for_tags = |it: &Statement| it.is_allow && it.applies_to("sts:TagSession");
            parse_trust(trust).map_or(true, |statements| statements.iter().any(is_for_tags))
        };
        Some(Caller {
            tags: own.tags.clone(),
            may_have_session_tags: iam.trust_policy(&arn).is_some_and(takes_tags),
            identity,
            boundary: own.boundary.as_ref().map(|arn| managed(arn, None)),
            // SCPs do not apply to a service-linked role.
            control: if arn.has_service_path() {
                Some(Arc::default())
            } else {
                account.control.clone()
            },
            place: Arc::clone(&account.place),
            arn,
        })
    }

    /// A policy without `text` has no statement that matters.
    fn policy(
        &self,
        policy: PolicyName,
        group: Option<&String>,
        text: Option<&Arc<str>>,
    ) -> Policy {
        let parse = |text: &Arc<str>| self.documents.get(text, || Arc::new(Document::parse(text)));
        let attachment = Arc::new(Attachment { policy, group: group.cloned() });
        Policy { attachment, document: text.map(parse).unwrap_or_default() }
    }
}

impl Holder {
    /// Whether the holder has the action in some form, or can give it to itself.
    pub(in crate::access) fn may(&self, action: Action) -> bool {
        self.administrator.is_some() || self.caller.may(action)
    }

    /// Whether the holder has, in some form, an action other than assuming a role.
    pub(in crate::access) fn may_let_itself_in(&self) -> bool {
        Action::iter().any(|action| action != Action::AssumeRole && self.may(action))
    }
}
