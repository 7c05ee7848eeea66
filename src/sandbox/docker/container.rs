//! A container's life: making it, connecting to its streams, and removing it.

use std::{
    fs::File,
    io,
    os::unix::net::UnixStream,
    process,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, UNIX_EPOCH},
};

use bollard::{
    body_try_stream,
    container::{AttachContainerResults, LogOutput},
    models::{ContainerCreateBody, ContainerState},
    query_parameters::{
        AttachContainerOptions, CreateContainerOptions, EventsOptions, StopContainerOptions,
        UploadToContainerOptions,
    },
};
use chrono::DateTime;
use futures_util::{StreamExt, future};
use tokio::io::{AsyncWriteExt, BufReader};

use super::{
    daemon::{Api, Daemon, chunks, failure},
    plan::{self, Root, UPLOAD_DIR},
    shared::Shared,
};
use crate::{
    Error, Result,
    sandbox::{Sandbox, Spec, connection::Connection, protocol::Request, running::Lease},
};

/// How much of our requests is buffered on the way to a container.
const REQUEST_BUFFER: usize = 256 << 10;
/// How often, and how far apart, the daemon is asked whether a container has stopped.
const STOP_CHECKS: usize = 100;
const STOP_CHECK_PAUSE: Duration = Duration::from_millis(50);

/// Removes a container on drop. It is made before the container is, so that a container is removed
/// however far its making got.
#[derive(Debug)]
pub struct Container {
    daemon: Daemon,
    /// The container's name, until it has been removed.
    name: Option<String>,
    volumes: Vec<String>,
    /// A folder whose changes are brought back to the host before the removal.
    shared: Option<Shared>,
}

/// A tar archive to unpack in a container before it starts.
pub struct Upload {
    pub at: &'static str,
    pub archive: File,
}

impl Daemon {
    /// Starts a container of this name, with the supervisor as its first process.
    pub(super) fn start_sandbox(
        &self,
        name: &str,
        image: &str,
        spec: &Spec,
        root: Root,
        cancelled: Arc<AtomicBool>,
    ) -> Result<Sandbox> {
        let shared = match &spec.shared {
            Some((at, folder)) => Some(Shared::new(at, folder)?),
            None => None,
        };
        let plan = plan::plan(name, spec, image, root)?;
        let (connection, container_end) = connect(spec.limits.time, cancelled)?;
        let mut container = Container::new(self, name, plan.volumes);
        let upload = Upload {
            at: UPLOAD_DIR,
            archive: plan.upload,
        };
        self.launch(name.into(), plan.settings, upload, container_end)?;
        // Only a container that has started has work to bring back.
        container.shared = shared;

        let mut sandbox = Sandbox::new(connection, Box::new(container));
        sandbox.connection.send(&match root {
            Root::Confined(_) => Request::UseContainer,
            Root::Writable { .. } => Request::UseImageAsIs,
        })?;
        sandbox.serve(spec)?;
        Ok(sandbox)
    }

    /// Makes a container, unpacks `upload` in it, and starts it with its streams on `socket`.
    pub(super) fn launch(
        &self,
        name: String,
        settings: ContainerCreateBody,
        upload: Upload,
        socket: UnixStream,
    ) -> Result<()> {
        let naming = CreateContainerOptions {
            name: Some(name.clone()),
            ..Default::default()
        };
        let place = UploadToContainerOptions {
            path: upload.at.into(),
            ..Default::default()
        };
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            ..Default::default()
        };
        let started = self.call(|client| async move {
            client.create_container(Some(naming), settings).await?;
            let body = body_try_stream(chunks(upload.archive));
            client.upload_to_container(&name, Some(place), body).await?;
            let attached = client.attach_container(&name, Some(streams)).await?;
            client.start_container(&name, None).await?;
            socket.set_nonblocking(true)?;
            tokio::spawn(bridge(tokio::net::UnixStream::from_std(socket)?, attached));
            Ok(())
        });
        started.map_err(failure("start a container"))
    }

    fn stop_at_once(&self, name: &str) -> Api<()> {
        let name = name.to_owned();
        let options = StopContainerOptions {
            t: Some(0),
            ..Default::default()
        };
        self.call(|client| async move { client.stop_container(&name, Some(options)).await })
    }

    /// Waits a while for a container to stop, since its streams end a moment before the daemon
    /// records why.
    fn final_state(&self, name: &str) -> Api<Option<ContainerState>> {
        let name = name.to_owned();
        self.call(|client| async move {
            for _ in 0..STOP_CHECKS {
                let state = client.inspect_container(&name, None).await?.state;
                if state.as_ref().and_then(|state| state.running) != Some(true) {
                    return Ok(state);
                }
                tokio::time::sleep(STOP_CHECK_PAUSE).await;
            }
            Ok(None)
        })
    }

    /// Whether somebody has asked the daemon to signal a container, as `kill`, `stop` and `rm` do.
    fn has_signalled(&self, name: &str) -> Api<bool> {
        let filters = [("container", name), ("event", "kill")];
        let filters = filters.map(|(key, value)| (key.to_owned(), vec![value.to_owned()]));
        self.call(|client| async move {
            // The daemon's own clock ends the list, since it may run on another machine.
            let now = client.info().await?.system_time.unwrap_or_default();
            let now = DateTime::parse_from_rfc3339(&now).unwrap_or_default();
            let options = EventsOptions {
                since: Some("1".into()),
                until: Some(format!(
                    "{}.{:09}",
                    now.timestamp(),
                    now.timestamp_subsec_nanos()
                )),
                filters: Some(filters.into()),
            };
            let first = client.events(Some(options)).next().await;
            Ok(first.transpose()?.is_some())
        })
    }
}

/// Our end of a container's streams, and the end to give to [`Daemon::launch`].
pub fn connect(
    time_limit: Option<Duration>,
    cancelled: Arc<AtomicBool>,
) -> Result<(Connection, UnixStream)> {
    let cannot_connect =
        |error: io::Error| Error::infrastructure(format!("cannot connect to a container: {error}"));
    let (ours, theirs) = UnixStream::pair().map_err(cannot_connect)?;
    let connection = Connection::new(ours, time_limit, cancelled).map_err(cannot_connect)?;
    connection.check_cancelled()?;
    Ok((connection, theirs))
}

pub fn fresh_name() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    format!("clonejudge-{}-{number}-{now:x}", process::id())
}

/// Carries bytes between our socket and the supervisor's streams, until either side ends.
async fn bridge(socket: tokio::net::UnixStream, streams: AttachContainerResults) {
    let AttachContainerResults {
        mut output,
        mut input,
    } = streams;
    let (mut requests, mut responses) = socket.into_split();
    let send_requests = async move {
        let mut buffered = BufReader::with_capacity(REQUEST_BUFFER, &mut requests);
        let _ = tokio::io::copy_buf(&mut buffered, &mut input).await;
    };
    let return_responses = async move {
        while let Some(Ok(LogOutput::StdOut { message })) = output.next().await {
            if responses.write_all(&message).await.is_err() {
                break;
            }
        }
    };
    future::select(Box::pin(send_requests), Box::pin(return_responses)).await;
}

impl Container {
    pub fn new(daemon: &Daemon, name: &str, volumes: Vec<String>) -> Self {
        Self {
            daemon: daemon.clone(),
            name: Some(name.into()),
            volumes,
            shared: None,
        }
    }
}

impl Lease for Container {
    /// While the supervisor lives it reads the counter itself, which spares a request for each
    /// case.
    fn ran_out_of_memory(&mut self, is_lost: bool) -> bool {
        if is_lost
            && let Some(name) = &self.name
            && let Ok(Some(state)) = self.daemon.final_state(name)
        {
            return state.oom_killed == Some(true);
        }
        false
    }

    /// A daemon that no longer answers has taken its containers with it.
    fn was_killed(&mut self) -> bool {
        let name = self.name.as_ref();
        name.is_some_and(|name| self.daemon.has_signalled(name).unwrap_or(true))
    }

    fn end(&mut self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let Some(name) = self.name.take() else {
            return Ok(warnings);
        };
        if let Some(shared) = self.shared.take() {
            let _ = self.daemon.stop_at_once(&name);
            let remedy = format!(
                "the container {name} is kept, and `clonejudge clean` recovers the work in it"
            );
            warnings = shared
                .bring_back(&self.daemon, &name)
                .map_err(|error| error.remedy(remedy))?;
        }
        self.daemon.remove_container(&name)?;
        for volume in &self.volumes {
            self.daemon.remove_volume(volume)?;
        }
        Ok(warnings)
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::warn!(%error, "a container was not cleaned up");
        }
    }
}
