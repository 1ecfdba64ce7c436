//! What can go wrong with a call, and which calls it goes wrong for.

use std::sync::Arc;
use std::time::Duration;

use super::call::Call;
use super::fake::Fake;
use super::wire::{Protocol, Refusal};

pub(crate) type Hook = Arc<dyn Fn(&Fake, &Call) + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Fault {
    Denied,
    DeniedByScp,
    /// From Slack and Kubernetes, with `Retry-After: 1`.
    Throttled,
    ServerError,
    /// Any status and error code. For Slack, the code is the error token.
    Error(u16, &'static str),
    /// The call takes effect, and the connection drops halfway through the reply.
    CutShort,
    /// The call takes effect, and the reply's body is noise.
    Garbage,
    /// The call takes effect, and the reply has this status and body.
    Reply(u16, &'static str),
    /// The reply says to ask at this URL instead.
    Redirect(String),
    /// The call takes no effect and is never answered.
    Hang,
    Delay(Duration),
    Before(Hook),
    After(Hook),
}

impl Fault {
    /// Runs `hook` before the call takes effect. The hook may block, or run another binary.
    pub(crate) fn before(hook: impl Fn(&Fake, &Call) + Send + Sync + 'static) -> Self {
        Self::Before(Arc::new(hook))
    }

    /// Runs `hook` after the call took effect, before the caller gets the reply.
    pub(crate) fn after(hook: impl Fn(&Fake, &Call) + Send + Sync + 'static) -> Self {
        Self::After(Arc::new(hook))
    }

    pub(super) fn refusal(&self, call: &Call, protocol: Protocol) -> Option<Refusal> {
        let (status, code, message) = match self {
            Self::Denied => {
                let why =
                    format!("because no identity-based policy allows the {} action", call.action);
                return Some(call.denied(protocol, &why));
            }
            Self::DeniedByScp => {
                return Some(
                    call.denied(protocol, "with an explicit deny in a service control policy"),
                );
            }
            Self::Throttled => {
                let (status, code) = match protocol {
                    Protocol::RestJson => (429, "TooManyRequestsException"),
                    Protocol::AwsJson if call.service == "organizations" => {
                        (400, "TooManyRequestsException")
                    }
                    Protocol::AwsJson => (400, "ThrottlingException"),
                    Protocol::Query => (400, "Throttling"),
                    Protocol::S3 => (503, "SlowDown"),
                    Protocol::Kubernetes => (429, "TooManyRequests"),
                    Protocol::Slack => (429, "rate_limited"),
                };
                (status, code, "Rate exceeded")
            }
            Self::ServerError => {
                let code = match protocol {
                    Protocol::Slack => "rollup_error",
                    _ if call.service == "eks" => "ServerException",
                    _ => "InternalError",
                };
                (500, code, "An internal error occurred.")
            }
            Self::Error(status, code) => (*status, *code, "The request failed."),
            _ => return None,
        };
        Some(Refusal::new(status, code, message))
    }
}

type Predicate = Arc<dyn Fn(&Call) -> bool + Send + Sync>;

/// Picks calls: by default every call that matches, for ever. A retry is a call of its own.
#[derive(Clone, Default)]
pub(crate) struct When {
    predicates: Vec<Predicate>,
    skip: usize,
    every: Option<usize>,
    times: Option<usize>,
    seen: usize,
}

impl When {
    pub(crate) fn any() -> Self {
        Self::default()
    }

    pub(crate) fn service(name: &'static str) -> Self {
        Self::any().and(move |call| call.service == name)
    }

    pub(crate) fn operation(name: &str) -> Self {
        Self::any().equal(name, |call| &call.operation)
    }

    /// The calls of this operation, or of this whole service.
    pub(crate) fn named(name: &'static str) -> Self {
        Self::any().and(move |call| call.operation == name || call.service == name)
    }

    pub(crate) fn and(mut self, predicate: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Self {
        self.predicates.push(Arc::new(predicate));
        self
    }

    /// The caller's account. `AssumeRole` is called from the hub: pick it by `resource`.
    pub(crate) fn account(self, id: &str) -> Self {
        self.equal(id, |call| &call.account)
    }

    pub(crate) fn region(self, name: &str) -> Self {
        self.equal(name, |call| &call.region)
    }

    pub(crate) fn cluster(self, name: &str) -> Self {
        self.equal(name, |call| call.cluster.as_deref().unwrap_or_default())
    }

    /// Calls whose resource contains `part`.
    pub(crate) fn resource(self, part: &str) -> Self {
        let part = part.to_owned();
        self.and(move |call| call.resource.contains(&part))
    }

    /// From the `n`th matching call on, counting from 1.
    pub(crate) fn starting_at(self, n: usize) -> Self {
        Self { skip: n - 1, ..self }
    }

    /// Only the `n`th matching call.
    pub(crate) fn nth(self, n: usize) -> Self {
        self.starting_at(n).times(1)
    }

    pub(crate) fn every(self, n: usize) -> Self {
        Self { every: Some(n), ..self }
    }

    pub(crate) fn times(self, n: usize) -> Self {
        Self { times: Some(n), ..self }
    }

    fn equal(self, wanted: &str, field: fn(&Call) -> &str) -> Self {
        let wanted = wanted.to_owned();
        self.and(move |call| field(call) == wanted)
    }

    /// Counts the call, and says whether it is picked.
    pub(super) fn picks(&mut self, call: &Call) -> bool {
        if !self.predicates.iter().all(|predicate| predicate(call)) {
            return false;
        }
        self.seen += 1;
        let (position, every) = (self.seen.saturating_sub(self.skip), self.every.unwrap_or(1));
        position > 0
            && position.is_multiple_of(every)
            && self.times.is_none_or(|times| position / every <= times)
    }
}
