"""Builds an 8-bit ONNX graph from a ModernBERT checkpoint, so that it runs without torch.

The graph takes one text at a time, as token vectors, and returns its CLS state. The token table is
written beside it and read from disk, which keeps the largest weight out of memory.

Products are taken in integers, with one scale for all of an input. A few huge channels would leave
the rest no precision, so inputs and weights are first mixed by the same orthogonal matrix. That
evens the channels out and leaves their product as it was.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from reasoning_memory.recall.embedding.encoder import GRAPH, MAX_TOKENS, TOKEN_TABLE, Vector, widen

_BLOCK = 64  # channels that are mixed together
_LARGEST_WEIGHT = 64  # any more, and x86 processors without VNNI overflow as they add products up
_CONTRIB = "com.microsoft"


def convert(config_file: Path, weights_file: Path, folder: Path) -> None:
    """Write the graph and the token table of a bfloat16 checkpoint into `folder`."""
    config = json.loads(config_file.read_text(encoding="utf-8"))
    weights = _read_safetensors(weights_file)
    np.save(folder / TOKEN_TABLE, weights["embeddings.tok_embeddings.weight"])
    onnx.save(_Graph(config, weights).build(), folder / GRAPH)


def _read_safetensors(file: Path) -> dict[str, NDArray[np.uint16]]:
    """Map each tensor as raw bfloat16, which the safetensors package cannot hand to NumPy."""
    raw = np.memmap(file, dtype=np.uint8, mode="r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        name: raw[start:][slice(*entry["data_offsets"])].view(np.uint16).reshape(entry["shape"])
        for name, entry in header.items()
    }


def _hadamard(size: int) -> Vector:
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / np.float32(np.sqrt(2))
    return matrix


class _Graph:
    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[np.uint16]]) -> None:
        self._config = config
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._mixer = self._constant(_hadamard(_BLOCK))

    def build(self) -> onnx.ModelProto:
        config = self._config
        rotations = {kind: self._rotations(kind) for kind in ("global", "local")}
        window = self._window()
        state = self._norm("tokens", "embeddings.norm")
        for number in range(config["num_hidden_layers"]):
            layer = f"layers.{number}"
            normed = self._norm(state, f"{layer}.attn_norm") if number else state
            if number % config["global_attn_every_n_layers"]:
                attended = self._attention(normed, layer, rotations["local"], window)
            else:
                attended = self._attention(normed, layer, rotations["global"], "")
            state = self._op("Add", state, attended)
            if number == config["num_hidden_layers"] - 1:  # from here on, only CLS is read
                state = self._op("Gather", state, self._constant(np.array([0])), axis=1)
            state = self._op("Add", state, self._feed_forward(state, layer))

        width = config["hidden_size"]
        output = self._norm(state, "final_norm")
        graph = helper.make_graph(
            self._nodes,
            "modernbert",
            [
                helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "length", width]),
                helper.make_tensor_value_info("position_ids", TensorProto.INT64, [1, "length"]),
            ],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, 1, width])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _attention(self, state: str, layer: str, rotations: list[str], bias: str) -> str:
        heads = self._config["num_attention_heads"]
        query, key, value = self._linear(state, f"{layer}.attn.Wqkv", outputs=3)
        query, key = (
            self._op("RotaryEmbedding", part, "position_ids", *rotations, domain=_CONTRIB)
            for part in (query, key)
        )
        attended = self._op(
            "MultiHeadAttention", query, key, value, "", "", bias, domain=_CONTRIB, num_heads=heads
        )
        return self._linear(attended, f"{layer}.attn.Wo")[0]

    def _feed_forward(self, state: str, layer: str) -> str:
        normed = self._norm(state, f"{layer}.mlp_norm")
        signal, gate = self._linear(normed, f"{layer}.mlp.Wi", outputs=2)
        if self._config["hidden_activation"] == "silu":
            active = self._op("Mul", signal, self._op("Sigmoid", signal))
        else:
            active = self._op("Gelu", signal)
        gated = self._op("Mul", active, gate)
        # Here some tokens dwarf the others, so each goes through at length 1.
        length = self._op("ReduceL2", gated, self._constant(np.array([2])))
        [output] = self._linear(self._op("Div", gated, length), f"{layer}.mlp.Wo")
        return self._op("Mul", output, length)

    def _rotations(self, kind: str) -> list[str]:
        size = self._config["hidden_size"] // self._config["num_attention_heads"]
        speeds = self._config[f"{kind}_rope_theta"] ** (-np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(MAX_TOKENS), speeds)
        return [self._constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def _window(self) -> str:
        """The attention bias that hides far tokens from the local layers."""
        rows, columns = (
            self._op("Unsqueeze", "position_ids", self._constant(np.array(axes)))
            for axes in ([1, 3], [1, 2])
        )
        distance = self._op("Abs", self._op("Sub", rows, columns))
        reach = self._constant(np.array(self._config["local_attention"] // 2))
        hidden, seen = (self._constant(np.array(bias, np.float32)) for bias in (-1e4, 0))
        return self._op("Where", self._op("Greater", distance, reach), hidden, seen)

    def _linear(self, state: str, name: str, outputs: int = 1) -> list[str]:
        stored = widen(self._weights[f"{name}.weight"])
        weight = (stored.reshape(-1, _BLOCK) @ _hadamard(_BLOCK)).reshape(stored.shape)
        blocks = self._op("Reshape", state, self._constant(np.array([-1, _BLOCK])))
        shape = self._constant(np.array([1, -1, stored.shape[1]]))
        mixed = self._op("Reshape", self._op("MatMul", blocks, self._mixer), shape)
        return [self._product(mixed, part.T) for part in np.split(weight, outputs)]

    def _product(self, state: str, weight: Vector) -> str:
        scales = np.maximum(np.abs(weight).max(axis=0) / _LARGEST_WEIGHT, np.float32(1e-12))
        rounded = self._constant(np.rint(weight / scales).astype(np.int8))
        return self._op(
            "DynamicQuantizeMatMul", state, rounded, self._constant(scales), domain=_CONTRIB
        )

    def _norm(self, state: str, name: str) -> str:
        scale = self._constant(widen(self._weights[f"{name}.weight"]))
        return self._op("LayerNormalization", state, scale, epsilon=self._config["norm_eps"])

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name
