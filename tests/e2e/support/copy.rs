//! Copying one owner's records and objects to tables and buckets of their own, which no function watches.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aws_sdk_dynamodb::types::{
    AttributeDefinition, AttributeValue, BillingMode, KeySchemaElement, KeyType, PutRequest, ScalarAttributeType,
    WriteRequest,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use stowage_store::Owner;

use super::Stack;

type Item = HashMap<String, AttributeValue>;

#[derive(Default, Serialize, Deserialize)]
pub struct Export {
    /// In DynamoDB's own JSON.
    items: Vec<serde_dynamo::Item>,
    /// In base64, by key.
    objects: BTreeMap<String, String>,
}

impl Stack {
    pub async fn items_in(&self, table: &str, partition: &str) -> Vec<Item> {
        let query = self.dynamo().query().table_name(table).consistent_read(true).key_condition_expression("pk = :pk");
        let query = query.expression_attribute_values(":pk", AttributeValue::S(partition.into()));
        query.into_paginator().items().send().try_collect().await.unwrap()
    }

    pub async fn export(&self, owner: &Owner) -> Export {
        let (resources, mut objects) = (self.store.resources(), BTreeMap::new());
        let mut items = self.items_in(&resources.main_table, &format!("U#{owner}")).await;
        let text = |value: Option<&AttributeValue>| value?.as_s().ok().cloned();
        let blobs: BTreeSet<_> = items.iter().filter_map(|item| text(item.get("blob"))).collect();
        let shares = items.iter().filter(|item| item.contains_key("guesses")).filter_map(|item| text(item.get("sk")));
        let links: Vec<_> = shares.map(|key| key.replace("SH#", "L#")).collect();
        for partition in blobs.iter().map(|blob| format!("B#{blob}")).chain(links) {
            items.extend(self.items_in(&resources.main_table, &partition).await);
        }
        for (bucket, prefix) in blobs.iter().flat_map(|it| {
            [(&resources.blob_bucket, format!("b/{it}")), (&resources.derived_bucket, format!("d/{it}"))]
        }) {
            for object in self.s3().list_objects_v2().bucket(bucket).prefix(prefix).send().await.unwrap().contents() {
                let key = object.key().unwrap();
                let body = self.s3().get_object().bucket(bucket).key(key).send().await.unwrap().body;
                objects.insert(key.to_owned(), BASE64_STANDARD.encode(body.collect().await.unwrap().to_vec()));
            }
        }
        Export { items: items.into_iter().map(Into::into).collect(), objects }
    }

    pub async fn copy_of(&self, owner: &Owner) -> Self {
        self.restored_from(&self.export(owner).await).await
    }

    pub async fn restored_from(&self, export: &Export) -> Self {
        let name = format!("test-{:016x}", rand::random::<u64>());
        let views = format!("{name}-views");
        tokio::join!(self.create_table(&name), self.create_table(&views));
        for items in export.items.chunks(25) {
            let puts =
                items.iter().map(|item| PutRequest::builder().set_item(Some(item.clone().into())).build().unwrap());
            let writes = puts.map(|put| WriteRequest::builder().put_request(put).build()).collect();
            self.dynamo().batch_write_item().request_items(&name, writes).send().await.unwrap();
        }
        // The two buckets' keys never collide, so one stands for both.
        self.s3().create_bucket().bucket(&name).send().await.unwrap();
        for (key, body) in &export.objects {
            let body = BASE64_STANDARD.decode(body).unwrap().into();
            self.s3().put_object().bucket(&name).key(key).body(body).send().await.unwrap();
        }
        self.on(self.store.with_resources(|it| {
            (it.main_table, it.views_table) = (name.clone(), views);
            (it.blob_bucket, it.derived_bucket) = (name.clone(), name);
        }))
    }

    async fn create_table(&self, name: &str) {
        let mut table = self.dynamo().create_table().table_name(name).billing_mode(BillingMode::PayPerRequest);
        for (attribute, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
            let definition =
                AttributeDefinition::builder().attribute_name(attribute).attribute_type(ScalarAttributeType::S);
            let key = KeySchemaElement::builder().attribute_name(attribute).key_type(role);
            table = table.attribute_definitions(definition.build().unwrap()).key_schema(key.build().unwrap());
        }
        table.send().await.unwrap();
    }
}
