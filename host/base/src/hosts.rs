//! Places on the network, as a confined pane names them and as the person allows them.
//!
//! Invariant: a name is parsed here once, strictly. What is shown, judged and dialled is the parsed value, so no two of
//! those can read it differently.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::label;

const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// It is in lower case, with no final dot.
    Name(String),
    Address(IpAddr),
}

/// A host and a port, written `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

/// It is written `HOST`, `HOST:PORT`, `*.DOMAIN[:PORT]`, or as a URL, of which only the host and port count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    host: Host,
    /// It stands for the names beneath `host`, and not for that itself.
    is_wildcard: bool,
    port: Option<u16>,
}

impl Host {
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.is_loopback(),
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(address.to_canonical())
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unbracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Some(address) = unbracketed.and_then(|it| it.parse::<Ipv6Addr>().ok()) {
            return Ok(IpAddr::from(address).into());
        }
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(address.into());
        }
        let name = text.strip_suffix('.').unwrap_or(text);
        let is_label = |part: &str| {
            (1..=MAX_LABEL_BYTES).contains(&part.len())
                && !part.starts_with('-')
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
        };
        // A resolver reads `127.1` and `0x7f000001` as addresses, which the person would not.
        let last = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
        match name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) && !is_number {
            true => Ok(Self::Name(name.to_ascii_lowercase())),
            false => Err(format!("`{}` is no host; write a name in ASCII, or a whole IP address", label(text, 100))),
        }
    }
}

impl Destination {
    /// `usual_port` is taken if the text gives none.
    pub fn parse(text: &str, usual_port: Option<u16>) -> Result<Self, String> {
        let (host, port) = split_port(text)?;
        let port = port.or(usual_port).ok_or_else(|| format!("`{}` has no port; write HOST:PORT", label(text, 100)))?;
        Ok(Self { host: host.parse()?, port })
    }
}

impl HostPattern {
    pub fn covers(&self, destination: &Destination) -> bool {
        self.includes(&Self { host: destination.host.clone(), is_wildcard: false, port: Some(destination.port) })
    }

    /// Whether it covers all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let is_beneath = match (&self.host, &other.host) {
            (Host::Name(domain), Host::Name(name)) => name.strip_suffix(domain).is_some_and(|it| it.ends_with('.')),
            _ => false,
        };
        (self.is_wildcard && is_beneath || (&self.host, self.is_wildcard) == (&other.host, other.is_wildcard))
            && self.port.is_none_or(|port| other.port == Some(port))
    }

    pub fn is_wildcard(&self) -> bool {
        self.is_wildcard
    }

    /// The one port of this machine that it names, if it does.
    pub fn local_port(&self) -> Option<Destination> {
        let port = self.port.filter(|_| self.host.is_loopback() && !self.is_wildcard)?;
        Some(Destination { host: self.host.clone(), port })
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (authority, usual_port) = match text.split_once("://") {
            Some((scheme, rest)) => {
                let usual_port = match &*scheme.to_ascii_lowercase() {
                    "http" | "ws" => 80,
                    "https" | "wss" => 443,
                    _ => return Err(format!("`{}://` has no usual port; write HOST:PORT", label(scheme, 20))),
                };
                let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or_default();
                (authority.rsplit('@').next().unwrap_or_default(), Some(usual_port))
            }
            None => (text, None),
        };
        let (host, port) = split_port(authority)?;
        let domain = host.strip_prefix("*.");
        match (domain.unwrap_or(host).parse()?, domain.is_some()) {
            (Host::Address(_), true) => Err(format!("`{}` has a `*`, which only a name can", label(host, 100))),
            (host, is_wildcard) => Ok(Self { host, is_wildcard, port: port.or(usual_port) }),
        }
    }
}

/// An IPv6 address has a port only after brackets.
fn split_port(text: &str) -> Result<(&str, Option<u16>), String> {
    let Some((host, port)) = text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'))
    else {
        return Ok((text, None));
    };
    match port.parse() {
        Ok(number @ 1..) if port.bytes().all(|byte| byte.is_ascii_digit()) => Ok((host, Some(number))),
        _ => Err(format!("`{}` is no port; write a number from 1 to 65535", label(port, 20))),
    }
}

/// Whether the address is one of the open internet, and not of this machine, its networks or a cloud's own services.
pub fn is_public(address: IpAddr) -> bool {
    let words = match address.to_canonical() {
        IpAddr::V4(address) => {
            return !matches!(
                address.octets(),
                [0 | 10 | 127 | 224.., ..]
                    | [100, 64..=127, ..]
                    | [168, 63, 129, 16]
                    | [169, 254, ..]
                    | [172, 16..=31, ..]
                    | [192, 0, 0, _]
                    | [192, 168, ..]
                    | [198, 18 | 19, ..]
            );
        }
        IpAddr::V6(address) => address.segments(),
    };
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into());
    match words {
        // NAT64 and 6to4 lead to the IPv4 address that they hold, and Teredo to one that is disguised.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2001, 0, ..] => false,
        [first, ..] => first >> 13 == 1,
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Self::Address(address) => address.fmt(f),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text, None)
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests;
