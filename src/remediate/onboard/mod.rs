//! Writes the code that lets the auditor read a cluster: a grant in the cluster, and a relay if its
//! endpoint is private.

mod grant;
mod manifest;
mod relays;
mod request;
mod script;
mod terraform;
#[cfg(test)]
mod tests;

pub(crate) use grant::Onboarding;
pub(crate) use request::{GrantKind, Request, is_grantable};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GrantFormat {
    Cli,
    Terraform,
    Manifest,
    /// Terraform that deploys relays and grants nothing.
    Relays,
}

impl Onboarding {
    /// Returns `None` if the code would apply to no cluster.
    pub(crate) fn emit(&self, format: GrantFormat) -> Option<String> {
        match format {
            GrantFormat::Relays => (!self.private_clusters.is_empty()).then(|| relays::emit(self)),
            _ if self.grants.is_empty() => None,
            GrantFormat::Cli => Some(script::emit(self)),
            GrantFormat::Terraform => Some(terraform::emit(self)),
            GrantFormat::Manifest => Some(manifest::emit(self)),
        }
    }
}
