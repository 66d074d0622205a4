//! The gate's yes, in a form that the compiler can check.

use crate::{Action, Person};

/// An action that the gate has allowed. It can be neither copied nor altered, so what was judged is what is done.
///
/// ```compile_fail,E0423
/// let forged = lockpane_gate::Permit(lockpane_gate::Use::Administer);
/// ```
#[derive(Debug)]
#[must_use]
pub struct Permit<A>(A);

impl<A> Permit<A> {
    pub(crate) fn new(action: A) -> Self {
        Self(action)
    }

    pub fn action(&self) -> &A {
        &self.0
    }

    pub fn into_action(self) -> A {
        self.0
    }
}

impl Person {
    /// What the person does at the keys is never judged.
    pub fn permit<A: Action>(&self, action: A) -> Permit<A> {
        Permit(action)
    }
}

/// An action whose request is in the queue.
#[derive(Debug)]
pub struct Submitted<A> {
    pub(crate) id: u64,
    pub(crate) action: A,
}

/// The gate's word that one request may be carried out now.
#[derive(Debug, PartialEq, Eq)]
pub struct Clearance {
    pub(crate) id: u64,
}

impl Clearance {
    pub fn request(&self) -> u64 {
        self.id
    }
}

impl<A> Submitted<A> {
    /// The request's number. It is an earlier one's if an identical request was already waiting.
    pub fn request(&self) -> u64 {
        self.id
    }

    pub fn action(&self) -> &A {
        &self.action
    }

    pub fn redeem(self, clearance: Clearance) -> Permit<A> {
        assert_eq!(self.id, clearance.id, "a clearance is for one request");
        Permit(self.action)
    }
}
