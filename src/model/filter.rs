//! The `where` of a policy, a mute or a severity: which clusters it is for.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{AccountId, Cluster, ClusterArn, Snapshot, is_default, is_label};

/// Selects a cluster if every field that is given does; a list does if any of its items does.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClusterFilter {
    accounts: Option<Vec<AccountId>>,
    /// IDs such as `ou-ab12-cdef3456`, at any depth above the account.
    organizational_units: Option<Vec<String>>,
    /// Names or ARNs. `*` stands for any text.
    clusters: Option<Vec<String>>,
    /// The cluster must have all of these tags. In a value, `*` stands for any text.
    tags: Option<BTreeMap<String, String>>,
}

/// What is known of a cluster that a filter can ask about. The default knows nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Labels {
    pub arn: Option<ClusterArn>,
    /// A plan may give only this.
    pub name: Option<String>,
    /// Every account is under the root at least, so none means that they were not read.
    pub units: Vec<String>,
    pub tags: Option<Tags>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tags {
    pub known: BTreeMap<String, String>,
    /// Whether a plan adds others, which are known only after apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_more: bool,
}

/// Each reason is a clause about the cluster, such as "it has no tag env".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Selects {
    No(String),
    Unknown(&'static str),
    Yes,
}

impl From<BTreeMap<String, String>> for Tags {
    fn from(known: BTreeMap<String, String>) -> Self {
        Self { known, has_more: false }
    }
}

impl Labels {
    /// Without its tags.
    pub(crate) fn of_arn(arn: &ClusterArn, fleet: &Snapshot) -> Self {
        let units = fleet.accounts.get(&arn.account).map(|it| it.units.clone()).unwrap_or_default();
        Self { arn: Some(arn.clone()), name: Some(arn.name.clone()), units, tags: None }
    }

    pub(crate) fn of(cluster: &Cluster, fleet: &Snapshot) -> Self {
        let tags = cluster.details.value().map(|details| details.tags.clone().into());
        Self { tags, ..Self::of_arn(&cluster.arn, fleet) }
    }
}

impl Selects {
    fn unless(is_selected: bool, why_not: impl FnOnce() -> String) -> Self {
        if is_selected { Self::Yes } else { Self::No(why_not()) }
    }
}

impl ClusterFilter {
    pub(crate) fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    /// An empty list might mean all or none, and is usually a template's mistake.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let empty = [
            ("accounts", self.accounts.as_ref().map(Vec::len)),
            ("organizational_units", self.organizational_units.as_ref().map(Vec::len)),
            ("clusters", self.clusters.as_ref().map(Vec::len)),
            ("tags", self.tags.as_ref().map(BTreeMap::len)),
        ];
        if let Some((key, _)) = empty.iter().find(|(_, items)| *items == Some(0)) {
            return Err(format!("`{key}` in `where` is empty; fill it in, or leave it out"));
        }
        let is_id =
            |id: &&String| (id.starts_with("ou-") || id.starts_with("r-")) && is_label(id, "-");
        match self.organizational_units.iter().flatten().find(|id| !is_id(id)) {
            Some(unit) => Err(format!(
                "{unit:?} is not the ID of an organizational unit; write it like ou-ab12-cdef3456"
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn selects(&self, cluster: &Labels) -> Selects {
        let account = self.accounts.iter().map(|accounts| match &cluster.arn {
            Some(ClusterArn { account, .. }) => Selects::unless(accounts.contains(account), || {
                format!("its account {account} is not listed")
            }),
            None => Selects::Unknown("its account is not known"),
        });
        let units = self.organizational_units.iter().map(|units| match &cluster.units[..] {
            [] => Selects::Unknown("its organizational units are not known"),
            own => Selects::unless(own.iter().any(|it| units.contains(it)), || {
                format!("its account is not under {}", units.join(" or "))
            }),
        });
        let names = self.clusters.iter().filter_map(|patterns| {
            patterns.iter().map(|pattern| selects_name(pattern, cluster)).max()
        });
        let tags = self.tags.iter().flatten().map(|(key, value)| selects_tag(key, value, cluster));
        account.chain(units).chain(names).chain(tags).min().unwrap_or(Selects::Yes)
    }
}

fn selects_name(pattern: &str, cluster: &Labels) -> Selects {
    let arn = cluster.arn.as_ref().map(ToString::to_string);
    match if pattern.contains(':') { &arn } else { &cluster.name } {
        Some(own) => {
            Selects::unless(WildMatch::new(pattern).matches(own), || "it is not listed".to_owned())
        }
        None => Selects::Unknown("its name or ARN is not known"),
    }
}

fn selects_tag(key: &str, pattern: &str, cluster: &Labels) -> Selects {
    match cluster.tags.as_ref().map(|tags| (tags.known.get(key), tags.has_more)) {
        Some((Some(own), _)) => Selects::unless(WildMatch::new(pattern).matches(own), || {
            format!("its tag {key} is {own:?}")
        }),
        Some((None, false)) => Selects::No(format!("it has no tag {key}")),
        Some((None, true)) | None => Selects::Unknown("its tags are not known"),
    }
}

/// Such as "clusters tagged env=prod in account 111122223333".
impl fmt::Display for ClusterFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_everything() { "every cluster" } else { "clusters" })?;
        if let Some(names) = &self.clusters {
            write!(f, " named {}", names.join(" or "))?;
        }
        if let Some(tags) = &self.tags {
            let tags: Vec<_> = tags.iter().map(|(key, value)| format!("{key}={value}")).collect();
            write!(f, " tagged {}", tags.join(" and "))?;
        }
        if let Some(accounts) = &self.accounts {
            let accounts: Vec<_> = accounts.iter().map(ToString::to_string).collect();
            write!(f, " in account {}", accounts.join(" or "))?;
        }
        match &self.organizational_units {
            Some(units) => write!(f, " under {}", units.join(" or ")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
            clusters: [other, 'arn:*:cluster/sh*'], tags: {{env: prod*, pci: true}}}}"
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

        let partly = Labels { tags: shop().tags.map(|it| Tags { has_more: true, ..it }), ..shop() };
        assert!(matches!(selects("{tags: {env: dev}}", &partly), Selects::No(_)));
        assert!(matches!(selects("{tags: {team: a}}", &partly), Selects::Unknown(_)));
    }
}
