//! Puts together the list of a cluster's entrants.

use super::iam::IamEntrants;
use super::{Entrant, Identity, anonymous, oidc};
use crate::access::{Access, Existence, Unnamed};
use crate::model::{Cluster, LastSignIn, Mode, Principal, Snapshot};

/// Lists everyone who can sign in, and every mapping that lets nobody in.
pub(in crate::access) fn entrants(
    cluster: &Cluster,
    access: &Access,
    fleet: &Snapshot,
) -> Vec<Entrant> {
    let iam = IamEntrants { cluster, access };
    let mut all: Vec<_> = access.principals().map(|who| iam.named(who)).collect();
    all.extend(iam.unmatched_rows());
    all.extend(iam.lost_rows());
    all.extend(seen_in_use(iam, fleet));
    all.extend(access.mapped_accounts().into_iter().map(|anyone| iam.whole_account(anyone)));
    all.extend(oidc::entrants(cluster, access));
    all.extend(anonymous::entrant(cluster, access));
    all
}

/// Returns what `mapAccounts` gives to one caller that no mapping names. This needs every mapping
/// to be read, because an unread entry may name the caller.
pub(in crate::access) fn through_account(
    caller: &Principal,
    cluster: &Cluster,
    access: &Access,
) -> Option<Entrant> {
    let entrant = IamEntrants { cluster, access }.unnamed(&caller.as_caller());
    let entrant = Entrant { identity: Identity::Iam(caller.clone()), ..entrant };
    access.complete().is_ok().then_some(entrant)
}

/// Whether the cluster's creator is admin, although no entrant shows who that is.
pub(in crate::access) fn has_hidden_creator(access: &Access, entrants: &[Entrant]) -> bool {
    access.mode == Mode::ConfigMap && !entrants.iter().any(|entrant| entrant.is_creator)
}

/// Builds entrants for the callers that only the authenticator's log shows.
fn seen_in_use(iam: IamEntrants<'_>, fleet: &Snapshot) -> Vec<Entrant> {
    let Some(log) = iam.cluster.sign_in_log() else { return Vec::new() };
    let is_deleted =
        |last: &LastSignIn| Existence::of(&last.caller, Some(last.at), fleet) == Existence::Deleted;
    let callers =
        iam.access.unnamed_callers(log, fleet).filter(|(last, _)| last.at >= log.period_start());
    let entrants = callers.filter_map(|(last, why)| {
        let is_creator = matches!(why, Unnamed::Unmapped) && last.is_creator_in(iam.access.mode);
        let (why, works) = match why {
            Unnamed::ByAccount if iam.access.get(&last.caller.key()).is_some() => return None,
            Unnamed::ByAccount => return Some(iam.unnamed(&last.caller)),
            Unnamed::ByUnreadSource => {
                ("its mapping was not read, and may have changed since", true)
            }
            Unnamed::Unmapped if is_creator => {
                ("nothing maps it, so it is the cluster's creator", true)
            }
            Unnamed::Unmapped => ("nothing maps it now", false),
        };
        let entrant = if works && is_deleted(last) {
            iam.seen(last, "it no longer exists in IAM", false)
        } else {
            iam.seen(last, why, works)
        };
        Some(Entrant { is_creator, ..entrant })
    });
    entrants.collect()
}
