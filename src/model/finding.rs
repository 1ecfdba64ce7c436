//! A finding, in the form that rules raise and the state stores. Its public JSON form is in
//! `output::json::v1`.

use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::text_safety::clip;
use super::{ClusterArn, Consequence, Fix, Principal, PrincipalKey, Source, word_enum};

word_enum! { "lowercase",
    pub(crate) enum Severity {
        Info,
        Low,
        Medium,
        High,
        Critical,
    }
}

word_enum! { "lowercase",
    /// How sure the auditor is of a finding. Confidence is below high if the finding is based on a
    /// hint, or on AWS behaviour that is not confirmed.
    pub(crate) enum Confidence {
        Low,
        Medium,
        High,
    }
}

word_enum! { "lowercase",
    pub(crate) enum Status {
        New,
        Open,
        Resolved,
        Muted,
        Known,
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// The ID is the same in every scan.
    pub id: String,
    pub rule: String,
    /// The ID of the violated policy, if the finding is a policy violation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Names the IAM policy that causes the finding, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Names the trust policy, binding or group that has to change, if several principals may have
    /// a finding because of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place_to_fix: Option<String>,
    /// This is set if the finding's consequence is not its rule's usual one.
    #[serde(default, rename = "consequence", skip_serializing_if = "Option::is_none")]
    pub own_consequence: Option<Consequence>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub status: Status,
    pub cluster: Option<ClusterArn>,
    /// The principal's ARN, spelt as it is in aws-auth or whichever source named it.
    pub principal: Option<String>,
    pub summary: String,
    /// This is set if the summary is too long for a headline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub short_summary: Option<String>,
    pub evidence: Vec<Evidence>,
    pub fix: Fix,
    /// The rare fields are boxed to save memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<Box<Author>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_seen: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Timestamp>,
    /// This is set if the status is `muted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mute: Option<Box<MuteNote>>,
    /// This is set if the status is `known`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Box<KnownNote>>,
    /// How the finding last got worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worsening: Option<Box<Worsening>>,
}

/// Why and when `ack --baseline` marked a finding as known.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct KnownNote {
    pub reason: String,
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Worsening {
    pub at: Timestamp,
    pub what: String,
}

impl Finding {
    pub(crate) fn principal_key(&self) -> Option<PrincipalKey> {
        Some(self.principal.as_ref()?.parse::<Principal>().ok()?.key())
    }

    /// Whether the finding counts towards alerts and the exit code.
    pub(crate) fn is_active(&self) -> bool {
        matches!(self.status, Status::New | Status::Open)
    }

    /// Whether the finding is neither resolved nor muted. A known finding still has to be fixed.
    pub(crate) fn is_open(&self) -> bool {
        self.is_active() || self.status == Status::Known
    }

    pub(crate) fn is_guess(&self) -> bool {
        self.confidence == Confidence::Low
    }

    /// Says what happened and to whom. An Identity Center role is named by its permission set,
    /// which is the same in every account.
    pub(crate) fn headline(&self) -> String {
        let text = self.short_summary.as_ref().unwrap_or(&self.summary).trim_end_matches('.');
        let role = self.principal.as_ref().and_then(|arn| arn.parse::<Principal>().ok());
        let Some((role, set)) =
            role.as_ref().and_then(|it| Some((it.short(), it.permission_set()?)))
        else {
            return text.to_owned();
        };
        match text.strip_prefix(&role) {
            Some(rest) => format!("The permission set {set}{rest}"),
            None => text.replace(&role, &format!("the permission set {set}")),
        }
    }

    /// Returns the headline without the principal's name, so that findings can be compared.
    pub(crate) fn predicate(&self) -> String {
        let text = self.short_summary.as_ref().unwrap_or(&self.summary);
        let Some(name) = &self.principal else { return text.clone() };
        text.replace(&name.parse().map_or_else(|_| name.clone(), |it: Principal| it.short()), "")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Evidence {
    pub source: Source,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
}

impl Evidence {
    pub(crate) fn new(source: Source, text: impl Into<String>) -> Self {
        Self { source, text: text.into(), excerpt: None }
    }
}

/// A position in aws-auth, with the lines around it. Lines and columns start at 1, and columns
/// count characters. The position is within `file` if that is given, and otherwise within the text
/// of the data key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Excerpt {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The data key, such as `mapRoles`.
    pub key: String,
    pub line: usize,
    pub column: usize,
    pub length: usize,
    /// The line number of the first item in `lines`.
    pub first_line: usize,
    /// The column at which each item in `lines` starts. It is above 1 only if a long line was cut.
    pub first_column: usize,
    pub lines: Vec<String>,
}

/// Who made a change, and when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Author {
    pub who: String,
    pub at: Option<Timestamp>,
    pub source: AuthorSource,
}

impl Author {
    /// Clips the name, because the writer can choose a name of any length and the state stores it
    /// many times.
    pub(crate) fn new(who: &str, at: Option<Timestamp>, source: AuthorSource) -> Self {
        Self { who: clip(who, 600), at, source }
    }

    /// Whether a log names the author. The name in `managedFields` is only a hint.
    pub(crate) fn is_from_a_log(&self) -> bool {
        self.source != AuthorSource::ManagedFields
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AuthorSource {
    AuditLog,
    Cloudtrail,
    /// The `managedFields` of aws-auth, which name a program and not a person. This is only a hint.
    ManagedFields,
}

impl std::fmt::Display for Author {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.who)?;
        if let Some(at) = self.at {
            write!(f, " at {at:.0}")?;
        }
        f.write_str(match self.source {
            AuthorSource::AuditLog => " (audit log)",
            AuthorSource::Cloudtrail => " (CloudTrail)",
            AuthorSource::ManagedFields => " (a hint from managedFields)",
        })
    }
}

/// Why a finding is muted, or why a gap is accepted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) struct MuteNote {
    pub reason: String,
    pub owner: String,
    pub expires: Option<Date>,
}

/// Hashes `parts`, and nothing else, into an ID. Stored state holds these IDs, so the algorithm
/// must never change.
pub(crate) fn stable_id(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..10])
}
