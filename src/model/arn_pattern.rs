//! Patterns for the fields that all ARNs share: the partition, the Region and the account. Each
//! field is matched on its own, so that a wildcard never reaches into the next one.

use std::str::FromStr;

use serde::Deserialize;

use super::{AccountId, TextPattern, WILDCARDS, is_label};

/// The partition and the account of an ARN pattern.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AccountPattern {
    partition: TextPattern,
    account: TextPattern,
}

impl AccountPattern {
    /// Refuses fields that can match nothing. The error continues a sentence about the whole ARN.
    pub(crate) fn parse(partition: &str, account: &str) -> Result<Self, &'static str> {
        if !can_match_partition(partition) {
            return Err("has no valid partition; write aws, aws-cn, aws-us-gov or *");
        }
        if !can_match_account(account) {
            return Err("has no valid account; write 12 digits or *");
        }
        Ok(Self {
            partition: TextPattern::with_wildcards(partition),
            account: TextPattern::with_wildcards(account),
        })
    }

    pub(crate) fn exactly(partition: &str, account: AccountId) -> Self {
        Self {
            partition: TextPattern::literal(partition),
            account: TextPattern::literal(&account.to_string()),
        }
    }

    pub(crate) fn matches(&self, partition: &str, account: &str) -> bool {
        self.partition.matches(partition) && self.account.matches(account)
    }

    pub(crate) fn is_one_account(&self) -> bool {
        self.account.is_exact()
    }
}

fn can_match_partition(text: &str) -> bool {
    let has_right_start = match text.split_once(WILDCARDS) {
        Some((start, _)) => "aws-".starts_with(start) || start.starts_with("aws-"),
        None => text == "aws" || text.starts_with("aws-"),
    };
    has_right_start && is_lowercase_pattern(text)
}

fn can_match_account(text: &str) -> bool {
    let digits = text.replace('*', "");
    digits.chars().all(|c| c == '?' || c.is_ascii_digit())
        && (digits.len() == 12 || (digits.len() < 12 && text.contains('*')))
}

fn is_lowercase_pattern(text: &str) -> bool {
    is_label(text, "-*?") && !text.contains(char::is_uppercase)
}

/// Checks only the shape of the name, because AWS keeps adding Regions.
pub(crate) fn is_region(text: &str) -> bool {
    let is_word = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_lowercase());
    text.split('-').collect::<Vec<_>>().split_last().is_some_and(|(number, words)| {
        words.len() >= 2 && words.iter().all(is_word) && number.parse::<u8>().is_ok()
    })
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RegionPattern(pub TextPattern);

impl FromStr for RegionPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if is_region(text) || (text.contains(WILDCARDS) && is_lowercase_pattern(text)) {
            return Ok(Self(TextPattern::with_wildcards(text)));
        }
        Err(format!("{text:?} matches no Region; write it like eu-west-1 or eu-*"))
    }
}

impl TryFrom<String> for RegionPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The fields that can be recognized in a shortened ARN, such as `*:111122223333:*`. An error uses
/// them to show the full spelling. A field that the text leaves out is `*`.
pub(crate) struct ShortArn<'a> {
    pub partition: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> ShortArn<'a> {
    /// Returns `None` if some part of the text fits no field.
    pub(crate) fn read(text: &'a str) -> Option<Self> {
        let mut arn = Self { partition: "*", region: "*", account: "*", resource: "*" };
        for part in text.split(':') {
            match part.trim_matches('*') {
                "" | "arn" | "eks" | "iam" | "sts" => {}
                word if word == "root" || word.contains('/') => arn.resource = part,
                word if word.parse::<AccountId>().is_ok() => arn.account = word,
                _ if can_match_account(part) => arn.account = part,
                word if word.starts_with("aws") => arn.partition = part,
                word if word.contains('-') && !text.ends_with(word) => arn.region = part,
                _ => return None,
            }
        }
        Some(arn)
    }
}
