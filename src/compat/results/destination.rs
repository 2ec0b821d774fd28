//! Puts result files where a plan wants them.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use rocprof_rs::apis::ApiId;
use rocprof_rs::settings::Domains;

use crate::analysis::capture::Capture;
use crate::analysis::stats::summarize;
use crate::analysis::stats::summary::{Selection, Summary};
use crate::compat::plan::Plan;
use crate::folder::derived;
use crate::render::{export, stats as render};
use crate::trace::rows::Query;
use crate::trace::{Class, Domain, Process, Trace};
use crate::util::csv::{self, Csv};
use crate::util::output::{self, Output};
use crate::util::path::shown;
use crate::util::topology::Node;

pub struct Files<'a> {
    pub plan: &'a Plan,
    /// One trace; for rocprof's files, one for each pass.
    pub capture: &'a Capture,
    /// Empty unless the files describe the agents.
    pub topology: &'a [Node],
    pub written: Vec<String>,
    summary: OnceCell<Rc<Summary>>,
}

pub fn has_rows(trace: &Trace, domains: &[Domain]) -> bool {
    Query::of(domains).by_end(trace, |_| Err(())).is_err()
}

/// The old tools write nothing for the others, such as a shell that only starts the program.
pub fn processes_with_records(trace: &Trace) -> impl Iterator<Item = &Process> {
    let holds_records =
        |class| matches!(class, Class::Calls(_) | Class::Roctx | Class::Operations | Class::Memory);
    let files = trace.files().iter().filter(|file| holds_records(file.class));
    let pids = std::collections::BTreeSet::from_iter(files.map(|file| file.pid));
    pids.into_iter().filter_map(|pid| trace.process(pid))
}

impl<'a> Files<'a> {
    pub fn new(plan: &'a Plan, capture: &'a Capture, topology: &'a [Node]) -> Self {
        Self { plan, capture, topology, written: Vec::new(), summary: OnceCell::new() }
    }

    /// rocprofv2 and rocprofv3 write no list that would be empty. Under our own name, we do.
    pub fn has_file_for(&self, domains: &[Domain]) -> bool {
        !self.plan.style.is_faithful || has_rows(self.trace(), domains)
    }

    pub fn trace(&self) -> &'a Trace {
        &self.capture.traces[0]
    }

    /// The domains of the sources that get files, in order.
    pub fn domains(&self) -> Vec<Domain> {
        let fixed = [
            (Domains::KERNELS, Domain::Kernel),
            (Domains::COPIES, Domain::Copy),
            (Domains::KFD, Domain::KFD),
            (Domains::ROCTX, Domain::Roctx),
            (Domains::MEMORY, Domain::Memory),
        ];
        let of_api = |api: ApiId| Some((Domains::of_api(api), Domain::named(api.row().name)?));
        let all = ApiId::all().filter_map(of_api).chain(fixed);
        let chosen = all.filter(|(source, _)| self.plan.domains.intersects(*source));
        let mut domains: Vec<_> = chosen.map(|(_, domain)| domain).collect();
        // Most programs use neither MPI nor RCCL, although `--sys-trace` asks for the second.
        let is_used = |api| self.capture.traces.iter().any(|trace| trace.has_calls(api));
        domains
            .retain(|&it| !matches!(it, Domain::Api(api) if api.communicates() && !is_used(api)));
        domains.sort();
        domains
    }

    pub fn query(&self, domains: &[Domain]) -> Query {
        self.options().query(domains)
    }

    pub fn options(&self) -> export::Options {
        export::Options { kernel_names: self.plan.kernel_names, ..Default::default() }
    }

    pub fn summary(&self) -> Rc<Summary> {
        Rc::clone(self.summary.get_or_init(|| {
            let timed = self.domains().into_iter().filter(|domain| domain.is_timed()).collect();
            let all = Selection { short_range_names: false, ..Selection::of(timed) };
            summarize(self.capture, &Selection { kernel_names: self.plan.kernel_names, ..all })
                .into()
        }))
    }

    /// Writes the file that has the plan's name between `before` and `after`.
    pub fn write(
        &mut self,
        affixes: (&str, impl AsRef<OsStr>),
        content: impl FnOnce(&mut Output) -> io::Result<()>,
    ) -> Result<()> {
        if self.plan.is_printed {
            return output::write(None, content);
        }
        self.write_at(&self.path(affixes), content)
    }

    pub fn write_at(
        &mut self,
        path: &Path,
        content: impl FnOnce(&mut Output) -> io::Result<()>,
    ) -> Result<()> {
        self.create_at(path, |path| output::write_whole(path, content))
    }

    pub fn csv(
        &mut self,
        affixes: (&str, impl AsRef<OsStr>),
        fill: impl FnOnce(&mut Csv) -> io::Result<()>,
    ) -> Result<()> {
        self.write(affixes, |out| csv::write(out, fill))
    }

    fn path(&self, (before, after): (&str, impl AsRef<OsStr>)) -> PathBuf {
        let name: OsString =
            [before.as_ref(), &*self.plan.name, after.as_ref()].into_iter().collect();
        self.plan.folder.join(name)
    }

    pub fn create(
        &mut self,
        affixes: (&str, impl AsRef<OsStr>),
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        self.create_at(&self.path(affixes), write)
    }

    fn create_at(&mut self, path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let input = self.plan.input.as_ref().and_then(|input| input.canonicalize().ok());
        ensure!(
            input.is_none() || input != path.canonicalize().ok(),
            "{} is the input file, so it is not replaced",
            shown(path)
        );
        let folder = path.parent().unwrap_or(Path::new(""));
        let new = Vec::from_iter(folder.ancestors().take_while(|folder| !folder.exists()));
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", shown(folder)))?;
        output::allow_closed_pipe(write(path))?;
        // At worst, `--overwrite` will leave the file.
        for made in new.into_iter().rev().chain([path]) {
            let _ = derived::note(self.trace().folder(), made);
        }
        self.written.push(shown(path));
        Ok(())
    }

    pub fn export(&mut self, after: &str, write: export::Writer) -> Result<()> {
        let (capture, options) = (self.capture, self.options());
        self.create(("", after), |path| write(capture, options, path))
    }

    /// The tables of `stats`, to `stdout`, `stderr` or a file with `target` in its name.
    pub fn tables(&mut self, target: &OsStr) -> Result<()> {
        let mut text = Vec::new();
        render::write_tables(&self.summary(), &mut text)?;
        if target.eq_ignore_ascii_case("stdout") {
            output::write(None, |out| out.write_all(&text))
        } else if target.eq_ignore_ascii_case("stderr") {
            // There is nowhere to report this stream's failure.
            let _ = io::stderr().write_all(&text);
            Ok(())
        } else {
            let after: OsString = ["_".as_ref(), target, ".txt".as_ref()].into_iter().collect();
            self.write(("", after), |out| out.write_all(&text))
        }
    }
}
