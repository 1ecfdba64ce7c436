//! Lists everyone whom a cluster lets sign in, or seems to: IAM principals, the users and groups of
//! its OIDC providers, and the anonymous user.

mod anonymous;
mod entrant;
mod iam;
mod identity;
mod list;
mod oidc;

pub(crate) use anonymous::REFUSED_FROM;
pub(super) use anonymous::may_admit_anonymous;
pub(crate) use entrant::{Entrance, Entrant};
pub(super) use identity::{ANONYMOUS, UNAUTHENTICATED};
pub(crate) use identity::{Identity, OidcIdentity};
pub(super) use list::{entrants, has_hidden_creator, through_account};
pub(crate) use oidc::{collision, collisions};
