//! The roles and users whose proved changes need no alert.

use serde::Deserialize;

use crate::access::PrincipalPattern;
use crate::model::Principal;

#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct TrustedWriters(Vec<TrustedWriter>);

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
struct TrustedWriter(PrincipalPattern);

impl TryFrom<String> for TrustedWriter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = PrincipalPattern::parse_exempt(&text);
        pattern.map(Self).map_err(|problem| format!("in trusted_writers, {problem}"))
    }
}

impl TrustedWriters {
    /// Reads what [`Self::as_text`] gave. A pattern that this release refuses trusts nobody.
    pub(crate) fn from_text(patterns: &[String]) -> Self {
        Self(patterns.iter().filter_map(|text| text.clone().try_into().ok()).collect())
    }

    pub(crate) fn as_text(&self) -> Vec<String> {
        self.patterns().map(|pattern| pattern.as_written().to_owned()).collect()
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &PrincipalPattern> {
        self.0.iter().map(|writer| &writer.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, writer: &Principal) -> bool {
        self.patterns().any(|pattern| pattern.matches(writer))
    }
}
