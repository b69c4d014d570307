//! Keeps the files that are generated from the code level with it.

use std::fs;
use std::path::Path;

/// Fails unless the repository's `file` holds `generated`. `CONTRAIL_BLESS=1` makes it so.
pub fn assert_current(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("CONTRAIL_BLESS").is_some_and(|bless| bless == "1") {
        fs::write(&path, generated).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|published| published == generated),
        "{file} is stale; run `CONTRAIL_BLESS=1 cargo test --lib`"
    );
}
