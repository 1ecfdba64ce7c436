//! The compliance controls that rules and reports are evidence towards. The mappings are this
//! project's own, and `docs/controls.md` says what they were checked against.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::word_enum;

word_enum! { "kebab-case",
    pub(crate) enum Framework {
        #[serde(rename = "SOC 2")]
        #[strum(to_string = "SOC 2")]
        Soc2,
        #[serde(rename = "ISO 27001:2022")]
        #[strum(to_string = "ISO 27001:2022")]
        Iso27001,
        #[serde(rename = "PCI DSS 4.0")]
        #[strum(to_string = "PCI DSS 4.0")]
        PciDss,
        #[serde(rename = "NIST 800-53 r5")]
        #[strum(to_string = "NIST 800-53 r5")]
        Nist80053,
        #[serde(rename = "CIS Amazon EKS 1.8.0")]
        #[strum(to_string = "CIS Amazon EKS 1.8.0")]
        Cis,
    }
}

/// One control of a compliance framework.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub(crate) struct Control {
    pub framework: Framework,
    pub id: &'static str,
}

/// What a rule's findings tell an auditor about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ControlArea {
    /// Who has access, and whether they have more than they need.
    LeastPrivilege,
    Admins,
    /// The access of leavers, and access that nobody uses.
    UnusedAccess,
    /// Changes of access, their authors, and the faults that they cause.
    Changes,
    /// Managing access with access entries instead of aws-auth.
    AccessEntries,
    Cis(CisItem),
}

impl ControlArea {
    fn ids(self, framework: Framework) -> &'static [&'static str] {
        use Framework::{Cis, Iso27001, Nist80053, PciDss, Soc2};
        match (self, framework) {
            (Self::LeastPrivilege, Soc2) => &["CC6.1", "CC6.3"],
            (Self::LeastPrivilege, Iso27001) => &["A.5.15", "A.8.3"],
            (Self::LeastPrivilege, PciDss) => &["7.2.2", "7.2.5"],
            (Self::LeastPrivilege, Nist80053) => &["AC-6"],
            (Self::Admins, Soc2) => &["CC6.3"],
            (Self::Admins, Iso27001) => &["A.8.2"],
            (Self::Admins, PciDss) => &["7.2.2"],
            (Self::Admins, Nist80053) => &["AC-6(5)"],
            (Self::Admins, Cis) => CisItem::ClusterAdmin.ids(),
            (Self::UnusedAccess, Soc2) => &["CC6.2"],
            (Self::UnusedAccess, Iso27001) => &["A.5.16", "A.5.18"],
            (Self::UnusedAccess, PciDss) => &["8.2.5", "8.2.6"],
            (Self::UnusedAccess, Nist80053) => &["AC-2(3)"],
            (Self::Changes, Soc2) => &["CC7.2", "CC8.1"],
            (Self::Changes, Iso27001) => &["A.8.15", "A.8.32"],
            (Self::Changes, PciDss) => &["8.2.4", "10.2.1.5"],
            (Self::Changes, Nist80053) => &["AC-2(4)"],
            (Self::AccessEntries, Cis) => &["4.1.7"],
            (Self::Cis(item), Cis) => item.ids(),
            _ => &[],
        }
    }
}

impl Control {
    /// Lists the controls of these areas, framework by framework.
    pub(crate) fn of(areas: &[ControlArea]) -> Vec<Self> {
        let of_framework = |&framework: &Framework| {
            let ids = areas.iter().flat_map(move |area| area.ids(framework)).unique();
            ids.map(move |id| Self { framework, id })
        };
        <Framework as strum::VariantArray>::VARIANTS.iter().flat_map(of_framework).collect()
    }

    /// Writes text such as "SOC 2 CC6.1, CC6.3; NIST 800-53 r5 AC-6".
    pub(crate) fn list(all: &[Self]) -> String {
        let frameworks = all.chunk_by(|a, b| a.framework == b.framework);
        let ids = |same: &[Self]| same.iter().map(|control| control.id).join(", ");
        frameworks.map(|same| format!("{} {}", same[0].framework, ids(same))).join("; ")
    }
}

/// An item of the CIS Amazon EKS Benchmark that asks to keep the holders of a permission to a
/// minimum. Only a person can judge that, so a report lists the holders and claims no pass.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::VariantArray,
)]
pub(crate) enum CisItem {
    #[serde(rename = "4.1.1")]
    ClusterAdmin,
    #[serde(rename = "4.1.2")]
    Secrets,
    #[serde(rename = "4.1.3")]
    Wildcards,
    #[serde(rename = "4.1.4")]
    Pods,
    #[serde(rename = "4.1.8")]
    Escalation,
    #[serde(rename = "4.1.9")]
    PersistentVolumes,
    #[serde(rename = "4.1.10")]
    NodeProxy,
    #[serde(rename = "4.1.11")]
    Webhooks,
    #[serde(rename = "4.1.12")]
    Tokens,
}

impl CisItem {
    fn ids(self) -> &'static [&'static str] {
        match self {
            Self::ClusterAdmin => &["4.1.1"],
            Self::Secrets => &["4.1.2"],
            Self::Wildcards => &["4.1.3"],
            Self::Pods => &["4.1.4"],
            Self::Escalation => &["4.1.8"],
            Self::PersistentVolumes => &["4.1.9"],
            Self::NodeProxy => &["4.1.10"],
            Self::Webhooks => &["4.1.11"],
            Self::Tokens => &["4.1.12"],
        }
    }

    /// Completes the phrase "those who …".
    pub(crate) fn holders(self) -> &'static str {
        match self {
            Self::ClusterAdmin => "are cluster admin",
            Self::Secrets => "can read Secrets",
            Self::Wildcards => "have a role with a wildcard",
            Self::Pods => "can create pods",
            Self::Escalation => "can bind, impersonate or escalate",
            Self::PersistentVolumes => "can create PersistentVolumes",
            Self::NodeProxy => "can use nodes/proxy",
            Self::Webhooks => "can change admission webhooks",
            Self::Tokens => "can create tokens for service accounts",
        }
    }
}

impl fmt::Display for CisItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.ids()[0])
    }
}

/// Who holds the permissions that the CIS Amazon EKS Benchmark asks to keep to a minimum. This is
/// neither a pass nor a failure. Service accounts, and the standard grants of nodes and AWS
/// services, are left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CisHolders {
    pub holders: Vec<CisHolder>,
    /// The reasons why the list may be incomplete.
    pub unknowns: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CisHolder {
    pub principal: String,
    /// The items whose permission the principal has, in any namespace.
    pub items: Vec<CisItem>,
    /// The items for which that is not known, as when RBAC was not read.
    pub possible_items: Vec<CisItem>,
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn a_control_of_two_areas_is_named_once() {
        assert_eq!(
            Control::list(&Control::of(&[ControlArea::LeastPrivilege, ControlArea::Admins])),
            "SOC 2 CC6.1, CC6.3; ISO 27001:2022 A.5.15, A.8.3, A.8.2; PCI DSS 4.0 7.2.2, 7.2.5; \
             NIST 800-53 r5 AC-6, AC-6(5); CIS Amazon EKS 1.8.0 4.1.1"
        );
    }

    #[test]
    fn text_and_json_number_the_items_alike() {
        for item in CisItem::VARIANTS {
            assert_eq!(serde_json::to_value(item).unwrap(), item.to_string());
        }
    }
}
