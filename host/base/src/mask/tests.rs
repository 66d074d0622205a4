use super::*;

/// Each `«secret»` must be masked, and nothing else.
#[track_caller]
fn check(cases: &[&str]) {
    for case in cases {
        let text = case.replace(['«', '»'], "");
        let parts = case.split(['«', '»']).enumerate();
        let expected: String = parts.map(|(index, part)| if index % 2 == 1 { MASK } else { part }).collect();
        assert_eq!(cover(&text, &find_evident_secrets(&text, Kind::Whole), 0), expected);
    }
}

#[test]
fn issued_tokens_are_masked_by_their_shape() {
    check(&[
        "git push ghp_«0123456789abcdefABCDEF0123456789abcd» now",
        "echo 'sk-«proj-Ab3_0123456789abcdef»'",
        "id AKIA«0123456789ABCDEF», xoxb-«1234-5678-abcdefABCDEF»",
        r#"{"a":"x\nglpat-«0123456789abcdefghij»"}"#,
        "eyJ«hbGciOiJub25lIn0.eyJhIjoxfQ.c2ln»",
        "curl https://hooks.slack.com/services/«T000/B000/XXXXXXXX» -d hi",
    ]);
}

#[test]
fn values_are_masked_by_their_name() {
    check(&[
        "export DB_PASSWORD=«hunter2»; make",
        "PGPASSWORD='«two words»' psql",
        r#"AWS_SECRET_ACCESS_KEY="«a/b\"c»" aws s3 ls"#,
        "STRIPE_KEY=«é1» SECRET_KEY_BASE=«x» MYSQL_PWD=«y» run",
        r#"{"apiKey": "«k»", "user": "me", "client_secret":"«s»"}"#,
        r#"-d "{\"password\":\"«p w»\"}""#,
        "password: «a;b&c»\nuser: me",
        "token = '«t»'",
        "curl 'https://a.test/?access_token=«abc»&page=2'",
        "tool --password «pw» --api-key=«k» --token '«t t»' -v",
        "curl -u me:«pw» --user=me:«pw» a.test",
        "mysql -u root -p«pw» db; sshpass -p «pw» ssh a; mkdir -p a",
        "set -gx API_TOKEN «abc»",
        "curl -H 'Authorization: Bearer «abc.def»' -H \"X-Api-Key:«k»\"",
        r#"{"Authorization": "Basic «dXNlcjpwdw==»"}"#,
        "-H 'Cookie: «a=1; b=2»' a.test",
    ]);
}

#[test]
fn passwords_in_urls_and_private_keys_are_masked() {
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
    check(&[
        "psql postgres://me:«p@ss:w»@db.test:5432/app",
        "git clone https://«0123456789abcdef01234567»@a.test/r",
        &format!("-----BEGIN PRIVATE KEY-----\r\n«{line}\r\n{line}\r\nab==»\r\n-----END PRIVATE KEY-----"),
        &format!(r#""-----BEGIN RSA PRIVATE KEY-----\n«{line}\nab»\n-----END RSA PRIVATE KEY-----\n""#),
        &format!("-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n«{line}»"),
        &format!("-----BEGIN OPENSSH PRIVATE KEY----- «{line} ab» -----END OPENSSH PRIVATE KEY-----"),
    ]);
}

#[test]
fn ordinary_text_and_commands_beside_a_secret_stay_in_view() {
    check(&[
        "git checkout task-0123456789abcdef && pip install sk-learn-and-other-things",
        "PWD=/a max_tokens=5 sort --key=2 TOKEN_FILE=/t SECRET_NAME=db",
        "docker login --password-stdin a.test; docker run -u 1000:1000 -p 80:80 img",
        "psql --no-password db; mysql -p db; ssh://git@a.test:22/r http://a.test:80",
        "TOKEN=$OTHER PASSWORD=\"$(cat file)\" SECRET=`cat file` Token::new() token == other",
        "TOKEN= make clean; TOKEN=«a»$(make clean); grep \"token=\" file; make clean; echo \"",
        "echo -----BEGIN PRIVATE KEY-----\nmake clean\n-----END PRIVATE KEY-----",
        "-----BEGIN CERTIFICATE-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END CERTIFICATE-----",
    ]);
}

#[test]
fn any_text_is_masked_on_character_boundaries() {
    let pieces = [
        "token",
        "Cookie",
        "=",
        ":",
        "://",
        "@",
        " ",
        "; ",
        "\"",
        "'",
        "\\",
        "\n",
        "é",
        "$",
        "(",
        "ghp_",
        "-u",
        "-p",
        "-",
        "login",
        "set",
        "Bearer",
        "a",
        "0123456789ab",
        "-----BEGIN PRIVATE KEY-----",
        "Comment:",
        "--user",
        "password",
        " is ",
        " for ",
        "<",
        ">",
        "[",
        ",",
        "|",
        "`",
        "…",
        "\n  ",
        "mysql ",
        "echo ",
        "insert (token,a) values ",
        ")",
        "%",
        "%3D",
        "$6$",
        "secret set ",
        "identified by ",
        "-----END PRIVATE KEY-----",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..60_000 {
        let text: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let secrets = find_secrets(&text, [Kind::Whole, Kind::Unfinished, Kind::Screen][random.usize(..3)]);
        assert!(secrets.iter().all(|secret| text.get(secret.clone()).is_some()), "{text:?}");
        assert!(secrets.windows(2).all(|pair| pair[0].end <= pair[1].start), "{text:?}");
    }
}

#[test]
fn tokens_with_no_well_known_prefix_are_masked_by_their_exact_form() {
    let body = "AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw1";
    check(&[
        &format!("bot «110201543:{body}» is up"),
        &format!("curl https://api.telegram.org/bot«110201543:{body}»/getMe"),
        &format!("databricks «dapi{}»", "0123456789abcdef".repeat(2)),
        "echo LS0tLS1CRUdJTiBQUklW«QVRFIEtFWS0tLS0tCk1JSUV2UUlC» | base64 -d",
    ]);
}

#[test]
fn secrets_in_config_files_are_masked() {
    check(&[
        "machine a.test login me password «swordfish»",
        "machine a.test\n  login me\n  password «swordfish»\n",
        "default login me password \"«two words»\" account x",
        "users:\n- user:\n    client-key-data: «QUJDRA==»\n    token: «abc.def»\n",
        "requirepass «swordfish»\nmasterauth «sword»\nport 6379",
        "db.test:5432:app:me:«sw0rd:fish»\n*:*:*:me:«other»",
        "echo 'db.test:5432:app:me:«swordfish»' >> ~/.pgpass",
        "//registry.test/:_authToken=«abc»\n_auth=«dTpw»",
        "<server><username>me</username><password>«two words»</password></server>",
        "<password><![CDATA[«a&b»]]></password>",
        r#"<add key="ApiKey" value="«abc»"/><add key="Mode" value="fast"/>"#,
        "<key>Password</key>\n<string>«abc»</string>",
        "- name: DB_PASSWORD\n  value: «abc»\n- name: MODE\n  value: fast",
        "- name: DB_PASSWORD\n  valueFrom: x\n- name: MODE\n  value: fast",
        r#"{"name": "API_TOKEN", "value": "«abc»"}"#,
        "variable \"db_password\" {\n  default = \"«abc»\"\n}",
        "kind: Secret\ndata:\n  db: «YWJj»\n  url: \"«eHl6»\"\ntype: Opaque",
        "password: «correct horse battery»\nuser: me",
        "password: >-\n  «two lines»\n  «of it»\nuser: me",
        "password:\n  «sw0rdfish»\nuser: me",
        "password = '''\n«abc»\n'''\nuser = 'me'",
        "api_keys = [\"«k1»\", \"«k2»\"]",
        "DB_PASSWORD=«a1&b2;c3»\nMODE=fast",
        "define('DB_PASSWORD', '«abc»'); 'password' => '«abc»',",
        "const TOKEN: &str = \"«abc»\"; token := \"«abc»\"; os.environ[\"API_KEY\"] = \"«abc»\"",
        "PrivateKey = «yAnz5TF+lXXJte14tji3zlMNq+hd2rYUIgJBgB3fBmk=»\nPublicKey = xTIBA5rboUvnH4htodjb6e697QjLERt1NAB4mZqp8Dg=",
        "Server=db;Uid=me;Pwd=«abc»;Encrypt=true",
        "root:$6$«saltsalt$abcdefghijklmnopqrstuvwxyz»:19000:0:99999:7:::",
        "CHAT_WEBHOOK_URL=«https://a.test/abc»",
        "ENV DB_PASSWORD «abc»",
        "proxy_set_header X-Api-Key «abc»;",
        "key = \"«a1B2c3D4e5Z6»\"",
    ]);
}

#[test]
fn secrets_in_queries_addresses_and_headers_are_masked() {
    check(&[
        "CREATE USER me WITH PASSWORD '«two words»';",
        "alter role me with encrypted password '«it''s»' valid until 'infinity'",
        r"psql -c 'ALTER USER me PASSWORD '\''«abc»'\'''",
        "CREATE USER me IDENTIFIED BY '«abc»'; ALTER USER me IDENTIFIED WITH caching_sha2_password BY '«abc»';",
        "ALTER USER me IDENTIFIED BY «abc»;",
        "SET PASSWORD FOR 'me'@'%' = '«abc»'; SELECT PASSWORD('«abc»'); CREATE LOGIN me WITH PASSWORD = '«abc»'",
        "ALTER ROLE me PASSWORD E'«abc»'; ALTER ROLE me PASSWORD $$«abc»$$",
        "INSERT INTO users (name, password, age) VALUES ('a, b', '«abc»', 1), ('c', '«def»', 2);",
        "PRAGMA key = '«abc»'; curl -H \"apikey: «abcdef»\" --oauth2-bearer «abc»",
        "redis://:«abc»@cache.test amqp://me:«a/b»@mq.test/v",
        "me:«abc»@tcp(db:3306)/app -x me:«abc»@proxy.test:8080 jdbc:oracle:thin:me/«abc»@db:1521",
        "https://x-access-token:«abc»@a.test/r https://«a1B2c3D4e5Z6»:x-oauth-basic@a.test/r",
        "https://a.test/?key=«a1B2c3D4e5Z6»&code=«f6E5d4C3b2Z1»&X-Amz-Signature=«0a1b2c3d4e5f0a1b2c3d4e5f»&page=2",
        "PRIVATE-TOKEN: «abc»\nSet-Cookie: «id=abc; Path=/»\nAuthorization: Bot «abc»",
        "Authorization: SSWS «00abc»",
        "https://a.test/?next=https%3A%2F%2Fme%3A«a%21b»%40b.test C;cmdline_url=mysql%20-p«abc»%20db",
        "title: psql postgres://me:«ab…»",
    ]);
}

#[test]
fn secrets_in_commands_are_masked() {
    check(&[
        "gh secret set NAME --body «abc»; gh secret set NAME -b '«a b»' --repo a/b",
        "kubectl create secret generic db1 --from-literal=db=«abc» -n prod",
        "vault kv put secret/app db=«abc» other='«a b»'; fly secrets set A=«abc»",
        "aws secretsmanager create-secret --name db --secret-string «abc»",
        "aws configure set aws_secret_access_key «abc»; npm config set //r.test/:_authToken «abc»",
        "az keyvault secret set --name db --value «abc»",
        "echo «abc» | docker login -u me --password-stdin; printf '%s' '«a b»' | sudo -S true",
        "echo '«me:abc»' | chpasswd; gh auth login --with-token <<< «abc»",
        "mysql -e 'select 1; select 2' -p«abc» db; /usr/bin/mysqldump '-p«a b»' db",
        "sshpass -p «abc» ssh -p 22 a.test; redis-cli -a «abc» ping; sqlcmd -U sa -P «abc»",
        "zip -P «abc» a.zip b; 7z a -p«abc» a.7z; openssl enc -k «abc»; ssh-keygen -N '«a b»'",
        "ldapsearch -D cn=me -w «abc»; smbclient -U me%«abc» //a/b; sqlplus me/«abc»@db",
        "htpasswd -bc users me «abc»; rabbitmqctl add_user me «abc»; vault login «a1B2c3D4e5Z6»",
        "curl -ume:«abc» a.test; curl -u 'me:«a b»' -b '«id=abc»' a.test; http -a me:«abc» a.test",
        "serve --password \\\n  «abc» '--token=«a b»' -e 'DB_PASSWORD=«a;b»'",
        r#"["serve", "--password", "«abc»", "mysql", "-p«abc»", "sshpass", "-p", "«abc»"]"#,
        "nmcli dev wifi connect Home password «abc»; terraform apply -var 'db_password=«a b»'; gh secret set N -b«abc»",
        "java -Ddb.password=«abc» -jar a.jar; Connect-It -Password «abc»",
        "git config --global github.token «abc»",
    ]);
}

#[test]
fn secrets_in_sentences_are_masked() {
    check(&[
        "log in with password «hunter22» and look around",
        "the password is «swordfish»",
        "The password for the admin is «sw0rdfish», I think",
        "my API key is «a1B2c3D4e5Z6» and the token is `«abc123»`",
        "use token «a1B2c3D4e5Z6» to deploy",
        "TOKEN=«made0up1value» make\nmake: «made0up1value» is refused",
    ]);
}

#[test]
fn text_that_only_speaks_of_secrets_stays_in_view() {
    check(&[
        "FATAL: password authentication failed for user \"me\"",
        "[sudo] password for me: \nSorry, try again.\npasswd: password updated successfully",
        "The password is incorrect. Your password was changed. Enter the password again",
        "error: unexpected token: found `}`\nSyntaxError: Unexpected token 'export'",
        "--- PASS: TestLogin (0.00s)\nPASS: test_login\npass: 12\nfail: 0",
        "let token = next_token();\n    password: String,\n    token: Option<Token>,\n    password = self.password",
        "PasswordAuthentication no\npassword_min_length = 8\nuse_token: true\nmax_tokens: 4096",
        "proxy_pass http://127.0.0.1:3000;\ncat: /etc/passwd: No such file",
        "git commit -m 'Fix the password reset'; grep -rn password src/auth2; passwd alice",
        "gh pr create --title 'add secret scanning' --body 'It scans'; gh secret list; kubectl get secret app2-tls",
        "docker run --name mysql -p 3306:3306 img; docker run --name mongo -p 27017:27017 img@sha256:0123abcd",
        "ssh -i ~/.ssh/id --private-key ~/.ssh/id; GIT_CONFIG_KEY_0=core.pager GOOGLE_APPLICATION_CREDENTIALS=/a/b.json",
        "  --token <TOKEN>   The token to use\n  --password        Ask for one\ntoken: ${{ secrets.TOKEN }}",
        "commit 664833c9ab12cd34ef56664833c9ab12cd34ef56\nid 0199a213-81c0-7800-8aa1-bbab2a035a53\nPRIMARY KEY (id)",
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl",
        "src/main.rs:1024:5: warning: unused\n12:30:45 up\ngit@a.test:22/r mailto:me@a.test npm:left-pad@1.3.0",
        r#"{"key": "0123456789abcdef", "verdict": "allow"}"#,
        "Use a Bearer token. The bearer of this note is identified by name.",
        "-----BEGIN CERTIFICATE-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END CERTIFICATE-----",
    ]);
}

#[test]
fn a_private_key_is_masked_wherever_it_has_been_cut() {
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    check(&[
        &format!("«{line}»\n«{line}»\n«Ab3=»\n-----END PRIVATE KEY-----\ntest$ ls"),
        "«Ab3dEf==»\n-----END RSA PRIVATE KEY-----",
        &format!("test$ sed -n 3,4p key\n«{line}»\n«{line}»\ntest$ "),
        &format!("  12 │ «{line}»\n  13 │ «Ab3=»\n-«{line}»\nkey.pem:«{line}»"),
    ]);
}

#[test]
fn a_secret_that_a_program_broke_over_rows_is_masked_at_any_width() {
    let secret = "Zq7Xw2Kv9Jm4Pb6Rt8Yn3Hd5Gf1Lc0Sa7Ue2";
    for line in ["export API_TOKEN=% && make", "push with ghp_% now", "postgres://me:%@db.test/app", "mysql -p% db"] {
        let line = line.replace('%', secret);
        for width in 8..line.len() {
            let rows =
                line.as_bytes().chunks(width).map(|row| format!("│ {:width$} │\n", str::from_utf8(row).unwrap()));
            let shown = mask_after("", &rows.collect::<String>(), Kind::Screen);
            let left = secret.as_bytes().windows(4).find(|part| shown.contains(str::from_utf8(part).unwrap()));
            assert_eq!(left, None, "{shown}");
        }
    }
    let apart = "API_TOKEN=«abc123abc123»\nMODE=fast\nDB_PASSWORD=«abc123abc124»\nmake clean\ntest$ ";
    let expected = apart.replace("«abc123abc123»", MASK).replace("«abc123abc124»", MASK);
    assert_eq!(mask_after("", &apart.replace(['«', '»'], ""), Kind::Screen), expected);
}

#[test]
fn a_commands_words_are_masked_as_one_line() {
    let cases = [
        ("mysql -u me '-pa b' db", "mysql -u me -p[masked] db"),
        ("serve --password 'it'\\''s a b' --port 80", "serve --password [masked] --port 80"),
        ("sh -c 'TOKEN=abc make clean'", "sh -c TOKEN=[masked] make clean"),
        ("psql -c \"ALTER USER me PASSWORD 'abc'\"", "psql -c ALTER USER me PASSWORD '[masked]'"),
        ("gh secret set N --body '$abc'", "gh secret set N --body [masked]"),
    ];
    for (line, expected) in cases {
        assert_eq!(mask_words(&shell_words::split(line).unwrap()).join(" "), expected);
    }
    let words = shell_words::split("agent --fast --prompt=hello there").unwrap();
    assert_eq!(options_only(&words).join(" "), "agent --fast --prompt=[masked] [masked]");
}

#[test]
fn masking_twice_changes_nothing_more() {
    let once = mask("TOKEN=abc mysql -pabc https://me:abc@a.test password: abc --token abc").into_owned();
    assert_eq!(mask(&once), once);
}
