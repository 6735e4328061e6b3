//! Every interface on inputs of every size, beside rclone straight to the same S3. `run` sets up what it needs.

mod folder;
#[allow(dead_code)]
#[path = "../../e2e/webdav/gateway.rs"]
mod gateway;
mod input;
mod interface;
mod meter;
mod report;
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/support/mod.rs"]
mod support;
mod transfer;

use std::time::Duration;

use clap::{Parser, ValueEnum};
use input::Input;
use interface::Interface;
use report::Report;
use support::Stack;

/// With neither --inputs nor --interfaces, runs what fits in 45 GB of disk, which takes about 40 minutes.
#[derive(Parser)]
#[command(bin_name = "tests/benchmarks/matrix/run")]
struct Arguments {
    /// A file (5MB), a tree of small files (2000files), or a folder to list, move and delete (100000entries)
    #[arg(long, value_delimiter = ',')]
    inputs: Vec<Input>,
    #[arg(long, value_delimiter = ',')]
    interfaces: Vec<Interface>,
    /// The most seconds to wait for the stack to go idle
    #[arg(long, default_value_t = 600)]
    patience: u64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each large input follows its tenth, to show how the time grows.
const INPUTS: [&str; 9] =
    ["1kB", "5MB", "102MiB", "1GiB", "10GiB", "200files", "2000files", "10000entries", "100000entries"];

/// A tus upload is stored as it came, merged and joined, and this S3 copies each of them.
fn fits(input: Input, interface: Interface) -> bool {
    interface != Interface::Tus || !matches!(input, Input::File(bytes) if bytes > 1 << 30)
}

#[tokio::main]
async fn main() {
    let Arguments { mut inputs, mut interfaces, patience, .. } = Arguments::parse();
    let is_chosen = !inputs.is_empty() || !interfaces.is_empty();
    if inputs.is_empty() {
        inputs = INPUTS.map(|input| input.parse().unwrap()).into();
    }
    if interfaces.is_empty() {
        interfaces = Interface::value_variants().into();
    }
    let (stack, patience) = (Stack::connect().await, Duration::from_secs(patience));
    let mut report = Report::begin();
    for input in inputs {
        if let Input::Folder(entries) = input {
            folder::measure(&stack, entries, &interfaces, patience, &mut report).await;
            continue;
        }
        for &interface in &interfaces {
            match is_chosen || fits(input, interface) {
                true => transfer::measure(&stack, input, interface, patience, &mut report).await,
                false => report.leave_out(input, interface),
            }
        }
    }
    report.end();
}
