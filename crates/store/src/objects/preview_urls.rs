//! Preview URLs by the hundred. The SDK builds a whole request for each URL, where this only signs.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use aws_sdk_s3::config::{Credentials, ProvideCredentials};
use aws_sigv4::{
    http_request::{
        PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation, SigningSettings,
        UriPathNormalizationMode, sign,
    },
    sign::v4::SigningParams,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Derived, During, Previews, Result, Store, error::present};

/// URLs are dated to the start of such a period, so that within it they repeat and a browser's cache can serve them.
const PERIOD: Duration = Duration::from_mins(5);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct PreviewSigner {
    /// Ends in a slash.
    bucket_url: String,
    region: String,
    credentials: Credentials,
    dated: SystemTime,
    life: Duration,
}

impl Store {
    pub async fn preview_signer(&self) -> Result<PreviewSigner> {
        // The SDK knows the bucket's address in every partition and behind every endpoint.
        let probe = self.derived_url(&Derived("probe".into())).await?;
        let provider = present(self.aws.credentials_provider(), "credentials")?;
        let seconds = self.now().as_second().unsigned_abs();
        Ok(PreviewSigner {
            bucket_url: present(probe.split_once("probe?"), "object's address")?.0.to_owned(),
            region: present(self.aws.region(), "region")?.to_string(),
            credentials: provider.provide_credentials().await.during("signing a URL")?,
            dated: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds - seconds % PERIOD.as_secs()),
            life: self.settings.url_life() + PERIOD,
        })
    }
}

impl PreviewSigner {
    /// By the longest edge.
    pub fn urls(&self, previews: Option<&Previews>) -> Result<BTreeMap<String, String>> {
        let Some(Previews { blob, edges }) = previews else { return Ok(BTreeMap::new()) };
        edges.iter().map(|&edge| Ok((edge.to_string(), self.url(&Derived::preview(*blob, edge))?))).collect()
    }

    fn url(&self, object: &Derived) -> Result<String> {
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.expires_in = Some(self.life);
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder().identity(&identity).region(&self.region).name("s3").time(self.dated);
        let parameters = parameters.settings(settings).build().during("signing a URL")?.into();

        let caching = format!("response-cache-control=private%2Cmax-age%3D{}", self.life.as_secs());
        let mut url = format!("{}{}?{caching}", self.bucket_url, object.0);
        let request = SignableRequest::new("GET", &url, std::iter::empty(), SignableBody::UnsignedPayload);
        let signed = sign(request.during("signing a URL")?, &parameters).during("signing a URL")?;
        for (name, value) in signed.output().params() {
            url.extend(["&", name, "="].into_iter().chain(utf8_percent_encode(value, RESERVED)));
        }
        Ok(url)
    }
}
