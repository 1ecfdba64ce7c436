//! What lets the auditor read a cluster: a grant in it, and a relay if its endpoint is private.

mod grant;
mod manifest;
mod relays;
mod request;
mod script;
mod terraform;

pub(crate) use grant::Onboarding;
pub(crate) use request::{GrantKind, Request, is_grantable};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GrantFormat {
    Cli,
    Terraform,
    Manifest,
    /// Terraform for relays, with no grant.
    Relays,
}

impl Onboarding {
    /// `None` if there is no cluster to do it in.
    pub(crate) fn emit(&self, format: GrantFormat) -> Option<String> {
        match format {
            GrantFormat::Relays => (!self.private.is_empty()).then(|| relays::emit(self)),
            _ if self.grants.is_empty() => None,
            GrantFormat::Cli => Some(script::emit(self)),
            GrantFormat::Terraform => Some(terraform::emit(self)),
            GrantFormat::Manifest => Some(manifest::emit(self)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZero;

    use super::*;
    use crate::model::{DEFAULT_ROLE_NAME, PrivateEndpoints, Scope};
    use crate::testing::{Cluster, Entry, Output, Row, api, dual, report, role};

    fn terraform(kind: GrantKind, cluster: &Cluster) -> Output {
        let request = Request {
            kind,
            principal: None,
            member_role: DEFAULT_ROLE_NAME.to_owned(),
            admin_role: None,
            own_account: None,
            switches_to_dual_mode: false,
            assumes_no_row: false,
        };
        let scope = Scope {
            org: false,
            accounts: Vec::new(),
            regions: Vec::new(),
            clusters: Vec::new(),
            role_name: String::new(),
            external_id: None,
            skip: Vec::new(),
            private_endpoints: PrivateEndpoints::Try,
            kubeconfig: None,
            context: None,
            identity_center: None,
            unused_after: None,
            concurrency: NonZero::<usize>::MIN,
            eks_rate: NonZero::<u32>::MIN,
            eks_burst: NonZero::<u32>::MIN,
        };
        let onboarding = Onboarding::of(&cluster.snapshot(), &scope, request);
        assert!(onboarding.left_out.is_empty());
        report::printed(onboarding.emit(GrantFormat::Terraform).unwrap(), 0)
    }

    #[test]
    fn an_existing_row_is_not_overridden_by_a_new_entry() {
        terraform(
            GrantKind::Rbac,
            &dual("prod").row(Row::new(&role(DEFAULT_ROLE_NAME), "audit", &["readers"])),
        )
        .prints("It has an aws-auth row, which stays")
        .never_mentions("aws_eks_access_entry");
    }

    #[test]
    fn an_existing_entry_is_imported_with_its_groups() {
        let auditor = role(DEFAULT_ROLE_NAME);
        terraform(
            GrantKind::Rbac,
            &api("prod").entry(Entry::standard(&auditor).groups(&["readers"])),
        )
        .prints(r#"["eks-access-auditor", "readers"]"#)
        .prints(&format!("prod:{auditor}"));
    }
}
