//! The flags that `who`, `revoke`, `migrate` and `guardrails` share.

use super::fleet::FleetOptions;
use super::output::Sink;
use super::selectors::{SELECTS_CLUSTERS, SelectionOptions};

/// Which clusters a question is about, where they are read from, and where the answer goes.
#[derive(clap::Args)]
#[command(mut_arg("clusters", |arg| arg.help(SELECTS_CLUSTERS)))]
pub(super) struct QuestionOptions {
    #[command(flatten)]
    pub selection: SelectionOptions,
    #[command(flatten)]
    pub sink: Sink,
    #[command(flatten)]
    pub source: FleetOptions,
}
