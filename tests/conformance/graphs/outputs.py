"""Outputs keep their positions, whatever the passes do to the nodes that make them."""

from itertools import permutations

from onnx import numpy_helper

from conformance.graph import Graph, Value, cases
from conformance.graphs.layers import conv, linear


@cases(list(order) for order in permutations(range(3)))
def heads_of_one_shape(g: Graph, order: list[int]) -> list[Value]:
    trunk = g.op("Relu", conv(g, g.input(1, 3, 6, 6), 8))
    heads = [conv(g, trunk, 4) for _ in order]
    return [heads[index] for index in order]


@cases(list(order) for order in permutations(range(3)))
def outputs_that_feed_each_other(g: Graph, order: list[int]) -> list[Value]:
    first = linear(g, g.input(3, 8), 8)
    second = g.op("Sigmoid", first)
    chain = [first, second, linear(g, second, 8)]
    return [chain[index] for index in order]


@cases()
def repeated_constant_and_passed_through(g: Graph) -> list[Value]:
    x = g.input(1, 4, 5, 5)
    y, constant = conv(g, x, 4), g.constant(g.noise([3]))
    seven = g.op("Constant", value=numpy_helper.from_array(g.noise([], int)))
    return [g.op("Sigmoid", y), y, y, constant, x, g.op("Add", y, 1.0), seven, g.op("Neg", constant), x]


@cases()
def views_of_one_value(g: Graph) -> list[Value]:
    x = g.input(2, 6)
    sources = (x, linear(g, x, 6), g.constant(g.noise([2, 6])))
    return [
        view
        for y in sources
        for view in (g.op("Identity", y), g.op("Reshape", y, [3, 4]), g.op("Dropout", y), g.op("Relu", y), y)
    ]


@cases()
def twins_and_lookalikes(g: Graph) -> list[Value]:
    x = g.input(4, 4)
    return [
        *(g.op("LeakyRelu", x, alpha=alpha) for alpha in (0.1, 0.2, 0.1)),
        *(g.op("Softmax", x, axis=axis) for axis in (0, 1, -1)),
        *(g.op("Div", x, zero) for zero in (0.0, -0.0)),
        g.op("Sub", x, 1.0),
        g.op("Sub", 1.0, x),
    ]


@cases()
def unused_inputs_and_nodes(g: Graph) -> Value:
    g.input(3)
    linear(g, g.input(2, 5), 4)
    return g.op_with_outputs(3, "Split", g.input(6, 2))[1]


@cases()
def no_inputs(g: Graph) -> Value:
    return g.op("MatMul", g.noise([2, 3]), g.noise([3, 4]))


@cases()
def large_tensors_in_nodes_and_initializers(g: Graph) -> list[Value]:
    """The reader passes over their bytes at first, and must find its way again after each."""
    sizes = [4095, 4096, 4097, 3, 9000, 70000, 1]
    in_nodes = [g.op("Constant", value=numpy_helper.from_array(g.noise([size]))) for size in sizes]
    return [g.op("Add", g.op("Mul", g.input(1), value), g.noise(value.shape)) for value in in_nodes]
