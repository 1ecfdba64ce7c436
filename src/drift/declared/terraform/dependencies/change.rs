//! A planned change to a resource of any type.

use std::rc::Rc;

use serde_json::Value;

use crate::drift::declared::error::FileError;
use crate::drift::declared::terraform::prediction::Predictor;
use crate::drift::declared::terraform::raw::{Raw, Values, part};
use crate::drift::declared::terraform::resource_change::ResourceChange;
use crate::drift::declared::{Dependency, DependencyKind, Edit, Home, Obstacle};

/// A change with its attributes parsed, and its references followed.
pub(super) struct Change<'a> {
    pub planned: &'a ResourceChange<'a>,
    pub before: Value,
    pub after: Rc<Values>,
    /// The resource's account, if it is a resource of AWS.
    pub home: Home,
}

impl<'a> Change<'a> {
    pub(super) fn parse(position: usize, predictor: &Predictor<'a>) -> Result<Self, FileError> {
        let planned = &predictor.changes[position];
        let before: Value = part(planned.change.before, "a resource's attributes")?;
        let home = before["arn"].as_str().and_then(Home::of_arn);
        let home = home.unwrap_or_else(|| predictor.accounts.home_of(planned));
        Ok(Self { planned, before, after: predictor.after(position)?, home })
    }

    pub(super) fn is(&self, type_names: &[&str]) -> bool {
        type_names.contains(&self.planned.type_name.as_str())
    }

    pub(super) fn does(&self, action: &str) -> bool {
        self.planned.does(action)
    }

    pub(super) fn writes(&self) -> bool {
        self.planned.writes()
    }

    pub(super) fn edit(&self, edit: Edit, kind: DependencyKind) -> Dependency {
        Dependency::new(&self.planned.address, edit, kind)
    }

    pub(super) fn obstacle(&self, obstacle: Obstacle) -> Dependency {
        self.edit(Edit::Write, DependencyKind::Unsupported { obstacle })
    }

    /// Returns an obstacle if the change writes one of these attributes, and does not show it.
    pub(super) fn unknown_among(&self, pointers: &[&str]) -> Option<Dependency> {
        let unknown = pointers.iter().find(|pointer| self.after.is_partly_unknown(pointer))?;
        let name = unknown.split('/').nth(1).unwrap_or_default().to_owned();
        self.writes().then(|| self.obstacle(Obstacle::UnknownValue(name)))
    }

    /// Compares what the resource held before and holds after. An update that changes neither keeps
    /// it, while a replacement removes it and writes it again.
    pub(super) fn edits<T: PartialEq>(&self, before: Vec<T>, after: Vec<T>) -> Vec<(Edit, T)> {
        let is_in_place = !self.does("create") && !self.does("delete");
        let edits = after.iter().map(|new| is_in_place && before.contains(new));
        let edits: Vec<_> = edits.map(|it| if it { Edit::Keep } else { Edit::Write }).collect();
        let stays = |old: &T| self.does("forget") || (is_in_place && after.contains(old));
        let mut all: Vec<_> =
            before.into_iter().filter(|old| !stays(old)).map(|old| (Edit::Remove, old)).collect();
        all.extend(edits.into_iter().zip(after));
        all
    }
}

/// Whether one of the words is in the resource's address or in any of its values.
pub(super) fn mentions(change: &ResourceChange<'_>, words: &[&str]) -> bool {
    let values = [change.change.before, change.change.after]
        .map(|raw: Raw<'_>| raw.map_or("", |raw| raw.get()));
    values.into_iter().chain([change.address.as_str()]).any(|text| has_any(text, words))
}

/// Case is ignored, and `_` counts as `-`.
pub(super) fn has_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase().replace('_', "-");
    words.iter().any(|word| text.contains(word))
}

pub(super) const AWS_AUTH: &[&str] = &["aws-auth", "maproles"];
