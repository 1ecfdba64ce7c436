//! Identifies the API server that a request is meant for.

use super::https::{Server, lacking};
use crate::model::{ClusterArn, ClusterDetails, ServerIdentity, Unread};

/// A cluster's API server, as EKS describes it.
#[derive(Clone, Copy)]
pub(in crate::aws::collect) struct Target<'a> {
    pub arn: &'a ClusterArn,
    pub endpoint: &'a str,
    pub identity: &'a ServerIdentity,
}

impl<'a> Target<'a> {
    pub(in crate::aws::collect) fn of(
        arn: &'a ClusterArn,
        details: &'a ClusterDetails,
    ) -> Result<Self, Unread> {
        let endpoint = details.endpoint.as_ref().ok_or_else(|| lacking("HTTPS endpoint"))?;
        let identity = details.server_identity.as_ref();
        Ok(Self {
            arn,
            endpoint,
            identity: identity.ok_or_else(|| lacking("certificate authority"))?,
        })
    }

    pub(super) fn server(self) -> Result<Server, Unread> {
        Server::new(self.endpoint, &self.identity.certificate_authority)
    }
}
