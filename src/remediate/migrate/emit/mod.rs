//! A plan as code, one form a file.

pub(crate) mod cloudformation;
pub(crate) mod module;
pub(crate) mod request;
pub(crate) mod script;
mod template;
pub(crate) mod terraform;
