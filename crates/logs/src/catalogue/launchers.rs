//! Launchers and signal handlers. They report no fault, but can say which task aborted.

use crate::blocks;

messages! {
    "slurm.aborted" ["Aborted"] NoGpuFault Exit ABORTED
        r"srun: error: (?<host>[^:\s]+): task (?<rank>\d+): Aborted";
    "slurm.many_aborted" ["Aborted"] NoGpuFault Exit ABORTED
        r"srun: error: \S+ tasks (?<rank>\d+)[,-](?<other_rank>\d+)\S* Aborted";
    "mpi.aborted" ["on signal 6", "from signal 6"] NoGpuFault Exit ABORTED
        r"rank (?<rank>\d+) (?:with PID \d+ on node \S+ exited on|died from) signal 6\b";
    "torchrun.aborted" ["(local_rank: "] NoGpuFault Exit ABORTED
        r"\brank\s*: (?<rank>\d+) \(local_rank: " then blocks::torchrun_exit;
    "handler.aborted_rank" ["Aborted", "SIGABRT"] NoGpuFault Exit ABORTED
        r"(?i:signal)\W+(?:Aborted|SIGABRT).* (?:from|on|in) (?:world |MPI )?rank (?<rank>\d+)";
    "handler.aborted" ["Aborted", "SIGABRT", "ignal 6"] NoGpuFault Exit ABORTED
        r"(?i:(?:\b|mpi_)(?:rank|task|proc)[\W_]{0,3}(?<rank>\d+)\b.*)?(?:(?:Signal|[Ee]rror): Aborted|(?i:received|caught|got) (?:signal:? )?(?:SIGABRT|6\b)|SIGABRT received)"
        unless r"(?i)local.rank";
    "host.crash" ["egmentation fault", "segfault at"] NoGpuFault Echo HOST_CRASH
        r"Segmentation fault|segfault at [[:xdigit:]]+ ip";
}
