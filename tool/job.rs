//! The MPI, Slurm, Flux or torchrun job that a process belongs to, as its environment tells.

mod hydra;
mod ranks;

pub use self::ranks::RankSet;
use crate::sys::environment::variable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Equal for the ranks of one job. It can be empty, and not every starter makes it unique.
    pub id: String,
    pub rank: u32,
    pub size: Option<u32>,
    /// The ranks on this host.
    pub local_size: Option<u32>,
    pub several_hosts: bool,
}

impl Job {
    pub fn of_this_process() -> Option<Self> {
        let get = |name: &str| variable(name)?.into_string().ok().filter(|value| !value.is_empty());
        Variables(&get).job(hydra::control_port)
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// A process inherits the variables of every starter above it, and the innermost counts. `srun`
    /// or `mpirun` start torchrun on each host, and `srun` starts the daemons of MPI and of Flux.
    fn job(&self, hydra_name: fn() -> Option<String>) -> Option<Job> {
        let has_false_pals = self.has("FLUX_TASK_RANK") || self.slurm_acts_as_pals();
        let without_false_pals =
            |name: &str| self.0(name).filter(|_| !(has_false_pals && name.starts_with("PALS_")));
        self.torchrun()
            .or_else(|| self.flux())
            .or_else(|| Variables(&without_false_pals).mpi(hydra_name))
            .or_else(|| self.slurm())
    }

    fn has(&self, name: &str) -> bool {
        self.0(name).is_some()
    }

    fn number(&self, names: &[&str]) -> Option<u32> {
        names.iter().find_map(|name| self.0(name)?.parse().ok())
    }

    fn joined(&self, names: &[&str]) -> String {
        Vec::from_iter(names.iter().filter_map(|name| self.0(name))).join(".")
    }

    fn torchrun(&self) -> Option<Job> {
        // Scripts set RANK for their own ends, so that alone says nothing.
        let is_torchrun = self.has("TORCHELASTIC_RUN_ID") || self.has("GROUP_RANK");
        let rank = self.number(&["RANK"]).filter(|_| is_torchrun)?;
        let (size, here) = (self.number(&["WORLD_SIZE"])?, self.number(&["LOCAL_WORLD_SIZE"])?);
        let id = self.joined(&[
            "SLURM_JOB_ID",
            "TORCHELASTIC_RUN_ID",
            "TORCHELASTIC_RESTART_COUNT",
            // Not MASTER_ADDR, which the master may know by another name than the other hosts.
            "MASTER_PORT",
            // The others repeat from run to run, and a larger job must not join a smaller one. The
            // local size can differ between hosts.
            "WORLD_SIZE",
            "GROUP_WORLD_SIZE",
        ]);
        Some(Job { id, rank, size: Some(size), local_size: Some(here), several_hosts: size > here })
    }

    fn flux(&self) -> Option<Job> {
        let (rank, size) = (self.number(&["FLUX_TASK_RANK"])?, self.number(&["FLUX_JOB_SIZE"])?);
        // Flux sets the rank variables of several MPIs for its own tasks, but not their local sizes.
        // Those mean an `mpirun` in the task, or else a Hydra that has started Flux itself.
        let pmi = (self.number(&["PMI_RANK"]), self.number(&["PMI_SIZE"]));
        if self.has("OMPI_COMM_WORLD_LOCAL_SIZE")
            || self.has("MPI_LOCALNRANKS") && pmi.0.is_some() && pmi != (Some(rank), Some(size))
        {
            return None;
        }
        let hosts = self.number(&["FLUX_JOB_NNODES"]).unwrap_or(1);
        Some(Job {
            // An id is unique only within one instance, and every batch job is an instance.
            id: self.0("FLUX_JOB_ID_PATH").or_else(|| self.0("FLUX_JOB_ID")).unwrap_or_default(),
            rank,
            size: Some(size),
            // No variable says how the tasks are spread.
            local_size: if hosts == 1 { Some(size) } else { (hosts == size).then_some(1) },
            several_hosts: hosts > 1,
        })
    }

    /// `srun --mpi=cray_shasta` sets some of PALS's variables, but no size. Its `PALS_APID` is
    /// `job.step`, where the real one is a UUID.
    fn slurm_acts_as_pals(&self) -> bool {
        let is_step = |id: String| {
            id.split_once('.').is_some_and(|(job, step)| {
                job.parse::<u32>().is_ok() && step.parse::<u32>().is_ok()
            })
        };
        self.has("SLURM_STEP_ID") && self.0("PALS_APID").is_some_and(is_step)
    }

    fn mpi(&self, hydra_name: fn() -> Option<String>) -> Option<Job> {
        let is_hydra = self.has("MPI_LOCALNRANKS");
        // `srun --mpi=pmi2` sets PMI_RANK too, and Slurm's own variables say more.
        let pmi_rank =
            || self.number(&["PMI_RANK"]).filter(|_| is_hydra || !self.has("SLURM_STEP_ID"));
        let rank = self
            .number(&["OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID", "MPI_RANK"])
            .or_else(pmi_rank)?;
        let size =
            self.number(&["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_NRANKS"]);
        let local_size = self.number(&[
            "OMPI_COMM_WORLD_LOCAL_SIZE",
            "MV2_COMM_WORLD_LOCAL_SIZE",
            "MPI_LOCALNRANKS",
            "PALS_LOCAL_SIZE",
        ]);
        let id = self.mpi_id(is_hydra.then(hydra_name).flatten(), size);
        let several_hosts = match (size, local_size) {
            (Some(all), Some(here)) => all > here,
            _ => self.has("PALS_NODEID"),
        };
        Some(Job { id, rank, size, local_size, several_hosts })
    }

    fn mpi_id(&self, hydra_name: Option<String>, size: Option<u32>) -> String {
        // Open MPI's job number has 16 bits that vary; its transport key is random.
        let unique = self.joined(&[
            "PALS_APID",
            "PMIX_NAMESPACE",
            "PMI_KVSNAME",
            "OMPI_MCA_orte_precondition_transports",
        ]);
        let unique = (!unique.is_empty()).then_some(unique);
        let may_repeat = hydra_name.is_some() || unique.is_none();
        let mut parts =
            Vec::from_iter([self.0("SLURM_JOB_ID"), unique, hydra_name].into_iter().flatten());
        // Hydra's port is the same for each job where a site sets a range of ports. The size keeps
        // the further ranks of a larger job from joining a smaller one.
        parts.extend(size.filter(|_| may_repeat && !parts.is_empty()).map(|size| size.to_string()));
        parts.join(".")
    }

    fn slurm(&self) -> Option<Job> {
        // A batch script has SLURM_PROCID too, but it is no rank: only `srun` sets a step.
        let batch_script =
            |rank: &u32| *rank == 0 && self.has("SLURM_LOCALID") && !self.has("SLURM_STEP_ID");
        let rank = self.number(&["SLURM_PROCID"]).filter(|rank| !batch_script(rank))?;
        let size = self.number(&["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"]);
        let hosts = self.number(&["SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"]);
        let several_hosts = hosts.is_some_and(|hosts| hosts > 1);
        let per_host =
            || tasks_on(&self.0("SLURM_STEP_TASKS_PER_NODE")?, self.number(&["SLURM_NODEID"])?);
        let local_size = if several_hosts { per_host() } else { size };
        let id = self.joined(&["SLURM_JOB_ID", "SLURM_STEP_ID"]);
        Some(Job { id, rank, size, local_size, several_hosts })
    }
}

/// Reads Slurm's `2(x3),1`: two tasks on each of three hosts, then one.
fn tasks_on(list: &str, mut host: u32) -> Option<u32> {
    for entry in list.split(',') {
        let (tasks, hosts) = entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
        match host.checked_sub(hosts.parse().ok()?) {
            Some(later) => host = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(variables: &str) -> Option<Job> {
        let get = |name: &str| {
            let mut pairs = variables.split(' ');
            pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(String::from)
        };
        Variables(&get).job(|| Some("login:4711".into()))
    }

    #[test]
    fn srun_gives_rank_and_hosts() {
        let found = job(
            "SLURM_PROCID=6 SLURM_JOB_ID=9 SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=7 SLURM_STEP_NUM_NODES=4 \
            SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=2(x3),1",
        );
        let expected = Job {
            id: "9.2".into(),
            rank: 6,
            size: Some(7),
            local_size: Some(1),
            several_hosts: true,
        };
        assert_eq!(found, Some(expected));
    }

    #[test]
    fn a_batch_script_is_no_rank() {
        assert_eq!(job("SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_JOB_ID=9 SLURM_NNODES=4"), None);
    }

    #[test]
    fn mpirun_inside_an_allocation_wins() {
        let found = job(
            "SLURM_PROCID=1 SLURM_STEP_ID=0 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=8",
        );
        assert_eq!(found.map(|job| (job.rank, job.several_hosts)), Some((5, false)));
    }

    #[test]
    fn torchrun_wins_over_what_started_it_and_a_script_s_own_rank_does_not() {
        let step = "SLURM_PROCID=1 SLURM_STEP_ID=0 RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=4";
        let found = job(&format!("{step} TORCHELASTIC_RUN_ID=none")).unwrap();
        assert_eq!((found.rank, found.local_size, found.several_hosts), (5, Some(4), true));
        assert_eq!(job(step).unwrap().rank, 1);
    }

    /// The id, the rank, the ranks on this host and whether there are other hosts.
    fn brief(variables: &[&str]) -> String {
        let Job { id, rank, local_size, several_hosts, .. } = job(&variables.join(" ")).unwrap();
        format!("{id} {rank} {local_size:?} {several_hosts}")
    }

    const STEP: &str = "SLURM_JOB_ID=9 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
    const FLUX: &str = "FLUX_JOB_ID=ƒB FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4 FLUX_JOB_NNODES=2";
    const HYDRA: &str = "PMI_RANK=5 PMI_SIZE=6 MPI_LOCALNRANKS=6";

    #[test]
    fn flux_wins_over_what_started_it_and_over_what_it_sets_for_mpi() {
        let pmi = "PMI_RANK=3 PMI_SIZE=4";
        let pals = "PALS_RANKID=3 PALS_NODEID=1 PALS_APID=77";
        for other in [STEP, pals, "OMPI_COMM_WORLD_RANK=3", "MPI_LOCALNRANKS=1"] {
            assert_eq!(brief(&[FLUX, pmi, other]), "ƒB 3 None true");
        }
        assert_eq!(
            brief(&["FLUX_JOB_ID_PATH=/ƒA/ƒB FLUX_JOB_NNODES=1", FLUX]),
            "/ƒA/ƒB 3 Some(4) false"
        );
        assert_eq!(brief(&["FLUX_JOB_NNODES=4", FLUX]), "ƒB 3 Some(1) true");
    }

    #[test]
    fn hydra_is_named_by_its_proxy_wherever_it_runs() {
        assert_eq!(brief(&[HYDRA]), "login:4711.6 5 Some(6) false");
        assert_eq!(brief(&[HYDRA, FLUX, "PALS_RANKID=3"]), "login:4711.6 5 Some(6) false");
        let shasta = "PALS_RANKID=1 PALS_APID=9.2";
        assert_eq!(brief(&[HYDRA, STEP, shasta]), "9.login:4711.6 5 Some(6) false");
    }

    #[test]
    fn the_size_is_part_of_a_name_that_may_repeat() {
        let mvapich = "MV2_COMM_WORLD_RANK=1 MV2_COMM_WORLD_SIZE=4";
        let id = |more| job(&format!("{mvapich} {more}")).unwrap().id;
        assert_eq!(["SLURM_JOB_ID=9", "PMI_KVSNAME=kvs_7", ""].map(id), ["9.4", "kvs_7", ""]);
    }

    #[test]
    fn pals_counts_unless_slurm_plays_it() {
        let pals = "PALS_RANKID=7 PALS_NODEID=0";
        assert_eq!(brief(&[STEP, pals, "PALS_APID=9.2"]), "9.2 1 Some(2) false");
        assert_eq!(brief(&[STEP, pals, "PALS_APID=5a2e-41"]), "9.5a2e-41 7 None true");
    }

    #[test]
    fn the_hosts_of_a_torchrun_job_need_not_be_alike() {
        let id = |own| job(&format!("GROUP_RANK=0 RANK=0 WORLD_SIZE=3 {own}")).unwrap().id;
        let master = id("LOCAL_WORLD_SIZE=1 MASTER_ADDR=localhost");
        assert_eq!(master, id("LOCAL_WORLD_SIZE=2 MASTER_ADDR=node0"));
    }
}
