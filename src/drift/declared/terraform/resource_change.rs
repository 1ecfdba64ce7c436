//! One item of a plan's `resource_changes`.

use serde::Deserialize;

use super::raw::{Raw, Values};
use super::state::ShownResource;
use crate::drift::declared::error::FileError;

#[derive(Deserialize)]
pub(super) struct ResourceChange<'a> {
    pub address: String,
    pub previous_address: Option<String>,
    pub module_address: Option<String>,
    #[serde(default)]
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(borrow)]
    pub change: Sides<'a>,
}

#[derive(Deserialize)]
pub(super) struct Sides<'a> {
    pub actions: Vec<String>,
    #[serde(borrow)]
    pub before: Raw<'a>,
    pub after: Raw<'a>,
    pub after_unknown: Raw<'a>,
    pub after_sensitive: Raw<'a>,
}

impl<'a> ResourceChange<'a> {
    pub(super) fn kept(module: &str, shown: &ShownResource<'a>) -> Self {
        let (actions, before, after) = (vec!["no-op".to_owned()], shown.values, shown.values);
        Self {
            address: shown.address.clone(),
            previous_address: None,
            module_address: Some(module.to_owned()).filter(|module| !module.is_empty()),
            mode: shown.mode.clone(),
            type_name: shown.type_name.clone(),
            change: Sides { actions, before, after, after_unknown: None, after_sensitive: None },
        }
    }

    pub(super) fn does(&self, action: &str) -> bool {
        self.change.actions.iter().any(|listed| listed == action)
    }

    pub(super) fn writes(&self) -> bool {
        self.does("create") || self.does("update")
    }

    pub(super) fn is_changed(&self) -> bool {
        self.writes() || self.does("delete")
    }

    /// Whether the resource has values that are known only after apply.
    pub(super) fn is_pending(&self) -> bool {
        self.does("create") || self.does("read")
    }

    /// Whether the plan marks the attribute, or a part of it, as sensitive.
    pub(super) fn is_sensitive(&self, pointer: &str) -> bool {
        // These marks have the same shape as those of unknown values.
        let marks = Values::parse(None, self.change.after_sensitive);
        marks.map_or(true, |marks| marks.is_partly_unknown(pointer))
    }

    /// Returns the values after the apply, as the plan shows them.
    pub(super) fn after(&self) -> Result<Values, FileError> {
        Values::parse(self.change.after, self.change.after_unknown)
    }
}
