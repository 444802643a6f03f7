"""Programs that were lowered to Core ML, Vulkan and TOSA, each beside the same network from ONNX."""

from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

from bench.measure import standing_hotshape
from bench.report import progress, table
from bench.timing import CONFIDENCE, interleave, paired_ratio
from models.programs import BLOB_FLAVOURS, blob_folder, eager_runs

NETWORKS = {
    "resnet18": "ResNet-18",
    "mobilenetv2": "MobileNetV2",
    "minilm": "MiniLM, 128 tokens",
    "unet": "U-Net, 256x256",
}
FLAVOURS = {"coreml": "Core ML", "coreml_fp32": "Core ML, FP32", "vulkan": "Vulkan", "tosa": "TOSA"}


def compare(network: str, threads: int, rounds: int, seconds: float) -> list[str]:
    folder = blob_folder(network)
    models = [folder / "model.onnx", *(folder / f"{flavour}.pte" for flavour in BLOB_FLAVOURS)]
    inputs = eager_runs(folder)[0].inputs
    with ExitStack() as stack:
        contenders = [
            stack.enter_context(standing_hotshape(each, inputs, threads, seconds)) for each in models
        ]
        onnx, *others = interleave(contenders, rounds)
    return [f"{median(onnx):.2f}", *(str(paired_ratio(turns, onnx)) for turns in others)]


def report(networks: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float) -> str:
    rows = []
    for threads in thread_counts:
        for network in (each for each in NETWORKS if each in networks):
            progress(f"{NETWORKS[network]} from each back end, threads: {threads}")
            rows.append([NETWORKS[network], str(threads), *compare(network, threads, rounds, seconds)])
    return (
        "Latency at batch 1, as a multiple of the ONNX file's: the median ratio of\n"
        f"{rounds} paired turns of {seconds} s each, with its {CONFIDENCE:.0%} interval.\n\n"
        + table(["Model", "Threads", "ONNX, ms", *(FLAVOURS[each] for each in BLOB_FLAVOURS)], rows)
    )
