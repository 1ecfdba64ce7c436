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

#[cfg(test)]
mod tests {
    use std::num::NonZero;

    use super::*;
    use crate::model::{DEFAULT_ROLE_NAME, PrivateEndpoints, Scope};
    use crate::testing::{Cluster, Entry, Output, Row, api, dual, report, role};

    fn terraform(cluster: &Cluster) -> Output {
        let auditor = Auditor::RoleNamed(DEFAULT_ROLE_NAME.to_owned());
        let scope = Scope {
            org: false,
            accounts: Vec::new(),
            regions: Vec::new(),
            clusters: Vec::new(),
            role_name: String::new(),
            external_id: None,
            skip: Vec::new(),
            private_endpoints: PrivateEndpoints::Try,
            identity_center: None,
            unused_after: None,
            concurrency: NonZero::<usize>::MIN,
            eks_rate: NonZero::<u32>::MIN,
            eks_burst: NonZero::<u32>::MIN,
        };
        let onboarding = Onboarding::of(&cluster.snapshot(), &scope, &auditor);
        assert!(onboarding.left_out.is_empty());
        report::printed(onboarding.emit(GrantFormat::Terraform).unwrap(), 0)
    }

    #[test]
    fn an_existing_row_is_not_overridden_by_a_new_entry() {
        terraform(&dual("prod").row(Row::new(&role(DEFAULT_ROLE_NAME), "audit", &["readers"])))
            .prints("It has an aws-auth row, which stays")
            .never_mentions("aws_eks_access_entry");
    }

    #[test]
    fn an_existing_entry_is_imported_with_its_groups() {
        let auditor = role(DEFAULT_ROLE_NAME);
        terraform(&api("prod").entry(Entry::standard(&auditor).groups(&["readers"])))
            .prints(r#"["eks-access-auditor", "readers"]"#)
            .prints(&format!("prod:{auditor}"));
    }
}
