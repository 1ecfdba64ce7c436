//! The three data keys of aws-auth, the items that they hold, and the limit on their size.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::spelling::nearest;
use crate::model::{Principal, PrincipalKind};
use crate::parse::yaml::{OverLimit, Span};

/// Kubernetes stores at most this many bytes in the values of one ConfigMap.
pub(crate) const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[strum(prefix = "map")]
pub(crate) enum DataKey {
    Roles,
    Users,
    Accounts,
}

impl DataKey {
    pub(crate) const ALL: [Self; 3] = [Self::Roles, Self::Users, Self::Accounts];

    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }

    /// Returns the data key that a row for this principal belongs in.
    pub(crate) fn of(principal: &Principal) -> Self {
        if principal.kind == PrincipalKind::Role { Self::Roles } else { Self::Users }
    }

    /// Names the field that holds the ARN in this key's rows.
    pub(crate) fn arn_field(self) -> &'static str {
        if self == Self::Users { "userarn" } else { "rolearn" }
    }

    /// Returns the data key that `written` is, or was probably meant to be.
    pub(super) fn resembling(written: &str) -> Option<&'static str> {
        nearest(written, &Self::ALL.map(Self::as_str))
    }
}

/// An item of `mapRoles` or `mapUsers` that loads. Positions are within that key's text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Row {
    pub key: DataKey,
    pub arn: String,
    pub username: String,
    pub groups: Vec<String>,
    /// The position of the ARN's value.
    pub span: Span,
    /// The lines of the whole item.
    pub lines: RangeInclusive<usize>,
}

/// An item of `mapAccounts` that loads. It need not be an account ID, and may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct AccountRow {
    pub account: String,
    pub span: Span,
}

pub(super) fn check_size(data: &BTreeMap<String, String>) -> Result<(), OverLimit> {
    if data.values().map(String::len).sum::<usize>() > MAX_CONFIG_MAP_BYTES {
        let fix = "Kubernetes would refuse it too, so remove mappings";
        return Err(OverLimit::Size { what: "ConfigMap", limit: MAX_CONFIG_MAP_BYTES, fix });
    }
    Ok(())
}

/// Whether a data key holds only blanks or an empty pair of quotes.
pub(super) fn is_blank(text: &str) -> bool {
    matches!(text.trim(), "" | "\"\"" | "''" | "``")
}
