"""What the Python tests share: the program, a server, small models, and the reference they are held to."""

from .models import Port, build_model, node, parse_model, save_model
from .process import BINARY, ROOT, hotshape
from .reference import assert_close, assert_outputs_close, random_inputs, reference
from .server import InferError, Reply, Server
from .wire import DATATYPES, Tensors, binary_request, datatype_of, json_request, raw_request, read_outputs

__all__ = [
    "BINARY",
    "DATATYPES",
    "ROOT",
    "InferError",
    "Port",
    "Reply",
    "Server",
    "Tensors",
    "assert_close",
    "assert_outputs_close",
    "binary_request",
    "build_model",
    "datatype_of",
    "hotshape",
    "json_request",
    "node",
    "parse_model",
    "random_inputs",
    "raw_request",
    "read_outputs",
    "reference",
    "save_model",
]
