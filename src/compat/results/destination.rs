//! Puts result files where a plan wants them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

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
use crate::trace::{Domain, Trace};
use crate::util::csv::{self, Csv};
use crate::util::output::{self, Output};
use crate::util::path::shown;

pub struct Files<'a> {
    pub plan: &'a Plan,
    /// One trace; for rocprof's files, one for each pass.
    pub capture: &'a Capture,
    pub written: Vec<String>,
}

impl<'a> Files<'a> {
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

    fn options(&self) -> export::Options {
        export::Options { kernel_names: self.plan.kernel_names, ..Default::default() }
    }

    pub fn summary(&self) -> Summary {
        let all = Selection { short_range_names: false, ..Selection::of(self.domains()) };
        summarize(self.capture, &Selection { kernel_names: self.plan.kernel_names, ..all })
    }

    /// Writes the file that has the plan's name between `before` and `after`.
    pub fn write(
        &mut self,
        affixes: (&str, impl AsRef<OsStr>),
        content: impl FnOnce(&mut Output) -> io::Result<()>,
    ) -> Result<()> {
        self.create(affixes, |path| output::write_whole(path, content))
    }

    pub fn csv(
        &mut self,
        affixes: (&str, impl AsRef<OsStr>),
        fill: impl FnOnce(&mut Csv) -> io::Result<()>,
    ) -> Result<()> {
        self.write(affixes, |out| csv::write(out, fill))
    }

    fn create(
        &mut self,
        (before, after): (&str, impl AsRef<OsStr>),
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let name: OsString =
            [before.as_ref(), &*self.plan.name, after.as_ref()].into_iter().collect();
        let path = self.plan.folder.join(name);
        let input = self.plan.input.as_ref().and_then(|input| input.canonicalize().ok());
        ensure!(
            input.is_none() || input != path.canonicalize().ok(),
            "{} is the input file, so it is not replaced",
            shown(&path)
        );
        let folder = path.parent().unwrap_or(Path::new(""));
        let new = Vec::from_iter(folder.ancestors().take_while(|folder| !folder.exists()));
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", shown(folder)))?;
        output::allow_closed_pipe(write(&path))?;
        // At worst, `--overwrite` will leave the file.
        for made in new.into_iter().rev().chain([&*path]) {
            let _ = derived::note(self.trace().folder(), made);
        }
        self.written.push(shown(&path));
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
