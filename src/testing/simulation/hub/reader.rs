//! What the person on call has been told.

use jiff::Timestamp;

use super::expected::{Fact, HOLDERS, PEOPLE};
use crate::model::{AlertEvent, AlertKind, Finding, Subject};
use crate::testing::report;
use crate::testing::simulation::world::arn;

/// One delivered alert that a fact is new or worse.
pub(super) struct News {
    pub fact: Fact,
    pub id: String,
    pub queued_at: Timestamp,
    /// Whether the alert's principal became admin, and a message said so.
    pub tells_of_admin: bool,
}

pub(super) fn fact_of(finding: &Finding) -> Option<Fact> {
    if !["access-changed", "transient-access"].contains(&&*finding.rule) {
        return None;
    }
    let Some(principal) = &finding.principal else { return Some(Fact::UnknownRows) };
    let who = PEOPLE.into_iter().chain(HOLDERS).find(|who| arn(who) == *principal)?;
    Some(match who {
        _ if finding.rule != "access-changed" => return None,
        _ if finding.has_tag("trust-policy") => Fact::TrustPolicy(who),
        _ if finding.has_tag("iam-permission") => Fact::Permissions(who),
        _ => Fact::Access(who),
    })
}

/// Reads the alerts as email would show them, one finding at a time so that no message is cut.
pub(super) fn read(alerts: &[AlertEvent]) -> Vec<News> {
    let news =
        alerts.iter().filter(|alert| alert.kind != AlertKind::Resolved).filter_map(|alert| {
            let Subject::Finding(finding) = &alert.subject else { return None };
            let own: Vec<_> =
                alerts.iter().filter(|it| it.subject.id() == finding.id).cloned().collect();
            let says_admin = |text: &str| text.contains("became cluster admin");
            Some(News {
                fact: fact_of(finding)?,
                id: finding.id.clone(),
                queued_at: alert.at,
                tells_of_admin: says_admin(&finding.summary)
                    && report::emails(&own, None).iter().any(|message| says_admin(message)),
            })
        });
    news.collect()
}
