//! Matches clusters against a name or an ARN that a user wrote.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::{AccountPattern, ClusterArn, RegionPattern, ShortArn, TextPattern, is_label};

/// A pattern without a colon matches the name alone. One with a colon is an ARN, and each of its
/// fields is matched on its own.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ClusterPattern {
    written: String,
    name: TextPattern,
    /// The account and the Region, if the pattern is an ARN.
    place: Option<(AccountPattern, TextPattern)>,
}

impl ClusterPattern {
    /// Matches the clusters that have this name or ARN, and takes no wildcards.
    pub(crate) fn exactly(text: &str) -> Self {
        let arn = text.parse::<ClusterArn>().ok();
        Self {
            written: text.to_owned(),
            name: TextPattern::literal(arn.as_ref().map_or(text, |arn| &arn.name)),
            place: arn.map(|ClusterArn { partition, account, region, .. }| {
                (AccountPattern::exactly(&partition, account), TextPattern::literal(&region))
            }),
        }
    }

    /// Returns `None` if the answer depends on a name or an ARN that is not known.
    pub(super) fn decide(&self, name: Option<&str>, arn: Option<&ClusterArn>) -> Option<bool> {
        let Some((accounts, region)) = &self.place else {
            return name.map(|name| self.name.matches(name));
        };
        arn.map(|arn| {
            self.name.matches(&arn.name)
                && region.matches(&arn.region)
                && accounts.matches(&arn.partition, &arn.account.to_string())
        })
    }

    /// The error continues a sentence about the text.
    fn read(text: &str) -> Result<Self, &'static str> {
        let allows = |field, word| TextPattern::with_wildcards(field).matches(word);
        let (name, place) = match text.split(':').collect::<Vec<_>>()[..] {
            [name] => (name, None),
            [arn, partition, service, region, account, resource]
                if allows(arn, "arn") && allows(service, "eks") =>
            {
                let accounts = AccountPattern::parse(partition, account)?;
                let RegionPattern(region) =
                    region.parse().or(Err("has no valid Region; write it like eu-west-1, or *"))?;
                (name_in(resource).ok_or("must end in cluster/NAME")?, Some((accounts, region)))
            }
            _ => {
                return Err("is not a whole cluster ARN; write it like \
                    arn:aws:eks:REGION:ACCOUNT:cluster/NAME, with * for any of these fields");
            }
        };
        if !is_label(name, "-_*?") {
            return Err("matches no cluster, because a name has only letters, digits, `-` and \
                `_`; write it like prod-* or arn:aws:eks:*:111122223333:cluster/prod-*");
        }
        Ok(Self { written: text.to_owned(), name: TextPattern::with_wildcards(name), place })
    }
}

/// Returns the name in the last field of an ARN pattern.
fn name_in(resource: &str) -> Option<&str> {
    match resource.split_once('/') {
        Some((kind, name)) => TextPattern::with_wildcards(kind).matches("cluster").then_some(name),
        None => (resource == "*").then_some(resource),
    }
}

/// Writes out a shortened ARN, if it has one clear meaning.
fn full_spelling(text: &str) -> Option<String> {
    let is_short = text.contains([':', '/']) && text.split(':').count() < 6;
    let ShortArn { partition, region, account, resource } =
        ShortArn::read(text).filter(|_| is_short)?;
    let full = format!("arn:{partition}:eks:{region}:{account}:cluster/{}", name_in(resource)?);
    ClusterPattern::read(&full).is_ok().then_some(full)
}

/// Refuses a pattern that can match nothing, because a policy with it would check no cluster.
impl FromStr for ClusterPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|problem| match full_spelling(text) {
            Some(full) => format!("{text:?} is not a whole cluster ARN; write {full}"),
            None => format!("{text:?} {problem}"),
        })
    }
}

impl TryFrom<String> for ClusterPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for ClusterPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
