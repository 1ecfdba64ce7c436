//! Indexes the trust policies of one snapshot, and parses each when it is first needed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use wildmatch::WildMatch;

use super::callers::{Callers, PRINCIPAL_ARN, PolicyContext};
use super::exposure::Exposure;
use super::pattern;
use super::trustee::{self, Trustee};
use crate::access::Existence;
use crate::access::memo::Memo;
use crate::model::{AccountId, Cluster, Principal, PrincipalKey, PrincipalKind, Reading, Snapshot};
use crate::parse::trust_policy::{self, PolicyError};

/// A search stops after this many roles, and reports the rest as unknown.
pub(super) const MAX_ROLES: usize = 1_000;

/// Why it is not known who can assume a role.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TrustUnknown {
    #[error("the IAM of account {0} was not read")]
    IamUnread(AccountId),
    #[error("the snapshot has no trust policy for it; scan again")]
    NotCollected,
    #[error("its trust policy is not understood: {0}")]
    NotUnderstood(PolicyError),
    #[error("more than {MAX_ROLES} roles lead to it")]
    TooMany,
}

/// Answers who can assume the roles of a snapshot. Build one for each snapshot, and share it.
///
/// A fleet has a hundred thousand roles and a scan asks about few, so every table fills on demand.
pub(crate) struct TrustIndex<'a> {
    pub fleet: &'a Snapshot,
    policies: Memo<PrincipalKey, Arc<TrustPolicy>>,
    /// The principals that match each pattern, keyed by the trustee and its partition. They are
    /// cached because many roles have the same pattern.
    matches: Memo<(Trustee, String), Arc<Matches>>,
    /// Every role and user of the fleet, by the end of its ARN, such as `role/ci/Deploy`.
    by_resource: OnceLock<BTreeMap<String, Vec<Arc<Principal>>>>,
    /// The position in the snapshot of the cluster that has each OIDC issuer.
    by_issuer: OnceLock<BTreeMap<String, usize>>,
}

/// The roles and users that a pattern admits today.
pub(super) type Matches = BTreeMap<PrincipalKey, Arc<Principal>>;

/// What one role's trust policy says. Each `usize` is a position in `trustees`.
pub(super) struct TrustPolicy {
    pub trustees: Result<Vec<Trustee>, TrustUnknown>,
    /// The trustees that are one role or user.
    pub named: Vec<(usize, PrincipalKey, Arc<Principal>)>,
    /// The trustees that are ARN patterns, each with the principals that match it.
    pub patterns: Vec<(usize, Arc<Matches>)>,
    pub exposures: Vec<(usize, Exposure)>,
}

impl TrustPolicy {
    pub(super) fn unknown(why: TrustUnknown) -> Self {
        Self { trustees: Err(why), named: Vec::new(), patterns: Vec::new(), exposures: Vec::new() }
    }

    pub(super) fn known_trustees(&self) -> &[Trustee] {
        self.trustees.as_deref().unwrap_or_default()
    }
}

impl<'a> TrustIndex<'a> {
    pub(crate) fn new(fleet: &'a Snapshot) -> Self {
        Self {
            fleet,
            policies: Memo::default(),
            matches: Memo::default(),
            by_resource: OnceLock::new(),
            by_issuer: OnceLock::new(),
        }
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
        self.policy(&role.key(), role).trustees.is_ok()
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

    pub(super) fn cluster_with_issuer(&self, issuer: &str) -> Option<&'a Cluster> {
        let positions = self.by_issuer.get_or_init(|| {
            let clusters = self.fleet.clusters.iter().enumerate().rev();
            clusters
                .filter_map(|(position, cluster)| Some((cluster.oidc_issuer()?.into(), position)))
                .collect()
        });
        self.fleet.clusters.get(*positions.get(issuer)?)
    }

    /// Every role and user in the accounts whose IAM was read.
    pub(super) fn identities(&self) -> impl Iterator<Item = Principal> {
        let listings = self.fleet.accounts.values().filter_map(|account| account.iam.value());
        listings.flat_map(|iam| iam.matching(|_| true))
    }

    /// Returns the role's parsed trust policy. `key` must be `role.key()`, which most callers have
    /// already computed.
    pub(super) fn policy(&self, key: &PrincipalKey, role: &Principal) -> Arc<TrustPolicy> {
        self.policies.get(key, || {
            Arc::new(match self.parse(role) {
                Ok(trustees) => self.analyse(trustees, role),
                Err(why) => TrustPolicy::unknown(why),
            })
        })
    }

    fn context<'r>(&'r self, role: &'r Principal) -> PolicyContext<'r> {
        PolicyContext {
            role,
            organization: self.fleet.organization.as_ref().and_then(Reading::value),
        }
    }

    /// Returns the role's trustees. A user or a deleted role has none, because nobody can assume
    /// it.
    fn parse(&self, role: &Principal) -> Result<Vec<Trustee>, TrustUnknown> {
        if role.kind != PrincipalKind::Role {
            return Ok(Vec::new());
        }
        let account = self.fleet.accounts.get(&role.account);
        let iam = account.and_then(|account| account.iam.live().ok().flatten());
        let iam = iam.ok_or(TrustUnknown::IamUnread(role.account))?;
        let Some(text) = iam.trust_policy(role) else {
            return iam.by_name(role).map_or(Ok(Vec::new()), |_| Err(TrustUnknown::NotCollected));
        };
        let statements = trust_policy::parse(text).map_err(TrustUnknown::NotUnderstood)?;
        Ok(trustee::trustees(&statements, self.context(role), &|named| self.true_arn(named)))
    }

    fn analyse(&self, trustees: Vec<Trustee>, role: &Principal) -> TrustPolicy {
        let mut named = Vec::new();
        let mut patterns = Vec::new();
        let mut exposures = Vec::new();
        for (position, trustee) in trustees.iter().enumerate() {
            if let Some(principal) = trustee.principal(&role.partition) {
                named.push((position, principal.key(), Arc::new(principal)));
            }
            if let Some(matches) = self.matches_of(trustee, role) {
                patterns.push((position, matches));
            }
            if let Some(exposure) = trustee.exposure(self.context(role)) {
                exposures.push((position, exposure));
            }
        }
        TrustPolicy { trustees: Ok(trustees), named, patterns, exposures }
    }

    /// Returns the roles and users that match the trustee's ARN pattern. Returns `None` if the
    /// trustee is one principal, a whole account, or not IAM.
    fn matches_of(&self, trustee: &Trustee, role: &Principal) -> Option<Arc<Matches>> {
        let Callers::Iam { account, resource } = &trustee.callers else { return None };
        let mut conditions = trustee.requires.iter();
        let has_pattern = !pattern::covers(resource, "role/*")
            || conditions.any(|test| test.has_key(PRINCIPAL_ARN) && !test.is_negated);
        if !has_pattern || (account.is_some() && pattern::is_exact(resource)) {
            return None;
        }
        let arn_pattern = trustee.callers.arn(&role.partition)?;
        Some(self.matches.get(&(trustee.clone(), role.partition.clone()), || {
            let candidates = match account {
                Some(account) => self.matching_in(*account, &arn_pattern),
                None => self.matching_anywhere(resource),
            };
            let admitted = candidates.into_iter().filter(|caller| {
                caller.partition == role.partition
                    && self.limited_to(trustee, &**caller, role).is_some()
            });
            Arc::new(admitted.map(|caller| (caller.key(), caller)).collect())
        }))
    }

    fn matching_in(&self, account: AccountId, arn_pattern: &str) -> Vec<Arc<Principal>> {
        let pattern = WildMatch::new(arn_pattern);
        let iam = self.fleet.accounts.get(&account).and_then(|account| account.iam.value());
        let matching = iam.into_iter().flat_map(|iam| iam.matching(|arn| pattern.matches(arn)));
        matching.map(Arc::new).collect()
    }

    fn matching_anywhere(&self, resource_pattern: &str) -> Vec<Arc<Principal>> {
        let by_resource = self.by_resource.get_or_init(|| {
            let mut by_resource = BTreeMap::<_, Vec<_>>::new();
            for principal in self.identities() {
                if let Callers::Iam { resource, .. } = Callers::from(&principal) {
                    by_resource.entry(resource).or_default().push(Arc::new(principal));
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
