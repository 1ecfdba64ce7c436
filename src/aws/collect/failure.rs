//! The ways a call can fail, and what to tell the person on call about each.
//!
//! A server's own message is never quoted: it can hold request IDs, session names or a signed
//! request, and a gap's text has to be the same in every scan.

use std::error::Error;
use std::io;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_sts::config::http::HttpResponse;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};

use crate::model::{Cause, Unread};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Failure {
    Rejected(Rejection),
    /// No answer in time.
    Silent,
    /// The name did not resolve, or nothing accepted the connection.
    NoConnection,
    WrongCertificate,
    /// The connection broke before the reply was whole.
    CutShort,
    /// A reply that claims success but is not what the API promises.
    Garbled,
    /// A whole reply that cannot be used. Completes "the reply …".
    Unusable(String),
    NoCredentials,
    OutOfTime,
}

/// An answer with an error status.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Rejection {
    pub status: u16,
    /// Empty if the answer was not in the API's own error format.
    pub code: String,
    pub message: String,
}

impl Rejection {
    fn is_throttle(&self) -> bool {
        const CODES: [&str; 4] = ["Throttl", "TooManyRequests", "RequestLimit", "RateExceeded"];
        self.status == 429 || CODES.iter().any(|code| self.code.contains(code))
    }

    pub(super) fn is_denial(&self) -> bool {
        self.code.starts_with("AccessDenied") || self.code.starts_with("NotAuthorized")
    }

    /// Also how a Region answers an account that has not enabled it.
    pub(super) fn is_unknown_token(&self) -> bool {
        matches!(&*self.code, "UnrecognizedClientException" | "InvalidClientTokenId")
    }

    pub(super) fn blames_organization_policy(&self) -> bool {
        ["service control policy", "resource control policy"]
            .iter()
            .any(|p| self.message.contains(p))
    }

    /// `HTTP 500 ServerException`.
    pub(super) fn label(&self) -> String {
        let code: String = self.code.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        format!("HTTP {} {code}", self.status).trim_end().to_owned()
    }
}

impl Failure {
    pub(super) fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    pub(super) fn is_no_path(&self) -> bool {
        matches!(self, Self::Silent | Self::NoConnection)
    }

    /// Whether the same call could succeed a moment later.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Rejected(answer) => {
                // Without a code, the answer was damaged on the way or is a proxy's.
                answer.is_throttle()
                    || matches!(answer.status, 408 | 500..)
                    || answer.code.is_empty()
            }
            Self::Silent | Self::NoConnection | Self::CutShort | Self::Garbled => true,
            Self::WrongCertificate | Self::Unusable(_) | Self::NoCredentials | Self::OutOfTime => {
                false
            }
        }
    }

    pub(super) fn of_sdk<E>(error: &SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        match (error, error.raw_response().map(HttpResponse::status)) {
            (SdkError::TimeoutError(_), _) => Self::Silent,
            (SdkError::DispatchFailure(failure), _) if failure.is_timeout() => Self::Silent,
            (_, Some(status)) if status.is_success() => Self::Garbled,
            (SdkError::ServiceError(_), Some(status)) => Self::Rejected(Rejection {
                status: status.as_u16(),
                code: error.code().unwrap_or_default().to_owned(),
                message: error.message().unwrap_or_default().to_owned(),
            }),
            _ => Self::of_transport(error),
        }
    }

    /// Looks through the layers of an HTTP client's error for what went wrong underneath.
    pub(super) fn of_transport(error: &(dyn Error + 'static)) -> Self {
        use io::ErrorKind as Kind;
        let mut layer = Some(error);
        while let Some(error) = layer {
            let io = error.downcast_ref::<io::Error>();
            match io.map(io::Error::kind) {
                Some(Kind::TimedOut) => return Self::Silent,
                Some(
                    Kind::ConnectionRefused | Kind::HostUnreachable | Kind::NetworkUnreachable,
                ) => {
                    return Self::NoConnection;
                }
                _ if error.is::<CredentialsError>() => return Self::NoCredentials,
                // hyper gives a failed lookup no type that can be named.
                _ if error.to_string().starts_with("dns error") => return Self::NoConnection,
                _ => {}
            }
            if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref() {
                return Self::WrongCertificate;
            }
            // `io::Error::source` skips the error that it wraps.
            layer = match io.and_then(io::Error::get_ref) {
                Some(wrapped) => Some(wrapped),
                None => error.source(),
            };
        }
        Self::CutShort
    }

    /// In words that fit any server. `call` names what was asked.
    pub(super) fn explain(&self, call: &str) -> Unread {
        const AGAIN: &str = "Scan again. If it lasts, check AWS Health and any proxy on the way.";
        const PATH: &str = "Check DNS, proxy settings and routes. Inside a VPC, the auditor needs \
                            a NAT gateway or an endpoint for this service.";
        let (kind, what, fix) = match self {
            Self::OutOfTime => return out_of_time(),
            Self::Rejected(answer) if answer.is_throttle() => (
                Cause::Failed,
                "was throttled on every attempt".to_owned(),
                "Scan again, or lower the `eks_rate` and `concurrency` settings.",
            ),
            Self::Rejected(answer) => {
                (Cause::Failed, format!("failed with {}", answer.label()), AGAIN)
            }
            Self::Silent => (Cause::Unreachable, "got no answer in time".to_owned(), PATH),
            Self::NoConnection => (Cause::Unreachable, "could not connect".to_owned(), PATH),
            Self::WrongCertificate => (
                Cause::Unreachable,
                "met a TLS certificate that is not trusted".to_owned(),
                "If a proxy inspects TLS, add its CA to the file that SSL_CERT_FILE names.",
            ),
            Self::CutShort => (Cause::Failed, "lost its connection".to_owned(), AGAIN),
            Self::Garbled => {
                (Cause::Failed, "gave an incomplete or malformed reply".to_owned(), AGAIN)
            }
            Self::Unusable(what) => (
                Cause::Failed,
                format!("gave a reply that {what}"),
                "Upgrade eks-access-auditor. If this is the latest release, report the reply.",
            ),
            Self::NoCredentials => (
                Cause::Denied,
                "could not be signed, as credentials are missing or have expired".to_owned(),
                "Set AWS_PROFILE, run `aws sso login`, or set AWS_ACCESS_KEY_ID and \
                 AWS_SECRET_ACCESS_KEY. `eks-access-auditor demo` needs no credentials.",
            ),
        };
        Unread::new(kind, format!("{call} {what}"), fix)
    }
}

pub(super) fn out_of_time() -> Unread {
    Unread::new(
        Cause::OutOfTime,
        "the run reached its deadline first",
        "Scan again. If it keeps happening, raise the timeout or scan in shards.",
    )
}

/// A field that the API always sends. Without it, the reply must not pass for an empty one.
pub(super) fn required<T>(field: Option<T>) -> Result<T, Failure> {
    field.ok_or(Failure::Garbled)
}

/// A failed call to AWS.
#[derive(Debug, Clone)]
pub(super) struct CallError {
    /// As IAM spells it: `eks:ListClusters`.
    pub action: &'static str,
    pub failure: Failure,
}

impl CallError {
    pub(super) fn has_code(&self, code: &str) -> bool {
        self.failure.rejection().is_some_and(|answer| answer.code == code)
    }

    /// Goes by the code, since a proxy's 404 says nothing about the resource.
    pub(super) fn is_not_found(&self) -> bool {
        self.has_code("ResourceNotFoundException")
    }
}

impl From<CallError> for Unread {
    fn from(CallError { action, failure }: CallError) -> Self {
        let denied = |cause: String, fix: String| Self::new(Cause::Denied, cause, fix);
        match failure.rejection() {
            Some(answer) if answer.blames_organization_policy() => denied(
                format!("a service control policy or resource control policy denies {action}"),
                "Exempt the auditor's role from that policy. If the denial is intended, accept \
                 this gap in the config, or leave the Region out with --region."
                    .to_owned(),
            ),
            Some(answer) if answer.is_denial() && answer.message.contains("explicit deny") => denied(
                format!("an explicit deny blocks {action}"),
                "Look for the Deny in service control policies, then in the role's own policies \
                 and permissions boundary. If it is intended, accept this gap in the config."
                    .to_owned(),
            ),
            Some(answer) if answer.is_denial() => denied(
                format!("IAM does not allow {action}"),
                format!(
                    "Allow {action} to the member role or, in the auditor's own account, to the \
                     auditor itself. The templates in infra/ do."
                ),
            ),
            Some(answer) if answer.is_unknown_token() => denied(
                format!("{action} did not recognise the credentials"),
                "Check that the credentials are valid, and that the Region (AWS_REGION, --region) \
                 is in their partition and enabled for the account."
                    .to_owned(),
            ),
            Some(answer) if answer.code.starts_with("ExpiredToken") => {
                Failure::NoCredentials.explain(action)
            }
            Some(answer) if answer.code.contains("Signature") => denied(
                format!("{action} refused the request's signature"),
                "Check the secret access key and this machine's clock.".to_owned(),
            ),
            Some(answer) if answer.status == 403 && !answer.is_throttle() => denied(
                format!("{action} was refused with {}", answer.label()),
                format!("Check that IAM, VPC endpoint policies and any proxy allow {action}."),
            ),
            _ => failure.explain(action),
        }
    }
}
