//! A TCP relay in front of the API server, whose connections can go silent.
//!
//! Clients see the same when the server's machine dies behind a load balancer: no data, no reset and no end.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};

use crate::credentials;

/// Connections are numbered as they are accepted.
#[derive(Clone, Copy, Default)]
struct Connections {
    accepted: u64,
    silent_below: u64,
}

/// Closes its connections when dropped.
pub struct Relay {
    kubeconfig: PathBuf,
    connections: watch::Sender<Connections>,
    _stop: oneshot::Sender<()>,
}

impl Relay {
    /// It gets a thread of its own, so a caller that blocks does not stall it.
    pub(crate) fn start(directory: &Path, server_port: u16) -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on 127.0.0.1")?;
        listener.set_nonblocking(true)?;
        let kubeconfig = directory.join("relayed-kubeconfig");
        credentials::write_kubeconfig(directory, &kubeconfig, listener.local_addr()?.port())?;

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let connections = watch::Sender::new(Connections::default());
        runtime.spawn(accept(listener, server_port, connections.clone()));
        std::thread::Builder::new().name("relay".into()).spawn(move || runtime.block_on(stopped))?;
        Ok(Self { kubeconfig, connections, _stop: stop })
    }

    /// A kubeconfig file that has every permission and points to the relay.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    /// The connections that are open now pass nothing more in either direction, and stay open. New ones work.
    pub fn silence(&self) {
        self.connections.send_modify(|connections| connections.silent_below = connections.accepted);
    }

    /// Silent connections deliver what they held back, and work again.
    pub fn resume(&self) {
        self.connections.send_modify(|connections| connections.silent_below = 0);
    }
}

async fn accept(listener: TcpListener, server_port: u16, connections: watch::Sender<Connections>) {
    loop {
        let Ok((client, _)) = listener.accept().await else { continue };
        let number = connections.borrow().accepted;
        connections.send_modify(|connections| connections.accepted += 1);
        tokio::spawn(forward(client, server_port, number, connections.subscribe()));
    }
}

async fn forward(
    mut client: TcpStream,
    server_port: u16,
    number: u64,
    mut connections: watch::Receiver<Connections>,
) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut copy = std::pin::pin!(copy_bidirectional(&mut client, &mut server));
    loop {
        let is_silent = number < connections.borrow_and_update().silent_below;
        tokio::select! {
            biased;
            changed = connections.changed() => changed?,
            _ = &mut copy, if !is_silent => return Ok(()),
        }
    }
}
