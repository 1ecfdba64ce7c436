//! Reads the access that one planned change declares.

use std::collections::BTreeSet;

use super::attributes::{Attributes, Kind};
use super::prediction::Predictor;
use super::resource_change::Sides;
use crate::drift::declared::error::FileError;
use crate::drift::declared::{Resource, ResourceAction};

/// Returns the resource if it concerns access. A change that moves the resource to another cluster
/// gives two: a removal and a creation.
pub(super) fn read(position: usize, predictor: &Predictor<'_>) -> Result<Vec<Resource>, FileError> {
    let planned = &predictor.changes[position];
    let Some(kind) = Kind::of(&planned.mode, &planned.type_name) else { return Ok(Vec::new()) };
    let Sides { actions, before, after, after_unknown, .. } = &planned.change;
    let does = |action| planned.does(action);
    let before = Attributes::known(kind, *before)?.seen()?;
    let is_named = planned.address.replace('-', "_").contains("aws_auth");
    let defaulted = match kind {
        Kind::Entry if does("create") => predictor.defaulted(position),
        Kind::Cluster if does("create") => ["access_config"].into(),
        _ => BTreeSet::new(),
    };
    let configuration = predictor.references.configuration;
    let omitted = (kind == Kind::Entry).then(|| configuration.omitted(&planned.address));
    let read = |attributes: Attributes| {
        (attributes.defaulting(&defaulted))
            .omitting(omitted.clone().unwrap_or_default())
            .presumed_aws_auth(before.is_some() || is_named)
            .wanted()
    };
    let mut after = read(Attributes::planned(kind, *after, *after_unknown)?)?;
    let mut predicted = None;
    if let Some((cluster, shown)) = after.as_mut().filter(|_| kind.may_refer() && planned.writes())
        && let Some((named, body)) =
            read(Attributes::new(kind, (*predictor.after(position)?).clone()))?
    {
        *cluster = named;
        predicted = Some(body).filter(|body| body != shown);
    }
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
        (_, Some((cluster, now))) if does("no-op") => vec![(cluster, ResourceAction::Keep { now })],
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
    let resource = |(cluster, change): (_, ResourceAction)| Resource {
        moved_from: planned.previous_address.clone(),
        module: planned.module_address.clone().unwrap_or_default(),
        creates_first: *actions == ["create", "delete"],
        predicted: predicted.clone().filter(|_| change.written().is_some()),
        ..Resource::new(planned.address.clone(), cluster, change)
    };
    Ok(changes.into_iter().map(resource).collect())
}
