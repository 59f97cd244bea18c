//! An in-memory link with the bandwidth and delay of a real network, for measurements.

use std::time::Duration;

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split},
    sync::mpsc,
    time::{Instant, sleep_until},
};

const PACKET: usize = 64 << 10;
/// Packets on their way in one direction: more than any modelled link holds.
const IN_FLIGHT: usize = 256;

/// A network's speed.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Megabits a second from the client.
    pub upload_mbit: f64,
    /// Megabits a second to the client.
    pub download_mbit: f64,
    /// The time there and back.
    pub round_trip: Duration,
}

impl Shape {
    /// The client's and the server's end of a new link.
    pub fn link(&self) -> (DuplexStream, DuplexStream) {
        let ((client, near), (server, far)) = (duplex(PACKET), duplex(PACKET));
        let ((from_client, to_client), (from_server, to_server)) = (split(near), split(far));
        let delay = self.round_trip / 2;
        tokio::spawn(carry(from_client, to_server, self.upload_mbit, delay));
        tokio::spawn(carry(from_server, to_client, self.download_mbit, delay));
        (client, server)
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mbit: f64,
    delay: Duration,
) {
    let (wire, mut packets) = mpsc::channel(IN_FLIGHT);
    let depart = async move {
        let mut wire_free = Instant::now();
        loop {
            let mut packet = Vec::with_capacity(PACKET);
            let Ok(length @ 1..) = from.read_buf(&mut packet).await else { break };
            let on_wire = Duration::from_secs_f64(length as f64 * 8.0 / (mbit * 1e6));
            wire_free = wire_free.max(Instant::now()) + on_wire;
            if wire.send((wire_free + delay, packet)).await.is_err() {
                break;
            }
        }
    };
    let arrive = async move {
        while let Some((arrival, packet)) = packets.recv().await {
            sleep_until(arrival).await;
            to.write_all(&packet).await?;
        }
        to.shutdown().await
    };
    _ = tokio::join!(depart, arrive);
}
