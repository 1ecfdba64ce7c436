//! Checks a `k8s-aws-v1` token as aws-iam-authenticator and STS would between them.
//! It shares no code with the signer that the auditor uses.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::aws::credentials::Identity;
use super::builders::partition;
use super::wire::Params;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const FIXED_PARAMS: [(&str, &str); 4] = [
    ("Action", "GetCallerIdentity"),
    ("Version", "2011-06-15"),
    ("X-Amz-Algorithm", "AWS4-HMAC-SHA256"),
    ("X-Amz-SignedHeaders", "host;x-k8s-aws-id"),
];
const OTHER_PARAMS: [&str; 5] =
    ["X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-Signature"];

/// Returns who signed the token, or why it is refused. `extra_origin` counts as STS too.
pub(crate) fn verify(
    token: &str,
    cluster: &str,
    extra_origin: Option<&str>,
) -> Result<Identity, &'static str> {
    require(token.len() <= 4096, "it is too long")?;
    let encoded = token.strip_prefix("k8s-aws-v1.").ok_or("it lacks the prefix")?;
    let url = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| "it is not unpadded URL-safe base64")?;
    let url = Url::parse(&String::from_utf8_lossy(&url)).map_err(|_| "it holds no URL")?;
    let mut params: Params = url.query_pairs().into_owned().collect();
    require(url.path() == "/", "its path is not /")?;
    require(
        url.query_pairs().count() == FIXED_PARAMS.len() + OTHER_PARAMS.len()
            && OTHER_PARAMS.iter().all(|name| params.contains_key(*name))
            && FIXED_PARAMS
                .iter()
                .all(|(name, value)| params.get(*name).is_some_and(|given| given == value)),
        "a parameter is missing, repeated, unknown or wrong",
    )?;
    require(
        params["X-Amz-Expires"].parse::<u16>().is_ok_and(|seconds| seconds <= 900),
        "bad X-Amz-Expires",
    )?;
    let signed_at = jiff::civil::DateTime::strptime("%Y%m%dT%H%M%SZ", &params["X-Amz-Date"])
        .and_then(|time| TimeZone::UTC.to_timestamp(time))
        .map_err(|_| "bad X-Amz-Date")?;
    require(
        Timestamp::now().duration_since(signed_at).abs() < SignedDuration::from_mins(15),
        "it has expired",
    )?;

    let claimed = params.remove("X-Amz-Signature");
    let credential: Vec<_> = params["X-Amz-Credential"].split('/').collect();
    let [key, _, region, "sts", "aws4_request"] = credential[..] else { return Err("bad scope") };
    let origin = &url[..Position::BeforePath];
    require(
        is_sts(origin, region) || Some(origin) == extra_origin,
        "its host is not STS in the signing Region",
    )?;
    let caller = Identity::of_access_key(key).ok_or("unknown access key")?;
    require(params["X-Amz-Security-Token"] == caller.session_token(), "wrong session token")?;
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let expected = signature(&caller.secret_key(), host, &params, cluster);
    require(claimed == Some(expected), "its signature is wrong, or for another cluster")?;
    Ok(caller)
}

/// A token as `aws eks get-token` makes it.
pub(crate) fn token_of(caller: &Identity, cluster: &str) -> String {
    const HOST: &str = "sts.us-east-1.amazonaws.com";
    let now = Timestamp::now();
    let scope =
        format!("{}/{}/us-east-1/sts/aws4_request", caller.access_key(), now.strftime("%Y%m%d"));
    let values =
        [scope, now.strftime("%Y%m%dT%H%M%SZ").to_string(), "60".into(), caller.session_token()];
    let fixed = FIXED_PARAMS.map(|(name, value)| (name, value.to_owned()));
    let params = OTHER_PARAMS.into_iter().zip(values).chain(fixed);
    let mut params: Params = params.map(|(name, value)| (name.to_owned(), value)).collect();
    params
        .insert("X-Amz-Signature".into(), signature(&caller.secret_key(), HOST, &params, cluster));
    let url = Url::parse_with_params(&format!("https://{HOST}/"), &params).expect("a URL");
    format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url.as_str()))
}

fn require(condition: bool, otherwise: &'static str) -> Result<(), &'static str> {
    condition.then_some(()).ok_or(otherwise)
}

fn is_sts(origin: &str, region: &str) -> bool {
    let suffixes: &[&str] = match partition(region) {
        "aws-cn" => &["amazonaws.com.cn", "api.amazonwebservices.com.cn"],
        "aws-eusc" => &["amazonaws.eu"],
        "aws-iso" => &["c2s.ic.gov"],
        "aws-iso-b" => &["sc2s.sgov.gov"],
        "aws-iso-e" => &["cloud.adc-e.uk"],
        "aws-iso-f" => &["csp.hci.ic.gov"],
        _ => &["amazonaws.com", "api.aws"],
    };
    let origin = origin.replace("sts-fips.", "sts.");
    (origin == "https://sts.amazonaws.com" && region == "us-east-1")
        || suffixes.iter().any(|suffix| origin == format!("https://sts.{region}.{suffix}"))
}

fn signature(secret: &str, host: &str, params: &Params, cluster: &str) -> String {
    let sha256 = |text: &str| hex::encode(Sha256::digest(text));
    let hmac = |key: Vec<u8>, text: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes any key");
        mac.chain_update(text).finalize().into_bytes().to_vec()
    };
    let query: Vec<_> = params
        .iter()
        .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)))
        .collect();
    let request = format!(
        "GET\n/\n{}\nhost:{host}\nx-k8s-aws-id:{cluster}\n\nhost;x-k8s-aws-id\n{}",
        query.join("&"),
        sha256("")
    );
    let (_, scope) = params["X-Amz-Credential"].split_once('/').unwrap_or_default();
    let key = scope.split('/').fold(format!("AWS4{secret}").into_bytes(), hmac);
    let date = &params["X-Amz-Date"];
    hex::encode(hmac(key, &format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n{}", sha256(&request))))
}

#[test]
fn signs_as_botocore_does() {
    let params = FIXED_PARAMS.into_iter().chain([
        ("X-Amz-Credential", "AKIDEXAMPLE/20260101/eu-west-1/sts/aws4_request"),
        ("X-Amz-Date", "20260101T000000Z"),
        ("X-Amz-Expires", "60"),
        ("X-Amz-Security-Token", "tok"),
    ]);
    let params = params.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    assert_eq!(
        signature("secret", "sts.eu-west-1.amazonaws.com", &params, "demo"),
        "ea7eee2b53ab6983a7eefa8fb87963571f851ab5cf24300fbd51ad1b3e6061e5"
    );
}
