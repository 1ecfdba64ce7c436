//! Tracks how a cluster's access differs from what was last accepted.
//!
//! A change is measured against the accepted access, not against the previous scan. So it stays
//! open until it is undone, declared or acknowledged, however many scans see the same state.
//!
//! Each scan calls [`Changes::observe`], which compares its readings with the accepted access. It
//! then calls [`Changes::replay`], which goes through the logged writes to find authors and undone
//! edits.

mod accepted;
mod accepted_rbac;
mod admin_bindings;
mod admission;
mod assumers;
mod bindings;
mod comparison;
mod effects;
mod emergency;
mod first_edit;
mod iam;
mod kept_rows;
mod logs;
mod namespaces;
mod node_roles;
mod observation;
mod observe;
mod oidc;
mod people;
mod presence;
mod principals;
mod progress;
mod recorded;
mod replay;
mod retention;
mod role_trust;
mod rollback;
mod routine;
mod rows;
mod timeline;
mod tracked;
mod transient;
mod trust_check;

pub(crate) use accepted::{ChangeKind, Changes, FirstEdit, PrincipalChange};
pub(crate) use admin_bindings::NewAdminBinding;
pub(crate) use admission::Admission;
pub(crate) use effects::ReplayInputs;
pub(crate) use emergency::{EmergencySignIn, Watched};
pub(crate) use iam::IamGain;
pub(crate) use logs::{Log, LogQuery, Logs, RbacSearch, Search, Span, after, before};
pub(crate) use observation::Observation;
pub(crate) use oidc::{OidcAdmin, Reach};
pub(crate) use people::NewAdmin;
pub(crate) use recorded::{RecordedAccess, RouteToAdmin};
pub(crate) use replay::ENTRY_PROPAGATION;
pub(crate) use role_trust::RoleTrust;
pub(crate) use rollback::{ROLLBACK_MANAGER, Rollback};
pub(crate) use rows::Rows;
pub(crate) use timeline::{Coverage, Flip, QuietEvent, QuietKind, Revision, Timeline, Topic};
pub(crate) use tracked::OpenChange;
pub(crate) use transient::{Transient, TransientGrant};
