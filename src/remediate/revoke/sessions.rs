//! Plans how to end the sessions of a role or user whose credentials have leaked.

use super::Part;
use super::commands::chain;
use crate::access::Decision;
use crate::model::{Principal, PrincipalKind};
use crate::rules::command::word;

/// The policy that the IAM console's "Revoke active sessions" adds, for the time at which the
/// command runs. It is three shell words with nothing between them.
const DENY_OLDER_SESSIONS: &str = concat!(
    r#"'{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*","#,
    r#""Condition":{"DateLessThan":{"aws:TokenIssueTime":"'"#,
    r#""$(date -u +%Y-%m-%dT%H:%M:%SZ)""#,
    r#"'"}}}]}'"#,
);

/// Returns `None` for a service-linked role, which only AWS can assume or change.
pub(super) fn plan(who: &Principal) -> Option<Part> {
    let name = who.short();
    let mut part = Part::new(who, Vec::new());
    let step = match (who.kind, who.permission_set()) {
        (PrincipalKind::User, _) => {
            format!("By hand: deactivate the access keys and the console password of {name}.")
        }
        (PrincipalKind::Role, Some(set)) => format!(
            "By hand: in Identity Center, disable the person and end their sessions. Then deny \
             their older sessions in the permission set {set}, because IAM cannot change its role."
        ),
        (PrincipalKind::Role, None) if !who.is_service_linked() => {
            let command = format!(
                "aws iam put-role-policy --role-name={} --policy-name AWSRevokeOlderSessions \
                 --policy-document {DENY_OLDER_SESSIONS}",
                word(&who.name)
            );
            part.commands = chain(who.account, vec![command]);
            part.warnings = vec![format!(
                "Everything that uses {name} is denied in all of AWS until it gets a new session."
            )];
            format!(
                "Close the way in, such as its trust policy. Then revoke the sessions of {name}."
            )
        }
        _ => return None,
    };
    part.steps = vec![step];
    part.is_revoked = Decision::No;
    // EKS checks a token with `sts:GetCallerIdentity`, which no policy can deny.
    "A session that has started can still sign in to a cluster, until its mapping is removed."
        .clone_into(&mut part.result);
    Some(part)
}
