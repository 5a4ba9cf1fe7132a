//! What a process tells the run that started it: one line of JSON for each record.

use std::fs::{self, File};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use wavetrap_finding::{Scene, Violation};

use crate::{Fault, Folder};

/// One thing that a virtual GPU has to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// A kernel or a copy did wrong.
    Saw(Box<Sighting>),
    /// This many more lanes did the same as the process's sighting with this number, from 0.
    SawAgain(usize, u64),
    /// The program needs something that wavetrap lacks, and was stopped or told so.
    Unsupported(String),
    /// A fault was acted out, on the GPU with this index.
    Injected(Fault, Option<u32>),
}

/// A violation and its launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// What happened.
    pub violation: Violation,
    /// The code around it.
    pub scene: Scene,
    /// The launch's number among those of all processes; none for a copy.
    pub launch: Option<u64>,
    /// Its grid in work-items, and the size of its groups.
    pub shape: Option<[[u64; 3]; 2]>,
    /// Where it had its arguments.
    pub kernarg: Option<u64>,
    /// The index of the GPU.
    pub gpu: u32,
    /// The process.
    pub pid: u32,
    /// The rank that a launcher gave the process.
    pub rank: Option<u64>,
}

/// The records of one process.
pub struct Journal(File);

impl Journal {
    /// Starts one. That it exists says that the process opened the driver.
    pub fn create(folder: &Folder) -> io::Result<Self> {
        let file = tempfile::Builder::new()
            .append(true)
            .tempfile_in(folder.journals())?;
        Ok(Self(file.keep()?.0))
    }

    /// Appends a record in one write.
    pub fn append(&self, record: &Record) -> io::Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        (&self.0).write_all(&line)
    }

    /// The records of each process. One that was killed in mid-line loses that line.
    pub(crate) fn read_all(folder: &Folder) -> io::Result<Vec<Vec<Record>>> {
        let read = |entry: io::Result<fs::DirEntry>| {
            let reader = io::BufReader::new(File::open(entry?.path())?);
            let records = serde_json::Deserializer::from_reader(reader).into_iter();
            Ok(records.map_while(Result::ok).collect())
        };
        fs::read_dir(folder.journals())?.map(read).collect()
    }
}
