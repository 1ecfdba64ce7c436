//! The accepted access of one cluster, and the open changes from it. The state stores these.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::admin_bindings::AdminBindings;
use super::bindings::{BindingStore, Digest};
use super::emergency::EmergencySignIns;
use super::iam::IamAccess;
use super::kept_rows::KeptRows;
use super::oidc::OidcAccess;
use super::people::AdminPeople;
use super::presence::Presence;
use super::progress::Progress;
use super::recorded::Validity;
use super::trust_check::TrustCheck;
use super::{Admission, Log, RecordedAccess, RoleTrust, Timeline, Transient, after};
use crate::access::{Admin, Difference, RbacIndex, Via};
use crate::model::{Author, CLOCK_SKEW, Mode, Principal, PrincipalKey, RbacSubject, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    pub(super) accepted_mode: Mode,
    pub(super) accepted: BTreeMap<PrincipalKey, RecordedAccess>,
    /// Whether a scan has read the aws-auth rows. The first reading of a source is the baseline, so
    /// nothing in it counts as a change.
    pub(super) saw_rows: bool,
    /// Whether a scan has read both RBAC and the rows. It takes both to see the callers that
    /// `mapAccounts` admits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) saw_rbac: bool,
    /// The mode when the access entries were last read. While this is `None`, the next reading is
    /// the baseline.
    pub(super) entries_seen_in: Option<Mode>,
    pub mode: Option<ModeChange>,
    /// When a scan found that the cluster had left `CONFIG_MAP` mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_until: Option<Timestamp>,
    pub principals: BTreeMap<PrincipalKey, PrincipalChange>,
    pub timeline: Timeline,
    #[serde(default, skip_serializing_if = "BindingStore::is_empty")]
    pub(super) bindings: BindingStore,
    /// The users and groups whose binding to admin is accepted, or `None` until RBAC is read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) admin_subjects: Option<BTreeSet<RbacSubject>>,
    #[serde(skip)]
    pub(super) unaccepted: Unaccepted,
    /// The highest [`PrincipalChange::sequence`] so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) sequence: u64,
    /// How far the logs have been replayed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) replay: Progress,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transients: BTreeMap<PrincipalKey, Transient>,
    /// The author and sequence number of the last write to aws-auth whose content no log or scan
    /// shows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlogged: Option<(Author, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_edit: Option<FirstEdit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admissions: BTreeMap<PrincipalKey, Admission>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub presence: Presence,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role_trust: BTreeMap<PrincipalKey, RoleTrust>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub oidc: OidcAccess,
    #[serde(default, skip_serializing_if = "is_default")]
    pub iam: IamAccess,
    /// The time of the last reading of Identity Center whose changes are in the timeline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) people_seen_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub people: AdminPeople,
    #[serde(default, skip_serializing_if = "is_default")]
    pub emergency: EmergencySignIns,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admin_bindings: AdminBindings,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept_rows: KeptRows,
    /// Each namespace that RBAC has named, and when it was first missing again. This is `None`
    /// until RBAC is read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) namespaces: Option<BTreeMap<String, Option<Timestamp>>>,
    /// The node role that has taken the place of each earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) node_successors: BTreeMap<PrincipalKey, Principal>,
    /// The mapped roles of unmanaged nodes that have been deleted since a scan saw them work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted_node_roles: BTreeSet<PrincipalKey>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModeChange {
    pub from: Mode,
    pub to: Mode,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<TrustCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PrincipalChange {
    pub principal: Principal,
    /// The accepted access.
    pub before: Option<RecordedAccess>,
    /// The access that the last scan saw.
    pub now: Option<RecordedAccess>,
    /// What a declaration or a trusted writer could explain: the new mapping, with the bindings
    /// that its username and groups had when it got them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) mapping: Option<RecordedAccess>,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
    #[serde(rename = "occasion")]
    pub kind: ChangeKind,
    /// This number rises whenever the access moves further from the accepted access. Each rise
    /// sends a new alert.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<TrustCheck>,
    /// If the change has gone further since it was first seen, this describes the latest step. The
    /// words follow the principal's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_step: Option<String>,
    /// Every step after this sequence number was in RBAC alone, and had nothing to do with admin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minor_steps_after: Option<u64>,
    /// Whether a finding said that the principal must not have the access that it had before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_forbidden: bool,
}

/// The logged edit that gave the first reading of aws-auth, so that any of its rows may be new.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FirstEdit {
    pub author: Author,
    pub sequence: u64,
    /// The names of the admins among `rows`.
    pub admins: Vec<String>,
    /// Describes each row and account that is neither standard nor declared, admins first.
    pub rows: Vec<String>,
}

/// The users and groups whose bindings differ from the accepted ones. Each scan works this out
/// before it compares any principal.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Unaccepted {
    /// The key of the bindings that were accepted for a member, or `None` if there were none.
    pub changed: BTreeMap<RbacSubject, Option<Digest>>,
    pub new_admins: BTreeSet<RbacSubject>,
}

/// What else happened in the scan that first saw a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChangeKind {
    Ordinary,
    /// The principal lost its row because aws-auth was deleted or emptied.
    AwsAuthWiped,
    /// Access entries were turned on, and this principal is the only new admin. It is probably the
    /// cluster's creator.
    EntriesEnabled,
}

impl PrincipalChange {
    pub(crate) fn is_trusted(&self) -> bool {
        self.trust.as_ref().is_some_and(|trust| trust.is_proved)
    }

    /// Returns the log that should show the write behind this change, or `None` if only RBAC or IAM
    /// changed.
    pub(crate) fn log(&self, mode: Mode) -> Option<Log> {
        log_of(self.before.as_ref(), self.now.as_ref(), mode)
    }
}

impl Changes {
    pub(crate) fn starting_in(mode: Mode) -> Self {
        Self {
            accepted_mode: mode,
            accepted: BTreeMap::new(),
            saw_rows: false,
            saw_rbac: false,
            entries_seen_in: None,
            mode: None,
            config_map_until: None,
            principals: BTreeMap::new(),
            timeline: Timeline::default(),
            bindings: BindingStore::default(),
            admin_subjects: None,
            unaccepted: Unaccepted::default(),
            sequence: 0,
            replay: Progress::default(),
            transients: BTreeMap::new(),
            unlogged: None,
            first_edit: None,
            admissions: BTreeMap::new(),
            presence: Presence::default(),
            role_trust: BTreeMap::new(),
            oidc: OidcAccess::default(),
            iam: IamAccess::default(),
            people_seen_at: None,
            people: AdminPeople::default(),
            emergency: EmergencySignIns::default(),
            admin_bindings: AdminBindings::default(),
            kept_rows: KeptRows::default(),
            namespaces: None,
            node_successors: BTreeMap::new(),
            deleted_node_roles: BTreeSet::new(),
        }
    }

    /// Corrects the future times that a run with a wrong clock stored.
    pub(crate) fn forget_future(&mut self, now: Timestamp) {
        let latest = after(now, CLOCK_SKEW);
        self.replay.rows.forget_future(latest);
        self.replay.entries.forget_future(latest);
        self.iam.forget_future(latest);
        self.people.forget_future(latest);
        self.emergency.forget_future(latest);
    }

    pub(crate) fn difference(
        &self,
        before: Option<&RecordedAccess>,
        now: Option<&RecordedAccess>,
        today: Option<&RbacIndex>,
    ) -> Difference {
        RecordedAccess::difference(before, now, &self.bindings, today)
    }

    /// Records "not admin" where unread RBAC leaves that unknown, so that a principal who later
    /// turns out to be admin is a change. This applies only once RBAC has a baseline.
    pub(super) fn unknown_admin_as_no(
        &self,
        mut recorded: Option<RecordedAccess>,
    ) -> Option<RecordedAccess> {
        if let Some(access) = &mut recorded
            && self.saw_rbac
            && access.admin == Admin::Unknown
        {
            access.admin = Admin::No;
        }
        recorded
    }

    /// Marks a principal's latest grant as having no effect. The upgrade calls this for a stored
    /// state that does not record that.
    pub(crate) fn mark_inactive(&mut self, key: &PrincipalKey) {
        let latest = match self.principals.get_mut(key) {
            Some(change) => change.now.as_mut(),
            None => self.accepted.get_mut(key),
        };
        if let Some(recorded) = latest {
            recorded.validity = Validity::Inactive;
        }
    }

    /// Lets a conversion of stored data edit each accepted access that has no open change.
    pub(crate) fn edit_accepted(&mut self, edit: impl Fn(&mut RecordedAccess)) {
        let settled =
            self.accepted.iter_mut().filter(|(key, _)| !self.principals.contains_key(key));
        settled.for_each(|(_, recorded)| edit(recorded));
    }

    /// Returns the access that was last accepted, or that a trusted writer has set since.
    pub(crate) fn accepted(&self, key: &PrincipalKey) -> Option<&RecordedAccess> {
        match self.principals.get(key).filter(|change| change.is_trusted()) {
            Some(trusted) => trusted.now.as_ref(),
            None => self.accepted.get(key),
        }
    }

    /// Whether the accepted access has a role that EKS mapped for a Fargate profile.
    pub(crate) fn has_fargate_role(&self) -> bool {
        self.accepted.values().any(|access| access.made_by_aws && access.grant.is_for_fargate())
    }

    pub(crate) fn last_mode(&self) -> Mode {
        self.mode.as_ref().map_or(self.accepted_mode, |change| change.to)
    }

    pub(super) fn accept(&mut self, key: &PrincipalKey, recorded: Option<RecordedAccess>) {
        self.principals.remove(key);
        let before = self.accepted.remove(key);
        let Some(mut recorded) = recorded else { return };
        // A grant that was judged without RBAC leaves the accepted RBAC as it is.
        if recorded.bindings.is_none() || recorded.route.is_none() {
            let earlier = before.as_ref().and_then(RecordedAccess::with_rbac);
            let is_needed =
                |it: &&RecordedAccess| recorded.bindings.is_none() || it.grant != recorded.grant;
            recorded.earlier = earlier.filter(is_needed).cloned().map(Box::new);
        }
        self.accepted.insert(key.clone(), recorded);
    }

    /// Whether an open change has taken away a principal's admin, or its route to admin.
    pub(super) fn has_open_loss_of_admin(&self) -> bool {
        let leads_to_admin = |access: &Option<RecordedAccess>| {
            RecordedAccess::in_effect(access.as_ref()).is_some_and(RecordedAccess::leads_to_admin)
        };
        self.principals.values().any(|it| leads_to_admin(&it.before) && !leads_to_admin(&it.now))
    }

    pub(crate) fn accept_mode(&mut self) {
        if let Some(change) = self.mode.take() {
            self.accepted_mode = change.to;
        }
    }

    /// Accepts each `chosen` change as the last scan saw it.
    pub(crate) fn accept_where(&mut self, chosen: impl Fn(&PrincipalChange) -> bool) {
        let changes = self.principals.iter().filter(|(_, change)| chosen(change));
        for key in changes.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            if let Some(change) = self.principals.remove(&key) {
                self.accept(&key, self.unknown_admin_as_no(change.now));
            }
        }
    }
}

/// Returns the log that should show the write that turned one grant into the other, or `None` if
/// the grant is the same.
pub(super) fn log_of(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    mode: Mode,
) -> Option<Log> {
    let has_entry =
        [before, now].into_iter().flatten().any(|access| access.via == Via::AccessEntry);
    let log = if has_entry || !mode.uses_aws_auth() { Log::Cloudtrail } else { Log::AuditLog };
    (!RecordedAccess::same_grant(before, now)).then_some(log)
}
