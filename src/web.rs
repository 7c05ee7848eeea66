//! What every request of ours to the web has in common.

use std::{sync::Arc, time::Duration};

use ureq::{
    Agent,
    config::ConfigBuilder,
    tls::{Certificate, RootCerts, TlsConfig},
    typestate::AgentScope,
};

const CONNECT_TIME: Duration = Duration::from_secs(20);

/// With the system's certificates, and `time` for a whole request.
pub fn settings(time: Duration) -> ConfigBuilder<AgentScope> {
    let roots = rustls_native_certs::load_native_certs().certs;
    #[allow(deprecated, reason = "it is the one that the Docker client is built with")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())));
    Agent::config_builder().tls_config(tls.build()).timeout_connect(Some(CONNECT_TIME)).timeout_global(Some(time))
}
