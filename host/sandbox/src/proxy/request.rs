//! Reads what a program asks of the proxy, in HTTP or SOCKS5, and words the answer. No I/O.

use std::net::IpAddr;

use lockpane_base::hosts::{Destination, Host};
use lockpane_base::text::label;

/// Servers take no more than this either.
pub const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 200;

pub const SOCKS: u8 = 5;

/// These are meant for the proxy, or are written anew.
const OWN_HEADERS: [&str; 5] = ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

/// Why a connection was not made, in words for the program that wanted it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed(String),
    Forbidden(String),
    Unreachable(String),
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub to: Destination,
    /// Without this, the program wants a tunnel.
    pub plain: Option<Plain>,
}

/// An HTTP request that is to be passed on.
#[derive(Debug, PartialEq)]
pub struct Plain {
    method: String,
    path: String,
    minor_version: u8,
    headers: Vec<u8>,
    /// How long its body is, unless that is sent in chunks or another protocol follows.
    pub length: Option<u64>,
}

/// What was read and how many bytes it took, or `None` if more are needed.
pub type Parsed<T> = Result<Option<(T, usize)>, String>;

pub fn http(bytes: &[u8]) -> Parsed<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let status = head.parse(bytes).map_err(|error| format!("this is neither HTTP nor SOCKS5: {error}"))?;
    let (httparse::Status::Complete(taken), Some(method), Some(target)) = (status, head.method, head.path) else {
        return Ok(None);
    };
    if method == "CONNECT" {
        return Ok(Some((Request { to: Destination::parse(target, None)?, plain: None }, taken)));
    }
    let Some((_, rest)) = target.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http")) else {
        return Err("this is a proxy; give it a whole http:// address, or use CONNECT".into());
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let to = Destination::parse(authority, Some(80))?;
    let values = |name: &'static str| head.headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
    let is_upgrade = values("upgrade").next().is_some();
    let length = match (&values("content-length").collect::<Vec<_>>()[..], values("transfer-encoding").next()) {
        ([], Some(_)) => None,
        ([], None) => Some(0),
        ([only], None) if only.value.iter().all(u8::is_ascii_digit) => {
            Some(String::from_utf8_lossy(only.value).parse().map_err(|_| "the body's length is no number")?)
        }
        _ => return Err("the body's length is unclear".into()),
    };
    let host = if to.port == 80 { to.host.to_string() } else { to.to_string() };
    // The program's next request may be for another host, so it must come on a new connection.
    let mut written =
        format!("Host: {host}\r\nConnection: {}\r\n", if is_upgrade { "upgrade" } else { "close" }).into_bytes();
    for header in head.headers.iter().filter(|it| !OWN_HEADERS.iter().any(|own| it.name.eq_ignore_ascii_case(own))) {
        written.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    let plain = Plain {
        method: method.into(),
        path: format!("/{}", path.strip_prefix('/').unwrap_or(path)),
        minor_version: head.version.unwrap_or(1),
        headers: written,
        length: length.filter(|_| !is_upgrade),
    };
    Ok(Some((Request { to, plain: Some(plain) }, taken)))
}

impl Plain {
    /// `origin` goes before the path, and `login` among the headers. Both are empty unless this is for another proxy.
    pub fn head(&self, origin: &str, login: &str) -> Vec<u8> {
        let line = format!("{} {origin}{} HTTP/1.{}\r\n{login}", self.method, self.path, self.minor_version);
        [line.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

/// Gives the reply, which takes the method that needs no login if that is offered.
pub fn socks_greeting(bytes: &[u8]) -> Parsed<[u8; 2]> {
    let Some(methods) = bytes.get(1).and_then(|&count| bytes.get(2..2 + usize::from(count))) else { return Ok(None) };
    Ok(Some(([SOCKS, if methods.contains(&0) { 0 } else { 0xff }], 2 + methods.len())))
}

pub fn socks(bytes: &[u8]) -> Parsed<Request> {
    let (start, length) = match bytes {
        [SOCKS, 1, 0, 1, ..] => (4, 4),
        [SOCKS, 1, 0, 3, length, ..] => (5, usize::from(*length)),
        [SOCKS, 1, 0, 4, ..] => (4, 16),
        _ if bytes.len() < 5 => return Ok(None),
        _ => return Err("of SOCKS5, only CONNECT is supported".into()),
    };
    let Some([host @ .., high, low]) = bytes.get(start..start + length + 2) else { return Ok(None) };
    let host: Host = match (start, <[u8; 4]>::try_from(host), <[u8; 16]>::try_from(host)) {
        (4, Ok(octets), _) => IpAddr::from(octets).into(),
        (4, _, Ok(octets)) => IpAddr::from(octets).into(),
        _ => String::from_utf8_lossy(host).parse()?,
    };
    match u16::from_be_bytes([*high, *low]) {
        0 => Err("`0` is no port".into()),
        port => Ok(Some((Request { to: Destination { host, port }, plain: None }, start + length + 2))),
    }
}

pub fn socks_reply(refusal: Option<&Refusal>) -> Vec<u8> {
    let code = match refusal {
        None => 0,
        Some(Refusal::Malformed(_)) => 1,
        Some(Refusal::Forbidden(_)) => 2,
        Some(Refusal::Unreachable(_)) => 4,
    };
    vec![SOCKS, code, 0, 1, 0, 0, 0, 0, 0, 0]
}

pub fn http_reply(refusal: Option<&Refusal>) -> Vec<u8> {
    let (status, why) = match refusal {
        None => return b"HTTP/1.1 200 Connection established\r\n\r\n".into(),
        Some(Refusal::Malformed(why)) => (400, why),
        Some(Refusal::Forbidden(why)) => (403, why),
        Some(Refusal::Unreachable(why)) => (502, why),
    };
    let body = format!("lockpane: {}\n", label(why, 1500));
    // After a refused tunnel, most programs show the status line and nothing else.
    let phrase = body.trim_end().replace(|c: char| !c.is_ascii_graphic(), " ");
    let headers =
        format!("Content-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\nConnection: close", body.len());
    format!("HTTP/1.1 {status} {phrase}\r\n{headers}\r\n\r\n{body}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [&[u8]; 5] = [
        b"CONNECT A.test:443 HTTP/1.1\r\nHost: b.test\r\n\r\n",
        b"POST http://a.test:443?x HTTP/1.1\r\nHost: b.test\r\nProxy-Connection: keep-alive\r\nContent-Length: 2\r\n\r\n",
        b"\x05\x01\x00\x03\x06a.test\x01\xbb",
        b"\x05\x01\x00\x01\xcb\x00\x71\x01\x01\xbb",
        b"\x05\x01\x00\x04\0\0\0\0\0\0\0\0\0\0\xff\xff\xcb\x00\x71\x01\x01\xbb",
    ];

    fn parse(bytes: &[u8]) -> Parsed<Request> {
        if bytes.first() == Some(&SOCKS) { socks(bytes) } else { http(bytes) }
    }

    #[test]
    fn a_request_is_read_once_it_is_whole_and_no_further() {
        for (sample, host) in SAMPLES.into_iter().zip(["a.test", "a.test", "a.test", "203.0.113.1", "203.0.113.1"]) {
            (0..sample.len()).for_each(|end| assert_eq!(parse(&sample[..end]), Ok(None), "{end} of {sample:?}"));
            let (request, taken) = parse(&[sample, b"more"].concat()).unwrap().unwrap();
            assert_eq!((request.to.to_string(), taken), (format!("{host}:443"), sample.len()));
        }
    }

    #[test]
    fn a_plain_request_goes_on_with_the_host_that_was_judged() {
        let plain = http(SAMPLES[1]).unwrap().unwrap().0.plain.unwrap();
        let expected = "POST /?x HTTP/1.1\r\nHost: a.test:443\r\nConnection: close\r\nContent-Length: 2\r\n\r\n";
        assert_eq!((String::from_utf8(plain.head("", "")).unwrap().as_str(), plain.length), (expected, Some(2)));
    }

    #[test]
    fn a_doubtful_request_is_refused() {
        let cases: [&[u8]; 8] = [
            b"\x05\x01\x00\x03\x0eb.test\0.a.test\x01\xbb",
            b"\x05\x03\x00\x01\0\0\0\0\0\x35",
            b"CONNECT b.test\0.a.test:443 HTTP/1.1\r\n\r\n",
            b"GET http://a.test@b.test/ HTTP/1.1\r\n\r\n",
            b"GET http://b.test#.a.test/ HTTP/1.1\r\n\r\n",
            b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n",
            b"POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
            b"POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 9\r\n\r\n",
        ];
        cases.into_iter().for_each(|bytes| assert!(parse(bytes).is_err(), "{}", bytes.escape_ascii()));
    }

    #[test]
    fn whatever_is_accepted_reads_the_same_when_it_is_shown() {
        let (mut dice, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut bytes = dice.choice(SAMPLES).unwrap().to_vec();
            for _ in 0..dice.usize(1..3) {
                let at = dice.usize(..bytes.len());
                bytes[at] = if dice.bool() { dice.u8(..) } else { *dice.choice(b":.[]@/%\0 0x").unwrap() };
            }
            if let Ok(Some((Request { to, .. }, _))) = parse(&bytes) {
                assert_eq!(Destination::parse(&to.to_string(), None), Ok(to));
                accepted += 1;
            }
        }
        assert!(accepted > 1000, "{accepted}");
    }

    #[test]
    fn a_reason_cannot_add_a_header() {
        let reply = String::from_utf8(http_reply(Some(&Refusal::Forbidden("no\r\nSet-Cookie: é".into())))).unwrap();
        let head = reply.split("\r\n\r\n").next().unwrap();
        assert!(head.is_ascii() && head.lines().count() == 4, "{reply}");
    }
}
