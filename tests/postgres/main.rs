//! The tests that need PostgreSQL.
