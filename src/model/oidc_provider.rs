//! An OIDC identity provider whose tokens a cluster accepts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_default;

/// The values are as EKS gives them, with no defaults applied. An empty string is `None`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OidcProvider {
    pub name: String,
    pub issuer_url: String,
    pub client_id: String,
    pub username_claim: Option<String>,
    pub username_prefix: Option<String>,
    pub groups_claim: Option<String>,
    pub groups_prefix: Option<String>,
    /// The cluster accepts a token only if it has all of these claims, with these values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required_claims: BTreeMap<String, String>,
    /// `CREATING`, `ACTIVE` or `DELETING`.
    pub status: String,
}
