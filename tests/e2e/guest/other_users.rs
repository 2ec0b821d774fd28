//! Children that run as another user.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{BINARY, Rocprof, Run, program};

/// `$OTHER` runs a command as another user, and `./markers` makes one mark.
fn as_root(flags: &str, script: &str) -> Run {
    // SAFETY: the call has no preconditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    let namespace = if is_root { "" } else { "--map-root-user --map-auto" };
    let rocprof = Rocprof::other("unshare").words(namespace);
    fs::set_permissions(rocprof.path(""), Permissions::from_mode(0o755)).unwrap();
    fs::copy(program("markers.c"), rocprof.path("markers")).unwrap();
    // As in root's home folder.
    fs::create_dir(rocprof.path("cache")).unwrap();
    fs::set_permissions(rocprof.path("cache"), Permissions::from_mode(0o700)).unwrap();
    let temporary = rocprof.path("");
    let rocprof = rocprof.env("TMPDIR", temporary);
    let rocprof = rocprof.env("OTHER", "setpriv --reuid 1000 --regid 1000 --clear-groups");
    rocprof.args([BINARY, "-d", "out"]).words(flags).args(["sh", "-ec", script]).run()
}

#[test]
fn one_that_does_not_use_rocm_notices_nothing() {
    let run = as_root("-q --virtual-gpu", "./markers balanced > /dev/null; $OTHER id -u");
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("1000\n", ""));
    run.then().words("check out").run();
}

#[test]
fn one_that_does_is_reported_as_lost_for_that_reason() {
    for own in ["", "./markers balanced;"] {
        let run =
            as_root("", &format!("{own} $OTHER ./markers balanced; $OTHER ./markers balanced"));
        run.assert_says("2 processes ran as another user");
        for wrong in ["ld.so", "LD_PRELOAD", "never loaded"] {
            assert!(!run.stderr.contains(wrong), "{}", run.stderr);
        }
        let check = run.then().words("check out").finish();
        assert_eq!(check.status.code(), Some(1));
        assert!(check.stdout.contains("another user"), "{}", check.stdout);
    }
}
