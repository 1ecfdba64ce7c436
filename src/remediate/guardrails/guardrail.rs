//! What a guardrail is made from, and what comes of it.

use std::collections::BTreeMap;

use crate::access::Graph;
use crate::drift::changes::Timeline;
use crate::model::{ClusterArn, Gap, Snapshot};
use crate::state::config::Overrides;

/// Each cluster's timeline, or why it could not be read. A cluster that has none is left out.
pub(crate) type Histories = BTreeMap<ClusterArn, Result<Timeline, String>>;

/// What a guardrail is made from.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub graph: &'a Graph<'a>,
    pub config: &'a Overrides,
    /// `None` if the user named no state.
    pub histories: Option<&'a Histories>,
}

impl<'a> Known<'a> {
    pub(super) fn fleet(self) -> &'a Snapshot {
        self.graph.fleet
    }
}

/// A document to apply, and what its reader should know first. The lists hold whole sentences.
#[derive(Default)]
pub(crate) struct Guardrail {
    pub document: String,
    pub summary: String,
    /// What to look at before applying the document.
    pub warnings: Vec<String>,
    pub exempt: Vec<String>,
    /// The writes in the stored history that it would have refused.
    pub past: Vec<String>,
    /// Who can do today what it refuses.
    pub restrained: Vec<String>,
    /// The ways round it that the snapshot shows.
    pub remaining: Vec<String>,
    /// What no policy of this kind can stop.
    pub limits: Vec<String>,
    /// What is missing from the lists above, apart from the gaps.
    pub unseen: Vec<String>,
    pub gaps: Vec<Gap>,
    /// Whether a history that was asked for is missing, or an exemption could not be checked.
    pub is_incomplete: bool,
}
