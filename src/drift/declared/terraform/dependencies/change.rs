//! A planned change to a resource of any type.

use serde_json::Value;

use crate::drift::declared::error::FileError;
use crate::drift::declared::terraform::raw::{Raw, part};
use crate::drift::declared::terraform::resource_change::ResourceChange;

/// A change with its attributes parsed.
pub(super) struct Change<'a> {
    pub planned: &'a ResourceChange<'a>,
    pub before: Value,
    pub after: Value,
}

impl<'a> Change<'a> {
    pub(super) fn parse(planned: &'a ResourceChange<'a>) -> Result<Self, FileError> {
        let values = |raw| part::<Value>(raw, "a resource's attributes");
        Ok(Self {
            planned,
            before: values(planned.change.before)?,
            after: values(planned.change.after)?,
        })
    }

    pub(super) fn is(&self, type_names: &[&str]) -> bool {
        type_names.contains(&self.planned.type_name.as_str())
    }

    pub(super) fn does(&self, action: &str) -> bool {
        self.planned.does(action)
    }

    pub(super) fn writes(&self) -> bool {
        self.does("create") || self.does("update")
    }
}

/// Whether the word is in the resource's address or in any of its values. Case is ignored, and `_`
/// counts as `-`.
pub(super) fn mentions(change: &ResourceChange<'_>, word: &str) -> bool {
    let values = [change.change.before, change.change.after]
        .map(|raw: Raw<'_>| raw.map_or("", |raw| raw.get()));
    let mut texts = values.into_iter().chain([change.address.as_str()]);
    texts.any(|text| text.to_ascii_lowercase().replace('_', "-").contains(word))
}

pub(super) fn mentions_aws_auth(change: &ResourceChange<'_>) -> bool {
    mentions(change, "aws-auth") || mentions(change, "maproles")
}
