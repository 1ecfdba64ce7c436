//! Bytes to model: text, YAML as Go reads it, aws-auth as the authenticator does, and log lines.

pub(crate) mod aws_auth;
pub(crate) mod log_event;
pub(crate) mod text;
pub(crate) mod trust_policy;
pub(crate) mod yaml;
