//! The CLI and the Lambda function, and what they share: the settings, the run and the state store.

pub mod cli;
mod declared;
mod failure;
pub mod lambda;
mod logging;
mod run;
mod settings;
mod snapshots;
mod store;
