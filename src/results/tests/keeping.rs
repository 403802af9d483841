//! The store on disk: who can read it, expiry, the size cap, damage, and references.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::*;
use crate::results::SharedCopies;

#[test]
fn a_result_is_found_only_by_its_id_and_its_principal() {
    let bench = Bench::new();
    let id = bench.keep(text_result("mine"));
    let restarted = Store::new(bench.state.path(), &ResultSettings::default());
    let read = |id: &str, principal| {
        bench.runtime.block_on(restarted.read(
            Some(&json::of(&json!({ "id": id }))),
            principal,
            LOCAL,
        ))
    };
    assert!(read(&id, None).unwrap().contains("mine"));
    for refused in [read(&id, Some("guest")), read(&format!("../results/{id}"), None)] {
        assert!(refused.unwrap_err().to_string().starts_with("RESULT_NOT_FOUND"));
    }
}

// Windows has no permission bits.
#[cfg(unix)]
#[test]
fn only_the_user_can_read_the_store() {
    use std::os::unix::fs::PermissionsExt;
    let bench = Bench::new();
    let folder = bench.state.path().join("results");
    for path in [folder.join(bench.keep(text_result("private"))), folder] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn an_expired_id_says_so_before_and_after_its_file_is_removed() {
    let bench = Bench::with(ResultSettings { keep_for: Duration::ZERO, ..Default::default() });
    let id = bench.keep(text_result("old"));
    assert!(bench.refusal(&id, json!({})).contains("expired"));
    assert_eq!(bench.store.prune(None, u64::MAX).unwrap().removed, 1);
    assert!(bench.refusal(&id, json!({})).contains("expired"));
}

#[test]
fn the_cap_removes_the_least_recently_read_and_breaks_no_open_read() {
    let bench = Bench::with(ResultSettings { max_store: 25_000, ..Default::default() });
    let result = text_result(&"x".repeat(10_000));
    let [first, second] = [(); 2].map(|()| bench.keep(&result));
    for (id, age) in [(&first, 20), (&second, 10)] {
        let file =
            fs::File::options().write(true).open(bench.state.path().join("results").join(id));
        file.unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    let in_progress = bench.store.open(&second).unwrap();
    bench.read(&first, json!({}));
    bench.keep(&result);
    assert!(bench.try_read(&first, json!({})).is_ok());
    assert!(bench.refusal(&second, json!({})).contains("removed to make room"));
    assert_eq!(in_progress.part(None).unwrap().from(0, 10_000).unwrap().1, text(&result));
}

#[test]
fn principals_share_one_cap_and_whoever_holds_the_most_makes_room() {
    let bench = Bench::with(ResultSettings { max_store: 48_000, ..Default::default() });
    let keep = |principal: &str, size: usize| {
        let origin = Origin { principal: Some(principal.to_owned()), ..origin() };
        let result = json::of(&text_result(&"x".repeat(size)));
        bench.runtime.block_on(bench.store.keep(result, origin)).ok()
    };
    let left = |ids: &[String]| ids.iter().filter(|id| bench.store.open(id).is_ok()).count();
    let quiet = [keep("quiet", 10_000).unwrap()];
    let loud = [(); 10].map(|()| keep("loud", 10_000).unwrap());
    assert_eq!((left(&quiet), left(&loud)), (1, 3));

    // It would fit only in place of the quiet principal's, so nothing is removed for it.
    assert!(keep("loud", 40_000).is_none());
    assert_eq!((left(&quiet), left(&loud)), (1, 3));

    let late = [keep("late", 10_000).unwrap()];
    assert_eq!((left(&quiet), left(&loud), left(&late)), (1, 2, 1));
}

#[test]
fn the_cap_holds_between_listings_of_the_folder() {
    let bench = Bench::with(ResultSettings { max_store: 40_000, ..Default::default() });
    for _ in 0..200 {
        bench.keep(text_result("small"));
        let files = fs::read_dir(bench.state.path().join("results")).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= 40_000);
    }
}

#[test]
fn a_cut_file_and_a_newer_format_are_refused_by_name() {
    let bench = Bench::new();
    let id = bench.keep(text_result("whole"));
    let path = bench.state.path().join("results").join(&id);
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() - 1]).unwrap();
    assert!(bench.refusal(&id, json!({})).contains("damaged"));
    fs::write(&path, "gateway-result 2\nanything").unwrap();
    assert!(bench.refusal(&id, json!({})).contains("newer gateway"));
}

#[test]
fn a_file_in_format_1_stays_readable() {
    let bench = Bench::new();
    let id = bench.keep(text_result(""));
    let mut file = concat!(
        "gateway-result 1\n",
        r#"{"server":"s","tool":"t","principal":null,"created":"2026-01-01T00:00:00Z","#,
        r#""result_bytes":43,"threshold":null,"first_text_bytes":3,"parts":[{"name":"text","#,
        r#""bytes":3,"lines":2,"segments":1,"base64":false}]}"#,
        "\n",
        r#"{"content":[{"type":"text","text":"a\nb"}]}"#,
    )
    .as_bytes()
    .to_vec();
    file.extend([35, 0, 0, 4 | 1 << 32].map(u64::to_le_bytes).concat());
    fs::write(bench.state.path().join("results").join(&id), file).unwrap();
    assert_eq!(bench.read_text(&id, json!({ "line": 2 })), "b");
}

#[test]
fn a_reference_becomes_the_text_and_every_other_byte_stays() {
    let bench = Bench::new();
    let reference = format!("gateway-result:{}", bench.keep(text_result("a \"b\"\n")));
    let resolve = |arguments: &str, limit| {
        bench.runtime.block_on(bench.store.resolve_references(valid(arguments), None, limit))
    };
    let untouched = format!(r#""{reference}" : 1.10, "s":"see {reference}""#);
    let arguments = format!(r#"{{{untouched},"in":[{{"x":"{reference}"}}]}}"#);
    let expected = format!(r#"{{{untouched},"in":[{{"x":"a \"b\"\n"}}]}}"#);
    assert_eq!(resolve(&arguments, 1000).unwrap().unwrap().as_str(), expected);
    assert_eq!(resolve(&format!("{{{untouched}}}"), 1000).unwrap(), None);
    let refusal = |result: Result<_, Refusal>| result.unwrap_err().to_string();
    assert!(refusal(resolve(&arguments, expected.len() - 1)).starts_with("LIMIT_EXCEEDED"));
    assert!(refusal(resolve(r#"{"x":"gateway-result:0"}"#, 1000)).starts_with("RESULT_NOT_FOUND"));
}

#[derive(Default)]
struct CopiesInMemory(parking_lot::Mutex<HashMap<String, Vec<u8>>>);

#[async_trait::async_trait]
impl SharedCopies for CopiesInMemory {
    async fn put(&self, id: &str, file: Vec<u8>, _: Duration) -> io::Result<()> {
        self.0.lock().insert(id.to_owned(), file);
        Ok(())
    }

    async fn get(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().get(id).cloned())
    }
}

#[test]
fn a_shared_result_is_read_from_another_state_folder_by_its_principal() {
    let (here, there) = (Bench::new(), Bench::new());
    let copies = Arc::new(CopiesInMemory::default());
    here.store.share_through(copies.clone());
    let (id, _) = here.page_out(text_result(&numbered(9000)));
    assert!(there.refusal(&id, json!({})).starts_with("RESULT_NOT_FOUND"));
    there.store.share_through(copies);
    let arguments = json::of(&json!({ "id": id }));
    assert!(
        there.runtime.block_on(there.store.read(Some(&arguments), Some("guest"), LOCAL)).is_err()
    );
    assert_eq!(there.read_text(&id, json!({ "line": 9000 })), "line 9000\n");
}
