//! What a confined pane may reach with no question.

use std::net::{Ipv4Addr, TcpListener};

use serde::{Deserialize, Serialize};

use super::{Wishes, refuse};
use lockpane_base::error::{Error, Result};
use lockpane_base::hosts::{Destination, HostPattern};

/// Each is a part of the question that the person is asked, and a port takes a socket.
const MAX_LISTED: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Network {
    /// The person has named these, so one with no `*` may lead to a private address.
    pub allowed: Vec<HostPattern>,
    /// The program is known to use these, on the open internet.
    pub usual: Vec<HostPattern>,
    /// These ports inside are offered on this machine's loopback.
    pub published: Vec<u16>,
}

/// How a listed host may be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listed {
    AtAnyAddress,
    AtPublicAddresses,
}

impl Network {
    pub(super) fn of(wishes: &Wishes) -> Result<Self> {
        if wishes.allow.len() + wishes.usual_hosts.len() + wishes.publish.len() > MAX_LISTED {
            let advice = "name a domain, as in `*.example.com`";
            return Err(Error::limit(format!("a pane can list at most {MAX_LISTED} hosts and ports; {advice}")));
        }
        let parsed =
            |texts: &[String]| texts.iter().map(|text| text.parse().map_err(Error::invalid)).collect::<Result<_>>();
        let mut published = wishes.publish.clone();
        published.sort_unstable();
        published.dedup();
        let network = Self { allowed: parsed(&wishes.allow)?, usual: parsed(&wishes.usual_hosts)?, published };
        if let Some(both) = network.local_ports().iter().find(|local| network.published.contains(&local.port)) {
            return Err(Error::invalid(format!("port {} cannot lead both in and out; use two ports", both.port)));
        }
        Ok(network)
    }

    /// The relay would find this out too, but only once the pane had opened.
    pub(super) fn check_ports_are_free(&self) -> Result<()> {
        self.published.iter().try_for_each(|&port| match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            _ if port == 0 => Err(Error::invalid("`0` is no port; write a number from 1 to 65535")),
            Ok(_) => Ok(()),
            Err(error) => Err(refuse(format!("port {port} cannot be published ({error}); choose another"))),
        })
    }

    pub fn lists(&self, destination: &Destination) -> Option<Listed> {
        match self.allowed.iter().any(|pattern| !pattern.is_wildcard() && pattern.covers(destination)) {
            true => Some(Listed::AtAnyAddress),
            false => self.hosts().any(|pattern| pattern.covers(destination)).then_some(Listed::AtPublicAddresses),
        }
    }

    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.allowed.iter().chain(&self.usual)
    }

    /// These ports of the machine appear inside under the same numbers.
    pub(super) fn local_ports(&self) -> Vec<Destination> {
        self.allowed.iter().filter_map(HostPattern::local_port).collect()
    }
}
