//! Finding, describing and terminating a tus upload.

use axum::{
    extract::State,
    http::StatusCode,
    response::{AppendHeaders, IntoResponse},
};
use stowage_protocol::{Access, Code, Problem, UploadId};
use stowage_runtime::{
    auth::Caller,
    http::{Api, ApiResult, Id},
};
use stowage_store::{Result, Role, SegmentId, SegmentRecord, Store, Transaction, Tus, Upload};

use super::headers::{CONCAT, DEFER_LENGTH, EXPIRES, Headers, LENGTH, METADATA, OFFSET};
use crate::publish::wake;

/// What an upload's URL stands for.
#[derive(Clone)]
pub struct Resource {
    pub segment: SegmentRecord,
    /// What its bytes become. A partial upload has none until a final one takes it.
    pub upload: Option<Upload>,
}

impl Resource {
    /// Only a token of the scope that started it, or one with full access to all of that scope, reaches an upload.
    pub async fn find(transaction: &Transaction, caller: &Caller, id: UploadId) -> Result<Self> {
        let Caller { owner, scope, .. } = caller;
        let is_reached = |tus: &Tus| {
            *scope == tus.scope || (scope.access == Access::Full && scope.folder.contains(&tus.scope.folder))
        };
        let (segment_key, upload_key) = (SegmentRecord::key_of_id(owner, SegmentId(id)), Upload::key_of(owner, id));
        // The second only reads ahead.
        let (segment, _) = tokio::try_join!(transaction.get(&segment_key), transaction.get(&upload_key))?;
        let segment =
            segment.filter(|it| it.tus().is_some_and(is_reached)).ok_or_else(|| Problem::no_such("upload"))?;
        let upload = match segment.promised_to {
            Some(id) => transaction.get(&Upload::key_of(owner, id)).await?,
            None => None,
        };
        Ok(Self { segment, upload })
    }

    /// Like [`Self::find`], for one that can still become a file or has. A client starts any other afresh.
    pub async fn find_alive(transaction: &Transaction, caller: &Caller, id: UploadId) -> Result<Self> {
        let resource = Self::find(transaction, caller, id).await?;
        if resource.tus().expires_at <= transaction.store().now() {
            return Err(Code::Expired.because("the upload has expired").into());
        }
        match resource.upload.as_ref().and_then(|upload| upload.failure.as_ref()) {
            Some(failure) => {
                Err(Code::UploadFailed.because(format!("the upload has failed: {}", failure.problem)).into())
            }
            None => Ok(resource),
        }
    }

    pub async fn read(store: &Store, caller: &Caller, id: UploadId) -> Result<Self> {
        store.transact(|transaction| async move { Self::find_alive(&transaction, caller, id).await }).await
    }

    pub fn tus(&self) -> &Tus {
        self.segment.tus().expect("a resource's segment is one of tus")
    }

    pub fn declare_length(&mut self, length: u64) {
        if let Role::Tus(tus) = &mut self.segment.role {
            tus.length = Some(length);
        }
    }

    pub fn is_partial(&self) -> bool {
        self.tus().concat.as_deref() == Some("partial")
    }

    pub fn is_final(&self) -> bool {
        self.tus().concat.is_some() && !self.is_partial()
    }

    /// The headers that say how far it is.
    pub fn progress(&self) -> Vec<(&'static str, String)> {
        let expires = self.tus().expires_at.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let is_unfinished = self.upload.as_ref().is_none_or(Upload::is_receiving);
        let mut headers = vec![(OFFSET, self.segment.length.to_string())];
        headers.extend(is_unfinished.then_some((EXPIRES, expires)));
        headers.extend(self.upload.as_ref().map(|upload| ("Stowage-Upload", upload.id.to_string())));
        headers
    }
}

pub async fn head(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    _: Headers,
    Id(id): Id<UploadId>,
) -> ApiResult<impl IntoResponse> {
    let resource = Resource::read(&store, &caller, id).await?;
    let (mut headers, tus) = (resource.progress(), resource.tus().clone());
    headers.push(tus.length.map_or((DEFER_LENGTH, "1".into()), |length| (LENGTH, length.to_string())));
    headers.extend(tus.metadata.map(|metadata| (METADATA, metadata)));
    headers.extend(tus.concat.map(|concat| (CONCAT, concat)));
    Ok(AppendHeaders(headers))
}

/// Frees the quota at once. A file that the upload has become stays, and so does a final upload of a partial one.
pub async fn terminate(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    _: Headers,
    Id(id): Id<UploadId>,
) -> ApiResult<StatusCode> {
    let (caller, now) = (&caller, store.now());
    let terminated = store.transact(|transaction| async move {
        let before = Resource::find(&transaction, caller, id).await?;
        let mut after = before.clone();
        after.segment.delete(now);
        transaction.replace_segment(&before.segment, &after.segment).await?;
        after.upload.take_if(|_| before.is_partial());
        if let Some(upload) = &mut after.upload {
            upload.give_up(Code::Aborted.because("the upload was terminated"), now);
            transaction.unreserve(upload).await?;
            transaction.put(upload);
        }
        Ok(after)
    });
    let Resource { segment, upload } = terminated.await?;
    store.wake_if_due(&segment).await;
    if let Some(upload) = upload {
        wake(&store, &upload).await;
    }
    Ok(StatusCode::NO_CONTENT)
}
