//! A plan as code, with one file for each format.

pub(crate) mod cloudformation;
pub(crate) mod module;
pub(crate) mod request;
pub(crate) mod script;
mod template;
pub(crate) mod terraform;
