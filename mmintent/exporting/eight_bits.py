"""Rounds a graph's large weights to 8 bits.

ONNX Runtime's own quantiser scales a whole batch at once, so a text's scores would depend on the
texts beside it. Here each token has a scale of its own.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# Smaller weights, such as a head's, save nothing and stay as they are.
FEWEST_VALUES = 100_000
LEVELS = 127
# An input is evened out first if its largest feature is this many times the usual one.
UNEVEN = 3


def to_eight_bits(
    graph: onnx.ModelProto, source: Path, samples: Iterable[dict[str, np.ndarray]]
) -> bool:
    """In place. Returns whether it has any layer to round.

    `source` is where it is stored in 32 bits, and `samples` are inputs for it.
    """
    weights = {
        one.name: one
        for one in graph.graph.initializer
        if len(one.dims) == 2
        and one.data_type == TensorProto.FLOAT
        and np.prod(one.dims) >= FEWEST_VALUES
    }
    ranks = {one.name: len(one.type.tensor_type.shape.dim) for one in graph.graph.value_info}
    # Those on sequences: one on a row's single vector belongs to the head.
    products = [
        node
        for node in graph.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights and ranks.get(node.input[0]) == 3
    ]
    if not products:
        return False
    rounder = _Rounder(_feature_sizes(source, {node.input[0] for node in products}, samples))
    rounded = {node.output[0] for node in products}
    for node in graph.graph.node:
        if node.output[0] in rounded:
            rounder.product(node, numpy_helper.to_array(weights[node.input[1]]))
        elif (
            node.op_type == "Gather"
            and node.input[0] in weights
            and not any(a.i for a in node.attribute)
        ):
            rounder.lookup(node, numpy_helper.to_array(weights[node.input[0]]))
        else:
            rounder.nodes.append(node)
    used = {name for node in rounder.nodes for name in node.input}
    kept = [one for one in graph.graph.initializer if one.name in used or one.name not in weights]
    described = [one for one in graph.graph.value_info if one.name in used]
    ends = graph.graph.input, graph.graph.output
    graph.graph.CopyFrom(
        helper.make_graph(
            rounder.nodes, "model", *ends, kept + rounder.constants, value_info=described
        )
    )
    graph.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return True


def _feature_sizes(
    source: Path, names: set[str], samples: Iterable[dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """For each of those tensors, the root mean square of each feature."""
    probe, order = onnx.load(source, load_external_data=False), sorted(names)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in order)
    onnx.save(probe, path := source.with_name("probe.onnx"))
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    squares: dict[str, list[np.ndarray]] = {name: [] for name in order}
    for inputs in samples:
        for name, values in zip(order, session.run(order, inputs), strict=True):
            squares[name].append(np.square(values).mean((0, 1)))
    return {name: np.sqrt(np.mean(found, axis=0)) + 1e-6 for name, found in squares.items()}


class _Rounder:
    def __init__(self, feature_sizes: dict[str, np.ndarray]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._feature_sizes = feature_sizes
        self._inputs: dict[str, tuple[str, str, np.ndarray]] = {}
        self._last_axis, self._zero = (
            self._constant(np.array([-1])),
            self._constant(np.array(128, np.uint8)),
        )
        self._step = self._constant(np.array(1 / LEVELS, np.float32))

    def product(self, node: onnx.NodeProto, weights: np.ndarray) -> None:
        if node.input[0] not in self._inputs:
            self._inputs[node.input[0]] = self._rounded_input(
                node.input[0], widens=weights.shape[0] <= weights.shape[1]
            )
        levels, peaks, divisors = self._inputs[node.input[0]]
        whole, scales = round_weights(weights * divisors[:, None])
        inputs = [levels, self._constant(whole), self._step, self._constant(scales[0]), self._zero]
        product = self._node("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
        self._node("Mul", product, peaks, output=node.output[0])

    def lookup(self, node: onnx.NodeProto, table: np.ndarray) -> None:
        whole, scales = (
            self._node("Gather", self._constant(part), node.input[1])
            for part in _rounded(table, np.abs(table).max(1, keepdims=True))
        )
        self._node(
            "Mul", self._node("Cast", whole, to=TensorProto.FLOAT), scales, output=node.output[0]
        )

    def _rounded_input(self, values: str, widens: bool) -> tuple[str, str, np.ndarray]:
        """Its levels, each token's largest value, and what each feature was divided by first."""
        sizes = self._feature_sizes[values]
        divisors = np.ones(len(sizes), np.float32)
        # A few features many times the others would leave those no levels, so the weights take
        # over half of the difference. On a wide input that costs more time than it is worth.
        if widens and sizes.max() > UNEVEN * np.median(sizes):
            divisors = np.sqrt((sizes / np.median(sizes)).clip(1)).astype(np.float32)
            values = self._node("Mul", values, self._constant(1 / divisors))
        highest, lowest = (
            self._node(kind, values, self._last_axis) for kind in ("ReduceMax", "ReduceMin")
        )
        peaks = self._node(
            "Max", highest, self._node("Neg", lowest), self._constant(np.array(1e-12, np.float32))
        )
        scaled = self._node("Mul", values, self._node("Reciprocal", peaks))
        return self._node("QuantizeLinear", scaled, self._step, self._zero), peaks, divisors

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(
            numpy_helper.from_array(values, f"rounded_constant_{len(self.constants)}")
        )
        return self.constants[-1].name

    def _node(self, kind: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"rounded_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output


def round_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(inputs, outputs) as levels, and a scale for each output.

    A CPU without VNNI adds the products of two neighbouring weights in 16 bits. That cannot
    overflow if the two together, and not only each, stay within the levels.
    """
    pairs = np.abs(weights[1:] + weights[:-1])
    return _rounded(weights, np.maximum(np.abs(weights).max(0), pairs.max(0))[None])


def _rounded(weights: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = (peaks / LEVELS).clip(1e-12).astype(np.float32)
    return np.round(weights / scales).astype(np.int8), scales
