use super::*;

#[test]
fn a_destination_has_one_spelling() {
    let cases = [
        ("Example.TEST.:443", "example.test:443"),
        ("[0:0::1]:80", "[::1]:80"),
        ("[::ffff:127.0.0.1]:80", "127.0.0.1:80"),
        ("3f2a:080", "3f2a:80"),
    ];
    for (written, expected) in cases {
        assert_eq!(Destination::parse(written, None).unwrap().to_string(), expected);
    }
}

#[test]
fn what_could_be_read_in_two_ways_is_refused() {
    let long = format!("{}.test:1", "a".repeat(64));
    let hosts = ["a.test\0.b.test", "a.test%00.b.test", "a.test@b.test", "a.test/b", "a b", "a..test", "", "é.test"];
    let numbers = ["127.1", "0x7f000001", "2130706433", "0177.0.0.1", "127.0.0.1.", "[127.0.0.1]", "[fe80::1%lo]"];
    let whole = ["a.test", "a.test:", "a.test:0", "a.test:+1", "a.test:65536", "-o:1", "::1:80", &long];
    let with_port = hosts.iter().chain(&numbers).map(|host| format!("{host}:1"));
    for text in with_port.chain(whole.map(String::from)) {
        assert!(Destination::parse(&text, None).is_err(), "{text:?}");
    }
}

#[test]
fn a_pattern_covers_only_what_it_names() {
    let cases = [
        ("a.test", "a.test:22", true),
        ("a.test", "b.a.test:22", false),
        (" A.test:443 ", "a.test:443", true),
        ("a.test:443", "a.test:80", false),
        ("*.a.test", "c.b.a.test:1", true),
        ("*.a.test", "a.test:1", false),
        ("*.a.test", "ba.test:1", false),
        ("https://me:x@a.test/v1@b.test", "a.test:443", true),
        ("http://127.0.0.1:8765/v1", "127.0.0.1:8765", true),
        ("localhost", "127.0.0.1:1", false),
        ("::1", "[::1]:1", true),
    ];
    for (pattern, destination, expected) in cases {
        let parsed: HostPattern = pattern.parse().unwrap();
        assert_eq!(parsed.covers(&Destination::parse(destination, None).unwrap()), expected, "{pattern} {destination}");
        assert_eq!(parsed.to_string().parse(), Ok(parsed));
    }
    for pattern in ["", "*", "*.", "*:443", "*.10.0.0.1", "a.*.test", "a.test,b.test", "ftp://a.test"] {
        assert!(pattern.parse::<HostPattern>().is_err(), "{pattern}");
    }
}

#[test]
fn an_address_is_private_in_every_form() {
    let private = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.2 169.254.169.254 172.31.0.1 192.168.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1:: \
        2001:0:1::1 fd00:ec2::254 fe80::1 ff02::1";
    let public = "203.0.113.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.1 64:ff9b::203.0.113.1";
    for (addresses, expected) in [(private, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}
