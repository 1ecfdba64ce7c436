//! Parses the values that are written the same way in a flag, a variable and the config file.

use std::fmt;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::aws::storage::Location;
use crate::model::{is_region, stored_as_text};

/// Parses a flag whose value names a variant of an enum, and lists the names in `--help`.
pub(crate) fn words<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.parse::<T>())
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Period(pub SignedDuration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.parse::<Span>();
        match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(duration) if duration.is_positive() => Ok(Self(duration)),
            _ => Err(format!("{text:?} is not a period; write it like 90m, 12h or 30d")),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

stored_as_text!(Period);

/// A Region's name.
#[derive(Debug, Clone)]
pub(crate) struct Region(pub String);

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if is_region(text.trim()) {
            return Ok(Self(text.trim().to_owned()));
        }
        Err(format!("{text:?} is not a Region; write it like eu-west-1"))
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

stored_as_text!(Region);

/// A location that may be bound to one cluster: `PATH` or `CLUSTER=PATH`.
#[derive(Debug, Clone)]
pub(crate) struct Bound {
    pub cluster: Option<String>,
    pub location: Location,
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A path may have `=` too, as in `envs/name=prod`, but no cluster name has a slash or dot.
        let names_cluster =
            |name: &str| name.starts_with("arn:") || !name.contains(['/', '\\', '.']);
        match text.split_once('=').filter(|(cluster, _)| names_cluster(cluster)) {
            Some((cluster, location)) => {
                Ok(Self { cluster: Some(cluster.into()), location: location.parse()? })
            }
            None => Ok(Self { cluster: None, location: text.parse()? }),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cluster {
            Some(cluster) => write!(f, "{cluster}={}", self.location),
            None => self.location.fmt(f),
        }
    }
}

stored_as_text!(Bound);
