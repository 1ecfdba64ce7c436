//! Looks up roles and users in a snapshot's IAM.

use wildmatch::WildMatch;

use crate::access::Existence;
use crate::model::{Author, Principal, Snapshot};

/// Lists the roles and users whose ARN passes the test, in the accounts that match a pattern.
pub(super) fn listed(
    fleet: &Snapshot,
    accounts: &str,
    test: impl Fn(&str) -> bool,
) -> Vec<Principal> {
    let accounts = WildMatch::new(accounts);
    let matching = fleet.accounts.iter().filter(|(id, _)| accounts.matches(&id.to_string()));
    let read = matching.filter_map(|(_, account)| account.iam.value());
    read.flat_map(|iam| iam.matching(&test)).collect()
}

/// Returns the role or user behind a logged write, as IAM spells it if IAM was read.
pub(super) fn principal_of(author: &Author, fleet: &Snapshot) -> Option<Principal> {
    let logged = Principal::of_caller(&author.who).filter(|_| author.is_from_a_log())?;
    Some(match Existence::of(&logged, None, fleet) {
        Existence::Exists(real) => real.arn,
        _ => logged,
    })
}
