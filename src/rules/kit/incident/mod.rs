//! Finds the edit that caused each alert, so that the alerts of one edit can be sent as one
//! incident.

mod describe;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Family, Rule, RuleContext};
use crate::drift::changes::{Changes, Log, Revision, Rows, Topic};
use crate::model::{
    AlertKind, Author, AuthorSource, Consequence, Evidence, Finding, Incident, Principal,
    PrincipalKey, Source, Subject, stable_id,
};
use crate::rules::{LOCKED_OUT, TRANSIENT};

/// The writes that one scan found from one author, either to aws-auth or to the access entries and
/// the authentication mode.
#[derive(Clone)]
struct Edit {
    log: Log,
    author: Option<Author>,
    seen_at: Timestamp,
}

/// Finds the incidents of one scan.
pub(crate) struct Incidents<'a> {
    cx: &'a RuleContext<'a>,
    changes: &'a Changes,
    /// The time at which the scan began.
    at: Timestamp,
    /// The last edit of each principal's row or entry that this scan found.
    edits: BTreeMap<PrincipalKey, Edit>,
    /// The distinct edits in `edits`. The one that affects the most principals comes first, and of
    /// two that affect as many, the later one does.
    main_edits: Vec<Edit>,
}

enum Cause {
    Edit(Edit),
    /// The auditor was locked out, and no known edit explains why.
    LockOut,
}

impl Cause {
    fn id(&self) -> String {
        match self {
            Self::Edit(edit) => edit.id(),
            Self::LockOut => LOCKED_OUT.to_owned(),
        }
    }
}

impl Edit {
    fn time(&self) -> Option<Timestamp> {
        self.author.as_ref()?.at
    }

    fn id(&self) -> String {
        let who = self
            .author
            .as_ref()
            .filter(|author| author.is_from_a_log())
            .map_or("", |author| &author.who);
        stable_id(&[&format!("{:?}", self.log), who, &self.seen_at.to_string()])
    }
}

impl<'a> Incidents<'a> {
    pub(crate) fn new(cx: &'a RuleContext<'a>, changes: &'a Changes, at: Timestamp) -> Self {
        let mut incidents =
            Self { cx, changes, at, edits: BTreeMap::new(), main_edits: Vec::new() };
        let edit = |log, author: &Option<Author>| Edit { log, author: author.clone(), seen_at: at };
        let mut edits = BTreeMap::new();
        if let Some((revision, [old, new])) = incidents.revision(at) {
            let keys = old.altered(&new).into_iter().cloned();
            edits.extend(keys.map(|key| (key, edit(Log::AuditLog, &revision.author))));
        }
        let logged = changes.timeline.flips.iter().filter(|flip| {
            flip.seen_at == at && flip.author.as_ref().is_some_and(Author::is_from_a_log)
        });
        for flip in logged {
            edits.extend(
                flip.arn
                    .parse()
                    .ok()
                    .map(|who: Principal| (who.key(), edit(Log::AuditLog, &flip.author))),
            );
        }
        for event in changes.timeline.events.iter().filter(|event| event.seen_at == at) {
            let Topic::Principal(key) = &event.topic else { continue };
            let log = match &event.author {
                Some(author) if author.is_from_a_log() => log_of_author(author),
                _ if edits.contains_key(key)
                    || !changes.awaits_author(&event.topic, Log::Cloudtrail, at) =>
                {
                    continue;
                }
                _ => Log::Cloudtrail,
            };
            edits.insert(key.clone(), edit(log, &event.author));
        }
        for (key, change) in changes.principals.iter().filter(|(_, change)| change.seen_at == at) {
            edits.extend(
                change.log(cx.access.mode).map(|log| (key.clone(), edit(log, &change.author))),
            );
        }
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for edit in edits.values() {
            by_id.entry(edit.id()).or_default().push(edit);
        }
        let mut counted: Vec<_> = by_id
            .into_values()
            .map(|all| (all.len(), all.into_iter().max_by_key(|edit| edit.time())))
            .collect();
        counted.sort_by_key(|(count, edit)| Reverse((*count, edit.and_then(Edit::time))));
        incidents.main_edits = counted.into_iter().filter_map(|(_, edit)| edit.cloned()).collect();
        incidents.edits = edits;
        incidents
    }

    /// Returns the incident of each alert, in the order of `alerts`. An alert with no known cause
    /// gets `None`.
    pub(crate) fn of(&self, alerts: &[(AlertKind, &Subject)]) -> Vec<Option<Arc<Incident>>> {
        let causes: Vec<_> =
            alerts.iter().map(|(kind, subject)| self.cause_of(*kind, subject)).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (cause, (kind, subject)) in causes.iter().zip(alerts) {
            let open = match subject {
                Subject::Finding(finding) if *kind != AlertKind::Resolved => Some(&**finding),
                _ => None,
            };
            if let Some(cause) = cause {
                groups.entry(cause.id()).or_default().push((cause, open));
            }
        }
        let is_outage = |finding: &Finding| finding.consequence() == Consequence::Outage;
        let ends_outage = alerts.iter().any(|(kind, subject)| {
            *kind == AlertKind::Resolved && matches!(subject, Subject::Finding(it) if is_outage(it))
        });
        let incidents = groups.into_iter().filter_map(|(id, members)| {
            // The incident shows the time of the last write that changed someone's access.
            let rank = |(cause, open): &&(&Cause, Option<&Finding>)| match cause {
                Cause::Edit(edit) => {
                    (open.is_some_and(|finding| finding.principal.is_some()), edit.time())
                }
                Cause::LockOut => (false, None),
            };
            let open: Vec<_> = members.iter().filter_map(|(_, open)| *open).collect();
            let incident = match members.iter().max_by_key(rank)?.0 {
                Cause::Edit(edit) => self.describe(edit, &open, ends_outage),
                Cause::LockOut => {
                    let title = if open.is_empty() {
                        "the auditor is admitted again"
                    } else {
                        "the auditor is locked out"
                    };
                    Incident {
                        id: id.clone(),
                        title: title.to_owned(),
                        details: Vec::new(),
                        author: None,
                        rollback: None,
                    }
                }
            };
            Some((id, Arc::new(incident)))
        });
        let incidents: BTreeMap<_, _> = incidents.collect();
        causes.iter().map(|cause| incidents.get(&cause.as_ref()?.id()).cloned()).collect()
    }

    fn cause_of(&self, kind: AlertKind, subject: &Subject) -> Option<Cause> {
        let caller = match subject {
            Subject::Finding(finding) if finding.rule == LOCKED_OUT => finding.principal_key()?,
            Subject::Finding(finding) => return self.edit_of(finding, kind).map(Cause::Edit),
            // When the auditor is locked out, it cannot read aws-auth, which opens this gap.
            Subject::Gap(gap) if gap.source == Source::AwsAuth => {
                self.cx.cluster.probe.sign_in.as_ref()?.caller.key()
            }
            Subject::Gap(_) => return None,
        };
        // Only a caller that the cluster once admitted can have been locked out.
        self.changes.admissions.get(&caller)?;
        let edit = self.edits.get(&caller).cloned().or_else(|| self.main_edit(Log::AuditLog));
        Some(edit.map_or(Cause::LockOut, Cause::Edit))
    }

    /// Returns the edit that opened, worsened or resolved the finding.
    fn edit_of(&self, finding: &Finding, kind: AlertKind) -> Option<Edit> {
        let is_open_change = kind != AlertKind::Resolved && finding.is_about_a_change();
        let edit_by_author =
            |log, seen_at| Edit { log, author: finding.changed_by.as_deref().cloned(), seen_at };
        if finding.rule == TRANSIENT {
            return Some(edit_by_author(log_of_author(finding.changed_by.as_ref()?), self.at))
                .filter(|_| is_open_change);
        }
        // A new IAM permission, person or OIDC provider is in neither log, even if a mapping
        // changed too.
        let is_elsewhere = |evidence: &Evidence| {
            matches!(evidence.source, Source::IdentityCenter | Source::OidcProviders)
        };
        if finding.is_about_a_change()
            && (finding.cause.is_some() || finding.evidence.first().is_some_and(is_elsewhere))
        {
            return None;
        }
        let rule = Rule::named(&finding.rule).ok()?;
        if let Some(key) = finding.principal_key() {
            // An edit of the mapping does not explain a change that is in RBAC or a trust policy.
            let change = self.changes.principals.get(&key).filter(|_| finding.topic().is_some());
            if is_open_change && change.and_then(|it| it.log(self.cx.access.mode)).is_none() {
                return None;
            }
            if let Some(edit) = self.edits.get(&key) {
                return Some(edit.clone());
            }
            // An alert may have waited for its author, so an earlier scan may have found its
            // change.
            if let Some(change) = change.filter(|_| is_open_change) {
                return Some(edit_by_author(change.log(self.cx.access.mode)?, change.seen_at));
            }
            // `edits` has no key for a row that does not work, so the rules about such rows fall
            // through to the scan's main edit.
            if rule.family != Family::AwsAuth {
                return None;
            }
        }
        let is_of_mode = |seen_at| {
            rule.id == "mode-changed" || (rule.family == Family::Mode && seen_at == self.at)
        };
        if let Some(change) = self.changes.mode.as_ref().filter(|change| is_of_mode(change.seen_at))
        {
            return Some(Edit {
                log: Log::Cloudtrail,
                author: change.author.clone(),
                seen_at: change.seen_at,
            });
        }
        // `manual-edit` is about the last write, whatever it changed.
        let last_write = self.new_revision().filter(|_| rule.id == "manual-edit");
        let sources = [(Source::AwsAuth, Log::AuditLog), (Source::AccessEntries, Log::Cloudtrail)];
        let mut read = sources
            .into_iter()
            .filter(|(source, _)| rule.needs.contains(source) || rule.uses.contains(source));
        last_write.or_else(|| read.find_map(|(_, log)| self.main_edit(log)))
    }

    /// Returns the edit in this log that affected the most principals. A typo or a deletion affects
    /// many.
    fn main_edit(&self, log: Log) -> Option<Edit> {
        let main = self.main_edits.iter().find(|edit| edit.log == log).cloned();
        main.or_else(|| self.new_revision().filter(|_| log == Log::AuditLog))
    }

    /// Returns the edit that made the revision of aws-auth that is new in this scan.
    fn new_revision(&self) -> Option<Edit> {
        let revision = self.changes.timeline.new_revision(self.at)?;
        Some(Edit { log: Log::AuditLog, author: revision.author.clone(), seen_at: self.at })
    }

    /// Returns the revision of aws-auth that was first seen at `seen_at`, with the previous
    /// revision's rows and its own.
    fn revision(&self, seen_at: Timestamp) -> Option<(&'a Revision, [Rows; 2])> {
        let pair =
            self.changes.timeline.revisions.windows(2).rfind(|pair| pair[1].seen_at == seen_at)?;
        let partition = &self.cx.cluster.arn.partition;
        Some((&pair[1], [pair[0].rows(partition), pair[1].rows(partition)]))
    }
}

fn log_of_author(author: &Author) -> Log {
    if author.source == AuthorSource::Cloudtrail { Log::Cloudtrail } else { Log::AuditLog }
}
