//! What a trial build made and installed.

use std::{cmp::Reverse, collections::BTreeSet};

/// A script that prints the listing.
pub const SCRIPT: &str = include_str!("found.sh");

/// A line of the listing.
pub struct Found {
    /// One of `file`, `program`, `program-with-assets` and `installed`.
    kind: String,
    pub size: u64,
    /// The path from the source's folder or, for an installed file, from the prefix.
    pub path: String,
}

impl Found {
    fn parse(line: &str) -> Option<Self> {
        let (kind, rest) = line.split_once('\t')?;
        let (size, path) = rest.split_once('\t')?;
        Some(Self {
            kind: kind.into(),
            size: size.trim().parse().ok()?,
            path: path.into(),
        })
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn reads_assets(&self) -> bool {
        self.kind == "program-with-assets"
    }

    fn is_test(&self) -> bool {
        self.path.contains("test")
    }
}

pub struct Listing(Vec<Found>);

impl Listing {
    pub fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(Found::parse).collect())
    }

    /// The files that the build made in the source's folder.
    pub fn made(&self) -> impl Iterator<Item = &Found> {
        self.0.iter().filter(|file| file.kind != "installed")
    }

    pub fn installed(&self) -> impl Iterator<Item = &Found> {
        self.0.iter().filter(|file| file.kind == "installed")
    }

    fn programs(&self) -> impl Iterator<Item = &Found> {
        let is_program = |file: &&Found| file.kind.starts_with("program");
        let programs = self.0.iter().filter(is_program);
        programs.filter(|file| !file.name().contains(".so"))
    }

    fn is_installed(&self, program: &Found) -> bool {
        let mut installed = self.installed();
        installed.any(|file| !file.path.starts_with("lib") && file.name() == program.name())
    }

    /// The likeliest of the programs to be the one that is called `name`.
    pub fn main_program(&self, name: &str) -> Option<&Found> {
        self.programs().max_by_key(|program| {
            let has_similar_name = name.contains(program.name()) || program.name().contains(name);
            // Each of these counts for more than all that follow it.
            (
                program.name() == name,
                self.is_installed(program),
                !program.is_test(),
                has_similar_name,
                program.size,
                Reverse(&program.path),
            )
        })
    }

    /// The names of the programs besides `chosen` that are meant for users.
    pub fn other_programs(&self, chosen: &Found) -> Vec<String> {
        let installs_programs = self.programs().any(|program| self.is_installed(program));
        let mut names = BTreeSet::new();
        for program in self.programs() {
            let is_for_users = if installs_programs {
                self.is_installed(program)
            } else {
                !program.is_test()
            };
            if is_for_users && program.name() != chosen.name() {
                names.insert(program.name().to_owned());
            }
        }
        names.into_iter().collect()
    }
}
