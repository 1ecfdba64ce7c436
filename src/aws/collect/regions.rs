//! Decides which Regions of an account to look in.

use std::collections::BTreeMap;

use aws_sdk_account::types::{Region, RegionOptStatus};

use super::session::Session;
use crate::aws::call::{ActionError, CallError, required};
use crate::model::Unread;

/// Whether an account has a Region turned on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RegionStatus {
    Enabled,
    Disabled,
    /// The Region is opt-in, and its status could not be read. It counts as disabled if it does not
    /// recognise the credentials.
    Unknown,
}

pub(super) struct Regions {
    pub statuses: BTreeMap<String, RegionStatus>,
    /// Why the Regions could not be listed, if they had to be guessed.
    pub unread: Option<Unread>,
}

/// Returns the Regions that were asked for or, if none were, the enabled ones.
pub(super) async fn in_scope(session: &Session, asked: &[String]) -> Regions {
    if asked.is_empty() {
        return discover(session).await;
    }
    let partition = session.partition();
    let all_default = asked.iter().all(|region| partition.default_regions.contains(&&**region));
    let listed = if all_default { Ok(BTreeMap::new()) } else { list(session).await };
    let status = |region: &String| match &listed {
        // A Region that AWS does not list is still tried, so that a typo is reported as a gap.
        Ok(listed) => listed.get(region).copied().unwrap_or(RegionStatus::Enabled),
        // The auditor's own token may come from the global STS endpoint. Even an enabled opt-in
        // Region refuses such a token, so in the auditor's own account a refusal proves nothing.
        Err(_) if !session.is_own && partition.opt_in_regions.contains(&&**region) => {
            RegionStatus::Unknown
        }
        Err(_) => RegionStatus::Enabled,
    };
    Regions {
        statuses: asked.iter().map(|region| (region.clone(), status(region))).collect(),
        unread: None,
    }
}

async fn discover(session: &Session) -> Regions {
    match list(session).await {
        Ok(mut statuses) => {
            statuses.retain(|_, status| *status == RegionStatus::Enabled);
            Regions { statuses, unread: None }
        }
        Err(error) => {
            let mut unread = Unread::from(error);
            unread.cause += ", so only the Regions that this release knows were tried";
            unread.fix += " Naming the Regions with --region also ends this gap.";
            let partition = session.partition();
            let default =
                partition.default_regions.iter().map(|name| (name, RegionStatus::Enabled));
            let opt_in = partition.opt_in_regions.iter().map(|name| (name, RegionStatus::Unknown));
            let known = default.chain(opt_in).map(|(name, status)| (name.to_string(), status));
            Regions { statuses: known.collect(), unread: Some(unread) }
        }
    }
}

async fn list(session: &Session) -> Result<BTreeMap<String, RegionStatus>, ActionError> {
    const ACTION: &str = "account:ListRegions";
    let client = aws_sdk_account::Client::new(&session.sdk);
    let regions = session
        .caller
        .list(
            ACTION,
            |token| client.list_regions().max_results(50).set_next_token(token).send(),
            |page| {
                let regions = required(page.regions)?.into_iter().map(status);
                Ok((regions.collect::<Result<_, _>>()?, page.next_token))
            },
        )
        .await?;
    // Some Regions cannot be disabled, so a list without an enabled Region is incomplete.
    if !regions.iter().any(|(_, status)| *status == RegionStatus::Enabled) {
        return Err(ActionError { action: ACTION, error: CallError::Malformed });
    }
    Ok(regions.into_iter().collect())
}

fn status(region: Region) -> Result<(String, RegionStatus), CallError> {
    use RegionOptStatus::{Disabled, Disabling, Enabling};
    let off = matches!(required(region.region_opt_status)?, Disabled | Disabling | Enabling);
    Ok((
        required(region.region_name)?,
        if off { RegionStatus::Disabled } else { RegionStatus::Enabled },
    ))
}
