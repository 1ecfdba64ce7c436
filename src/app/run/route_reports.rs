//! Works out the report of each alert route that selects clusters, which holds only those clusters.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::context::RunContext;
use super::result::ShardResult;
use crate::aws::storage::Location;
use crate::model::report::Report;
use crate::model::{AccountId, ClusterFilter, FleetOutline, FleetPart, stable_id};
use crate::output::message::RouteLink;

/// A file's name has at most this many characters of its route's selectors.
const NAME_LENGTH: usize = 60;

pub(super) struct RouteReport<'a> {
    pub part: FleetPart,
    pub file: Location,
    /// The keys of the route's destinations.
    pub destinations: BTreeSet<&'a str>,
}

impl<'a> RouteReport<'a> {
    /// Routes with the same selectors share a report. `file` returns the place for the report of a
    /// given name, or `None` if the run stores no reports.
    pub(super) fn all(
        cx: &RunContext<'a>,
        result: &ShardResult,
        report: &Report,
        file: impl Fn(&str) -> Option<Location>,
    ) -> Vec<Self> {
        // A cluster that was never described may be the route's, and has nothing to give away.
        let undescribed = report.clusters.iter().filter(|it| it.tags.is_none());
        let undescribed: Vec<_> = undescribed.map(|it| (&it.arn, it.labels())).collect();
        let of_route = |(filter, destinations): (&ClusterFilter, _)| {
            let file = file(&name(filter))?;
            let routed = result.audit.clusters.iter();
            let routed = routed.filter(|it| filter.matches(it.news.labels.of(it.arn.account)));
            let unknown = undescribed.iter().filter(|(_, labels)| filter.may_match(labels));
            let clusters = routed.map(|it| &it.arn).chain(unknown.map(|(arn, _)| *arn));
            let clusters = clusters.cloned().collect();
            let part = FleetPart { filter: filter.clone(), clusters, is_open_ended: true };
            Some(Self { part, file, destinations })
        };
        cx.settings.config.routing.selecting_routes().into_iter().filter_map(of_route).collect()
    }

    pub(super) fn link(&self, outline: &FleetOutline) -> RouteLink {
        let is_routed =
            |id: &AccountId| self.part.filter.matches(outline.labels_of(Some(*id)).of(*id));
        RouteLink {
            report: self.file.absolute(),
            clusters: self.part.clusters.clone(),
            accounts: outline.accounts.keys().copied().filter(is_routed).collect(),
        }
    }
}

/// Returns a name such as `team-payments-1a2b3c4d`, which is the same in every scan.
fn name(filter: &ClusterFilter) -> String {
    let tags = filter.tags.iter().flatten();
    let tags = tags.map(|(key, values)| format!("{key} {}", values.iter().join(" ")));
    let units = filter.units.iter().flatten().cloned();
    let accounts = filter.accounts.iter().flatten().map(ToString::to_string);
    let selectors = tags.chain(units).chain(accounts).join(" ");
    let words = selectors.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut name = words.map(str::to_ascii_lowercase).join("-");
    name.truncate(NAME_LENGTH);
    format!("{name}-{}", &stable_id(&[&selectors])[..8])
}
