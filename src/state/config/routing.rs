//! Decides which destinations get the alerts about each finding and gap.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Destination;
use crate::model::{
    AccountId, ClusterFilter, Finding, RoutingLabels, Severity, Subject, TagKey, UnitId,
    WhereClause,
};
use crate::rules::Rule;
use crate::rules::policy::Policy;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct RouteOptions {
    /// Further destinations, by a name of your choice.
    destinations: BTreeMap<String, Destination>,
    /// An alert goes to every route that matches it.
    #[schemars(with = "Vec<WrittenRoute>")]
    routes: Vec<Route>,
    /// Where an alert goes if no route matches. Default: `slack`, `email` and `chat`, and each of
    /// `destinations` that no route names.
    default_route: Option<BTreeSet<String>>,
}

impl RouteOptions {
    pub(crate) fn validate(&self, policies: &[Policy]) -> Result<(), String> {
        let named = self.routes.iter().flat_map(|route| &route.policies);
        Policy::check_ids(named, policies).map_err(|problem| format!("in routes, {problem}"))
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WrittenRoute")]
struct Route {
    filter: ClusterFilter,
    rules: Vec<String>,
    policies: Vec<String>,
    severity: Option<Severity>,
    to: BTreeSet<String>,
}

/// Matches if every field that is given does; a list matches if any of its items does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Route")]
struct WrittenRoute {
    accounts: Option<Vec<AccountId>>,
    /// IDs such as `ou-ab12-cdef3456`, at any depth above the account.
    #[schemars(with = "Option<Vec<String>>")]
    organizational_units: Option<Vec<UnitId>>,
    /// The cluster must have all of these tags. A value takes `*` and `?`.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    tags: Option<BTreeMap<TagKey, String>>,
    /// Rule IDs. A route that names rules gets no gaps.
    rules: Option<Vec<String>>,
    /// Policy IDs. A route that names policies gets only their violations.
    policies: Option<Vec<String>>,
    /// The least severity. A gap counts as high. With this key, people get every matching alert at
    /// once, and not only the urgent ones.
    severity: Option<Severity>,
    /// Names of destinations.
    to: BTreeSet<String>,
}

impl From<WrittenRoute> for Route {
    fn from(route: WrittenRoute) -> Self {
        let WrittenRoute { accounts, organizational_units, tags, rules, policies, severity, to } =
            route;
        Self {
            filter: WhereClause { accounts, organizational_units, clusters: None, tags }.into(),
            rules: rules.unwrap_or_default(),
            policies: policies.unwrap_or_default(),
            severity,
            to,
        }
    }
}

/// The keys of the destinations whose routes match an alert.
#[derive(Default)]
pub(crate) struct Audience<'a> {
    /// These get every alert at once: programs, and people whose route states a severity.
    pub every_alert: BTreeSet<&'a str>,
    /// These people get a message only if the alert is urgent. The rest waits for their summary.
    pub urgent_only: BTreeSet<&'a str>,
}

impl Audience<'_> {
    pub(crate) fn has(&self, key: &str) -> bool {
        self.every_alert.contains(key) || self.urgent_only.contains(key)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Routing {
    destinations: BTreeMap<String, Destination>,
    /// The built-in destinations that programs read. They get every alert, whatever the routes say.
    always: BTreeSet<String>,
    routes: Vec<Route>,
    default_route: BTreeSet<String>,
    alert_on: Severity,
}

impl Routing {
    /// `built_in` holds the destinations that have a flag of their own.
    pub(crate) fn new(
        built_in: Vec<(&str, Destination)>,
        options: RouteOptions,
        alert_on: Severity,
    ) -> Result<Self, String> {
        let RouteOptions { mut destinations, routes, default_route } = options;
        let routed: BTreeSet<_> = routes.iter().flat_map(|route| &route.to).collect();
        let mut unrouted: BTreeSet<_> =
            destinations.keys().filter(|name| !routed.contains(name)).cloned().collect();
        let mut always = BTreeSet::new();
        for (name, destination) in built_in {
            if destination.is_for_people() { &mut unrouted } else { &mut always }
                .insert(name.to_owned());
            if destinations.insert(name.to_owned(), destination).is_some() {
                return Err(format!(
                    "the destination name {name} is taken by a setting; choose another"
                ));
            }
        }
        let default_route = default_route.unwrap_or(unrouted);
        if let Some(name) =
            routed.into_iter().chain(&default_route).find(|name| !destinations.contains_key(*name))
        {
            return Err(format!(
                "a route names the destination {name:?}; add it to destinations, or use one of \
                [{}]",
                destinations.keys().join(", ")
            ));
        }
        for id in routes.iter().flat_map(|route| &route.rules) {
            Rule::named(id).map_err(|unknown| unknown.to_string())?;
        }
        let keys = |names: &BTreeSet<String>| -> BTreeSet<_> {
            names.iter().filter_map(|name| Some(destinations.get(name)?.key(name))).collect()
        };
        Ok(Self {
            always: keys(&always),
            routes: routes
                .into_iter()
                .map(|route| Route { to: keys(&route.to), ..route })
                .collect(),
            default_route: keys(&default_route),
            destinations: destinations.into_iter().map(|(name, it)| (it.key(&name), it)).collect(),
            alert_on,
        })
    }

    /// Returns each destination by its [key](Destination::key), which is how the state names it.
    pub(crate) fn destinations(&self) -> &BTreeMap<String, Destination> {
        &self.destinations
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.destinations.contains_key(name)
    }

    /// Whether the destination stores findings, as opposed to forwarding messages.
    pub(crate) fn keeps_records(&self, name: &str) -> bool {
        self.destinations.get(name) == Some(&Destination::SecurityHub)
    }

    pub(crate) fn is_for_people(&self, key: &str) -> bool {
        self.destinations.get(key).is_some_and(Destination::is_for_people)
    }

    /// Whether some alerts for this destination wait for its summary.
    pub(crate) fn needs_summary(&self, key: &str) -> bool {
        let mut unstated = self.routes.iter().filter(|route| route.severity.is_none());
        let takes_everything =
            |route: &Route| route.to.contains(key) && route.is_for_all(self.alert_on);
        self.is_for_people(key)
            && !self.routes.iter().any(takes_everything)
            && (self.default_route.contains(key) || unstated.any(|route| route.to.contains(key)))
    }

    /// Lists the different filters of the routes that select clusters, each with the keys of those
    /// routes' destinations.
    pub(crate) fn selecting_routes(&self) -> Vec<(&ClusterFilter, BTreeSet<&str>)> {
        let mut all: Vec<(_, BTreeSet<_>)> = Vec::new();
        for Route { filter, to, .. } in self.routes.iter().filter(|it| !it.filter.is_everything()) {
            let to = to.iter().map(String::as_str);
            match all.iter_mut().find(|(known, _)| *known == filter) {
                Some((_, keys)) => keys.extend(to),
                None => all.push((filter, to.collect())),
            }
        }
        all
    }

    /// Whether the destination can get alerts that no route selects by their cluster.
    pub(crate) fn hears_of_any_cluster(&self, key: &str) -> bool {
        let mut general = self.routes.iter().filter(|route| route.filter.is_everything());
        self.default_route.contains(key) || general.any(|route| route.to.contains(key))
    }

    pub(crate) fn audience(&self, subject: &Subject, labels: &RoutingLabels) -> Audience<'_> {
        let finding = match subject {
            Subject::Finding(finding) if finding.severity < self.alert_on => {
                return Audience::default();
            }
            Subject::Finding(finding) => Some(&**finding),
            // A gap passes every threshold, because it might hide a finding of any severity.
            Subject::Gap(_) => None,
        };
        self.audience_of(|route| {
            route.filter.matches(labels.of(subject.account()))
                && route.takes(finding, subject.severity())
        })
    }

    /// Returns the destinations whose summaries count the routine events of a cluster.
    pub(crate) fn audience_of_cluster(
        &self,
        account: AccountId,
        labels: &RoutingLabels,
    ) -> Audience<'_> {
        self.audience_of(|route| {
            route.filter.matches(labels.of(account)) && route.takes(None, self.alert_on)
        })
    }

    fn audience_of(&self, matches: impl Fn(&Route) -> bool) -> Audience<'_> {
        let matching: Vec<_> = self.routes.iter().filter(|route| matches(route)).collect();
        let fallback = self.default_route.iter().filter(|_| matching.is_empty());
        let (stated, unstated): (Vec<&Route>, _) =
            matching.iter().partition(|it| it.severity.is_some());
        let others =
            unstated.iter().flat_map(|route| &route.to).chain(fallback).map(String::as_str);
        let (mut urgent_only, mut every_alert): (BTreeSet<_>, _) =
            others.partition(|key| self.is_for_people(key));
        every_alert
            .extend(stated.iter().flat_map(|it| &it.to).chain(&self.always).map(String::as_str));
        urgent_only.retain(|key| !every_alert.contains(key));
        Audience { every_alert, urgent_only }
    }
}

impl Route {
    fn takes(&self, finding: Option<&Finding>, severity: Severity) -> bool {
        let allows = |ids: &[String], id: Option<&String>| {
            ids.is_empty() || id.is_some_and(|id| ids.contains(id))
        };
        allows(&self.rules, finding.map(|finding| &finding.rule))
            && allows(&self.policies, finding.and_then(|finding| finding.policy.as_ref()))
            && self.severity.is_none_or(|least| severity >= least)
    }

    /// Whether the route sends every alert at once.
    fn is_for_all(&self, alert_on: Severity) -> bool {
        self.severity.is_some() && self.filter.is_everything() && self.takes(None, alert_on)
    }
}
