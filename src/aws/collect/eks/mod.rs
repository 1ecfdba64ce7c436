//! Calls the EKS API of one account and Region.

mod description;
mod entries;
mod nodes;
mod oidc_providers;
mod pod_identities;

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::session::Session;
use crate::aws::call::{ActionError, CallError, Caller, required};
use crate::model::{Cause, Principal, Unread};

const PAGE_SIZE: i32 = 100;
/// This many items of one list are described at once.
const DESCRIBED_AT_ONCE: usize = 8;

pub(super) struct Eks {
    client: aws_sdk_eks::Client,
    caller: Caller,
}

impl Eks {
    pub(super) fn new(session: &Session, region: &str) -> Self {
        let client = aws_sdk_eks::Client::new(&session.sdk_in(region));
        Self { client, caller: session.eks_caller() }
    }

    pub(super) async fn cluster_names(&self) -> Result<BTreeSet<String>, ActionError> {
        let names = self.caller.list(
            "eks:ListClusters",
            |token| self.client.list_clusters().max_results(PAGE_SIZE).set_next_token(token).send(),
            |page| Ok((required(page.clusters)?, page.next_token)),
        );
        Ok(names.await?.into_iter().collect())
    }
}

/// Describes each listed item, in order of name. An item that has been deleted since the listing is
/// left out. Any other failure fails the whole list, because a partial list would look complete.
async fn describe_each<T, F>(
    listed: Result<Vec<String>, ActionError>,
    describe: impl Fn(String) -> F,
) -> Result<Vec<T>, Unread>
where
    F: Future<Output = Result<T, ActionError>>,
{
    let names: BTreeSet<_> = match listed {
        Ok(names) => names.into_iter().collect(),
        Err(error) if error.is_not_found() => {
            return Err(Unread::new(
                Cause::InTransition,
                "the cluster was deleted while it was being read",
                "Nothing: the next scan will no longer list it.",
            ));
        }
        Err(error) => return Err(error.into()),
    };
    let described = stream::iter(names).map(describe).buffered(DESCRIBED_AT_ONCE);
    let present = described
        .filter(|item| std::future::ready(!item.as_ref().is_err_and(ActionError::is_not_found)));
    let mut items: Vec<_> = present.try_collect().await?;
    items.shrink_to_fit();
    Ok(items)
}

/// Like [`describe_each`], for items that some clusters cannot have, which gives `None`. Access
/// entries are not among those, because an empty list would hide who has access.
async fn describe_each_offered<T, F>(
    listed: Result<Vec<String>, ActionError>,
    describe: impl Fn(String) -> F,
) -> Result<Option<Vec<T>>, Unread>
where
    F: Future<Output = Result<T, ActionError>>,
{
    match listed {
        Err(error) if is_not_offered(&error) => Ok(None),
        listed => describe_each(listed, describe).await.map(Some),
    }
}

/// Like [`describe_each_offered`], for items that older member roles may not list. `describes` is
/// the action that describes one.
async fn describe_each_added<T, F>(
    listed: Result<Vec<String>, ActionError>,
    describes: &str,
    describe: impl Fn(String) -> F,
) -> Result<Option<Vec<T>>, Unread>
where
    F: Future<Output = Result<T, ActionError>>,
{
    match listed {
        Err(error) if error.is_iam_denial() && !is_not_offered(&error) => {
            Err(explain_old_role(error, describes))
        }
        listed => describe_each_offered(listed, describe).await,
    }
}

/// Whether the error means that the cluster cannot have what was listed. Either the Region does not
/// offer the operation yet, or EKS does not offer it for a local cluster on Outposts.
fn is_not_offered(error: &ActionError) -> bool {
    let says = |phrase| error.error.rejection().is_some_and(|reply| reply.message.contains(phrase));
    error.code() == Some("UnknownOperationException")
        || says("Unable to determine service/operation name")
        || says("not supported for local EKS clusters")
}

/// Explains a denied listing that older member roles do not allow. Such a role also lacks the
/// action that `describes` each item, so the fix names both.
fn explain_old_role(error: ActionError, describes: &str) -> Unread {
    let lists = error.action;
    let why = Unread::from(error);
    if why.is_explicit_deny {
        return why;
    }
    let fix = format!(
        "Allow {lists} and {describes} to the member role or, in the auditor's own account, to the \
         auditor itself. To do that, deploy this release's templates or Terraform module."
    );
    Unread { fix, ..why }
}

fn principal(arn: Option<&str>) -> Result<Principal, CallError> {
    let arn = required(arn)?;
    arn.parse().map_err(|_| CallError::Unusable(format!("names {arn:?}, which is no role or user")))
}
