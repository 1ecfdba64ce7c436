//! An item of `accepted_gaps`, which silences the gaps that it matches.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::exception::Exception;
use crate::model::{
    AccountId, Cause, ClusterFilter, ClusterPattern, Gap, MuteNote, RegionPattern, Source,
    TextPattern,
};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WrittenAcceptedGap")]
pub(super) struct AcceptedGap {
    source: Option<Source>,
    kind: Option<Cause>,
    location: ClusterFilter,
    input: Option<TextPattern>,
    note: MuteNote,
}

/// Matches a gap if every field that is given does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "AcceptedGap")]
pub(super) struct WrittenAcceptedGap {
    source: Option<Source>,
    kind: Option<Cause>,
    account: Option<AccountId>,
    /// A Region, which takes `*` and `?`.
    #[schemars(with = "Option<String>")]
    region: Option<RegionPattern>,
    /// A name or ARN, which takes `*` and `?`.
    #[schemars(with = "Option<String>")]
    cluster: Option<ClusterPattern>,
    /// The path or URL of a declared source or a snapshot, or the address of a plan's resource. It
    /// takes `*` and `?`.
    input: Option<String>,
    reason: String,
    owner: String,
    /// The last day on which it applies, in UTC.
    #[serde(default, deserialize_with = "crate::model::date::optional")]
    expires: Option<Date>,
}

impl From<WrittenAcceptedGap> for AcceptedGap {
    fn from(gap: WrittenAcceptedGap) -> Self {
        Self {
            source: gap.source,
            kind: gap.kind,
            location: ClusterFilter {
                accounts: gap.account.map(|account| vec![account]),
                regions: gap.region.map(|region| vec![region.0]),
                clusters: gap.cluster.map(|cluster| vec![cluster]),
                ..ClusterFilter::default()
            },
            input: gap.input.as_deref().map(TextPattern::with_wildcards),
            note: MuteNote { reason: gap.reason, owner: gap.owner, expires: gap.expires },
        }
    }
}

impl Exception for AcceptedGap {
    type Item<'a> = &'a Gap;
    const KEY: &str = "accepted_gaps";

    fn matches(&self, gap: &Gap) -> bool {
        let matches_input =
            |pattern: &TextPattern| gap.input.as_ref().is_some_and(|input| pattern.matches(input));
        self.source.is_none_or(|source| source == gap.source)
            && self.kind.is_none_or(|kind| kind == gap.kind)
            && self.location.matches(gap)
            && self.input.as_ref().is_none_or(matches_input)
    }

    fn matches_everything(&self) -> bool {
        matches!(self, Self { source: None, kind: None, input: None, .. })
            && self.location.is_everything()
    }

    fn note(&self) -> &MuteNote {
        &self.note
    }
}
