//! The endings of `export`'s output, and its Parquet tables as DuckDB and Dask read them.

use std::fs;

use crate::support::Folder;

#[test]
fn an_ending_that_names_no_format_is_refused() {
    let folder = Folder::with(|trace| trace.kernel("gemm", 10, 100, 300));
    for name in ["x.db", "x.json.gz"] {
        let output = folder.run(&format!("export out -o {name}")).exits(2).says(name);
        output.says("--format").says(".pftrace, ").says(".csv (csv)");
        assert!(!folder.path(name).exists());
    }
    folder.run("export out --format perfetto -o x.db").exits(0);
    for name in ["x.PFTRACE", "x.perfetto-trace", "x.pb", "x.trace", "x", "./out/../y"] {
        folder.run(&format!("export out -o {name}")).exits(0);
        assert_eq!(fs::read(folder.path(name)).unwrap(), fs::read(folder.path("x.db")).unwrap());
    }
    folder.shell("$R export out -o - | cmp - x.db && $R export out -o /dev/null").exits(0);
}
