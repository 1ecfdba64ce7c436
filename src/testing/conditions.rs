//! Adds builder methods for the conditions of a scan: unread sources, sign-ins and refusals.

use jiff::{SignedDuration, Timestamp};

use super::builders::{Cluster, Row, days_ago};
use super::convert::principal;
use super::suite::NOW;
use crate::model::{LastSignIn, Refusal, SignIn, SignInLog, Source};

impl Cluster {
    /// Leaves out the bindings of service accounts, as the snapshots of release 0.1.0 do.
    pub(crate) fn without_service_accounts(mut self) -> Self {
        self.conditions.lacks_service_accounts = true;
        self
    }

    /// Gives the scan `--unused-after 90d`, and a log that reaches back this many days from
    /// [`NOW`].
    pub(crate) fn logged_for(mut self, days: i64) -> Self {
        let period = SignedDuration::from_hours(90 * 24);
        let log = self
            .conditions
            .sign_ins
            .get_or_insert_with(|| SignInLog::starting_at(NOW, Some(period)));
        log.from = days_ago(days.max(90));
        log.logged_since = days_ago(days);
        self
    }

    /// Adds a sign-in to the log that [`Self::logged_for`] turned on.
    pub(crate) fn signed_in(
        mut self,
        Row { arn, username, groups, .. }: Row,
        at: Timestamp,
    ) -> Self {
        let log = self.conditions.sign_ins.as_mut().expect("a log");
        LastSignIn::new(principal(&arn).as_caller(), at, &username, &groups)
            .add_to(&mut log.callers);
        self
    }

    pub(crate) fn logged_until(mut self, at: Timestamp) -> Self {
        self.conditions.sign_ins.as_mut().expect("a log").to = at;
        self
    }

    /// Names the session of a role's last sign-in.
    pub(crate) fn in_session(mut self, name: &str, session: &str) -> Self {
        let key = principal(&self.id.role(name)).key();
        let last = self.conditions.sign_ins.as_mut().and_then(|log| log.callers.get_mut(&key));
        last.expect("a sign-in").sessions = vec![session.to_owned()];
        self
    }

    pub(crate) fn has_sign_ins(&self) -> bool {
        self.conditions.sign_ins.is_some()
    }

    /// Sets how the API server answered a scan that called as this role.
    pub(crate) fn answering(mut self, caller: &str, refusal: Option<Refusal>) -> Self {
        self.conditions.sign_in = Some(SignIn { caller: principal(caller), refusal });
        self
    }

    /// Denies the scan this source of the cluster. For IAM, see `Fleet::unread_in`.
    pub(crate) fn unread(mut self, source: Source) -> Self {
        self.conditions.unread.insert(source);
        let has_gap = self.build().gaps().iter().any(|gap| gap.source == source);
        assert!(has_gap, "a scan of this cluster does not read {source}");
        self
    }
}
