//! Joins standard input and output to a host through the pane's proxy, as ssh wants of a `ProxyCommand`.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr};

use tokio::net::TcpStream;

use super::dial::open_tunnel;
use lockpane_base::hosts::Destination;

pub fn tunnel(proxy: SocketAddr, host: &str, port: u16) -> anyhow::Result<()> {
    let to = Destination { host: host.parse().map_err(anyhow::Error::msg)?, port };
    let mut stream = tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let mut stream = TcpStream::connect(proxy).await?;
        open_tunnel(&mut stream, &to, "").await?;
        stream.into_std()
    })?;
    stream.set_nonblocking(false).and(stream.set_nodelay(true))?;
    let mut sending = stream.try_clone()?;
    std::thread::spawn(move || io::copy(&mut io::stdin(), &mut sending).and(sending.shutdown(Shutdown::Write)));
    // Standard output holds back all but whole lines, so each piece is flushed.
    let (mut output, mut piece) = (io::stdout(), vec![0; 64 << 10]);
    while let length @ 1.. = stream.read(&mut piece)? {
        output.write_all(&piece[..length]).and_then(|()| output.flush())?;
    }
    Ok(())
}
