"""The kernels on the default generated table. Each checks its answer against its baselines'."""

from collections.abc import Callable
from functools import partial

from glim_rs.research.bench import attention, behaviors, command, fitting, linear, scaling, trees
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
