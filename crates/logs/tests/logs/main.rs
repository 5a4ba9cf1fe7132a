//! Whole logs in, a decision out.

mod corpus;
mod decision;
mod totals;
