//! A method for each operation in [`stowage_protocol::api`], under the same name.

mod files;
mod patches;
mod segments;
mod shares;
mod tokens;
mod uploads;
mod views;
