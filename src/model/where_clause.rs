//! How the config writes a filter of clusters: as a `where`, or as the same fields in a route.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{AccountId, ClusterPattern, WILDCARDS, is_label};

/// Selects a cluster if every field that is given does; a list does if any of its items does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "ClusterFilter")]
pub(crate) struct WhereClause {
    pub accounts: Option<Vec<AccountId>>,
    /// IDs such as `ou-ab12-cdef3456`, at any depth above the account.
    #[schemars(with = "Option<Vec<String>>")]
    pub organizational_units: Option<Vec<UnitId>>,
    /// Names or ARNs, which take `*` and `?`.
    #[schemars(with = "Option<Vec<String>>")]
    pub clusters: Option<Vec<ClusterPattern>>,
    /// The cluster must have all of these tags. A value takes `*` and `?`.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub tags: Option<BTreeMap<TagKey, String>>,
}

/// The ID of an organizational unit, or of the organization's root.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct UnitId(pub(super) String);

impl TryFrom<String> for UnitId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let rest = id.strip_prefix("ou-").or(id.strip_prefix("r-"));
        if rest.is_some_and(|rest| is_label(rest, "-") && !rest.contains(char::is_uppercase)) {
            return Ok(Self(id));
        }
        Err(format!(
            "{id:?} is not the ID of an organizational unit; write it like ou-ab12-cdef3456"
        ))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TagKey(pub(super) String);

impl TryFrom<String> for TagKey {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        if key.contains(WILDCARDS) {
            return Err(format!(
                "{key:?} matches no tag, because only a tag's value takes wildcards; write the \
                whole key"
            ));
        }
        Ok(Self(key))
    }
}
