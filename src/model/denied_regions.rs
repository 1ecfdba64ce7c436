//! Merges the gaps of denied Regions into one gap.
//!
//! Control Tower denies most Regions, yet AWS still lists them as enabled. That is one cause with
//! one fix, however many accounts and Regions it covers.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{FleetOutline, Gap, Source, Unread};

impl FleetOutline {
    /// Replaces the gaps of the denied Regions with one gap. An accepted gap is kept. So is the gap
    /// of a Region that `had_clusters`, because leaving that Region out of the scan would hide
    /// them.
    pub(crate) fn merge_denied_regions(
        &self,
        gaps: &mut Vec<Gap>,
        had_clusters: impl Fn(&Gap) -> bool,
    ) {
        let has_listed_region = |gap: &Gap| {
            let account = gap.account.and_then(|id| self.accounts.get(&id));
            let mut listings = account.into_iter().flat_map(|account| account.regions.values());
            listings.any(|listing| listing.live().is_ok())
        };
        let is_denied = |gap: &Gap| {
            gap.is_denied_region()
                && gap.accepted.is_none()
                && !had_clusters(gap)
                && has_listed_region(gap)
        };
        let denied: Vec<_> = gaps.iter().filter(|gap| is_denied(gap)).collect();
        if denied.len() < 2 {
            return;
        }
        let accounts: BTreeSet<_> = denied.iter().filter_map(|gap| gap.account).collect();
        let accounts = match Vec::from_iter(&accounts)[..] {
            [only] => format!("account {only}"),
            _ => format!("{} accounts", accounts.len()),
        };
        let regions = denied.iter().filter_map(|gap| gap.region.as_deref());
        let cause = format!(
            "a service control policy or resource control policy denies eks:ListClusters in \
             {accounts}, in {}",
            regions.sorted().dedup().join(", ")
        );

        let listings = self.accounts.values().flat_map(|account| &account.regions);
        let listed = listings.filter(|(_, listing)| listing.live().is_ok());
        let in_use =
            gaps.iter().filter(|gap| had_clusters(gap)).filter_map(|gap| gap.region.as_deref());
        let allowed: BTreeSet<_> = listed.map(|(name, _)| name.as_str()).chain(in_use).collect();
        let fix = format!(
            "If that is intended, as with Control Tower's Region deny, set Regions (or --region) \
             to {}. For a Region that only some accounts may use, accept the gap in the config.",
            allowed.iter().join(",")
        );
        gaps.retain(|gap| !is_denied(gap));
        gaps.push(Gap::new(Source::Region, &Unread::explicit_deny(cause, fix)));
    }
}
