//! The owner's side of a worker process.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::protocol::{receive, send};
use crate::{Refusal, Request};

/// How long a process gets to end. One whose GPU is stuck may not end even when killed.
const GRACE: Duration = Duration::from_secs(5);
/// How much is kept of the end of the runtime's messages, and of what one kernel prints.
const TEXT_BYTES: u64 = 1 << 20;

/// A process that has HIP loaded. Dropping it kills the process.
pub struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    stdout: File,
    stderr: File,
    /// How much of stdout has been handed out.
    printed: u64,
}

/// Why a request got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// HIP refused it.
    #[error(transparent)]
    Refused(Refusal),
    /// The worker is gone.
    #[error("{}", .0.ending)]
    Lost(Loss),
}

/// The end of a worker.
#[derive(Clone, Debug)]
pub struct Loss {
    /// How it came.
    pub ending: Ending,
    /// The last that the runtime wrote to stderr.
    pub messages: String,
}

/// How a worker ended.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Ending {
    /// By itself.
    #[error("the process that ran HIP ended with {0}")]
    Died(ExitStatus),
    /// It was killed, having not answered in this time.
    #[error("the GPU did not answer within {0:?}")]
    Silent(Duration),
    /// It was killed, having reported an error that leaves the device unusable.
    #[error(transparent)]
    Failed(Refusal),
}

impl Worker {
    /// Starts a command that calls [`serve`](crate::serve).
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command
            .stdin(OwnedFd::from(theirs))
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            // Else newer runtimes keep the faulting address to themselves.
            .env("HIP_SKIP_ABORT_ON_GPU_ERROR", "0")
            .env("HSA_DISABLE_COREDUMP_ON_EXCEPTION", "1")
            // Else the runtime would record the replay over the recording.
            .env_remove("HIP_HRR_CAPTURE_OUTPUT");
        // SAFETY: `prepare` makes only system calls.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;
        let socket = BufReader::new(ours);
        Ok(Self {
            child,
            socket,
            stdout,
            stderr,
            printed: 0,
        })
    }

    /// Sends a request and its bytes, and gives the answer and its bytes. Kills a worker that takes
    /// longer than `patience`.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        bytes: &[u8],
        patience: Option<Duration>,
    ) -> Result<(T, Vec<u8>), Error> {
        let ending = match self.exchange(request, bytes, patience) {
            Ok((Ok(answer), bytes)) => return Ok((answer, bytes)),
            Ok((Err(refusal), _)) if !is_fatal(&refusal) => return Err(Error::Refused(refusal)),
            Ok((Err(refusal), _)) => Ending::Failed(refusal),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Ending::Silent(patience.unwrap_or_default())
            }
            Err(error) => self.wait().map_or_else(
                || Ending::Failed(Refusal::new(error.to_string())),
                Ending::Died,
            ),
        };
        self.kill();
        let start = length(&self.stderr).saturating_sub(TEXT_BYTES);
        Err(Error::Lost(Loss {
            ending,
            messages: text(&self.stderr, start),
        }))
    }

    /// What kernels have printed since this was last called.
    pub fn printed(&mut self) -> String {
        let start = std::mem::replace(&mut self.printed, length(&self.stdout));
        text(&self.stdout, start)
    }

    fn exchange<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        bytes: &[u8],
        patience: Option<Duration>,
    ) -> io::Result<(Result<T, Refusal>, Vec<u8>)> {
        let socket = self.socket.get_ref();
        socket.set_read_timeout(patience)?;
        socket.set_write_timeout(patience)?;
        send(socket, request, bytes)?;
        receive(&mut self.socket)
    }

    fn kill(&mut self) {
        // It fails only if there is nothing left to kill.
        let _ = self.child.kill();
        self.wait();
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < GRACE => sleep(Duration::from_millis(2)),
                status => return status.ok().flatten(),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs between `fork` and `exec`. The worker can do without any of it.
fn prepare() -> io::Result<()> {
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the only pointer is to a local.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        // The old layout maps from the bottom up, which leaves free the addresses that programs have.
        libc::personality(libc::ADDR_COMPAT_LAYOUT as _);
    }
    Ok(())
}

/// An uncorrectable memory error, an illegal address, a time-out, an assertion, a failed launch.
fn is_fatal(refusal: &Refusal) -> bool {
    matches!(refusal.code, Some(214 | 700 | 702 | 710 | 719))
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

/// The worker shares the file's position, so this leaves it alone.
fn text(file: &File, start: u64) -> String {
    let mut bytes = vec![0; length(file).saturating_sub(start).min(TEXT_BYTES) as usize];
    let read = file.read_at(&mut bytes, start).unwrap_or(0);
    String::from_utf8_lossy(&bytes[..read]).into_owned()
}
