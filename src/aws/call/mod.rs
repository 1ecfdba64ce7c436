//! The layer that limits, retries and classifies calls for collection, storage and alerts.

mod caller;
mod error;
mod explain;
mod pager;
mod retry;
mod sdk;

pub(super) use caller::{Caller, RateLimit};
pub(super) use error::{
    ActionError, CallError, Classified, ErrorClass, Rejection, RejectionKind, required,
};
pub(super) use explain::out_of_time;
pub(super) use pager::{Page, Pager};
pub(super) use retry::RetryPolicy;
pub(super) use sdk::DEFAULT_REGION;
pub(crate) use sdk::Sdk;
