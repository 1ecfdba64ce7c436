//! A fake that is closer to AWS: TLS, a host for each Region and service, throttling, and
//! endpoints that do not answer.

use std::collections::BTreeSet;

use serde_json::json;

use crate::hub;
use crate::measure::{self, Table};
use crate::organization::{self, CLUSTERS_IN_AN_ACCOUNT, Furnishing, REGIONS};
use crate::support::{Api, Authority, ClusterId, Fake, Fault, When};

const ACCOUNTS: usize = 1000;
const SILENT: usize = 60;
/// Reserved, so that no name in it can lead to AWS.
const DOMAIN: &str = "aws.test";
/// The services that a scan calls in one Region only. The SDK names the hosts of the others.
const SINGLE_HOSTS: [(&str, &str); 8] = [
    ("AWS_ENDPOINT_URL_ACCOUNT", "account"),
    ("AWS_ENDPOINT_URL_IAM", "iam"),
    ("AWS_ENDPOINT_URL_IDENTITYSTORE", "identitystore"),
    ("AWS_ENDPOINT_URL_ORGANIZATIONS", "organizations"),
    ("AWS_ENDPOINT_URL_S3", "s3"),
    ("AWS_ENDPOINT_URL_SNS", "sns"),
    ("AWS_ENDPOINT_URL_SSO_ADMIN", "sso"),
    ("AWS_ENDPOINT_URL_STS", "sts"),
];

pub(crate) fn run(table: &mut Table) {
    let fake = organization::of(ACCOUNTS, Furnishing::Full);
    for number in 1..=SILENT {
        let id = ClusterId::new(&organization::member(number * 16), "eu-west-1", "dev");
        fake.edit(&id, |cluster| cluster.api(Api::Hanging));
    }
    fake.inject(When::any().and(|call| call.service != "kubernetes").every(50), Fault::Throttled);
    let regional = REGIONS.split_whitespace().map(|region| format!("*.{region}.{DOMAIN}"));
    let authority = Authority::for_hosts(regional.chain([format!("*.{DOMAIN}")]).collect());
    let proxy = fake.proxy_as_aws(&authority);
    let mut variables = hub::with_all_sources(&fake);
    variables.extend(SINGLE_HOSTS.map(|(name, host)| (name, format!("https://{host}.{DOMAIN}"))));
    variables.extend([
        ("HTTPS_PROXY", format!("http://{}", proxy.address)),
        ("NO_PROXY", "127.0.0.1".to_owned()),
        ("SSL_CERT_FILE", fake.write("ca.pem", &authority.ca_pem)),
        ("SMITHY_CLIENT_SDK_CUSTOM_PARTITION", partition_file(&fake)),
    ]);

    for name in ["first scan", "next scan"] {
        let before = proxy.requests().len();
        let lambda =
            fake.lambda_by(&hub::borrowed(&variables), |_| "env -u AWS_ENDPOINT_URL".into());
        let (cost, answer) = measure::invocation(&lambda, &json!({}));
        table.row_within(&format!("1,000 accounts, {name}"), cost, 900.0, 1000.0);
        let requests = &proxy.requests()[before..];
        let hosts: BTreeSet<_> =
            requests.iter().filter_map(|request| request.split(' ').nth(1)).collect();
        assert!(hosts.iter().all(|host| host.contains(DOMAIN)), "{hosts:?}");
        Table::note(&format!("{} connections to {} hosts; {answer}", requests.len(), hosts.len()));
        hub::note_output(&fake);
        let read = answer["clusters_read"] == ACCOUNTS * CLUSTERS_IN_AN_ACCOUNT - SILENT;
        table.target(read && answer["gaps"] == SILENT * 2, "only the silent endpoints are gaps");
    }
}

fn partition_file(fake: &Fake) -> String {
    let outputs = json!({
        "name": "aws", "dnsSuffix": DOMAIN, "dualStackDnsSuffix": DOMAIN,
        "implicitGlobalRegion": "us-east-1", "supportsDualStack": false, "supportsFIPS": false,
    });
    let partition = json!({"id": "aws", "outputs": outputs, "regionRegex": ".*", "regions": {}});
    fake.write("partitions.json", json!({"version": "1.1", "partitions": [partition]}).to_string())
}
