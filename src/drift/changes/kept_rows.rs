//! Remembers the rows of `mapRoles` that have outlasted an apply by the tool that owns aws-auth.
//! `managedFields` forgets that as soon as EKS writes the key again.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Observation;
use super::rows::Rows;
use super::timeline::Revision;
use crate::model::{ConfigMap, WriterKind};
use crate::parse::aws_auth::DataKey;

/// The rows' ARNs, in lower case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptRows(BTreeSet<String>);

fn last_apply(config_map: &ConfigMap) -> Option<Timestamp> {
    let tools = config_map.managers.iter().filter(|it| it.kind() == WriterKind::Declarative);
    tools.filter_map(|manager| manager.time).max()
}

impl KeptRows {
    pub(crate) fn has(&self, arn: &str) -> bool {
        self.0.contains(&arn.to_lowercase())
    }

    /// Records the rows that a trusted writer's logged write left.
    pub(super) fn record_apply(&mut self, rows: &Rows) {
        self.0.extend(rows.arns.iter().cloned());
    }

    /// `previous` is the revision that the last scan saw.
    pub(super) fn observe(&mut self, seen: Observation<'_>, previous: Option<&Revision>) {
        let (Some(config_map), Some(aws_auth)) =
            (seen.cluster.aws_auth.value(), seen.access.live_aws_auth())
        else {
            return;
        };
        let present: BTreeSet<_> = aws_auth.roles.iter().map(|it| it.arn.to_lowercase()).collect();
        let writer = config_map.last_writer(DataKey::Roles.as_str());
        if writer.is_some_and(|writer| writer.kind() == WriterKind::Declarative) {
            self.0.clone_from(&present);
        } else if let Some(previous) = previous
            && let Some(earlier) = &previous.config_map
            && !earlier.managers.is_empty()
            && last_apply(config_map) > last_apply(earlier)
        {
            self.0.extend(previous.rows(&seen.cluster.arn.partition).arns);
        }
        self.0.retain(|arn| present.contains(arn));
    }
}
