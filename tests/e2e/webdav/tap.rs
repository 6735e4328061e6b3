//! Stands between the gateway and the API, to count calls and to step in before chosen ones.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use axum::{
    Json, Router,
    body::to_bytes,
    extract::Request,
    response::{IntoResponse, Response},
};
use stowage_protocol::Problem;

use crate::support::{Stack, http};

pub struct Tap {
    pub url: String,
    calls: Arc<AtomicUsize>,
}

impl Tap {
    pub async fn counting(stack: &Stack) -> Self {
        Self::new(stack, |_| async { None }).await
    }

    /// `before` gets each call's method and URL, and may answer in the API's place.
    pub async fn new<F>(stack: &Stack, before: impl Fn(String) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Problem>> + Send,
    {
        let (api, calls, http) = (stack.url.trim_end_matches('/').to_owned(), Arc::<AtomicUsize>::default(), http());
        let counter = calls.clone();
        let relay = move |request: Request| async move {
            counter.fetch_add(1, Relaxed);
            match before(format!("{} {}", request.method(), request.uri())).await {
                Some(problem) => (problem.code.status(), Json(problem)).into_response(),
                None => pass_on(&http, &api, request).await,
            }
        };
        Self { url: Stack::serve(Router::new().fallback(relay)).await, calls }
    }

    /// The number of calls since this was last asked.
    pub fn take_count(&self) -> usize {
        self.calls.swap(0, Relaxed)
    }
}

async fn pass_on(http: &reqwest::Client, api: &str, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let request = http.request(head.method, format!("{api}{}", head.uri)).headers(head.headers);
    let reply = request.body(to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
    (reply.status(), reply.bytes().await.unwrap()).into_response()
}
