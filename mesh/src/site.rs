//! The dashboard's files, which the gateway serves from its own memory.

use std::{fs, path::Path};

use include_dir::{Dir, DirEntry};
use minijinja::{Value, context};
use serde_json::json;

use crate::DashboardConfig;

/// Under Envoy's working directory. `envoy/gateway_site.yaml` names it too.
const DIRECTORY: &str = "site";

/// The dashboard, and what it needs to know about its mesh.
#[derive(Clone, Debug)]
pub struct Site {
    pub files: &'static Dir<'static>,
    pub config: DashboardConfig,
    pub temporal_namespace: String,
}

impl Site {
    /// Writes the files under `directory`, and describes them for the templates.
    pub(crate) fn write(&self, directory: &Path) -> anyhow::Result<Value> {
        let root = directory.join(DIRECTORY);
        // An earlier build's files have other names.
        let _ = fs::remove_dir_all(&root);
        fs::create_dir_all(&root)?;
        self.files.extract(&root)?;

        let settings = json!({
            "temporalUi": self.config.temporal_ui,
            "temporalNamespace": self.temporal_namespace,
        });
        let documents = [("settings.json", settings), ("openapi.json", proto::openapi::document())];
        for (name, document) in &documents {
            fs::write(root.join(name), document.to_string())?;
        }
        Ok(context! {
            files => names(self.files),
            documents => Value::from_iter(documents.map(|(name, _)| name)),
            dev_server => self.config.dev_server.map(crate::envoy::socket),
        })
    }
}

fn names(directory: &Dir) -> Vec<String> {
    let each = directory.entries().iter().flat_map(|entry| match entry {
        DirEntry::Dir(inner) => names(inner),
        DirEntry::File(file) => vec![file.path().display().to_string()],
    });
    each.collect()
}
