//! A progress bar that appears on a terminal once reading has taken a while.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
const BYTES_PER_UPDATE: u64 = 1 << 20;

struct Pass {
    bar: ProgressBar,
    started: Instant,
    unreported: u64,
}

#[derive(Default)]
pub struct Progress {
    pub enabled: bool,
    pass: RefCell<Option<Pass>>,
}

impl Progress {
    /// Runs `work`, which reads `bytes` of the trace, and may start another pass on its way.
    pub fn during<T>(&self, bytes: u64, work: impl FnOnce() -> T) -> T {
        let outer = self.pass.take();
        if self.enabled {
            let style = ProgressStyle::with_template(
                "reading {wide_bar} {bytes}/{total_bytes}, {eta} left",
            );
            let bar = ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::hidden())
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
                .with_finish(ProgressFinish::AndClear);
            self.pass.replace(Some(Pass { bar, started: Instant::now(), unreported: 0 }));
        }
        let result = work();
        self.pass.replace(outer);
        result
    }

    pub fn advance(&self, bytes: u64) {
        let mut pass = self.pass.borrow_mut();
        let Some(pass) = pass.as_mut() else { return };
        pass.unreported += bytes;
        if pass.unreported >= BYTES_PER_UPDATE {
            if pass.bar.is_hidden() && pass.started.elapsed() > PATIENCE {
                pass.bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            pass.bar.inc(std::mem::take(&mut pass.unreported));
        }
    }
}
