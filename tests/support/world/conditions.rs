//! The builders that set how the fake's servers answer for a cluster.

use serde_json::json;

use crate::support::builders::{Cluster, UUID};
use crate::support::suite::{Api, LogGroup};

impl Cluster {
    /// Turns the public endpoint off, which makes the API server hang.
    pub(crate) fn private(self) -> Self {
        let access = json!({"endpointPublicAccess": false, "endpointPrivateAccess": true});
        self.described(&json!({"resourcesVpcConfig": access})).api(Api::Hanging)
    }

    pub(crate) fn api(mut self, api: Api) -> Self {
        self.conditions.api = api;
        self
    }

    /// Answers 403 for a Kubernetes resource, such as `configmaps` or `clusterroles`.
    pub(crate) fn forbid(mut self, resource: &'static str) -> Self {
        self.conditions.forbidden.insert(resource);
        self
    }

    /// The cluster, entry, node group or profile of this name or ARN is listed but not found.
    pub(crate) fn vanishing(mut self, name: &str) -> Self {
        self.conditions.vanishing.insert(name.to_owned());
        self
    }

    pub(crate) fn log_group(mut self, log_group: LogGroup) -> Self {
        self.conditions.log_group = log_group;
        self
    }

    /// What a token's `x-k8s-aws-id` must be. The older kind of Outposts cluster wants its ID, and
    /// every other cluster wants its name.
    pub(crate) fn token_audience(&self) -> &str {
        let outpost = &self.description["outpostConfig"];
        if outpost.is_object() && outpost["etcdInstanceType"].is_null() {
            UUID
        } else {
            &self.id.name
        }
    }
}
