//! Names a job of MPICH's Hydra, which puts no name into the environment.

use std::fs;

use crate::sys::errno::Errno;

/// More wrapper scripts than anybody nests. It bounds the cost in a traced process.
const MOST_ANCESTORS: usize = 32;

/// The host and port on which `mpiexec` listens, which it tells its proxy on every host. `None` if
/// no proxy is in sight, as in a container.
pub fn control_port() -> Option<String> {
    let errno = Errno::save();
    let port = ask_nearest_proxy();
    errno.restore();
    port
}

fn ask_nearest_proxy() -> Option<String> {
    // Not `getppid`: `/proc` may count in another pid namespace.
    let (_, mut pid) = name_and_parent("self")?;
    for _ in 0..MOST_ANCESTORS {
        let (name, parent) = name_and_parent(&pid)?;
        if name == "hydra_pmi_proxy" {
            let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
            let words = line.split(|&byte| byte == 0);
            let port = words.skip_while(|word| word != b"--control-port").nth(1)?;
            return String::from_utf8(port.into()).ok();
        }
        pid = parent;
    }
    None
}

fn name_and_parent(process: &str) -> Option<(String, String)> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name can hold brackets and spaces.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.into(), rest.split(' ').nth(1)?.into()))
}
