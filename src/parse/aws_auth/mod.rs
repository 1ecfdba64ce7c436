//! Reads aws-auth as aws-iam-authenticator does (`ParseMap` in `pkg/mapper/configmap`), mistakes
//! included, and reports what does not load.

mod accounts;
mod cause;
mod data;
mod load;
mod lost;
pub(crate) mod manifest;
mod problem;
mod render;
mod rows;
mod spelling;
#[cfg(test)]
mod tests;

pub(crate) use crate::parse::yaml::Span;
pub(crate) use data::{AccountRow, DataKey, Row};
pub(crate) use load::AwsAuth;
pub(crate) use problem::{Frame, Loss, Problem};
pub(crate) use render::{quoted, render_manifest, render_patch, render_rows};
