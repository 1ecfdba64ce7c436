//! Gives the cause of a failed call, and the fix.
//!
//! A server's own message is never quoted: it can hold request IDs, session names or a signed
//! request, and a gap's text has to be the same in every scan.

use super::error::{ActionError, CallError, RejectionKind};
use crate::model::{Cause, Unread};

impl CallError {
    /// Explains the failure in words that fit any server. `call` names the request.
    pub(crate) fn explain(&self, call: &str) -> Unread {
        const RETRY: &str = "Try again. If it persists, check AWS Health and any proxy on the way.";
        const NETWORK: &str = "Check DNS, proxy settings and routes. Inside a VPC, the auditor \
                               needs a NAT gateway or an endpoint for this service.";
        let (kind, what, fix) = match self {
            Self::OutOfTime => return out_of_time(),
            Self::Relay { why, .. } => return why.clone(),
            Self::TooLarge { limit_mib } => {
                return Self::Unusable(format!("is larger than {limit_mib} MiB")).explain(call);
            }
            Self::Rejected(rejection) if rejection.kind() == RejectionKind::Throttled => (
                Cause::Failed,
                "was throttled on every attempt".to_owned(),
                "Scan again, or lower the `eks_rate` and `concurrency` settings.",
            ),
            Self::Rejected(rejection) => {
                (Cause::Failed, format!("failed with {}", rejection.label()), RETRY)
            }
            Self::TimedOut => (Cause::Unreachable, "got no answer in time".to_owned(), NETWORK),
            Self::NoConnection => (Cause::Unreachable, "could not connect".to_owned(), NETWORK),
            Self::UntrustedCertificate => (
                Cause::Unreachable,
                "got a TLS certificate that is not trusted".to_owned(),
                "If a proxy inspects TLS, add its CA to the file that SSL_CERT_FILE names.",
            ),
            Self::ConnectionLost => (Cause::Failed, "lost its connection".to_owned(), RETRY),
            Self::Malformed => {
                (Cause::Failed, "gave an incomplete or malformed reply".to_owned(), RETRY)
            }
            Self::Unusable(what) => (
                Cause::Failed,
                format!("gave a reply that {what}"),
                "Upgrade eks-access-auditor. If this is the latest release, report the reply.",
            ),
            Self::NoCredentials => (
                Cause::Denied,
                "could not be signed, as credentials are missing or have expired".to_owned(),
                "Set AWS_PROFILE or --profile, run `aws sso login`, or set AWS_ACCESS_KEY_ID and \
                 AWS_SECRET_ACCESS_KEY. `eks-access-auditor demo` needs no credentials.",
            ),
        };
        Unread::new(kind, format!("{call} {what}"), fix)
    }
}

pub(crate) fn out_of_time() -> Unread {
    Unread::new(
        Cause::OutOfTime,
        "the run reached its deadline first",
        "Scan again. If it keeps happening, raise the timeout or scan in shards.",
    )
}

impl ActionError {
    /// Explains the failure of a call whose permission is granted somewhere other than in the
    /// member role, so that a denial by IAM needs its own `fix`.
    pub(crate) fn explain_denial_with(self, fix: &str) -> Unread {
        if !self.is_iam_denial() {
            return self.into();
        }
        Unread::new(Cause::Denied, format!("IAM does not allow {}", self.action), fix)
    }
}

impl From<ActionError> for Unread {
    fn from(ActionError { action, error }: ActionError) -> Self {
        let Some(rejection) = error.rejection() else { return error.explain(action) };
        let denied = |cause: String, fix: &str| Self::new(Cause::Denied, cause, fix);
        match rejection.kind() {
            _ if rejection.names_organization_policy() => Self::explicit_deny(
                format!("a service control policy or resource control policy denies {action}"),
                "Exempt the auditor's role from that policy. If the denial is intended, accept \
                 this gap in the config, or leave the Region out with --region.",
            ),
            RejectionKind::Denied if rejection.message.contains("explicit deny") => {
                Self::explicit_deny(
                    format!("an explicit deny blocks {action}"),
                    "Look for the Deny in service control policies, then in the role's own policies \
                 and permissions boundary. If it is intended, accept this gap in the config.",
                )
            }
            RejectionKind::Denied => denied(
                format!("IAM does not allow {action}"),
                &format!(
                    "Allow {action} to the member role or, in the auditor's own account, to the \
                     auditor itself. The templates in infra/ grant this permission."
                ),
            ),
            RejectionKind::KmsKey => denied(
                format!("{action} could not use its KMS key ({})", rejection.label()),
                "Check that the key is enabled, and that the auditor is allowed kms:Decrypt on \
                 it and, to write or publish, kms:GenerateDataKey.",
            ),
            RejectionKind::UnknownToken => denied(
                format!("{action} did not recognise the credentials"),
                "Check that the credentials are valid, and that the Region (AWS_REGION, --region) \
                 is in their partition and enabled for the account.",
            ),
            RejectionKind::ExpiredToken => CallError::NoCredentials.explain(action),
            RejectionKind::BadSignature => denied(
                format!("{action} refused the request's signature"),
                "Check the secret access key and this machine's clock.",
            ),
            kind if rejection.status == 403 && kind != RejectionKind::Throttled => denied(
                format!("{action} was refused with {}", rejection.label()),
                &format!("Check that IAM, VPC endpoint policies and any proxy allow {action}."),
            ),
            _ => error.explain(action),
        }
    }
}
