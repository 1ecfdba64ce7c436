//! What the user can decide: destinations, routes and mutes. `settings` reads them in.

mod destination;
mod policy;
mod routing;

pub(crate) use destination::{Destination, Webhook};
pub(crate) use policy::Policy;
pub(crate) use routing::{RouteOptions, Routing, Whereabouts};
