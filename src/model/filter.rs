//! Decides which clusters a setting or a flag applies to.
//!
//! Every syntax converts to a [`ClusterFilter`]. All take the same wildcards, except the flags of a
//! scan, which take none. If a label is not known, a policy is undecided, a question keeps the
//! cluster, and nothing else matches.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;

use super::{AccountId, ClusterArn, ClusterPattern, Gap, TagKey, TextPattern, WhereClause};

/// Selects a cluster if every field does. A list selects a cluster if any of its items does, and
/// `None` selects every cluster. In the config, a filter is written as a [`WhereClause`].
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "WhereClause")]
pub(crate) struct ClusterFilter {
    pub accounts: Option<Vec<AccountId>>,
    pub regions: Option<Vec<TextPattern>>,
    pub units: Option<Vec<String>>,
    pub clusters: Option<Vec<ClusterPattern>>,
    /// The cluster must have every key, with one of that key's values.
    pub tags: Option<BTreeMap<String, Vec<TextPattern>>>,
}

/// What a filter is asked about: a cluster, or an account or Region that may hold clusters. A field
/// that is `None` or empty is not known.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Candidate<'a> {
    pub account: Option<AccountId>,
    pub region: Option<&'a str>,
    pub arn: Option<&'a ClusterArn>,
    pub name: Option<&'a str>,
    pub units: &'a [String],
    pub tags: Option<&'a BTreeMap<String, String>>,
    pub may_have_more_tags: bool,
}

/// A filter's answer, ordered so that `max` is "or" and `min` is "and". Each reason is a clause
/// about the cluster, such as "it has no tag env".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Selects {
    No(String),
    Unknown(&'static str),
    Yes,
}

impl ClusterFilter {
    /// Converts the `--account`, `--region` and `--cluster` of a scan, which take no wildcards.
    pub(crate) fn of_scan(accounts: &[AccountId], regions: &[String], clusters: &[String]) -> Self {
        let clusters = clusters.iter().map(|name| ClusterPattern::exactly(name));
        Self {
            accounts: unless_empty(accounts.iter().copied()),
            regions: unless_empty(regions.iter().map(|region| TextPattern::literal(region))),
            clusters: unless_empty(clusters),
            ..Self::default()
        }
    }

    pub(crate) fn selects<'a>(&self, candidate: impl Into<Candidate<'a>>) -> Selects {
        let candidate = &candidate.into();
        let account = self.accounts.iter().map(|accounts| match candidate.account {
            Some(own) => Selects::when(accounts.contains(&own), || {
                format!("its account {own} is not listed")
            }),
            None => Selects::Unknown("its account is not known"),
        });
        let region = self.regions.iter().map(|regions| match candidate.region {
            Some(own) => Selects::when(regions.iter().any(|region| region.matches(own)), || {
                format!("its Region {own} is not listed")
            }),
            None => Selects::Unknown("its Region is not known"),
        });
        let units = self.units.iter().map(|units| match candidate.units {
            [] => Selects::Unknown("its organizational units are not known"),
            own => Selects::when(own.iter().any(|unit| units.contains(unit)), || {
                format!("its account is not under {}", units.join(" or "))
            }),
        });
        let name = self.clusters.iter().map(|patterns| selects_name(patterns, candidate));
        let tags = self.tags.iter().flatten();
        let tags = tags.map(|(key, values)| selects_tag(key, values, candidate));
        account.chain(region).chain(units).chain(name).chain(tags).min().unwrap_or(Selects::Yes)
    }

    /// Whether the filter certainly selects the candidate.
    pub(crate) fn matches<'a>(&self, candidate: impl Into<Candidate<'a>>) -> bool {
        self.selects(candidate) == Selects::Yes
    }

    /// Whether nothing that is known about the candidate rules it out.
    pub(crate) fn may_match<'a>(&self, candidate: impl Into<Candidate<'a>>) -> bool {
        !matches!(self.selects(candidate), Selects::No(_))
    }

    pub(crate) fn is_everything(&self) -> bool {
        *self == Self::default()
    }
}

/// Converts the values of a flag, which selects every cluster if it is not given.
pub(super) fn unless_empty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

fn selects_name(patterns: &[ClusterPattern], candidate: &Candidate<'_>) -> Selects {
    let mut is_undecided = false;
    for pattern in patterns {
        match pattern.decide(candidate.name, candidate.arn) {
            Some(true) => return Selects::Yes,
            Some(false) => {}
            None => is_undecided = true,
        }
    }
    if is_undecided {
        Selects::Unknown("its name or ARN is not known")
    } else {
        Selects::No("it is not listed".to_owned())
    }
}

fn selects_tag(key: &str, values: &[TextPattern], candidate: &Candidate<'_>) -> Selects {
    match candidate.tags.map(|tags| tags.get(key)) {
        Some(Some(own)) => Selects::when(values.iter().any(|value| value.matches(own)), || {
            format!("its tag {key} is {own:?}")
        }),
        Some(None) if !candidate.may_have_more_tags => Selects::No(format!("it has no tag {key}")),
        _ => Selects::Unknown("its tags are not known"),
    }
}

impl Selects {
    fn when(is_selected: bool, why_not: impl FnOnce() -> String) -> Self {
        if is_selected { Self::Yes } else { Self::No(why_not()) }
    }
}

impl From<WhereClause> for ClusterFilter {
    fn from(clause: WhereClause) -> Self {
        let WhereClause { accounts, organizational_units, clusters, tags } = clause;
        let tag =
            |(TagKey(key), value): (_, String)| (key, vec![TextPattern::with_wildcards(&value)]);
        Self {
            accounts,
            regions: None,
            units: organizational_units.map(|ids| ids.into_iter().map(|id| id.0).collect()),
            clusters,
            tags: tags.map(|tags| tags.into_iter().map(tag).collect()),
        }
    }
}

impl<'a> From<&'a ClusterArn> for Candidate<'a> {
    fn from(arn: &'a ClusterArn) -> Self {
        Self {
            account: Some(arn.account),
            region: Some(&arn.region),
            arn: Some(arn),
            name: Some(&arn.name),
            ..Self::default()
        }
    }
}

impl<'a> From<&'a Gap> for Candidate<'a> {
    fn from(gap: &'a Gap) -> Self {
        Self {
            account: gap.account,
            region: gap.region.as_deref(),
            ..gap.cluster.as_ref().map(Self::from).unwrap_or_default()
        }
    }
}

impl From<AccountId> for Candidate<'_> {
    fn from(account: AccountId) -> Self {
        Self { account: Some(account), ..Self::default() }
    }
}

/// Writes a phrase such as "clusters tagged env=prod in account 111122223333".
impl fmt::Display for ClusterFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_everything() { "every cluster" } else { "clusters" })?;
        if let Some(clusters) = &self.clusters {
            write!(f, " named {}", clusters.iter().format(" or "))?;
        }
        if let Some(tags) = &self.tags {
            let tags =
                tags.iter().map(|(key, values)| format!("{key}={}", values.iter().join(" or ")));
            write!(f, " tagged {}", tags.format(" and "))?;
        }
        if let Some(accounts) = &self.accounts {
            write!(f, " in account {}", accounts.iter().format(" or "))?;
        }
        if let Some(regions) = &self.regions {
            write!(f, " in {}", regions.iter().format(" or "))?;
        }
        if let Some(units) = &self.units {
            write!(f, " under {}", units.join(" or "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Labels, Tags};
    use crate::testing::{HUB, api};

    fn selects(filter: &str, labels: &Labels) -> Selects {
        serde_saphyr::from_str::<ClusterFilter>(filter).unwrap().selects(labels)
    }

    fn shop() -> Labels {
        let fleet = api("shop").tag("env", "prod-eu").tag("pci", "true").snapshot();
        Labels {
            units: vec!["r-ab12".into(), "ou-ab12-a".into()],
            ..Labels::of(&fleet.clusters[0], &fleet)
        }
    }

    #[test]
    fn every_field_must_match_and_any_item_of_a_list() {
        let all = format!(
            "{{accounts: ['999999999999', '{HUB}'], organizational_units: [ou-x, ou-ab12-a], \
            clusters: [other, 'arn:*:eks:*:*:cluster/sh*'], tags: {{env: prod*, pci: true}}}}"
        );
        assert_eq!(selects(&all, &shop()), Selects::Yes);
        for (filter, why) in [
            ("{tags: {env: prod*, team: '*'}}", "it has no tag team"),
            ("{clusters: [shop], tags: {env: prod}}", "its tag env is \"prod-eu\""),
            ("{organizational_units: [ou-x]}", "its account is not under ou-x"),
            ("{clusters: [sho]}", "it is not listed"),
        ] {
            assert_eq!(selects(filter, &shop()), Selects::No(why.to_owned()));
        }
    }

    #[test]
    fn what_is_not_known_decides_nothing_unless_another_field_rules_the_cluster_out() {
        let unread = Labels { units: Vec::new(), tags: None, ..shop() };
        for filter in ["{tags: {env: prod}}", "{organizational_units: [ou-x], clusters: [shop]}"] {
            assert!(matches!(selects(filter, &unread), Selects::Unknown(_)), "{filter}");
        }
        assert!(matches!(selects("{tags: {env: a}, clusters: [b]}", &unread), Selects::No(_)));
        assert_eq!(selects("{}", &Labels::default()), Selects::Yes);

        let partly =
            Labels { tags: shop().tags.map(|tags| Tags { has_more: true, ..tags }), ..shop() };
        assert!(matches!(selects("{tags: {env: dev}}", &partly), Selects::No(_)));
        assert!(matches!(selects("{tags: {team: a}}", &partly), Selects::Unknown(_)));
    }
}
