//! What Terraform, manifests and eksctl files say that a cluster's access should be.
//!
//! A file becomes a [`Document`], which keeps only its access resources. [`bind`] sorts those by
//! cluster into one [`Declared`] each, which the rules compare with the live cluster.

mod bind;
mod document;
mod eksctl;
mod fields;
mod file;
mod intent;
mod kubernetes;
mod merge;
mod place;
mod terraform;

pub(crate) use bind::bind;
pub(crate) use document::{
    Body, Document, Entry, Origin, Reach, Resource, ResourceAction, Side, Writer,
};
pub(crate) use file::{MAX_BYTES, is_candidate, read};
pub(crate) use intent::{Declared, Owner, rows_by_arn};
pub(crate) use place::ClusterHint;
