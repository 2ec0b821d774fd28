//! rocm_smi, which looks at a whole node.

use std::collections::HashSet;

use super::on;
use crate::support::program;

#[test]
fn rocm_smi_finds_every_gpu_and_its_links() {
    for (model, gpus, kind) in [
        ("mi210", 2, "0x740f mib=16384 firmware=78 link=xgmi hops=1 name=AMD Instinct MI210"),
        ("mi300x", 8, "0x74a1 mib=196592 firmware=192 link=xgmi hops=1 name=AMD Instinct MI300X"),
        (
            "rx7900xtx",
            3,
            "0x744c mib=24576 firmware=2140 link=pcie hops=2 name=AMD Radeon RX 7900 XTX",
        ),
    ] {
        let run = on(model, gpus).arg("--no-trace").arg(program("rocm_smi.c")).run();
        let kinds =
            Vec::from_iter(run.stdout.lines().filter_map(|line| line.strip_prefix("kind device=")));
        assert_eq!(kinds, vec![kind; gpus]);
        let places = run.printed("place");
        for (gpu, place) in (0..).zip(&places) {
            assert_eq!(
                ["bus", "minor", "numa"].map(|key| place.number(key)),
                [0x10 + gpu, 128 + gpu, 0]
            );
        }
        let ids: HashSet<_> = places.iter().map(|place| place.number("unique")).collect();
        assert_eq!(ids.len(), gpus);
    }
}
