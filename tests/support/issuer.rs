//! An OIDC issuer on loopback, whose tokens a real API server accepts.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rcgen::{KeyPair, PKCS_RSA_SHA256, SigningKey};
use serde_json::{Value, json};

use super::api_servers::Authority;
use super::builders::merge;
use super::fake::Fake;
use super::server;
use super::wire::Reply;

pub(crate) struct Issuer {
    pub url: String,
    pub ca_pem: String,
    key: KeyPair,
}

impl Issuer {
    pub(crate) const CLIENT_ID: &str = "kubernetes";

    pub(crate) fn start(fake: &Fake) -> Self {
        let key = KeyPair::generate_for(&PKCS_RSA_SHA256).expect("a key");
        // The DER form of a 2,048-bit public key has its modulus at this place.
        let modulus = URL_SAFE_NO_PAD.encode(&key.public_key_raw()[9..265]);
        let (socket, address) = server::bind();
        let url = format!("https://{address}");
        // One document serves as both the issuer's configuration and its keys.
        let document = json!({
            "issuer": url, "jwks_uri": format!("{url}/keys"),
            "id_token_signing_alg_values_supported": ["RS256"],
            "keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "n": modulus, "e": "AQAB"}],
        });
        let authority = Authority::generate();
        let acceptor = authority.acceptor();
        server::listen(&fake.shared.runtime, socket, move |stream| {
            let (accepting, document) = (acceptor.accept(stream), document.clone());
            async move {
                let Ok(stream) = accepting.await else { return };
                let reply = || server::respond(Reply::json(document.clone()));
                server::serve(stream, |_| std::future::ready(reply())).await;
            }
        });
        Self { url, ca_pem: authority.ca_pem, key }
    }

    pub(crate) fn token(&self, claims: &Value) -> String {
        let mut all = json!({"iss": self.url, "aud": Self::CLIENT_ID, "exp": u32::MAX});
        merge(&mut all, claims);
        let parts = [json!({"alg": "RS256"}), all].map(|it| URL_SAFE_NO_PAD.encode(it.to_string()));
        let signed = parts.join(".");
        let signature = self.key.sign(signed.as_bytes()).expect("a signature");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}
