//! Reads the roles and bindings of RBAC, as the API server serves them and manifests write them.

use serde::Deserialize;

use crate::model::{Binding, PolicyRule, RbacSubject, RoleRef, service_account_username};

#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct RoleObject {
    pub metadata: Metadata,
    pub rules: Option<Vec<PolicyRule>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BindingObject {
    pub metadata: Metadata,
    subjects: Option<Vec<Reference>>,
    role_ref: Reference,
}

#[derive(Deserialize)]
struct Reference {
    kind: String,
    name: String,
    namespace: Option<String>,
}

impl BindingObject {
    /// Converts the binding, unless it has no subjects. Bindings to control plane users are kept,
    /// because aws-auth can give a principal any username.
    pub(crate) fn binding(self) -> Option<Binding> {
        let Metadata { name, namespace } = self.metadata;
        let subjects = self.subjects?.into_iter().filter_map(|subject| match &*subject.kind {
            "User" => Some(RbacSubject::User(subject.name)),
            "Group" => Some(RbacSubject::Group(subject.name)),
            "ServiceAccount" => {
                let own = subject.namespace.filter(|namespace| !namespace.is_empty());
                let own = own.or_else(|| namespace.clone())?;
                Some(RbacSubject::User(service_account_username(&own, &subject.name)))
            }
            _ => None,
        });
        let subjects: Vec<_> = subjects.collect();
        let role = match &*self.role_ref.kind {
            "Role" => RoleRef::Role(self.role_ref.name),
            _ => RoleRef::ClusterRole(self.role_ref.name),
        };
        let rules = Vec::new();
        (!subjects.is_empty()).then_some(Binding { name, namespace, subjects, role, rules })
    }
}
