//! Looks up what each EKS access policy allows, in `policies.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::permissions::{Permission, Rules, everything};
use crate::model::{AccessPolicy, PolicyRule, PolicyScope};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Definition {
    rules: Vec<PolicyRule>,
    at_most: Vec<PolicyRule>,
    undocumented: bool,
    connects: bool,
}

static POLICIES: LazyLock<BTreeMap<String, Definition>> = LazyLock::new(|| {
    let mut policies: BTreeMap<String, Definition> =
        serde_saphyr::from_str(include_str!("policies.yaml")).expect("the tests load this file");
    for policy in policies.values_mut() {
        if policy.undocumented {
            policy.at_most = everything().into();
        }
        for rule in policy.rules.iter_mut().chain(&mut policy.at_most) {
            rule.withholds_connections = !policy.connects;
        }
    }
    policies
});

impl AccessPolicy {
    /// Whether EKS gives this policy to the role of a capability (ACK, kro or Argo CD).
    pub(crate) fn is_for_capability(&self) -> bool {
        let prefixes = ["AmazonEKSACK", "AmazonEKSKRO", "AmazonEKSArgoCD"];
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    /// Whether AWS offers this policy for people and pipelines, and gives it to none of its own
    /// services.
    pub(super) fn is_for_people(&self) -> bool {
        let kind = self.name.strip_prefix("AmazonEKS").and_then(|rest| rest.strip_suffix("Policy"));
        matches!(
            kind,
            Some(
                "ClusterAdmin"
                    | "Admin"
                    | "AdminView"
                    | "Edit"
                    | "View"
                    | "SecretAdmin"
                    | "SecretReader"
            )
        )
    }

    /// Whether this release lists the policy. AWS adds policies, and an unlisted one may give
    /// admin.
    pub(crate) fn is_known(&self) -> bool {
        POLICIES.contains_key(&self.name)
    }

    /// Whether AWS publishes the policy's rules. The undocumented policies are for AWS's own
    /// components.
    pub(super) fn is_documented(&self) -> bool {
        POLICIES.get(&self.name).is_some_and(|definition| !definition.undocumented)
    }

    pub(super) fn rules_of(name: &str) -> &'static [PolicyRule] {
        POLICIES.get(name).map_or(&[], |definition| &definition.rules)
    }

    pub(super) fn permissions(&self) -> Vec<Permission<'_>> {
        let rules = match POLICIES.get(&self.name) {
            Some(Definition { rules, at_most, .. }) => {
                vec![Rules::Exactly(rules), Rules::AtMost(&self.name, at_most)]
            }
            None => vec![Rules::Unknown(&self.name)],
        };
        let namespaces = match &self.scope {
            PolicyScope::Cluster => vec![None],
            PolicyScope::Namespaces(names) => names.iter().map(|name| Some(&**name)).collect(),
        };
        let within = |namespace| rules.iter().map(move |&rules| Permission { rules, namespace });
        namespaces.into_iter().flat_map(within).collect()
    }
}
