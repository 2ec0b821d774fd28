"""Prints the licences of the crates that are linked into the binary, each distinct text once."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

TARGET = "x86_64-unknown-linux-gnu"
NOTICE_NAMES = ("license", "licence", "copying", "copyright", "notice", "unlicense")


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_crates() -> set[str]:
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={TARGET}")
    return {" ".join(line.split()[:2]) for line in tree.splitlines()[1:]}


def main() -> None:
    linked = linked_crates()
    metadata = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={TARGET}"))
    users: defaultdict[str, list[str]] = defaultdict(list)
    for package in metadata["packages"]:
        crate = f"{package['name']} v{package['version']}"
        if crate not in linked:
            continue
        files = sorted(Path(package["manifest_path"]).parent.iterdir())
        notices = [it for it in files if it.is_file() and it.name.lower().startswith(NOTICE_NAMES)]
        texts = [notice.read_text(encoding="utf-8").strip() for notice in notices]
        for text in texts or [f"Licence: {package['license']}. See {package['repository']}"]:
            users[text].append(crate)
    print("rocprof-rs contains Rust's standard library (MIT OR Apache-2.0) and these crates.")
    sys.stdout.flush()
    for text, crates in users.items():
        sys.stdout.buffer.write(f"\n==== {', '.join(crates)}\n\n{text}\n".encode())


if __name__ == "__main__":
    main()
