//! One part of a revocation: what to do in one cluster, in Identity Center, or to one role.

use serde::Serialize;

use crate::access::Decision;
use crate::model::text_safety::some_of;
use crate::model::{ClusterArn, Selected, Snapshot};

/// These fields are published in the JSON of `revoke`, so their names never change.
#[derive(Debug, Serialize)]
pub(crate) struct Part {
    /// The ARN of the cluster, the Identity Center instance or the role.
    pub place: String,
    /// The clusters in which this part ends the principal's access.
    pub clusters: Vec<ClusterArn>,
    /// The access that the principal has now.
    pub has: Vec<String>,
    pub warnings: Vec<String>,
    /// The steps, in the order in which to take them.
    pub steps: Vec<String>,
    /// The declared resources that would bring the access back. If none is known, the tools that
    /// may.
    pub declared_in: Vec<String>,
    /// The lines of one shell command, which stops at the first failure. It leaves out any step
    /// that must be done by hand.
    pub commands: Vec<String>,
    /// Whether, in a simulation, the commands leave the principal no access and change nobody
    /// else's.
    pub is_revoked: Decision,
    /// A sentence that explains `is_revoked`.
    pub result: String,
}

impl Part {
    pub(super) fn new(place: &impl ToString, clusters: Vec<ClusterArn>) -> Self {
        Self {
            place: place.to_string(),
            clusters,
            has: Vec::new(),
            warnings: Vec::new(),
            steps: Vec::new(),
            declared_in: Vec::new(),
            commands: Vec::new(),
            is_revoked: Decision::Unknown,
            result: String::new(),
        }
    }

    /// Withholds the commands if they may end access to a cluster that the user did not select.
    /// A group, an assignment or an IAM policy is not limited to one cluster.
    pub(super) fn within(mut self, selected: &Selected<'_>, fleet: &Snapshot) -> Self {
        let others = self.clusters.iter().filter(|arn| !is_selected(arn, selected));
        let others: Vec<_> = others.map(ToString::to_string).collect();
        if !others.is_empty() {
            let names = some_of(&others);
            let warning =
                format!("These steps also end access to {names}, which you did not select.");
            self.warnings.insert(0, warning);
        } else if !fleet.only_clusters.is_empty() || !fleet.only_accounts.is_empty() {
            let warning = "These steps may also end access to clusters that the scan left out.";
            self.warnings.insert(0, warning.to_owned());
        }
        // A list of accounts may be the user's whole fleet, but a cluster that they name is not.
        let saw_only_selected = !selected.is_open_ended && !fleet.only_clusters.is_empty();
        if (saw_only_selected || !others.is_empty()) && !self.commands.is_empty() {
            self.commands.clear();
            self.is_revoked = Decision::No;
            "No commands are given. To end that access too, run `revoke` for every cluster."
                .clone_into(&mut self.result);
        }
        self
    }
}

pub(super) fn is_selected(arn: &ClusterArn, selected: &Selected<'_>) -> bool {
    selected.clusters.iter().any(|cluster| cluster.arn == *arn)
}
