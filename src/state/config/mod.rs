//! What the user can decide: destinations, routes and mutes. `settings` reads them in.

mod destination;
mod overrides;
mod routing;
#[cfg(test)]
mod tests;

pub(crate) use destination::{Destination, Webhook};
pub(crate) use overrides::Overrides;
pub(crate) use routing::{RouteOptions, Routing, RoutingLabels};
