//! Where results and remarks go.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::util::path::shown;

pub type Output = BufWriter<Box<dyn Write>>;

/// Writes to a file, or to standard output for `None` or `-`. A closed pipe ends the writing
/// quietly, and leaves the exit code as it would have been.
pub fn write(
    path: Option<&Path>,
    content: impl FnOnce(&mut Output) -> io::Result<()>,
) -> Result<()> {
    allow_closed_pipe(write_whole(path.unwrap_or(Path::new("-")), content))
}

/// The same, but a closed pipe is an error.
pub fn write_whole(path: &Path, content: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<()> {
    let file = Some(path).filter(|path| !is_standard_output(path));
    let failure = || format!("cannot write {}", file.map_or("the output".to_owned(), shown));
    let sink: Box<dyn Write> = match file {
        Some(path) => Box::new(File::create(path).with_context(failure)?),
        None => Box::new(io::stdout().lock()),
    };
    let mut output = BufWriter::with_capacity(1 << 16, sink);
    content(&mut output).and_then(|()| output.flush()).with_context(failure)
}

pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-")
}

/// A reader such as `head` closes its pipe when it has seen enough.
pub fn allow_closed_pipe(result: Result<()>) -> Result<()> {
    result.or_else(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

pub fn json(output: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *output, value)?;
    writeln!(output)
}

/// A remark on standard error. `eprintln!` would panic if that is a closed pipe.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "rocprof-rs: {message}");
}
