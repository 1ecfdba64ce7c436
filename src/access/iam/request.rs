//! Describes a call to AWS, with the parts that its caller may choose.

use std::collections::BTreeMap;

use super::action::Action;
use super::condition::KeyValue;
use crate::model::{AccountId, Partition, Principal};

#[derive(Clone)]
pub(in crate::access) struct Request<'a> {
    pub action: Action,
    pub resource: String,
    /// The account that owns the resource.
    pub account: AccountId,
    pub region: Given,
    pub tags: Tags<'a>,
    /// The action's own condition keys. Any other key of its service is absent.
    pub keys: Vec<(&'static str, Given)>,
    pub needs: Needs,
}

/// What a condition key holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::access) enum Given {
    Fixed(KeyValue),
    /// The caller chooses one value, or none.
    Choice,
    /// The caller chooses any number of values, beside these.
    ListChoice(Vec<String>),
}

/// The tags of a request's resource.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::access) enum Tags<'a> {
    Known(&'a BTreeMap<String, String>),
    /// The caller creates the resource, and so chooses its tags.
    Chosen,
    Unknown,
}

/// Which of the caller's own policies must allow a request. Only a trust policy makes it fewer than
/// all. A Deny and the SCPs always apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::access) enum Needs {
    Nothing,
    Boundary,
    Everything,
}

impl Given {
    pub(in crate::access) const ABSENT: Self = Self::Fixed(KeyValue::Absent);
    pub(in crate::access) const UNKNOWN: Self = Self::Fixed(KeyValue::Unknown);
    pub(in crate::access) const ANY_LIST: Self = Self::ListChoice(Vec::new());

    pub(in crate::access) fn text(value: &(impl ToString + ?Sized)) -> Self {
        Self::Fixed(KeyValue::Like(value.to_string()))
    }

    pub(in crate::access) fn list<'v>(values: impl IntoIterator<Item = &'v String>) -> Self {
        let values: Vec<_> = values.into_iter().cloned().collect();
        if values.is_empty() { Self::ABSENT } else { Self::Fixed(KeyValue::List(values)) }
    }
}

impl<'a> Request<'a> {
    pub(in crate::access) fn new(
        action: Action,
        resource: &impl ToString,
        account: AccountId,
        region: Given,
        tags: Tags<'a>,
    ) -> Self {
        let (resource, keys) = (resource.to_string(), Vec::new());
        Self { action, resource, account, region, tags, keys, needs: Needs::Everything }
    }

    /// Returns a request to IAM or STS about a role or user.
    pub(in crate::access) fn about(action: Action, who: &Principal, tags: Tags<'a>) -> Self {
        if action == Action::AssumeRole {
            // STS has an endpoint in every Region. An external ID is left unknown, since the
            // caller may not have it.
            return Self::new(action, who, who.account, Given::Choice, tags)
                .with("sts:RoleSessionName", Given::Choice)
                .with("sts:SourceIdentity", Given::UNKNOWN)
                .with("sts:ExternalId", Given::UNKNOWN)
                .with("sts:TransitiveTagKeys", Given::UNKNOWN);
        }
        let region = Partition::iam_region(&who.partition).map_or(Given::UNKNOWN, Given::text);
        Self::new(action, who, who.account, region, tags)
    }

    pub(in crate::access) fn with(mut self, key: &'static str, value: Given) -> Self {
        self.keys.retain(|(own, _)| *own != key);
        self.keys.push((key, value));
        self
    }
}
