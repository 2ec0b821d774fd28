//! Traces a few real HSA calls, and checks that they can be read back.

use std::env;

use anyhow::{Context, Result, bail, ensure};
use rocprof_rs::text::printable;
use serde::Serialize;

use super::exercise::Done;
use super::probe::Prober;
use crate::trace::{self, ApiName, Class, Trace};

#[derive(Default, Serialize)]
pub struct SelfTest {
    pub passed: bool,
    pub hsa_calls: usize,
    /// The queues that were intercepted: one for each GPU that the runtime offers.
    pub queues: usize,
    #[serde(skip)]
    pub failure: Option<String>,
    /// What the tracer remarked on.
    #[serde(skip)]
    pub notices: Vec<String>,
}

pub fn run(prober: &Prober) -> SelfTest {
    let mut test = SelfTest::default();
    let outcome = match prober.exercise(true) {
        Ok(done) => test.read_back(prober, &done),
        Err(error) => Err(blame(prober, error)),
    };
    test.passed = outcome.is_ok();
    test.failure = outcome.err().map(|error| format!("{error:#}"));
    test
}

/// Tells a fault of the machine from one of ours.
fn blame(prober: &Prober, traced: anyhow::Error) -> anyhow::Error {
    anyhow::Error::msg(match prober.exercise(false) {
        Err(untraced) => format!(
            "HSA fails even without the tracer: {untraced:#}. Check that this ROCm supports the GPU \
             and the driver, and see dmesg"
        ),
        Ok(_) => format!(
            "HSA fails only under the tracer: {traced:#}. Try --no-queue-intercept or \
             ROCPROF_RS_ROUTES on your program, and please report it"
        ),
    })
}

impl SelfTest {
    fn read_back(&mut self, prober: &Prober, done: &Done) -> Result<()> {
        let folders = trace::find(&prober.output_folder())?;
        let trace = Trace::open(folders.first().context("the self-test left no trace")?)?;
        let notices = trace.processes().iter().flat_map(|process| &process.notices);
        self.notices = notices.map(|notice| printable(&notice.text)).collect();
        let mut queries = 0;
        trace.calls([ApiName::HSA], |call| {
            self.hsa_calls += 1;
            queries += usize::from(call.name() == "hsa_agent_get_info" && call.end.is_some());
        });
        trace.events(&[Class::Process], |event| {
            self.queues += usize::from(event.class.name == "queue")
        });

        if let Some(damage) = trace.damage().first() {
            bail!("the self-test's trace cannot be read; please report it: {damage}");
        }
        ensure!(
            trace.processes().iter().all(|process| process.lost == 0),
            "the self-test lost events. Set TMPDIR to a folder with free space"
        );
        ensure!(
            queries >= done.agents,
            "the self-test's HSA calls were not recorded. {}",
            remedy(&["ROCPROF_RS_ROUTES", "HSA_TOOLS_LIB"])
        );
        ensure!(
            done.gpus > 0,
            "the HSA runtime offers no GPU. {}",
            unset(&["ROCR_VISIBLE_DEVICES"])
                .unwrap_or("Check that this ROCm supports the GPU".into())
        );
        ensure!(
            self.queues >= done.gpus,
            "the self-test's queues were not intercepted, so kernels would be missing. {}",
            remedy(&["HSA_TOOLS_LIB"])
        );
        Ok(())
    }
}

fn remedy(suspects: &[&str]) -> String {
    unset(suspects).unwrap_or("Try a newer rocprof-rs, or report this output".into())
}

fn unset(suspects: &[&str]) -> Option<String> {
    let set: Vec<_> = suspects.iter().copied().filter(|name| env::var_os(name).is_some()).collect();
    (!set.is_empty()).then(|| format!("Unset {}", set.join(" and ")))
}
