//! Tests each rule in a file that is named after it. To run the tests of one rule, use `cargo test
//! --no-default-features iam_user_admin`.
//!
//! Each file calls `rule_tests!` (see `harness/standard.rs`) and adds tables of further cases.
//! After you reword a finding, run with `INSTA_UPDATE=always` and review the diff of `snapshots/`.

mod access_changed;
mod access_unused;
mod account_mapped;
mod anonymous_access;
mod auditor_locked_out;
mod aws_auth_deleted;
mod aws_auth_unparsable;
mod can_become_admin;
mod can_grant_access;
mod can_rewrite_aws_auth;
mod competing_owners;
mod config_map_only;
mod declared_access_drift;
mod dual_conflict;
mod dual_redundant;
mod edit_war;
mod emergency_sign_in;
mod external_principal;
mod grants_nothing;
mod iam_user_admin;
mod inert_aws_auth;
mod manual_edit;
mod mapping_duplicate;
mod mapping_malformed;
mod mapping_never_matches;
mod migration_unfinished;
mod mode_changed;
mod no_admin_left;
mod node_group_degraded;
mod node_role_elevated;
mod node_role_misconfigured;
mod node_role_path_missing;
mod node_role_unmapped;
mod plan_grants_admin;
mod plan_removes_access;
mod plan_will_fail;
mod policy_violation;
mod principal_deleted;
mod principal_recreated;
mod revert_pending;
mod role_open_to_outsiders;
mod role_trust_too_broad;
mod transient_access;
mod undeclared_access;
mod unlisted_access;
mod username_shared;

mod any_account;
mod fixtures;
mod harness;
mod ids;
mod through_iam;
mod unread;
mod ways_in;

use serde_json::json;

use self::fixtures::*;
use self::harness::standard::rule_tests;
use self::harness::{Case, Outcome, check, check_in};
use crate::model::{Mode, Source};
use crate::testing::iam::{Policies, ROOT, Scp, forbid, permit};
use crate::testing::rbac::{self, cluster_role_binding, role_binding};
use crate::testing::terraform::{Resource, plan, rows, state};
use crate::testing::trust::{self, GITHUB};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, ISSUER, MEMBER, NodeGroup, Row, SSO_PATH, Subject, api, bind,
    config_map, days_ago, dual, role, role_in, time, user,
};
