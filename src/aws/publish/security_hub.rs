//! Imports findings into Security Hub in the auditor's own account and Region.
//!
//! Security Hub takes findings only for the caller's account, so the member account shows in each
//! finding's resource.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_securityhub::Client;
use aws_sdk_securityhub::types::builders::AwsSecurityFindingBuilder;
use aws_sdk_securityhub::types::{
    AwsSecurityFinding, FindingProviderFields, FindingProviderSeverity, Partition, Recommendation,
    RecordState, Remediation, Resource,
};
use jiff::Timestamp;

use super::Run;
use super::courier::{Carrier, Limits, Parcel, Receipts, send_all};
use super::failure::{Failure, Fault, REPORT_BUG, Service};
use crate::model::{AccountId, AlertEvent, Subject};
use crate::output::message::asff::{self, Asff};

const SECURITY_HUB: Service = Service {
    name: "Security Hub",
    if_denied: "Allow the auditor securityhub:BatchImportFindings",
    if_missing: "Enable Security Hub CSPM in the auditor's own account and Region",
    if_invalid: REPORT_BUG,
};
const FINDING_TYPE: &str = "Software and Configuration Checks/AWS Security Best Practices";

pub(super) async fn deliver(
    sdk: &SdkConfig,
    own: Option<&(String, AccountId)>,
    pending: &[AlertEvent],
    run: &mut Run,
) -> Result<(), Failure> {
    // A gap is not a finding, so nothing is owed for it.
    let gaps = pending.iter().filter(|alert| matches!(alert.subject, Subject::Gap(_)));
    run.delivered.extend(gaps.map(|alert| alert.event_id.clone()));

    let parcel = |(body, event_ids): (Asff, _)| Parcel {
        event_ids,
        sequence: body.id.clone(),
        body,
        shorter: None,
    };
    let parcels: Vec<_> =
        asff::findings(pending, Timestamp::now()).into_iter().map(parcel).collect();
    if parcels.is_empty() {
        return Ok(());
    }
    send_all(&Hub::new(sdk, own)?, parcels, run).await
}

pub(super) struct Hub {
    client: Client,
    account: AccountId,
    product_arn: String,
}

impl Hub {
    pub(super) fn new(sdk: &SdkConfig, own: Option<&(String, AccountId)>) -> Result<Self, Failure> {
        let (Some((partition, account)), Some(region)) = (own, sdk.region()) else {
            return Err(Failure::lasting(
                "Security Hub needs the auditor's own account and Region, and one is not known",
                "Set AWS_REGION, and check the AWS credentials",
            ));
        };
        let product_arn =
            format!("arn:{partition}:securityhub:{region}:{account}:product/{account}/default");
        Ok(Self { client: Client::new(sdk), account: *account, product_arn })
    }

    /// Imports a finding that lacks required fields, which Security Hub refuses.
    pub(super) async fn probe(&self) -> Result<&'static str, Failure> {
        let incomplete = self.identified("eks-access-auditor/doctor").build();
        let receipts = self.import(vec![incomplete]).await;
        match receipts.and_then(|receipts| receipts.into_iter().collect()) {
            Err(Failure { fault: Fault::Content, .. }) => {
                Ok("Security Hub refused an incomplete test finding as invalid, not as denied; \
                    nothing was imported. Not proved: whatever it checks only for a valid finding, \
                    which may include being enabled.")
            }
            Ok(()) => Ok("Security Hub accepted a test finding."),
            Err(failure) => Err(failure),
        }
    }

    fn identified(&self, id: &str) -> AwsSecurityFindingBuilder {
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
        self.identified(&asff.id)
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
            // The format's list of partitions is incomplete, and the field is optional.
            .set_partition(Partition::try_parse(&cluster.partition).ok())
            .build()
    }

    async fn import(&self, findings: Vec<AwsSecurityFinding>) -> Result<Receipts, Failure> {
        let ids: Vec<_> = findings.iter().map(|finding| finding.id.clone()).collect();
        let answer = self.client.batch_import_findings().set_findings(Some(findings)).send().await;
        let answer = answer.map_err(|error| SECURITY_HUB.failure(&error))?;

        // Findings fail inside an HTTP 200, even when Security Hub is not enabled.
        let receipt = |id: &Option<String>| {
            let failed = answer.failed_findings().iter().find(|failed| failed.id == *id);
            failed.map_or(Ok(()), |failed| {
                let code = failed.error_code().unwrap_or("with a failure");
                Err(SECURITY_HUB.refusal(code, failed.error_message(), code.contains("Internal")))
            })
        };
        let receipts: Receipts = ids.iter().map(receipt).collect();
        let arrived = receipts.iter().flatten().count();
        if answer.success_count().and_then(|count| usize::try_from(count).ok()) < Some(arrived) {
            return Err(SECURITY_HUB.refusal("without a receipt for every finding", None, true));
        }
        Ok(receipts)
    }
}

impl Carrier for Hub {
    type Body = Asff;
    const LIMITS: Limits = Limits {
        batch_entries: 100,
        // The API takes 6 MB in a call; this leaves room for JSON's escapes and the other fields.
        batch_bytes: 2_000_000,
        calls_at_once: 1,
        interval: Duration::from_millis(100),
    };

    fn bytes(asff: &Asff) -> usize {
        asff.product_fields.values().map(String::len).sum()
    }

    async fn send(&self, batch: &[&Parcel<Asff>]) -> Result<Receipts, Failure> {
        self.import(batch.iter().map(|parcel| self.finding(&parcel.body)).collect()).await
    }
}
