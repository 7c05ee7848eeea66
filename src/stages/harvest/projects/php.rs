//! PHP projects, tested by PHPUnit.

use std::{fs, process::Command};

use serde_json::json;

use super::{Fetch, Project, Recipe, json};
use crate::{
    Result,
    base::error::IoContext,
    original::build::fetch::run,
    stages::{harvest::split::Split, patch::Results},
};

/// Composer's autoloader looks for the project beside `vendor`, so that is copied. Composer needs no
/// network to write the autoloader, but it will not start without certificates unless it is told to.
const SETUP: &str = r#"if [ -d /dependencies/vendor ]; then cp -R /dependencies/vendor .; fi
mkdir /tmp/composer
echo '{"config": {"disable-tls": true}}' >/tmp/composer/config.json
COMPOSER_HOME=/tmp/composer composer dump-autoload --no-interaction --no-scripts --no-plugins || true
"#;
const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

pub const PROJECT: Project = Project {
    languages: &["php"],
    marker: None,
    tool: "php",
    version: "php -r 'echo PHP_MAJOR_VERSION, \".\", PHP_MINOR_VERSION, \".\", PHP_RELEASE_VERSION;'",
    manifests: &["composer.json", "composer.lock"],
    fetch,
    recipe,
};

fn recipe(split: &Split) -> Recipe {
    let mut command =
        String::from("PATH=vendor/bin:$PATH phpunit --log-junit \"$CLONEJUDGE_JUNIT\"");
    if SETTINGS.iter().all(|name| split.before(name).is_empty()) {
        if !split.before("composer.json").is_empty() {
            command += " --bootstrap vendor/autoload.php";
        }
        command += " tests";
    }
    Recipe {
        setup: Some(SETUP),
        protect: &["vendor"],
        ..Recipe::new(command, Results::Junit)
    }
}

/// Composer gets a manifest of our own, so it reads none of the project's settings.
fn fetch(fetch: &Fetch) -> Result<()> {
    let mut wanted = serde_json::Map::new();
    for tree in fetch.trees.iter().rev() {
        let package = json(&fs::read(tree.join("composer.json")).unwrap_or_default());
        for table in ["require", "require-dev"] {
            wanted.extend(package[table].as_object().cloned().unwrap_or_default());
        }
    }
    // The other names are of PHP itself and its extensions.
    wanted.retain(|name, _| name.contains('/'));
    if wanted.is_empty() {
        return Ok(());
    }
    let manifest = json!({ "require": wanted, "config": { "platform": { "php": fetch.version } } });
    fs::write(fetch.target.join("composer.json"), manifest.to_string()).infra_err(&fetch.target)?;
    let mut composer = Command::new("composer");
    composer.current_dir(&fetch.target);
    composer.args(["update", "--no-interaction", "--no-scripts", "--no-plugins"]);
    composer.args(["--no-audit", "--prefer-dist", "--ignore-platform-req=ext-*"]);
    run(&mut composer, "composer", "fetch the packages", &[]).map(drop)
}
