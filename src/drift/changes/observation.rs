//! The inputs that one scan brings to the comparison with the accepted access.

use jiff::Timestamp;

use crate::access::{Access, ClusterAnalysis, Routes};
use crate::drift::declared::Declared;
use crate::model::{Cluster, Snapshot};

/// One scan's view of a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Observation<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub routes: Routes<'a>,
    pub fleet: &'a Snapshot,
    pub declared: Option<&'a Declared>,
    /// When the scan began.
    pub at: Timestamp,
}

impl<'a> Observation<'a> {
    pub(crate) fn new(analysis: &'a ClusterAnalysis<'a>, declared: Option<&'a Declared>) -> Self {
        Self {
            cluster: analysis.cluster(),
            access: analysis.access(),
            routes: analysis.routes(),
            fleet: analysis.graph.fleet,
            declared,
            at: analysis.graph.fleet.taken_at,
        }
    }
}
