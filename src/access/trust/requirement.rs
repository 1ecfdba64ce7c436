//! Decides whether the conditions of one trustee are at least as strict as those of another.
//!
//! Conditions and Deny statements are first put in one form, a requirement: a list of tests, at
//! least one of which a request must pass.

use super::budget::{Budget, Size};
use super::callers::PRINCIPAL_ORG;
use super::trustee::Trustee;
use crate::access::iam::value_set::ValueSet;
use crate::parse::iam_policy::{Condition, SetOperator};

/// The cost of reading one byte of a condition's values.
const READING_COST: usize = 8;
/// The endings of the `aws:` and `sts:` keys that hold several values.
const LIST_ENDINGS: [&str; 5] = ["keys", "paths", "list", "calledvia", "providers"];

/// A condition that must hold or, for a condition of a Deny, must fail.
struct Test<'a> {
    condition: &'a Condition,
    must_fail: bool,
    passes_if_absent: bool,
    set_operator: Option<SetOperator>,
    values: ValueSet<'a>,
    /// Whether a value passes by being outside `values`.
    is_negated: bool,
}

impl Trustee {
    /// Returns the conditions and Deny statements of this trustee that a caller admitted by `other`
    /// may fail. Returns `None` if the budget cannot pay for the comparison.
    pub(super) fn beyond(&self, other: &Self, budget: &Budget) -> Option<Self> {
        let (own, theirs) = (self.size(), other.size());
        let pairs = (self.tests() + other.tests()) * other.tests();
        if !budget.spend(READING_COST * (own.bytes + theirs.bytes) + pairs) {
            return None;
        }
        // A caller in an organizational unit is also in its organization.
        let organization = other.organizations().map(|paths| {
            let ids = paths.iter().filter_map(|path| path.split('/').next());
            Condition::new("StringEquals", PRINCIPAL_ORG, ids.map(str::to_owned).collect())
        });
        let required = other
            .requires
            .iter()
            .chain(&organization)
            .map(|condition| vec![Test::holds(condition)]);
        let denied = other.unless.iter().map(|denial| denial.iter().map(Test::fails).collect());
        let mut given: Vec<Vec<_>> = required.chain(denied).collect();
        refuse_absent_keys(&mut given);
        let is_met = |wanted: &[Test<'_>]| {
            let is_enough =
                |test: &Test<'_>| wanted.iter().any(|wanted| test.implies(wanted, budget));
            given.iter().any(|requirement| requirement.iter().all(is_enough))
        };
        let mut unmet = self.clone();
        unmet.requires.retain(|condition| !is_met(&[Test::holds(condition)]));
        unmet.unless.retain(|denial| !is_met(&denial.iter().map(Test::fails).collect::<Vec<_>>()));
        Some(unmet)
    }

    fn tests(&self) -> usize {
        self.requires.len() + self.unless.iter().map(Vec::len).sum::<usize>()
    }
}

/// Where one requirement refuses a request without some key, no test needs to pass such a request.
fn refuse_absent_keys(requirements: &mut [Vec<Test<'_>>]) {
    let needed: Vec<_> = requirements
        .iter()
        .filter_map(|tests| match &tests[..] {
            [only] if !only.passes_if_absent => Some(only.condition),
            _ => None,
        })
        .collect();
    for test in requirements.iter_mut().flatten().filter(|test| test.passes_if_absent) {
        test.passes_if_absent = !needed.iter().any(|needed| needed.has_key(&test.condition.key));
    }
}

impl<'a> Test<'a> {
    fn holds(condition: &'a Condition) -> Self {
        let (values, is_negated) = if condition.operator == "Null" {
            (ValueSet::Everything, !condition.asks_for_absence(false))
        } else {
            (ValueSet::of(condition), condition.is_negated)
        };
        let passes_if_absent = condition.holds_if_absent();
        Self {
            condition,
            must_fail: false,
            passes_if_absent,
            set_operator: condition.set_operator,
            values,
            is_negated,
        }
    }

    fn fails(condition: &'a Condition) -> Self {
        let holds = Self::holds(condition);
        let set_operator = holds.set_operator.map(|set| match set {
            SetOperator::ForAllValues => SetOperator::ForAnyValue,
            SetOperator::ForAnyValue => SetOperator::ForAllValues,
        });
        let (values, is_negated) = match holds.values.other_boolean() {
            Some(other) if condition.operator == "Bool" => (other, holds.is_negated),
            _ => (holds.values, !holds.is_negated),
        };
        Self {
            condition,
            must_fail: true,
            passes_if_absent: !holds.passes_if_absent,
            set_operator,
            values,
            is_negated,
        }
    }

    /// Whether every request that passes this test passes the other. When in doubt, the answer is
    /// no.
    fn implies(&self, other: &Self, budget: &Budget) -> bool {
        if !self.condition.has_key(&other.condition.key)
            || (self.passes_if_absent && !other.passes_if_absent)
        {
            return false;
        }
        if (self.condition, self.must_fail) == (other.condition, other.must_fail) {
            return true;
        }
        let is_null = |test: &Self| matches!(test.values, ValueSet::Everything);
        if (is_null(self) && self.is_negated) || (is_null(other) && !other.is_negated) {
            return true;
        }
        let size = |test: &Self| Size::of_conditions([test.condition]);
        budget.spend(size(self).times(size(other)))
            && (self.set_operator == other.set_operator || has_one_value(&self.condition.key))
            && match (self.is_negated, other.is_negated) {
                (false, false) => self.values.is_within(&other.values),
                (true, true) => other.values.is_within(&self.values),
                (false, true) => self.values.is_apart_from(&other.values),
                (true, false) => self.values.completes(&other.values),
            }
    }
}

/// Whether the key is known to hold one value, so that a set operator matters only if it is absent.
fn has_one_value(key: &str) -> bool {
    let key = key.to_lowercase();
    let is_global = key.starts_with("aws:") || key.starts_with("sts:");
    key.ends_with(":sub") || (is_global && !LIST_ENDINGS.iter().any(|ending| key.ends_with(ending)))
}
