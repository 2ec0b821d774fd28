"""The table: what is measured, and against which target."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from .job import Job, Quantity, Tracer
from .kernel_rows import KERNEL_ROWS, gpu, launch_loop, stacks
from .plan import Figure, Plan

FUNCTIONS = {"hsa": "hsa_signal_load_relaxed", "hip": "hipGetErrorName"}
KIB_PER_MIB = 1024


def calls(api: str, count: int, threads: int = 1) -> Job:
    flags = ("--hsa-trace",) if api == "hsa" else ()
    return Job("calls", (api, count, threads), Tracer.OURS, flags, ((FUNCTIONS[api], count),))


def cost(job: Job, count: int) -> Quantity:
    """CPU time a call, from the start of the loop until the program and the launcher have ended."""
    return job.added("cpu_from_loop") / count


def peer_costs(plan: Plan) -> dict[str, Quantity]:
    count, few = plan.call_count, plan.size(1_000_000)
    lttng = Job("lttng_driver", (few,), Tracer.LTTNG, expected=(("events", 2 * few),))
    return {
        "two TSC reads": Job("tsc", (count,), Tracer.ITSELF).measured("loop_cpu") / count,
        "barectf": Job("barectf_driver", (count,), Tracer.ITSELF).measured("loop_cpu") / count,
        "LTTng-UST": (lttng.measured("loop_cpu") + lttng.measured("daemon_cpu")) / few,
    }


def peers(plan: Plan) -> list[Figure]:
    return [Figure(name, quantity, "ns") for name, quantity in peer_costs(plan).items()]


def amd_tracer(tracer: Tracer, plan: Plan) -> list[Figure]:
    """Beside ours, on the same program. It must be linked to the ROCm that their tool is for."""
    if not shutil.which(tracer.value):
        return [Figure("added to a HIP call", "not installed", "ns")]
    count = plan.size(1_000_000)
    ours, figures = calls("hip", count), []
    for job in (replace(ours, tracer=tracer), ours):
        name = job.tracer.value
        in_loop, at_exit = (job.added(it) / KIB_PER_MIB for it in ("peak_kib", "whole_peak_kib"))
        figures += [
            # In their favour, this leaves out the conversion that they do at exit.
            Figure(f"added to a HIP call by {name}", job.added("loop_cpu") / count, "ns"),
            Figure("the same, with the work at exit", cost(job, count), "ns"),
            Figure(f"added peak, {count:,} calls", in_loop, "MiB"),
            Figure("the same, with the work at exit", at_exit, "MiB"),
        ]
    return figures


def one_call(api: str, plan: Plan) -> list[Figure]:
    count = plan.call_count
    job = calls(api, count)
    ours = cost(job, count)
    limits = {"two TSC reads": (1.25, 1.7), "barectf": (1 / 2, None), "LTTng-UST": (1 / 6, None)}
    return [
        Figure(f"{FUNCTIONS[api]}, untraced", job.untraced().measured("loop_cpu") / count, "ns"),
        Figure("added by rocprof-rs", ours, "ns"),
        *(Figure(f"/ {it}", ours / of, "x", *limits[it]) for it, of in peer_costs(plan).items()),
    ]


def beside_hip(label: str, job: Job, count: int, plan: Plan) -> list[Figure]:
    """By the loops alone, since these libraries take a long and varying time to end."""
    of_hip = replace(calls("hip", plan.call_count), stack=job.stack)
    ours, usual = job.added("loop_cpu") / count, of_hip.added("loop_cpu") / plan.call_count
    return [
        Figure(f"added to {label}", ours, "ns"),
        Figure("added to a HIP call", usual, "ns"),
        Figure("the first / the second", ours / usual, "x", 2),
    ]


def mpi(plan: Plan) -> list[Figure]:
    def job(kind: str, function: str, rounds: int) -> Job:
        expected = ((function, rounds),)
        return Job("mpi_calls", (kind, rounds), Tracer.OURS, ("--mpi-trace",), expected)

    count = plan.size(3_000_000, multiple_of=3)
    messages = job("messages", "MPI_Irecv", count // 3)
    return [
        *beside_hip("MPI_Allreduce", job("collective", "MPI_Allreduce", count), count, plan),
        *beside_hip("each of MPI_Irecv, MPI_Isend and MPI_Waitall", messages, count, plan),
    ]


def rccl(plan: Plan) -> list[Figure]:
    if plan.no_rocm_72:
        return [Figure("added to ncclAllReduce", plan.no_rocm_72, "ns")]
    count = plan.size(3_000_000)
    expected = (("ncclAllReduce", count),)
    job = Job("rccl_calls", (count,), Tracer.OURS, ("--rccl-trace",), expected, stack="7.2")
    return beside_hip("ncclAllReduce", job, count, plan)


def threads(plan: Plan) -> list[Figure]:
    count, figures = plan.call_count, []
    for api in FUNCTIONS:
        one = calls(api, count)
        variants = {"2 threads": calls(api, count, 2), "one core": replace(one, pinned=True)}
        for name, job in variants.items():
            ratio = cost(job, count) / cost(one, count)
            figures.append(Figure(f"{api.upper()} call, {name} / 1 thread", ratio, "x", 1.25))
    return figures


def paused(plan: Plan) -> list[Figure]:
    figures = []
    # The cost is small, so it takes more calls to rise above that of the launcher.
    for api, count in (("hsa", 8 * plan.call_count), ("hip", 2 * plan.call_count)):
        job = calls(api, count)
        flags = (*job.flags, "--trace-start", "off")
        added = cost(replace(job, flags=flags, expected=((FUNCTIONS[api], 0),)), count)
        figures += [
            Figure(f"added to a paused {api.upper()} call", added, "ns"),
            Figure("/ two TSC reads", added / peer_costs(plan)["two TSC reads"], "x", 0.15),
        ]
    return figures


def slowed(job: Job, metric: str, label: str, count: int, limit: float) -> list[Figure]:
    return [
        Figure(f"{label}, untraced", job.untraced().measured(metric) / count / 1000, "us"),
        Figure("traced / untraced", job.slowdown(metric), "x", limit),
    ]


def sync(plan: Plan) -> list[Figure]:
    count = plan.size(3000)
    job = replace(gpu("sync", count, count), kernel_time="100us")
    return slowed(job, "loop_wall", "1 MiB copy, 100 us kernel, wait", count, 1.02)


def process(plan: Plan) -> list[Figure]:
    label = "whole one-launch process on ROCm 7.2"
    if plan.no_rocm_72:
        return [Figure(label, plan.no_rocm_72, "x", 1.25)]
    return slowed(replace(gpu("launches", 0, 0), stack="7.2"), "wall", label, 1, 1.25)


def idle(plan: Plan) -> list[Figure]:
    job = replace(gpu("idle", plan.size(3000), 0), most_rounds=3)
    on_72 = plan.no_rocm_72 or replace(job, stack="7.2").added("loop_load") * 100
    return [
        Figure("added to an idle program, of a core", job.added("loop_load") * 100, "%", 0.5),
        Figure("the same on ROCm 7.2", on_72, "%", 0.5),
    ]


def memory(plan: Plan) -> list[Figure]:
    def added(count: int, threads: int, rounds: int) -> Quantity:
        job = replace(calls("hsa", count, threads), most_rounds=rounds)
        return job.added("peak_kib") / KIB_PER_MIB

    few, many = plan.size(4_000_000), plan.size(400_000_000)
    short, long = added(few, 1, rounds=3), added(many, 1, rounds=1)
    crowd = added(plan.size(12_000_000, multiple_of=1000), 1000, rounds=3)
    return [
        Figure(f"added peak, {few:,} calls", short, "MiB", 16),
        Figure(f"added peak, {many:,} calls", only_full(plan, long), "MiB", 16),
        Figure("growth between the two", only_full(plan, long - short), "MiB", 1),
        Figure("added peak, 1,000 threads", crowd, "MiB", 128),
    ]


def size(plan: Plan) -> list[Figure]:
    # The error code, and what a returned pointer takes beyond a status.
    argument_bytes = 4 + 4
    call = calls("hip", plan.call_count).measured("hip_bytes") / plan.call_count
    job, count = launch_loop(plan, "5.2")
    return [
        Figure("hipGetErrorName, less its arguments", call - argument_bytes, "B", 16),
        Figure("kernel", job.measured("kernel_bytes") / (count + 1), "B", 80),
    ]


def clock(plan: Plan) -> list[Figure]:
    count = plan.size(6000)
    job = replace(calls("hsa", count), program="clock", arguments=(count,), most_rounds=1)
    error = only_full(plan, job.measured("clock_error"))
    return [Figure(f"worst error against CLOCK_BOOTTIME in {count / 10:g} s", error, "ns", 1000)]


def only_full(plan: Plan, quantity: Quantity) -> Quantity | str:
    return quantity if plan.full else "only with --full"


ROWS: dict[str, Callable[[Plan], list[Figure]]] = {
    "peers": peers,
    "rocprofv3": lambda plan: amd_tracer(Tracer.ROCPROFV3, plan),
    "roctracer": lambda plan: amd_tracer(Tracer.ROCTRACER, plan),
    "hsa": lambda plan: one_call("hsa", plan),
    "hip": lambda plan: one_call("hip", plan),
    "mpi": mpi,
    "rccl": rccl,
    "threads": threads,
    "paused": paused,
    **KERNEL_ROWS,
    "stacks": stacks,
    "sync": sync,
    "process": process,
    "idle": idle,
    "memory": memory,
    "size": size,
    "clock": clock,
}
