//! Imports findings into Security Hub in the auditor's own account and Region.
//!
//! Security Hub accepts findings only for the caller's own account, so each finding names the
//! member account in its resource.

use std::num::NonZeroU32;

use aws_config::SdkConfig;
use aws_sdk_securityhub::Client;
use aws_sdk_securityhub::types::builders::AwsSecurityFindingBuilder;
use aws_sdk_securityhub::types::{
    AwsSecurityFinding, FindingProviderFields, FindingProviderSeverity, Partition, Recommendation,
    RecordState, Remediation, Resource,
};
use jiff::Timestamp;

use super::batch::{Entry, EntryResults, Limits, Outgoing, Sender, Transport};
use super::error::{REPORT_BUG, SendError, Service};
use crate::aws::call::{CallError, ErrorClass};
use crate::model::{AccountId, AlertEvent, Subject};
use crate::output::message::asff::{self, Asff};

const SECURITY_HUB: Service = Service {
    name: "Security Hub",
    action: "securityhub:BatchImportFindings",
    if_denied: "Allow the auditor securityhub:BatchImportFindings.",
    if_missing: "Enable Security Hub CSPM in the auditor's own account and Region.",
    if_invalid: REPORT_BUG,
};
const FINDING_TYPE: &str = "Software and Configuration Checks/AWS Security Best Practices";

pub(super) async fn deliver(
    sdk: &SdkConfig,
    own: Option<&(String, AccountId)>,
    pending: &[AlertEvent],
    sender: &mut Sender,
) -> Result<(), SendError> {
    // Security Hub takes only findings, so alerts about gaps count as delivered.
    let gaps = pending.iter().filter(|alert| matches!(alert.subject, Subject::Gap(_)));
    sender.delivered.extend(gaps.map(|alert| alert.event_id.clone()));

    let message = |(body, event_ids): (Asff, _)| Outgoing {
        event_ids,
        sequence: body.id.clone(),
        body,
        shorter: None,
    };
    let messages: Vec<_> =
        asff::findings(pending, Timestamp::now()).into_iter().map(message).collect();
    if messages.is_empty() {
        return Ok(());
    }
    sender.send_all(&Hub::new(sdk, own)?, &messages).await
}

pub(super) struct Hub {
    client: Client,
    account: AccountId,
    product_arn: String,
}

impl Hub {
    pub(super) fn new(
        sdk: &SdkConfig,
        own: Option<&(String, AccountId)>,
    ) -> Result<Self, SendError> {
        let (Some((partition, account)), Some(region)) = (own, sdk.region()) else {
            return Err(SendError::permanent(
                "Security Hub needs the auditor's own account and Region, and one is not known",
                "Set AWS_REGION, and check the AWS credentials.",
            ));
        };
        let product_arn =
            format!("arn:{partition}:securityhub:{region}:{account}:product/{account}/default");
        Ok(Self { client: Client::new(sdk), account: *account, product_arn })
    }

    /// Tests the destination by importing a finding without its required fields, which Security Hub
    /// refuses.
    pub(super) async fn probe(&self) -> Result<&'static str, SendError> {
        let incomplete = self.finding_with_id("eks-access-auditor/doctor").build();
        let results = self.import(vec![incomplete]).await;
        match results.and_then(|results| results.into_iter().collect()) {
            Err(SendError { class: ErrorClass::InvalidRequest, .. }) => {
                Ok("Security Hub refused an incomplete test finding as invalid, not as denied; \
                    nothing was imported. This does not prove that Security Hub is enabled, or \
                    that it would accept a valid finding.")
            }
            Ok(()) => Ok("Security Hub accepted a test finding."),
            Err(error) => Err(error),
        }
    }

    fn finding_with_id(&self, id: &str) -> AwsSecurityFindingBuilder {
        AwsSecurityFinding::builder()
            .schema_version("2018-10-08")
            .id(id)
            .product_arn(&self.product_arn)
            .aws_account_id(self.account.to_string())
    }

    fn finding(&self, asff: &Asff) -> AwsSecurityFinding {
        let severity = FindingProviderSeverity::builder().label(asff.severity_label.into());
        let provider_fields = FindingProviderFields::builder()
            .severity(severity.build())
            .confidence(asff.confidence)
            .types(FINDING_TYPE);
        let recommendation = Recommendation::builder().text(&asff.remediation).build();
        self.finding_with_id(&asff.id)
            .product_name("eks-access-auditor")
            .company_name("eks-access-auditor")
            .generator_id(&asff.generator_id)
            .created_at(&asff.created_at)
            .updated_at(&asff.updated_at)
            .title(&asff.title)
            .description(&asff.description)
            .finding_provider_fields(provider_fields.build())
            .remediation(Remediation::builder().recommendation(recommendation).build())
            .set_source_url(asff.source_url.clone())
            .set_product_fields(Some(asff.product_fields.clone().into_iter().collect()))
            .resources(self.resource(asff))
            .record_state(if asff.archived { RecordState::Archived } else { RecordState::Active })
            .build()
    }

    fn resource(&self, asff: &Asff) -> Resource {
        let Some(cluster) = &asff.cluster else {
            let id = format!("AWS::::Account:{}", self.account);
            return Resource::builder().r#type("AwsAccount").id(id).build();
        };
        Resource::builder()
            .r#type("AwsEksCluster")
            .id(cluster.to_string())
            .region(&cluster.region)
            // The format does not list every partition. The field is optional, so an unlisted one
            // is left out.
            .set_partition(Partition::try_parse(&cluster.partition).ok())
            .build()
    }

    async fn import(&self, findings: Vec<AwsSecurityFinding>) -> Result<EntryResults, SendError> {
        let ids: Vec<_> = findings.iter().map(|finding| finding.id.clone()).collect();
        let answer = self.client.batch_import_findings().set_findings(Some(findings)).send().await;
        let answer = answer.map_err(|error| SECURITY_HUB.error(error))?;

        // A failed finding is reported inside an HTTP 200, even when Security Hub is not enabled.
        let entry_result = |id: &Option<String>| {
            let failed = answer.failed_findings().iter().find(|failed| failed.id == *id);
            failed.map_or(Ok(()), |failed| {
                let code = failed.error_code().unwrap_or("InvalidInput");
                Err(SECURITY_HUB.entry_error(code, failed.error_message().unwrap_or(""), true))
            })
        };
        let results: EntryResults = ids.iter().map(entry_result).collect();
        let arrived = results.iter().flatten().count();
        if answer.success_count().and_then(|count| usize::try_from(count).ok()) < Some(arrived) {
            return Err(SECURITY_HUB.error(CallError::Malformed));
        }
        Ok(results)
    }
}

impl Transport for Hub {
    type Body = Asff;
    const LIMITS: Limits = Limits {
        batch_entries: 100,
        // The API takes 6 MB in one call. This limit leaves room for JSON's escapes and for the
        // fields that `bytes` does not count.
        batch_bytes: 2_000_000,
        calls_at_once: 1,
        calls_per_second: NonZeroU32::new(10),
    };

    fn bytes(asff: &Asff) -> usize {
        asff.product_fields.values().map(String::len).sum()
    }

    async fn send(&self, batch: &[Entry<'_, Asff>]) -> Result<EntryResults, SendError> {
        self.import(batch.iter().map(|entry| self.finding(entry.body)).collect()).await
    }
}
