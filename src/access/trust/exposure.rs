//! Decides whether a trustee admits strangers, or more callers than an admin role should.

use itertools::Itertools;

use super::callers::{Callers, PRINCIPAL_ARN, PolicyContext};
use super::trustee::Trustee;
use crate::model::{AccountId, Confidence};

/// How a trustee may admit more callers than it should. This is the same for every cluster.
#[derive(Debug)]
pub(crate) enum Exposure {
    /// Callers with no tie to the organization get in.
    Strangers(Confidence),
    /// The callers are in this account, which may be external.
    Account(AccountId),
    /// These callers, such as "any branch", are too many for an admin role.
    Broad(String, Confidence),
}

impl Trustee {
    pub(super) fn exposure(&self, context: PolicyContext<'_>) -> Option<Exposure> {
        if let Some(confidence) = self.admits_strangers() {
            return Some(Exposure::Strangers(confidence));
        }
        let external = || {
            let own = context.organization?.id.as_deref()?;
            let mut ids =
                self.organizations()?.into_iter().filter_map(|path| path.split('/').next());
            ids.find(|id| *id != own && id.starts_with("o-"))
        };
        match &self.callers {
            Callers::Iam { account: Some(account), .. } => {
                let may_be_external = self.organizations().is_none() || external().is_some();
                may_be_external.then_some(Exposure::Account(*account))
            }
            Callers::Iam { account: None, .. } if self.organizations().is_some() => {
                let callers = format!("the external organization {}", external()?);
                Some(Exposure::Broad(callers, Confidence::High))
            }
            Callers::Iam { account: None, .. } => self.listed_accounts(context),
            _ => {
                let (callers, confidence) = self.breadth(context)?;
                Some(Exposure::Broad(callers.to_owned(), confidence))
            }
        }
    }

    /// Judges the accounts that an undecided condition lists. Such a condition is left when the
    /// callers could not be divided by account.
    fn listed_accounts(&self, context: PolicyContext<'_>) -> Option<Exposure> {
        let is_foreign = |account: &AccountId| {
            *account != context.role.account
                && context.organization.is_none_or(|known| !known.members.contains(account))
        };
        let limits = self.enforced(|condition| self.callers.is_identity(condition));
        let foreign = limits.filter_map(|limit| {
            let field = if limit.has_key(PRINCIPAL_ARN) { 4 } else { 0 };
            let patterns = limit.patterns()?;
            let accounts =
                patterns.iter().map(|pattern| pattern.split(':').nth(field)?.parse().ok());
            let accounts = accounts.collect::<Option<Vec<AccountId>>>()?;
            Some(accounts.into_iter().filter(is_foreign).unique().collect::<Vec<_>>())
        });
        match foreign.min_by_key(Vec::len)?[..] {
            [] => None,
            [first, _, ..] if context.organization.is_some() => Some(Exposure::Broad(
                format!("{first} and other accounts outside the organization"),
                Confidence::Medium,
            )),
            [first, ..] => Some(Exposure::Account(first)),
        }
    }
}
