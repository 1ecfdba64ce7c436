//! Answers the `who` command: who can do something, where a principal gets in, and why it does not.

mod answer;
mod blind_spots;
mod diagnose;
mod diagnosis;
mod name_search;
mod no_access;
mod of_principal;
mod pasted;
mod principal_query;
mod question;
mod relevance;
#[cfg(test)]
mod tests;
mod username;

pub(crate) use answer::{Answer, answer, answer_exactly};
pub(crate) use blind_spots::{NotCovered, without_sign_in_log};
pub(crate) use diagnosis::{Diagnosis, Fault, Step};
pub(crate) use no_access::NoAccess;
pub(crate) use principal_query::PrincipalQuery;
pub(crate) use question::Question;
