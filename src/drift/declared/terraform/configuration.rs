//! Reads a plan's `configuration`, which says what each attribute's expression refers to.
//!
//! It leaves out locals, dynamic blocks, and all the text of an expression that has a reference.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::address::{Address, Step};
use super::raw::{Raw, scalar};
use crate::drift::declared::{ClusterHint, Entry};
use crate::model::ClusterArn;

/// The attributes of `aws_eks_access_entry` that EKS fills in if they are not set.
pub(super) const DEFAULTED: [&str; 2] = [Entry::GROUPS, Entry::USERNAME];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
    pub provider_config: BTreeMap<String, Provider<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Provider<'a> {
    pub name: String,
    pub module_address: String,
    #[serde(borrow)]
    pub expressions: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Module<'a> {
    #[serde(borrow, deserialize_with = "by_address")]
    resources: BTreeMap<String, Block<'a>>,
    #[serde(rename = "module_calls")]
    pub calls: BTreeMap<String, Block<'a>>,
    pub outputs: BTreeMap<String, Raw<'a>>,
}

/// A resource, a data source or the call of a module.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Block<'a> {
    address: String,
    #[serde(borrow)]
    expressions: Raw<'a>,
    pub for_each_expression: Raw<'a>,
    pub provisioners: Raw<'a>,
    pub provider_config_key: String,
    module: Module<'a>,
}

fn by_address<'de: 'a, 'a, D: serde::Deserializer<'de>>(
    list: D,
) -> Result<BTreeMap<String, Block<'a>>, D::Error> {
    let blocks = Vec::<Block<'a>>::deserialize(list)?;
    Ok(blocks.into_iter().map(|block| (block.address.clone(), block)).collect())
}

impl Provider<'_> {
    /// Returns the cluster that a Kubernetes or Helm provider names in so many words: by a context
    /// that is an ARN, or in the arguments of `aws eks get-token`.
    pub(super) fn cluster(&self) -> Option<ClusterHint> {
        let expressions = scalar(self.expressions)?;
        let words = constants(&expressions);
        let after = |flag| Some((*words.windows(2).find(|pair| pair[0] == flag)?)[1].to_owned());
        let arn = words.iter().find_map(|word| word.parse::<ClusterArn>().ok());
        arn.map(ClusterHint::from)
            .or_else(|| Some(ClusterHint::new(Some(after("--cluster-name")?), None, None)))
    }
}

/// Lists the strings in some expressions, besides their references.
fn constants(expressions: &Value) -> Vec<&str> {
    match expressions {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(constants).collect(),
        Value::Object(fields) if !fields.contains_key("references") => {
            fields.values().flat_map(constants).collect()
        }
        _ => Vec::new(),
    }
}

impl Block<'_> {
    pub(super) fn expressions(&self) -> Value {
        scalar(self.expressions).unwrap_or_default()
    }
}

impl<'a> Configuration<'a> {
    pub(super) fn module(&self, calls: &[Step<'_>]) -> Option<&Module<'a>> {
        calls
            .iter()
            .try_fold(&self.root_module, |module, call| Some(&module.calls.get(call.name)?.module))
    }

    pub(super) fn block(&self, address: &str) -> Option<&Block<'a>> {
        let Address { calls, block, .. } = Address::parse(address);
        self.module(&calls)?.resources.get(&block)
    }

    pub(super) fn provider(&self, address: &str) -> Option<&Provider<'a>> {
        self.provider_config.get(&self.block(address)?.provider_config_key)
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
}

/// Lists what an expression refers to, or all the expressions of a block. Terraform follows each
/// reference with its shorter forms, which are left out.
pub(super) fn references(expression: &Value) -> Vec<&str> {
    match expression {
        Value::Object(fields) if fields.contains_key("constant_value") => Vec::new(),
        Value::Object(fields) => match fields.get("references").and_then(Value::as_array) {
            Some(listed) => {
                let mut all: Vec<_> = listed.iter().filter_map(Value::as_str).collect();
                all.dedup_by(|next, kept| {
                    kept.strip_prefix(*next).is_some_and(|rest| rest.starts_with(['.', '[']))
                });
                all
            }
            None => fields.values().flat_map(references).collect(),
        },
        Value::Array(blocks) => blocks.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}
