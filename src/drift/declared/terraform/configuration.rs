//! Distinguishes a value that depends on another resource from one that is left to EKS.
//!
//! A plan marks both as unknown when it creates an access entry, so only the plan's `configuration`
//! tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::raw::{Raw, scalar};
use crate::drift::declared::Entry;

/// The attributes of `aws_eks_access_entry` that EKS fills in if they are not set.
const DEFAULTED: [&str; 2] = [Entry::GROUPS, Entry::USERNAME];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration<'a> {
    #[serde(borrow, alias = "module")]
    root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module<'a> {
    #[serde(borrow)]
    resources: Vec<Block<'a>>,
    module_calls: BTreeMap<String, Configuration<'a>>,
}

#[derive(Deserialize)]
struct Block<'a> {
    address: String,
    #[serde(borrow)]
    expressions: Raw<'a>,
}

impl Configuration<'_> {
    /// Returns the attributes that the entry at this address leaves to EKS. An attribute that comes
    /// from a variable or a local counts too, because modules pass null that way and a plan does
    /// not show what locals hold.
    pub(super) fn defaulted(&self, address: &str) -> BTreeSet<&'static str> {
        let expressions: Value =
            self.block(address).and_then(|block| scalar(block.expressions)).unwrap_or_default();
        let is_input = |name: &str| {
            ["var.", "each.", "local.", "count."].iter().any(|prefix| name.starts_with(prefix))
        };
        let is_defaulted = |field: &&str| {
            let references = expressions[*field]["references"].as_array().into_iter().flatten();
            references.filter_map(Value::as_str).all(is_input)
        };
        DEFAULTED.into_iter().filter(is_defaulted).collect()
    }

    /// Returns the attributes that the entry's code surely leaves out, or sets to null.
    pub(super) fn omitted(&self, address: &str) -> BTreeSet<String> {
        let expressions: Option<Value> =
            self.block(address).and_then(|block| scalar(block.expressions));
        let is_omitted = |field: &&str| {
            expressions.as_ref().is_some_and(|all| {
                all.get(*field)
                    .is_none_or(|expression| expression.get("constant_value") == Some(&Value::Null))
            })
        };
        DEFAULTED.into_iter().filter(is_omitted).map(str::to_owned).collect()
    }

    fn block(&self, address: &str) -> Option<&Block<'_>> {
        let address = without_keys(address);
        let mut module = &self.root_module;
        let mut rest = address.as_str();
        while let Some((name, inner)) =
            rest.strip_prefix("module.").and_then(|path| path.split_once('.'))
        {
            module = &module.module_calls.get(name)?.root_module;
            rest = inner;
        }
        module.resources.iter().find(|block| block.address == rest)
    }
}

/// `module.a["x.y"].b.c[0]` becomes `module.a.b.c`.
fn without_keys(address: &str) -> String {
    let mut parts = address.split('[');
    let head = parts.next().unwrap_or_default();
    parts
        .fold(head.to_owned(), |all, part| all + part.rsplit_once(']').map_or("", |(_, rest)| rest))
}
