//! A request's body: given up on when it stalls, and read on when the request is refused.
//!
//! Closing a connection with bytes unread resets it, and a client that is still sending never sees the status.

use std::{io, mem, time::Duration};

use axum::{
    body::{Body, BodyDataStream},
    extract::Request,
    http::header::EXPECT,
};
use futures::{StreamExt, stream};
use tokio::time::timeout;

const STALL_TIMEOUT: Duration = Duration::from_secs(300);
const LINGER: Duration = Duration::from_secs(30);

struct Unread {
    chunks: BodyDataStream,
    /// Not while the client waits for `100 Continue`, which the first read sends.
    is_coming: bool,
}

pub fn attended(request: Request) -> Request {
    let is_coming = !request.headers().contains_key(EXPECT);
    request.map(|body| {
        let unread = Unread { chunks: body.into_data_stream(), is_coming };
        Body::from_stream(stream::try_unfold(unread, |mut unread| async move {
            unread.is_coming = false;
            let chunk = timeout(STALL_TIMEOUT, unread.chunks.next()).await?.transpose().map_err(io::Error::other)?;
            unread.is_coming = chunk.is_some();
            Ok::<_, io::Error>(chunk.map(|chunk| (chunk, unread)))
        }))
    })
}

impl Drop for Unread {
    fn drop(&mut self) {
        if self.is_coming {
            let mut chunks = mem::replace(&mut self.chunks, Body::empty().into_data_stream());
            tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = chunks.next().await {} }));
        }
    }
}
