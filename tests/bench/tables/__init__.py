"""Ensembles of trees beside ONNX Runtime and lleaves, and requests of one row beside Python's servers."""


def report(rounds: int, turns: int, seconds: float) -> str:
    # The other parts run without the training libraries, and so does lleaves' peer in this package.
    from bench.serving.findings import summarise
    from bench.tables import rates, speed

    return summarise([speed.measure(turns, seconds), rates.measure(rounds)])
