//! The table of everything that the auditor reads. To add a source, add a row.

use super::word_enum;

/// Passes the table to the macro `$generate`. This file generates [`Source`] from the table, and
/// `cluster_sources` generates the methods that treat all of a cluster's readings alike.
///
/// - The row's name is stored and published, in kebab case. Rows are in the order of reports.
/// - `label` names the source in the output of `doctor`.
/// - `phrase` completes an alert's title, "Cannot read …".
/// - `gap` is the [`GapEffect`] of a failed read.
/// - `reading` is for a source that is read from every cluster. It names the field of `Cluster`
///   that holds the reading, and the [`ClusterApi`] that serves it.
macro_rules! source_table {
    ($generate:ident) => {
        $generate! {
            /// The organization's list of accounts.
            Organization {
                label: "organization",
                phrase: "the organization's accounts",
                gap: HidesAccess,
            }
            /// The auditor's role in an account.
            Account {
                label: "account",
                phrase: "{place}",
                gap: HidesAccess,
            }
            /// An account's list of enabled Regions.
            Regions {
                label: "Regions",
                phrase: "the enabled Regions in {place}",
                gap: HidesAccess,
            }
            /// A Region's list of clusters.
            Region {
                label: "cluster listing",
                phrase: "the clusters in {place}",
                gap: HidesAccess,
            }
            /// A cluster's description, with its authentication mode.
            Cluster {
                label: "description",
                phrase: "{place}",
                gap: HidesAccess,
                reading: details from Eks,
            }
            AccessEntries {
                label: "access entries",
                phrase: "the access entries in {place}",
                gap: HidesAccess,
                reading: entries from EksWithEntries,
            }
            AwsAuth {
                label: "aws-auth",
                phrase: "aws-auth in {place}",
                gap: HidesAccess,
                reading: aws_auth from Kubernetes,
            }
            NodeGroups {
                label: "node groups",
                phrase: "the node groups in {place}",
                gap: AlertsIfRepeated,
                reading: node_groups from Eks,
            }
            FargateProfiles {
                label: "Fargate profiles",
                phrase: "the Fargate profiles in {place}",
                gap: AlertsIfRepeated,
                reading: fargate_profiles from Eks,
            }
            Capabilities {
                label: "capabilities",
                phrase: "the capabilities in {place}",
                gap: AlertsIfRepeated,
                reading: capability_roles from EksWithEntries,
            }
            Rbac {
                label: "RBAC",
                phrase: "RBAC in {place}",
                gap: AlertsIfRepeated,
                reading: rbac from Kubernetes,
            }
            /// The OIDC identity providers whose tokens a cluster accepts.
            OidcProviders {
                label: "OIDC providers",
                phrase: "the OIDC identity providers in {place}",
                gap: AlertsIfRepeated,
                reading: oidc_providers from Eks,
            }
            /// A cluster's Pod Identity associations.
            PodIdentities {
                label: "Pod Identity",
                phrase: "the Pod Identity associations in {place}",
                gap: AlertsIfRepeated,
            }
            Iam {
                label: "IAM",
                phrase: "IAM in {place}",
                gap: AlertsIfRepeated,
            }
            /// The policies and permissions boundaries of an account's roles, users and groups.
            IdentityPolicies {
                label: "identity policies",
                phrase: "the IAM identity policies in {place}",
                gap: AlertsIfRepeated,
            }
            /// The organization's service control policies.
            ControlPolicies {
                label: "SCPs",
                phrase: "the organization's service control policies",
                gap: AlertsIfRepeated,
            }
            /// The names of the organizational units, which only label reports and sheets.
            UnitNames {
                label: "unit names",
                phrase: "the names of the organizational units",
                gap: AlertsIfRepeated,
            }
            /// The files given to `--declared`.
            Declared {
                label: "declared",
                phrase: "declared access in {place}",
                gap: AlertsAtOnce,
            }
            /// The plan given to `check-plan`.
            Plan {
                label: "plan",
                phrase: "the plan in {place}",
                gap: HidesAccess,
            }
            /// A snapshot or an exported aws-auth that was to be merged in.
            Snapshot {
                label: "snapshot",
                phrase: "a snapshot in {place}",
                gap: AlertsAtOnce,
            }
            /// The auditor's own record of earlier scans.
            State {
                label: "state",
                phrase: "the stored history in {place}",
                gap: AlertsAtOnce,
            }
            /// A cluster's audit log, for a copy of aws-auth or the writes to it.
            AuditLog {
                label: "audit logs",
                phrase: "the audit log in {place}",
                gap: AlertsIfRepeated,
            }
            /// A Region's CloudTrail events, for the writes to access entries.
            Cloudtrail {
                label: "CloudTrail",
                phrase: "CloudTrail in {place}",
                gap: AlertsIfRepeated,
            }
            /// A cluster's authenticator log, for the last use of each mapping.
            SignIns {
                label: "authenticator log",
                phrase: "the authenticator log in {place}",
                gap: AlertsIfRepeated,
            }
            /// The assignments, groups and users behind Identity Center's roles.
            IdentityCenter {
                label: "Identity Center",
                phrase: "Identity Center in {place}",
                gap: AlertsIfRepeated,
            }
        }
    };
}

pub(super) use source_table;

/// What follows when a source cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GapEffect {
    /// The auditor cannot tell who has access. The gap is essential, and raises an alert.
    HidesAccess,
    /// One of the auditor's own inputs is missing, which raises an alert.
    AlertsAtOnce,
    /// Some rules cannot run. An alert follows if the source used to be readable, and fails in two
    /// scans in a row.
    AlertsIfRepeated,
}

/// The API that serves one of a cluster's readings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClusterApi {
    Eks,
    /// EKS serves the source only if the authentication mode allows access entries.
    EksWithEntries,
    Kubernetes,
}

macro_rules! define_source {
    ($($(#[$doc:meta])* $source:ident {
        label: $label:literal,
        phrase: $phrase:literal,
        gap: $gap:ident,
        $(reading: $field:ident from $api:ident,)?
    })*) => {
        word_enum! { "kebab-case",
            /// Something that the auditor reads.
            pub(crate) enum Source { $($(#[$doc])* $source,)* }
        }

        impl Source {
            pub(crate) fn label(self) -> &'static str {
                match self { $(Self::$source => $label,)* }
            }

            /// Completes "Cannot read …" for the given account, Region or cluster.
            pub(crate) fn phrase(self, place: &str) -> String {
                match self { $(Self::$source => $phrase,)* }.replace("{place}", place)
            }

            pub(crate) fn gap_effect(self) -> GapEffect {
                match self { $(Self::$source => GapEffect::$gap,)* }
            }

            /// Returns `None` unless the source is read from every cluster.
            pub(crate) fn cluster_api(self) -> Option<ClusterApi> {
                match self {
                    $($(Self::$source => Some(ClusterApi::$api),)?)*
                    _ => None,
                }
            }
        }
    };
}

source_table!(define_source);

impl Source {
    /// Whether the auditor cannot tell who has access without this source.
    pub(crate) fn is_essential(self) -> bool {
        self.gap_effect() == GapEffect::HidesAccess
    }
}
