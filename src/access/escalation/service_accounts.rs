//! Collects the service accounts that a route can pass through.

use std::collections::{BTreeMap, BTreeSet};

use super::stock::STOCK_CONTROLLER;
use crate::access::RbacIndex;
use crate::model::SERVICE_ACCOUNT;

/// The service accounts that have a binding or can assume a mapped role, by namespace.
#[derive(Clone, Default)]
pub(super) struct ServiceAccountNames(BTreeMap<String, BTreeSet<String>>);

impl ServiceAccountNames {
    pub(super) fn bound_in(rbac: Option<&RbacIndex>) -> Self {
        let mut names = Self::default();
        for username in rbac.into_iter().flat_map(RbacIndex::usernames).chain([STOCK_CONTROLLER]) {
            names.add(username);
        }
        let groups = rbac.into_iter().flat_map(RbacIndex::group_names);
        for namespace in groups.filter_map(|group| group.strip_prefix("system:serviceaccounts:")) {
            names.0.entry(namespace.to_owned()).or_default();
        }
        names
    }

    /// Ignores a username that is not a service account's.
    pub(super) fn add(&mut self, username: &str) {
        if let Some((namespace, name)) = service_account(username) {
            self.0.entry(namespace.to_owned()).or_default().insert(name.to_owned());
        }
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.0.get(namespace).into_iter().flatten().map(String::as_str)
    }
}

/// Splits a service account's username into its namespace and name.
pub(super) fn service_account(username: &str) -> Option<(&str, &str)> {
    username.strip_prefix(SERVICE_ACCOUNT)?.split_once(':')
}
