//! Builds the SNS message for programs. Its JSON is public: fields may be added, but never renamed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::v1::{Finding, Gap};
use crate::model::text_safety::clip;
use crate::model::{
    self, AccountId, AlertEvent, AlertKind, ClusterArn, Severity, Subject, Version,
};
use crate::output::message::{self, Locations, TopicMessage, console, digest, line};
use crate::state;

/// A text in an oversized message is cut to this length. The message then fits in SNS, even if JSON
/// escapes every byte of every text as six bytes.
const CUT_TEXT_BYTES: usize = 4096;

/// One alert from eks-access-auditor.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SnsMessage<'a> {
    schema_version: Version<1>,
    /// The alert's ID. An alert may be delivered more than once, and a repeat has the same ID.
    event_id: String,
    /// What happened to the finding, gap or alarm. It is null in a summary.
    event: Option<AlertKind>,
    /// When the auditor noticed the event, which may be long before delivery.
    time: Timestamp,
    /// Whether the alert comes from the first scan of its cluster, in which every finding is new.
    first_scan: bool,
    account: Option<AccountId>,
    account_name: Option<String>,
    region: Option<String>,
    cluster: Option<ClusterArn>,
    console_url: Option<String>,
    /// The cluster's tags, as they were last read.
    tags: BTreeMap<String, String>,
    /// The IDs of the root and the organizational units above the account, as they were last read.
    organizational_units: Vec<String>,
    #[serde(flatten)]
    content: Content<'a>,
    /// What was left out because the message was too large. It is absent if nothing was left out.
    /// The report has the full text.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<Truncated>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Content<'a> {
    Finding {
        finding: Finding<'a>,
    },
    Gap {
        /// The gap's ID, which is the same when the gap opens and when it closes.
        gap_id: String,
        gap: Gap<'a>,
    },
    Summary {
        summary: Summary,
    },
    Alarm {
        alarm: Alarm,
    },
}

/// The counts of the open findings and gaps that are routed to this topic.
#[derive(Default, Serialize, JsonSchema)]
struct Summary {
    findings: usize,
    gaps: usize,
    findings_by_severity: BTreeMap<Severity, usize>,
    findings_by_rule: BTreeMap<String, usize>,
    /// How many findings `ack --baseline` has marked as known. The other counts leave them out. It
    /// is absent if there are none.
    #[serde(skip_serializing_if = "model::is_default")]
    known: usize,
    /// How many gaps of the whole scan may hide a finding, whether or not they are routed here.
    /// It is absent if there are none.
    #[serde(skip_serializing_if = "model::is_default")]
    unread: usize,
}

/// A CloudWatch alarm about the auditor itself.
#[derive(Serialize, JsonSchema)]
struct Alarm {
    name: String,
    /// What is wrong, and what to do.
    description: String,
}

#[derive(Default, Serialize, JsonSchema)]
struct Truncated {
    /// How many items were left off the end of the finding's evidence.
    evidence_omitted: usize,
    /// Whether any text was shortened. Such a text ends in `...`.
    text_cut: bool,
}

/// Builds an alert's message. If the message exceeds the default size limit of SNS, evidence is
/// dropped first, and then long texts are cut.
pub(crate) fn alert(alert: &AlertEvent) -> TopicMessage {
    let mut message = SnsMessage::about(alert);
    let title = digest::title(alert);
    loop {
        let built = message.build(&title);
        if built.bytes() <= TopicMessage::MAX_BYTES {
            return built;
        }
        if !message.halve_evidence() {
            message.cut_texts();
            return message.build(&title);
        }
    }
}

/// Builds an alert's message without evidence or long texts, for a topic that refused the full
/// message. Returns `None` if there is nothing to leave out.
pub(crate) fn shortest(alert: &AlertEvent) -> Option<TopicMessage> {
    let mut message = SnsMessage::about(alert);
    while message.halve_evidence() {}
    message.cut_texts();
    message.truncated.is_some().then(|| message.build(&digest::title(alert)))
}

pub(crate) fn summary(basis: &state::Summary) -> TopicMessage {
    let mut summary = Summary { unread: basis.unread, ..Summary::default() };
    for subject in &basis.open {
        match subject {
            Subject::Finding(finding) if finding.known.is_some() => summary.known += 1,
            Subject::Gap(_) => summary.gaps += 1,
            Subject::Finding(finding) => {
                summary.findings += 1;
                *summary.findings_by_severity.entry(finding.severity).or_default() += 1;
                *summary.findings_by_rule.entry(finding.rule.clone()).or_default() += 1;
            }
        }
    }
    let message = digest::summary(basis, &Locations::default());
    SnsMessage::new(message.id, basis.at, Content::Summary { summary }).build(&message.title)
}

pub(crate) fn alarm(alarm: &model::Alarm) -> TopicMessage {
    let [name, description] = [&alarm.name, &alarm.description].map(|it| clip(it, CUT_TEXT_BYTES));
    let content = Content::Alarm { alarm: Alarm { name, description } };
    let event = Some(if alarm.has_cleared { AlertKind::Resolved } else { AlertKind::New });
    SnsMessage { event, ..SnsMessage::new(alarm.id.clone(), alarm.at, content) }
        .build(&message::alarm::message(alarm).title)
}

impl<'a> SnsMessage<'a> {
    fn new(event_id: String, time: Timestamp, content: Content<'a>) -> Self {
        Self {
            schema_version: Version,
            event_id,
            event: None,
            time,
            first_scan: false,
            account: None,
            account_name: None,
            region: None,
            cluster: None,
            console_url: None,
            tags: BTreeMap::new(),
            organizational_units: Vec::new(),
            content,
            truncated: None,
        }
    }

    fn about(alert: &'a AlertEvent) -> Self {
        let subject = &alert.subject;
        let (region, content) = match subject {
            Subject::Finding(finding) => (
                finding.cluster.as_ref().map(|cluster| cluster.region.clone()),
                Content::Finding { finding: Finding::from(&**finding) },
            ),
            Subject::Gap(gap) => {
                (gap.region.clone(), Content::Gap { gap_id: gap.id(), gap: Gap::from(&**gap) })
            }
        };
        Self {
            event: Some(alert.kind),
            first_scan: alert.first_scan,
            account: subject.account(),
            account_name: alert.account_name.clone(),
            region,
            cluster: subject.cluster().cloned(),
            console_url: subject.cluster().and_then(console::access_tab),
            tags: alert.labels.tags.clone(),
            organizational_units: alert.labels.units.clone(),
            ..Self::new(alert.event_id.clone(), alert.at, content)
        }
    }

    /// Drops the second half of the finding's evidence. Returns false if there was none to drop.
    fn halve_evidence(&mut self) -> bool {
        let Content::Finding { finding } = &mut self.content else { return false };
        let before = finding.evidence.len();
        if before > 0 {
            finding.evidence = &finding.evidence[..before / 2];
            self.truncated.get_or_insert_default().evidence_omitted += before - before / 2;
        }
        before > 0
    }

    fn cut_texts(&mut self) {
        let mut texts: Vec<&mut String> = self.account_name.iter_mut().collect();
        match &mut self.content {
            Content::Finding { finding } => {
                let Finding { summary, fix, principal, changed_by, .. } = finding;
                texts.extend([summary, fix].into_iter().chain(principal));
                texts.extend(changed_by.as_mut().map(|author| &mut author.who));
            }
            Content::Gap { gap, .. } => texts.extend([&mut gap.cause, &mut gap.cure]),
            Content::Summary { .. } | Content::Alarm { .. } => {}
        }
        for text in texts.into_iter().filter(|text| text.len() > CUT_TEXT_BYTES) {
            *text = clip(text, CUT_TEXT_BYTES);
            self.truncated.get_or_insert_default().text_cut = true;
        }
    }

    /// Returns the message attributes, which subscriptions can filter on. There must be at most
    /// ten, or raw delivery to SQS discards the message. SNS refuses an attribute with an empty
    /// value.
    fn attributes(&self) -> Vec<(&'static str, String)> {
        let mut all = match &self.content {
            Content::Finding { finding } => vec![
                ("type", "finding".to_owned()),
                ("severity", finding.severity.to_string()),
                ("rule", finding.rule.to_owned()),
                ("confidence", finding.confidence.to_string()),
            ],
            Content::Gap { gap, .. } => vec![
                ("type", "gap".to_owned()),
                ("source", gap.source.to_string()),
                ("essential", gap.essential.to_string()),
            ],
            Content::Summary { .. } => vec![("type", "summary".to_owned())],
            // A filter that pages when a cluster cannot be audited must page for an alarm too.
            Content::Alarm { .. } => {
                vec![("type", "alarm".to_owned()), ("essential", true.to_string())]
            }
        };
        all.extend(self.event.map(|event| ("event", event.to_string())));
        all.push(("first_scan", self.first_scan.to_string()));
        all.extend(self.account.map(|account| ("account", account.to_string())));
        all.extend(self.region.as_ref().map(|region| ("region", line(region, 64))));
        all.extend(self.cluster.as_ref().map(|cluster| ("cluster", cluster.to_string())));
        all.retain(|(_, value)| !value.is_empty());
        all
    }

    fn build(&self, title: &str) -> TopicMessage {
        let body = serde_json::json!(self).to_string();
        TopicMessage {
            attributes: self.attributes(),
            ..TopicMessage::new(&self.event_id, title, &body)
        }
    }
}
