//! Decides whether one condition of a trust policy holds for a set of callers.

use super::pattern::{covers, is_exact, overlap};
use crate::access::permissions::{Decision, any};
use crate::parse::trust_policy::{Condition, SetOperator};

/// What a condition key holds in the requests of a set of callers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum KeyValue {
    Absent,
    /// The key has one value, which matches this pattern.
    Like(String),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Comparison {
    Equals,
    EqualsIgnoreCase,
    Like,
}

impl Condition {
    fn comparison(&self) -> Option<Comparison> {
        match self.operator.as_str() {
            "StringEquals" => Some(Comparison::Equals),
            "StringEqualsIgnoreCase" | "Bool" => Some(Comparison::EqualsIgnoreCase),
            // `ArnEquals` takes wildcards too.
            "StringLike" | "ArnLike" | "ArnEquals" => Some(Comparison::Like),
            _ => None,
        }
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    /// Whether the condition holds for a request that does not have its key.
    pub(super) fn holds_if_absent(&self) -> bool {
        match self.set_operator {
            _ if self.operator == "Null" => self.asks_for_absence(true),
            _ if self.if_exists => true,
            Some(set) => set == SetOperator::ForAllValues,
            None => self.is_negated,
        }
    }

    fn asks_for_absence(&self, absent: bool) -> bool {
        self.values.iter().any(|value| value.eq_ignore_ascii_case(&absent.to_string()))
    }

    /// Returns the patterns that the key's value must match one of. Returns `None` if the condition
    /// is negated, has a policy variable, or does not compare text.
    ///
    /// `StringEquals` takes a wildcard literally, so such a value matches no real caller and is
    /// left out.
    pub(super) fn patterns(&self) -> Option<Vec<&str>> {
        let comparison = self.comparison().filter(|_| !self.is_negated)?;
        let values = self.values.iter().map(String::as_str);
        let patterns = values.filter(|value| comparison == Comparison::Like || is_exact(value));
        (!self.values.iter().any(|value| has_variable(value))).then(|| patterns.collect())
    }

    /// Returns the opposite of a negated condition, or `None` if this condition is not negated.
    pub(super) fn without_negation(&self) -> Option<Self> {
        let set_operator = self.set_operator.map(|set| match set {
            SetOperator::ForAnyValue if !self.if_exists => SetOperator::ForAllValues,
            _ => SetOperator::ForAnyValue,
        });
        let positive = Self { is_negated: false, if_exists: false, set_operator, ..self.clone() };
        self.is_negated.then_some(positive)
    }

    /// Whether `other` holds whenever this condition does. Only conditions that differ in nothing
    /// but their values are compared.
    pub(super) fn implies(&self, other: &Self) -> bool {
        let (fewer, more) = if self.is_negated { (other, self) } else { (self, other) };
        *self == Self { values: self.values.clone(), ..other.clone() }
            && fewer.values.iter().all(|value| more.values.contains(value))
    }

    pub(super) fn decide(&self, held: &KeyValue) -> Decision {
        let pattern = match held {
            KeyValue::Absent => return self.holds_if_absent().into(),
            KeyValue::Unknown => return Decision::Unknown,
            KeyValue::Like(pattern) => pattern,
        };
        if self.operator == "Null" {
            return self.asks_for_absence(false).into();
        }
        let Some(comparison) = self.comparison() else { return Decision::Unknown };
        let matches = any(self.values.iter().map(|value| match comparison {
            _ if has_variable(value) => Decision::Unknown,
            Comparison::Like => compare(value, pattern),
            _ if !is_exact(value) => Decision::No,
            Comparison::Equals => compare(value, pattern),
            Comparison::EqualsIgnoreCase => compare(&value.to_lowercase(), &pattern.to_lowercase()),
        }));
        if self.is_negated { !matches } else { matches }
    }
}

fn has_variable(value: &str) -> bool {
    value.contains("${")
}

fn compare(value: &str, held: &str) -> Decision {
    if covers(value, held) {
        Decision::Yes
    } else if !is_exact(held) && overlap(value, held) {
        Decision::Unknown
    } else {
        Decision::No
    }
}
