//! Reports a sign-in by an emergency role, or by an admin that had been unused.

use jiff::SignedDuration;

use super::transient_access::requests;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::drift::changes::{EmergencySignIn, before};
use crate::model::text_safety::some_of;
use crate::model::{Consequence, ControlArea, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "emergency-sign-in",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| {
        finding.principal_key().inspect(|key| changes.emergency.accept(key));
    }),
    severity: Severity::High,
    consequence: Consequence::EmergencySignIn,
    controls: &[ControlArea::Admins],
    title: "An emergency role or an unused admin signed in",
    finds: "The authenticator's log shows a sign-in by one of `emergency_roles`, or by an admin \
        that had been unused for `unused_after`. The finding names the session. An emergency role \
        alerts again for another session, or after a pause of twelve hours. Needs `--state`.",
    why: "Either there is an emergency that the person on call should know of, or someone else has \
        the role's credentials.",
    fix: "Ask who signed in and why, and check what they did. The finding stays open until you \
        accept it with `ack`.",
    needs: &[],
    uses: &[Source::SignIns],
    uses_service_accounts: false,
    check,
};

/// Only the last sign-in is known, so the list of requests begins this long before it.
const SEARCHED_BACK: SignedDuration = SignedDuration::from_hours(24);

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let latest = cx.changes.into_iter().flat_map(|changes| changes.emergency.latest.values());
    latest.filter_map(|sign_in| finding(cx, sign_in)).collect()
}

fn finding(cx: &RuleContext<'_>, sign_in: &EmergencySignIn) -> Option<FindingBuilder> {
    let EmergencySignIn { caller, at, username, sessions, was_unused, sequence } = sign_in;
    let sequence = (*sequence)?;
    let who = cx.access.get(&caller.key());
    let name = caller.short();
    let subject = if *was_unused {
        format!("{name}, an admin that had been unused,")
    } else {
        format!("{name}, an emergency role,")
    };
    let session = match &sessions[..] {
        [] => format!("with the username {username}"),
        [only] => format!("with the session name {only}"),
        several => format!("with the session names {}", some_of(several)),
    };
    let is_logged = cx.cluster.details.value().is_some_and(|details| details.audit_logging);
    let from = before(*at, SEARCHED_BACK);
    let requests = is_logged.then(|| requests(&cx.cluster.arn, caller, from, None));
    let fix = if is_logged {
        "First ask who it was and why, and list what they did:"
    } else {
        "Ask who it was, and why."
    };
    let finding = FindingBuilder::new(format!("{subject} signed in {session}, at {at:.0}"), fix)
        .commands(requests);
    Some(
        finding
            .headline(format!("{subject} signed in {session}"))
            .then_accept("Once you know the reason, accept the sign-in")
            .about(who.map_or(caller, |who| who.true_arn()))
            .sequence(sequence)
            .note(Source::SignIns, format!("signed in at {at:.0} with the username {username}"))
            .evidence(who.into_iter().flat_map(|who| cx.both_sides(who))),
    )
}
