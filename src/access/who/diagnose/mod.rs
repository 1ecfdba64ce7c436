//! Follows the decision that AWS and Kubernetes make about a principal: person, role, mapping,
//! groups and binding.

mod attempts;
mod credentials;
mod mapping;
mod permission;

pub(super) use attempts::all;
