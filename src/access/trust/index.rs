//! Indexes the trust policies of one snapshot, and parses each when it is first needed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use wildmatch::WildMatch;

use super::callers::{Callers, PRINCIPAL_ARN, PolicyContext};
use super::dead_ends::{DeadEnd, dead_ends};
use super::irsa::ServiceAccounts;
use super::role::{PatternTrustee, TrustPolicy, TrustUnknown};
use super::statement::for_tagging;
use super::trustee::{self, Trustee};
use crate::access::Existence;
use crate::access::iam::pattern;
use crate::access::memo::Memo;
use crate::model::{AccountId, Principal, PrincipalKey, PrincipalKind, Reading, Snapshot};
use crate::parse::iam_policy::{self, Statement};

/// Says whom each trust policy of a snapshot admits.
///
/// A fleet has a hundred thousand roles and a scan asks about few, so every table fills on demand.
pub(crate) struct TrustIndex<'a> {
    fleet: &'a Snapshot,
    policies: Memo<PrincipalKey, Arc<TrustPolicy>>,
    /// Every role and user of the fleet, by the end of its ARN, such as `role/ci/Deploy`.
    by_resource: OnceLock<BTreeMap<String, Vec<Principal>>>,
}

impl<'a> TrustIndex<'a> {
    pub(in crate::access) fn new(fleet: &'a Snapshot) -> Self {
        Self { fleet, policies: Memo::default(), by_resource: OnceLock::new() }
    }

    /// Returns the principal as IAM spells it, if IAM was read.
    pub(crate) fn true_arn(&self, principal: Principal) -> Principal {
        match Existence::of(&principal, None, self.fleet) {
            Existence::Exists(real) => real.arn,
            _ => principal,
        }
    }

    /// Whether the role's trust policy was read and understood.
    pub(crate) fn knows_trustees(&self, role: &Principal) -> bool {
        self.policy(role).trustees.is_ok()
    }

    /// Narrows a trustee of `role` to one caller. Returns `None` if it does not admit that caller.
    pub(crate) fn limited_to(
        &self,
        trustee: &Trustee,
        caller: impl Into<Callers>,
        role: &Principal,
    ) -> Option<Trustee> {
        trustee.limited_to(caller.into(), self.context(role))
    }

    /// Every role and user in the accounts whose IAM was read.
    pub(crate) fn identities(&self) -> impl Iterator<Item = Principal> {
        let listings = self.fleet.accounts.values().filter_map(|account| account.iam.value());
        listings.flat_map(|iam| iam.matching(|_| true))
    }

    /// Lists the roles that trust more than AWS's services. Most of a fleet's roles do not, and
    /// have one of a few policies.
    pub(in crate::access) fn roles_for_callers(&self) -> Vec<Principal> {
        let names_callers = |text: &&str| iam_policy::trusted_services(text).is_none();
        let mut known = BTreeMap::new();
        let mut roles = Vec::new();
        for iam in self.fleet.accounts.values().filter_map(|account| account.iam.value()) {
            roles.extend(
                iam.roles_with_policy(|text| *known.entry(text).or_insert_with_key(names_callers)),
            );
        }
        roles
    }

    /// Returns the parsed trust policy of a role. Any other principal gets an empty one.
    pub(crate) fn policy(&self, role: &Principal) -> Arc<TrustPolicy> {
        self.policy_by_key(&role.key(), role)
    }

    /// `key` must be `role.key()`.
    pub(in crate::access) fn policy_by_key(
        &self,
        key: &PrincipalKey,
        role: &Principal,
    ) -> Arc<TrustPolicy> {
        self.policies.get(key, || Arc::new(self.analyse(self.true_arn(role.clone()))))
    }

    /// Narrows a trustee of `role` to some service accounts of the trustee's cluster.
    pub(in crate::access) fn for_service_accounts(
        &self,
        trustee: &Trustee,
        accounts: &ServiceAccounts,
        role: &Principal,
    ) -> Option<Trustee> {
        trustee.for_service_accounts(accounts, self.context(role))
    }

    /// Returns the callers that may bring session tags, which takes `sts:TagSession`.
    pub(in crate::access) fn tagging<'p>(&self, policy: &'p TrustPolicy) -> &'p [Trustee] {
        policy.tagging.get_or_init(|| {
            let statements = self.statements(&policy.role).unwrap_or_default();
            self.trustees(&for_tagging(statements), &policy.role)
        })
    }

    /// Whether some of these callers may bring session tags.
    pub(in crate::access) fn allows_tags(&self, policy: &TrustPolicy, callers: &Callers) -> bool {
        self.tagging(policy).iter().any(|tagging| {
            callers.covers(&tagging.callers)
                || self.limited_to(tagging, callers.clone(), &policy.role).is_some()
        })
    }

    /// Explains each statement of the role's trust policy that names callers but admits none.
    pub(in crate::access) fn dead_ends(&self, role: &Principal) -> Vec<DeadEnd> {
        dead_ends(&self.statements(role).unwrap_or_default(), self.context(role))
    }

    fn context<'r>(&'r self, role: &'r Principal) -> PolicyContext<'r> {
        PolicyContext {
            role,
            organization: self.fleet.organization.as_ref().and_then(Reading::value),
        }
    }

    /// A user or a deleted role has no statements, because nobody can assume it.
    fn statements(&self, role: &Principal) -> Result<Vec<Statement>, TrustUnknown> {
        if role.kind != PrincipalKind::Role {
            return Ok(Vec::new());
        }
        let account = self.fleet.accounts.get(&role.account);
        let iam = account.and_then(|account| account.iam.live().ok().flatten());
        let iam = iam.ok_or(TrustUnknown::IamUnread(role.account))?;
        let Some(text) = iam.trust_policy(role) else {
            return iam.by_name(role).map_or(Ok(Vec::new()), |_| Err(TrustUnknown::NotCollected));
        };
        iam_policy::parse_trust(text).map_err(TrustUnknown::NotUnderstood)
    }

    fn trustees(&self, statements: &[Statement], role: &Principal) -> Vec<Trustee> {
        trustee::trustees(statements, self.context(role), &|named| self.true_arn(named))
    }

    fn analyse(&self, role: Principal) -> TrustPolicy {
        let statements = self.statements(&role);
        let has_statements = statements.as_ref().is_ok_and(|statements| !statements.is_empty());
        let trustees = statements.map(|statements| self.trustees(&statements, &role));
        let mut named = Vec::new();
        let mut patterns = Vec::new();
        let mut exposures = Vec::new();
        for (position, trustee) in trustees.iter().flatten().enumerate() {
            match trustee.principal(&role.partition) {
                Some(principal) => named.push((position, principal.key(), principal)),
                None => patterns.extend(patterns_of(position, trustee, &role)),
            }
            if let Some(exposure) = trustee.exposure(self.context(&role)) {
                exposures.push((position, exposure));
            }
        }
        let trustees = trustees.map(|all| all.into_iter().map(Arc::new).collect());
        let tagging = OnceLock::new();
        TrustPolicy { role, has_statements, trustees, named, patterns, exposures, tagging }
    }

    /// Lists the roles and users that a pattern for the end of the ARN matches, in one account or
    /// in all.
    pub(in crate::access) fn matching(
        &self,
        account: Option<AccountId>,
        resource_pattern: &str,
    ) -> Vec<Principal> {
        match account {
            Some(account) => self.matching_in(account, resource_pattern),
            None => self.matching_anywhere(resource_pattern),
        }
    }

    fn matching_in(&self, account: AccountId, resource_pattern: &str) -> Vec<Principal> {
        let pattern = WildMatch::new(resource_pattern);
        let is_match =
            |arn: &str| arn.splitn(6, ':').last().is_some_and(|end| pattern.matches(end));
        let iam = self.fleet.accounts.get(&account).and_then(|account| account.iam.value());
        iam.into_iter().flat_map(|iam| iam.matching(is_match)).collect()
    }

    fn matching_anywhere(&self, resource_pattern: &str) -> Vec<Principal> {
        let by_resource = self.by_resource.get_or_init(|| {
            let mut by_resource = BTreeMap::<_, Vec<_>>::new();
            for principal in self.identities() {
                if let Callers::Iam { resource, .. } = Callers::from(&principal) {
                    by_resource.entry(resource).or_default().push(principal);
                }
            }
            by_resource
        });
        let pattern = WildMatch::new(resource_pattern);
        let prefix = resource_pattern.split(['*', '?']).next().unwrap_or_default();
        by_resource
            .range(prefix.to_owned()..)
            .take_while(|(resource, _)| resource.starts_with(prefix))
            .filter(|(resource, _)| pattern.matches(resource))
            .flat_map(|(_, principals)| principals.iter().cloned())
            .collect()
    }
}

/// Returns the sets of roles and users that a trustee admits without naming them.
fn patterns_of(position: usize, trustee: &Trustee, role: &Principal) -> Vec<PatternTrustee> {
    let Callers::Iam { account, resource } = &trustee.callers else { return Vec::new() };
    let mut sets = Vec::new();
    // The principal `*` admits the role's own account without any permission there.
    let is_direct = !trustee.delegates_to_account() && account.is_none_or(|id| id == role.account);
    if is_direct {
        let account = Some(role.account);
        sets.push(PatternTrustee {
            position,
            account,
            is_delegated: false,
            is_whole_account: false,
        });
    }
    if !(is_direct && account.is_some()) {
        let is_whole_account = pattern::covers(resource, "role/*")
            && !trustee.requires.iter().any(|test| test.has_key(PRINCIPAL_ARN) && !test.is_negated);
        let account = *account;
        sets.push(PatternTrustee { position, account, is_delegated: true, is_whole_account });
    }
    sets
}
