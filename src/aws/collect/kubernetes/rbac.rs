//! The four RBAC lists, reduced to the bindings that can apply to an IAM principal or lead one to admin.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::https::{RbacKind, Read};
use super::{ApiServer, rejected};
use crate::access::is_step;
use crate::aws::call::{CallError, Pager, required};
use crate::model::{
    Binding, PolicyRule, Rbac, RbacSubject, RoleRef, SERVICE_ACCOUNT, ServiceAccounts,
};

const PAGE_SIZE: NonZeroU16 = NonZeroU16::new(500).unwrap();
/// For all pages of all four lists.
const RBAC_TIMEOUT: Duration = Duration::from_mins(2);

/// One copy of each distinct binding in a fleet.
#[derive(Default)]
pub(in crate::aws::collect) struct BindingPool(Mutex<HashSet<Arc<Binding>>>);

impl BindingPool {
    fn share(&self, binding: Binding) -> Arc<Binding> {
        let mut pool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shared) = pool.get(&binding) {
            return Arc::clone(shared);
        }
        let shared = Arc::new(binding);
        pool.insert(Arc::clone(&shared));
        shared
    }
}

#[derive(Deserialize)]
struct List<T> {
    kind: String,
    metadata: ListMetadata,
    items: Vec<T>,
}

#[derive(Deserialize)]
struct ListMetadata {
    r#continue: Option<String>,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServedBinding {
    metadata: Metadata,
    subjects: Option<Vec<Reference>>,
    role_ref: Reference,
}

#[derive(Deserialize)]
struct Reference {
    kind: String,
    name: String,
    namespace: Option<String>,
}

#[derive(Deserialize)]
struct ServedRole {
    metadata: Metadata,
    rules: Option<Vec<PolicyRule>>,
}

/// A role's namespace, if it has one, and its name.
type RoleKey = (Option<String>, String);

impl ApiServer {
    pub(in crate::aws::collect) async fn rbac(
        &self,
        pool: &BindingPool,
        service_accounts: ServiceAccounts,
    ) -> Result<Rbac, CallError> {
        let reading = tokio::time::timeout(RBAC_TIMEOUT, self.joined_bindings());
        let mut bindings = reading.await.unwrap_or(Err(CallError::TimedOut))?;
        if service_accounts == ServiceAccounts::Steps {
            bindings.retain_mut(keep_steps);
        }
        // `into_iter` would keep the allocation of the unshared bindings, which is 17 times as large.
        let bindings = bindings.drain(..).map(|binding| pool.share(binding)).collect();
        Ok(Rbac { bindings, service_accounts })
    }

    /// The lists are read one after another, so that a cluster takes one connection.
    async fn joined_bindings(&self) -> Result<Vec<Binding>, CallError> {
        let mut bindings = Vec::new();
        for kind in [RbacKind::ClusterRoleBinding, RbacKind::RoleBinding] {
            self.each(kind, |served| bindings.extend(with_subjects(served))).await?;
        }
        let mut bound: HashMap<_, _> = bindings.iter().map(|b| (role_key(b), Vec::new())).collect();
        for kind in [RbacKind::ClusterRole, RbacKind::Role] {
            self.each(kind, |ServedRole { metadata, rules }| {
                if let Some(slot) = bound.get_mut(&(metadata.namespace, metadata.name)) {
                    *slot = rules.unwrap_or_default();
                }
            })
            .await?;
        }
        for binding in &mut bindings {
            binding.rules = bound.get(&role_key(binding)).cloned().unwrap_or_default();
        }
        bindings.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        Ok(bindings)
    }

    async fn each<T: DeserializeOwned>(
        &self,
        kind: RbacKind,
        mut take: impl FnMut(T),
    ) -> Result<(), CallError> {
        let parse = |status, body: &[u8]| {
            if status != 200 {
                return Err(rejected(status, body));
            }
            let list = serde_json::from_slice::<List<T>>(body).ok();
            required(list.filter(|list| list.kind == format!("{kind}List")))
        };
        let (mut pager, mut limit) = (Pager::default(), PAGE_SIZE);
        loop {
            let read = Read::List { kind, limit, r#continue: pager.token() };
            let page = match (self.get(&read, parse).await, NonZeroU16::new(limit.get() / 4)) {
                (Err(CallError::TooLarge { .. }), Some(smaller)) => {
                    limit = smaller;
                    continue;
                }
                (page, _) => page?,
            };
            page.items.into_iter().for_each(&mut take);
            if !pager.advance(page.metadata.r#continue)? {
                return Ok(());
            }
        }
    }
}

/// Bindings to control-plane users stay: aws-auth can give a principal any username at all.
fn with_subjects(served: ServedBinding) -> Option<Binding> {
    let Metadata { name, namespace } = served.metadata;
    let subjects = served.subjects?.into_iter().filter_map(|subject| match &*subject.kind {
        "User" => Some(RbacSubject::User(subject.name)),
        "Group" => Some(RbacSubject::Group(subject.name)),
        "ServiceAccount" => {
            let own =
                subject.namespace.filter(|it| !it.is_empty()).or_else(|| namespace.clone())?;
            Some(RbacSubject::User(format!("{SERVICE_ACCOUNT}{own}:{}", subject.name)))
        }
        _ => None,
    });
    let subjects: Vec<_> = subjects.collect();
    let role = match &*served.role_ref.kind {
        "Role" => RoleRef::Role(served.role_ref.name),
        _ => RoleRef::ClusterRole(served.role_ref.name),
    };
    (!subjects.is_empty()).then_some(Binding { name, namespace, subjects, role, rules: Vec::new() })
}

/// Cuts a binding to service accounts alone down to the steps toward admin. Returns whether any
/// of it is left.
fn keep_steps(binding: &mut Binding) -> bool {
    let is_service_account = |it: &RbacSubject| matches!(it, RbacSubject::User(name) if name.starts_with(SERVICE_ACCOUNT));
    if !binding.subjects.iter().all(is_service_account) {
        return true;
    }
    binding.rules.retain(is_step);
    !binding.rules.is_empty()
}

fn role_key(binding: &Binding) -> RoleKey {
    match &binding.role {
        RoleRef::Role(name) => (binding.namespace.clone(), name.clone()),
        RoleRef::ClusterRole(name) => (None, name.clone()),
    }
}
