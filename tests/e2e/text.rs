//! Whatever bytes a name or a message has, they reach the trace whole and break nothing.

use crate::support::{Rocprof, Run, Trace, Value, code_object, program};

/// Marks each name and runs a kernel that has it.
fn run_named(names: &[Vec<u8>]) -> Run {
    let placeholder = "k".repeat(names.iter().map(Vec::len).max().unwrap());
    let input: Vec<u8> = names.iter().flat_map(|name| name.iter().copied().chain([0])).collect();
    let rocprof = Rocprof::bare().words("--virtual-gpu -d out").stdin(input);
    let rocprof = rocprof.arg(program("named_kernels.c")).arg(code_object(&placeholder));
    rocprof.arg(format!("{placeholder}.kd")).run()
}

/// None has a colon: the runtime reports only what follows the last one.
fn hostile_names() -> Vec<Vec<u8>> {
    let names: [&[u8]; 6] = [
        b"quote\" = 1, \"x",
        b"back\\slash\\",
        b"two\nlines\n};\n",
        b"not\xff\xfe utf-8 \xc3",
        b"\x1b[2J\x1b]0;title\x07\r",
        b"/* kernel labels */\n",
    ];
    names.map(Vec::from).into()
}

/// The exact name of each kernel: in its event, or else in the table of labels.
fn exact_names(trace: &Trace) -> Vec<&[u8]> {
    let table = trace.named("operation_name");
    let begins = trace.named("hip_op_begin").into_iter();
    begins
        .map(|begin| match begin.value("kernel_name") {
            Value::Enum(_, label) => {
                let entry = table[*label as usize];
                assert_eq!(entry.signed("label"), *label);
                entry.bytes("name")
            }
            _ => begin.bytes("kernel_name"),
        })
        .collect()
}

#[track_caller]
fn assert_harmless(text: &str) {
    let is_harmful = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && c != '\n';
    assert!(!text.contains(is_harmful), "{text:?}");
}

#[test]
fn hostile_names_and_messages_survive_and_cannot_drive_the_terminal() {
    let mut symbols = hostile_names();
    let mut names = symbols.clone();
    let types: Vec<_> = (0..2300).map(|number| format!("Type{number:04}")).collect();
    symbols.push(format!("_Z4wideI8{}Evv", types.join("8")).into());
    names.push(format!("void wide<{}>()", types.join(", ")).into());
    let run = run_named(&symbols);

    let trace = run.trace();
    trace.assert_complete();
    assert!(exact_names(&trace) == names);
    assert!(trace.kernels()[6].name().as_bytes() == names[6]);
    let marks = trace.named("roctx_mark");
    assert!(marks.iter().map(|mark| mark.bytes("message")).eq(&symbols));

    assert_harmless(&run.stderr);
    assert!(run.stderr.len() < 2000);
    for reader in ["stats", "print", "check"] {
        assert_harmless(&run.then().args([reader, "out"]).run().stdout);
    }
}

#[test]
fn more_names_than_the_metadata_declares() {
    let mut names: Vec<Vec<u8>> =
        (0..4100).map(|number| format!("kernel_{number}").into()).collect();
    names.extend(hostile_names());
    let trace = run_named(&names).trace();
    trace.assert_complete();
    assert!(exact_names(&trace) == names);
    let kernels = trace.kernels();
    assert!(kernels[..4100].iter().map(|kernel| kernel.name().as_bytes()).eq(&names[..4100]));
}

#[test]
fn null_and_unterminated_strings_are_safe() {
    let trace = Rocprof::on_virtual_gpu().steps("bad-strings").run().trace();
    let fields = [
        ("roctx_mark", "message"),
        ("roctx_begin", "message"),
        ("hipModuleGetFunctionBegin", "kname"),
    ];
    for (event, field) in fields {
        let texts: Vec<_> = trace.named(event).iter().map(|event| event.text(field)).collect();
        assert_eq!(texts, ["", "endless"], "{event}");
    }
}
