//! Which edit caused an alert.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Family, Rule, RuleContext, rollback};
use crate::drift::changes::{Changes, Log, Revision, Rows, Topic, some_of};
use crate::model::{
    AlertKind, Author, AuthorSource, Finding, Incident, Principal, PrincipalKey, Source, Subject,
    stable_id,
};
use crate::rules::LOCKED_OUT;
use crate::rules::transient_access::TRANSIENT;

/// The writes of one author to aws-auth, or to the entries and the mode, as one scan found them.
#[derive(Clone)]
struct Edit {
    log: Log,
    author: Option<Author>,
    seen_at: Timestamp,
}

/// Finds the incidents of the scan that began `at`.
pub(crate) struct Incidents<'a> {
    cx: &'a RuleContext<'a>,
    changes: &'a Changes,
    at: Timestamp,
    /// The last edit of each principal's row or entry that this scan found.
    edits: BTreeMap<PrincipalKey, Edit>,
}

impl Edit {
    fn id(&self) -> String {
        let who = self.author.as_ref().filter(|it| it.is_from_a_log()).map_or("", |it| &it.who);
        stable_id(&[&format!("{:?}", self.log), who, &self.seen_at.to_string()])
    }
}

impl<'a> Incidents<'a> {
    pub(crate) fn new(cx: &'a RuleContext<'a>, changes: &'a Changes, at: Timestamp) -> Self {
        let mut incidents = Self { cx, changes, at, edits: BTreeMap::new() };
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
                Some(author) if author.is_from_a_log() => log_of(author),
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
        incidents.edits = edits;
        incidents
    }

    /// The incident of each alert, if it has one.
    pub(crate) fn of(&self, alerts: &[(AlertKind, &Subject)]) -> Vec<Option<Arc<Incident>>> {
        let edits: Vec<_> =
            alerts.iter().map(|(kind, subject)| self.edit_of(*kind, subject)).collect();
        let mut groups = BTreeMap::<_, (&Edit, Vec<_>)>::new();
        for (edit, alert) in edits.iter().zip(alerts) {
            let Some(edit) = edit else { continue };
            let (latest, members) = groups.entry(edit.id()).or_insert((edit, Vec::new()));
            let time = |edit: &Edit| edit.author.as_ref().and_then(|author| author.at);
            if time(edit) > time(latest) {
                *latest = edit;
            }
            members.push(*alert);
        }
        let incidents = groups
            .into_iter()
            .map(|(id, (edit, members))| (id, Arc::new(self.incident(edit, &members))));
        let incidents: BTreeMap<_, _> = incidents.collect();
        edits.iter().map(|edit| incidents.get(&edit.as_ref()?.id()).cloned()).collect()
    }

    fn edit_of(&self, kind: AlertKind, subject: &Subject) -> Option<Edit> {
        let is_open = kind != AlertKind::Resolved;
        let Subject::Finding(finding) = subject else {
            // The gap that a lock-out opens or closes.
            let is_aws_auth = matches!(subject, Subject::Gap(gap) if gap.source == Source::AwsAuth);
            let caller =
                self.cx.cluster.probe.sign_in.as_ref().filter(|_| is_aws_auth)?.caller.key();
            return self.changes.admissions.get(&caller).and_then(|_| self.lock_out(&caller));
        };
        let key = finding.principal_key();
        let by_finding = |log, seen_at| Edit { log, author: finding.changed_by.clone(), seen_at };
        match (&*finding.rule, &key) {
            (TRANSIENT, _) => {
                return finding
                    .changed_by
                    .as_ref()
                    .filter(|_| is_open)
                    .map(|it| by_finding(log_of(it), self.at));
            }
            (LOCKED_OUT, Some(key)) => return self.lock_out(key),
            _ => {}
        }
        if let Some(edit) = key.as_ref().and_then(|key| self.edits.get(key)) {
            return Some(edit.clone());
        }
        // An alert that waited for its author is later than its scan.
        let change = key.as_ref().and_then(|key| self.changes.principals.get(key));
        if let Some(change) = change.filter(|_| is_open && finding.is_about_a_change()) {
            return Some(by_finding(change.log(self.cx.access.mode)?, change.seen_at));
        }
        self.edit_of_source(finding, key.as_ref())
    }

    /// For a finding whose principal, if it has one, no write touched.
    fn edit_of_source(&self, finding: &Finding, key: Option<&PrincipalKey>) -> Option<Edit> {
        let rule = Rule::named(&finding.rule).ok()?;
        let reads = |source| rule.needs.contains(&source) || rule.uses.contains(&source);
        let is_of_principal = key.is_some() && rule.family != Family::AwsAuth;
        let mode = self.changes.mode.as_ref().filter(|it| {
            it.seen_at == self.at && rule.family == Family::Mode || rule.id == "mode-changed"
        });
        if let Some(change) = mode {
            return Some(Edit {
                log: Log::Cloudtrail,
                author: change.author.clone(),
                seen_at: change.seen_at,
            });
        }
        let latest = |log| {
            let all = self.edits.values().filter(move |edit| edit.log == log);
            all.max_by_key(|edit| edit.author.as_ref().and_then(|author| author.at)).cloned()
        };
        let of_rows = || self.new_revision().or_else(|| latest(Log::AuditLog));
        let of_rows = reads(Source::AwsAuth).then(of_rows).flatten();
        let edit =
            of_rows.or_else(|| reads(Source::AccessEntries).then(|| latest(Log::Cloudtrail))?);
        edit.filter(|_| !is_of_principal)
    }

    fn new_revision(&self) -> Option<Edit> {
        let revision = self
            .changes
            .timeline
            .revisions
            .last()
            .filter(|it| it.seen_at == self.at && it.number > 1)?;
        Some(Edit { log: Log::AuditLog, author: revision.author.clone(), seen_at: self.at })
    }

    /// `None` if the auditor's access did not end or return in this scan.
    fn lock_out(&self, caller: &PrincipalKey) -> Option<Edit> {
        let unknown = Edit { log: Log::Cloudtrail, author: None, seen_at: Timestamp::UNIX_EPOCH };
        let edit = self.edits.get(caller).cloned().or_else(|| self.new_revision());
        self.changes.admissions.contains_key(caller).then(|| edit.unwrap_or(unknown))
    }

    /// The revision that a scan first saw, with the rows before it and its own.
    fn revision(&self, seen_at: Timestamp) -> Option<(&'a Revision, [Rows; 2])> {
        let pair =
            self.changes.timeline.revisions.windows(2).rfind(|pair| pair[1].seen_at == seen_at)?;
        Some((&pair[1], [&pair[0], &pair[1]].map(|it| it.rows(&self.cx.cluster.arn.partition))))
    }

    fn incident(&self, edit: &Edit, alerts: &[(AlertKind, &Subject)]) -> Incident {
        let id = edit.id();
        let findings = alerts.iter().filter_map(|(kind, subject)| match subject {
            Subject::Finding(finding) if *kind != AlertKind::Resolved => Some(finding),
            _ => None,
        });
        let (undone, lasting): (Vec<_>, Vec<_>) = findings.partition(|it| it.rule == TRANSIENT);
        let author = edit.author.clone();
        let mut incident =
            Incident { id, title: String::new(), details: Vec::new(), author, rollback: None };
        let revision = self.revision(edit.seen_at).filter(|_| edit.log == Log::AuditLog);
        let title = match (edit.log, &revision) {
            _ if edit.seen_at == Timestamp::UNIX_EPOCH => "the auditor's access changed",
            (Log::AuditLog, Some((Revision { config_map: None, .. }, _))) => "aws-auth was deleted",
            (Log::AuditLog, _) => "aws-auth was edited",
            (Log::Cloudtrail, _)
                if self.changes.mode.as_ref().is_some_and(|it| it.seen_at == edit.seen_at) =>
            {
                "the mode was changed"
            }
            (Log::Cloudtrail, _) => "access entries were changed",
        };
        title.clone_into(&mut incident.title);

        let is_own =
            |key: &PrincipalKey| self.edits.get(key).is_none_or(|it| it.id() == incident.id);
        let mut details = Vec::new();
        if let Some((revision, [old, new])) = &revision {
            details = old.describe(new, is_own);
            // Someone else's edit between the same two scans is not this one's to undo.
            let is_lasting = !details.is_empty() && !lasting.is_empty();
            incident.rollback =
                self.last_good(revision).filter(|_| is_lasting).map(|it| rollback::to(it, self.cx));
        }
        if edit.log == Log::AuditLog {
            let seen: BTreeSet<_> =
                revision.iter().flat_map(|(_, [old, new])| old.altered(new)).collect();
            let unseen = self.changes.timeline.flips.iter().filter(|flip| {
                flip.seen_at == edit.seen_at
                    && !flip.added
                    && flip.author.as_ref().map(|it| &it.who)
                        == edit.author.as_ref().map(|it| &it.who)
            });
            let unseen = unseen
                .filter_map(|flip| flip.arn.parse::<Principal>().ok())
                .filter(|who| !seen.contains(&who.key()));
            let nodes = unseen.filter_map(|who| {
                Some(self.cx.access.node_uses.get(&who.key())?.first()?.role.short())
            });
            let nodes: Vec<_> = nodes.collect::<BTreeSet<_>>().into_iter().collect();
            details.extend(
                (!nodes.is_empty())
                    .then(|| format!("removed {}, which no scan had seen yet", some_of(&nodes))),
            );
        }
        let names: Vec<_> = undone
            .iter()
            .filter_map(|it| Some(it.principal.as_ref()?.parse::<Principal>().ok()?.short()))
            .collect();
        details.extend((!names.is_empty()).then(|| {
            format!("gave {} access that was gone before the next scan", some_of(&names))
        }));
        Incident { details, ..incident }
    }

    /// The revision before this one, or before the typo that this one did not repair.
    fn last_good(&self, revision: &Revision) -> Option<&'a Revision> {
        let earlier =
            self.changes.timeline.revisions.iter().rev().filter(|it| it.number < revision.number);
        let mut earlier = earlier.map(|it| (it, it.rows(&self.cx.cluster.arn.partition)));
        let is_broken = !revision.rows(&self.cx.cluster.arn.partition).unparsable.is_empty();
        let (good, rows) = earlier.find(|(_, rows)| {
            !is_broken || !rows.grants.is_empty() || rows.unparsable.is_empty()
        })?;
        (!rows.grants.is_empty() && (is_broken || rows.unparsable.is_empty())).then_some(good)
    }
}

fn log_of(author: &Author) -> Log {
    if author.source == AuthorSource::Cloudtrail { Log::Cloudtrail } else { Log::AuditLog }
}
