//! Writes a plan as code. Each format has its own file.

pub(crate) mod cloudformation;
pub(crate) mod module;
pub(crate) mod request;
pub(crate) mod script;
mod template;
pub(crate) mod terraform;
