//! Reads what infrastructure code and manifests say a cluster's access should be.
//!
//! A file becomes a [`Document`], which keeps only its access resources. [`bind`] sorts those by
//! cluster into one [`Declared`] each, which the rules compare with the live cluster.

mod bind;
mod cloudformation;
mod controllers;
mod dependency;
mod document;
mod doubts;
mod eks_api;
mod eksctl;
mod error;
mod fields;
mod file;
mod folder;
mod group;
mod hint;
mod intent;
mod kubernetes;
mod manifests;
mod merge;
mod planned_iam;
mod pulumi;
mod refusal;
mod template;
mod terraform;
#[cfg(test)]
mod tests;
mod unsupported;
mod versions;

pub(crate) use bind::{Bindings, Sources, bind};
pub(crate) use cloudformation::Parameters;
pub(crate) use dependency::{
    Dependency, DependencyKind, Edit, NextRole, Obstacle, PlannedRole, Release, ReleaseAction,
    RoleName,
};
pub(crate) use document::{
    Body, Document, Entry, Origin, Resource, ResourceAction, Side, WriteScope, Writer,
};
pub(crate) use error::MAX_BYTES;
pub(crate) use file::FORMS;
pub(crate) use folder::{Folder, Treatment, is_tool_folder, may_declare_entries};
pub(crate) use hint::ClusterHint;
pub(crate) use intent::{Declared, Owner, rows_by_arn};
pub(crate) use planned_iam::{
    Holder, HolderKind, Home, Permission, PlannedIdentity, PlannedPolicy, UNKNOWN_DOCUMENT,
};
pub(crate) use refusal::{Refusal, Refused};
use unsupported::Unsupported;
