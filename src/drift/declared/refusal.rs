//! Finds the declared entries and policy associations that EKS refuses.

use super::{Body, Entry, Origin, ResourceAction};
use crate::access::Limit;
use crate::model::{AccessEntry, AccountId, Principal};

#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    /// Names the resource and its file.
    pub label: String,
    pub limit: Limit,
    pub subject: Refused,
}

#[derive(Debug, Clone)]
pub(crate) enum Refused {
    /// Holds the text that stands in place of a principal's ARN.
    Arn(String),
    Entry(Entry),
    /// Holds the policy's name, or the ARN of a policy that is not an access policy.
    Policy(Principal, String),
}

impl Body {
    /// Says why EKS refuses the ARN of a [`Body::Refused`]. That ARN is a policy's if the principal
    /// is valid.
    pub(crate) fn limit_of_arn(&self) -> Option<Limit> {
        match self {
            Self::Refused { arn, principal: None } => Some(Limit::of_other_arn(arn)),
            Self::Refused { arn, .. } => Limit::of_policy_arn(arn),
            _ => None,
        }
    }
}

impl Refusal {
    /// Judges one resource by itself. `account` is the cluster's.
    pub(super) fn of(
        change: &ResourceAction,
        origin: &Origin,
        account: AccountId,
        label: &str,
    ) -> Option<Self> {
        let limit_of = |body: &Body| {
            let Body::Entry(Entry { principal, kind, username, groups, .. }) = body else {
                return None;
            };
            Limit::of_principal(principal, kind, Some(account))
                .or_else(|| Limit::of_names(kind, username.as_deref(), groups))
        };
        let (limit, subject) = match change.wanted()? {
            body @ Body::Refused { arn, principal } => {
                let subject = match principal {
                    Some(principal) => Refused::Policy(principal.clone(), arn.clone()),
                    None => Refused::Arn(arn.clone()),
                };
                (body.limit_of_arn()?, subject)
            }
            body @ Body::Entry(entry) => {
                // A state or a plan also holds the names that EKS itself gave to an existing entry.
                let existing = change.before().filter(|_| *origin != Origin::Manifests);
                let limit = limit_of(body).filter(|limit| {
                    existing.and_then(limit_of).is_none_or(|accepted| accepted != *limit)
                });
                (limit?, Refused::Entry(entry.clone()))
            }
            _ => return None,
        };
        Some(Self { label: label.to_owned(), limit, subject })
    }

    /// Returns the principal that the resource was meant for, if that is known.
    pub(crate) fn principal(&self) -> Option<&Principal> {
        match (&self.subject, &self.limit) {
            (Refused::Entry(Entry { principal, .. }) | Refused::Policy(principal, _), _)
            | (Refused::Arn(_), Limit::Session(principal)) => Some(principal),
            (Refused::Arn(_), _) => None,
        }
    }

    /// Whether the live entry has the type and each name that the refused entry asks for.
    pub(super) fn is_disproved_by(&self, live: &AccessEntry) -> bool {
        let Refused::Entry(declared) = &self.subject else { return false };
        live.entry_type == declared.kind
            && declared.username.as_ref().is_none_or(|name| *name == live.username)
            && declared.groups.iter().all(|group| live.groups.contains(group))
    }
}
