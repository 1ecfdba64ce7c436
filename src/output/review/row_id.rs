//! The `row_id` of a sign-off sheet, which is the same in every scan that finds the same access.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::names::HolderId;
use crate::model::{ClusterArn, stable_id};
use crate::output::who::ReviewLevel;

/// Written as `LEVEL-HOLDER-CHECK`. It starts with a word, so that no spreadsheet takes it for a
/// number or a date.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowId {
    pub level: ReviewLevel,
    pub holder: HolderId,
    /// A hash of the rest and of the row's clusters, which shows if any of them was edited.
    check: String,
}

const CHECK_LENGTH: usize = 8;

impl RowId {
    pub(super) fn new(level: ReviewLevel, holder: &str, clusters: &[ClusterArn]) -> Self {
        let check = stable_id(&[&level.to_string(), holder, &clusters.iter().sorted().join(" ")]);
        Self { level, holder: holder.to_owned(), check: check[..CHECK_LENGTH].to_owned() }
    }

    pub(super) fn is_for(&self, clusters: &[ClusterArn]) -> bool {
        *self == Self::new(self.level, &self.holder, clusters)
    }
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = self.level.to_string().replace(' ', "-");
        write!(f, "{level}-{}-{}", self.holder, self.check)
    }
}

impl FromStr for RowId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = text.to_lowercase();
        let (check, holder, level) = text.rsplitn(3, '-').collect_tuple().ok_or(())?;
        let mut levels = <ReviewLevel as strum::VariantArray>::VARIANTS.iter();
        let level = *levels.find(|it| it.to_string().replace(' ', "-") == level).ok_or(())?;
        Ok(Self { level, holder: holder.to_owned(), check: check.to_owned() })
    }
}
