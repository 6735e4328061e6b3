//! Reading records of every kind at once, for the operator's commands.

use aws_sdk_dynamodb::types::AttributeValue;
use futures::{Stream, TryStreamExt, stream};

use super::{
    RawKey, Record,
    item::{Item, decode},
};
use crate::{During, Error, Owner, Result, Store};

/// An item whose kind is not known yet.
pub(crate) struct Row {
    pub key: RawKey,
    item: Item,
}

impl Row {
    fn new(item: Item) -> Result<Self> {
        Ok(Self { key: RawKey::of(&item)?, item })
    }

    /// What its sort key starts with.
    pub fn kind(&self) -> &str {
        self.key.sk.split('#').next().unwrap_or_default()
    }

    pub fn decode<R: Record>(&self) -> Result<R> {
        decode(self.item.clone())
    }
}

impl Store {
    pub async fn has_records_of(&self, owner: &Owner) -> Result<bool> {
        Ok(self.rows_in(owner.partition()).try_next().await?.is_some())
    }

    pub(crate) fn rows_in(&self, partition: String) -> impl Stream<Item = Result<Row>> + Send + Unpin + use<> {
        let request = self.dynamo.query().table_name(&self.resources.main_table).consistent_read(true);
        let request = request
            .key_condition_expression("pk = :pk")
            .expression_attribute_values(":pk", AttributeValue::S(partition));
        let items = stream::try_unfold(request.into_paginator().items().send(), |mut items| async {
            Ok::<_, Error>(items.try_next().await.during("listing records")?.map(|item| (item, items)))
        });
        Box::pin(items.and_then(async |item| Row::new(item)))
    }

    /// The whole table, or those of its rows whose sort keys start in one of these ways. Billed in full either way.
    pub(crate) fn scan(&self, kinds: &[&str]) -> impl Stream<Item = Result<Row>> + Send + Unpin + use<> {
        let tests: Vec<_> = (0..kinds.len()).map(|index| format!("begins_with(sk, :kind{index})")).collect();
        let values =
            kinds.iter().enumerate().map(|(index, kind)| (format!(":kind{index}"), AttributeValue::S((*kind).into())));
        let request = self.dynamo.scan().table_name(&self.resources.main_table).consistent_read(true);
        let request = match kinds {
            [] => request,
            _ => request.filter_expression(tests.join(" OR ")).set_expression_attribute_values(Some(values.collect())),
        };
        let items = stream::try_unfold(request.into_paginator().items().send(), |mut items| async {
            Ok::<_, Error>(items.try_next().await.during("scanning the table")?.map(|item| (item, items)))
        });
        Box::pin(items.and_then(async |item| Row::new(item)))
    }
}
