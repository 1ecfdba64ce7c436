//! Merges the gaps that have one cause and one fix, however much of the fleet they cover.
//!
//! Control Tower denies most Regions, yet AWS still lists them as enabled. A member role or a
//! snapshot from an earlier release lacks the newer sources in every cluster or account.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Cause, FleetOutline, Gap, Source, Unread};

/// The sources that need a permission which the first member roles did not have.
const ADDED_SOURCES: [Source; 3] =
    [Source::OidcProviders, Source::PodIdentities, Source::IdentityPolicies];
/// A merged gap names its accounts if there are at most this many, and otherwise counts them.
const NAMED_ACCOUNTS: usize = 5;

impl FleetOutline {
    /// Lets `accept` mark each gap that the config accepts, and then merges the gaps.
    pub(crate) fn accept_and_merge_gaps(
        &self,
        gaps: &mut Vec<Gap>,
        accept: impl Fn(&mut Gap),
        had_clusters: impl Fn(&Gap) -> bool,
    ) {
        gaps.iter_mut().for_each(&accept);
        self.merge_denied_regions(gaps, had_clusters);
        for source in ADDED_SOURCES {
            merge_added_source(gaps, source, &accept);
        }
    }

    /// Replaces the gaps of the denied Regions with one gap. An accepted gap is kept. So is the gap
    /// of a Region that `had_clusters`, because leaving that Region out of the scan would hide
    /// them.
    fn merge_denied_regions(&self, gaps: &mut Vec<Gap>, had_clusters: impl Fn(&Gap) -> bool) {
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

/// Replaces the gaps of the clusters or accounts where `source` was denied, or is missing from the
/// snapshot, with one gap. A gap that the config accepts for only some of them is kept.
fn merge_added_source(gaps: &mut Vec<Gap>, source: Source, accept: impl Fn(&mut Gap)) {
    let is_lacking = |gap: &mut Gap| {
        // A cluster's gap with another cause may alert, so it stays with its cluster.
        let has_common_cause =
            gap.cluster.is_none() || matches!(gap.kind, Cause::Denied | Cause::Skipped);
        gap.source == source && gap.account.is_some() && has_common_cause
    };
    let lacking: Vec<_> = gaps.extract_if(.., is_lacking).sorted().collect();
    let (unaccepted, accepted): (Vec<_>, Vec<_>) =
        lacking.into_iter().partition(|gap| gap.accepted.is_none());
    for group in [unaccepted, accepted] {
        let merged = one_gap_for(&group).and_then(|mut merged| {
            accept(&mut merged);
            (merged.accepted.is_some() == group[0].accepted.is_some()).then_some(merged)
        });
        gaps.extend(merged.map_or(group, |merged| vec![merged]));
    }
}

/// Returns a gap that counts the places of each cause, or `None` if there is nothing to merge.
fn one_gap_for(gaps: &[Gap]) -> Option<Gap> {
    let [first, _, ..] = gaps else { return None };
    let mut causes = gaps.iter().map(|gap| &gap.cause).unique().map(|cause| {
        let affected: Vec<_> = gaps.iter().filter(|gap| gap.cause == *cause).collect();
        let clusters = match affected.len() {
            _ if first.cluster.is_none() => String::new(),
            1 => "1 cluster in ".to_owned(),
            count => format!("{count} clusters in "),
        };
        format!("{cause} ({clusters}{})", accounts_of(&affected))
    });
    let why = Unread {
        kind: gaps.iter().map(|gap| gap.kind).min()?,
        cause: causes.join("; "),
        fix: gaps.iter().map(|gap| &gap.fix).unique().join(" "),
        is_explicit_deny: gaps.iter().all(|gap| gap.is_explicit_deny),
    };
    Some(Gap::new(first.source, &why))
}

fn accounts_of(gaps: &[&Gap]) -> String {
    let accounts: BTreeSet<_> = gaps.iter().filter_map(|gap| gap.account).collect();
    let mut ids = accounts.iter();
    match accounts.len() {
        1 => format!("account {}", ids.join("")),
        ..=NAMED_ACCOUNTS => format!("accounts {}", ids.join(", ")),
        count => format!("{count} accounts"),
    }
}
