//! The commands that show what has happened, and what is wrong.

pub mod audit;
pub mod bug_report;
pub mod doctor;
pub mod logs;
