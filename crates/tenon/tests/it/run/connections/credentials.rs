//! Credentials that run out.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::*;

#[tokio::test]
async fn an_exec_plugin_is_asked_again_when_its_certificate_is_refused() -> Result<()> {
    let mut cluster = Cluster::bare(Options::api_server_only(), &[]).await?;
    cluster.install().await?;
    let (folder, version) = (cluster.lab.directory().to_owned(), "client.authentication.k8s.io/v1");
    let answer = folder.join("credential.json");
    let issue = |certificate: String, key: String| {
        let status = json!({"clientCertificateData": certificate, "clientKeyData": key});
        fs::write(&answer, json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string())
    };
    // The API server answers an expired certificate and one of another authority alike, with 401.
    let refused = rcgen::generate_simple_self_signed([])?;
    issue(refused.cert.pem(), refused.signing_key.serialize_pem())?;
    let exec = json!({"apiVersion": version, "command": "/bin/cat", "args": [answer], "interactiveMode": "Never"});
    let path = kubeconfig(&cluster.lab, "exec", |config| config["users"][0]["user"] = json!({"exec": exec}))?;
    cluster.restart_with(&path)?;
    let controller = &cluster.controller;
    controller.wait_until("a refusal", async || Ok(log(controller)?.contains("Unauthorized"))).await?;

    issue(fs::read_to_string(folder.join("admin.crt"))?, fs::read_to_string(folder.join("admin.key"))?)?;
    cluster.wait_for_metric(SYNCED, |synced| synced == 1.0).await
}

/// An identity provider that gives this token to whoever has the refresh token `refresh-me`. Returns its URL.
fn start_issuer(lab: &Lab, token: Value) -> Result<String> {
    let certificate = CertificateDer::from_pem_file(lab.directory().join("server.crt"))?;
    let key = PrivateKeyDer::from_pem_file(lab.directory().join("server.key"))?;
    #[allow(deprecated, reason = "rustls deprecates ring, which is the only provider in this build")]
    let tls = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key)?);
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("https://{}", listener.local_addr()?);
    let discovery = json!({"token_endpoint": format!("{url}/token")});
    let answer = move |stream| {
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone())?, stream));
        let head: Vec<_> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap_or("0");
        let mut form = String::new();
        (&mut stream).take(length.parse()?).read_to_string(&mut form)?;
        let body = if form.contains("refresh-me") { json!({"id_token": token}) } else { discovery.clone() }.to_string();
        let stream = stream.get_mut();
        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        anyhow::Ok(stream.flush()?)
    };
    std::thread::spawn(move || listener.incoming().flatten().try_for_each(answer));
    Ok(url)
}

#[tokio::test]
async fn an_expired_oidc_token_is_refreshed() -> Result<()> {
    let lab = Lab::start(Options::api_server_only()).await?;
    // A ServiceAccount's token is a JWT that this API server accepts.
    let account = lab.kubeconfig_of("default", "user", &crate::chart::rights(&["uninstall"], "default")?)?;
    let token = serde_json::from_slice::<Value>(&fs::read(account)?)?["users"][0]["user"]["token"].take();
    let settings = json!({
        "idp-issuer-url": start_issuer(&lab, token)?,
        "id-token": format!("e30.{}.e30", URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)),
        "refresh-token": "refresh-me",
        "client-id": "tenon",
        "client-secret": "dummy",
    });
    let user = json!({"auth-provider": {"name": "oidc", "config": settings}});
    let mut command = tenon();
    command.arg("release").env("SSL_CERT_FILE", lab.directory().join("ca.crt"));
    command.env("KUBECONFIG", kubeconfig(&lab, "oidc", |config| config["users"][0]["user"] = user)?);
    succeeds(command).await
}
