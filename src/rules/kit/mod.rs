//! Provides what the rules share: the definition of a rule, its inputs, and the builders of its
//! findings.

mod behind;
pub(crate) mod command;
mod context;
mod evaluate;
mod exempt;
mod finding;
mod incident;
mod quote;
pub(super) mod rollback;
mod rule;
mod rule_ids;
mod sources_seen;
pub(super) mod unmanaged_nodes;
mod urgency;
pub(super) mod way_in;

pub(crate) use behind::Objection;
pub(crate) use context::RuleContext;
pub(crate) use evaluate::RaisedFinding;
pub(crate) use finding::FindingBuilder;
pub(crate) use incident::Incidents;
pub(crate) use quote::Quoter;
pub(crate) use rule::{Family, Kind, Rule};
pub(crate) use rule_ids::{DELETED, LOCKED_OUT, NO_ADMIN, REVERT_PENDING, TRANSIENT, UNUSED};
pub(crate) use sources_seen::SourcesSeen;
pub(crate) use urgency::common_name;
