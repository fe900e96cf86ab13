//! The manual's links.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    /// Those within the repository, images included.
    links: Vec<String>,
}

impl Page {
    fn parse(text: &str) -> Self {
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) if !dest_url.contains(':') => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading.push_str(&text),
                Event::End(TagEnd::Heading(_)) => _ = page.anchors.insert(anchor(&heading)),
                _ => {}
            }
        }
        page
    }
}

/// As GitHub derives it from a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "").replace(' ', "-")
}

fn pages(root: &Path) -> Result<BTreeMap<PathBuf, Page>> {
    let mut pages = BTreeMap::new();
    for entry in fs::read_dir(root)?.chain(fs::read_dir(root.join("docs"))?) {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.insert(path.canonicalize()?, Page::parse(&fs::read_to_string(&path)?));
        }
    }
    Ok(pages)
}

#[test]
fn every_link_resolves_and_the_readme_lists_every_page() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let (pages, readme) = (pages(&root)?, root.join("README.md"));
    let mut unlisted: BTreeSet<_> = pages.keys().filter(|path| path.starts_with(root.join("docs"))).collect();
    let mut faults = Vec::new();
    for (path, link) in pages.iter().flat_map(|(path, page)| page.links.iter().map(move |link| (path, link))) {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
        let Some(target) = target.canonicalize().ok().filter(|target| target.starts_with(&root)) else {
            faults.push(format!("{}: {link}: no such file in the repository", path.display()));
            continue;
        };
        if !anchor.is_empty() && !pages.get(&target).is_some_and(|page| page.anchors.contains(anchor)) {
            faults.push(format!("{}: {link}: no such heading", path.display()));
        }
        if *path == readme {
            unlisted.remove(&target);
        }
    }
    faults.extend(unlisted.iter().map(|path| format!("{}: add it to the README's index", path.display())));
    assert!(pages.contains_key(&readme) && faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}
