"""Builds the programs, and knows where everything is."""

import os
import subprocess
import sys
from pathlib import Path

from .job import BenchError

BENCH = Path(__file__).resolve().parent.parent
PROJECT = BENCH.parent


def output_of(command: list[str | Path], folder: Path = PROJECT) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        line = " ".join(map(str, command))
        raise BenchError(f"status {done.returncode} from {line}\n{done.stdout}{done.stderr}")
    return done.stdout


def on_stack(stack: str | None) -> list[str | Path]:
    return [PROJECT / "scripts/on-rocm", stack] if stack else []


class Workshop:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder

    def program(self, name: str, stack: str | None) -> Path:
        built = self.folder / f"{name}-{stack or 'own'}"
        if not built.exists():
            common: list[str | Path] = ["-O2", "-Wall", "-pthread", f"-I{BENCH}/programs"]
            output_of([*on_stack(stack), *self.recipe(name), *common, "-o", built], self.folder)
        return built

    def command(self, name: str, stack: str | None) -> list[str | Path]:
        built = self.program(name, stack)
        if name == "gpu_from_python":
            return [sys.executable, BENCH / "programs/from_python.py", built]
        return [built]

    def recipe(self, name: str) -> list[str | Path]:
        programs, peers = BENCH / "programs", BENCH / "peers"
        match name:
            case "gpu" | "collector":
                return ["hipcc", "--offload-arch=gfx90a", "-std=c++17", programs / f"{name}.hip"]
            case "gpu_from_python":
                return [*self.recipe("gpu"), "-shared", "-fPIC"]
            case "calls" | "clock":
                return ["cc", programs / f"{name}.c", *rocm_flags()]
            case "mpi_calls":
                return ["mpicc.mpich", programs / "mpi_calls.c"]
            case "rccl_calls":
                return ["hipcc", "--offload-arch=gfx90a", programs / "rccl_calls.hip", "-lrccl"]
            case "timed":
                return ["cc", programs / "timed.c"]
            case "barectf_driver":
                output_of(["barectf", "generate", peers / "barectf.yaml"], self.folder)
                return ["cc", "-I.", peers / "barectf_driver.c", "barectf.c"]
            case "lttng_driver":
                return ["cc", f"-I{peers}", peers / "lttng_driver.c", "-llttng-ust", "-ldl"]
            case _:
                return ["cc", peers / f"{name}.c"]


def rocm_flags() -> list[str]:
    """The libraries are those that scripts/on-rocm chose, else AMD's, else the system's."""
    libraries = Path(os.environ.get("ROCPROF_RS_TEST_ROCM_LIB", "/opt/rocm/lib"))
    paths = [f"-I{libraries.parent}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    return [*(paths if libraries.is_dir() else []), "-lamdhip64", "-lhsa-runtime64"]
