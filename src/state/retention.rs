//! How long the state keeps what no scan confirms any more, such as a deleted cluster.

use jiff::SignedDuration;

pub(super) const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);
