//! Whatever a confined program sends its proxy is refused, or names one host that reads the same to the person who is
//! asked about it and to the server that gets the request.

#![no_main]

// The parser is built by itself, since the rest of its crate needs most of the host.
#[allow(dead_code)]
#[path = "../../host/sandbox/src/proxy/request.rs"]
mod request;

use lockpane_base::hosts::Destination;
use request::{Refusal, Request, SOCKS};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(Some((_, taken))) = request::socks_greeting(data) {
        assert!(taken <= data.len());
    }
    let parse = if data.first() == Some(&SOCKS) { request::socks } else { request::http };
    match parse(data) {
        Ok(Some((found, taken))) => {
            assert_eq!(parse(&data[..taken - 1]), Ok(None));
            check(&found);
            assert_eq!(parse(&data[..taken]), Ok(Some((found, taken))));
        }
        Ok(None) => {}
        Err(why) => {
            let reply = String::from_utf8(request::http_reply(Some(&Refusal::Malformed(why)))).unwrap();
            let head = reply.split("\r\n\r\n").next().unwrap();
            assert!(head.is_ascii() && head.lines().count() == 4, "{reply}");
        }
    }
});

fn check(Request { to, plain }: &Request) {
    let shown = to.to_string();
    assert!(shown.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c)), "{shown:?}");
    assert_eq!(Destination::parse(&shown, None).as_ref(), Ok(to));
    let Some(plain) = plain else { return };
    let (head, mut headers) = (plain.head("", ""), [httparse::EMPTY_HEADER; 256]);
    let mut passed_on = httparse::Request::new(&mut headers);
    assert_eq!(passed_on.parse(&head), Ok(httparse::Status::Complete(head.len())));
    let hosts = passed_on.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host"));
    let hosts: Vec<_> =
        hosts.map(|header| Destination::parse(&String::from_utf8_lossy(header.value), Some(80))).collect();
    assert_eq!(hosts, [Ok(to.clone())]);
}
