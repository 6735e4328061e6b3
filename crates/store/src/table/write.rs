//! Conditional writes, as DynamoDB takes them.

use std::collections::HashMap;

use aws_sdk_dynamodb::{
    error::{BuildError, SdkError},
    operation::{put_item::PutItemError, transact_write_items::TransactWriteItemsError},
    types::{AttributeValue, ConditionCheck, Delete, Put, TransactWriteItem},
};
use futures::future::BoxFuture;

use super::{
    RawKey,
    item::{Item, STAMP},
};
use crate::{During, Result, Store};

pub(super) const MAX_ACTIONS: usize = 100;

/// The reasons for a cancelled transaction that a later try can get past. The SDK retries none of them.
const PASSING_REASONS: [&str; 4] =
    ["ConditionalCheckFailed", "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"];

#[derive(Clone)]
pub(super) enum Expected {
    Absent,
    Stamp(AttributeValue),
    Anything,
}

pub(super) enum Action {
    Put(Item),
    Delete,
    Check,
}

pub(super) struct Write {
    pub key: RawKey,
    pub expected: Expected,
    pub action: Action,
}

pub(super) enum Written {
    All,
    /// Nothing was written, because of these records.
    LostOn(Vec<RawKey>),
}

impl Write {
    fn condition(&self) -> (Option<String>, Option<Item>) {
        let mut values = HashMap::new();
        let mut condition = match &self.expected {
            Expected::Anything => return (None, None),
            Expected::Absent => "attribute_not_exists(pk)".to_owned(),
            Expected::Stamp(stamp) => {
                values.insert(":read".to_owned(), stamp.clone());
                format!("{STAMP} = :read")
            }
        };
        // When a reply is lost the SDK sends the write again, and it must not lose to itself.
        if let Action::Put(item) = &self.action {
            values.insert(":own".to_owned(), item[STAMP].clone());
            condition += &format!(" OR {STAMP} = :own");
        }
        (Some(condition), Some(values).filter(|values| !values.is_empty()))
    }

    fn into_action(self, table: &str) -> Result<TransactWriteItem, BuildError> {
        let (condition, values) = self.condition();
        macro_rules! conditional {
            ($builder:expr) => {
                $builder
                    .table_name(table)
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?
            };
        }
        let (action, key) = (TransactWriteItem::builder(), Some(self.key.attributes()));
        let action = match self.action {
            Action::Put(item) => action.put(conditional!(Put::builder().set_item(Some(item)))),
            Action::Delete => action.delete(conditional!(Delete::builder().set_key(key))),
            Action::Check => action.condition_check(conditional!(ConditionCheck::builder().set_key(key))),
        };
        Ok(action.build())
    }
}

impl Store {
    pub(super) fn write(&self, writes: Vec<Write>) -> BoxFuture<'_, Result<Written>> {
        Box::pin(async move {
            match &writes[..] {
                [] => Ok(Written::All),
                // A transaction costs double.
                [write @ Write { action: Action::Put(item), .. }] => self.put_alone(write, item).await,
                _ => self.write_together(writes).await,
            }
        })
    }

    async fn put_alone(&self, write: &Write, item: &Item) -> Result<Written> {
        let (condition, values) = write.condition();
        let request = self.dynamo.put_item().table_name(&self.resources.main_table).set_item(Some(item.clone()));
        let reply = request.set_condition_expression(condition).set_expression_attribute_values(values).send().await;
        match reply.as_ref().err().and_then(SdkError::as_service_error) {
            Some(PutItemError::ConditionalCheckFailedException(_) | PutItemError::TransactionConflictException(_)) => {
                Ok(Written::LostOn(vec![write.key.clone()]))
            }
            _ => reply.map(|_| Written::All).during("writing a record"),
        }
    }

    async fn write_together(&self, writes: Vec<Write>) -> Result<Written> {
        let keys: Vec<_> = writes.iter().map(|write| write.key.clone()).collect();
        let actions = writes.into_iter().map(|write| write.into_action(&self.resources.main_table));
        let actions = actions.collect::<Result<_, _>>().during("writing records")?;
        let reply = self.dynamo.transact_write_items().set_transact_items(Some(actions)).send().await;
        if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            reply.as_ref().err().and_then(SdkError::as_service_error)
        {
            let reasons = cancelled.cancellation_reasons().iter().map(|reason| reason.code().unwrap_or("None"));
            let (keys, reasons): (Vec<_>, Vec<_>) =
                keys.into_iter().zip(reasons).filter(|(_, code)| *code != "None").unzip();
            if reasons.iter().all(|code| PASSING_REASONS.contains(code)) {
                return Ok(Written::LostOn(keys));
            }
        }
        reply.map(|_| Written::All).during("writing records")
    }
}
