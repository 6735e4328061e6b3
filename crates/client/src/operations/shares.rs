//! Share links, for their owner and for whoever holds one.

use stowage_protocol::{Download, File, FileId, NewShare, Share, ShareId, SharedQuery, Unlock, Unlocked, api};

use crate::{Client, Listing, Result};

impl Client {
    pub async fn create_share(&self, id: FileId, share: &NewShare) -> Result<Share> {
        self.call(&api::CREATE_SHARE, &[&id]).json(share).reply().await
    }

    pub fn list_shares(&self) -> Listing<Share> {
        self.call(&api::LIST_SHARES, &[]).listing()
    }

    pub async fn revoke_share(&self, share: ShareId) -> Result<()> {
        self.call(&api::REVOKE_SHARE, &[&share]).safe_to_repeat().no_reply().await
    }

    /// Where the link leads.
    pub async fn open_shared(&self, share: ShareId, query: &SharedQuery) -> Result<String> {
        self.call(&api::OPEN_SHARED, &[&share]).query(query).location().await
    }

    pub async fn get_shared(&self, share: ShareId, query: &SharedQuery) -> Result<File> {
        self.call(&api::GET_SHARED, &[&share]).query(query).reply().await
    }

    pub fn list_shared(&self, share: ShareId, query: &SharedQuery) -> Listing<File> {
        self.call(&api::LIST_SHARED, &[&share]).query(query).listing()
    }

    pub async fn download_shared(&self, share: ShareId, query: &SharedQuery) -> Result<Download> {
        self.call(&api::DOWNLOAD_SHARED, &[&share]).query(query).reply().await
    }

    pub async fn unlock_shared(&self, share: ShareId, unlock: &Unlock) -> Result<Unlocked> {
        self.call(&api::UNLOCK_SHARED, &[&share]).json(unlock).reply().await
    }
}
