//! Whole logs in, a decision out.

mod corpus;
mod damage;
mod decision;
mod totals;
