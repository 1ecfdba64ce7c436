//! The smallest grant that lets the auditor read a cluster: one group, and RBAC for that group.

mod grant;
mod manifest;
mod script;
mod terraform;

pub(crate) use grant::{Auditor, Onboarding};

#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GrantFormat {
    Cli,
    Terraform,
    Manifest,
}

impl Onboarding {
    /// `None` if there is no cluster to grant in.
    pub(crate) fn emit(&self, format: GrantFormat) -> Option<String> {
        (!self.grants.is_empty()).then(|| match format {
            GrantFormat::Cli => script::emit(self),
            GrantFormat::Terraform => terraform::emit(self),
            GrantFormat::Manifest => manifest::emit(self),
        })
    }
}
