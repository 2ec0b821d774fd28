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
    let path = path.filter(|path| *path != Path::new("-"));
    let failure = || format!("cannot write {}", path.map_or("the output".to_owned(), shown));
    let sink: Box<dyn Write> = match path {
        Some(path) => Box::new(File::create(path).with_context(failure)?),
        None => Box::new(io::stdout().lock()),
    };
    let mut output = BufWriter::with_capacity(1 << 16, sink);
    match content(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.with_context(failure),
    }
}

pub fn json(output: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *output, value)?;
    writeln!(output)
}

/// A remark on standard error. `eprintln!` would panic if that is a closed pipe.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "rocprof-rs: {message}");
}
