//! The answer of `who` as text, JSON and CSV.

mod csv;
mod json;
mod text;

pub(super) use text::write_unseen;

use crate::access::who::{AccessRow, NotCovered};
use crate::access::{Admin, Escalation};
use crate::model::Gap;

impl AccessRow {
    fn level(&self) -> &'static str {
        match self.admin {
            _ if !self.works => "no access",
            Admin::Yes => "admin",
            Admin::Unknown => "admin unknown",
            Admin::No => "not admin",
        }
    }

    fn source(&self) -> String {
        self.via.map_or("authenticator log".to_owned(), |via| via.to_string())
    }

    fn policies(&self) -> Vec<String> {
        self.grant.policies.iter().map(ToString::to_string).collect()
    }

    /// Its reasons, then those for the answer to whether it can become admin.
    fn all_reasons(&self) -> Vec<String> {
        let mut reasons = self.reasons.clone();
        match &self.escalation {
            Escalation::Route(route) => {
                reasons.push(format!("can become admin, with {} confidence:", route.confidence));
                reasons.extend(route.numbered());
            }
            Escalation::Unknown(doubts) => {
                let new = doubts.iter().filter(|doubt| !self.reasons.contains(doubt));
                reasons.extend(new.map(|doubt| format!("may be able to become admin: {doubt}")));
            }
            Escalation::Admin | Escalation::None => {}
        }
        reasons
    }
}

/// Each with its location, which is empty for one that holds everywhere.
fn unseen<'a>(
    not_covered: &'a [NotCovered],
    gaps: &'a [Gap],
) -> impl Iterator<Item = (String, String)> + 'a {
    let limits = not_covered.iter().map(|limit| {
        (limit.cluster.as_ref().map(ToString::to_string).unwrap_or_default(), limit.what.clone())
    });
    let unread = |gap: &Gap| {
        format!(
            "{} could not be read: {}. {}",
            gap.source,
            gap.cause.trim_end_matches('.'),
            gap.fix
        )
    };
    limits.chain(gaps.iter().map(move |gap| (gap.location(), unread(gap))))
}
