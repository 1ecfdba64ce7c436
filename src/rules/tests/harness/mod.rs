//! Runs the rules on clusters from `crate::testing`, and checks what they find.

mod case;
mod expect;
pub(super) mod standard;

pub(super) use case::{Case, Outcome};
pub(super) use expect::{Expectation, check, check_in};
