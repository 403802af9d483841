use std::path::Path;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::config::{Secrets, ServerEntry};
use crate::wire::json::valid;

fn entry(name: &str, secrets: &[&str]) -> ServerEntry {
    let secrets = Secrets::new(secrets.iter().map(|secret| secret.to_string()));
    ServerEntry { secrets, ..ServerEntry::new(name, None) }
}

fn knowing(secrets: &[&str]) -> Redactor {
    Redactor::for_entries(&[entry("server", secrets)])
}

fn in_json(redactor: &Redactor, json: &str) -> String {
    redactor.json(valid(json)).map_or_else(|| json.to_owned(), |it| it.value.to_string())
}

/// Made up here, so that no file holds something that a secret scanner would report.
fn random(length: usize) -> String {
    "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7".chars().cycle().take(length).collect()
}

fn key_lines() -> Vec<String> {
    let mark = |end| format!("-----{end} RSA PRIVATE KEY-----");
    vec![mark("BEGIN"), random(64), random(64), random(11) + "=", mark("END")]
}

#[test]
fn tokens_are_found_by_their_prefix_wherever_a_word_can_start() {
    let redactor = knowing(&[]);
    let jwt = format!("eyJ{0}.eyJ{0}.{0}", random(30));
    for (token, kind) in [
        (format!("ghp_{}", random(36)), "github-token"),
        (format!("github_pat_{}_{}", random(22), random(59)), "github-token"),
        (format!("sk-ant-api03-{}", random(95)), "anthropic-key"),
        (format!("sk-proj-{}", random(48)), "api-key"),
        (format!("AKIA{}", random(16).to_uppercase()), "aws-key"),
        (format!("xoxb-1234567890-1234567890-{}", random(24)), "slack-token"),
        (jwt, "jwt"),
    ] {
        for before in ["", "KEY=", "Bearer ", r"a\n", "a%20", "\u{1b}[32m", "é"] {
            let masked = redactor.mask(&format!("{before}{token}. Next")).into_owned();
            assert_eq!(masked, format!("{before}[redacted:{kind}]. Next"));
        }
    }
}

#[test]
fn words_placeholders_and_hashes_are_left_alone() {
    let redactor = knowing(&[]);
    for text in [
        &format!("task-{}", random(48)),
        &format!("sha512-{}AKIA{}+{}", random(9), "A".repeat(16), random(60)),
        &format!("{}/ASIA{}+{}", random(9), random(16), random(60)),
        "A.java: cut(\"-----BEGIN PRIVATE KEY-----\")\nsrc/main/java/com/example/security/crypto/KeyLoader.java",
        "sk-learn-and-other-libraries-for-machine-learning-2026",
        "xoxb-your-bot-token-goes-here-please and SK-YOUR-KEY and npm_config_registry",
        "postgres://user:password@db.invalid postgres://u:${PASSWORD}@db.invalid",
        "db://u:$DB_PASS@h db://u:***@h db://u:<password>@h db://u:%s@h ssh://git@h:22/a",
        "http://localhost:3000,someone@a.invalid https://a.invalid:8443/?to=a:b@c.invalid",
        "if line == \"-----BEGIN PRIVATE KEY-----\" { read_until(\"-----END PRIVATE KEY-----\") }",
        &format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", random(64)),
    ] {
        assert_eq!(redactor.mask(text), text);
    }
}

#[test]
fn only_the_password_of_an_address_is_replaced() {
    let redactor = knowing(&[]);
    for (text, masked) in [
        ("db://me:s3cr3t@h.invalid/a", "db://me:[redacted:password]@h.invalid/a"),
        ("redis://:p@ss:1@h:6379", "redis://:[redacted:password]@h:6379"),
        ("db://u:a1@h,who@a.invalid", "db://u:[redacted:password]@h,who@a.invalid"),
        (r"db:\/\/u:a\u00261@h\/a", r"db:\/\/u:[redacted:password]@h\/a"),
    ] {
        assert_eq!(redactor.mask(text), masked);
    }
}

#[test]
fn a_private_key_goes_whole_however_its_lines_are_given() {
    let (redactor, lines) = (knowing(&[]), key_lines());
    let numbered: Vec<_> = lines.iter().map(|line| format!("    12\t{line}")).collect();
    for (given, expected) in [
        (json!(lines.join("\n") + "\nnext"), json!("[redacted:private-key]\nnext")),
        (json!(lines[..3].join("\r\n") + "…"), json!("[redacted:private-key]…")),
        (json!(numbered.join("\n")), json!("    12\t[redacted:private-key]")),
        (json!(json!([lines.join("\n")]).to_string()), json!(r#"["[redacted:private-key]"]"#)),
        (json!(lines), json!(vec!["[redacted:private-key]"; 5])),
        (
            lines.iter().map(|line| json!({ "n": 1, "line": line })).collect(),
            json!(vec![json!({ "n": 1, "line": "[redacted:private-key]" }); 5]),
        ),
    ] {
        let redacted = redactor.json(valid(&given.to_string())).unwrap();
        assert_eq!((redacted.value.to_string(), redacted.count), (expected.to_string(), 1));
    }
}

#[test]
fn a_configured_value_is_found_through_escapes_at_any_depth() {
    let secret = "pä+ss/\"wo\\rd&😀";
    let redactor = knowing(&[secret]);
    let mut nested = json!(secret);
    let mut expected = json!("[redacted:secret]");
    for _ in 0..3 {
        assert_eq!(in_json(&redactor, &nested.to_string()), expected.to_string());
        (nested, expected) = (json!(nested.to_string()), json!(expected.to_string()));
    }
    let escaped = r#""p\u00e4\u002Bss\/\u0022wo\\rd\u0026\ud83d\ude00""#;
    assert_eq!(in_json(&redactor, escaped), r#""[redacted:secret]""#);
    let quoted = json!(escaped).to_string();
    assert_eq!(in_json(&redactor, &quoted), r#""\"[redacted:secret]\"""#);
    let in_address = "?k=p%C3%A4%2Bss%2F%22wo%5Crd%26%F0%9F%98%80&a";
    assert_eq!(redactor.mask(in_address), "?k=[redacted:secret]&a");
}

#[test]
fn a_key_that_is_cut_off_leaves_its_block_a_type() {
    let result = |text: &str| {
        let text = json!(text);
        format!(r#"{{"content":[{{"text":{text}, "type": "text"}}],"structuredContent":{text}}}"#)
    };
    let given = result(&key_lines()[..3].join("\n"));
    assert_eq!(in_json(&knowing(&[]), &given), result("[redacted:private-key]"));
}

#[test]
fn a_key_that_is_cut_off_leaves_the_next_block_its_data() {
    let (redactor, lines) = (knowing(&[]), key_lines());
    for block in [
        r#"{"type":"image","data":"BYTES","mimeType":"image/png"}"#,
        r#"{"mimeType": "audio/wav", "data": "BYTES", "type": "audio"}"#,
        r#"{"type":"resource","resource":{"uri":"file:///a","blob":"BYTES"}}"#,
    ] {
        let block = block.replace("BYTES", &random(400));
        let result = |text: &str| format!(r#"[{{"type":"text","text":{}}},{block}]"#, json!(text));
        let given = result(&lines[..3].join("\n"));
        assert_eq!(in_json(&redactor, &given), result("[redacted:private-key]"));
    }
    let rows: Value = lines.iter().map(|line| json!({ "data": line })).collect();
    assert!(!in_json(&redactor, &rows.to_string()).contains(&lines[1]));
}

#[test]
fn a_configured_value_is_found_with_more_or_less_of_it_percent_encoded() {
    let redactor = knowing(&["p%40ss-of-the-db", "abc/def+ghi~jkl"]);
    for text in ["p@ss-of-the-db", "abc/def%2Bghi~jkl", "abc%2Fdef%2Bghi~jkl"] {
        assert_eq!(redactor.mask(text), "[redacted:secret]");
    }
}

#[test]
fn every_other_byte_of_the_json_stays() {
    let redactor = knowing(&["hunter2-of-ours", "48151623"]);
    let given = r#"{ "a":1.10, "hunter2-of-ours" :"\ud83d\/ hunter2-of-ours", "pin":48151623, "n":148151623.48151623}"#;
    let expected = r#"{ "a":1.10, "[redacted:secret]" :"\ud83d\/ [redacted:secret]", "pin":"[redacted:secret]", "n":148151623.48151623}"#;
    let redacted = redactor.json(valid(given)).unwrap();
    assert_eq!((redacted.value.as_str(), redacted.count), (expected, 3));
    assert!(redactor.json(valid(r#"{"a":"\u0041"}"#)).is_none());
}

#[test]
fn switches_default_passwords_files_and_parts_of_words_are_no_secrets() {
    let file = std::path::absolute("Cargo.toml").unwrap();
    let file = file.to_str().unwrap();
    let redactor = knowing(&["postgres", "enabled", file, "winter"]);
    let text = format!("postgres enabled {file} midwinter winters");
    assert_eq!(redactor.mask(&(text.clone() + " winter")), text + " [redacted:secret]");
}

#[test]
fn a_secret_is_foreign_to_the_servers_that_the_config_does_not_give_it_to() {
    let mut second = entry("second", &["key-of-both-servers"]);
    second.secrets =
        second.secrets.inheriting(["key-of-the-first", "key-of-nobody"].map(String::from));
    let first = entry("first", &["key-of-the-first", "key-of-both-servers"]);
    let redactor = Redactor::for_entries(&[first, second]);
    assert!(redactor.has_foreign_secret(r#"{"q":"\u006bey-of-the-first"}"#, "second"));
    assert!(!redactor.has_foreign_secret("key-of-the-first key-of-nobody", "first"));
    assert!(!redactor.has_foreign_secret("key-of-both-servers", "second"));
    assert_eq!(redactor.mask("key-of-nobody"), "[redacted:secret]");
}

#[test]
fn only_a_placeholder_of_ours_is_taken_for_one() {
    assert_eq!(placeholder_in(r"a \u005bredacted:jwt] b").unwrap(), "[redacted:jwt]");
    assert_eq!(placeholder_in("[redacted:KIND] [redacted] [redacted:jwts]"), None);
}

/// Any of these would take hours if a prefix made the search read to the end of the text.
#[test]
fn text_that_is_all_prefixes_is_read_once() {
    let redactor = knowing(&["aaaaaaaaaaaaaab"]);
    for unit in ["sk-", "eyJ.", "eyJ%20", "://a:", "-----BEGIN PRIVATE KEY-----", "\\", "\\u"] {
        let text = json!(unit.repeat(300_000 / unit.len())).to_string();
        assert!(redactor.json(valid(&text)).is_none(), "{unit}");
    }
}

#[test]
fn nothing_in_this_repository_is_redacted_but_the_secrets_of_tests() {
    fn check(path: &Path, redactor: &Redactor, checked: &mut usize) {
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() {
            let is_generated = ["target", "node_modules", ".git", "corpus"].contains(&&*name);
            let files = path.read_dir().unwrap().filter(|_| !is_generated);
            return files.for_each(|file| check(&file.unwrap().path(), redactor, checked));
        }
        let relative = path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap();
        let is_test = |part| part == "tests" || part == "tests.rs" || part == "fixtures";
        let is_lock = name.ends_with(".lock") || name.ends_with("lock.json");
        let text = std::fs::read_to_string(path).unwrap_or_default();
        if is_lock || !relative.iter().any(is_test) {
            let shipped = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let masked = redactor.mask(shipped);
            let changed = masked.lines().zip(shipped.lines()).find(|(new, old)| new != old);
            assert_eq!(changed, None, "{}", relative.display());
            *checked += 1;
        }
    }
    let mut checked = 0;
    check(Path::new(env!("CARGO_MANIFEST_DIR")), &knowing(&[]), &mut checked);
    assert!(checked > 300, "{checked}");
}

proptest! {
    #[test]
    fn no_string_keeps_the_secret_and_the_json_keeps_its_shape(
        secret in r#"[nu0"\\/,é\n]{0,3}Q[a-z]{10}Z[nu0"\\/,é]{0,3}"#,
        around in prop::array::uniform4(r#"[nu0"\\/,é\n ]{0,6}"#),
    ) {
        let [a, b, c, d] = around;
        let given = json!([format!("{a}{secret}{b}"), c, format!("{secret}{d}{secret}")]);
        let redacted = in_json(&knowing(&[&secret]), &given.to_string());
        let strings: Vec<String> = serde_json::from_str(&redacted).unwrap();
        prop_assert_eq!(&Value::from(&*strings[1]), &given[1]);
        prop_assert!(strings.len() == 3 && !strings.concat().contains(&secret), "{}", redacted);
    }
}

#[test]
fn a_token_that_an_edit_brings_is_hidden_from_then_on() {
    let (redactor, token) = (knowing(&[]), "brought-by-an-edit-7351");
    assert_eq!(redactor.mask(token), token);
    keep_secret([token.to_owned()]);
    keep_secret(["brought-by-the-next-edit-9024".to_owned()]);
    assert!(redactor.mask(token).starts_with("[redacted:"));
    assert!(redactor.has_foreign_secret(token, "server"));
    assert!(!knowing(&[token]).has_foreign_secret(token, "server"));
}
