//! Whole logs in, a decision out.

mod corpus;
