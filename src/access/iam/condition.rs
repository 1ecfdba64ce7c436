//! Decides whether one condition of a policy holds for a request, or for a set of callers.

use std::borrow::Cow;

use jiff::Timestamp;

use super::pattern::{Comparison, compare, compare_arns, is_exact};
use super::value_set::ValueSet;
use super::variable::{self, has_variable};
use crate::access::permissions::{Decision, all, any};
use crate::parse::iam_policy::{Condition, SetOperator};

/// What a condition key holds in the requests of a set of callers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::access) enum KeyValue {
    Absent,
    /// The key has one value, which matches this pattern.
    Like(String),
    /// The key can have several values, and has exactly these. The list is not empty.
    List(Vec<String>),
    /// The key has these values, and may have more. The list is not empty.
    AtLeast(Vec<String>),
    Time(Timestamp),
    Unknown,
}

impl Condition {
    pub(in crate::access) fn comparison(&self) -> Option<Comparison> {
        match self.operator.as_str() {
            "StringEquals" => Some(Comparison::Equals),
            "StringEqualsIgnoreCase" | "Bool" => Some(Comparison::EqualsIgnoreCase),
            // `ArnEquals` takes wildcards too.
            "StringLike" | "ArnLike" | "ArnEquals" => Some(Comparison::Like),
            _ => None,
        }
    }

    pub(in crate::access) fn has_key(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    /// Whether the condition holds for a request that does not have its key.
    pub(in crate::access) fn holds_if_absent(&self) -> bool {
        match self.set_operator {
            _ if self.operator == "Null" => self.asks_for_absence(true),
            _ if self.if_exists => true,
            Some(set) => set == SetOperator::ForAllValues,
            None => self.is_negated,
        }
    }

    pub(in crate::access) fn asks_for_absence(&self, absent: bool) -> bool {
        self.values
            .iter()
            .any(|value| value.eq_ignore_ascii_case(if absent { "true" } else { "false" }))
    }

    /// Returns the patterns that the key's value must match one of, with `*` for each policy
    /// variable. Returns `None` if the condition is negated or does not compare text.
    pub(in crate::access) fn patterns(&self) -> Option<Vec<Cow<'_, str>>> {
        Some(self.matchable_values()?.map(variable::any_value).collect())
    }

    /// Whether every value that a caller can meet the condition with passes the test. The test gets
    /// patterns, with `*` for each policy variable that depends on the caller.
    pub(in crate::access) fn allows_only(&self, test: impl Fn(&str) -> bool) -> bool {
        self.matchable_values()
            .is_some_and(|mut values| values.all(|value| test(&variable::callers_choice(value))))
    }

    fn matchable_values(&self) -> Option<impl Iterator<Item = &str>> {
        let comparison = self.comparison().filter(|_| !self.is_negated)?;
        let values = self.values.iter().map(String::as_str);
        Some(values.filter(move |value| can_match(comparison, value)))
    }

    /// Returns the opposite of a negated condition, or `None` if this condition is not negated.
    pub(in crate::access) fn without_negation(&self) -> Option<Self> {
        let set_operator = self.set_operator.map(|set| match set {
            SetOperator::ForAnyValue if !self.if_exists => SetOperator::ForAllValues,
            _ => SetOperator::ForAnyValue,
        });
        self.is_negated.then(|| {
            let mut positive = self.clone();
            let parts = positive.parts_mut();
            (parts.is_negated, parts.if_exists, parts.set_operator) = (false, false, set_operator);
            positive
        })
    }

    pub(in crate::access) fn decide(&self, held: &KeyValue) -> Decision {
        let matches = match held {
            KeyValue::Absent => return self.holds_if_absent().into(),
            KeyValue::Unknown => return Decision::Unknown,
            _ if self.operator == "Null" => return self.asks_for_absence(false).into(),
            KeyValue::Like(pattern) => self.matches(pattern),
            KeyValue::Time(time) => ValueSet::of(self).has_time(*time),
            KeyValue::List(values) | KeyValue::AtLeast(values) => {
                let more = matches!(held, KeyValue::AtLeast(_)).then_some(Decision::Unknown);
                let each = values.iter().map(|value| self.matches(value)).chain(more);
                match self.set_operator {
                    // IAM does not define how a list is compared without a set operator.
                    None => any(each).min(Decision::Unknown),
                    Some(set) if (set == SetOperator::ForAnyValue) != self.is_negated => any(each),
                    Some(_) => all(each),
                }
            }
        };
        if self.is_negated { !matches } else { matches }
    }

    /// Whether one of the condition's values matches a text of which only this pattern is known.
    fn matches(&self, pattern: &str) -> Decision {
        let Some(comparison) = self.comparison() else { return Decision::Unknown };
        let held = comparison.normalize(pattern);
        let values = self.values.iter().filter(|value| can_match(comparison, value));
        let is_arn = self.operator.starts_with("Arn") && is_exact(pattern);
        let compare = if is_arn { compare_arns } else { compare };
        any(values.map(|value| {
            let compare = |value: &str| compare(&comparison.normalize(value), &held);
            if !has_variable(value) {
                compare(value)
            } else if variable::only_repeats(&self.key, value) {
                compare(&variable::any_value(value))
            } else {
                compare(&variable::any_value(value)).min(Decision::Unknown)
            }
        }))
    }
}

/// `StringEquals` takes a wildcard literally, so such a value matches no real caller.
fn can_match(comparison: Comparison, value: &str) -> bool {
    comparison == Comparison::Like
        || is_exact(value)
        || is_exact(&variable::replace(value, |_| Some("")))
}
