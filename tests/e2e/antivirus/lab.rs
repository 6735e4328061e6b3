//! A table, a bucket, a scan queue and a mirror for one test alone, so that the stack's own signatures stay as they are.

use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::types::{AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType};
use axum::{
    Router,
    http::{HeaderMap, StatusCode},
};
use jiff::Timestamp;
use stowage_signatures::{Report, Request, UpdateError, Updater};
use stowage_store::{SignatureSet, Store};

use super::fixtures::{CLAMAV_HOME, build_test_signatures};
use crate::support::Stack;

pub struct Lab {
    pub stack: Stack,
    pub store: Store,
    pub mirror_url: String,
    mirror: Arc<Mutex<Mirror>>,
}

#[derive(Default)]
struct Mirror {
    status: StatusCode,
    body: Vec<u8>,
    requests: Vec<HeaderMap>,
}

impl Lab {
    pub async fn new() -> Self {
        let stack = Stack::connect().await;
        let name = format!("antivirus-{:016x}", rand::random::<u64>());
        stack.s3().create_bucket().bucket(&name).send().await.unwrap();
        let mut table = aws_sdk_dynamodb::Client::new(&stack.aws).create_table().table_name(&name);
        for (key, kind) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
            let attribute = AttributeDefinition::builder().attribute_name(key).attribute_type(ScalarAttributeType::S);
            let element = KeySchemaElement::builder().attribute_name(key).key_type(kind);
            table = table.attribute_definitions(attribute.build().unwrap()).key_schema(element.build().unwrap());
        }
        table.billing_mode(BillingMode::PayPerRequest).send().await.unwrap();
        let queue = stack.sqs().create_queue().queue_name(format!("{name}-scan")).send().await.unwrap();
        let store = stack.store.with_resources(|own| {
            own.queue_prefix = queue.queue_url().unwrap().strip_suffix("scan").unwrap().to_owned();
            (own.main_table, own.blob_bucket, own.derived_bucket) = (name.clone(), name.clone(), name.clone());
        });

        let mirror = Arc::<Mutex<Mirror>>::default();
        let served = mirror.clone();
        let answer = async move |headers: HeaderMap| {
            let mut mirror = served.lock().unwrap();
            mirror.requests.push(headers);
            (mirror.status, [("retry-after", "3600")], mirror.body.clone())
        };
        Self { stack, store, mirror_url: Stack::serve(Router::new().fallback(answer)).await, mirror }
    }

    /// Makes the mirror give this answer to every request.
    pub fn answer(&self, status: StatusCode, body: Vec<u8>) {
        let mut mirror = self.mirror.lock().unwrap();
        (mirror.status, mirror.body) = (status, body);
    }

    pub fn requests(&self) -> Vec<HeaderMap> {
        self.mirror.lock().unwrap().requests.clone()
    }

    /// An updater that starts cold, as a function does, and takes one database from the mirror.
    pub fn updater(&self) -> Updater {
        let source = format!("{}/stowage-test.cud", self.mirror_url).parse().unwrap();
        Updater { store: self.store.clone(), clamav_home: CLAMAV_HOME.clone(), source }
    }

    pub async fn force_update(&self) -> Result<Report, UpdateError> {
        self.updater().invoke(Request { force: true }).await
    }

    /// Serves test signatures of the given time, and has them fetched.
    pub async fn release(&self, built_at: Timestamp) -> SignatureSet {
        self.answer(StatusCode::OK, test_database(built_at));
        self.force_update().await.unwrap();
        self.present_set().await.unwrap()
    }

    pub async fn present_set(&self) -> Option<SignatureSet> {
        self.store.signature_set().await.unwrap()
    }
}

pub fn test_database(built_at: Timestamp) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    build_test_signatures(directory.path(), built_at);
    std::fs::read(directory.path().join("stowage-test.cud")).unwrap()
}
