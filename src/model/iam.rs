//! The IAM roles and users of one account.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Principal, PrincipalKind};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Iam {
    roles: Listing,
    users: Listing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub arn: Principal,
    pub created_at: Timestamp,
}

impl Iam {
    /// Finds the role or user with the principal's name, ignoring case and path.
    pub(crate) fn by_name(&self, principal: &Principal) -> Option<Identity> {
        self.named(principal.kind, &principal.name)
    }

    /// Finds the role or user with this name, ignoring case.
    pub(crate) fn named(&self, kind: PrincipalKind, name: &str) -> Option<Identity> {
        self.find(kind, name)?.identity()
    }

    /// Returns the role's trust policy as JSON. Snapshots from the first release hold no trust
    /// policies, so this may be `None` for a role that exists.
    pub(crate) fn trust_policy(&self, role: &Principal) -> Option<&str> {
        self.find(role.kind, &role.name)?.trust_policy.as_deref()
    }

    /// Returns the roles in order of name. Both the prefix and the order ignore case.
    pub(crate) fn roles_starting_with(&self, prefix: &str) -> impl Iterator<Item = Identity> {
        self.roles.starting_with(prefix).filter_map(CompactIdentity::identity)
    }

    /// Returns the roles and users whose ARN passes the test.
    pub(crate) fn matching(&self, test: impl Fn(&str) -> bool) -> impl Iterator<Item = Principal> {
        let all = self.roles.0.iter().chain(&self.users.0);
        all.filter(move |listed| test(&listed.arn)).filter_map(|listed| listed.arn.parse().ok())
    }

    /// Returns the roles whose trust policy passes the test.
    pub(crate) fn roles_with_policy<'a>(
        &'a self,
        mut test: impl FnMut(&'a str) -> bool,
    ) -> impl Iterator<Item = Principal> {
        let roles = self.roles.0.iter();
        let passing =
            roles.filter(move |listed| listed.trust_policy.as_deref().is_some_and(&mut test));
        passing.filter_map(|listed| listed.arn.parse().ok())
    }

    /// Lists every role and user, each with its trust policy.
    pub(crate) fn identities(&self) -> impl Iterator<Item = (Identity, Option<String>)> {
        let all = self.roles.0.iter().chain(&self.users.0);
        all.filter_map(|it| Some((it.identity()?, it.trust_policy.as_deref().map(str::to_owned))))
    }

    fn find(&self, kind: PrincipalKind, name: &str) -> Option<&CompactIdentity> {
        let listing = if kind == PrincipalKind::Role { &self.roles } else { &self.users };
        listing.starting_with(name).next().filter(|listed| listed.name().eq_ignore_ascii_case(name))
    }
}

/// Collects pairs of an identity and its trust policy. A user has no trust policy.
impl FromIterator<(Identity, Option<String>)> for Iam {
    fn from_iter<I: IntoIterator<Item = (Identity, Option<String>)>>(identities: I) -> Self {
        let stored = identities.into_iter().map(|(Identity { arn, created_at }, trust_policy)| {
            StoredIdentity { arn, created_at, trust_policy: trust_policy.map(Into::into) }
                .with_name()
        });
        let (roles, users): (ByName, _) =
            stored.partition(|(_, identity)| identity.arn.kind == PrincipalKind::Role);
        Self { roles: roles.into(), users: users.into() }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredIdentity {
    arn: Principal,
    created_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trust_policy: Option<Arc<str>>,
}

impl StoredIdentity {
    fn with_name(self) -> (String, Self) {
        (self.arn.name.to_ascii_lowercase(), self)
    }
}

/// The form in which a snapshot stores roles or users. The key is the name in lower case, because
/// IAM does not allow two names that differ only in case.
type ByName = BTreeMap<String, StoredIdentity>;

/// Holds the same data as a [`ByName`] in a third of the memory, sorted by name in lower case. A
/// fleet can have a hundred thousand roles and few are ever looked up, so an ARN is parsed only on
/// lookup.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "ByName", into = "ByName")]
struct Listing(Vec<CompactIdentity>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct CompactIdentity {
    arn: Box<str>,
    created_at: Timestamp,
    /// Roles with the same policy share its text, because most roles trust one of a few services.
    trust_policy: Option<Arc<str>>,
}

fn lowercase(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| byte.to_ascii_lowercase())
}

impl Listing {
    fn starting_with<'a>(&'a self, prefix: &str) -> impl Iterator<Item = &'a CompactIdentity> {
        let start = self.0.partition_point(|listed| lowercase(listed.name()).lt(lowercase(prefix)));
        self.0.iter().skip(start).take_while(move |listed| {
            listed
                .name()
                .get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        })
    }
}

impl CompactIdentity {
    fn name(&self) -> &str {
        self.arn.rsplit_once('/').map_or("", |(_, name)| name)
    }

    fn identity(&self) -> Option<Identity> {
        Some(Identity { arn: self.arn.parse().ok()?, created_at: self.created_at })
    }
}

impl From<ByName> for Listing {
    fn from(identities: ByName) -> Self {
        let policies: BTreeSet<_> =
            identities.values().flat_map(|stored| &stored.trust_policy).collect();
        let listed = identities.values().map(|stored| CompactIdentity {
            arn: stored.arn.to_string().as_str().into(),
            created_at: stored.created_at,
            trust_policy: stored
                .trust_policy
                .as_ref()
                .and_then(|policy| policies.get(policy))
                .copied()
                .cloned(),
        });
        let mut listed: Vec<_> = listed.collect();
        // Sort again, because in a snapshot that was edited by hand the keys may not be the names.
        listed.sort_by_cached_key(|identity| identity.name().to_ascii_lowercase());
        Self(listed)
    }
}

impl From<Listing> for ByName {
    fn from(listing: Listing) -> Self {
        let stored = listing.0.into_iter().filter_map(
            |CompactIdentity { arn, created_at, trust_policy }| {
                Some(StoredIdentity { arn: arn.parse().ok()?, created_at, trust_policy })
            },
        );
        stored.map(StoredIdentity::with_name).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arn(resource: &str) -> Principal {
        format!("arn:aws:iam::111111111111:{resource}").parse().unwrap()
    }

    fn iam() -> Iam {
        let identity = |resource: &str| {
            let policy = resource.contains("team").then(|| "{}".to_owned());
            (Identity { arn: arn(resource), created_at: Timestamp::UNIX_EPOCH }, policy)
        };
        ["role/z/Ops-2", "role/ops_1", "role/team/OPS", "role/Zed", "user/ann"]
            .map(identity)
            .into_iter()
            .collect()
    }

    #[test]
    fn a_lookup_matches_the_whole_name_and_the_kind_but_any_case_or_path() {
        let found = |resource| iam().by_name(&arn(resource)).map(|identity| identity.arn);
        assert_eq!(found("role/other/ops"), Some(arn("role/team/OPS")));
        assert_eq!(found("role/OPS_1"), Some(arn("role/ops_1")));
        assert_eq!(found("role/zed"), Some(arn("role/Zed")));
        assert_eq!(found("user/Ann"), Some(arn("user/ann")));
        assert_eq!([found("role/op"), found("role/ann"), found("user/ops")], [None, None, None]);
    }

    #[test]
    fn identities_are_stored_by_name_and_read_back_unchanged() {
        let stored = serde_json::to_value(iam()).unwrap();
        assert_eq!(stored["roles"]["ops"]["arn"], "arn:aws:iam::111111111111:role/team/OPS");
        assert_eq!(stored["roles"]["ops"]["trust_policy"], "{}");
        assert_eq!(serde_json::from_value::<Iam>(stored).unwrap(), iam());
    }
}
