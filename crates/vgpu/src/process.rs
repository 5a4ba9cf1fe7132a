//! Starting the program, and waiting for it.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::{Error, Folder, Journal, Machine, Record};

/// How a program ended, and what its GPUs reported.
#[derive(Debug)]
pub struct Ended {
    /// The program's own status.
    pub status: ExitStatus,
    pub(crate) launches: u64,
    /// Of each process that opened the driver.
    pub(crate) journals: Vec<Vec<Record>>,
}

/// Runs a command to its end, with `preload`, the bytes of the library, answering for the GPUs.
pub fn run(machine: &Machine, preload: &[u8], mut command: Command) -> Result<Ended, Error> {
    let temporary = tempfile::Builder::new().prefix("wavetrap-").tempdir()?;
    let folder = Folder::create(temporary.path(), machine)?;
    let mut library = memory_file(c"wavetrap-vgpu")?;
    library.write_all(preload)?;
    // A path through /proc has no space or colon to confuse the loader, and no `noexec` mount.
    let mut libraries = OsString::from(format!(
        "/proc/{}/fd/{}",
        std::process::id(),
        library.as_raw_fd()
    ));
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        libraries.extend([":".into(), others]);
    }
    command
        .env("LD_PRELOAD", libraries)
        .env(Folder::VARIABLE, folder.path());
    let status = wait_for(command)?;
    Ok(Ended {
        status,
        launches: folder.launches()?,
        journals: Journal::read_all(&folder)?,
    })
}

/// A new, empty file that has no path and that no `exec` inherits.
pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// Outlives whatever signal ends the program, so that there is a report.
fn wait_for(mut command: Command) -> Result<ExitStatus, Error> {
    let passed_on = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    // Catching what `nohup` or a shell ignores would give the program the default action back.
    let caught = passed_on.into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught.chain([SIGCHLD]))?;
    // SAFETY: the closure makes one system call. Whoever kills us means to kill the program.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        })
    };
    let mut child = command.spawn().map_err(|cause| Error::Start {
        program: command.get_program().into(),
        cause,
    })?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the kernel sent, such as a terminal's Ctrl-C, has reached the program too.
        for signal in signals
            .wait()
            .filter(|signal| signal.si_code <= libc::SI_USER)
        {
            // SAFETY: the child has not been reaped, so the pid is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, signal.si_signo) };
        }
    }
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
