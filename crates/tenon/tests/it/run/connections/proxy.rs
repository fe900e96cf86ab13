//! Commands that reach the API server through a proxy.

use std::sync::{Arc, Mutex};

use base64::{Engine, engine::general_purpose::STANDARD};
use tokio::{io::copy_bidirectional, net::TcpListener};

use super::*;

/// Only the test's proxy knows this name.
const SERVER: &str = "api.tenon.invalid";

/// Who asked for which host, as `USER:PASSWORD@HOST`.
type Requests = Arc<Mutex<Vec<String>>>;

/// Speaks HTTP CONNECT and SOCKS5, and leads only to the lab, whatever is asked for.
async fn start_proxy(lab_port: u16) -> Result<(u16, Requests)> {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").await?, Requests::default());
    let (port, shared) = (listener.local_addr()?.port(), requests.clone());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let requests = shared.clone();
            tokio::spawn(async move {
                let request = match client.read_u8().await? {
                    5 => accept_socks(&mut client).await?,
                    _ => accept_connect(&mut client).await?,
                };
                requests.lock().unwrap().push(request);
                copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", lab_port)).await?).await?;
                anyhow::Ok(())
            });
        }
    });
    Ok((port, requests))
}

async fn accept_connect(client: &mut TcpStream) -> Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let host = head.split([' ', ':']).nth(1).context("no host")?;
    let login = head.split("Basic ").nth(1).and_then(|rest| rest.lines().next()).unwrap_or_default();
    Ok(format!("{}@{host}", String::from_utf8(STANDARD.decode(login)?)?))
}

/// With a password, and a host by name.
async fn accept_socks(client: &mut TcpStream) -> Result<String> {
    async fn field(client: &mut TcpStream, after: usize) -> Result<String> {
        client.read_exact(&mut vec![0; after]).await?;
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(String::from_utf8(bytes)?)
    }
    let _methods = field(client, 0).await?;
    client.write_all(&[5, 2]).await?;
    let (user, password) = (field(client, 1).await?, field(client, 0).await?);
    client.write_all(&[1, 0]).await?;
    let (host, _port) = (field(client, 4).await?, client.read_u16().await?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{user}:{password}@{host}"))
}

#[tokio::test]
async fn commands_follow_the_proxy_settings_as_kubectl_does() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    lab.apply_all(tenon_api::crds()).await?;
    let admin: Value = serde_json::from_slice(&fs::read(lab.kubeconfig())?)?;
    let server = admin["clusters"][0]["cluster"]["server"].as_str().context("no server")?;
    let (port, requests) = start_proxy(server.rsplit(':').next().context("no port")?.parse()?).await?;
    let [http, socks] = ["http", "socks5"].map(|scheme| format!("{scheme}://me:p%40ss@127.0.0.1:{port}"));
    let remote = kubeconfig(&lab, "remote", |config| {
        config["clusters"][0]["cluster"]["server"] = format!("https://{SERVER}").into();
        config["clusters"][0]["cluster"]["tls-server-name"] = "localhost".into();
    })?;
    let explicit = kubeconfig(&lab, "explicit", |config| {
        config["clusters"][0]["cluster"]["proxy-url"] = format!("127.0.0.1:{port}").into();
    })?;
    let by_name = format!("me:p@ss@{SERVER}");
    for (kubeconfig, proxy, no_proxy, expected) in [
        (&lab.kubeconfig(), &http, "127.0.0.0/8,.svc,", None),
        (&remote, &http, "10.0.0.0/8,.svc,", Some(&*by_name)),
        (&remote, &socks, "", Some(&*by_name)),
        (&explicit, &http, "*", Some("@127.0.0.1")),
    ] {
        for name in ["plan", "snapshot", "release"] {
            let mut command = tenon();
            command.arg(name).env("KUBECONFIG", kubeconfig).env("HTTPS_PROXY", proxy).env("NO_PROXY", no_proxy);
            succeeds(command).await?;
            let seen: BTreeSet<_> = requests.lock().unwrap().drain(..).collect();
            assert_eq!(Vec::from_iter(seen), Vec::from_iter(expected), "{name} with {kubeconfig:?} and {proxy}");
        }
    }

    let mut command = tenon();
    command.args(["run", "--provider=kwok", "--bind-address=127.0.0.1", "--metrics-port=0", "--health-probe-port=0"]);
    let controller = lab.spawn("tenon", command.env("KUBECONFIG", explicit))?;
    controller.wait_until("the lead", async || Ok(log(&controller)?.contains("became the leader"))).await?;
    assert!(!requests.lock().unwrap().is_empty());
    Ok(())
}
