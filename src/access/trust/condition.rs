//! One condition of a trust policy, decided for a set of callers.

use super::pattern::{covers, is_exact, overlap};
use crate::access::permissions::{Decision, any};
use crate::parse::trust_policy::{Condition, SetOperator};

/// What a key holds in the requests of some callers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum KeyValue {
    Absent,
    /// One value, which matches this pattern.
    Like(String),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Equals,
    EqualsIgnoreCase,
    Like,
}

impl Condition {
    fn test(&self) -> Option<Test> {
        match self.operator.as_str() {
            "StringEquals" => Some(Test::Equals),
            "StringEqualsIgnoreCase" | "Bool" => Some(Test::EqualsIgnoreCase),
            // `ArnEquals` takes wildcards too.
            "StringLike" | "ArnLike" | "ArnEquals" => Some(Test::Like),
            _ => None,
        }
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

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

    /// The patterns of which a key that is present must match one. `None` if it is not that kind
    /// of condition. Under `StringEquals` a wildcard is literal, and so matches no real value.
    pub(super) fn patterns(&self) -> Option<Vec<&str>> {
        let test = self.test().filter(|_| !self.is_negated)?;
        let values = self.values.iter().map(String::as_str);
        let patterns = values.filter(|value| test == Test::Like || is_exact(value));
        (!self.values.iter().any(|value| has_variable(value))).then(|| patterns.collect())
    }

    /// The condition that holds exactly when this negated one does not.
    pub(super) fn without_negation(&self) -> Option<Self> {
        let set_operator = self.set_operator.map(|set| match set {
            SetOperator::ForAnyValue if !self.if_exists => SetOperator::ForAllValues,
            _ => SetOperator::ForAnyValue,
        });
        let positive = Self { is_negated: false, if_exists: false, set_operator, ..self.clone() };
        self.is_negated.then_some(positive)
    }

    /// Whether it is the same test as `other`, on values that leave it no wider.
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
        let Some(test) = self.test() else { return Decision::Unknown };
        let matches = any(self.values.iter().map(|value| match test {
            _ if has_variable(value) => Decision::Unknown,
            Test::Like => compare(value, pattern),
            _ if !is_exact(value) => Decision::No,
            Test::Equals => compare(value, pattern),
            Test::EqualsIgnoreCase => compare(&value.to_lowercase(), &pattern.to_lowercase()),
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
