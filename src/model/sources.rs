//! The one list of a cluster's sources, and all that is done to each of them alike.

use jiff::Timestamp;

use super::{Cluster, ClusterArn, Freshness, Gap, Mode, Probe, Reading, Source, Unread};

/// How one source of a cluster was read, without its contents.
pub(crate) struct SourceStatus<'a> {
    pub source: Source,
    /// Its name in a sentence.
    pub label: &'static str,
    pub freshness: Freshness,
    /// Present for a copy too.
    pub unread: Option<&'a Unread>,
}

// `Cluster::unread` does not compile while a reading of `Cluster` is missing from the list.
macro_rules! sources {
    ($($field:ident: $source:ident, $label:literal;)*) => {
        impl Cluster {
            /// A cluster of which only the name is known.
            pub(crate) fn unread(arn: ClusterArn, why: &Unread) -> Self {
                Self { arn, probe: Probe::default(), $($field: Reading::Unread(why.clone())),* }
            }

            pub(crate) fn sources(&self) -> impl Iterator<Item = SourceStatus<'_>> {
                [$(SourceStatus {
                    source: Source::$source,
                    label: $label,
                    freshness: Freshness::of(&self.$field),
                    unread: self.$field.current().err(),
                }),*].into_iter()
            }

            pub(super) fn absorb_readings(&mut self, older: Self) {
                $(self.$field.absorb(older.$field);)*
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

    pub(crate) fn gaps(&self) -> Vec<Gap> {
        // Nothing else of a cluster is tried without its description: one cause, one gap.
        let is_described = self.details.current().is_ok();
        let tried = self.sources().filter(|it| is_described || it.source == Source::Cluster);
        let gap = |SourceStatus { source, unread, .. }| {
            let gap = Gap::in_cluster(&self.arn, source, unread?);
            Some(Gap { essential: self.is_essential(source), ..gap })
        };
        tried.filter_map(gap).collect()
    }
}
