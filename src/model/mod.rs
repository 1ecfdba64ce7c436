//! The types that every layer shares. Nothing here does I/O or reads the clock.

mod alarm;
mod alert;
mod arn;
mod arn_pattern;
mod cluster;
mod cluster_pattern;
mod cluster_sources;
mod config_map;
mod consequence;
mod control;
pub(crate) mod date;
mod directory;
mod entry;
mod filter;
mod finding;
mod fix;
mod gap;
mod iam;
mod iam_policies;
mod labels;
mod merge;
mod merged_gaps;
mod oidc_provider;
mod outline;
mod part;
mod partition;
mod pod_identity;
mod rbac;
mod reading;
pub(crate) mod report;
pub(crate) mod roster;
mod scope;
mod selection;
mod sign_ins;
mod snapshot;
mod sources;
#[cfg(test)]
pub(crate) mod tests;
mod text_pattern;
pub(crate) mod text_safety;
mod versioned;
mod where_clause;
mod width;
mod word_enum;
mod word_or;

pub(crate) use alarm::Alarm;
pub(crate) use alert::{AlertEvent, AlertKind, Closure, Incident, Subject};
pub(crate) use arn::{
    AccountId, ClusterArn, Principal, PrincipalKey, PrincipalKind, SelectError,
    is_generated_suffix, is_label, stored_as_text,
};
pub(crate) use arn_pattern::{AccountPattern, RegionPattern, ShortArn, is_region};
pub(crate) use cluster::{
    Cluster, ClusterDetails, FargateProfile, Freshness, Mode, Network, NodeGroup, Probe, Refusal,
    ServerIdentity, SignIn, is_version_before, relay_name,
};
pub(crate) use cluster_pattern::ClusterPattern;
pub(crate) use config_map::{ConfigMap, FieldManager, WriterKind};
pub(crate) use consequence::Consequence;
pub(crate) use control::{CisHolder, CisHolders, CisItem, Control, ControlArea, Framework};
pub(crate) use directory::{
    Assignment, Directory, Group, Instance, Membership, Person, PersonStatus,
};
pub(crate) use entry::{AccessEntry, AccessPolicy, EntryType, PolicyScope};
pub(crate) use filter::{Candidate, ClusterFilter, Selects};
pub(crate) use finding::{
    Author, AuthorSource, Confidence, Evidence, Excerpt, Finding, KnownNote, MuteNote, Severity,
    Status, Worsening, stable_id,
};
pub(crate) use fix::Fix;
pub(crate) use gap::Gap;
pub(crate) use iam::{Iam, Identity};
pub(crate) use iam_policies::{
    Attached, ControlPolicies, ControlPolicy, IamGroup, IdentityPolicies, is_aws_policy,
};
pub(crate) use labels::{Labels, RoutingLabels, Tags, named_units};
pub(crate) use oidc_provider::OidcProvider;
pub(crate) use outline::{FleetOutline, IAM_SOURCES, IamSource};
pub(crate) use part::{FleetPart, Selected};
pub(crate) use partition::Partition;
pub(crate) use pod_identity::PodIdentity;
pub(crate) use rbac::{
    Binding, PolicyRule, Rbac, RbacSubject, RoleRef, SERVICE_ACCOUNT, ServiceAccounts,
    namespaces_in, service_account_username,
};
pub(crate) use reading::{CLOCK_SKEW, Cause, Reading, Unread, is_in_future};
pub(crate) use scope::{
    DEFAULT_CONCURRENCY, DEFAULT_EKS_BURST, DEFAULT_EKS_RATE, OptionalSource, PrivateEndpoints,
    Scope,
};
pub(crate) use selection::{Selection, Tag};
pub(crate) use sign_ins::{LastSignIn, SignInLog, UNSEARCHED_USERNAMES, is_searched_username};
pub(crate) use snapshot::{Account, Organization, Snapshot};
pub(crate) use sources::{ClusterApi, GapEffect, Source};
pub(crate) use text_pattern::{TextPattern, WILDCARDS};
pub(crate) use versioned::{FormatError, Version, Versioned, from_versioned_json, is_default};
pub(crate) use where_clause::{TagKey, UnitId, WhereClause};
pub(crate) use width::Width;
pub(crate) use word_enum::word_enum;
pub(crate) use word_or::WordOr;

/// The role that the auditor assumes in each account, unless the settings name another.
pub(crate) const DEFAULT_ROLE_NAME: &str = "EksAccessAuditor";
/// The role of the Lambda function, unless its template names another.
pub(crate) const DEFAULT_HUB_ROLE_NAME: &str = "EksAccessAuditorHub";
/// The Kubernetes group that `infra/rbac.yaml` gives the auditor's read permissions to.
pub(crate) const AUDITOR_GROUP: &str = "eks-access-auditor";
