//! An HTTPS server on loopback, whose replies a test writes itself so that they can be wrong.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use rcgen::{CertifiedKey, KeyPair};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer},
};

pub static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["localhost", "127.0.0.2"].map(String::from)).unwrap());

/// Stands in every URL for what must not leak.
pub const SECRET: &str = "open-sesame";

#[derive(Clone, Default)]
pub struct Request {
    /// Counts the server's requests, from 0.
    pub number: usize,
    pub headers: HashMap<String, String>,
}

impl Request {
    /// The first byte asked for, and the last if it is given.
    pub fn range(&self) -> Option<(usize, Option<usize>)> {
        let (first, last) = self.headers.get("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().unwrap(), last.parse().ok()))
    }
}

pub fn reply(status: u16, headers: &[String], body: &[u8]) -> Vec<u8> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    [format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n").as_bytes(), body].concat()
}

pub fn whole(bytes: &[u8]) -> Vec<u8> {
    reply(200, &[format!("content-length: {}", bytes.len())], bytes)
}

pub fn redirect(to: &str) -> Vec<u8> {
    reply(302, &[format!("location: {to}"), "content-length: 0".into()], b"")
}

/// Serves ranges under `validator`, which is a header, and heeds no condition.
pub fn ranged(request: &Request, bytes: &[u8], validator: &str) -> Vec<u8> {
    let Some((first, last)) = request.range() else { return whole(bytes) };
    if first >= bytes.len() {
        return reply(416, &[format!("content-range: bytes */{}", bytes.len())], b"");
    }
    let last = last.unwrap_or(usize::MAX).min(bytes.len() - 1);
    let range = format!("content-range: bytes {first}-{last}/{}", bytes.len());
    reply(206, &[range, format!("content-length: {}", last + 1 - first), validator.into()], &bytes[first..=last])
}

#[derive(Default)]
struct Seen {
    connections: usize,
    requests: Vec<Request>,
}

pub struct Server {
    pub port: u16,
    seen: Arc<Mutex<Seen>>,
}

impl Server {
    pub async fn new(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1", answer).await
    }

    pub async fn at(address: &str, answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((address, 0)).await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let (seen, answer) = (server.seen.clone(), Arc::new(answer));
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                seen.lock().unwrap().connections += 1;
                let (seen, answer) = (seen.clone(), answer.clone());
                tokio::spawn(async move { converse(socket, &seen, &*answer).await });
            }
        });
        server
    }

    /// By name, which the API lets through and a deployed function would still never connect to.
    pub fn url(&self) -> String {
        format!("https://localhost:{}/{SECRET}?signature={SECRET}", self.port)
    }

    pub fn connections(&self) -> usize {
        self.seen.lock().unwrap().connections
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().requests.clone()
    }
}

async fn converse(socket: TcpStream, seen: &Mutex<Seen>, answer: &impl Fn(&Request) -> Vec<u8>) -> std::io::Result<()> {
    let key = PrivateKeyDer::try_from(IDENTITY.signing_key.serialize_der()).unwrap();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![IDENTITY.cert.der().clone()], key).unwrap();
    let mut stream = BufReader::new(TlsAcceptor::from(Arc::new(config)).accept(socket).await?);

    let (mut request, mut lines) = (Request::default(), (&mut stream).lines());
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        request.headers.extend(line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())));
    }
    {
        let requests = &mut seen.lock().unwrap().requests;
        request.number = requests.len();
        requests.push(request.clone());
    }
    stream.write_all(&answer(&request)).await?;
    stream.shutdown().await
}
