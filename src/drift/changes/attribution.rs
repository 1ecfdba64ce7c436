//! Matching the changes that a scan found with the writes that the logs show.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Changes;
use super::timeline::{Revision, Topic};
use crate::access::{Grant, Via};
use crate::model::{Author, PrincipalKey};
use crate::parse::aws_auth::AwsAuth;
use crate::parse::log_event::{Target, Write};

/// The authors of one scan's changes.
#[derive(Default)]
struct Authors<'a> {
    mode: Option<&'a Author>,
    entries: BTreeMap<&'a PrincipalKey, &'a Author>,
    /// By ARN in lower case: the last write that altered that row.
    rows: BTreeMap<String, &'a Author>,
    last_aws_auth: Option<&'a Author>,
}

impl<'a> Authors<'a> {
    fn of(writes: &'a [Write], previous: Option<&Revision>) -> Self {
        let mut authors = Self::default();
        let mut rows = previous.map(|revision| grants(&revision.loaded())).unwrap_or_default();
        for Write { target, author } in writes {
            match target {
                Target::Mode => authors.mode = Some(author),
                Target::Entry(key) => _ = authors.entries.insert(key, author),
                Target::AwsAuth { data } => {
                    authors.last_aws_auth = Some(author);
                    let Some(Ok(written)) = data.as_ref().map(AwsAuth::parse) else { continue };
                    let written = grants(&written);
                    let arns = rows.keys().chain(written.keys());
                    let altered = arns.filter(|arn| rows.get(*arn) != written.get(*arn));
                    authors.rows.extend(altered.map(|arn| (arn.clone(), author)));
                    rows = written;
                }
            }
        }
        authors
    }
}

fn grants(aws_auth: &AwsAuth) -> BTreeMap<String, Grant> {
    aws_auth.rows().map(|row| (row.arn.to_lowercase(), row.into())).collect()
}

impl Changes {
    /// Names the authors of what the scan at `at` found. `writes` is oldest first, and may be
    /// empty: a row's change then keeps the hint from `managedFields`.
    pub(crate) fn attribute(&mut self, writes: &[Write], at: Timestamp) {
        let (newest, previous) = match self.timeline.revisions.as_mut_slice() {
            [.., previous, newest] if newest.seen_at == at => (Some(newest), Some(&*previous)),
            _ => (None, None),
        };
        let authors = Authors::of(writes, previous);
        let (mut old_rows, mut new_rows, mut hint) = (BTreeMap::new(), BTreeMap::new(), None);
        if let (Some(newest), Some(previous)) = (newest, previous) {
            (old_rows, new_rows) = (grants(&previous.loaded()), grants(&newest.loaded()));
            hint.clone_from(&newest.author);
            newest.author = authors.last_aws_auth.cloned().or(newest.author.take());
        }
        // The last logged write is no substitute: if it had altered this row, it would be listed.
        let of_row = |arn: &str| authors.rows.get(arn).copied().or(hint.as_ref());
        let of_principal = |key: &PrincipalKey| {
            let arn = key.as_str();
            let row = || of_row(arn).filter(|_| old_rows.get(arn) != new_rows.get(arn));
            authors.entries.get(key).copied().or_else(row).cloned()
        };
        if let Some(change) = self.mode.as_mut().filter(|change| change.seen_at == at) {
            change.author = authors.mode.cloned();
        }
        for (key, change) in self.principals.iter_mut().filter(|(_, change)| change.seen_at == at) {
            let had_row = change.before.as_ref().is_some_and(|had| had.via == Via::AwsAuth);
            let is_cut_off = had_row && change.now.is_none();
            change.author =
                of_principal(key).or_else(|| authors.mode.filter(|_| is_cut_off).cloned());
        }
        for flip in self.timeline.flips.iter_mut().filter(|flip| flip.seen_at == at) {
            flip.author = of_row(&flip.arn).cloned();
        }
        for event in self.timeline.events.iter_mut().filter(|event| event.seen_at == at) {
            event.author = match &event.topic {
                Topic::Mode => authors.mode.cloned(),
                Topic::Principal(key) => of_principal(key),
                Topic::Note => None,
            };
        }
    }
}
