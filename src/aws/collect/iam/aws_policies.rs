//! Reads AWS's managed policies. They are the same in every account, so a run reads each once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_iam::Client;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::listing::decode;
use crate::access::iam::{ListedPolicies, statements_that_matter};
use crate::aws::call::{ActionError, required};
use crate::aws::collect::session::Session;
use crate::model::is_aws_policy;

const CALLS_AT_ONCE: usize = 4;

/// What is kept of one policy, once it has been read.
type Slot = Arc<OnceCell<Option<Arc<str>>>>;

/// The policies that have been read, by ARN. A failure is not kept, because the role of another
/// account may be allowed the call.
#[derive(Default)]
pub(in crate::aws::collect) struct AwsPolicies(Mutex<HashMap<String, Slot>>);

impl AwsPolicies {
    /// Forgets what was read. A collector can outlive many scans, and AWS revises its policies.
    pub(in crate::aws::collect) fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Adds the policies of AWS that the account uses.
    pub(super) async fn add_to(
        &self,
        listed: &mut ListedPolicies,
        session: &Session,
    ) -> Result<(), ActionError> {
        let client = &Client::new(&session.sdk);
        let used = listed.unread().into_iter().filter(|arn| is_aws_policy(arn));
        let reads = stream::iter(used).map(|arn| async move {
            let slot = {
                let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                Arc::clone(slots.entry(arn.clone()).or_default())
            };
            let kept = slot.get_or_try_init(|| Box::pin(read(session, client, &arn))).await?;
            Ok::<_, ActionError>((arn, kept.clone()))
        });
        // In order, so that every scan reports the same failure.
        for (arn, kept) in reads.buffered(CALLS_AT_ONCE).try_collect::<Vec<_>>().await? {
            listed.add_managed(arn, kept);
        }
        Ok(())
    }
}

async fn read(
    session: &Session,
    client: &Client,
    arn: &str,
) -> Result<Option<Arc<str>>, ActionError> {
    let version = session.caller.call(
        "iam:GetPolicy",
        || client.get_policy().policy_arn(arn).send(),
        |reply| required(reply.policy.and_then(|policy| policy.default_version_id)),
    );
    let version = version.await?;
    let document = session.caller.call(
        "iam:GetPolicyVersion",
        || client.get_policy_version().policy_arn(arn).version_id(&version).send(),
        |reply| {
            let document = decode(&required(reply.policy_version.and_then(|it| it.document))?);
            // The SDK accepts a reply that is cut short.
            required(serde_json::from_str::<serde::de::IgnoredAny>(&document).ok())
                .map(|_| document)
        },
    );
    Ok(statements_that_matter(&document.await?))
}
