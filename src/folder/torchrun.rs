//! The torchrun that a launcher is about to start. None of its workers' variables exist yet, so its
//! command line and its `PET_` variables are all there is to go by.

use std::ffi::OsString;

use rocprof_rs::job::Job;

const MODULES: [&str; 2] = ["torch.distributed.run", "torch.distributed.launch"];
/// Every other option takes one value.
const SWITCHES: [&str; 7] =
    ["standalone", "module", "no_python", "run_path", "use_env", "virtual_local_rank", "help"];

/// One of the several nodes of a torchrun job.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Equal on all nodes, and often in the next run too.
    pub job: String,
    /// `None` if the rendezvous gives out the ranks.
    pub rank: Option<u32>,
    /// How many nodes the job has at least.
    pub count: u32,
}

impl Node {
    /// `None` also if `srun` or the like has started a launcher for each node, and so knows better.
    pub fn started_by(command: &[OsString]) -> Option<Self> {
        let node = Self::read(command, &|name| std::env::var(name).ok())?;
        let has_peers = |job: Job| job.several_hosts || job.size > Some(1);
        (!Job::of_this_process().is_some_and(has_peers)).then_some(node)
    }

    fn read(command: &[OsString], variable: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let words = Vec::from_iter(command.iter().map(|word| word.to_string_lossy()));
        let words = Vec::from_iter(words.iter().map(|word| &**word));
        let given = options(arguments(&words)?);
        let get = |option: &str| {
            // Python's argparse takes any unambiguous start of a name, and `--nnode` is common.
            let last = given.iter().rfind(|(name, _)| option.starts_with(name));
            let default = || variable(&format!("PET_{}", option.to_uppercase()));
            last.map(|(_, value)| (*value).to_owned()).or_else(default).filter(|it| !it.is_empty())
        };
        let nodes = get("nnodes")?;
        let (least, most) = nodes.split_once(':').unwrap_or((&nodes, &nodes));
        let (least, most): (u32, u32) = (least.parse().ok()?, most.parse().ok()?);
        if most < 2 || get("standalone").is_some_and(|value| value != "0") {
            return None;
        }
        // Only the static rendezvous heeds `--node-rank`, and it waits for the most nodes.
        let is_static = get("rdzv_backend").is_none_or(|backend| backend == "static");
        let rank = get("node_rank").map_or(Some(0), |rank| rank.parse().ok()).filter(|_| is_static);
        // Not the address, since the master may know itself by another name than the others do.
        let port = match get("rdzv_endpoint") {
            Some(endpoint) => endpoint.rsplit_once(':').and_then(|(_, port)| port.parse().ok()),
            None => get("master_port").and_then(|port| port.parse::<u16>().ok()),
        };
        let port = port.unwrap_or(if is_static { 29500 } else { 29400 });
        let id = get("rdzv_id").unwrap_or_else(|| "none".into());
        let job = format!("torchrun {id} on port {port} with {least}:{most} nodes");
        Some(Self { job, rank, count: if is_static { most } else { least } })
    }
}

/// The words after torchrun's name. Anything may come before it, such as `uv run` or `python -u`.
fn arguments<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let names_it = |word: &&str| {
        word.rsplit('/').next() == Some("torchrun")
            || MODULES.contains(&word.strip_prefix("-m").unwrap_or(word))
    };
    Some(&words[words.iter().position(names_it)? + 1..])
}

/// The long options, spelled with underscores. They end at the script, whose own may look the same.
fn options<'a>(arguments: &[&'a str]) -> Vec<(String, &'a str)> {
    let (mut words, mut found) = (arguments.iter().copied(), Vec::new());
    while let Some(word) = words.next().filter(|word| word.starts_with('-') && *word != "--") {
        if let Some(option) = word.strip_prefix("--") {
            let (name, value) =
                option.split_once('=').map_or((option, None), |it| (it.0, Some(it.1)));
            let name = name.replace('-', "_");
            let is_switch = SWITCHES.iter().any(|switch| switch.starts_with(&name));
            let value = value.or_else(|| if is_switch { Some("1") } else { words.next() });
            found.extend(value.map(|value| (name, value)));
        } else if word == "-r" || word == "-t" {
            words.next();
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `line` may start with variables.
    fn node(line: &str) -> Option<Node> {
        let variable = |name: &str| {
            line.split(' ')
                .find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.into()))
        };
        Node::read(&Vec::from_iter(line.split(' ').map(OsString::from)), &variable)
    }

    #[test]
    fn all_spellings_give_the_same_node() {
        let expected = node("torchrun --nnodes 2 --node-rank 1 a.py").unwrap();
        assert_eq!((expected.rank, expected.count), (Some(1), 2));
        for line in [
            "uv run /env/bin/torchrun --nnode=2 --no-python -r 3 -t3 --node_rank=1 a.py --nnodes 5",
            "python3 -u -m torch.distributed.run --nnodes 2:2 --node_rank 0 --node-rank 1 -m a",
            "python -mtorch.distributed.launch --use_env --nnodes 2 --node_rank 1 --master_addr b a.py",
            "PET_NNODES=2 PET_NODE_RANK=0 torchrun --rdzv-endpoint [::1]:29500 --node-rank 1 a.py",
        ] {
            assert_eq!(node(line).as_ref(), Some(&expected), "{line}");
        }
    }

    #[test]
    fn only_a_static_rendezvous_has_ranks_and_needs_all_nodes() {
        let brief = |line| node(line).map(|node| (node.rank, node.count));
        assert_eq!(brief("torchrun --nnodes 2:4 a.py"), Some((Some(0), 4)));
        assert_eq!(
            brief("torchrun --nnodes 2:4 --rdzv_backend c10d --node-rank 1 a"),
            Some((None, 2))
        );
    }

    #[test]
    fn the_port_and_the_id_tell_jobs_apart() {
        let job = |option| node(&format!("torchrun --nnodes 2 {option} a.py")).unwrap().job;
        let all = ["-m", "--master-port 1", "--rdzv-endpoint a:2", "--rdzv-id 1"].map(job);
        assert_eq!(std::collections::BTreeSet::from(all).len(), 4);
    }

    #[test]
    fn a_single_node_or_another_program_is_no_job() {
        for line in [
            "torchrun a.py --nnodes 2",
            "torchrun --nnodes 1:1 a.py",
            "torchrun --standalone --nnodes 2 a.py",
            "torchrun --nnodes two a.py",
            "torchrun --nnodes",
            "PET_NNODES=2 python a.py --nnodes 2",
        ] {
            assert_eq!(node(line), None, "{line}");
        }
    }
}
