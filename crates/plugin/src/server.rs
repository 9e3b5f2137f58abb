//! The plugin process: the handshake, serving and shutdown.

use std::error::Error;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{env, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use futures::{Stream, StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::{Connected, Server};
use tonic::{Request, Response, Status};

use crate::proto::controller::Empty;
use crate::proto::controller::grpc_controller_server::{GrpcController, GrpcControllerServer};
use crate::proto::provider_server::ProviderServer;
use crate::service::Service;
use crate::{Provider, install_cryptography, logging, tls};

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// The most that Terraform itself sends or accepts.
const MAX_MESSAGE: usize = 256 << 20;
/// Handshakes run concurrently, so that another client that stalls its handshake cannot block Terraform.
const MAX_HANDSHAKES: usize = 256;

/// Serves `provider` to the Terraform that started this process, until it says to shut down.
/// `greeting` is the error for anyone else who starts it.
pub async fn serve(provider: impl Provider, greeting: &str) -> Result<(), Box<dyn Error>> {
    if env::var("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Ok(MAGIC_COOKIE) {
        return Err(greeting.into());
    }
    if env::var("PLUGIN_PROTOCOL_VERSIONS")
        .is_ok_and(|offered| !offered.split(',').any(|version| version == "6"))
    {
        return Err("this provider speaks plugin protocol 6; upgrade Terraform".into());
    }
    let client = env::var("PLUGIN_CLIENT_CERT")
        .map_err(|_| "this provider holds AWS credentials and only serves over mutual TLS; unset TF_DISABLE_PLUGIN_TLS")?;
    logging::start();
    install_cryptography();
    // Ctrl-C reaches the whole process group. Terraform follows it with StopProvider.
    tokio::spawn(async { while tokio::signal::ctrl_c().await.is_ok() {} });

    let (acceptor, certificate) = tls::acceptor(&client)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    println!("1|6|tcp|{}|grpc|{}", listener.local_addr()?, STANDARD_NO_PAD.encode(certificate));

    let shutdown = CancellationToken::new();
    let service = Arc::new(Service::new(Box::new(provider)));
    let server = Server::builder()
        .add_service(ProviderServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE))
        .add_service(GrpcControllerServer::new(Controller { service, shutdown: shutdown.clone() }))
        .serve_with_incoming_shutdown(connections(listener, acceptor), shutdown.cancelled());
    tokio::select! {
        result = server => Ok(result?),
        () = orphaned() => Ok(()),
    }
}

fn connections(listener: TcpListener, acceptor: TlsAcceptor) -> impl Stream<Item = io::Result<Connection>> {
    stream::poll_fn(move |context| listener.poll_accept(context).map(Some))
        .map(move |accepted| {
            let acceptor = acceptor.clone();
            async move {
                let (socket, _) = accepted?;
                socket.set_nodelay(true)?;
                acceptor.accept(socket).await.map(Connection)
            }
        })
        .buffer_unordered(MAX_HANDSHAKES)
        .filter_map(|handshake| async {
            handshake.inspect_err(|error| tracing::warn!("refused a connection: {error}")).ok().map(Ok)
        })
}

/// Returns when Terraform has exited without a shutdown call, so that no process with credentials is left running.
async fn orphaned() {
    #[cfg(unix)]
    {
        let parent = std::os::unix::process::parent_id();
        while std::os::unix::process::parent_id() == parent {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        }
    }
    #[cfg(not(unix))]
    std::future::pending::<()>().await;
}

struct Controller {
    service: Arc<Service>,
    shutdown: CancellationToken,
}

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        self.service.shut_down().await;
        self.shutdown.cancel();
        Ok(Response::new(Empty {}))
    }
}

/// A TLS stream that tonic can serve; its own TLS support takes no custom verifier.
struct Connection(TlsStream<TcpStream>);

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
