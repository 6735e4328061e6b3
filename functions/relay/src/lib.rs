//! Publishes the changes in the main table's stream as events, each at least once.

mod event;

use aws_lambda_events::{
    dynamodb::{Event, StreamRecord},
    streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse},
};
use stowage_runtime::telemetry::causes;
use stowage_store::{ChangeRecord, During, Fate, Result, Store, Topic};

/// Names the first record that met a passing fault, from which Lambda then sends the stream again. A record that can
/// never be published is set aside instead, so that it holds up no other.
pub async fn relay(store: &Store, topic: &Topic, batch: Event) -> DynamoDbEventResponse {
    let (mut messages, mut counts) = (Vec::new(), Vec::new());
    for record in &batch.records {
        counts.push(ChangeRecord::inserted_by(&record.change).map(|change| {
            let events = event::events_of(&change, &store.resources().events_topic);
            let count = events.len();
            messages.extend(events);
            count
        }));
    }

    let mut published = topic.publish(&messages).await.into_iter();
    let mut response = DynamoDbEventResponse::default();
    for (record, count) in batch.records.iter().zip(counts) {
        let fates = match count {
            Ok(count) => published.by_ref().take(count).collect(),
            Err(error) => vec![Fate::Rejected(causes(&error))],
        };
        if let Err(error) = settle(store, &record.change, fates).await {
            tracing::warn!(error = causes(&error), "events will be published again");
            let mut failure = DynamoDbBatchItemFailure::default();
            failure.item_identifier.clone_from(&record.change.sequence_number);
            response.batch_item_failures.push(failure);
            break;
        }
    }
    response
}

async fn settle(store: &Store, record: &StreamRecord, fates: Vec<Fate>) -> Result<()> {
    for fate in fates {
        match fate {
            Fate::Accepted => {}
            Fate::Failed(code) => return Err(code).during("publishing an event"),
            Fate::Rejected(reason) => {
                tracing::error!(reason, sequence_number = record.sequence_number, "a record cannot be published");
                store.set_aside(record, &reason).await?;
            }
        }
    }
    Ok(())
}
