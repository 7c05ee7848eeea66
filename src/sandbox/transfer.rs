//! Copies trees of files into and out of a running sandbox.

use std::{
    io::{self, Read},
    path::Path,
};

use super::{
    Sandbox,
    connection::out_of_turn,
    protocol::{self, Request, Response, Rights},
};
use crate::{
    Error, Result,
    base::tree::{self, Fault, Quota, Walk, Writer},
};

/// Whether a tree arrived. The error is the reason that it could not, for which the sandbox is not
/// at fault.
pub type Moved = Result<(), String>;

impl Sandbox {
    /// Copies a tree of the host's into the sandbox.
    pub fn put(&mut self, walk: &Walk, target: &str) -> Result<Moved> {
        self.put_with(Rights::Supervisor, walk, target.as_ref())
    }

    pub fn put_with(&mut self, rights: Rights, walk: &Walk, target: &Path) -> Result<Moved> {
        let moved = self.send_tree(rights, walk, target);
        moved.map_err(|error| self.explain_loss(error))
    }

    fn send_tree(&mut self, rights: Rights, walk: &Walk, target: &Path) -> Result<Moved> {
        let connection = &mut self.connection;
        connection.send(&Request::Put(target.into(), rights))?;
        let sent = walk.each(|entry, content| {
            let announcement = Request::Entry(Some(entry.clone()));
            protocol::send(connection, &announcement)
                .map_err(|error| Fault::Write(target.into(), error))?;
            tree::copy_content(entry, content, connection)
        });
        match sent {
            Ok(()) => connection.send(&Request::Entry(None))?,
            Err(fault @ Fault::Write(..)) => return Err(connection.lost(&fault)),
            Err(fault) => return Err(Error::of_tree(walk.root, fault)),
        }
        match connection.receive()? {
            Response::Ready => Ok(Ok(())),
            Response::Refused(reason) => Ok(Err(reason)),
            _ => Err(out_of_turn()),
        }
    }

    /// Copies a file or tree out of the sandbox. Links are followed inside the sandbox, or not at
    /// all.
    pub fn get(
        &mut self,
        source: &str,
        follow: bool,
        target: &Path,
        quota: Quota,
    ) -> Result<Moved> {
        let writer = Writer::new(target, quota);
        self.get_with(Rights::Supervisor, source.as_ref(), follow, writer)
    }

    pub fn get_with(
        &mut self,
        rights: Rights,
        source: &Path,
        follow: bool,
        writer: Writer,
    ) -> Result<Moved> {
        let moved = self.receive_tree(rights, source, follow, writer);
        moved.map_err(|error| self.explain_loss(error))
    }

    fn receive_tree(
        &mut self,
        rights: Rights,
        source: &Path,
        follow: bool,
        mut writer: Writer,
    ) -> Result<Moved> {
        self.connection.send(&Request::Get {
            path: source.into(),
            follow,
            rights,
        })?;
        let mut written = Ok(());
        loop {
            let entry = match self.connection.receive()? {
                Response::Entry(Some(entry)) => entry,
                Response::Entry(None) => break,
                Response::Refused(reason) => return Ok(Err(reason)),
                _ => return Err(out_of_turn()),
            };
            let mut content = (&mut self.connection).take(entry.size());
            if written.is_ok() {
                written = writer.add(&entry, &mut content);
            }
            // After a fault the rest is still read, so that the connection stays usable.
            io::copy(&mut content, &mut io::sink())
                .map_err(|error| self.connection.lost(&error))?;
        }
        match written.and_then(|()| writer.finish()) {
            Ok(()) => Ok(Ok(())),
            Err(Fault::Refused(reason)) => Ok(Err(reason)),
            Err(fault @ Fault::Write(..)) => Err(Error::of_tree(source, fault)),
            Err(fault) => Err(self.connection.lost(&fault)),
        }
    }
}
