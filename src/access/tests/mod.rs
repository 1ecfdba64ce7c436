//! Tests the comparison of grants, the mapped principals and the permissions.

mod difference;
mod mapping;
mod permissions;
