//! Loads `controllers.yaml`, the controllers that apply what others write.

use std::sync::LazyLock;

use serde::Deserialize;

/// The data file describes each field.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Controller {
    pub object: String,
    pub group: String,
    pub resource: String,
    pub service_account: String,
    pub watches: Watches,
    pub closed_by: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Watches {
    EveryNamespace,
    OwnNamespace,
}

pub(super) static CONTROLLERS: LazyLock<Vec<Controller>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("controllers.yaml")).expect("the tests load this file")
});
