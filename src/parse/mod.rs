//! Turns bytes into the model. YAML is read as Go reads it, and aws-auth as the authenticator does.
//! Log events and trust policies are read here too.

pub(crate) mod alarm;
pub(crate) mod aws_auth;
pub(crate) mod iam_policy;
pub(crate) mod log_event;
pub(crate) mod rbac;
pub(crate) mod text;
pub(crate) mod yaml;
