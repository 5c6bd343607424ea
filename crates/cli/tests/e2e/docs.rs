//! Every grpcurl and curl example in the docs, run in order against a stack with default settings.
//! What a page shows of a reply must be in the real one. A `…` in a string stands for the rest of it.

use std::{env, fs, path::Path};

use stack::tools::Tool;
use tokio::process::Command;

use crate::harness::{Mesh, eventually, is_part_of, text};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const WALKTHROUGH: &str = "chaos.md";

/// Each command of a page's `console` blocks, with the output that it shows.
fn examples(page: &Path) -> Vec<(String, String)> {
    // A command goes on over the lines that are indented by four.
    let page = fs::read_to_string(page).unwrap().replace("\\\n", "\n").replace("\n    ", " ");
    let blocks = page.split("```console").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let examples: Vec<_> = blocks
        .flat_map(|block| block.split("\n$ ").skip(1))
        .map(|example| example.split_once('\n').unwrap_or((example, "")))
        .filter(|(command, _)| is_call(command))
        .map(|(command, shown)| (command.to_owned(), shown.to_owned()))
        .collect();
    let calls = page.lines().filter(|line| is_call(line.trim_start_matches(['$', ' '])));
    assert_eq!(examples.len(), calls.count(), "a call is outside a console block");
    examples
}

fn is_call(command: &str) -> bool {
    command.starts_with("grpcurl -") || command.starts_with("curl -")
}

async fn follow(page: &Path) {
    let examples = examples(page);
    if examples.is_empty() {
        return;
    }
    let mesh = Mesh::start("").await;
    let [grpcurl, curl] =
        [Tool::Grpcurl, Tool::Curl].map(|tool| tool.ensure().unwrap().with_file_name(""));
    let path = format!("{}:{}:{}", grpcurl.display(), curl.display(), env::var("PATH").unwrap());

    for (command, shown) in examples {
        let command = command.replace("localhost:8080", &mesh.address.to_string());
        let run = async || {
            let output = Command::new("sh")
                .args(["-c", &command])
                .env("PATH", &path)
                .output()
                .await
                .unwrap();
            (
                &command,
                output.status.success(),
                [text(&output.stdout), text(&output.stderr)].concat(),
            )
        };
        let is_as_shown =
            |(_, succeeded, real): &(_, bool, String)| match serde_json::from_str(&shown) {
                Ok(shown) => serde_json::from_str(real).is_ok_and(|real| is_part_of(&shown, &real)),
                // A reply that is not shown is no error.
                Err(_) if shown.trim().is_empty() => *succeeded && !real.starts_with(r#"{"code":"#),
                Err(_) => shown.lines().all(|line| real.contains(line.trim())),
            };
        // Emails and vouchers follow a moment after their cause.
        if ["/emails", "/vouchers"].iter().any(|list| command.contains(list)) {
            eventually(run, is_as_shown).await;
        } else {
            let seen = run().await;
            assert!(is_as_shown(&seen), "{}: {seen:#?}", page.display());
        }
    }
}

#[tokio::test]
async fn the_examples_of_each_page_work() {
    follow(&Path::new(ROOT).join("README.md")).await;
    for page in fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|page| page.unwrap().path())
    {
        if page.extension().is_some_and(|kind| kind == "md") && !page.ends_with(WALKTHROUGH) {
            follow(&page).await;
        }
    }
}

/// Apart from the others, since it waits out the default retry policy twice.
#[tokio::test]
async fn the_chaos_walkthrough_works() {
    follow(&Path::new(ROOT).join("docs").join(WALKTHROUGH)).await;
}
