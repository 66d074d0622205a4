//! A proxy on loopback that speaks HTTP and SOCKS5, and takes every request to one server, whatever host it names.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Proxy {
    /// `HOST:PORT`.
    pub address: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// `port` is that of the server, on loopback.
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let asked = proxy.asked.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let asked = asked.clone();
                std::thread::spawn(move || serve(client, port, &asked));
            }
        });
        proxy
    }

    /// What each connection since the last call asked for: `SOCKS5 HOST:PORT`, or the head of an HTTP request.
    pub fn take_asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock())
    }
}

fn serve(mut client: TcpStream, port: u16, asked: &Mutex<Vec<String>>) -> io::Result<()> {
    let (mut from_client, mut server) = (BufReader::new(client.try_clone()?), TcpStream::connect(("127.0.0.1", port))?);
    if from_client.fill_buf()?.first() == Some(&5) {
        let mut take = |count: u8| {
            let mut bytes = vec![0; count.into()];
            from_client.read_exact(&mut bytes).map(|()| bytes)
        };
        let methods = take(2)?[1];
        take(methods)?;
        client.write_all(&[5, 0])?;
        let name_length = take(5)?[4];
        let (name, port) = (take(name_length)?, take(2)?);
        asked.lock().push(format!("SOCKS5 {}:{}", name.escape_ascii(), u16::from_be_bytes([port[0], port[1]])));
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    } else {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && from_client.read_line(&mut head)? > 0 {}
        asked.lock().push(head.clone());
        match head.split_once(" http://") {
            Some((method, url)) => write!(server, "{method} {}", &url[url.find('/').unwrap()..])?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?,
        }
    }
    let mut to_server = server.try_clone()?;
    std::thread::spawn(move || io::copy(&mut from_client, &mut to_server).and(to_server.shutdown(Shutdown::Write)));
    io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Both))
}
