//! The dashboard's files. It has no process of its own: the gateway serves them.

use include_dir::{Dir, include_dir};

/// What `build.rs` made of `src/`. Scripts and styles are gzipped, as `FILE.gz`.
pub static FILES: Dir = include_dir!("$OUT_DIR/site");
