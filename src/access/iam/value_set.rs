//! Compares the sets of values that two conditions match, whatever their operators.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::pattern::{Comparison, covers, is_exact, overlap};
use super::variable::{any_value, has_variable};
use crate::access::permissions::Decision;
use crate::parse::iam_policy::Condition;

/// Numbers and times are kept as whole billionths, so that they compare exactly.
const DECIMALS: usize = 9;

/// The values that a condition's operator matches, apart from any `Not` in it.
pub(in crate::access) enum ValueSet<'a> {
    Everything,
    Texts(Vec<Text<'a>>),
    Networks(Vec<IpNet>),
    Numbers(Vec<RangeInclusive<i128>>),
    Times(Vec<RangeInclusive<i128>>),
    /// The operator or a value is not understood, so only equal values can be compared.
    Opaque(&'a Condition),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::access) struct Text<'a> {
    value: &'a str,
    comparison: Comparison,
    /// In an ARN operator, a wildcard stays within one field.
    is_arn: bool,
}

impl<'a> ValueSet<'a> {
    pub(in crate::access) fn of(condition: &'a Condition) -> Self {
        let operator = condition.operator.as_str();
        let values = condition.values.iter().map(String::as_str);
        let understood = if let Some(comparison) = condition.comparison() {
            let is_arn = operator.starts_with("Arn");
            Some(Self::Texts(values.map(|value| Text::new(value, comparison, is_arn)).collect()))
        } else if let Some(test) = operator.strip_prefix("Numeric") {
            values
                .map(|value| range(test, number(value)?))
                .collect::<Option<_>>()
                .map(Self::Numbers)
        } else if let Some(test) = operator.strip_prefix("Date") {
            values.map(|value| range(test, time(value)?)).collect::<Option<_>>().map(Self::Times)
        } else if operator == "IpAddress" {
            let networks = values.map(network).collect::<Option<Vec<_>>>();
            networks.map(|networks| Self::Networks(IpNet::aggregate(&networks)))
        } else {
            None
        };
        understood.unwrap_or(Self::Opaque(condition))
    }

    pub(super) fn has_time(&self, time: Timestamp) -> Decision {
        let Self::Times(ranges) = self else { return Decision::Unknown };
        ranges.iter().any(|range| range.contains(&time.as_nanosecond())).into()
    }

    /// Returns the set of the other Boolean, if this is the set of one.
    pub(in crate::access) fn other_boolean(&self) -> Option<Self> {
        let Self::Texts(texts) = self else { return None };
        let [text] = texts[..] else { return None };
        let value = if text.value.to_lowercase().parse().ok()? { "false" } else { "true" };
        Some(Self::Texts(vec![Text { value, ..text }]))
    }

    /// Whether every value of this set is in the other. When in doubt, the answer is no.
    pub(in crate::access) fn is_within(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Everything) => true,
            (Self::Everything, Self::Texts(wide)) => {
                wide.iter().any(|wide| Text::new("*", Comparison::Like, false).is_within(*wide))
            }
            (Self::Texts(own), Self::Texts(wide)) => {
                each_in_one(own, wide, |own, wide| own.is_within(*wide))
            }
            (Self::Networks(own), Self::Networks(wide)) => {
                each_in_one(own, wide, |own, wide| wide.contains(own))
            }
            (Self::Numbers(own), Self::Numbers(wide)) | (Self::Times(own), Self::Times(wide)) => {
                each_in_one(own, wide, |own, wide| {
                    wide.contains(own.start()) && wide.contains(own.end())
                })
            }
            (Self::Opaque(own), Self::Opaque(wide)) => {
                own.operator == wide.operator && each_in_one(&own.values, &wide.values, String::eq)
            }
            _ => false,
        }
    }

    /// Whether no value is in both sets. When in doubt, the answer is no.
    pub(in crate::access) fn is_apart_from(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Texts(own), Self::Texts(other)) => {
                no_pair(own, other, |own, other| own.overlaps(*other))
            }
            (Self::Networks(own), Self::Networks(other)) => {
                no_pair(own, other, |own, other| own.contains(other) || other.contains(own))
            }
            (Self::Numbers(own), Self::Numbers(other)) | (Self::Times(own), Self::Times(other)) => {
                no_pair(own, other, |own, other| {
                    own.start() <= other.end() && other.start() <= own.end()
                })
            }
            _ => false,
        }
    }

    /// Whether every number or time is in one of the two sets, as with "over 900" and "under 3600".
    pub(in crate::access) fn completes(&self, other: &Self) -> bool {
        let ((Self::Numbers(own), Self::Numbers(other)) | (Self::Times(own), Self::Times(other))) =
            (self, other)
        else {
            return false;
        };
        let meet = |low: &RangeInclusive<i128>, high: &RangeInclusive<i128>| {
            (*low.start(), *high.end()) == (i128::MIN, i128::MAX) && *high.start() <= low.end() + 1
        };
        !no_pair(own, other, |own, other| meet(own, other) || meet(other, own))
    }
}

impl<'a> Text<'a> {
    fn new(value: &'a str, comparison: Comparison, is_arn: bool) -> Self {
        let is_literal = match comparison {
            Comparison::Equals => true,
            Comparison::EqualsIgnoreCase => !value.contains(char::is_alphabetic),
            Comparison::Like => is_exact(value),
        };
        let comparison = if is_literal { Comparison::Equals } else { comparison };
        Self { value, comparison, is_arn: is_arn && !is_literal }
    }

    fn is_within(self, wide: Self) -> bool {
        use Comparison::{Equals, EqualsIgnoreCase, Like};
        match (self.comparison, wide.comparison) {
            _ if self == wide => true,
            (Equals | EqualsIgnoreCase, EqualsIgnoreCase) => {
                self.value.eq_ignore_ascii_case(wide.value)
            }
            _ if has_variable(wide.value) => false,
            (EqualsIgnoreCase, Like) => wide.value == "*",
            (Like, Like) if wide.is_arn && !self.is_arn => false,
            (Equals | Like, Like) => covers(wide.value, &any_value(self.value)),
            _ => false,
        }
    }

    fn overlaps(self, other: Self) -> bool {
        let ignores_case =
            [self, other].iter().any(|text| text.comparison == Comparison::EqualsIgnoreCase);
        let by = if ignores_case { Comparison::EqualsIgnoreCase } else { Comparison::Like };
        overlap(&by.normalize(&any_value(self.value)), &by.normalize(&any_value(other.value)))
    }
}

fn each_in_one<T>(own: &[T], wide: &[T], is_within: impl Fn(&T, &T) -> bool) -> bool {
    own.iter().all(|own| wide.iter().any(|wide| is_within(own, wide)))
}

fn no_pair<T>(own: &[T], other: &[T], is_pair: impl Fn(&T, &T) -> bool) -> bool {
    !own.iter().any(|own| other.iter().any(|other| is_pair(own, other)))
}

/// Reads a CIDR block or a single address.
pub(in crate::access) fn network(value: &str) -> Option<IpNet> {
    value.parse().ok().or_else(|| value.parse::<IpAddr>().ok().map(IpNet::from))
}

fn range(test: &str, bound: i128) -> Option<RangeInclusive<i128>> {
    Some(match test {
        "Equals" => bound..=bound,
        "LessThan" => i128::MIN..=bound - 1,
        "LessThanEquals" => i128::MIN..=bound,
        "GreaterThan" => bound + 1..=i128::MAX,
        "GreaterThanEquals" => bound..=i128::MAX,
        _ => return None,
    })
}

fn number(value: &str) -> Option<i128> {
    let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
    let fits = whole.parse::<i64>().is_ok() && fraction.len() <= DECIMALS;
    fits.then(|| format!("{whole}{fraction:0<DECIMALS$}").parse().ok())?
}

/// Reads a time in ISO 8601, a date, or the seconds since 1970.
fn time(value: &str) -> Option<i128> {
    // A number this short may be a year, or a date without hyphens.
    if value.len() > "YYYYMMDD".len()
        && let Some(seconds) = number(value)
    {
        return Some(seconds);
    }
    let midnight = || {
        let date = Date::strptime("%Y-%m-%d", value).ok()?;
        Offset::UTC.to_timestamp(date.into()).ok()
    };
    value.parse().ok().or_else(midnight).map(Timestamp::as_nanosecond)
}
