//! The ways a call can fail, and which of them are worth a retry.

use std::error::Error;
use std::io;
use std::time::Duration;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_sts::config::http::HttpResponse;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};

use crate::model::Unread;

/// Decides whether a failed call is retried, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorClass {
    Transient,
    Throttled {
        retry_after: Option<Duration>,
    },
    /// The server did not answer. Each attempt may cost a whole timeout, so there is only one
    /// retry.
    Unreachable,
    /// The server will never accept this request, but it may accept others.
    InvalidRequest,
    /// No request will succeed until someone acts.
    Permanent,
}

impl ErrorClass {
    pub(super) fn is_retryable(self) -> bool {
        !matches!(self, Self::InvalidRequest | Self::Permanent)
    }
}

/// An error that the retry loop can classify.
pub(crate) trait Classified {
    /// Builds the error for a call that the deadline cut off.
    const OUT_OF_TIME: fn() -> Self;

    fn class(&self) -> ErrorClass;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum CallError {
    Rejected(Rejection),
    TimedOut,
    /// The name did not resolve, or nothing accepted the connection.
    NoConnection,
    UntrustedCertificate,
    /// The connection broke before the end of the reply.
    ConnectionLost,
    /// The reply claims success, but is not what the API promises.
    Malformed,
    /// The reply is complete but cannot be used. The text completes "gave a reply that …".
    Unusable(String),
    TooLarge {
        limit_mib: usize,
    },
    /// The relay itself failed, rather than the API server behind it.
    Relay {
        why: Unread,
        class: ErrorClass,
    },
    NoCredentials,
    OutOfTime,
}

/// An error response from a server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub status: u16,
    /// The code is empty if the response was not in the API's own error format.
    pub code: String,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RejectionKind {
    Throttled,
    Transient,
    KmsKey,
    Denied,
    /// The credentials were not recognised. A Region also gives this answer to an account that has
    /// not enabled the Region.
    UnknownToken,
    ExpiredToken,
    BadSignature,
    NotFound,
    /// The status is 403, and the code belongs to no other kind.
    Forbidden,
    InvalidRequest,
}

/// Substrings of the error codes of each kind. Services spell the same code with different prefixes
/// and suffixes. The first match wins.
const CODES: [(RejectionKind, &[&str]); 8] = [
    (
        RejectionKind::Throttled,
        &["Throttl", "TooManyRequests", "LimitExceeded", "RateExceeded", "SlowDown"],
    ),
    (RejectionKind::Transient, &["RequestTimeout", "Internal"]),
    (RejectionKind::KmsKey, &["KMS", "Decryption"]),
    (RejectionKind::Denied, &["AccessDenied", "NotAuthorized", "AuthorizationError"]),
    (
        RejectionKind::UnknownToken,
        &["UnrecognizedClient", "InvalidClientTokenId", "InvalidAccessKeyId", "InvalidToken"],
    ),
    (RejectionKind::ExpiredToken, &["ExpiredToken"]),
    (RejectionKind::BadSignature, &["Signature"]),
    // Security Hub answers `InvalidAccess` where it is not enabled.
    (RejectionKind::NotFound, &["NotFound", "NoSuch", "InvalidAccess"]),
];

impl Rejection {
    pub(crate) fn kind(&self) -> RejectionKind {
        let known =
            CODES.iter().find(|(_, parts)| parts.iter().any(|part| self.code.contains(part)));
        match (known, self.status) {
            (_, 429) => RejectionKind::Throttled,
            (Some((kind, _)), _) => *kind,
            (None, 408 | 500..) => RejectionKind::Transient,
            // A response without a code was damaged on the way, or came from a proxy.
            (None, _) if self.code.is_empty() => RejectionKind::Transient,
            (None, 403) => RejectionKind::Forbidden,
            (None, _) => RejectionKind::InvalidRequest,
        }
    }

    pub(super) fn names_organization_policy(&self) -> bool {
        ["service control policy", "resource control policy"]
            .iter()
            .any(|policy| self.message.contains(policy))
    }

    /// Returns the status and the code, such as `HTTP 500 ServerException`.
    pub(crate) fn label(&self) -> String {
        let code: String = self.code.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        format!("HTTP {} {code}", self.status).trim_end().to_owned()
    }
}

impl Classified for CallError {
    const OUT_OF_TIME: fn() -> Self = || Self::OutOfTime;

    fn class(&self) -> ErrorClass {
        match self {
            Self::Rejected(rejection) => match rejection.kind() {
                RejectionKind::Throttled => ErrorClass::Throttled { retry_after: None },
                RejectionKind::Transient => ErrorClass::Transient,
                RejectionKind::InvalidRequest => ErrorClass::InvalidRequest,
                _ => ErrorClass::Permanent,
            },
            Self::TimedOut | Self::NoConnection => ErrorClass::Unreachable,
            Self::ConnectionLost | Self::Malformed => ErrorClass::Transient,
            Self::Relay { class, .. } => *class,
            Self::UntrustedCertificate
            | Self::TooLarge { .. }
            | Self::Unusable(_)
            | Self::NoCredentials
            | Self::OutOfTime => ErrorClass::Permanent,
        }
    }
}

impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E>> for CallError {
    fn from(error: SdkError<E>) -> Self {
        match (&error, error.raw_response().map(HttpResponse::status)) {
            (SdkError::TimeoutError(_), _) => Self::TimedOut,
            (SdkError::DispatchFailure(failure), _) if failure.is_timeout() => Self::TimedOut,
            (_, Some(status)) if status.is_success() => Self::Malformed,
            (SdkError::ServiceError(_), Some(status)) => Self::Rejected(Rejection {
                status: status.as_u16(),
                code: error.code().unwrap_or_default().to_owned(),
                message: error.message().unwrap_or_default().to_owned(),
            }),
            _ => Self::from_transport(&error),
        }
    }
}

impl CallError {
    pub(crate) fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    pub(crate) fn is_unreachable(&self) -> bool {
        self.class() == ErrorClass::Unreachable
    }

    /// Classifies an HTTP client's error by walking its chain of sources.
    pub(crate) fn from_transport(error: &(dyn Error + 'static)) -> Self {
        use io::ErrorKind as Kind;
        let mut layer = Some(error);
        while let Some(error) = layer {
            let io = error.downcast_ref::<io::Error>();
            match io.map(io::Error::kind) {
                Some(Kind::TimedOut) => return Self::TimedOut,
                Some(
                    Kind::ConnectionRefused | Kind::HostUnreachable | Kind::NetworkUnreachable,
                ) => {
                    return Self::NoConnection;
                }
                _ if error.is::<CredentialsError>() => return Self::NoCredentials,
                // hyper exports no type for a failed DNS lookup or for a proxy's refusal.
                _ if ["dns error", "tunnel error", "SOCKS error"]
                    .iter()
                    .any(|start| error.to_string().starts_with(start)) =>
                {
                    return Self::NoConnection;
                }
                _ => {}
            }
            if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref() {
                return Self::UntrustedCertificate;
            }
            // `io::Error::source` skips the error that it wraps.
            layer = match io.and_then(io::Error::get_ref) {
                Some(wrapped) => Some(wrapped),
                None => error.source(),
            };
        }
        Self::ConnectionLost
    }
}

/// Unwraps a field that the API always sends, so that a reply without the field is never taken for
/// an empty result.
pub(crate) fn required<T>(field: Option<T>) -> Result<T, CallError> {
    field.ok_or(CallError::Malformed)
}

/// A failed call to AWS.
#[derive(Debug, Clone)]
pub(crate) struct ActionError {
    /// The IAM action, such as `eks:ListClusters`.
    pub action: &'static str,
    pub error: CallError,
}

impl ActionError {
    pub(crate) fn code(&self) -> Option<&str> {
        self.error.rejection().map(|rejection| &*rejection.code)
    }

    pub(crate) fn kind(&self) -> Option<RejectionKind> {
        self.error.rejection().map(Rejection::kind)
    }

    /// Checks the code and not the status, because a proxy's 404 says nothing about the resource.
    pub(crate) fn is_not_found(&self) -> bool {
        self.code() == Some("ResourceNotFoundException")
    }

    /// Whether IAM denied the call. A denial by a service control policy or a resource control
    /// policy does not count, because it needs a different fix.
    pub(crate) fn is_iam_denial(&self) -> bool {
        self.kind() == Some(RejectionKind::Denied)
            && !self.error.rejection().is_some_and(Rejection::names_organization_policy)
    }
}

#[cfg(test)]
mod tests {
    use super::RejectionKind::*;
    use super::*;

    #[test]
    fn every_service_has_its_codes_classified_alike() {
        for (status, code, kind) in [
            (400, "ThrottlingException", Throttled),
            (400, "Throttled", Throttled),
            (400, "KMSThrottling", Throttled),
            (400, "RequestLimitExceeded", Throttled),
            (400, "LimitExceededException", Throttled),
            (503, "SlowDown", Throttled),
            (429, "", Throttled),
            (400, "RequestTimeout", Transient),
            (503, "ServiceUnavailableException", Transient),
            (404, "", Transient),
            (400, "KMSAccessDenied", KmsKey),
            (403, "AuthorizationError", Denied),
            (403, "InvalidAccessKeyId", UnknownToken),
            (401, "InvalidAccessException", NotFound),
            (403, "OptInRequired", Forbidden),
            (400, "InvalidNextTokenException", InvalidRequest),
        ] {
            let rejection = Rejection { status, code: code.to_owned(), message: String::new() };
            assert_eq!(rejection.kind(), kind, "{status} {code}");
        }
    }
}
