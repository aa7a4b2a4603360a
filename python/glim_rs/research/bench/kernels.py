"""The kernels of the default run. Each checks its answer against its baselines'.

Those that bring their own table take only their size from the generated one.
"""

from collections.abc import Callable
from functools import partial

from glim_rs.research.bench import (
    attention,
    behaviors,
    command,
    fitting,
    frames,
    linear,
    real_trees,
    scaling,
    trees,
    veritas,
)
from glim_rs.research.bench.timed import Kernel
from glim_rs.research.bench.workload import Workload

KERNELS: dict[str, Callable[[Workload, int | None], Kernel]] = {
    "fit": fitting.fit,
    "respond": linear.response,
    "respond, against cvxpy": linear.response_against_cvxpy,
    "loss and gradient": linear.loss_pass,
    "run": lambda work, threads: command.in_process(work.table, threads, target=5),
    "run, new process": lambda work, threads: command.new_process(work.table, threads, target=5),
    "trees": trees.against_recourse_tools,
    "two threads: loss and gradient": scaling.pass_on_two_threads,
    "two threads: mixed respond": scaling.mixed_on_two_threads,
    "two threads: MLP respond": scaling.mlp_on_two_threads,
    "ten times the rows: fit": scaling.fit_tenfold,
    "ten times the rows: respond": scaling.respond_tenfold,
    **{
        f"ten times the {what}: {step}": partial(scaling.grown, what, step)
        for what in scaling.GROWING
        for step in ("fit", "respond")
    },
    "ten times the trees: respond": scaling.trees_tenfold,
    "pandas: wide respond": partial(frames.response, frames.WIDE),
    "pandas: mixed respond": partial(frames.response, frames.MIXED),
    "pandas: mixed fit": partial(frames.fit, frames.MIXED),
    "audit": real_trees.audit_of_adult,
    "hardening": real_trees.hardening_on_spam,
    **{
        f"linf: radius {radius}": partial(veritas.against_veritas, radius)
        for radius in veritas.RADII
    },
    "attention block": linear.block,
    "softmax attention": attention.softmax,
    "softmax, context of 300": attention.many_queries,
    "dense linear attention": attention.dense_linear,
    "mixed respond, l1": partial(linear.mixed_response, "l1"),
    "mixed respond, quadratic": partial(linear.mixed_response, "quadratic"),
    "MLP respond": behaviors.mlp,
    "in the dark": behaviors.in_the_dark,
    "network": behaviors.network,
}
