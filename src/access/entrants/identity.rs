//! Names someone who can sign in to a cluster.

use std::fmt;

use crate::model::{AccountId, Principal, RbacSubject};

/// The username of a request without credentials, and its group.
pub(in crate::access) const ANONYMOUS: &str = "system:anonymous";
pub(in crate::access) const UNAUTHENTICATED: &str = "system:unauthenticated";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    Iam(Principal),
    /// Every role and user of an account in `mapAccounts`, as [`Principal::anyone_in`] it.
    Account(Principal),
    /// The roles and users of an account that can edit their own permissions.
    Administrators(AccountId),
    Oidc(OidcIdentity),
    Anonymous,
}

/// A user or group that a cluster's OIDC provider can assert.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct OidcIdentity {
    /// The name that RBAC binds, with the provider's prefix.
    pub subject: RbacSubject,
    /// The name as the provider asserts it, without the prefix.
    pub claim: String,
    /// The URLs of the providers that can assert it. This is empty if they were not read.
    pub issuers: Vec<String>,
}

impl OidcIdentity {
    /// Lists the name with and without its prefix. If the providers were not read, the prefix is
    /// taken to end at any separator.
    pub(in crate::access) fn spellings(&self) -> impl Iterator<Item = &str> {
        let name = self.subject.name();
        let separators = name.match_indices([':', '#', '/', '|', '-', '_', '.']);
        let guesses = separators.filter(|_| self.issuers.is_empty()).map(|(at, _)| &name[at + 1..]);
        [name, &self.claim].into_iter().chain(guesses)
    }
}

impl Identity {
    pub(crate) fn iam(&self) -> Option<&Principal> {
        if let Self::Iam(principal) = self { Some(principal) } else { None }
    }

    pub(crate) fn is_asserted_by(&self, issuer_url: &str) -> bool {
        matches!(self, Self::Oidc(oidc) if oidc.issuers.iter().any(|url| url == issuer_url))
    }

    /// Returns the same identity in a form that is equal for every spelling of its ARN.
    pub(crate) fn normalized(&self) -> Self {
        let respelt = self.iam().and_then(|principal| principal.key().as_str().parse().ok());
        respelt.map_or_else(|| self.clone(), Self::Iam)
    }

    /// Returns a name that is short enough to use in a sentence.
    pub(crate) fn short(&self) -> String {
        match self {
            Self::Iam(principal) => principal.short(),
            Self::Account(anyone) => format!("anyone in account {}", anyone.account),
            Self::Administrators(_) => format!("the {self}"),
            Self::Oidc(oidc) => format!("OIDC {}", oidc.subject),
            Self::Anonymous => "the anonymous user".to_owned(),
        }
    }

    /// Returns what, besides its name, tells this identity's findings from another's. RBAC tells
    /// users from groups, and upper case from lower.
    pub(crate) fn tag(&self) -> String {
        if matches!(self, Self::Oidc(_)) { self.short() } else { String::new() }
    }
}

/// Writes the `principal` of reports: an ARN, the name that RBAC binds, or a description.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Iam(principal) => principal.fmt(f),
            Self::Account(anyone) => {
                write!(f, "arn:{}:iam::{}:*", anyone.partition, anyone.account)
            }
            Self::Administrators(account) => write!(f, "administrators of account {account}"),
            Self::Oidc(oidc) => f.write_str(oidc.subject.name()),
            Self::Anonymous => f.write_str(ANONYMOUS),
        }
    }
}
