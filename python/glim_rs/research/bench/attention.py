"""The attention engine beside NumPy, and beside PyTorch and ONNX Runtime if installed."""

import importlib
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.attention import Attention, Context, forward
from glim_rs.research.bench.baselines import Matrix
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.workload import Workload

WIDTH = 32
SCORES = 2**20
"""NumPy holds so many scores at once: the fastest of the powers of two."""

Attend = Callable[[Matrix, Matrix, Matrix], Any]


def softmax(work: Workload, threads: int | None) -> Kernel:
    """20,000 queries and a context of 8,192, or fewer of both for a small table."""
    rows = len(work.X)
    return _softmax(work, min(20_000, rows), min(8192, rows // 2), threads)


def many_queries(work: Workload, threads: int | None) -> Kernel:
    return _softmax(work, len(work.X), 300, threads)


def dense_linear(work: Workload, threads: int | None) -> Kernel:
    X = work.X
    query, key, value, projection = _weights(X.shape[1])

    def numpy() -> Any:
        # One symmetric product reads the table, and one more writes the result with its residual.
        update = query.T @ key @ (X.T @ X / len(X)) @ (projection @ value).T
        return X @ (update + np.eye(len(update), dtype=np.float32))

    ours = partial(forward, X, Attention(query, key, value, projection), threads=threads)
    require(np.allclose(ours(), numpy(), atol=1e-3), "linear attention")
    return Kernel(Timed(ours), {"NumPy": Timed(numpy)})


def _weights(width: int) -> list[Matrix]:
    weights = np.random.default_rng(2).standard_normal((4, width, width)) / np.sqrt(width)
    weights[0] /= np.sqrt(width)
    return list(weights.astype(np.float32))


def _softmax(work: Workload, count: int, examples: int, threads: int | None) -> Kernel:
    queries, context = work.X[:count, :WIDTH].copy(), work.X[-examples:, :WIDTH].copy()
    query, key, value, projection = _weights(WIDTH)
    layer = Attention(query, key, value, projection, "softmax")

    def ours() -> Any:
        return Context(context, layer, threads=threads).answer(queries)

    # The baselines get their projections free: they are timed on the attention alone.
    inputs = queries @ query.T, context @ key.T, context @ value.T
    expected, baselines = ours(), {}
    for name, attend in _rivals(_core.thread_count(threads)).items():
        theirs = queries + attend(*inputs) @ projection.T
        require(np.allclose(expected, theirs, atol=1e-4), f"softmax attention ({name})")
        baselines[name] = Timed(partial(attend, *inputs))
    return Kernel(Timed(ours), baselines, count)


def _rivals(threads: int) -> dict[str, Attend]:
    rivals: dict[str, Attend] = {"NumPy": _numpy}
    if importlib.util.find_spec("torch"):
        rivals["PyTorch"] = _torch(threads)
    if importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("onnx"):
        rivals["ONNX Runtime"] = _onnx(threads)
    return rivals


def _numpy(queries: Matrix, keys: Matrix, values: Matrix) -> Matrix:
    out, block = np.empty_like(queries), SCORES // len(keys)
    # A column of ones makes the second product sum the weights too.
    values = np.column_stack([values, np.ones(len(values), dtype=np.float32)])
    room = np.empty((block, len(keys)), dtype=np.float32)
    for start in range(0, len(queries), block):
        part = queries[start : start + block]
        scores = np.matmul(part, keys.T, out=room[: len(part)])
        scores -= scores.max(axis=1, keepdims=True)
        mixed = np.exp(scores, out=scores) @ values
        np.divide(mixed[:, :-1], mixed[:, -1:], out=out[start : start + block])
    return out


def _torch(threads: int) -> Attend:
    torch = importlib.import_module("torch")
    torch.set_num_threads(threads)

    def attend(*inputs: Matrix) -> Any:
        # Only four dimensions reach the fused kernel.
        tensors = [torch.from_numpy(matrix)[None, None] for matrix in inputs]
        return torch.nn.functional.scaled_dot_product_attention(*tensors, scale=1.0)[0, 0].numpy()

    return attend


def _onnx(threads: int) -> Attend:
    onnx, runtime = importlib.import_module("onnx"), importlib.import_module("onnxruntime")
    helper, domain = onnx.helper, "com.microsoft"
    node = helper.make_node(
        "MultiHeadAttention", list("qkv"), ["out"], domain=domain, num_heads=1, scale=1.0
    )
    *given, out = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, WIDTH])
        for name in [*"qkv", "out"]
    )
    model = helper.make_model(
        helper.make_graph([node], "attention", given, [out]),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(domain, 1)],
        ir_version=8,
    )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def attend(*inputs: Matrix) -> Any:
        feed = {name: matrix[None] for name, matrix in zip("qkv", inputs, strict=True)}
        return session.run(None, feed)[0][0]

    return attend
