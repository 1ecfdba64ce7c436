//! Parses and validates the YAML config file.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::blanks;
use super::options::{AlertOptions, AuditOptions, CredentialOptions, ScanOptions, ShardOptions};
use crate::parse::text::refuse_nul;
use crate::rules::policy::{Policy, PolicyOptions};
use crate::state::config::{Overrides, RouteOptions};

/// The settings of eks-access-auditor. A flag or an `AUDITOR_*` variable overrides its key.
#[derive(Debug, Clone, Default, JsonSchema)]
#[schemars(title = "Config", deny_unknown_fields)]
pub(crate) struct ConfigFile {
    #[schemars(flatten)]
    pub credentials: CredentialOptions,
    #[schemars(flatten)]
    pub scan: ScanOptions,
    #[schemars(flatten)]
    pub audit: AuditOptions,
    #[schemars(flatten)]
    pub alerts: AlertOptions,
    #[schemars(flatten)]
    pub shards: ShardOptions,
    #[schemars(flatten)]
    pub routes: RouteOptions,
    #[schemars(flatten)]
    pub overrides: Overrides,
    /// `None` without a file.
    #[schemars(flatten, with = "PolicyOptions")]
    pub policies: Option<Vec<Policy>>,
}

impl ConfigFile {
    pub(crate) const MAX_BYTES: u64 = 1 << 20;

    pub(crate) fn schema() -> Schema {
        let mut schema = schemars::schema_for!(Self);
        blanks::refuse_in_schema(&mut schema);
        schema
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        refuse_nul(text).map_err(|error| error.to_string())?;
        let keys: Option<BTreeMap<String, Option<IgnoredAny>>> = parse_keys(text)?;
        let Some(keys) = keys else {
            return Ok(Self { policies: Some(Vec::new()), ..Self::default() });
        };
        let schema = schemars::schema_for!(Self);
        let known = schema.get("properties").and_then(|known| known.as_object());
        let known: Vec<_> = known.into_iter().flatten().map(|(key, _)| key.as_str()).collect();
        if let Some(key) = keys.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(unknown_key(key, &known));
        }
        blanks::refuse(text)?;
        // Each group of keys is parsed on its own, because serde's `flatten` would lose line
        // numbers and the leading zeros of account IDs.
        let policies = parse_keys::<PolicyOptions>(text)?.validate()?;
        let routes: RouteOptions = parse_keys(text)?;
        let overrides: Overrides = parse_keys(text)?;
        routes.validate(&policies).and_then(|()| overrides.validate(&policies))?;
        Ok(Self {
            credentials: parse_keys(text)?,
            scan: parse_keys(text)?,
            audit: parse_keys(text)?,
            alerts: parse_keys(text)?,
            shards: parse_keys(text)?,
            routes,
            overrides,
            policies: Some(policies),
        })
    }
}

fn parse_keys<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // The parser's own error message quotes the file, which may hold a webhook URL.
    serde_saphyr::from_str(text).map_err(|error| match error.without_snippet() {
        serde_saphyr::Error::SerdeUnknownField { field, expected, location } => {
            format!("line {}: {}", location.line(), unknown_key(field, expected))
        }
        serde_saphyr::Error::DuplicateMappingKey { key, location } => format!(
            "line {}: {} is a duplicate; write the key once, with all of its values",
            location.line(),
            blanks::name_of_key(key.as_deref())
        ),
        serde_saphyr::Error::MultipleDocuments { .. } => {
            "a config is one YAML document; remove the second `---`".to_owned()
        }
        serde_saphyr::Error::Budget { .. } => {
            "the config nests too deeply or repeats too many aliases; write the settings out \
            plainly"
                .to_owned()
        }
        other => other.to_string(),
    })
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    match known.iter().min_by_key(|known| strsim::damerau_levenshtein(known, key)) {
        Some(nearest) => format!("unknown key {key:?}; did you mean {nearest}?"),
        None => format!("unknown key {key:?}"),
    }
}
