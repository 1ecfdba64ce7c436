//! Creates the bearer token for aws-iam-authenticator, which is a presigned `GetCallerIdentity`
//! URL.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use secrecy::SecretString;

use crate::model::Partition;

/// Returns `None` if the Region or the audience cannot be part of an HTTP request.
pub(super) fn mint(
    credentials: Credentials,
    region: &str,
    audience: &str,
    now: SystemTime,
) -> Option<SecretString> {
    let suffix = Partition::of_region(region).dns_suffix;
    let url = format!("https://sts.{region}.{suffix}/?Action=GetCallerIdentity&Version=2011-06-15");
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    // The signer requires an expiry, but the server ignores it: a token lasts 15 minutes.
    settings.expires_in = Some(Duration::from_mins(1));
    let identity = credentials.into();
    let params = SigningParams::builder().identity(&identity).region(region).name("sts");
    let params = params.time(now).settings(settings).build().ok()?.into();
    let headers = [("x-k8s-aws-id", audience)].into_iter();
    let request = SignableRequest::new("GET", &url, headers, SignableBody::Bytes(&[])).ok()?;
    let (instructions, _) = sign(request, &params).ok()?.into_parts();
    let mut signed = http::Request::get(&url).body(()).ok()?;
    instructions.apply_to_request_http1x(&mut signed);
    Some(format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(signed.uri().to_string())).into())
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn presigned_url(region: &str) -> String {
        let credentials = Credentials::new("AKIDEXAMPLE", "secret", Some("tok".into()), None, "");
        let now: jiff::Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        let token = mint(credentials, region, "demo", now.into()).unwrap();
        let encoded = token.expose_secret().strip_prefix("k8s-aws-v1.").unwrap();
        String::from_utf8(URL_SAFE_NO_PAD.decode(encoded).unwrap()).unwrap()
    }

    #[test]
    fn the_signature_is_the_one_botocore_computes() {
        let url = presigned_url("eu-west-1");
        assert!(url.starts_with("https://sts.eu-west-1.amazonaws.com/?"), "{url}");
        for parameter in [
            "X-Amz-Signature=ea7eee2b53ab6983a7eefa8fb87963571f851ab5cf24300fbd51ad1b3e6061e5",
            "X-Amz-SignedHeaders=host%3Bx-k8s-aws-id",
            "X-Amz-Security-Token=tok",
        ] {
            assert!(url.split('&').any(|pair| pair == parameter), "{parameter} in {url}");
        }
    }

    #[test]
    fn each_partition_has_its_own_sts_host() {
        assert!(presigned_url("cn-north-1").contains("//sts.cn-north-1.amazonaws.com.cn/"));
        assert!(presigned_url("eusc-de-east-1").contains("//sts.eusc-de-east-1.amazonaws.eu/"));
    }
}
