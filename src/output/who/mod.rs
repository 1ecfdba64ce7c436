//! Writes the answer of `who` as text, JSON or CSV.

mod brief;
mod csv;
mod holder;
mod json;
mod not_seen;
mod text;
mod why_not;

pub(super) use holder::{Holder, ReviewLevel};
pub(super) use not_seen::{unseen, write_unseen};

use std::fmt::Display;

use crate::access::listing::AccessRow;
use crate::access::{Admin, Escalation, Identity};

impl AccessRow {
    fn level(&self) -> &'static str {
        match self.admin() {
            _ if !self.works => "no access",
            Admin::Yes => "admin",
            Admin::Unknown => "admin unknown",
            Admin::No => "not admin",
        }
    }

    /// Returns the ARN, or says what kind of identity has the name.
    pub(super) fn title(&self) -> String {
        if let Identity::Oidc(_) = self.identity {
            self.identity.short()
        } else {
            self.principal.clone()
        }
    }

    /// Returns what the identity can do, even if only its standard grant or an administrator's
    /// permissions let it.
    fn whole_escalation(&self) -> &Escalation {
        let exempt = self.by_standard_grant.iter().chain(&self.as_administrator);
        exempt.max_by_key(|escalation| escalation.decision()).unwrap_or(&self.escalation)
    }

    fn policies(&self) -> Vec<String> {
        self.grant.policies.iter().map(ToString::to_string).collect()
    }

    /// Returns the rights that the sign-off sheet and the roster show, with any route to admin.
    pub(super) fn review_rights<R: Display>(&self, rights: fn(&Self) -> R) -> Vec<String> {
        if self.admin() == Admin::Yes {
            return vec!["everything".to_owned()];
        }
        let route = self.whole_escalation().route().map(|route| format!("can {route}"));
        let rights = Some(rights(self).to_string()).filter(|rights| !rights.is_empty());
        rights.into_iter().chain(route).collect()
    }

    /// Returns the reasons for the row's access, followed by why it can or might become admin.
    fn all_reasons(&self) -> Vec<String> {
        let mut reasons = self.explanation();
        if let Some(route) = self.by_standard_grant.as_ref().and_then(Escalation::route) {
            reasons.push(format!("with the grant that AWS gives to such a role, it can {route}"));
        }
        if let Some(route) = self.as_administrator.as_ref().and_then(Escalation::route) {
            reasons.push(format!("as an administrator of an account, it can {route}"));
        }
        match self
            .by_standard_grant
            .as_ref()
            .filter(|it| it.route().is_none())
            .unwrap_or(&self.escalation)
        {
            Escalation::Route(route) => {
                reasons.push(format!("can become admin, with {} confidence:", route.confidence));
                reasons.extend(route.numbered());
            }
            Escalation::Unknown(doubts) => {
                let new: Vec<_> = doubts.iter().filter(|doubt| !reasons.contains(doubt)).collect();
                reasons.extend(
                    new.into_iter().map(|doubt| format!("may be able to become admin: {doubt}")),
                );
            }
            Escalation::Admin | Escalation::None => {}
        }
        reasons
    }
}
