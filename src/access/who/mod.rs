//! The answer to "who can do this?", "where does this role get in?" and "why does it not?".

mod answer;
mod blind_spots;
mod no_access;
mod principal_query;
mod question;
#[cfg(test)]
mod tests;

pub(crate) use answer::{Answer, answer, answer_exactly};
pub(crate) use blind_spots::{NotCovered, without_sign_in_log};
pub(crate) use no_access::NoAccess;
pub(crate) use principal_query::PrincipalQuery;
pub(crate) use question::Question;
