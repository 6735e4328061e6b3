//! The content security policy. Its only foreign origins are the stack's buckets and the issuer's.

use stowage_protocol::BlobId;
use stowage_runtime::Fatal;
use stowage_store::{Derived, Store, Transfer};
use url::Url;

/// A worker runs under the policy that came with its script. The one that hashes compiles WebAssembly.
pub const FOR_ASSETS: &str = "default-src 'none'; script-src 'wasm-unsafe-eval'";

pub struct Policy {
    blobs: String,
    derived: String,
}

impl Policy {
    /// Signs a URL for each bucket to learn its origin, which depends on the region, the partition and the endpoint.
    pub async fn for_buckets_of(store: &Store) -> Result<Self, Fatal> {
        let blob = BlobId(Default::default());
        let part = store.part_url(&Transfer { blob, size: 0, part_bytes: 1, multipart: None }, 1).await?;
        let preview = store.derived_url(&Derived::preview(blob, 0)).await?;
        Ok(Self { blobs: origin(&part.url.parse()?), derived: origin(&preview.parse()?) })
    }

    pub fn header(&self, nonce: &str, token_endpoint: Option<&Url>) -> String {
        let Self { blobs, derived } = self;
        let issuer = token_endpoint.map_or_default(|url| format!(" {}", origin(url)));
        format!(
            "default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self'; worker-src 'self'; \
             img-src 'self' {blobs} {derived}; media-src {blobs}; connect-src 'self' {blobs}{issuer}; \
             base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )
    }
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_may_call_the_token_endpoints_origin_and_no_other_part_of_its_url_is_named() {
        let policy = Policy { blobs: "https://blobs.test".into(), derived: "https://derived.test".into() };
        let endpoint = "https://login.test/oauth2/token;script-src *".parse().unwrap();
        let header = policy.header("n", Some(&endpoint));
        assert!(header.contains("; connect-src 'self' https://blobs.test https://login.test; "), "{header}");
        assert!(!header.contains('*'), "{header}");
    }
}
