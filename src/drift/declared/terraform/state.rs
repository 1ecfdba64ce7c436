//! Reads the two layouts of a state: the raw file, and the output of `show -json`.

use serde::Deserialize;
use serde_json::Value;

use super::attributes::{Attributes, Kind};
use super::raw::{Raw, part};
use crate::drift::declared::error::FileError;
use crate::drift::declared::{Resource, ResourceAction};

#[derive(Deserialize)]
pub(super) struct Block<'a> {
    #[serde(default)]
    module: String,
    #[serde(default)]
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    #[serde(borrow)]
    instances: Raw<'a>,
}

#[derive(Deserialize)]
struct Instance<'a> {
    index_key: Option<Value>,
    /// This is set on an old object that was replaced and is still to be deleted.
    deposed: Option<String>,
    #[serde(borrow)]
    attributes: Raw<'a>,
}

/// Reads the resources of a raw state file.
pub(super) fn raw(blocks: Vec<Block<'_>>) -> Result<Vec<Resource>, FileError> {
    let mut resources = Vec::new();
    for Block { module, mode, type_name, name, instances } in blocks {
        let Some(kind) = Kind::of(&mode, &type_name) else { continue };
        let dot = if module.is_empty() { "" } else { "." };
        let data = if kind == Kind::Lookup { "data." } else { "" };
        let instances: Vec<Instance<'_>> = part(instances, "a resource's instances")?;
        for instance in instances.into_iter().filter(|instance| instance.deposed.is_none()) {
            let index = instance.index_key.map(|key| format!("[{key}]")).unwrap_or_default();
            let address = format!("{module}{dot}{data}{type_name}.{name}{index}");
            resources.extend(resource(kind, address, &module, instance.attributes)?);
        }
    }
    Ok(resources)
}

#[derive(Default, Deserialize)]
pub(super) struct Values<'a> {
    #[serde(borrow, default)]
    root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module<'a> {
    address: String,
    #[serde(borrow)]
    resources: Vec<ShownResource<'a>>,
    child_modules: Vec<Module<'a>>,
}

#[derive(Deserialize)]
pub(super) struct ShownResource<'a> {
    pub address: String,
    #[serde(default)]
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    deposed_key: Option<String>,
    #[serde(borrow)]
    pub values: Raw<'a>,
}

impl<'a> Values<'a> {
    /// Lists the resources, each with the address of its module.
    pub(super) fn resources(&self) -> Vec<(&str, &ShownResource<'a>)> {
        let mut resources = Vec::new();
        let mut modules = vec![&self.root_module];
        while let Some(module) = modules.pop() {
            modules.extend(module.child_modules.iter().rev());
            let current = module.resources.iter().filter(|shown| shown.deposed_key.is_none());
            resources.extend(current.map(|shown| (&*module.address, shown)));
        }
        resources
    }
}

/// Reads the resources of `show -json`.
pub(super) fn shown(values: &Values<'_>) -> Result<Vec<Resource>, FileError> {
    let mut resources = Vec::new();
    for (module, shown) in values.resources() {
        if let Some(kind) = Kind::of(&shown.mode, &shown.type_name) {
            resources.extend(resource(kind, shown.address.clone(), module, shown.values)?);
        }
    }
    Ok(resources)
}

fn resource(
    kind: Kind,
    address: String,
    module: &str,
    values: Raw<'_>,
) -> Result<Option<Resource>, FileError> {
    let Some((cluster, now)) = Attributes::known(kind, values)?.wanted()? else {
        return Ok(None);
    };
    let change = if kind == Kind::Lookup {
        ResourceAction::Lookup { now }
    } else {
        ResourceAction::Keep { now }
    };
    Ok(Some(Resource { module: module.to_owned(), ..Resource::new(address, cluster, change) }))
}
