//! Settings, the pipeline, and the two programs that run it.

pub mod cli;
mod failure;
pub mod lambda;
mod logging;
mod pipeline;
mod settings;
