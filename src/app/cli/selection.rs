//! The flags that pick clusters from a snapshot.

use crate::model::{Selection, Tag};

#[derive(clap::Args)]
pub(super) struct SelectionOptions {
    /// Only these clusters: names, ARNs, or patterns in which `*` stands for any text.
    #[arg(long = "cluster", value_name = "CLUSTER", value_delimiter = ',')]
    clusters: Vec<String>,
    /// Only clusters with this tag. Each key that is given must match one of its values.
    #[arg(long = "tag", value_name = "KEY=VALUE")]
    tags: Vec<Tag>,
    /// Only clusters in accounts under these organizational units.
    #[arg(long = "ou", value_name = "ID", value_delimiter = ',')]
    units: Vec<String>,
}

impl From<SelectionOptions> for Selection {
    fn from(SelectionOptions { clusters, tags, units }: SelectionOptions) -> Self {
        Self { clusters, tags, units }
    }
}
