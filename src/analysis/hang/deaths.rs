//! The ranks that have ended for a reason of their own, and not with the whole job.

use std::collections::BTreeSet;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGKILL, SIGSEGV, SIGSYS, SIGTERM};

use super::standing::{Life, Parting, Standing};

/// Returns indexes into the standings.
pub fn find(standings: &[Standing]) -> BTreeSet<usize> {
    let running = standings.iter().filter(|it| it.life == Life::Running);
    let running = BTreeSet::from_iter(running.filter_map(|it| it.rank));
    let was_stopped = standings.iter().any(|it| matches!(it.signal, Some(SIGTERM | SIGINT)));
    let ranks = || standings.iter().filter(|it| it.rank.is_some());
    let signals_differ = BTreeSet::from_iter(ranks().map(|it| it.signal)).len() > 1;
    // If most have left so, that is how the program ends.
    let few_left = 2 * ranks().filter(|it| it.parting.is_some()).count() <= ranks().count()
        && ranks().any(|it| it.life != Life::Exited);
    let has_died = |standing: &Standing| {
        let takes_part = !standing.seats.memberships.is_empty()
            || standing.rank.is_some_and(|it| !running.contains(&it));
        let is_singled_out = match standing.signal {
            Some(SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGSYS) => true,
            None | Some(SIGTERM | SIGINT) => false,
            // When a whole job is killed, a launcher can outlive its waiting rank by a moment.
            Some(SIGKILL) => was_stopped || signals_differ && standing.call.is_none(),
            Some(_) => signals_differ,
        };
        match standing.parting {
            Some(Parting::Aborted) => true,
            Some(Parting::Unfinalized) => few_left,
            None => {
                standing.life == Life::Killed
                    && takes_part
                    && (!running.is_empty() || is_singled_out)
            }
        }
    };
    (0..standings.len()).filter(|&index| has_died(&standings[index])).collect()
}
