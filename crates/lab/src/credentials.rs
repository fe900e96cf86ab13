//! The lab's certificates, keys and kubeconfig.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::json;

/// Writes `ca.crt`, the `server` and `admin` key pairs, and the key that signs service account tokens.
pub(crate) fn write_certificates(directory: &Path) -> Result<()> {
    let write = |name: &str, pem: String| write_private(&directory.join(name), &pem);

    let mut authority = subject("tenon-lab", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    write("ca.crt", authority.pem())?;

    let mut server = subject("server", &["127.0.0.1", "localhost"])?;
    // kube-apiserver, and etcd's own gateway, present it to etcd as clients.
    server.extended_key_usages = vec![ServerAuth, ClientAuth];
    let mut admin = subject("admin", &[])?;
    admin.extended_key_usages = vec![ClientAuth];
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    for (name, params) in [("server", server), ("admin", admin)] {
        let key = KeyPair::generate()?;
        write(&format!("{name}.crt"), params.signed_by(&key, &authority)?.pem())?;
        write(&format!("{name}.key"), key.serialize_pem())?;
    }

    let tokens = KeyPair::generate()?;
    write("tokens.key", tokens.serialize_pem())?;
    write("tokens.pub", tokens.public_key_pem())
}

pub(crate) fn kubeconfig_path(directory: &Path) -> PathBuf {
    directory.join("kubeconfig")
}

/// Writes to `path` a kubeconfig with the certificates in `directory`.
pub(crate) fn write_kubeconfig(directory: &Path, path: &Path, port: u16) -> Result<()> {
    let file = |name: &str| directory.join(name).display().to_string();
    let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": file("ca.crt")});
    let user = json!({"client-certificate": file("admin.crt"), "client-key": file("admin.key")});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "tenon-lab",
        "clusters": [{"name": "tenon-lab", "cluster": cluster}],
        "users": [{"name": "tenon-lab", "user": user}],
        "contexts": [{"name": "tenon-lab", "context": {"cluster": "tenon-lab", "user": "tenon-lab"}}],
    });
    write_private(path, &format!("{kubeconfig:#}\n"))
}

/// A copy of the lab's kubeconfig that has only this token.
pub(crate) fn write_token_kubeconfig(admin: &Path, path: &Path, namespace: &str, token: &str) -> Result<()> {
    let mut kubeconfig: serde_json::Value = serde_json::from_slice(&std::fs::read(admin)?)?;
    kubeconfig["users"][0]["user"] = json!({"token": token});
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
    write_private(path, &format!("{kubeconfig:#}\n"))
}

pub(crate) async fn connect(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    // Retries would hide answers that tests look for, such as an eviction refused with 429.
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

fn subject(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

fn write_private(path: &Path, text: &str) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
