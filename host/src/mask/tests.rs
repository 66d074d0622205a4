use super::*;

/// Each `«secret»` must be masked, and nothing else.
#[track_caller]
fn check(cases: &[&str]) {
    for case in cases {
        let text = case.replace(['«', '»'], "");
        let parts = case.split(['«', '»']).enumerate();
        let expected: String = parts.map(|(index, part)| if index % 2 == 1 { MASK } else { part }).collect();
        assert_eq!(mask(&text), expected);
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
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let secrets = find_secrets(&text, if random.bool() { Ending::Open } else { Ending::Whole });
        assert!(secrets.iter().all(|secret| text.get(secret.clone()).is_some()), "{text:?}");
        assert!(secrets.windows(2).all(|pair| pair[0].end <= pair[1].start), "{text:?}");
    }
}
