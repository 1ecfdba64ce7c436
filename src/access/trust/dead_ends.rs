//! Explains the statements of a trust policy that seem to admit someone, and admit nobody.

use super::callers::PolicyContext;
use super::trustee::{Trustee, trustees};
use crate::access::iam::pattern::is_exact;
use crate::parse::iam_policy::{Condition, PolicyPrincipal, Statement};

pub(in crate::access) enum DeadEnd {
    /// IAM shows this ID in place of a role or user that was deleted.
    Deleted(String),
    /// The statement would admit this trustee if its operator took wildcards.
    LiteralWildcard(Trustee, String),
}

pub(super) fn dead_ends(statements: &[Statement], context: PolicyContext<'_>) -> Vec<DeadEnd> {
    let mut found = Vec::new();
    for allow in statements.iter().filter(|statement| statement.is_allow) {
        for principal in &allow.principals {
            if let PolicyPrincipal::Aws(id) = principal
                && (id.starts_with("AROA") || id.starts_with("AIDA"))
            {
                found.push(DeadEnd::Deleted(id.clone()));
            }
        }
        for (position, condition) in allow.conditions.iter().enumerate() {
            if condition.is_negated || !condition.operator.starts_with("StringEquals") {
                continue;
            }
            let patterns = condition.values.iter().filter(|value| !is_exact(value));
            let meant = Condition::new("StringLike", &condition.key, patterns.cloned().collect());
            if meant.values.is_empty() {
                continue;
            }
            let mut repaired = allow.clone();
            repaired.conditions[position] = meant;
            let why = format!(
                "{} takes a wildcard literally, so this matches nobody; use StringLike",
                condition.operator
            );
            // A condition that stays undecided is not about who the caller is.
            let meant = trustees(&[repaired], context, &|named| named).into_iter();
            let meant = meant.filter(|it| !it.requires.iter().any(|it| it.has_key(&condition.key)));
            found.extend(meant.map(|trustee| DeadEnd::LiteralWildcard(trustee, why.clone())));
        }
    }
    found
}
