//! A TCP proxy between a store and PostgreSQL, which counts round trips and injects network faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use url::Url;

#[derive(Default)]
pub struct TcpProxy {
    /// The number of times that a client sent data after receiving data.
    pub round_trip_count: AtomicU32,
    /// Odd during a partition, and even otherwise. A connection forwards data only in the epoch in which it was opened.
    partition_epoch: AtomicU32,
    /// Each open connection has a receiver, and closes when it is notified.
    close_signal: watch::Sender<()>,
    closes_at_next_response: AtomicBool,
}

impl TcpProxy {
    /// Starts a proxy to the database at `address`. Returns the proxy, and the URL that connects through it.
    pub async fn spawn(address: &str) -> (Arc<Self>, String) {
        let mut url = Url::parse(address).unwrap();
        let upstream_addresses = url.socket_addrs(|| Some(5432)).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let proxy = Arc::new(Self::default());
        let listener_proxy = proxy.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(
                    listener_proxy
                        .clone()
                        .forward_traffic(client, TcpStream::connect(&*upstream_addresses).await.unwrap()),
                );
            }
        });
        (proxy, url.into())
    }

    /// Drops all traffic without closing connections, as when a host becomes unreachable.
    pub fn start_partition(&self) {
        self.partition_epoch.fetch_or(1, SeqCst);
    }

    /// Resumes forwarding, for new connections only.
    pub fn heal_partition(&self) {
        self.partition_epoch.fetch_add(1, SeqCst);
    }

    /// Closes every open connection, as a proxy does with idle ones.
    pub fn close_connections(&self) {
        self.close_signal.send(()).expect("a connection is open");
    }

    /// Closes the next connection on which the server responds, and discards that response.
    pub fn close_at_next_response(&self) {
        self.closes_at_next_response.store(true, SeqCst);
    }

    async fn forward_traffic(self: Arc<Self>, mut client: TcpStream, mut server: TcpStream) -> std::io::Result<()> {
        let (initial_epoch, mut has_server_responded) = (self.partition_epoch.load(SeqCst), true);
        let (mut client_buffer, mut server_buffer) = ([0; 8192], [0; 8192]);
        let mut close_signal = self.close_signal.subscribe();
        loop {
            let (bytes, destination, from_server) = tokio::select! {
                biased;
                _ = close_signal.changed() => return Ok(()),
                read = client.read(&mut client_buffer) => (&client_buffer[..read?], &mut server, false),
                read = server.read(&mut server_buffer) => (&server_buffer[..read?], &mut client, true),
            };
            if bytes.is_empty() || from_server && self.closes_at_next_response.swap(false, SeqCst) {
                return Ok(());
            }
            if std::mem::replace(&mut has_server_responded, from_server) && !from_server {
                self.round_trip_count.fetch_add(1, SeqCst);
            }
            if initial_epoch % 2 == 0 && self.partition_epoch.load(SeqCst) == initial_epoch {
                destination.write_all(bytes).await?;
            }
        }
    }
}
