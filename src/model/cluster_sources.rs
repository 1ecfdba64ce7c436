//! The operations that treat all of a cluster's readings alike.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::reading::absorb_optional;
use super::sources::source_table;
use super::{Cluster, ClusterArn, Freshness, Gap, Mode, Probe, Reading, Source, Unread};

/// How one source of a cluster was read, without its contents.
pub(crate) struct SourceStatus<'a> {
    pub source: Source,
    pub freshness: Freshness,
    /// When the calls that read the source began.
    pub at: Option<Timestamp>,
    /// Whether the source answered that the thing does not exist.
    pub is_absent: bool,
    /// Why the source was not read. A copy has such a reason too.
    pub unread: Option<&'a Unread>,
}

impl<'a> SourceStatus<'a> {
    fn of<T>(source: Source, reading: &'a Reading<T>) -> Self {
        let unread = reading.live().err();
        let is_absent = matches!(reading, Reading::Absent { .. });
        Self { source, freshness: Freshness::of(reading), at: reading.at(), is_absent, unread }
    }
}

// `Cluster::unread` does not compile while a reading of `Cluster` has no row in the table.
macro_rules! define_cluster_methods {
    ($($(#[$doc:meta])* $source:ident {
        label: $label:literal,
        phrase: $phrase:literal,
        gap: $gap:ident,
        $(reading: $field:ident from $api:ident,)?
    })*) => {
        impl Cluster {
            /// Returns a cluster of which only the ARN is known.
            pub(crate) fn unread(arn: ClusterArn, why: &Unread) -> Self {
                Self {
                    arn,
                    $($($field: Reading::Unread(why.clone()),)?)*
                    pod_identities: None,
                    sign_ins: None,
                    read_until: BTreeMap::new(),
                    merged_from: None,
                    probe: Probe::default(),
                }
            }

            /// Lists the sources that every cluster has, and Pod Identity if the scan asked for it.
            pub(crate) fn sources(&self) -> impl Iterator<Item = SourceStatus<'_>> {
                let pod_identities = (self.pod_identities.iter())
                    .map(|reading| SourceStatus::of(Source::PodIdentities, reading));
                [$($(SourceStatus::of(Source::$source, &self.$field),)?)*]
                    .into_iter()
                    .chain(pod_identities)
            }

            pub(crate) fn mark_unread(&mut self, source: Source, why: Unread) {
                match source {
                    $($(Source::$source => self.$field = Reading::Unread(why),)?)*
                    Source::PodIdentities => self.pod_identities = Some(Reading::Unread(why)),
                    _ => {}
                }
            }

            pub(super) fn absorb_readings(&mut self, mut older: Self, now: Timestamp) {
                let mut take_time = |source| {
                    self.read_until.remove(&source);
                    self.read_until.extend(older.read_until.remove_entry(&source));
                };
                $($(if self.$field.absorb(older.$field, now) {
                    take_time(Source::$source);
                })?)*
                if absorb_optional(&mut self.pod_identities, older.pod_identities, now) {
                    take_time(Source::PodIdentities);
                }
            }

            pub(super) fn expire_readings(&mut self, oldest: Timestamp) {
                $($(self.$field.expire(oldest);)?)*
                self.pod_identities.iter_mut().for_each(|reading| reading.expire(oldest));
            }
        }
    };
}

source_table!(define_cluster_methods);

impl Cluster {
    /// Whether the auditor cannot tell who has access to this cluster without the source.
    pub(crate) fn is_essential(&self, source: Source) -> bool {
        source.is_essential() && !(source == Source::AwsAuth && self.mode() == Some(Mode::Api))
    }

    /// Returns when the calls that read the source ended. The reading may show a change made as
    /// late as that.
    pub(crate) fn read_by(&self, source: Source) -> Option<Timestamp> {
        let at = self.sources().find(|status| status.source == source)?.at?;
        Some(self.read_until.get(&source).map_or(at, |until| at.max(*until)))
    }

    pub(crate) fn gaps(&self) -> Vec<Gap> {
        // A scan reads nothing more of a cluster that it cannot describe, so that is one gap.
        let is_described = self.details.live().is_ok();
        let tried =
            self.sources().filter(|status| is_described || status.source == Source::Cluster);
        let gap = |SourceStatus { source, unread, .. }| {
            let gap = Gap::in_cluster(&self.arn, source, unread?);
            Some(Gap { essential: self.is_essential(source), ..gap })
        };
        let log = self.probe.log_unread.as_ref().filter(|_| self.aws_auth.live().is_err());
        let log = log.map(|why| Gap::in_cluster(&self.arn, Source::AuditLog, why));
        let sign_ins = self.sign_ins.as_ref().and_then(|reading| reading.live().err());
        let sign_ins = sign_ins.map(|why| Gap::in_cluster(&self.arn, Source::SignIns, why));
        tried.filter_map(gap).chain(log).chain(sign_ins).collect()
    }
}
