//! One registry's folder, behind Python's web server and pushed to `docker-registry`, all on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{TestServer, eventually};

/// Dropping it kills it.
struct Host {
    child: Child,
    port: u16,
}

impl Host {
    fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let child = command(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("see .ci/tools");
        let host = Self { child, port };
        eventually("the host to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
        host
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// `tls` is that part of its config.
fn docker_registry(owner: &TestServer, tls: &str) -> Host {
    Host::start(|port| {
        let storage = format!("storage:\n  filesystem:\n    rootdirectory: {}", owner.folder("blobs"));
        let config = owner.write("oci.yml", format!("version: 0.1\n{storage}\nhttp:\n  addr: 127.0.0.1:{port}\n{tls}"));
        let mut registry = Command::new("docker-registry");
        registry.arg("serve").arg(config);
        registry
    })
}

/// `serve` makes the owner's folder public.
fn install_update_and_revoke(owner: &TestServer, address: &str, serve: impl Fn()) {
    let user = TestServer::start();
    assert_has(user.fails(1, &["registry", "add", "team", address]), "there is no registry there");
    let fingerprint = owner.json(&["registry", "init", &owner.folder("team")])["fingerprint"].clone();
    owner.publish("team", probe());
    serve();
    user.ok(&["registry", "add", "team", address, "--root", fingerprint.as_str().unwrap()]);
    assert_eq!(user.found("probe"), ["team/probe"]);
    user.ok(&["plugin", "install", "probe", "--grant", "commands"]);
    assert_eq!(user.order("store.set key value"), "ok ()");

    owner.ok(&["registry", "rotate", &owner.folder("team")]);
    owner.publish("team", &with_manifest(probe(), &MANIFEST.replace("0.1.0", "0.2.0+build")));
    serve();
    assert_has(user.ok(&["plugin", "update"]), "Updated probe from 0.1.0 to 0.2.0+build");
    assert_eq!(user.order("store.get key"), "ok Some(\"value\")");

    owner.ok(&["registry", "revoke", &owner.folder("team"), "probe@0.2.0+build"]);
    serve();
    user.ok(&["registry", "refresh"]);
    // It is a policy plugin, so it is kept from starting and counts as `ask`.
    assert_eq!(user.plugin("probe")["status"], "failed");
    assert_has(user.plugin("probe")["fault"].to_string(), "revoked");
}

#[test]
fn a_registry_works_from_a_static_web_host() {
    let owner = TestServer::new();
    let host = Host::start(|port| {
        let mut python = Command::new("python3");
        python.args(["-m", "http.server", "--bind", "127.0.0.1", "--directory", &owner.folder(""), &port.to_string()]);
        python
    });
    install_update_and_revoke(&owner, &format!("http://127.0.0.1:{}/team", host.port), || ());
}

#[test]
fn a_registry_works_from_an_oci_registry() {
    let owner = TestServer::new();
    let host = docker_registry(&owner, "");
    let (team, address) = (owner.folder("team"), format!("oci://127.0.0.1:{}/team/plugins", host.port));
    let push = ["registry", "push", &team, &address];
    install_update_and_revoke(&owner, &address, || drop(owner.ok(&push)));
    assert_eq!(owner.json(&push)["sent"], 0);

    let earlier = fs::read(owner.path("team/metadata/timestamp.json")).unwrap();
    owner.ok(&["registry", "resign", &team]);
    assert_eq!(owner.json(&push)["sent"], 2);
    owner.write("team/metadata/timestamp.json", earlier);
    assert_has(owner.fails(1, &push), "is newer than this folder");
    owner.ok(&["registry", "init", "another"]);
    assert_has(owner.fails(1, &["registry", "push", "another", &address]), "holds another registry");
}

#[test]
fn a_pushed_component_has_the_layout_that_other_wasm_tools_read() {
    let owner = TestServer::new();
    let host = docker_registry(&owner, "");
    owner.ok(&["registry", "init", &owner.folder("team")]);
    owner.publish("team", probe());
    let push = ["registry", "push", &owner.folder("team"), &format!("oci://127.0.0.1:{}/plugins", host.port)];
    owner.ok(&push);
    let (manifest_type, web) =
        ("application/vnd.oci.image.manifest.v1+json", ureq::Agent::config_builder().proxy(None));
    let (web, url) =
        (web.build().new_agent(), |path: &str| format!("http://127.0.0.1:{}/v2/plugins/{path}", host.port));
    let get = |path: &str| -> Value {
        let mut response = web.get(url(path)).header("accept", manifest_type).call().unwrap();
        serde_json::from_slice(&response.body_mut().read_to_vec().unwrap()).unwrap()
    };
    let manifest = get("manifests/probe-0.1.0");
    let (layer, config) =
        (&manifest["layers"][0], get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap())));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(layer["annotations"], json!({ "org.opencontainers.image.title": "probe-0.1.0.wasm" }));
    assert_eq!((&layer["mediaType"], &config["layerDigests"]), (&json!("application/wasm"), &json!([layer["digest"]])));
    humantime::parse_rfc3339(config["created"].as_str().unwrap()).unwrap();
    for (list, name) in [("imports", "lockpane:plugin/files@0.2.0"), ("exports", "lockpane:plugin/lifecycle@0.2.0")] {
        assert!(config["component"][list].as_array().unwrap().contains(&json!(name)), "{config}");
    }

    // One that was pushed without all that is mended by the next push.
    let mut bare = manifest.clone();
    bare["layers"][0].as_object_mut().unwrap().remove("annotations");
    web.put(url("manifests/probe-0.1.0")).header("content-type", manifest_type).send(bare.to_string()).unwrap();
    assert_eq!((&owner.json(&push)["sent"], get("manifests/probe-0.1.0")), (&json!(1), manifest));
}

#[test]
fn an_oci_registry_with_a_private_certificate_works_once_that_is_named() {
    let mut owner = TestServer::new();
    let (key, certificate) = (owner.folder("key.pem"), owner.folder("certificate.pem"));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(request.split(' ')).args(["-keyout", &key, "-out", &certificate]).output();
    assert!(made.expect("see .ci/tools").status.success());
    let host = docker_registry(&owner, &format!("  tls:\n    certificate: {certificate}\n    key: {key}\n"));
    let address = format!("oci+https://127.0.0.1:{}/plugins", host.port);
    owner.ok(&["registry", "init", &owner.folder("team")]);
    owner.publish_notes("team", "1.0.0", "");
    let push = ["registry", "push", &owner.folder("team"), &address];
    assert_has(owner.fails(1, &push), "name that one's PEM file in SSL_CERT_FILE");
    owner.env.insert("SSL_CERT_FILE".into(), key);
    assert_has(owner.fails(1, &push), "holds no PEM certificate");
    owner.env.insert("SSL_CERT_FILE".into(), certificate);
    owner.ok(&push);
    owner.ok(&["registry", "add", "team", &address]);
    assert_eq!(owner.json(&["plugin", "install", "notes"])["version"], "1.0.0");
}
