//! A cluster's authenticator log.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use crate::support::builders::{Cluster, ClusterId, Row, days_ago};

impl ClusterId {
    /// The issuer of the cluster's service account tokens, without `https://`.
    pub(crate) fn issuer(&self) -> String {
        format!("oidc.eks.{}.amazonaws.com/id/{}{}", self.region, self.account, self.name)
    }
}

impl Cluster {
    /// Has a node, and EKS itself, sign in twice on each of these days ago.
    pub(crate) fn logging_sign_ins(mut self, days: Range<i64>) -> Self {
        let node = Row::new(&self.id.role("Nodes"), "system:node:ip-10-0-0-1", &["system:nodes"]);
        let eks = Row::new("arn:aws:iam::999999999999:role/NodeManager", "eks:node-manager", &[]);
        for day in days {
            self = self
                .signed_in(&node, days_ago(day))
                .signed_in(&eks, days_ago(day) - SignedDuration::from_hours(12));
        }
        self
    }

    /// The two lines of a sign-in that got this username and these groups.
    pub(crate) fn signed_in(self, Row { arn, username, groups, .. }: &Row, at: Timestamp) -> Self {
        // logrus quotes a value only if it has to.
        let value = |text: &str| {
            let is_plain = text
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-._/@^+".contains(letter));
            if is_plain { text.to_owned() } else { format!("{text:?}") }
        };
        let (arn, groups) = (value(arn), value(&format!("[{}]", groups.join(" "))));
        let common = format!("arn={arn} client=\"127.0.0.1:40000\"");
        let granted =
            format!("groups={groups} method=POST path=/authenticate username={}", value(username));
        self.authenticator_line(at, &format!("msg=\"STS response\" {common} session="))
            .authenticator_line(at, &format!("msg=\"access granted\" {common} {granted}"))
    }

    pub(crate) fn authenticator_line(mut self, at: Timestamp, fields: &str) -> Self {
        self.conditions
            .authenticator_log
            .push((at, format!("time=\"{at:.0}\" level=info {fields}").into()));
        self
    }
}
