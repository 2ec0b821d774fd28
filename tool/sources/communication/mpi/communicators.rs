//! Gives each new communicator an id on which all its ranks agree.

use super::call::{Extent, MpiCall};
use super::exchanges::begin_collective;
use super::function::Does;
use super::handles::{Group, HANDLES, Shape};
use super::library::{Interface, Question};
use super::requests;
use crate::apis::ApiId;
use crate::format::events::NO_AGENT;
use crate::format::exchange::{Exchange, Form, WORLD};
use crate::sources::communication::communicator::{Communicator, child_id, id_of};
use crate::sys::thread::as_guest;

const OWN: u64 = 2;

pub fn init(call: &MpiCall) -> i32 {
    let status = call.make((), || call.forward(), || ());
    for (comm, id) in [(call.mpi.world, WORLD), (call.mpi.own, OWN)] {
        if status == 0
            && let Some(local) = as_guest(|| Made { mpi: call.mpi, comm }.local()).flatten()
        {
            let communicator = Communicator::new(id, local.own as i32, local.length as i32);
            add(call, comm, Group { communicator, shape: Shape { local, ..Shape::default() } });
        }
    }
    // `MPI_THREAD_MULTIPLE` is 3 or more in each interface. `MPI_Init` has no such argument, which gives 0.
    if status == 0 && call.int_at(call.function.provided, 0) >= 3 {
        requests::IS_THREADED.store(true, std::sync::atomic::Ordering::Relaxed);
    }
    call.note_progress();
    status
}

pub fn create(call: &MpiCall) -> i32 {
    let (parent, shape) = begin_collective(call);
    let status = call.make(parent, || call.forward(), || ());
    let comm = if status == 0 { call.handle_at(call.function.newcomm, 0) } else { 0 };
    if comm == 0 || comm == call.mpi.null_comm {
        return status;
    }
    // The result of `MPI_Comm_idup` must not be asked anything before its wait.
    let group = if call.function.does == Does::Duplicate {
        let id = child_id(parent.communicator, [parent.sequence]);
        Some(Group { communicator: Communicator::new(id, parent.rank, parent.size), shape })
    } else {
        as_guest(|| Made { mpi: call.mpi, comm }.describe(call.function.does, &parent)).flatten()
    };
    match group {
        Some(group) => add(call, comm, group),
        None => forget(comm),
    }
    if parent.form == Form::Nonblocking {
        requests::add(call, call.comm(), parent);
    }
    status
}

pub fn forget(comm: u64) {
    HANDLES.with(|handles| handles.groups.remove(comm));
}

fn add(call: &MpiCall, comm: u64, group: Group) {
    call.record(group.communicator.announcement(ApiId::MPI, NO_AGENT));
    HANDLES.with(|handles| handles.groups.insert(comm, group));
}

/// A communicator that MPI has just given out.
struct Made {
    mpi: &'static Interface,
    comm: u64,
}

impl Made {
    fn number(&self, question: Question) -> Option<i32> {
        // SAFETY: the communicator is alive, and the callers ask only what it can answer.
        unsafe { question.answer([self.comm]) }.map(|word| word as i32)
    }

    fn count(&self, question: Question) -> Option<usize> {
        self.number(question)?.try_into().ok()
    }

    fn local(&self) -> Option<Extent> {
        Some(Extent {
            own: self.count(Question::CommRank)?,
            length: self.count(Question::CommSize)?,
        })
    }

    /// `None` if some of its ranks are not of this job, or the program uses sessions and has no world.
    fn describe(&self, does: Does, parent: &Exchange) -> Option<Group> {
        HANDLES.with(|handles| handles.groups.get(self.mpi.world).is_some()).filter(|&has| has)?;
        let local = self.local()?;
        let is_inter = self.number(Question::CommTestInter)? != 0;
        let remote = if is_inter { self.count(Question::CommRemoteSize)? } else { 0 };
        // The parts of one split differ in their first members.
        let listed = |size: usize| if does == Does::Assemble { size } else { size.min(1) };
        let ours = self.world_ranks(Question::CommGroup, listed(local.length))?;
        let theirs = self.world_ranks(Question::CommRemoteGroup, listed(remote))?;
        let comes_first = !is_inter || ours < theirs;
        let members = if comes_first { [ours, theirs] } else { [theirs, ours] };
        let members = id_of(members.concat().into_iter().map(|rank| rank as u64));
        let id = if does == Does::Assemble {
            let count = HANDLES.with(|handles| {
                *handles.assembled.entry(members).and_modify(|count| *count += 1).or_default()
            });
            id_of([members, count?])
        } else {
            child_id(parent.communicator, [parent.sequence, members])
        };
        let (own_first, their_first) = if comes_first { (0, local.length) } else { (remote, 0) };
        let (rank, size) = (own_first + local.own, local.length + remote);
        let shape = Shape {
            local,
            remote: is_inter.then_some((remote, their_first as i32)),
            neighbors: if is_inter { 0 } else { self.neighbors(local.own)? },
        };
        Some(Group { communicator: Communicator::new(id, rank as i32, size as i32), shape })
    }

    /// Of the first `count` members of one of its groups.
    fn world_ranks(&self, group: Question, count: usize) -> Option<Vec<i32>> {
        let (ranks, mut found) = (Vec::from_iter(0..count as i32), vec![0; count]);
        if count > 0 {
            // SAFETY: both groups are ours until we free them, and both arrays have `count` elements.
            unsafe {
                let mut groups =
                    [group.answer([self.comm])?, Question::CommGroup.answer([self.mpi.world])?];
                let (from, to) = (ranks.as_ptr() as u64, found.as_mut_ptr() as u64);
                let asked = Question::GroupTranslateRanks.ask([
                    groups[0],
                    count as u64,
                    from,
                    groups[1],
                    to,
                ]);
                for group in &mut groups {
                    Question::GroupFree.ask([&raw mut *group as u64, 0, 0, 0, 0]);
                }
                asked?;
            }
        }
        found.iter().all(|&rank| rank >= 0).then_some(found)
    }

    fn neighbors(&self, rank: usize) -> Option<usize> {
        let topology = self.number(Question::TopoTest)?;
        let mut numbers = [0i32; 3];
        let [sources, destinations, weighted] = numbers.each_mut().map(|it| &raw mut *it as u64);
        let (question, arguments) = match self.mpi.topologies.iter().position(|&it| it == topology)
        {
            Some(0) => return Some(2 * self.count(Question::CartdimGet)?),
            Some(1) => {
                (Question::GraphNeighborsCount, [self.comm, rank as u64, destinations, 0, 0])
            }
            Some(_) => {
                (Question::DistGraphNeighborsCount, [self.comm, sources, destinations, weighted, 0])
            }
            None => return Some(0),
        };
        // SAFETY: the communicator has that topology, and there is room for the answers.
        unsafe { question.ask(arguments) }?;
        numbers[1].try_into().ok()
    }
}
