//! One cluster: what EKS says of it, and what its own API server does.

use std::sync::Arc;

use jiff::Timestamp;

use super::account::Turn;
use super::audit_log::AuditLog;
use super::eks::{Description, Eks};
use super::failure::{Failure, out_of_time};
use super::kubernetes::{self, ApiServer, Wanted};
use super::scan::{Recalled, Scan};
use super::session::Session;
use super::{probe, reading, skipped};
use crate::model::{
    Cluster, ClusterArn, ConfigMap, OptionalSource, PrivateEndpoints, Probe, Rbac, Reading, Unread,
};

/// `None` if the cluster has been deleted since it was listed.
pub(super) async fn read(
    run: &Scan,
    session: &Session,
    eks: Arc<Eks>,
    arn: &ClusterArn,
    turn: Turn,
) -> Option<Cluster> {
    let at = Timestamp::now();
    let description = match Box::pin(eks.describe(&arn.name)).await {
        Ok(description) => description?,
        Err(why) => return Some(Cluster::unread(arn.clone(), &why)),
    };
    let has_entries = description.details.mode.uses_entries();
    let from_eks = async move {
        let _turn = turn;
        let name = &arn.name;
        // Capabilities work through access entries, so a CONFIG_MAP cluster has neither.
        let entries = async {
            if has_entries { reading(at, eks.entries(name).await) } else { Reading::Absent { at } }
        };
        let capability_roles = async {
            if has_entries {
                reading(at, eks.capability_roles(name).await)
            } else {
                Reading::Absent { at }
            }
        };
        tokio::join!(
            Box::pin(entries),
            Box::pin(capability_roles),
            Box::pin(eks.node_groups(name)),
            Box::pin(eks.fargate_profiles(name)),
        )
    };
    let endpoint = Endpoint { run, session, arn, cluster: &description };
    let ((entries, capability_roles, node_groups, fargate_profiles), (live, probe)) =
        tokio::join!(from_eks, endpoint.read());
    Some(Cluster {
        arn: arn.clone(),
        details: Reading::Read { at, value: description.details },
        entries,
        aws_auth: live.aws_auth,
        node_groups: reading(at, node_groups),
        fargate_profiles: reading(at, fargate_profiles),
        capability_roles,
        rbac: if run.scope.skip.contains(&OptionalSource::Rbac) {
            skipped("rbac")
        } else {
            live.rbac
        },
        probe,
    })
}

struct Endpoint<'a> {
    run: &'a Scan,
    session: &'a Session,
    arn: &'a ClusterArn,
    cluster: &'a Description,
}

/// What came of a visit to the API server.
struct Visit {
    aws_auth: Reading<ConfigMap>,
    rbac: Reading<Rbac>,
    path: Path,
}

enum Path {
    Open,
    Closed,
    Untried,
}

impl Visit {
    fn failed(why: Unread, path: Path) -> Self {
        Self { aws_auth: Reading::Unread(why.clone()), rbac: Reading::Unread(why), path }
    }
}

impl Endpoint<'_> {
    async fn read(&self) -> (Visit, Probe) {
        let (details, scope) = (&self.cluster.details, &self.run.scope);
        let (network, route) = (&details.network, probe::route(details));
        let is_open = network.is_open_to_all();
        let mut past = if is_open { None } else { self.recall().await };
        let resting = past.as_ref().is_some_and(|p| p.probe.is_resting(&route, Timestamp::now()));
        let mut visit =
            if !network.public_access && scope.private_endpoints == PrivateEndpoints::Skip {
                Visit::failed(kubernetes::private_and_skipped(network), Path::Untried)
            } else if resting {
                Visit::failed(kubernetes::no_path(network), Path::Untried)
            } else {
                self.visit_in_turn().await
            };
        let Err(unread) = visit.aws_auth.current().map(drop).map_err(Unread::clone) else {
            return (visit, Probe::default());
        };
        if is_open {
            past = self.recall().await;
        }
        let (probe, known) = past.map(|past| (past.probe, past.aws_auth)).unzip();
        let mut probe = probe.unwrap_or_default();
        match visit.path {
            Path::Open => probe.record_answer(),
            Path::Closed => probe.record_no_path(route, Timestamp::now()),
            Path::Untried => {}
        }
        if details.audit_logging
            && details.mode.uses_aws_auth()
            && !scope.skip.contains(&OptionalSource::AuditLog)
            && !self.run.patience.is_spent()
        {
            let log = AuditLog::new(self.session, self.arn);
            visit.aws_auth =
                Box::pin(log.copy(details.created_at, known, &mut probe, unread)).await;
        }
        (visit, probe)
    }

    async fn recall(&self) -> Option<Recalled> {
        let past = self.run.recall(self.arn).await;
        past.filter(|past| past.created_at == self.cluster.details.created_at)
    }

    async fn visit_in_turn(&self) -> Visit {
        let is_open = self.cluster.details.network.is_open_to_all();
        let slots = if is_open { &self.run.open_endpoints } else { &self.run.restricted_endpoints };
        let Ok(_slot) = self.run.patience.in_time(slots.acquire()).await else {
            return Visit::failed(out_of_time(), Path::Untried);
        };
        Box::pin(self.visit()).await.unwrap_or_else(|why| Visit::failed(why, Path::Untried))
    }

    async fn visit(&self) -> Result<Visit, Unread> {
        let credentials = self.session.credentials().await?;
        let server =
            ApiServer::new(self.cluster, &self.arn.region, credentials, self.run.patience)?;
        let explain =
            |failure: &Failure, wanted| kubernetes::explain(failure, wanted, &self.cluster.details);
        let at = Timestamp::now();
        let aws_auth = match server.aws_auth().await {
            Ok(Some(value)) => Reading::Read { at, value },
            Ok(None) => Reading::Absent { at },
            Err(failure) => {
                let why = explain(&failure, Wanted::AwsAuth);
                let is_stranger = failure.rejection().is_some_and(|answer| answer.status == 401);
                // In these cases RBAC would fail the same way, and perhaps as slowly.
                match failure {
                    Failure::OutOfTime => return Err(why),
                    _ if failure.is_no_path() => return Ok(Visit::failed(why, Path::Closed)),
                    _ if is_stranger || failure == Failure::WrongCertificate => {
                        return Ok(Visit::failed(why, Path::Open));
                    }
                    _ => Reading::Unread(why),
                }
            }
        };
        let rbac = if self.run.scope.skip.contains(&OptionalSource::Rbac) {
            skipped("rbac")
        } else {
            let rbac = server.rbac(&self.run.bindings).await;
            reading(at, rbac.map_err(|failure| explain(&failure, Wanted::Rbac)))
        };
        Ok(Visit { aws_auth, rbac, path: Path::Open })
    }
}
