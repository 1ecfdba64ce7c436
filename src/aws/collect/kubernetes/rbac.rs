//! Reads the four RBAC lists. Keeps only the bindings that can apply to an IAM principal, or can
//! lead one to cluster admin.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api_server::{ApiServer, rejected};
use super::https::{RbacKind, Read};
use crate::access::is_step;
use crate::aws::call::{CallError, Pager, required};
use crate::model::{Binding, Rbac, ServiceAccounts, namespaces_in};
use crate::parse::rbac::{BindingObject, RoleObject};

const PAGE_SIZE: NonZeroU16 = NonZeroU16::new(500).unwrap();
/// All pages of all four lists must be read within this time.
const RBAC_TIMEOUT: Duration = Duration::from_mins(2);

/// Holds one copy of each distinct binding, which the clusters of a fleet share.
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

impl ApiServer {
    pub(in crate::aws::collect) async fn rbac(
        &self,
        pool: &BindingPool,
        service_accounts: ServiceAccounts,
    ) -> Result<Rbac, CallError> {
        let mut other_namespaces = BTreeSet::new();
        let reading =
            tokio::time::timeout(RBAC_TIMEOUT, self.joined_bindings(&mut other_namespaces));
        let mut bindings = reading.await.unwrap_or(Err(CallError::TimedOut))?;
        other_namespaces.extend(bindings.iter().flat_map(namespaces_in).map(str::to_owned));
        let runs_karpenter = Some(bindings.iter().any(Binding::is_for_karpenter));
        if service_accounts == ServiceAccounts::Steps {
            bindings.retain_mut(keep_steps);
        }
        for kept in bindings.iter().flat_map(namespaces_in) {
            other_namespaces.remove(kept);
        }
        // `into_iter` would reuse the allocation of the unshared bindings, which is 17 times as
        // large.
        let bindings = bindings.drain(..).map(|binding| pool.share(binding)).collect();
        Ok(Rbac { bindings, service_accounts, other_namespaces, runs_karpenter })
    }

    /// Returns the bindings, each with the rules of its role. The lists are read one after another,
    /// so that a cluster needs only one connection. The namespace of every object is added to
    /// `namespaces`.
    async fn joined_bindings(
        &self,
        namespaces: &mut BTreeSet<String>,
    ) -> Result<Vec<Binding>, CallError> {
        let mut bindings = Vec::new();
        for kind in [RbacKind::ClusterRoleBinding, RbacKind::RoleBinding] {
            self.for_each_item(kind, |served: BindingObject| {
                namespaces.extend(served.metadata.namespace.clone());
                bindings.extend(served.binding());
            })
            .await?;
        }
        let mut bound: HashMap<_, _> =
            bindings.iter().map(|binding| (binding.role_key(), Vec::new())).collect();
        for kind in [RbacKind::ClusterRole, RbacKind::Role] {
            self.for_each_item(kind, |RoleObject { metadata, rules }| {
                namespaces.extend(metadata.namespace.clone());
                if let Some(slot) = bound.get_mut(&(metadata.namespace, metadata.name)) {
                    *slot = rules.unwrap_or_default();
                }
            })
            .await?;
        }
        for binding in &mut bindings {
            binding.rules = bound.get(&binding.role_key()).cloned().unwrap_or_default();
        }
        bindings.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        Ok(bindings)
    }

    /// Passes every item of a list to `take`. If a page is too large, smaller pages are requested.
    async fn for_each_item<T: DeserializeOwned>(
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
        let mut pager = Pager::default();
        let mut limit = PAGE_SIZE;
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

/// If a binding's subjects are all service accounts, keeps only its rules that can be a step toward
/// cluster admin. Returns whether the binding is still needed.
fn keep_steps(binding: &mut Binding) -> bool {
    if !binding.is_only_for_service_accounts() {
        return true;
    }
    binding.rules.retain(is_step);
    !binding.rules.is_empty()
}
