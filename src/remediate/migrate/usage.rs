//! Reports when each mapping was last used, from the authenticator log. This never changes a
//! verdict.

use jiff::Timestamp;
use serde::Serialize;

use crate::access::{Access, LastUse, Purpose, Unnamed};
use crate::model::{Cluster, LastSignIn, Principal, Snapshot};

/// The use of a cluster's mappings. The field names are part of the public JSON.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Usage {
    /// The rows that people and pipelines sign in through.
    pub rows: Vec<UsedMapping>,
    /// The callers that signed in through `mapAccounts`.
    pub through_map_accounts: Vec<UsedMapping>,
    /// The mappings that the log shows in use, when aws-auth could not be read. A row that nobody
    /// used does not appear.
    pub seen_in_use: Vec<UsedMapping>,
}

#[derive(Debug, Serialize)]
pub(crate) struct UsedMapping {
    pub principal: Principal,
    pub grant: String,
    last_used: Option<Timestamp>,
    no_sign_in_since: Option<Timestamp>,
    #[serde(skip)]
    pub last_use: LastUse,
}

impl UsedMapping {
    fn new(principal: &Principal, grant: &impl ToString, last_use: LastUse) -> Self {
        Self {
            principal: principal.clone(),
            grant: grant.to_string(),
            last_used: last_use.at(),
            no_sign_in_since: last_use.none_since(),
            last_use,
        }
    }
}

impl Usage {
    /// Returns `None` if sign-ins were not read, or if the cluster no longer uses aws-auth.
    pub(super) fn of(cluster: &Cluster, access: &Access, fleet: &Snapshot) -> Option<Self> {
        let log = cluster.sign_in_log().filter(|_| access.mode.uses_aws_auth())?;
        let by_row =
            access.working().filter(|(who, _)| who.row.is_some() && who.purpose != Purpose::Node);
        let rows = by_row.map(|(who, effective)| {
            let last_use = log.last_use(&who.principal, &who.existence, &effective.grant.username);
            UsedMapping::new(&who.principal, effective, last_use)
        });
        let seen = |wanted| {
            let callers = access.unnamed_callers(log, fleet).filter(|(_, why)| *why == wanted);
            let used = |last: &LastSignIn| {
                UsedMapping::new(&last.caller, &last.grant(), LastUse::At(last.at))
            };
            callers.map(|(last, _)| used(last)).collect()
        };
        Some(Self {
            rows: rows.collect(),
            through_map_accounts: seen(Unnamed::ByAccount),
            seen_in_use: seen(Unnamed::ByUnreadSource),
        })
    }
}
