//! Writes the traces of a job on several hosts. They have a real trace's metadata, since the size of
//! that decides what a host costs a reader.

use std::fs;
use std::path::Path;

use super::{Event, Stream, longs, text, words};

const METADATA: &str = include_str!("data/layout-5-mpi/CTF_trace/metadata");
const KERNELS: u64 = 6;
const PROCESS: u64 = 7;
const RCCL: u64 = 13;
const MPI: u64 = 14;
const COMMUNICATION: u64 = 15;
const RCCL_COMMUNICATOR: u64 = 0xabc;
/// In ns since 1970.
pub const TIME_OF_DAY: i64 = 1_700_000_000_000_000_000;
/// The time that an all-reduce takes once all its ranks are there.
pub const LATENCY: u64 = 20_000;

/// How a host's time of day differs from the true one.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub offset: i64,
    pub ppm: f64,
}

/// All times are true ones, in ns since the job began.
pub struct Job {
    pub clocks: Vec<Clock>,
    pub ranks: Vec<Rank>,
    /// When the last of [`Self::steps`] has ended.
    pub now: u64,
}

#[derive(Default)]
pub struct Rank {
    number: u32,
    size: u32,
    /// With their classes.
    events: Vec<(u64, Event)>,
    sequences: [u64; 2],
    last_id: u64,
    pub is_killed: bool,
}

impl Rank {
    pub fn pid(&self) -> u32 {
        1000 + self.number
    }

    fn add(&mut self, class: u64, time: u64, id: u16, fields: &[Vec<u8>]) {
        let owner = match class {
            PROCESS => vec![self.pid()],
            KERNELS => vec![self.pid(), 0, self.number],
            _ => vec![self.pid(); 2],
        };
        self.events.push((class, Event { time, owner, id, fields: fields.concat() }));
    }

    fn join(&mut self, api: &str, communicator: u64, agent: i32) {
        let seat = words(&[self.number, self.size, agent.cast_unsigned()]);
        self.add(COMMUNICATION, 0, 0, &[text(api), longs(&[communicator]), seat]);
    }

    /// Of the next all-reduce of MPI, or of RCCL.
    fn exchange(&mut self, is_queued: bool, bytes: u64) -> Vec<u8> {
        let (form, communicator) = if is_queued { (3, RCCL_COMMUNICATOR) } else { (0, 1) };
        let sequence = &mut self.sequences[usize::from(is_queued)];
        *sequence += 1;
        let (seat, sizes) = (words(&[self.number, self.size]), longs(&[*sequence, bytes]));
        [vec![5, form], longs(&[communicator]), seat, sizes, words(&[u32::MAX])].concat()
    }

    pub fn mpi_all_reduce(&mut self, bytes: u64, start: u64, end: Option<u64>) {
        if self.sequences[0] == 0 {
            self.join("mpi", 1, -1);
        }
        let exchange = self.exchange(false, bytes);
        self.add(MPI, start, 26, &[exchange]);
        end.into_iter().for_each(|end| self.add(MPI, end, 27, &[words(&[0])]));
    }

    /// The call, and its kernel with these times.
    pub fn rccl_all_reduce(&mut self, bytes: u64, start: u64, end: u64) {
        if self.sequences[1] == 0 {
            self.join("rccl", RCCL_COMMUNICATOR, 0);
        }
        let (exchange, id) = (self.exchange(true, bytes), self.last_id + 1);
        self.add(RCCL, start, 0, &[exchange, words(&[0]), longs(&[id]), vec![0; 48]]);
        self.add(RCCL, start, 1, &[words(&[0]), longs(&[id + 1])]);
        self.kernel("ncclDevKernel_Generic_2", start, end);
    }

    pub fn kernel(&mut self, name: &str, start: u64, end: u64) {
        self.last_id += 1;
        let (id, grid) = (longs(&[self.last_id]), words(&[self.pid(), 1 << 20, 1, 1]));
        let rest = [vec![0, 1, 1, 0, 1, 0], words(&[0, 0]), vec![2], words(&[0])].concat();
        self.add(KERNELS, start, 3, &[id.clone(), text(name), grid, rest]);
        self.add(KERNELS, end, 5, &[id, vec![2]]);
    }

    fn describe_process(&mut self, host: &str) {
        let end = self.events.iter().map(|(_, event)| event.time).max().unwrap_or(0);
        let names = ["1.0", host, "./app"].map(text).concat();
        let sources = ["mpi,rccl,kernels", "", ""].map(text).concat();
        self.add(PROCESS, 0, 0, &[words(&[1, self.number]), names, words(&[self.pid()]), sources]);
        let names = ["Test GPU", "gfx90a"].map(text).concat();
        self.add(
            PROCESS,
            0,
            2,
            &[words(&[0, 1]), names, words(&[self.number, 1, 104, 4, 32, 1 << 16])],
        );
        self.add(PROCESS, end, 11, &[vec![u8::from(!self.is_killed)]]);
    }
}

impl Job {
    pub fn new(hosts: usize, ranks_of_host: usize) -> Self {
        let size = (hosts * ranks_of_host) as u32;
        let rank =
            |number| Rank { number, size, last_id: u64::from(number) << 32, ..Rank::default() };
        Self { clocks: vec![Clock::default(); hosts], ranks: (0..size).map(rank).collect(), now: 1 }
    }

    /// In each, a rank runs a kernel for the time that `work` gives for its number and the step's, and
    /// then takes part in an all-reduce of MPI with 8 bytes.
    pub fn steps(&mut self, count: usize, mut work: impl FnMut(usize, usize) -> u64) {
        for step in 0..count {
            let numbers = 0..self.ranks.len();
            let arrivals = Vec::from_iter(numbers.map(|rank| self.now + work(rank, step)));
            let end = arrivals.iter().max().unwrap() + LATENCY;
            for (rank, arrival) in self.ranks.iter_mut().zip(arrivals) {
                rank.kernel("work", self.now, arrival);
                rank.mpi_all_reduce(8, arrival, Some(end));
            }
            self.now = end;
        }
    }

    /// A job with one rank that takes 15 ms for a step where the others take 10.
    pub fn with_late_rank(hosts: usize, ranks_of_host: usize, steps: usize, late: usize) -> Self {
        let mut job = Self::new(hosts, ranks_of_host);
        job.steps(steps, |rank, _| if rank == late { 15_000_000 } else { 10_000_000 });
        job
    }

    /// All ranks but this one enter a further all-reduce, and all are killed.
    pub fn hang_without(&mut self, absent: usize) {
        for (number, rank) in self.ranks.iter_mut().enumerate() {
            if number != absent {
                rank.mpi_all_reduce(8, self.now + 1000, None);
            }
            rank.is_killed = true;
        }
    }

    /// Writes `out/node<N>/CTF_trace`.
    pub fn write(mut self, out: &Path) {
        let ranks_of_host = self.ranks.len() / self.clocks.len();
        for (index, ranks) in self.ranks.chunks_mut(ranks_of_host).enumerate() {
            let (host, clock) = (format!("node{index:03}"), self.clocks[index]);
            let folder = out.join(&host).join("CTF_trace");
            fs::create_dir_all(&folder).unwrap();
            // No two hosts were started together.
            let uptime = (1000 + 7 * index as u64) * 1_000_000_000;
            let epoch = TIME_OF_DAY + clock.offset - uptime as i64;
            fs::write(folder.join("metadata"), metadata(&host, epoch)).unwrap();
            let local = |time: u64| {
                uptime + time.saturating_add_signed((time as f64 * clock.ppm / 1e6) as i64)
            };
            for rank in ranks {
                rank.describe_process(&host);
                write_streams(rank, &folder, local);
            }
        }
    }
}

fn metadata(host: &str, epoch: i64) -> String {
    let line = |line: &str| match line.split_once(" = ").map(|(key, _)| key) {
        Some("\thostname") => format!("\thostname = \"{host}\";\n"),
        Some("\toffset_s") => format!("\toffset_s = {};\n", epoch / 1_000_000_000),
        Some("\toffset") => format!("\toffset = {};\n", epoch % 1_000_000_000),
        Some(key)
            if ["\trun_", "\tpids", "\tstrings_size", "\tmetrics_size"]
                .iter()
                .any(|it| key.starts_with(it)) =>
        {
            String::new()
        }
        _ => line.to_owned(),
    };
    METADATA.split_inclusive('\n').map(line).collect()
}

fn write_streams(rank: &mut Rank, folder: &Path, local: impl Fn(u64) -> u64) {
    let files = [
        (KERNELS, "kernel_events"),
        (PROCESS, "process"),
        (RCCL, "rccl_api"),
        (MPI, "mpi_api"),
        (COMMUNICATION, "communication"),
    ];
    for (class, name) in files {
        let own = rank.events.extract_if(.., |it| it.0 == class);
        let mut events = Vec::from_iter(own.map(|(_, it)| Event { time: local(it.time), ..it }));
        events.sort_by_key(|event| event.time);
        if !events.is_empty() {
            let packets = Stream { class, events, discarded: 0 }.packets();
            fs::write(folder.join(format!("{}_{name}_0", rank.pid())), packets).unwrap();
        }
    }
}
