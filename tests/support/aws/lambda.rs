//! Lambda's `Invoke`, of the relays that a test has deployed.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::call::{Call, Handler};
use crate::support::server::{Shared, lock};
use crate::support::wire::{Refusal, Reply, Request};
use crate::support::{ClusterId, Fake, Lambda, Outcome, api_servers};

pub(crate) type Function = dyn Fn(&Value) -> Outcome + Send + Sync;

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    let ["2015-03-31", "functions", arn, "invocations"] = request.segments()[..] else {
        return None;
    };
    (call.operation, call.action) = ("Invoke".into(), "lambda:InvokeFunction".into());
    arn.clone_into(&mut call.resource);
    Some(|_| Err(Refusal::new(404, "ResourceNotFoundException", "Function not found")))
}

/// `None` unless the call invokes a function that exists. It runs outside the world's lock, since
/// the function calls the fake in turn.
pub(crate) async fn invoke(shared: &Shared, call: &Call, request: &Request) -> Option<Reply> {
    let function = lock(&shared.functions).get(&call.resource)?.upgrade()?;
    let payload = request.json();
    tokio::task::spawn_blocking(move || function(&payload).into_reply()).await.ok()
}

/// The function is deleted when this is dropped.
pub(crate) struct Relay {
    pub lambda: Arc<Mutex<Lambda>>,
    _function: Arc<Function>,
}

impl Fake {
    /// Deploys the real binary for these clusters, as `infra/terraform/relay` does.
    pub(crate) fn relay(&self, clusters: &[&ClusterId]) -> Relay {
        let digest = |id: &&ClusterId| {
            let (endpoint, ca) = self.endpoint_of(id);
            STANDARD.encode(Sha256::digest(format!("{endpoint} {ca}")))
        };
        let endpoints = clusters.iter().map(digest).collect::<Vec<_>>().join(",");
        let variables = [
            ("_HANDLER", "relay"),
            ("AUDITOR_RELAY_ENDPOINTS", &endpoints),
            ("AUDITOR_LOG", "trace"),
        ];
        self.relay_from(clusters[0], self.lambda(&variables))
    }

    pub(crate) fn relay_from(&self, cluster: &ClusterId, lambda: Lambda) -> Relay {
        let lambda = Arc::new(Mutex::new(lambda));
        let served = Arc::clone(&lambda);
        let function =
            self.function_as_relay(cluster, move |event| lock(&served).invoke(event).outcome);
        Relay { lambda, _function: function }
    }

    /// Any function under the name of the cluster's relay, until the result is dropped.
    pub(crate) fn function_as_relay(
        &self,
        cluster: &ClusterId,
        function: impl Fn(&Value) -> Outcome + Send + Sync + 'static,
    ) -> Arc<Function> {
        let (ClusterId { account, region, .. }, partition) = (cluster, cluster.partition());
        let name = "eks-access-auditor-relay-vpc-0fake";
        let function: Arc<Function> = Arc::new(function);
        let arn = format!("arn:{partition}:lambda:{region}:{account}:function:{name}");
        lock(&self.shared.functions).insert(arn, Arc::downgrade(&function));
        function
    }

    /// The endpoint and the CA, as `DescribeCluster` gives them.
    pub(crate) fn endpoint_of(&self, id: &ClusterId) -> (String, String) {
        let (endpoint, ca) = api_servers::endpoint(&self.shared, &self.cluster(id), false);
        (endpoint, STANDARD.encode(ca))
    }
}
