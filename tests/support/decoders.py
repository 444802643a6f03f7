"""Small models with state, and a reference that passes their caches back and forth."""

from typing import Any

import numpy as np
import onnx

from .models import Port, build_model, node, parse_model
from .wire import Array, Tensors

PAIRS = {"state": {"past.*": "present.*"}}
WORDS, POSITIONS, HEADS = 50, 200, 2
GROUP = 2  # query heads for each head of the caches
WINDOW = 20
FORMS = ["masked", "unmasked", "half", "grouped", "windowed", "sliced", "scored"]
UNMASKED = ["unmasked", "sliced"]

TOTAL = """g (float[n] x, float[n] "past.total") => (float[n] y, float[n] "present.total") {
    "present.total" = Add(x, "past.total")
    y = Identity("present.total")
}"""


def running_total() -> onnx.ModelProto:
    return parse_model(TOTAL)


def _ints(**values: Any) -> dict[str, Array]:
    return {name: np.array(value, np.int64) for name, value in values.items()}


def _bias(form: str) -> list[onnx.NodeProto]:
    """As transformers makes it, from the caches' shape. "windowed" hides all but the latest keys."""
    nodes = [
        node("Range", "zero total one", "keys"),
        node("Unsqueeze", "places axis1", "rows"),
        node("LessOrEqual", "keys rows", "causal"),
    ]
    seen = "causal"
    if form == "windowed":
        nodes += [node("Sub", "rows window", "oldest"), node("Greater", "keys oldest", "recent")]
        nodes += [node("And", "causal recent", seen := "near")]
    if form not in UNMASKED:
        nodes += [node("Unsqueeze", "attention_mask axes12", "wide"), node("Cast", "wide", "given", to=9)]
        nodes += [node("And", f"{seen} given", seen := "both")]
    return [*nodes, node("Where", f"{seen} nothing lowest", "bias")]


def _attention(form: str) -> list[onnx.NodeProto]:
    """Two forms cannot have room to spare: "sliced" drops old keys, and "scored" gives the weights."""
    nodes = [node("Reshape", f"{each} split", f"{each}4") for each in "qkv"]
    nodes += [node("Transpose", f"{each}4", f"{each}h", perm=[0, 2, 1, 3]) for each in "qkv"]
    for each, name in (("k", "key"), ("v", "value")):
        joined = f"joined.{name}" if form == "sliced" else f"present.{name}"
        nodes += [
            node("Concat", f"past.{name} {each}h", joined, axis=-2),
            *[node("Slice", f"{joined} latest end axis2", f"present.{name}")] * (form == "sliced"),
            node("Shape", joined, f"{each}tail", start=2),
            node("Shape", joined, f"{each}rows", end=1),
            node("Concat", f"{each}rows groups {each}tail", f"{each}five", axis=0),
            node("Concat", f"{each}rows heads {each}tail", f"{each}four", axis=0),
            node("Unsqueeze", f"{joined} axis2", f"{each}lone"),
            node("Expand", f"{each}lone {each}five", f"{each}many"),
            node("Reshape", f"{each}many {each}four", f"{each}all"),
        ]
    return [
        *nodes,
        *_bias(form),
        node("Transpose", "kall", "kt", perm=[0, 1, 3, 2]),
        node("MatMul", "qh kt", "scores"),
        node("Add", "scores bias", "biased"),
        node("Softmax", "biased", "weights", axis=-1),
        node("MatMul", "weights vall", "attended"),
        node("Transpose", "attended", "by_token", perm=[0, 2, 1, 3]),
        node("Reshape", "by_token merged", "y"),
    ]


def _grouped_attention() -> list[onnx.NodeProto]:
    """As onnxruntime-genai writes it."""
    return [
        node("ReduceSum", "attention_mask axis1", "count", keepdims=0),
        node("Sub", "count one", "last64"),
        node("Cast", "last64", "last", to=6),
        node("Shape", "attention_mask", "mask_shape"),
        node("Gather", "mask_shape one", "width64"),
        node("Cast", "width64", "width", to=6),
        node(
            "GroupQueryAttention",
            "q k v past.key past.value last width",
            "y present.key present.value",
            domain="com.microsoft",
            num_heads=HEADS * GROUP,
            kv_num_heads=HEADS,
        ),
    ]


def decoder(form: str, size: int = 16) -> onnx.ModelProto:
    """One layer of attention between a table of words and a table of logits."""
    rng = np.random.default_rng(0)
    dtype = np.float16 if form == "half" else np.float32
    width, has_mask = HEADS * GROUP * size, form not in UNMASKED
    sizes = {"words": (WORDS, width), "table": (POSITIONS, width), "wq": (width, width), "wo": (width, WORDS)}
    sizes |= dict.fromkeys(["wk", "wv"], (width, HEADS * size))
    constants = {name: (rng.standard_normal(shape) / 4).astype(dtype) for name, shape in sizes.items()}
    constants |= {"nothing": np.zeros((), dtype), "lowest": np.array(np.finfo(dtype).min, dtype)}
    constants |= _ints(
        zero=0, one=1, two=2, window=WINDOW, axis1=[1], axis2=[2], axes12=[1, 2], end=[1 << 62]
    )
    constants |= _ints(
        split=[0, 0, -1, size], merged=[0, 0, -1], groups=[HEADS, GROUP], heads=[HEADS * GROUP]
    )
    constants |= _ints(latest=[-WINDOW])
    cache: Port = (dtype, ["batch", HEADS, "past", size])
    inputs: dict[str, Port] = {
        "input_ids": (np.int64, ["batch", "tokens"]),
        "past.key": cache,
        "past.value": cache,
    }
    outputs: dict[str, Port] = {"logits": (dtype, ["batch", "tokens", WORDS])}
    outputs |= dict.fromkeys(["present.key", "present.value"], (dtype, ["batch", HEADS, "total", size]))
    if has_mask:
        inputs["attention_mask"] = (np.int64, ["batch", "total"])
        inputs["position_ids"] = (np.int64, ["batch", "tokens"])
    if form == "scored":
        outputs["weights"] = (dtype, ["batch", HEADS * GROUP, "tokens", "total"])
    nodes = [
        node("Shape", "past.key", "past_shape"),
        node("Gather", "past_shape two", "before"),
        node("Shape", "input_ids", "ids_shape"),
        node("Gather", "ids_shape one", "fresh"),
        node("Add", "before fresh", "total"),
        node("Range", "before total one", "places"),
        node("Gather", "words input_ids", "meanings"),
        node("Gather", f"table {'position_ids' if has_mask else 'places'}", "placed"),
        node("Add", "meanings placed", "x"),
        *(node("MatMul", f"x w{each}", each) for each in "qkv"),
        *(_grouped_attention() if form == "grouped" else _attention(form)),
        node("MatMul", "y wo", "logits"),
    ]
    return build_model(nodes, inputs, outputs, constants)


class PassedCaches:
    """Runs a session of ONNX Runtime as a client would with no sequences, and gives the other outputs."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.length = 0
        self.caches: dict[str, Array] = {}
        self.inputs = session.get_inputs()
        self.outputs = [port.name for port in session.get_outputs()]

    def __call__(self, given: Tensors) -> dict[str, Array]:
        rows, count = given["input_ids"].shape
        regular = {
            "attention_mask": np.ones((rows, self.length + count), np.int64),
            "position_ids": np.tile(np.arange(self.length, self.length + count), (rows, 1)),
        }
        self.caches = self.caches or {
            port.name: np.zeros((rows, port.shape[1], 0, port.shape[3]), "f2" if "16" in port.type else "f4")
            for port in self.inputs
            if port.name.startswith("past.")
        }
        known = {**regular, **self.caches, **given}
        results = self.session.run(None, {port.name: known[port.name] for port in self.inputs})
        outputs = dict(zip(self.outputs, results, strict=True))
        self.caches = {name: outputs.pop(name.replace("past.", "present.")) for name in self.caches}
        self.length += count
        return outputs
