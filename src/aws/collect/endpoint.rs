//! Reads a cluster's aws-auth and RBAC by whichever route reaches its API server.

use futures::TryFutureExt;
use jiff::Timestamp;

use super::cluster_log::ClusterLog;
use super::context::Scan;
use super::kubernetes::{self, ApiServer, Route, Target, Wanted};
use super::probe;
use super::readings::{skipped, timed};
use super::session::Session;
use crate::aws::call::{CallError, out_of_time};
use crate::model::{
    ClusterArn, ClusterDetails, ConfigMap, OptionalSource, PrivateEndpoints, Probe, Rbac, Reading,
    Refusal, ServiceAccounts, SignIn, Source, Unread,
};

pub(super) struct Endpoint<'a> {
    pub scan: &'a Scan,
    pub session: &'a Session,
    pub arn: &'a ClusterArn,
    pub details: &'a ClusterDetails,
}

/// What was read from the API server.
pub(super) struct ServerRead {
    pub aws_auth: Reading<ConfigMap>,
    pub rbac: Reading<Rbac>,
    /// The times at which the calls for aws-auth and for RBAC ended. A source may have no entry if
    /// it was not read.
    pub until: Vec<(Source, Timestamp)>,
    connection: Connection,
    is_relayed: bool,
}

/// How the API server responded to the request for aws-auth.
enum Connection {
    Allowed,
    Refused(Refusal),
    /// The server neither allowed nor refused the request. It sent an error, for example, or the
    /// wrong certificate.
    Answered,
    Unreachable,
    NotTried,
}

impl ServerRead {
    fn failed(why: Unread, connection: Connection) -> Self {
        Self {
            aws_auth: Reading::Unread(why.clone()),
            rbac: Reading::Unread(why),
            until: Vec::new(),
            connection,
            is_relayed: false,
        }
    }
}

impl Endpoint<'_> {
    /// Reads aws-auth and RBAC, and updates the cluster's probe. If aws-auth cannot be read, a copy
    /// from the audit log may take its place.
    pub(super) async fn read(&self) -> (ServerRead, Probe) {
        let details = self.details;
        let scope = &self.scan.scope;
        let route = probe::route(details);
        let previous = self.scan.previous.clusters.get(self.arn);
        let previous = previous.filter(|previous| previous.created_at == details.created_at);
        let mut probe = previous.map(|previous| previous.probe.clone()).unwrap_or_default();

        let mut read = match Target::of(self.arn, details) {
            Ok(target) => {
                let is_backing_off = probe.is_backing_off(&route, Timestamp::now());
                self.by_best_route(target, is_backing_off).await
            }
            Err(why) => ServerRead::failed(why, Connection::NotTried),
        };
        let relayed = read.is_relayed;
        let refusal = match read.connection {
            Connection::Allowed => Some(None),
            Connection::Refused(refusal) => Some(Some(refusal)),
            _ => None,
        };
        // Scans never back off from an open endpoint or a relay, so those need no record.
        if refusal.is_some() && !relayed && !details.network.is_open_to_all() {
            probe.answered_route = Some(route.clone());
        }
        let sign_in = self
            .session
            .principal
            .clone()
            .zip(refusal)
            .map(|(caller, refusal)| SignIn { caller, refusal });
        let Err(unread) = read.aws_auth.live().map(drop).map_err(Unread::clone) else {
            let answered_route = probe.answered_route;
            return (read, Probe { answered_route, relayed, sign_in, ..Probe::default() });
        };
        probe.sign_in = sign_in;
        probe.relayed = relayed;
        probe.log_unread = None;
        match read.connection {
            Connection::Allowed | Connection::Refused(_) | Connection::Answered => {
                probe.record_answer();
            }
            Connection::Unreachable => probe.record_unreachable(route, Timestamp::now()),
            Connection::NotTried => {}
        }
        if details.audit_logging
            && details.mode.uses_aws_auth()
            && !scope.skip.contains(&OptionalSource::AuditLog)
            && !self.scan.retry.is_expired()
        {
            let known = previous.and_then(|previous| previous.aws_auth.clone());
            let log = ClusterLog::new(self.session, self.arn);
            read.aws_auth = Box::pin(log.copy(details.created_at, known, &mut probe, unread)).await;
        }
        (read, probe)
    }

    /// Uses a kubeconfig context if one leads to the cluster. Otherwise tries the relay, and then
    /// the endpoint itself, so that turning relays on never makes a scan read less.
    async fn by_best_route(&self, target: Target<'_>, is_backing_off: bool) -> ServerRead {
        let network = &self.details.network;
        let setting = self.scan.scope.private_endpoints;
        if let Some(context) = self.scan.contexts.find(target) {
            // A context has its own route and user, so the result says nothing about the auditor's
            // route or grant.
            let read = self.request_with_slot(target, Route::Context(context)).await;
            return ServerRead { connection: Connection::NotTried, ..read };
        }
        let mut relay_failure = None;
        if let Some(vpc) = network.relay_vpc().filter(|_| setting == PrivateEndpoints::Relay) {
            let read = self.request_with_slot(target, Route::Relay { vpc }).await;
            if !matches!(read.connection, Connection::Unreachable) {
                return ServerRead { is_relayed: true, ..read };
            }
            relay_failure = Some(read);
        }
        let direct = if !network.public_access && setting == PrivateEndpoints::Skip {
            ServerRead::failed(kubernetes::private_and_skipped(network), Connection::NotTried)
        } else if !network.is_open_to_all() && is_backing_off {
            ServerRead::failed(kubernetes::unreachable(network), Connection::NotTried)
        } else {
            self.request_with_slot(target, Route::Direct).await
        };
        match (relay_failure, &direct.connection) {
            (Some(failure), Connection::Unreachable | Connection::NotTried) => {
                ServerRead { connection: direct.connection, ..failure }
            }
            _ => direct,
        }
    }

    async fn request_with_slot(&self, target: Target<'_>, route: Route<'_>) -> ServerRead {
        let is_open = self.details.network.is_open_to_all();
        let slots =
            if is_open { &self.scan.open_endpoints } else { &self.scan.restricted_endpoints };
        let Ok(_slot) = self.scan.retry.in_time(slots.acquire()).await else {
            return ServerRead::failed(out_of_time(), Connection::NotTried);
        };
        Box::pin(self.request(target, route))
            .await
            .unwrap_or_else(|why| ServerRead::failed(why, Connection::NotTried))
    }

    async fn request(&self, target: Target<'_>, route: Route<'_>) -> Result<ServerRead, Unread> {
        let server = ApiServer::new(target, route, self.session).await?;
        let explain = |error: &CallError, wanted| server.explain(error, wanted, self.details);
        let at = Timestamp::now();
        let mut connection = Connection::Allowed;
        let aws_auth = match server.aws_auth().await {
            Ok(Some(value)) => Reading::Read { at, value },
            Ok(None) => Reading::Absent { at },
            Err(error) => {
                let why = explain(&error, Wanted::AwsAuth);
                let refusal = kubernetes::refusal(&error);
                connection = refusal.map_or(Connection::Answered, Connection::Refused);
                // After these errors, reading RBAC would fail the same way, and perhaps as slowly.
                match error {
                    CallError::OutOfTime => return Err(why),
                    _ if error.is_unreachable() || matches!(error, CallError::Relay { .. }) => {
                        return Ok(ServerRead::failed(why, Connection::Unreachable));
                    }
                    _ if refusal == Some(Refusal::Unauthorized)
                        || error == CallError::UntrustedCertificate =>
                    {
                        return Ok(ServerRead::failed(why, connection));
                    }
                    _ => Reading::Unread(why),
                }
            }
        };
        let mut until = Vec::from_iter(aws_auth.at().map(|_| (Source::AwsAuth, Timestamp::now())));
        let rbac = if self.scan.scope.skip.contains(&OptionalSource::Rbac) {
            skipped("rbac")
        } else {
            // Only a row of aws-auth can give a principal the username of a service account.
            let mut texts =
                aws_auth.value().into_iter().flat_map(|config_map| config_map.data.values());
            let kept = if texts.any(|text| text.contains("serviceaccount")) {
                ServiceAccounts::All
            } else {
                ServiceAccounts::Steps
            };
            // If the deadline passes during this wait, the first request reports that time ran out.
            let _slot = self.scan.retry.in_time(self.scan.rbac_reads.acquire()).await;
            let read = server
                .rbac(&self.scan.bindings, kept)
                .map_err(|error| explain(&error, Wanted::Rbac));
            let (rbac, ended) = timed(read).await;
            until.push((Source::Rbac, ended));
            rbac
        };
        Ok(ServerRead { aws_auth, rbac, until, connection, is_relayed: false })
    }
}
