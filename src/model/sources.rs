//! The one list of a cluster's sources, and all that is done to each of them alike.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Cluster, ClusterArn, Freshness, Gap, Mode, Probe, Reading, Source, Unread};

/// How one source of a cluster was read, without its contents.
pub(crate) struct SourceStatus<'a> {
    pub source: Source,
    /// Its name in a sentence.
    pub label: &'static str,
    pub freshness: Freshness,
    /// When the calls for it began.
    pub at: Option<Timestamp>,
    /// Present for a copy too.
    pub unread: Option<&'a Unread>,
}

// `Cluster::unread` does not compile while a reading of `Cluster` is missing from the list.
macro_rules! sources {
    ($($field:ident: $source:ident, $label:literal;)*) => {
        impl Cluster {
            /// A cluster of which only the name is known.
            pub(crate) fn unread(arn: ClusterArn, why: &Unread) -> Self {
                let (probe, read_until) = (Probe::default(), BTreeMap::new());
                $(let $field = Reading::Unread(why.clone());)*
                Self { arn, probe, read_until, sign_ins: None, merged_from: None, $($field),* }
            }

            pub(crate) fn sources(&self) -> impl Iterator<Item = SourceStatus<'_>> {
                [$(SourceStatus {
                    source: Source::$source,
                    label: $label,
                    freshness: Freshness::of(&self.$field),
                    at: self.$field.at(),
                    unread: self.$field.current().err(),
                }),*].into_iter()
            }

            pub(crate) fn mark_unread(&mut self, source: Source, why: Unread) {
                match source {
                    $(Source::$source => self.$field = Reading::Unread(why),)*
                    _ => {}
                }
            }

            pub(super) fn absorb_readings(&mut self, mut older: Self, now: Timestamp) {
                $(if self.$field.absorb(older.$field, now) {
                    let until = older.read_until.remove_entry(&Source::$source);
                    self.read_until.remove(&Source::$source);
                    self.read_until.extend(until);
                })*
            }

            /// Keeps whether each source was read, and nothing of what it held.
            pub(crate) fn outline(&self) -> Self {
                let sign_ins = self.sign_ins.clone().filter(|_| self.lacks_sign_in_log());
                let (arn, probe, read_until) = (self.arn.clone(), Probe::default(), BTreeMap::new());
                $(let $field = self.$field.outline();)*
                Self { arn, probe, read_until, sign_ins, merged_from: None, $($field),* }
            }

            pub(super) fn expire_readings(&mut self, oldest: Timestamp) {
                $(self.$field.expire(oldest);)*
            }
        }
    };
}

sources! {
    details: Cluster, "description";
    entries: AccessEntries, "access entries";
    aws_auth: AwsAuth, "aws-auth";
    node_groups: NodeGroups, "node groups";
    fargate_profiles: FargateProfiles, "Fargate profiles";
    capability_roles: Capabilities, "capabilities";
    rbac: Rbac, "RBAC";
}

impl Cluster {
    /// Whether who has access is unknown without this source.
    pub(crate) fn is_essential(&self, source: Source) -> bool {
        source.is_essential() && !(source == Source::AwsAuth && self.mode() == Some(Mode::Api))
    }

    /// The latest time at which the source can have been as it was read.
    pub(crate) fn read_by(&self, source: Source) -> Option<Timestamp> {
        let at = self.sources().find(|status| status.source == source)?.at?;
        Some(self.read_until.get(&source).map_or(at, |until| at.max(*until)))
    }

    pub(crate) fn gaps(&self) -> Vec<Gap> {
        // Nothing else of a cluster is tried without its description: one cause, one gap.
        let is_described = self.details.current().is_ok();
        let tried = self.sources().filter(|it| is_described || it.source == Source::Cluster);
        let gap = |SourceStatus { source, unread, .. }| {
            let gap = Gap::in_cluster(&self.arn, source, unread?);
            Some(Gap { essential: self.is_essential(source), ..gap })
        };
        let log = self.probe.log_unread.as_ref().filter(|_| self.aws_auth.current().is_err());
        let log = log.map(|why| Gap::in_cluster(&self.arn, Source::AuditLog, why));
        let sign_ins = self.sign_ins.as_ref().and_then(|it| it.current().err());
        let sign_ins = sign_ins.map(|why| Gap::in_cluster(&self.arn, Source::SignIns, why));
        tried.filter_map(gap).chain(log).chain(sign_ins).collect()
    }
}
