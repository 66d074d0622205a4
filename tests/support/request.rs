//! The server's side of an HTTP request.

use std::io::{BufRead, BufReader, Read, read_to_string};
use std::net::TcpStream;

/// Its head and its body.
pub fn read_request(stream: &TcpStream) -> (String, String) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
    (head.join("\n"), read_to_string(reader.take(length)).unwrap())
}
