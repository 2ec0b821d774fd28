//! How often `diff` is wrong with its defaults, in seeded trials. docs/ci.md quotes these.

use crate::support::{Folder, Random};

const TRIALS: u64 = 200;
const KERNELS: u64 = 10;

struct Setting {
    captures: usize,
    launches: u64,
    /// The standard deviation of each launch, and of each kernel's level in a run.
    launch_jitter: f64,
    run_jitter: f64,
}

impl Setting {
    /// The paths of one side's captures.
    fn record(
        &self,
        folder: &Folder,
        side: &str,
        slowed: Option<u64>,
        random: &mut Random,
    ) -> String {
        let names: Vec<_> = (0..self.captures).map(|index| format!("{side}{index}")).collect();
        for name in &names {
            folder.capture(name, |trace| {
                for kernel in 0..KERNELS {
                    let slowdown = if slowed == Some(kernel) { 1.1 } else { 1.0 };
                    let level = 10_000.0
                        * (kernel + 1) as f64
                        * slowdown
                        * (1.0 + self.run_jitter * random.normal());
                    for launch in 0..self.launches {
                        let start = 1_000_000 * (kernel * self.launches + launch);
                        let duration = level * (1.0 + self.launch_jitter * random.normal());
                        trace.kernel(format!("k{kernel}"), start, start, start + duration as u64);
                    }
                }
            });
        }
        names.join(" ")
    }

    fn assert_error_rates(&self) {
        let (mut false_alarms, mut caught) = (0, 0);
        let folder = Folder::new();
        for trial in 0..TRIALS {
            let (random, slowed) = (&mut Random(trial << 32), trial % KERNELS);
            let base = self.record(&folder, "base", None, random);
            let same = self.record(&folder, "same", None, random);
            let slow = self.record(&folder, "slow", Some(slowed), random);
            false_alarms += u64::from(folder.run(&format!("diff {base} --new {same}")).code != 0);
            let table = folder.run(&format!("diff {base} --new {slow}")).stdout;
            caught += u64::from(
                table
                    .lines()
                    .any(|row| row.contains("REGRESSION") && row.ends_with(&format!("k{slowed}"))),
            );
        }
        println!("{false_alarms} false alarms and {caught} slowdowns caught in {TRIALS} trials");
        assert!(100 * false_alarms <= TRIALS && 100 * caught >= 95 * TRIALS);
    }
}

#[test]
fn one_capture_a_side_is_enough_when_launches_jitter() {
    Setting { captures: 1, launches: 20, launch_jitter: 0.03, run_jitter: 0.0 }
        .assert_error_rates();
}

#[test]
fn eight_captures_a_side_are_enough_when_whole_runs_jitter() {
    Setting { captures: 8, launches: 3, launch_jitter: 0.01, run_jitter: 0.03 }
        .assert_error_rates();
}
