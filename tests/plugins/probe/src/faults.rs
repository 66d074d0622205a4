//! The ways in which a plugin can go wrong.

use std::hint::black_box;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use lockpane_sdk::{Error, Result, info, store, timer};

pub fn commit(fault: &str, argument: &str) -> Result<String> {
    info!("committing {fault}");
    let failed = |error: std::io::Error| Error::Failed(error.to_string());
    match fault {
        "open-file" => std::fs::read_to_string(argument).map_err(failed),
        "open-socket" => {
            let address = SocketAddr::from(([127, 0, 0, 1], argument.parse().expect("a port")));
            TcpStream::connect(address).map(|_| "connected".into()).map_err(failed)
        }
        "environment" => Ok(format!("{:?} {:?}", std::env::vars().collect::<Vec<_>>(), std::env::args().count())),
        "print" => {
            println!("out {argument}");
            eprintln!("err {argument}");
            Ok("printed".into())
        }
        "loop" => loop {
            black_box(());
        },
        "sleep" => {
            std::thread::sleep(Duration::from_secs(3600));
            Ok("woke".into())
        }
        "allocate" => loop {
            std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20)));
        },
        "recurse" => Ok(recurse(0).to_string()),
        "oversize" => store::set_bytes("big", &vec![0; 8 << 20]).map(|()| "stored".into()),
        "panic" => panic!("{argument}"),
        "exit" => std::process::exit(1),
        "flood-log" => {
            (0..20_000).for_each(|line| info!("line {line}"));
            Ok("flooded".into())
        }
        "flood-timers" => loop {
            timer::after(Duration::from_secs(3600))?;
        },
        "flood-store" => {
            (0..).try_for_each(|key| store::set_bytes(&key.to_string(), &vec![0; 900_000])).map(|()| "".into())
        }
        _ => Err(Error::Invalid(format!("no such step: {fault}"))),
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}
