//! An edit of an aws-auth that is known only from the audit log, which had no earlier write.
//!
//! The edit gives the first reading, and so the baseline. But it was made while the auditor was
//! watching, and any of its rows may be new.

use super::{Changes, FirstEdit, ReplayInputs};
use crate::access::{PrincipalAccess, StandardGrant, Via};
use crate::model::text_safety::clip;
use crate::parse::log_event::Write;

const MAX_ROWS: usize = 40;
const MAX_ROW_BYTES: usize = 1_000;

impl Changes {
    /// Records a write that came before the first reading, unless it is explained.
    pub(super) fn record_first_edit(&mut self, write: &Write, inputs: ReplayInputs<'_>) {
        let access = inputs.seen.access;
        let Some(aws_auth) = access.live_aws_auth() else { return };
        // EKS adds and removes only its own rows, but its write may be the first to show another's.
        let author = match &self.unlogged {
            _ if !write.writer.is_eks => write.author(),
            Some((author, _)) => author.clone(),
            None => return,
        };
        // Onboarding the auditor by a row is the edit that makes aws-auth readable.
        let is_onboarded = inputs.seen.cluster.aws_auth.live().is_ok()
            && access.working().any(|(who, it)| {
                who.standard == Some(StandardGrant::Auditor) && it.via == Via::AwsAuth
            });
        if is_onboarded || !self.replay.is_new(write, &["first edit"]) {
            return;
        }
        let declared = inputs.seen.declared;
        let is_declared = |who: &PrincipalAccess| {
            declared.is_some_and(|it| it.explains(&who.principal, Some(who), None, access))
        };
        let mut mapped: Vec<_> = (access.working())
            .filter(|(who, it)| it.via == Via::AwsAuth && !who.is_standard(&it.grant))
            .filter(|(who, _)| !is_declared(who))
            .collect();
        mapped.sort_by_key(|(who, _)| !who.is_admin());
        let accounts = access.mapped_accounts().into_iter().map(|it| it.account.to_string());
        let accounts = accounts.filter(|id| !declared.is_some_and(|it| it.maps_account(id)));
        let rows = (mapped.iter().map(|(who, it)| format!("{} has {}", who.principal, it.grant)))
            .chain(accounts.map(|id| format!("mapAccounts lists {id}")));
        let rows: Vec<_> = rows.take(MAX_ROWS).map(|row| clip(&row, MAX_ROW_BYTES)).collect();
        if rows.is_empty() && declared.is_some() && aws_auth.rows().next().is_some() {
            return;
        }
        let admins = mapped.iter().filter(|(who, _)| who.is_admin()).take(MAX_ROWS);
        let admins = admins.map(|(who, _)| who.principal.short()).collect();
        let note = "aws-auth was edited, and its earlier rows are unknown";
        self.timeline.record_by(inputs.seen.at, note, write);
        self.sequence = self.sequence.saturating_add(1);
        self.first_edit = Some(FirstEdit { author, sequence: self.sequence, admins, rows });
    }
}
