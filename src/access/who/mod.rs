//! Answers the `who` command: who can do something, where a principal gets in, and why it does not.

mod answer;
mod blind_spots;
mod name_search;
mod no_access;
mod of_principal;
mod principal_query;
mod question;
#[cfg(test)]
mod tests;

pub(crate) use answer::{Answer, answer, answer_exactly};
pub(crate) use blind_spots::{NotCovered, without_sign_in_log};
pub(crate) use no_access::NoAccess;
pub(crate) use principal_query::PrincipalQuery;
pub(crate) use question::Question;
