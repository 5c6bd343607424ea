//! SMTP servers for tests: a scripted one, and the certificate for Mailpit's TLS.

use std::{
    fs, io,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::Child,
};

use super::{Port, start_mailpit};

/// Takes the commands of the current transaction, of which the last awaits its reply. The end of
/// the content is the command `.`. Returns the reply, an empty string to never reply, or `None`
/// for the default positive reply.
type Script = Arc<dyn Fn(&[String]) -> Option<&'static str> + Send + Sync>;

/// Offers AUTH but neither STARTTLS nor SMTPUTF8.
pub struct ScriptedSmtpServer {
    pub address: SocketAddr,
    commands: Arc<Mutex<Vec<String>>>,
    _port: Port,
}

impl ScriptedSmtpServer {
    pub async fn start(
        script: impl Fn(&[String]) -> Option<&'static str> + Send + Sync + 'static,
    ) -> Self {
        let (port, commands) = (Port::free(), Arc::<Mutex<Vec<String>>>::default());
        let listener = TcpListener::bind(port.address).await.unwrap();
        let (script, log): (Script, _) = (Arc::new(script), commands.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve_connection(stream, script.clone(), log.clone()));
            }
        });
        Self { address: port.address, commands, _port: port }
    }

    /// Counts the received commands that contain `text`.
    pub fn count_commands(&self, text: &str) -> usize {
        self.commands.lock().unwrap().iter().filter(|command| command.contains(text)).count()
    }
}

async fn serve_connection(
    stream: TcpStream,
    script: Script,
    log: Arc<Mutex<Vec<String>>>,
) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    let (mut transaction, mut is_in_content) = (Vec::new(), false);
    writer.write_all(b"220 ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        if is_in_content && line != "." {
            continue;
        }
        if line.starts_with("MAIL") {
            transaction.clear();
        }
        let default_reply = match line.split(' ').next() {
            Some("EHLO") => "250-localhost\r\n250 AUTH PLAIN",
            Some("AUTH") => "235 authenticated",
            Some("DATA") => "354 send the content",
            _ => "250 OK",
        };
        log.lock().unwrap().push(line.clone());
        transaction.push(line);
        let reply = script(&transaction).unwrap_or(default_reply);
        is_in_content = reply.starts_with("354");
        if !reply.is_empty() {
            writer.write_all(format!("{reply}\r\n").as_bytes()).await?;
        }
    }
    Ok(())
}

/// A self-signed certificate for 127.0.0.1.
pub struct SmtpCertificate {
    pub certificate_file: PathBuf,
    key_file: PathBuf,
    _directory: TempDir,
}

impl SmtpCertificate {
    pub fn generate() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let [certificate_file, key_file] =
            ["tls.crt", "tls.key"].map(|name| directory.path().join(name));
        fs::write(&certificate_file, issued.cert.pem()).unwrap();
        fs::write(&key_file, issued.signing_key.serialize_pem()).unwrap();
        Self { certificate_file, key_file, _directory: directory }
    }

    /// Starts a Mailpit that offers STARTTLS with this certificate and accepts any credentials.
    pub async fn start_mailpit(&self, smtp: &Port, api: &Port, options: &[&str]) -> Child {
        let [certificate, key] =
            [&self.certificate_file, &self.key_file].map(|path| path.to_str().unwrap());
        let tls = ["--smtp-tls-cert", certificate, "--smtp-tls-key", key, "--smtp-auth-accept-any"];
        start_mailpit(smtp, api, &[&tls[..], options].concat()).await
    }
}
