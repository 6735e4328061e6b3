//! Trouble for the local stack's own function processes and queues.

use std::{collections::BTreeMap, time::Duration};

use aws_sdk_sqs::types::MessageSystemAttributeName;
use rand::seq::IndexedRandom;
use serde::Deserialize;
use stowage_store::Queue;

use crate::support::{Stack, http};

/// In turn. The work of a killed `scan` waits out a lease of over 7 minutes, which is then the least that a run takes.
const KILLED: [&str; 9] = ["scan", "preview", "upload", "files", "checksum", "commit", "sweep", "relay", "index"];
const DISTURBED: [Queue; 6] =
    [Queue::Assemble, Queue::Checksum, Queue::Commit, Queue::Preview, Queue::Scan, Queue::Sweep];

#[derive(Debug, Default)]
pub struct Chaos {
    kills: BTreeMap<&'static str, usize>,
    repeats: usize,
    drops: usize,
}

impl Chaos {
    /// Goes on until it is dropped.
    pub async fn run(&mut self, stack: &Stack) {
        for tick in 1..usize::MAX {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let queue = *DISTURBED.choose(&mut rand::rng()).unwrap();
            self.disturb(stack, queue, rand::random_bool(0.3)).await;
            if tick % 24 == 0 {
                self.kill_one(KILLED[(tick / 24 - 1) % KILLED.len()]).await;
            }
        }
    }

    /// Takes a message, and then drops it or puts it back twice.
    async fn disturb(&mut self, stack: &Stack, queue: Queue, drop: bool) {
        let (sqs, url) = (stack.sqs(), stack.store.queue_url(queue));
        let receive =
            sqs.receive_message().queue_url(&url).message_system_attribute_names(MessageSystemAttributeName::All);
        let Some(message) = receive.send().await.unwrap().messages.unwrap_or_default().pop() else { return };
        let group = message.attributes().and_then(|all| all.get(&MessageSystemAttributeName::MessageGroupId)).cloned();
        for _ in 0..if drop { 0 } else { 2 } {
            let send = sqs
                .send_message()
                .queue_url(&url)
                .set_message_body(message.body.clone())
                .set_message_group_id(group.clone());
            send.set_message_deduplication_id(queue.is_fifo().then(|| rand::random::<u64>().to_string()))
                .send()
                .await
                .unwrap();
        }
        sqs.delete_message().queue_url(&url).set_receipt_handle(message.receipt_handle).send().await.unwrap();
        *if drop { &mut self.drops } else { &mut self.repeats } += 1;
    }

    async fn kill_one(&mut self, function: &'static str) {
        #[derive(Deserialize)]
        struct Function {
            pids: Vec<u32>,
        }
        let url = format!("{}/_stowage/functions", std::env::var("AWS_ENDPOINT_URL").unwrap());
        let functions: BTreeMap<String, Function> = http().get(url).send().await.unwrap().json().await.unwrap();
        let Some(pid) = functions[function].pids.choose(&mut rand::rng()) else { return };
        let killed = std::process::Command::new("kill").args(["-KILL", &pid.to_string()]).output().unwrap();
        *self.kills.entry(function).or_default() += usize::from(killed.status.success());
    }
}
