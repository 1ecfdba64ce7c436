//! Reads control plane logs and CloudTrail events, to learn who signed in to a cluster and who
//! changed its access.

mod audit;
mod authenticator;
mod cloudtrail;
mod json;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use audit::{AwsAuthWrite, RbacObject, RbacWrite, WriteResult};
pub(crate) use authenticator::{AuthenticatorLine, session_in};
pub(crate) use cloudtrail::{access_calls, access_write, changed_cluster};
pub(crate) use write::{EntryCall, LATE_DELIVERY, Names, Target, Write, Writer};
