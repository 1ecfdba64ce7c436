//! One cluster: from the EKS API, and from its Kubernetes API server.

use std::sync::Arc;

use futures::TryFutureExt;
use jiff::Timestamp;

use super::cluster_log::ClusterLog;
use super::context::{AccountPermit, Scan};
use super::eks::Eks;
use super::kubernetes::{self, ApiServer, Wanted};
use super::session::Session;
use super::{probe, skipped, timed};
use crate::aws::call::{CallError, out_of_time};
use crate::model::{
    Cluster, ClusterArn, ClusterDetails, ConfigMap, OptionalSource, PrivateEndpoints, Probe, Rbac,
    Reading, Refusal, ServiceAccounts, SignIn, Source, Unread,
};

/// `None` if the cluster has been deleted since it was listed.
pub(super) async fn read(
    scan: &Scan,
    session: &Session,
    eks: Arc<Eks>,
    arn: &ClusterArn,
    permit: AccountPermit,
) -> Option<Cluster> {
    let at = Timestamp::now();
    let details = match Box::pin(eks.describe(&arn.name)).await {
        Ok(details) => details?,
        Err(why) => return Some(Cluster::unread(arn.clone(), &why)),
    };
    let described = Timestamp::now();
    let has_entries = details.mode.uses_entries();
    let from_eks = async move {
        let _permit = permit;
        let name = &arn.name;
        // Capabilities work through access entries, so a CONFIG_MAP cluster has neither.
        let entries = async {
            if has_entries {
                timed(eks.entries(name)).await
            } else {
                (Reading::Absent { at }, described)
            }
        };
        let capability_roles = async {
            if has_entries {
                timed(eks.capability_roles(name)).await
            } else {
                (Reading::Absent { at }, described)
            }
        };
        tokio::join!(
            Box::pin(entries),
            Box::pin(capability_roles),
            Box::pin(timed(eks.node_groups(name))),
            Box::pin(timed(eks.fargate_profiles(name, &arn.partition))),
        )
    };
    let endpoint = Endpoint { scan, session, arn, details: &details };
    let ((entries, capability_roles, node_groups, fargate_profiles), (live, probe)) =
        tokio::join!(from_eks, endpoint.read());
    let until = [
        (Source::Cluster, described),
        (Source::AccessEntries, entries.1),
        (Source::NodeGroups, node_groups.1),
        (Source::FargateProfiles, fargate_profiles.1),
        (Source::Capabilities, capability_roles.1),
    ];
    Some(Cluster {
        arn: arn.clone(),
        details: Reading::Read { at, value: details },
        entries: entries.0,
        aws_auth: live.aws_auth,
        node_groups: node_groups.0,
        fargate_profiles: fargate_profiles.0,
        capability_roles: capability_roles.0,
        rbac: if scan.scope.skip.contains(&OptionalSource::Rbac) {
            skipped("rbac")
        } else {
            live.rbac
        },
        sign_ins: None,
        read_until: until.into_iter().chain(live.until).collect(),
        merged_from: None,
        probe,
    })
}

struct Endpoint<'a> {
    scan: &'a Scan,
    session: &'a Session,
    arn: &'a ClusterArn,
    details: &'a ClusterDetails,
}

/// What was read from the API server.
struct ServerRead {
    aws_auth: Reading<ConfigMap>,
    rbac: Reading<Rbac>,
    /// When the calls for each of the two ended, if it was read.
    until: Vec<(Source, Timestamp)>,
    connection: Connection,
}

enum Connection {
    Allowed,
    Refused(Refusal),
    /// With something else, such as an error or the wrong certificate.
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
        }
    }
}

impl Endpoint<'_> {
    async fn read(&self) -> (ServerRead, Probe) {
        let (details, scope) = (self.details, &self.scan.scope);
        let (network, route) = (&details.network, probe::route(details));
        let previous = self.scan.previous.clusters.get(self.arn);
        let previous = previous.filter(|previous| previous.created_at == details.created_at);
        let mut probe = previous.map(|previous| previous.probe.clone()).unwrap_or_default();

        let mut read =
            if !network.public_access && scope.private_endpoints == PrivateEndpoints::Skip {
                ServerRead::failed(kubernetes::private_and_skipped(network), Connection::NotTried)
            } else if !network.is_open_to_all() && probe.is_backing_off(&route, Timestamp::now()) {
                ServerRead::failed(kubernetes::unreachable(network), Connection::NotTried)
            } else {
                self.request_with_slot().await
            };
        let refusal = match read.connection {
            Connection::Allowed => Some(None),
            Connection::Refused(refusal) => Some(Some(refusal)),
            _ => None,
        };
        let sign_in = self
            .session
            .principal
            .clone()
            .zip(refusal)
            .map(|(caller, refusal)| SignIn { caller, refusal });
        let Err(unread) = read.aws_auth.current().map(drop).map_err(Unread::clone) else {
            return (read, Probe { sign_in, ..Probe::default() });
        };
        (probe.sign_in, probe.log_unread) = (sign_in, None);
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

    async fn request_with_slot(&self) -> ServerRead {
        let is_open = self.details.network.is_open_to_all();
        let slots =
            if is_open { &self.scan.open_endpoints } else { &self.scan.restricted_endpoints };
        let Ok(_slot) = self.scan.retry.in_time(slots.acquire()).await else {
            return ServerRead::failed(out_of_time(), Connection::NotTried);
        };
        Box::pin(self.request())
            .await
            .unwrap_or_else(|why| ServerRead::failed(why, Connection::NotTried))
    }

    async fn request(&self) -> Result<ServerRead, Unread> {
        let credentials = self.session.credentials().await?;
        let server = ApiServer::new(
            self.details.endpoint.as_deref(),
            self.details.server_identity.as_ref(),
            &self.arn.region,
            credentials,
            self.scan.retry,
        )?;
        let explain = |error: &CallError, wanted| kubernetes::explain(error, wanted, self.details);
        let at = Timestamp::now();
        let mut connection = Connection::Allowed;
        let aws_auth = match server.aws_auth().await {
            Ok(Some(value)) => Reading::Read { at, value },
            Ok(None) => Reading::Absent { at },
            Err(error) => {
                let why = explain(&error, Wanted::AwsAuth);
                let refusal = kubernetes::refusal(&error);
                connection = refusal.map_or(Connection::Answered, Connection::Refused);
                // In these cases RBAC would fail the same way, and perhaps as slowly.
                match error {
                    CallError::OutOfTime => return Err(why),
                    _ if error.is_unreachable() => {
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
            // Only a row can give a principal the username of a service account.
            let mut texts = aws_auth.value().into_iter().flat_map(|it| it.data.values());
            let kept = if texts.any(|text| text.contains("serviceaccount")) {
                ServiceAccounts::All
            } else {
                ServiceAccounts::Steps
            };
            let read = server
                .rbac(&self.scan.bindings, kept)
                .map_err(|error| explain(&error, Wanted::Rbac));
            let (rbac, ended) = timed(read).await;
            until.push((Source::Rbac, ended));
            rbac
        };
        Ok(ServerRead { aws_auth, rbac, until, connection })
    }
}
