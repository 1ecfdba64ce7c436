//! The parts of the config that decide which alerts are sent, and where. `app::settings` reads them
//! from the file.

mod accepted_gap;
mod destination;
mod emergency_roles;
mod exception;
mod mute;
mod muted_principal;
mod overrides;
mod routing;
mod settings;
#[cfg(test)]
mod tests;
mod trusted_writers;

pub(crate) use destination::{Destination, Webhook};
pub(crate) use emergency_roles::EmergencyRoles;
pub(crate) use overrides::Overrides;
pub(crate) use routing::{Audience, RouteOptions, Routing};
pub(crate) use settings::Config;
pub(crate) use trusted_writers::TrustedWriters;
