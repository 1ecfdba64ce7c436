//! Reads an account's IAM: its roles and users, their trust policies and their identity policies.

mod aws_policies;
mod details;
mod listing;

use jiff::Timestamp;

pub(super) use self::aws_policies::AwsPolicies;
use super::readings::reading;
use super::session::Session;
use crate::model::{Iam, IdentityPolicies, Reading};

/// Reads everything in one listing. If that fails, as it does for an older member role, the roles
/// and users are listed without their policies.
pub(super) async fn read(
    session: &Session,
    aws_policies: &AwsPolicies,
) -> (Reading<Iam>, Reading<IdentityPolicies>) {
    let at = Timestamp::now();
    let client = listing::client(session);
    match details::read(session, &client).await {
        Ok((iam, mut listed)) => {
            let added = aws_policies.add_to(&mut listed, session).await;
            let policies = reading(at, added.map(|()| listed.kept(&iam)));
            (Reading::Read { at, value: iam }, policies)
        }
        Err(error) => {
            let at = Timestamp::now();
            (reading(at, listing::read(session, &client).await), Reading::Unread(error.into()))
        }
    }
}
