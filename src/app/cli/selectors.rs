//! The flags that select clusters: `--cluster`, `--account`, `--tag` and `--ou`.

use crate::model::{AccountId, Scope, Selection, Tag, WILDCARDS};

pub(super) const SELECTS_CLUSTERS: &str =
    "Only these clusters: names, ARNs, or patterns in which `*` stands for any text";

/// All four flags, for a command that never scans.
#[derive(clap::Args)]
pub(super) struct Selectors {
    #[arg(long = "cluster", value_name = "CLUSTER", value_delimiter = ',', help = SELECTS_CLUSTERS)]
    clusters: Vec<String>,
    /// Only clusters in these accounts.
    #[arg(long = "account", value_name = "ID", value_delimiter = ',')]
    accounts: Vec<AccountId>,
    #[command(flatten)]
    labels: SelectionOptions,
}

impl Selectors {
    pub(super) fn selection(&self) -> Selection {
        self.labels.with(self.clusters.clone(), self.accounts.clone())
    }
}

/// The two flags that a command which scans does not already have as settings of its scan.
#[derive(clap::Args)]
pub(super) struct SelectionOptions {
    /// Only clusters with this tag. If a key is repeated, any of its values matches. Different keys
    /// must all match.
    #[arg(long = "tag", value_name = "KEY=VALUE")]
    tags: Vec<Tag>,
    /// Only clusters in accounts under these organizational units.
    #[arg(long = "ou", value_name = "ID", value_delimiter = ',')]
    units: Vec<String>,
}

impl SelectionOptions {
    pub(super) fn with(&self, clusters: Vec<String>, accounts: Vec<AccountId>) -> Selection {
        Selection { clusters, accounts, tags: self.tags.clone(), units: self.units.clone() }
    }

    /// Returns what a scan cannot select by itself, and widens `scope` so that it can be selected
    /// afterwards. A scan takes only whole names, and knows units only with `--org`.
    pub(super) fn after_scan_of(&self, scope: &mut Scope) -> Selection {
        scope.org |= !self.units.is_empty();
        let has_pattern = scope.clusters.iter().any(|name| name.contains(WILDCARDS));
        let clusters = if has_pattern { std::mem::take(&mut scope.clusters) } else { Vec::new() };
        self.with(clusters, Vec::new())
    }
}
