//! Remembers why access that looks undeclared may be declared after all. No fix offers a command
//! that removes such access.

use std::collections::BTreeMap;

use super::Body;
use crate::model::{AccessPolicy, Principal, PrincipalKey};

/// Each reason is a clause that names a file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Doubts {
    about_anyone: Option<String>,
    by_principal: BTreeMap<PrincipalKey, Vec<(Policies, String)>>,
}

/// The policies of a principal that a doubt is about. Every doubt is also about the entry, because
/// deleting an entry removes its policies.
#[derive(Debug, Clone)]
enum Policies {
    None,
    Named(String),
    All,
}

impl Doubts {
    /// Returns the reason to doubt that the principal's entry, or this policy of it, is undeclared.
    pub(crate) fn about(&self, who: &Principal, policy: Option<&AccessPolicy>) -> Option<&str> {
        let mut own = self.by_principal.get(&who.key()).into_iter().flatten();
        let own = own.find(|(policies, _)| match (policies, policy) {
            (_, None) | (Policies::All, _) => true,
            (Policies::Named(name), Some(policy)) => *name == policy.name,
            (Policies::None, Some(_)) => false,
        });
        own.map(|(_, reason)| reason.as_str()).or(self.about_anyone.as_deref())
    }

    /// Doubts all the access of a principal, or of anyone if the principal is not known.
    pub(super) fn add(&mut self, who: Option<&Principal>, reason: String) {
        match who {
            Some(who) => self.insert(who, Policies::All, reason),
            None => _ = self.about_anyone.get_or_insert(reason),
        }
    }

    /// Doubts the entry or the policy of a resource that does not count as a declaration.
    pub(super) fn add_resource(&mut self, body: &Body, reason: impl FnOnce() -> String) {
        let policies = match body {
            Body::Entry(_) => Policies::None,
            Body::Policy { policy, .. } => Policies::Named(policy.name.clone()),
            _ => Policies::All,
        };
        if let Some(who) = body.principal() {
            self.insert(who, policies, reason());
        }
    }

    fn insert(&mut self, who: &Principal, policies: Policies, reason: String) {
        self.by_principal.entry(who.key()).or_default().push((policies, reason));
    }
}
