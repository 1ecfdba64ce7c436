//! Parses the ARNs of SNS topics and of secrets, to learn which Region to call.

use aws_config::{Region, SdkConfig};

use super::error::SendError;
use crate::model::{AccountId, is_label};

pub(super) struct RegionalArn<'a> {
    pub text: &'a str,
    region: &'a str,
    resource: &'a str,
}

impl<'a> RegionalArn<'a> {
    pub(super) fn topic(text: &'a str) -> Result<Self, SendError> {
        let has_valid_name =
            |arn: &Self| is_label(arn.resource.strip_suffix(".fifo").unwrap_or(arn.resource), "-_");
        Self::parse(text, "sns").filter(has_valid_name).ok_or_else(|| {
            // Text that is no ARN may be a webhook URL in the wrong setting, so it is not shown.
            let shown = if text.starts_with("arn:") { text } else { "the topic given" };
            SendError::permanent(
                format!("{shown} is not the ARN of an SNS topic"),
                "Write it as arn:PARTITION:sns:REGION:ACCOUNT:NAME.",
            )
        })
    }

    pub(super) fn secret(text: &'a str) -> Option<Self> {
        Self::parse(text, "secretsmanager").filter(|arn| {
            arn.resource.strip_prefix("secret:").is_some_and(|name| is_label(name, "/_+=.@-"))
        })
    }

    fn parse(text: &'a str, expected: &str) -> Option<Self> {
        let ["arn", partition, service, region, account, resource] =
            text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let valid = partition.starts_with("aws")
            && service == expected
            && is_label(region, "-")
            && account.parse::<AccountId>().is_ok();
        valid.then_some(Self { text, region, resource })
    }

    pub(super) fn in_its_region(&self, sdk: &SdkConfig) -> SdkConfig {
        sdk.to_builder().region(Region::new(self.region.to_owned())).build()
    }

    pub(super) fn is_fifo(&self) -> bool {
        self.resource.rsplit_once('.').is_some_and(|(_, suffix)| suffix == "fifo")
    }
}
