//! Turns an access policy, or the bindings of a subject, into a part of an identity's permissions.

use std::sync::Arc;

use itertools::Itertools;

use super::cluster_graph::Source;
use super::permissions::{Held, Part};
use super::service_accounts::as_service_account;
use crate::access::permissions::Permission;
use crate::model::{AccessPolicy, Binding};

/// Says whether a permission is the one that a search is for.
pub(in crate::access) type Goal<'a> = &'a dyn Fn(Permission<'_>) -> bool;

pub(super) fn part_of(held: Vec<Held>, goal: Goal<'_>) -> Part {
    let is_goal = held.iter().any(|held| goal(held.permission()));
    let mut part = Part::from_iter(held);
    part.is_goal = is_goal;
    part
}

impl Source {
    pub(super) fn part(&self, goal: Goal<'_>) -> Part {
        match self {
            Self::Policy(policy) => {
                let by = Arc::from(policy.to_string());
                let rules = Arc::new(AccessPolicy::rules_of(&policy.name));
                let held = policy.permissions().into_iter().map(|it| it.namespace).dedup().map(
                    |namespace| Held {
                        by: Arc::clone(&by),
                        namespace: namespace.map(str::to_owned),
                        rules: Arc::<&[_]>::clone(&rules),
                    },
                );
                part_of(held.collect(), goal)
            }
            Self::Bindings(bindings) => {
                let held = bindings.bound.iter().map(|bound| Held {
                    // A route names a service account before it names that account's binding.
                    by: match as_service_account(&bound.subject) {
                        Some(_) => bound.binding.to_string().into(),
                        None => bound.to_string().into(),
                    },
                    namespace: bound.binding.namespace.clone(),
                    rules: Arc::<Binding>::clone(&bound.binding),
                });
                let mut part = part_of(held.collect(), goal);
                part.bindings = bindings.bound.iter().map(|it| Arc::clone(&it.binding)).collect();
                part
            }
        }
    }
}
