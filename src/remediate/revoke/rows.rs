//! Removes some principals' rows from the text of aws-auth.

use crate::access::Grant;
use crate::parse::aws_auth::{AwsAuth, DataKey, Row, render_rows};

/// Returns the text of one key without the rows that `is_revoked` picks. Comments and layout are
/// kept if cutting whole lines is enough.
///
/// Returns `None` if the removal would change or drop another row, even one that does not load.
pub(super) fn without(
    key: DataKey,
    text: &str,
    is_revoked: impl Fn(&Row) -> bool,
) -> Option<String> {
    let old = AwsAuth::parse_key(key.as_str(), text).ok()?;
    let (revoked, kept): (Vec<_>, Vec<_>) = old.rows().partition(|row| is_revoked(row));
    let lines = text.split_inclusive('\n').zip(1..);
    let lines = lines.filter(|(_, number)| !revoked.iter().any(|row| row.lines.contains(number)));
    let cut: String = lines.map(|(line, _)| line).collect();
    let cut = if cut.trim().is_empty() { render_rows(key, []) } else { cut };
    // If cutting lines fails, the list is rendered again, unless that would drop rows that do not
    // load.
    let rewritten = old
        .problems
        .iter()
        .all(|problem| !problem.hides_rows())
        .then(|| render_rows(key, kept.iter().copied()));
    let content = |row: &Row| (row.arn.clone(), Grant::from(row));
    let keeps_the_rest = |text: &String| {
        AwsAuth::parse_key(key.as_str(), text).is_ok_and(|new| {
            new.rows().map(content).eq(kept.iter().copied().map(content))
                && new.problems.len() <= old.problems.len()
        })
    };
    [Some(cut), rewritten].into_iter().flatten().find(keeps_the_rest)
}
