//! What needs a host's name or a certificate. Each command runs under bubblewrap with its own `/etc/hosts`, where every
//! name is loopback, and its own trust store.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::plugins_probe::assert_has;
use crate::support::{BINARY, Proxy, Ran, TestServer};

const NAMES: [&str; 4] = ["git.corp.test", "notcorp.test", "docker.io", "registry-1.docker.io"];

/// Serves its folder over TLS. Under `/v2` it wants the login `me:secret`.
const HOST: &str = "
import http.server, ssl
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith('/v2/') or self.headers['authorization'] == 'Basic bWU6c2VjcmV0':
            return super().do_GET()
        self.send_response(401)
        self.send_header('www-authenticate', 'Basic')
        self.end_headers()
    def do_POST(self):
        self.rfile.read(int(self.headers['content-length'] or 0))
        self.do_GET()
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('authority/certificate.pem', 'key.pem')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
";

/// A company's host, with a certificate of its own making.
struct Company {
    server: TestServer,
    host: Child,
    port: u16,
}

impl Company {
    fn new() -> Self {
        let server = TestServer::new();
        server.ok(&["registry", "init", &server.folder("team")]);
        server.write("hosts", format!("127.0.0.1 localhost {}\n", NAMES.join(" ")));
        server.write("authority/certificate.pem", "");
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test -keyout key.pem \
             -out authority/certificate.pem -addext basicConstraints=critical,CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1,DNS:{}",
            NAMES.join(",DNS:")
        );
        let made = Command::new("openssl").args(request.split(' ')).current_dir(server.path("")).output();
        assert!(made.expect("see .ci/tools").status.success());
        let mut python = Command::new("python3");
        python.args(["-c", HOST]).current_dir(server.path("")).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut host = python.spawn().expect("see .ci/tools");
        let port = BufReader::new(host.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { server, host, port }
    }

    /// `lockpane ARGS`, on a machine whose trust store holds the company's certificate.
    fn run(&self, args: &[&str]) -> Ran {
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--dev-bind", "/", "/", "--ro-bind", &self.server.folder("hosts"), "/etc/hosts"]);
        bwrap.args([
            "--ro-bind",
            &self.server.folder("authority/certificate.pem"),
            "/etc/ssl/certs/ca-certificates.crt",
        ]);
        bwrap.arg(BINARY).args(args).env_clear().envs(&self.server.env).output().expect("see .ci/tools").into()
    }
}

impl Drop for Company {
    fn drop(&mut self) {
        self.host.kill().ok();
        self.host.wait().ok();
    }
}

#[test]
fn the_systems_authorities_are_trusted_and_a_listed_domains_hosts_are_reached_directly() {
    let mut company = Company::new();
    let (proxy, port) = (Proxy::to(company.port), company.port);
    let variables =
        [("HTTPS_PROXY", &*proxy.address), ("ALL_PROXY", "socks5://127.0.0.1:1"), ("NO_PROXY", "corp.test")];
    company.server.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    for (host, is_proxied) in [("git.corp.test", false), ("notcorp.test", true), ("127.0.0.1", false)] {
        let ran = company.run(&["registry", "add", "team", &format!("https://{host}:{port}/team")]);
        assert_eq!((ran.status, !proxy.take_asked().is_empty()), (0, is_proxied), "{host}: {}", ran.stderr);
    }
}

#[test]
fn a_plugin_reaches_a_host_whose_authority_is_private() {
    for (variable, place) in
        [("SSL_CERT_FILE", "authority/certificate.pem"), ("SSL_CERT_DIR", "authority"), ("NONE", "")]
    {
        let mut company = Company::new();
        let url = format!("https://127.0.0.1:{}", company.port);
        company.server.write("lp/config.toml", format!("[plugins.probe]\nserver = '{url}'"));
        company.server.env.insert(variable.into(), company.server.folder(place));
        company.server.ok(&["start"]);
        company.server.install(crate::plugins_probe::probe(), &["commands", "http"]);
        let expected = if place.is_empty() { "add it to the system's trust store" } else { r#""status":200"# };
        assert_has(company.server.order(&format!("http.send {url}/hosts")), expected);
    }
}

#[test]
fn docker_hubs_login_is_found_under_the_key_that_docker_saves_it_by() {
    const KEY: &str = "https://index.docker.io/v1/";
    let mut company = Company::new();
    let proxy = Proxy::to(company.port);
    company.server.env.insert("HTTPS_PROXY".into(), proxy.address.clone());
    let helper = format!(r#"[[ $(cat) == {KEY} ]] && echo '{{"Username":"me","Secret":"secret"}}'"#);
    company.server.script("docker-credential-ring", &helper);
    // The host is no OCI registry, so being told that there is none shows that the login was taken.
    let cases = [
        (json!({}), "run `docker login docker.io`"),
        (json!({ "auths": { KEY: { "auth": "bWU6c2VjcmV0" } } }), "there is no registry there"),
        (json!({ "auths": { KEY: {} }, "credsStore": "ring" }), "there is no registry there"),
    ];
    for (config, expected) in cases {
        company.server.write("home/.docker/config.json", config.to_string());
        for host in ["docker.io", "registry-1.docker.io"] {
            assert_has(company.run(&["registry", "add", "hub", &format!("oci://{host}/me/plugins")]).stderr, expected);
            assert_has(&proxy.take_asked()[0], "CONNECT registry-1.docker.io:443 ");
        }
    }
}
