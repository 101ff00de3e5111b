//! Tests of accounts, OAuth and the pages, through the routers of two servers on one database. Tests that need
//! a real browser are in `browser/`.

#![expect(clippy::disallowed_methods, reason = "these tests run in real time")]

#[path = "../common/mod.rs"]
mod common;

mod accounts;
mod agents;
mod authorize;
mod corpus;
mod credential_format;
mod duplicate_forms;
mod fixture;
mod names;
mod oauth_client;
mod operator;
mod outages;
mod serve_command;
mod spectating;
mod throttling;
mod tokens;
