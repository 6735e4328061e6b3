//! Rebuilding, checking and erasing.

use std::{
    assert_matches,
    time::{Duration, Instant},
};

use aws_sdk_dynamodb::types::AttributeValue;
use axum::{Router, http::HeaderMap};
use stowage_index::Index;
use stowage_runtime::queue::{Delivery, Handler};
use stowage_store::{DAY, Queue, Store, ViewCheck};

use super::{seed::photo, workshop::Workshop};
use crate::support::{Stack, http};

type Item = std::collections::HashMap<String, AttributeValue>;

async fn items_in(shop: &Workshop, table: &str) -> Vec<Item> {
    shop.dynamo.scan().table_name(table).into_paginator().items().send().try_collect().await.unwrap()
}

/// Deletes every item of a table whose sort key holds `text`.
async fn lose(shop: &Workshop, table: &str, text: &str) {
    for mut item in items_in(shop, table).await.into_iter().filter(|item| item["sk"].as_s().unwrap().contains(text)) {
        item.retain(|name, _| name == "pk" || name == "sk");
        shop.dynamo.delete_item().table_name(table).set_key(Some(item)).send().await.unwrap();
    }
}

async fn with_photos(count: usize) -> Workshop {
    let shop = Workshop::open().await;
    for number in 0..count {
        shop.put(&format!("/pictures/{number}.jpg"), photo("2020-01-01T00:00:00", None)).await;
    }
    shop.index().await;
    shop
}

/// Past the time for which the log is unsettled, and old rows are kept.
async fn index_later(shop: &Workshop, minutes: u64) {
    let views = shop.store.later(Duration::from_mins(minutes)).views(&shop.owner);
    views.catch_up(u64::MAX, Instant::now() + Duration::from_mins(10)).await.unwrap();
}

#[tokio::test]
async fn a_rebuild_mends_damage_while_reads_and_changes_go_on() {
    let shop = with_photos(30).await;
    let table = &shop.store.resources().views_table;
    lose(&shop, table, "word#7 ").await;
    assert_matches!(shop.views().check().await.unwrap(), ViewCheck::Damaged(keys) if keys.len() == 1);

    // Late enough that nothing is replayed from the log.
    shop.store.later(Duration::from_mins(2)).views(&shop.owner).start_rebuild().await.unwrap();
    shop.step().await;
    shop.put("/during.jpg", photo("2020-01-01T00:00:00", None)).await;
    while shop.views().is_rebuilding().await.unwrap() {
        shop.step().await;
        assert_eq!(shop.user.timeline().await.len(), 31);
    }
    assert_eq!(shop.views().check().await.unwrap(), ViewCheck::Sound);
    assert_eq!(shop.user.found_by("7").await, ["/pictures/7.jpg"]);

    let with_old_rows = items_in(&shop, table).await.len();
    index_later(&shop, 1).await;
    assert_eq!(items_in(&shop, table).await.len(), with_old_rows / 2 + 1);
    shop.close().await;
}

#[tokio::test]
async fn a_lapsed_cursor_leads_to_a_rebuild() {
    let shop = with_photos(2).await;
    shop.trash("/pictures/0.jpg").await;
    lose(&shop, &shop.store.resources().main_table, "C#").await;
    index_later(&shop, 2).await;
    assert_eq!(shop.user.timeline().await, ["/pictures/1.jpg"]);
    shop.close().await;
}

#[tokio::test]
async fn erasing_leaves_nothing_even_in_the_middle_of_a_rebuild() {
    let shop = with_photos(3).await;
    shop.views().start_rebuild().await.unwrap();
    shop.step().await;
    lose(&shop, &shop.store.resources().main_table, "").await;
    assert_eq!(shop.store.owners().await.unwrap(), [shop.owner.clone()].into());
    shop.views().erase().await.unwrap();
    shop.index().await;
    assert_eq!(items_in(&shop, &shop.store.resources().views_table).await, []);
    shop.close().await;
}

/// An endpoint of CloudFormation at which the stack has the tables and queues of `store`.
async fn describing(stack: &Stack, store: &Store) -> String {
    let names = |store: &Store| {
        let resources = store.resources().clone();
        [resources.main_table, resources.views_table, resources.queue_prefix].map(|name| format!(">{name}<"))
    };
    let (real, ours, endpoint) = (names(&stack.store), names(store), std::env::var("AWS_ENDPOINT_URL").unwrap());
    let describe = async move |headers: HeaderMap, body: String| {
        let reply = http().post(endpoint).headers(headers).body(body).send().await.unwrap().text().await.unwrap();
        assert!(real.iter().all(|name| reply.contains(name)), "the command would reach the real stack");
        real.iter().zip(&ours).fold(reply, |reply, (real, ours)| reply.replace(real, ours))
    };
    Stack::serve(Router::new().fallback(describe)).await
}

#[tokio::test]
async fn rebuilding_all_mends_every_owner_even_one_who_is_left_with_views_alone() {
    let mut shop = Workshop::open().await;
    let (tables, mut owners) = (shop.store.resources().clone(), Vec::new());
    for number in 0..7 {
        shop.owner = shop.stack.user().owner;
        shop.put("/a.jpg", photo("2020-01-01T00:00:00", None)).await;
        shop.index().await;
        if number == 0 {
            lose(&shop, &tables.main_table, "").await;
        }
        owners.push(shop.owner.clone());
    }
    lose(&shop, &tables.views_table, "word#").await;
    let (sqs, name) = (shop.stack.sqs(), format!("{}-index", tables.main_table));
    let base = tables.queue_prefix.rsplit_once('/').unwrap().0;
    let store = shop.store.with_resources(|it| it.queue_prefix = format!("{base}/{}-", tables.main_table));
    sqs.create_queue().queue_name(name).send().await.unwrap();

    let mut command = tokio::process::Command::new(Stack::binary());
    command.env("AWS_ENDPOINT_URL_CLOUDFORMATION", describing(&Stack::connect().await, &store).await);
    let index = async {
        loop {
            let receive = sqs.receive_message().queue_url(store.queue_url(Queue::Index)).visibility_timeout(600);
            for message in receive.wait_time_seconds(1).send().await.unwrap().messages() {
                let delivery = Delivery { body: message.body.clone().unwrap(), deadline: store.now() + DAY };
                Index::default().handle(&store, delivery).await.unwrap();
            }
        }
    };
    let output = tokio::select! {
        output = command.args(["admin", "rebuild-views", "--all"]).output() => output.unwrap(),
        never = index => never,
    };
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "Rebuilt the views of 7 owners", "{output:?}");
    for owner in &owners {
        assert_eq!(store.views(owner).check().await.unwrap(), ViewCheck::Sound);
    }
    sqs.delete_queue().queue_url(store.queue_url(Queue::Index)).send().await.unwrap();
    shop.close().await;
}
