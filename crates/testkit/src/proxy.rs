//! A TCP proxy on loopback that makes the network between a client and one server misbehave.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Request,
    Reply,
}

/// What can happen to one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// It arrives late, and so does everything behind it.
    Delay(Duration),
    /// Its sender's connection closes at once, and the message arrives late all the same.
    Straggle(Duration),
    /// It never arrives, and nor does anything behind it. The connection stays open.
    Drop,
    /// The connection closes in its place.
    Cut,
}

/// A mishap that waits for the next message that contains `text`.
#[derive(Clone, Debug)]
pub struct Trap {
    pub direction: Direction,
    pub text: String,
    pub mishap: Mishap,
}

#[derive(Default)]
struct State {
    target: u16,
    cut: bool,
    stalled: bool,
    /// How many connections have been accepted, and how many of the earliest have been silenced.
    accepted: usize,
    silenced: usize,
    ended: bool,
    delay: Duration,
    /// The text of a request whose reply is to be lost, and whether to stay cut afterwards.
    lose_reply_to: Option<(Vec<u8>, bool)>,
    swallow: bool,
    faults: usize,
    trap: Option<Trap>,
    sprung: Vec<Trap>,
    /// Ports in replies, and what to write in their place.
    aliases: Vec<(u16, u16)>,
    sockets: Vec<TcpStream>,
}

impl State {
    fn spring(&mut self, direction: Direction, packet: &[u8]) -> Option<Mishap> {
        let catches = |trap: &mut Trap| {
            trap.direction == direction
                && (trap.text.is_empty() || find(packet, trap.text.as_bytes()).is_some())
        };
        let trap = self.trap.take_if(catches)?;
        self.sprung.push(trap.clone());
        Some(trap.mishap)
    }

    fn close_sockets(&mut self) {
        for socket in self.sockets.drain(..) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }
}

impl Proxy {
    /// Forwards to a port on loopback.
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let port = listener.local_addr().expect("an address").port();
        let state = Arc::new(Mutex::new(State {
            target,
            ..State::default()
        }));
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if lock(&shared).ended {
                    return;
                }
                connect(client, &shared).ok();
            }
        });
        Self { port, state }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `url` with this proxy in place of its target.
    pub fn reroute(&self, url: &str) -> String {
        let target = lock(&self.state).target;
        url.replace(
            &format!("127.0.0.1:{target}"),
            &format!("127.0.0.1:{}", self.port),
        )
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        let mut state = lock(&self.state);
        state.cut = true;
        state.close_sockets();
    }

    /// Keeps connections open and delivers nothing. What was held back arrives after `heal`.
    pub fn stall(&self) {
        lock(&self.state).stalled = true;
    }

    /// Ends a cut, a stall, a delay, a trap and any swallowing.
    pub fn heal(&self) {
        let mut state = lock(&self.state);
        (state.cut, state.stalled, state.swallow) = (false, false, false);
        state.delay = Duration::ZERO;
        state.trap = None;
    }

    /// Sets a trap, in place of any that is still waiting.
    pub fn set_trap(&self, trap: Trap) {
        lock(&self.state).trap = Some(trap);
    }

    /// The traps that have caught a message.
    pub fn sprung_traps(&self) -> Vec<Trap> {
        lock(&self.state).sprung.clone()
    }

    /// Rewrites the ports that a Sentinel or a Cluster announces to those of `proxies`, so that a
    /// client stays behind them.
    pub fn announce(&self, proxies: &[Self]) {
        let aliases = proxies
            .iter()
            .map(|proxy| (lock(&proxy.state).target, proxy.port))
            .collect();
        lock(&self.state).aliases = aliases;
    }

    /// Holds each reply back for this long.
    pub fn delay_replies(&self, delay: Duration) {
        lock(&self.state).delay = delay;
    }

    /// Closes every connection, and sends new ones to another port.
    pub fn retarget(&self, target: u16) {
        let mut state = lock(&self.state);
        state.target = target;
        state.close_sockets();
    }

    /// Sends new connections to another port, and leaves the open ones as they are.
    pub fn redirect(&self, target: u16) {
        lock(&self.state).target = target;
    }

    /// Makes every open connection deliver nothing for ever, as when a firewall forgets it. New
    /// connections work.
    pub fn silence_open_connections(&self) {
        let mut state = lock(&self.state);
        state.silenced = state.accepted;
    }

    /// Delivers the next request that contains `text`, and closes the connection in place of its
    /// reply.
    pub fn lose_reply_to(&self, text: &str) {
        lock(&self.state).lose_reply_to = Some((text.into(), false));
    }

    /// The same, and then stays cut.
    pub fn cut_at_reply_to(&self, text: &str) {
        lock(&self.state).lose_reply_to = Some((text.into(), true));
    }

    /// Drops the pub/sub messages that Redis pushes over RESP3, and nothing else.
    pub fn swallow_messages(&self) {
        lock(&self.state).swallow = true;
    }

    /// How many replies have been lost or swallowed, so that a test can tell that its fault struck.
    pub fn faults(&self) -> usize {
        lock(&self.state).faults
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        lock(&self.state).ended = true;
        // Wakes the listener, which then ends.
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("the proxy's state")
}

fn connect(client: TcpStream, shared: &Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut state = lock(shared);
    if state.cut {
        return Ok(());
    }
    let server = TcpStream::connect(("127.0.0.1", state.target))?;
    state.sockets.retain(|socket| socket.peer_addr().is_ok());
    for socket in [&client, &server] {
        socket.set_nodelay(true)?;
        state.sockets.push(socket.try_clone()?);
    }
    let number = state.accepted;
    state.accepted += 1;
    // Set by the request that is to lose its reply, to whether the proxy then stays cut.
    let doom = Arc::new(Mutex::new(None));
    let doomed = doom.clone();
    relay(
        number,
        client.try_clone()?,
        server.try_clone()?,
        shared.clone(),
        move |state, packet| {
            if let Some((_, stay_cut)) = state
                .lose_reply_to
                .take_if(|(text, _)| find(packet, text).is_some())
            {
                *doom.lock().expect("the doom") = Some(stay_cut);
            }
            state
                .spring(Direction::Request, packet)
                .unwrap_or(Mishap::Delay(Duration::ZERO))
        },
    );
    relay(
        number,
        server,
        client,
        shared.clone(),
        move |state, packet| {
            if let Some(stay_cut) = doomed.lock().expect("the doom").take() {
                if stay_cut {
                    state.cut = true;
                    state.close_sockets();
                }
                state.faults += 1;
                return Mishap::Cut;
            }
            while state.swallow
                && let Some(start) = find(packet, b">3\r\n$7\r\nmessage\r\n")
            {
                // Seven lines: the header, and a length and a text each for kind, channel and payload.
                let lines = packet[start..]
                    .split_inclusive(|&byte| byte == b'\n')
                    .take(7);
                packet.drain(start..start + lines.map(<[u8]>::len).sum::<usize>());
                state.faults += 1;
            }
            rewrite_ports(packet, &state.aliases);
            state
                .spring(Direction::Reply, packet)
                .unwrap_or(Mishap::Delay(state.delay))
        },
    );
    Ok(())
}

fn find(packet: &[u8], text: &[u8]) -> Option<usize> {
    packet.windows(text.len()).position(|window| window == text)
}

/// Every port here has five digits, so no length changes.
fn rewrite_ports(packet: &mut [u8], aliases: &[(u16, u16)]) {
    if aliases.is_empty() || find(packet, b"127.0.0.1").is_none() {
        return;
    }
    for (port, alias) in aliases {
        for before in ["\n", ":"] {
            while let Some(start) = find(packet, format!("{before}{port}\r\n").as_bytes()) {
                packet[start + 1..start + 6].copy_from_slice(alias.to_string().as_bytes());
            }
        }
    }
}

fn relay(
    number: usize,
    mut from: TcpStream,
    mut to: TcpStream,
    state: Arc<Mutex<State>>,
    judge: impl Fn(&mut State, &mut Vec<u8>) -> Mishap + Send + 'static,
) {
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let size = from.read(&mut buffer).unwrap_or(0);
            while Some(lock(&state)).is_some_and(|state| state.stalled && !state.cut) {
                thread::sleep(Duration::from_millis(5));
            }
            if number < lock(&state).silenced {
                // Not even the end of the connection gets through.
                std::io::copy(&mut from, &mut std::io::sink()).ok();
                return;
            }
            if size == 0 {
                break;
            }
            let mut packet = buffer[..size].to_vec();
            let mishap = judge(&mut lock(&state), &mut packet);
            match mishap {
                Mishap::Delay(delay) => thread::sleep(delay),
                Mishap::Straggle(delay) => {
                    from.shutdown(Shutdown::Both).ok();
                    thread::sleep(delay);
                }
                Mishap::Drop => {
                    std::io::copy(&mut from, &mut std::io::sink()).ok();
                    break;
                }
                Mishap::Cut => break,
            }
            // If the other side has gone, a message of its own may still be on its way. The relay
            // in that direction closes both sockets once it has delivered it.
            if to.write_all(&packet).is_err() {
                return;
            }
        }
        from.shutdown(Shutdown::Both).ok();
        to.shutdown(Shutdown::Both).ok();
    });
}
