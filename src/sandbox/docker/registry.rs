//! Pulls images from registries, with the logins that the user has given Docker.

use std::collections::HashMap;

use bollard::{
    auth::DockerCredentials, models::ProgressDetail, query_parameters::CreateImageOptions,
};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::StreamExt;

use super::daemon::{Daemon, failure};
use crate::{Error, Event, Result, Stage, base::monitor::Monitor};

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

impl Daemon {
    pub(super) fn pull(&self, monitor: &Monitor, name: &str, platform: &str) -> Result<()> {
        monitor.start(Stage::Pulling);
        let options = CreateImageOptions {
            from_image: Some(name.into()),
            // With no tag, the daemon would pull every one.
            tag: (!has_tag(name)).then(|| "latest".into()),
            platform: platform.into(),
            ..Default::default()
        };
        let credentials = credentials(registry(name))?;
        let pulled = self.follow(monitor, |client, events| async move {
            let mut reports = client.create_image(Some(options), None, credentials);
            let mut layers = HashMap::new();
            while let Some(report) = reports.next().await.transpose()? {
                if report.status.as_deref() == Some("Downloading")
                    && let Some(progress) = report.progress_detail
                {
                    layers.insert(report.id, progress);
                    let _ = events.send(total_progress(layers.values()));
                }
            }
            Ok(())
        })?;
        let remedy = "check `image` in task.toml; for a private one, run `docker login`";
        pulled
            .map_err(failure(&format!("pull the image {name}")))
            .map_err(|error| error.remedy(remedy))
    }
}

fn total_progress<'a>(layers: impl Iterator<Item = &'a ProgressDetail>) -> Event {
    let bytes = |count: Option<i64>| count.unwrap_or(0).max(0) as u64;
    let mut done = 0;
    let mut total = 0;
    for layer in layers {
        done += bytes(layer.current);
        total += bytes(layer.total);
    }
    Event::Downloaded { done, total }
}

/// Whether an image's name ends in a tag or a digest.
fn has_tag(image: &str) -> bool {
    let last_part = image.rsplit('/').next().unwrap_or_default();
    last_part.contains([':', '@'])
}

/// The user's logins, by registry, for the images that a Dockerfile may start from.
pub fn logins_for(dockerfile: &str) -> Result<HashMap<String, DockerCredentials>> {
    let mut logins = HashMap::new();
    for registry in possible_bases(dockerfile).map(registry) {
        if let Some(login) = credentials(registry)? {
            logins.insert(registry.to_owned(), login);
        }
    }
    Ok(logins)
}

/// The words of a Dockerfile that may name an image to start from.
fn possible_bases(dockerfile: &str) -> impl Iterator<Item = &str> {
    let may_name_an_image = |line: &&str| {
        let instruction = line.split_whitespace().next().unwrap_or_default();
        matches!(instruction.to_uppercase().as_str(), "FROM" | "ARG")
    };
    dockerfile
        .lines()
        .filter(may_name_an_image)
        .flat_map(|line| line.split([' ', '\t', '=', '"']).skip(1))
}

/// The key under which `docker login` keeps the credentials for an image.
fn registry(image: &str) -> &str {
    let Some((first_part, _)) = image.split_once('/') else {
        return DOCKER_HUB;
    };
    let is_host = first_part.contains(['.', ':']) || first_part == "localhost";
    if is_host && !first_part.ends_with("docker.io") {
        first_part
    } else {
        DOCKER_HUB
    }
}

/// The login for a registry, from the user's Docker settings or the credential helper that they
/// name.
fn credentials(registry: &str) -> Result<Option<DockerCredentials>> {
    let mut login = DockerCredentials {
        serveraddress: Some(registry.into()),
        ..Default::default()
    };
    match docker_credential::get_credential(registry) {
        Ok(DockerCredential::IdentityToken(token)) => login.identitytoken = Some(token),
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            login.username = Some(name);
            login.password = Some(password);
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            let message = format!("Docker's stored login for {registry} cannot be read");
            return Err(Error::infrastructure(message).remedy("run `docker login` again"));
        }
        // A helper fails when it has no login for a registry, and public images need none.
        Err(_) => return Ok(None),
    }
    Ok(Some(login))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_first_part_that_looks_like_a_host_is_a_registry() {
        assert_eq!(registry("ghcr.io/owner/tool"), "ghcr.io");
        assert_eq!(registry("localhost:5000/tool"), "localhost:5000");
        for image in ["debian:12", "owner/tool", "docker.io/library/debian"] {
            assert_eq!(registry(image), DOCKER_HUB, "{image}");
        }
    }

    #[test]
    fn a_port_is_no_tag() {
        assert!(has_tag("debian:12"));
        assert!(has_tag("debian@sha256:00"));
        assert!(!has_tag("localhost:5000/tool"));
    }
}
