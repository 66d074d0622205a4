//! Which proxy a request goes through, by curl's rules. No I/O.
//!
//! It departs from curl in two things. This machine's own addresses are never proxied, since a proxy would take them
//! for its own, and a login may be sent to them in the clear. And `*.DOMAIN`, which people write for other tools, is
//! read as `DOMAIN`.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use ureq::http::Uri;

pub struct Route {
    pub proxy: Proxy,
    variable: &'static str,
}

/// Leaves out the proxy's password.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the proxy {}:{} that {} names", self.proxy.host(), self.proxy.port(), self.variable)
    }
}

/// Returns the proxy for the URL, or `None` if it is reached directly.
pub fn choose(uri: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Route>, String> {
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|&name| Some((name, variable(name).filter(|value| !value.trim().is_empty())?)))
    };
    let host = uri.host().unwrap_or_default();
    if is_loopback(host) || first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_listed(host, &list)) {
        return Ok(None);
    }
    // `HTTP_PROXY` is not read, because a web server sets it from a request's `Proxy` header.
    let own: &[_] = if uri.scheme_str() == Some("https") { &["https_proxy", "HTTPS_PROXY"] } else { &["http_proxy"] };
    let Some((variable, value)) = first_set(own).or_else(|| first_set(&["all_proxy", "ALL_PROXY"])) else {
        return Ok(None);
    };
    let form = "[http|https|socks4|socks4a|socks5|socks5h://][USER:PASSWORD@]HOST[:PORT]";
    let proxy = parse(value.trim()).ok_or_else(|| format!("{variable} names no proxy; write it as {form}"))?;
    Ok(Some(Route { proxy, variable }))
}

/// `host` is as a URL has it, with brackets around an IPv6 address.
pub fn is_loopback(host: &str) -> bool {
    let is_named_so = || host.strip_suffix('.').unwrap_or(host).eq_ignore_ascii_case("localhost");
    address_in(host).map_or_else(is_named_so, |address| address.to_canonical().is_loopback())
}

fn parse(value: &str) -> Option<Proxy> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
    let scheme = if scheme.eq_ignore_ascii_case("socks") { "socks4".into() } else { scheme.to_ascii_lowercase() };
    let authority = rest.split('/').next()?;
    let place = authority.rsplit('@').next()?;
    let port = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
        Some((_, port)) => port.parse::<u16>().ok().map(|_| "")?,
        None if scheme == "https" => ":443",
        None => ":1080",
    };
    Proxy::new(&format!("{scheme}://{authority}{port}")).ok().filter(|proxy| !proxy.host().is_empty())
}

/// A name in the list covers itself and all names beneath it. An address is covered by itself, or by a network.
fn is_listed(host: &str, list: &str) -> bool {
    let mut entries = list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty());
    let bare = |name: &str| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
    match address_in(host) {
        _ if list.trim() == "*" => true,
        Some(address) => entries.any(|entry| {
            address_in(entry) == Some(address) || entry.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
        }),
        None => entries.any(|entry| bare(host).ends_with(&bare(entry.strip_prefix("*.").unwrap_or(entry)))),
    }
}

fn address_in(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &str) -> String {
        let variable = |name: &str| variables.split(';').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        match choose(&url.parse().unwrap(), |name| variable(name).map(String::from)) {
            Ok(Some(Route { proxy, .. })) => format!("{} {}:{}", proxy.protocol(), proxy.host(), proxy.port()),
            Ok(None) => "direct".into(),
            Err(why) => why.split(';').next().unwrap().into(),
        }
    }

    #[test]
    fn the_schemes_own_variable_comes_before_the_general_one() {
        let cases = [
            ("https://a.test", "ALL_PROXY=socks5://s;HTTPS_PROXY=http://p:1", "HTTP p:1"),
            ("http://a.test", "ALL_PROXY=socks5://s;HTTPS_PROXY=http://p:1", "SOCKS5 s:1080"),
            ("https://a.test", "https_proxy=lower:1;HTTPS_PROXY=upper:1", "HTTP lower:1"),
            ("https://a.test", "https_proxy=;HTTPS_PROXY=https://upper/", "HTTPS upper:443"),
            ("https://a.test", "all_proxy=socks5h://me:pass@[::1]", "SOCKS5h [::1]:1080"),
            ("https://a.test", "all_proxy=socks://s:2", "SOCKS4 s:2"),
            ("https://a.test", "http_proxy=p:1", "direct"),
            ("http://a.test", "http_proxy=p", "HTTP p:1080"),
            ("http://a.test", "HTTP_PROXY=p:1", "direct"),
            ("https://a.test", "HTTPS_PROXY=ftp://me:pass@p;ALL_PROXY=p:1", "HTTPS_PROXY names no proxy"),
            ("https://a.test", "HTTPS_PROXY=p:99999", "HTTPS_PROXY names no proxy"),
            ("https://a.test", "ALL_PROXY=p:1;no_proxy=b.test;NO_PROXY=a.test", "HTTP p:1"),
        ];
        for (url, variables, expected) in cases {
            assert_eq!(chosen(url, variables), expected, "{url} with {variables}");
        }
    }

    #[test]
    fn a_listed_host_and_this_machine_are_reached_directly() {
        let cases = [
            ("corp.test", "corp.test", true),
            ("git.Corp.test.:8443", "other.test, CORP.test", true),
            ("corp.test", ".corp.test.", true),
            ("git.corp.test", "*.corp.test", true),
            ("notcorp.test", "corp.test", false),
            ("corp.test.other.test", "corp.test", false),
            ("a.test", "*", true),
            ("a.test", "., ,", false),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.7", true),
            ("192.0.2.7", "2.7,192.0.2.8/29", false),
            ("[2001:db8::1]", "2001:db8::/32", true),
            ("[2001:db8::1]", "2001:db8:0::1", true),
            ("localhost:5000", "", true),
            ("127.0.0.2", "corp.test", true),
            ("[::1]", "", true),
            ("localhost.test", "", false),
        ];
        for (host, list, is_direct) in cases {
            let route = chosen(&format!("https://{host}/"), &format!("ALL_PROXY=p:1;NO_PROXY={list}"));
            assert_eq!(route == "direct", is_direct, "{host} with {list}");
        }
    }
}
