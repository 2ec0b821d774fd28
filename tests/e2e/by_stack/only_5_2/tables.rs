//! The Parquet tables of real recordings, in DuckDB. `tests/readers/tables.rs` has the details.

#[path = "../../counters/double.rs"]
mod double;

use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Rocprof, Run, program};

/// The rows of each query. It fails unless the tables have all that `print` shows.
fn ask(run: &Run, queries: &[&str]) -> Value {
    run.then().words("export out --format parquet -o tables").run();
    let printed = run.then().words("print out --format json").run().stdout;
    fs::write(run.path("printed"), printed).unwrap();
    let python = env::var("ROCPROF_RS_TEST_PYTHON").unwrap_or("python3".into());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/readers/tables.py");
    let mut reader = std::process::Command::new(python);
    let output = reader.args([script, "printed"]).args(queries).current_dir(run.path("")).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn kernels_join_their_launches_and_stacks() {
    let run = Rocprof::on_virtual_gpu().arg("--stacks=native").arg(program("views.hip")).run();
    let launches = "SELECT k.name, c.name, count(*), bool_and(c.start_ns = launch_start_ns)
        FROM kernels k JOIN calls c USING (host, trace, correlation_id)
        WHERE domain = 'hip' GROUP BY ALL ORDER BY ALL";
    let lines = "SELECT DISTINCT name, k.line = file || ':' || s.line
        FROM kernels k JOIN stacks s USING (host, trace, stack_id) WHERE function = 'main' ORDER BY ALL";
    let memory = "SELECT function, bytes, duration_ns > 0 FROM allocations";
    let expected = json!([
        [
            ["captured()", "hipGraphLaunch", 2, true],
            ["direct()", "hipLaunchKernel", 1, true],
            ["joined()", "hipGraphLaunch", 2, true],
            ["twin()", "hipGraphLaunch", 4, true]
        ],
        [["captured()", true], ["direct()", true], ["joined()", true]],
        [["hipMalloc", 3 << 20, true]]
    ]);
    assert_eq!(ask(&run, &[launches, lines, memory]), expected);
}

#[test]
fn the_counters_of_each_pass_join_their_kernels() {
    let passes =
        double::with_double(Rocprof::on_virtual_gpu()).words("--pmc=SQ_WAVES --pmc=FETCH_SIZE");
    let run = passes.arg(program("counted.hip")).run();
    // The double makes its values from the grid.
    let query = "SELECT k.pass, counter, count(*), bool_and(value = if(k.pass = 1, 40 * grid_x + 6, grid_x / 4))
        FROM counters JOIN kernels k USING (host, trace, kernel_id) GROUP BY ALL ORDER BY ALL";
    let expected = json!([[[1, "SQ_WAVES", 7, true], [2, "FETCH_SIZE", 7, true]]]);
    assert_eq!(ask(&run, &[query]), expected);
}
