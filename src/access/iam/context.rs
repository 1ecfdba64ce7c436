//! Says what each condition key and policy variable holds in one caller's request.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::caller::Caller;
use super::condition::KeyValue;
use super::request::{Given, Request, Tags};
use super::variable::{self, Variable};
use crate::model::PrincipalKind;

/// The keys that only a request from an AWS service has.
pub(in crate::access) const SERVICE_KEYS: [&str; 7] = [
    "aws:SourceAccount",
    "aws:SourceArn",
    "aws:SourceOrgID",
    "aws:SourceOrgPaths",
    "aws:SourceOwner",
    "aws:PrincipalServiceName",
    "aws:PrincipalServiceNamesList",
];

/// EMR on EKS creates its access entry with the permissions of whoever calls it.
pub(crate) const EMR_SERVICE: &str = "emr-containers.amazonaws.com";

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub caller: &'a Caller,
    pub request: &'a Request<'a>,
    /// The values that the caller has chosen so far, by key in lower case.
    pub chosen: &'a [(String, KeyValue)],
    /// Whether the session has tags of its own, which are not known.
    pub has_session_tags: bool,
}

impl Context<'_> {
    pub(super) fn given(&self, key: &str) -> Given {
        let request = self.request;
        let key = key.to_lowercase();
        if let Some((_, value)) = self.chosen.iter().find(|(chosen, _)| *chosen == key) {
            return Given::Fixed(value.clone());
        }
        if let Some((_, own)) = request.keys.iter().find(|(own, _)| own.eq_ignore_ascii_case(&key))
        {
            return own.clone();
        }
        let service = request.action.service();
        match key.split_once('/').unwrap_or((&key, "")) {
            ("aws:resourcetag", name) => request.tags.given(name),
            ("iam:resourcetag", name) if service != "eks" => request.tags.given(name),
            ("aws:requesttag", _) if request.takes_tags() => Given::Choice,
            ("aws:tagkeys", _) if request.takes_tags() => Given::ANY_LIST,
            ("aws:requesttag" | "aws:tagkeys", _) => Given::ABSENT,
            ("aws:requestedregion", _) => request.region.clone(),
            ("aws:resourceaccount", _) => Given::text(&request.account),
            ("aws:resourceorgid", _) => self
                .caller
                .place
                .organization_of(request.account)
                .map_or(Given::UNKNOWN, Given::text),
            _ if ["eks:", "iam:", "sts:"].iter().any(|own| key.starts_with(own)) => Given::ABSENT,
            _ => Given::Fixed(self.caller.value_of(&key, self.has_session_tags)),
        }
    }

    /// Fills in the variables whose values are known. Returns `None` if the request lacks the key
    /// of one that has no default, because the text then matches nothing.
    pub(super) fn fill_in<'t>(&self, text: &'t str) -> Option<Cow<'t, str>> {
        let mut is_missing = false;
        let filled =
            variable::replace(text, |variable: Variable<'_>| match self.given(variable.key) {
                Given::Fixed(KeyValue::Like(value)) => Some(value),
                Given::Fixed(KeyValue::Absent) => {
                    is_missing |= variable.default().is_none();
                    variable.default().map(str::to_owned)
                }
                _ => None,
            });
        (!is_missing).then_some(filled)
    }
}

impl Request<'_> {
    fn takes_tags(&self) -> bool {
        use super::action::Action::{
            AssociateIdentityProviderConfig, AssumeRole, CreateAccessEntry, CreateRole, CreateUser,
        };
        [AssociateIdentityProviderConfig, AssumeRole, CreateAccessEntry, CreateRole, CreateUser]
            .contains(&self.action)
    }
}

impl Tags<'_> {
    fn given(self, name: &str) -> Given {
        match self {
            Self::Known(tags) => Given::Fixed(tag(tags, name)),
            Self::Chosen => Given::Choice,
            Self::Unknown => Given::UNKNOWN,
        }
    }
}

/// A condition key ignores the case of a tag's name, so two tags that differ only in it are in
/// doubt.
fn tag(tags: &BTreeMap<String, String>, lower_name: &str) -> KeyValue {
    let mut values = tags.iter().filter(|(own, _)| own.to_lowercase() == lower_name);
    match (values.next(), values.next()) {
        (None, _) => KeyValue::Absent,
        (Some((_, value)), None) => KeyValue::Like(value.clone()),
        _ => KeyValue::Unknown,
    }
}

impl Caller {
    /// Returns what a key holds in every request of this caller. That decides the conditions that a
    /// trust policy puts on it.
    pub(in crate::access) fn known_value(&self, key: &str) -> KeyValue {
        self.value_of(&key.to_lowercase(), self.may_have_session_tags)
    }

    pub(super) fn value_of(&self, lower_key: &str, has_session_tags: bool) -> KeyValue {
        let text = |value: &str| KeyValue::Like(value.to_owned());
        let is_user = self.arn.kind == PrincipalKind::User;
        let organization = self.place.organization_of(self.arn.account);
        match lower_key.split_once('/').unwrap_or((lower_key, "")) {
            ("aws:principalarn", _) => KeyValue::Like(self.arn.to_string()),
            ("aws:principalaccount", _) => KeyValue::Like(self.arn.account.to_string()),
            ("aws:principalorgid", _) => organization.map_or(KeyValue::Unknown, text),
            ("aws:principalorgpaths", _) => match organization {
                Some(id) if !self.place.units.is_empty() => {
                    KeyValue::List(vec![format!("{id}/{}/", self.place.units.join("/"))])
                }
                _ => KeyValue::Unknown,
            },
            ("aws:principaltag", name) => match &self.tags {
                Some(tags) if !has_session_tags => tag(tags, name),
                _ => KeyValue::Unknown,
            },
            ("aws:principaltype", _) => text(if is_user { "User" } else { "AssumedRole" }),
            ("aws:username", _) if is_user => text(&self.arn.name),
            ("aws:username", _) => KeyValue::Absent,
            ("aws:principalisawsservice", _) => text("false"),
            ("aws:securetransport", _) => text("true"),
            ("aws:currenttime", _) => KeyValue::Time(self.place.now),
            // The question is what a new session can do.
            ("aws:tokenissuetime", _) if !is_user => KeyValue::Time(self.place.now),
            _ if SERVICE_KEYS.iter().any(|key| key.eq_ignore_ascii_case(lower_key)) => {
                KeyValue::Absent
            }
            _ => KeyValue::Unknown,
        }
    }
}
