//! Puts a confined pane's wish to reach a host to the gate. The pane's relay carries the connection.

use lockpane_base::error::{Error, Result};
use lockpane_base::hosts::Destination;
use lockpane_gate::{Actor, CONNECT, Case, Entity, Kind, Request, Subject, Use};
use serde_json::json;

use super::Policy;
use super::place::{Origin, about_pane};
use crate::Ticket;
use crate::broker::{Job, Payload};

impl Policy<'_> {
    pub fn connect(&mut self, actor: &Actor, to: &str) -> Result<Ticket> {
        let destination = Destination::parse(to, None).map_err(Error::invalid)?;
        let (subject, resource) = (actor.principal().subject(), destination.to_string());
        let (&Subject::Pane(pane), Some(bounds)) = (subject, self.0.bounds_of(actor)) else {
            return Err(self.0.refuse(actor, CONNECT, &resource, "only a confined pane asks for a host".into()));
        };
        let project = bounds.main_checkout().to_owned();
        let ask_because = Some(match destination.host.is_loopback() {
            true => "the pane is confined, and this is a server on your machine".to_owned(),
            false => "the pane is confined, and could send this host whatever it can read".to_owned(),
        });
        let request = Request { pane: Some(pane), ask_because, ..Request::new(Kind::Connection, CONNECT, &*resource) };
        let mut resource = Entity::new("host", resource);
        let parts = [("host", json!(destination.host.to_string())), ("port", json!(destination.port))];
        resource.properties.extend(parts.map(|(name, value)| (name.to_owned(), value)));
        let case = Case { subject: subject.into(), action: CONNECT.into(), resource, context: about_pane(Some(pane)) };
        let payload = Payload::cases(&self.0.session, Origin::Named(project.clone()), vec![(case, project)]);
        self.0.submit(actor, Use::Session, request, payload, |_| Job::Nothing)
    }
}
