//! Finds how a principal that is not admin can become admin. Start with [`Routes`].

mod irsa;
mod permissions;
mod route;
mod routes;
mod search;
mod service_accounts;
mod steps;
mod stock;
#[cfg(test)]
mod tests;

pub(super) use permissions::CONTROLLERS;
pub(crate) use permissions::is_step;
pub(crate) use route::{Escalation, Route, Step};
pub(crate) use routes::Routes;
pub(super) use routes::{RouteCache, route_in_new_cluster};
