//! Builds programs for the two real MPIs, and starts their jobs.

use std::path::PathBuf;

use super::{Rocprof, program_by};

/// The launchers listen on all addresses, so they get a network that has only `lo`. The second
/// address is for `getaddrinfo`, which otherwise tells Slurm that there is no IPv4.
pub const LOOPBACK: &str =
    "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; ip address add 127.0.0.2/8 dev lo
    echo localhost >/proc/sys/kernel/hostname";

impl Rocprof {
    /// Runs its arguments in such a network.
    pub fn on_loopback() -> Self {
        let unshare = Self::other("unshare").words("--map-root-user --net --uts sh -ec");
        unshare.arg(format!("{LOOPBACK}\nexec \"$@\"")).arg("sh").endless_stdin()
    }

    /// The same, and SIGKILL for the command kills all that it has started. Open MPI names its shared
    /// memory after pids, which such jobs have in common, so each has a `/dev/shm` of its own.
    pub fn killable_on_loopback() -> Self {
        let unshare = Self::on_loopback().words("unshare --pid --fork --kill-child --mount-proc");
        unshare.args(["sh", "-ec", r#"mount -t tmpfs none /dev/shm; exec "$@""#, "sh"])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    Open,
    Mpich,
}

impl Mpi {
    pub const BOTH: [Self; 2] = [Self::Open, Self::Mpich];

    pub fn launcher(self) -> &'static str {
        match self {
            Self::Open => {
                "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none \
                --mca oob_tcp_if_include lo --mca plm_rsh_agent false --mca pml ob1 \
                --mca btl self,vader --mca mpi_yield_when_idle 1"
            }
            Self::Mpich => "mpirun.mpich -launcher fork",
        }
    }

    pub fn run(self) -> Rocprof {
        Rocprof::on_loopback().words(self.launcher())
    }

    /// A `.c` or `.F90` file.
    pub fn program(self, name: &str, flags: &[&str]) -> PathBuf {
        let wrapper = if name.ends_with(".c") { "mpicc" } else { "mpif90" };
        let suffix = if self == Self::Open { "openmpi" } else { "mpich" };
        program_by(&format!("{wrapper}.{suffix}"), name, flags)
    }
}
