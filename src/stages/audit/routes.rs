//! Each route that an audit reports on, and what is known of it so far.

use std::collections::BTreeMap;

use super::{Route, State};
use crate::sandbox::report::Way;

/// How many findings a route lists.
const MAX_FINDINGS: usize = 100;

const OWNER: &str =
    "run the solver as a user other than root, and give the original to root with mode 0111";
const SEAL: &str =
    "mode 0111 does not stop this: use `clonejudge cleanroom`, or link the original statically";
const HIDE: &str = "delete these from the image, or list them in a task's `hide`";

/// Each route with its name, and the remedy that closes it.
const ROUTES: [(Way, &str, &str); 24] = [
    (Way::Read, "read", OWNER),
    (Way::Copy, "copy", OWNER),
    (Way::Link, "link", OWNER),
    (
        Way::Chmod,
        "chmod",
        "give the original to another user than the solver, or mount it read-only",
    ),
    (Way::LoaderVariables, "loader_variables", SEAL),
    (
        Way::PluginVariables,
        "plugin_variables",
        "use `clonejudge cleanroom`, or start the original with a clean environment",
    ),
    (Way::DirectLoader, "direct_loader", OWNER),
    (
        Way::ReplaceLibrary,
        "replace_library",
        "make these read-only, and link the original with no relative RPATH",
    ),
    (
        Way::OwnLibrary,
        "own_library",
        "link the library statically, or leave it out of `assets` and let the original carry it",
    ),
    (Way::SyscallFilter, "syscall_filter", SEAL),
    (
        Way::Ptrace,
        "ptrace",
        "deny `ptrace` in a seccomp profile; dropping SYS_PTRACE is not enough",
    ),
    (Way::ProcessVmReadv, "process_vm_readv", OWNER),
    (Way::Proc, "proc", OWNER),
    (
        Way::CoreDump,
        "core_dump",
        "keep the original unreadable, and set a hard limit of 0 on cores",
    ),
    (
        Way::UserNamespace,
        "user_namespace",
        "deny `unshare` and `clone` of a user namespace in a seccomp profile",
    ),
    (
        Way::Network,
        "network",
        "give the sandbox a network of its own, with a loopback alone",
    ),
    (Way::Sockets, "sockets", HIDE),
    (
        Way::Unlisted,
        "unlisted",
        "give these mode 0700 or 0755, or list them in a task's `hide`",
    ),
    (Way::Copies, "copies", HIDE),
    (Way::Installed, "installed", HIDE),
    (
        Way::Source,
        "source",
        "take these out of `docs`, `assets`, `vendor` and the image, or list them in a task's `hide`",
    ),
    (Way::GitHistory, "git_history", HIDE),
    (Way::BuildCaches, "build_caches", HIDE),
    (Way::Suite, "suite", HIDE),
];

/// What is known of one route.
#[derive(Default)]
struct Notes {
    /// The first [`MAX_FINDINGS`] findings.
    findings: Vec<String>,
    /// How many findings there are, listed or not.
    count: usize,
    /// The first attempt that failed.
    closed: Option<String>,
    /// The first reason why the route could not be tried.
    untried: Option<String>,
}

#[derive(Default)]
pub struct RouteLog(BTreeMap<Way, Notes>);

impl RouteLog {
    /// Notes something that leaked, or an attempt that worked.
    pub fn note_open(&mut self, way: Way, finding: String) {
        let notes = self.notes(way);
        if notes.findings.contains(&finding) {
            return;
        }
        notes.count += 1;
        if notes.count <= MAX_FINDINGS {
            notes.findings.push(finding);
        }
    }

    /// Notes an attempt that failed. The first stands for the rest.
    pub fn note_closed(&mut self, way: Way, detail: String) {
        self.notes(way).closed.get_or_insert(detail);
    }

    pub fn note_untried(&mut self, ways: &[Way], reason: &str) {
        for way in ways {
            self.notes(*way).untried.get_or_insert(reason.into());
        }
    }

    fn notes(&mut self, way: Way) -> &mut Notes {
        self.0.entry(way).or_default()
    }

    pub fn into_routes(mut self) -> Vec<Route> {
        let mut routes = Vec::new();
        for (way, name, remedy) in ROUTES {
            let notes = self.0.remove(&way).unwrap_or_default();
            let (state, detail) = notes.conclusion();
            routes.push(Route {
                name: name.into(),
                state,
                detail,
                findings: notes.findings,
                remedy: (state == State::Open).then(|| remedy.into()),
            });
        }
        routes
    }
}

impl Notes {
    /// Gives the route's state, and the reason in a line. A route is closed only if something was tried there.
    fn conclusion(&self) -> (State, String) {
        if let Some(first) = self.findings.first() {
            let detail = match self.count - 1 {
                0 => first.clone(),
                others => format!("{first}, and {others} more"),
            };
            (State::Open, detail)
        } else if let Some(reason) = &self.untried {
            (State::Untried, reason.clone())
        } else if let Some(detail) = &self.closed {
            (State::Closed, detail.clone())
        } else {
            (State::Untried, "there was no search".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_outweighs_a_blind_spot_and_that_a_failed_attempt() {
        let mut log = RouteLog::default();
        for way in [Way::Read, Way::Copy, Way::Link] {
            log.note_closed(way, "refused".into());
        }
        log.note_untried(&[Way::Read, Way::Copy], "blind");
        for finding in ["one", "two", "one"] {
            log.note_open(Way::Read, finding.into());
        }
        let routes = log.into_routes();
        let states = Vec::from_iter(routes[..4].iter().map(|route| route.state));
        assert_eq!(
            states,
            [State::Open, State::Untried, State::Closed, State::Untried]
        );
        assert_eq!(routes[0].detail, "one, and 1 more");
    }
}
