//! The server and the client of `sandbox.py`. A client in Python would be slower than either proxy.
//!
//! `proxy-load serve` prints its port. `proxy-load PROXY_PORT SERVER_PORT (tunnel|plain) BYTES THREADS SECONDS` fetches
//! that many bytes on each new connection, and prints how many connections it finished in a second.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Instant;

const PIECE_BYTES: usize = 256 << 10;
const SERVER_THREADS: usize = 8;

fn main() -> io::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [proxy, server, kind, bytes, threads, seconds] = &words[..] else { return serve() };
    let number = |word: &str| word.parse::<usize>().expect("a number");
    let began = Instant::now();
    let load = || {
        let (mut buffer, mut count) = (vec![0; PIECE_BYTES], 0);
        while began.elapsed().as_secs() < number(seconds) as u64 {
            fetch(number(proxy) as u16, &format!("127.0.0.1:{server}"), kind == "tunnel", number(bytes), &mut buffer)?;
            count += 1;
        }
        io::Result::Ok(count)
    };
    let count: u32 = thread::scope(|scope| {
        let running: Vec<_> = (0..number(threads)).map(|_| scope.spawn(load)).collect();
        running.into_iter().map(|thread| thread.join().expect("it does not panic")).sum::<io::Result<_>>()
    })?;
    println!("{}", f64::from(count) / began.elapsed().as_secs_f64());
    Ok(())
}

fn fetch(proxy: u16, server: &str, is_tunnel: bool, bytes: usize, buffer: &mut [u8]) -> io::Result<()> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, proxy))?;
    if is_tunnel {
        stream.write_all(format!("CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n\r\n").as_bytes())?;
        read_head(&mut stream, buffer)?;
    }
    let origin = if is_tunnel { String::new() } else { format!("http://{server}") };
    stream.write_all(format!("GET {origin}/{bytes} HTTP/1.1\r\nHost: {server}\r\n\r\n").as_bytes())?;
    let (head, mut received) = read_head(&mut stream, buffer)?;
    while let length @ 1.. = stream.read(buffer)? {
        received += length;
    }
    if received == bytes && head.contains(" 200 ") { Ok(()) } else { Err(io::Error::other(head)) }
}

/// Returns the head, and how many bytes came after it.
fn read_head(stream: &mut TcpStream, buffer: &mut [u8]) -> io::Result<(String, usize)> {
    let mut filled = 0;
    loop {
        if let Some(end) = buffer[..filled].windows(4).position(|window| window == b"\r\n\r\n") {
            return Ok((String::from_utf8_lossy(&buffer[..end]).into_owned(), filled - end - 4));
        }
        match stream.read(&mut buffer[filled..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => filled += length,
        }
    }
}

fn serve() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    println!("{}", listener.local_addr()?.port());
    let answer = |mut stream: TcpStream, buffer: &mut [u8]| {
        let (head, _) = read_head(&mut stream, buffer)?;
        let mut left: usize = head.split(['/', ' ']).nth(2).and_then(|it| it.parse().ok()).unwrap_or(0);
        let mut reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {left}\r\nConnection: close\r\n\r\n").into_bytes();
        let first = left.min(1024);
        reply.extend(&buffer[..first]);
        stream.write_all(&reply)?;
        left -= first;
        while left > 0 {
            left -= stream.write(&buffer[..left.min(PIECE_BYTES)])?;
        }
        io::Result::Ok(())
    };
    thread::scope(|scope| {
        for _ in 0..SERVER_THREADS {
            scope.spawn(|| {
                let mut buffer = vec![0; PIECE_BYTES];
                listener.incoming().flatten().for_each(|stream| drop(answer(stream, &mut buffer)));
            });
        }
    });
    Ok(())
}
