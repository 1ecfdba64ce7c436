//! One item of a plan's `resource_changes`, and the access that it changes.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::attributes::{Attributes, Kind};
use super::configuration::Configuration;
use super::raw::Raw;
use crate::drift::declared::error::FileError;
use crate::drift::declared::{Resource, ResourceAction};

#[derive(Deserialize)]
pub(super) struct ResourceChange<'a> {
    pub address: String,
    pub previous_address: Option<String>,
    pub module_address: Option<String>,
    #[serde(default)]
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(borrow)]
    pub change: Values<'a>,
}

#[derive(Deserialize)]
pub(super) struct Values<'a> {
    actions: Vec<String>,
    #[serde(borrow)]
    pub before: Raw<'a>,
    pub after: Raw<'a>,
    after_unknown: Raw<'a>,
}

impl ResourceChange<'_> {
    pub(super) fn does(&self, action: &str) -> bool {
        self.change.actions.iter().any(|listed| listed == action)
    }

    /// Returns the resource if it concerns access. A change that moves the resource to another
    /// cluster gives two: a removal and a creation.
    pub(super) fn resources(
        &self,
        configuration: &Configuration<'_>,
    ) -> Result<Vec<Resource>, FileError> {
        let Some(kind) = Kind::of(&self.mode, &self.type_name) else { return Ok(Vec::new()) };
        let Values { actions, before, after, after_unknown } = &self.change;
        let does = |action| self.does(action);
        let before = Attributes::known(kind, *before)?.seen()?;
        let is_named = self.address.replace('-', "_").contains("aws_auth");
        let defaulted = match kind {
            Kind::Entry if does("create") => configuration.defaulted(&self.address),
            Kind::Cluster if does("create") => ["access_config"].into(),
            _ => BTreeSet::new(),
        };
        let omitted = (kind == Kind::Entry).then(|| configuration.omitted(&self.address));
        let after = Attributes::planned(kind, *after, *after_unknown, &defaulted)?
            .omitting(omitted.unwrap_or_default())
            .presumed_aws_auth(before.is_some() || is_named)
            .wanted()?;
        let ended = |before| {
            if does("forget") {
                ResourceAction::Forget { before }
            } else {
                ResourceAction::Delete { before }
            }
        };
        let changes = match (before, after) {
            (None, None) => Vec::new(),
            (_, Some((cluster, now))) if kind == Kind::Lookup => {
                vec![(cluster, ResourceAction::Lookup { now })]
            }
            (_, Some((cluster, now))) if does("no-op") => {
                vec![(cluster, ResourceAction::Keep { now })]
            }
            (None, Some((cluster, after))) => vec![(cluster, ResourceAction::Create { after })],
            (Some((cluster, before)), None) => vec![(cluster, ended(before))],
            (Some((old, before)), Some((new, after))) if old.contradicts(&new) => {
                vec![(old, ended(before)), (new, ResourceAction::Create { after })]
            }
            (Some((cluster, before)), Some((_, after))) if does("delete") => {
                vec![(cluster, ResourceAction::Replace { before, after })]
            }
            (Some((cluster, before)), Some((_, after))) => {
                vec![(cluster, ResourceAction::Update { before, after })]
            }
        };
        let resource = |(cluster, change)| Resource {
            address: self.address.clone(),
            moved_from: self.previous_address.clone(),
            module: self.module_address.clone().unwrap_or_default(),
            cluster,
            creates_first: *actions == ["create", "delete"],
            in_cluster_account: false,
            change,
        };
        Ok(changes.into_iter().map(resource).collect())
    }
}
