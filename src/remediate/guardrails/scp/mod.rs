//! An SCP that lets only trusted writers and emergency roles change who has access to a cluster.

mod document;
mod effect;
mod exempt;
mod plan;
mod scope;
#[cfg(test)]
mod tests;

pub(crate) use plan::plan;
pub(crate) use scope::Scope;
