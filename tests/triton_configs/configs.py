"""Files in each form that Triton's manual shows, in the other spellings of the text format, and at random."""

import random
from collections.abc import Callable
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from tritonclient.grpc import model_config_pb2

DOCUMENTED = [
    """
    name: "classifier"
    platform: "onnxruntime_onnx"
    max_batch_size: 32
    input [
      {
        name: "pixels"
        data_type: TYPE_FP32
        format: FORMAT_NCHW
        dims: [ 3, -1, -1 ]
      },
      {
        name: "hint"
        data_type: TYPE_INT64
        dims: [ 1 ]
        reshape: { shape: [ ] }
        optional: true
      }
    ]
    output [
      {
        name: "scores"
        data_type: TYPE_FP32
        dims: [ 10 ]
        reshape { shape: [ 10, 1, 1 ] }
        label_filename: "names.txt"
      }
    ]
    """,
    "version_policy: { all: {}}",
    "version_policy: { latest: { num_versions: 3}}",
    "version_policy: { specific: { versions: [2,7]}}",
    "dynamic_batching { }",
    """dynamic_batching {
      preferred_batch_size: [ 2, 16 ] max_queue_delay_microseconds: 250 preserve_ordering: true
      priority_levels: 3 default_priority_level: 2
      default_queue_policy { timeout_action: DELAY default_timeout_microseconds: 9000 max_queue_size: 5 }
      priority_queue_policy { key: 1 value: { allow_timeout_override: true } }
    }""",
    """instance_group [
      { count: 3 kind: KIND_GPU gpus: [ 1, 2 ] host_policy: "near" },
      { kind: KIND_CPU
        rate_limiter { resources [ { name: "a" count: 2 }, { name: "b" global: True count: 1 } ]
                       priority: 4 } }
    ]""",
    """optimization { graph: { level: -1 } execution_accelerators {
      gpu_execution_accelerator : [ {
        name : "tensorrt"
        parameters { key: "precision_mode" value: "FP16" }
        parameters { key: "max_workspace_size_bytes" value: "1024" }}]
      cpu_execution_accelerator : [{ name : "openvino" }]
    }}""",
    """parameters { key: "intra_op_thread_count" value: { string_value: "2" } }
    parameters: [ { key: "a" value { string_value: "1" } },
                  { key: "b", value: {string_value:"{'c': \\"d\\"}"} } ]""",
    """model_warmup [{ name: "zeros" batch_size: 2 count: 3
      inputs { key: "a" value: { data_type: TYPE_FP32 dims: [4] zero_data: true } }
      inputs: { key: "b" value: { data_type: TYPE_STRING dims: 1 input_data_file: "b.bin" } } }]""",
    """sequence_batching { max_sequence_idle_microseconds: 7000000 oldest { max_candidate_sequences: 6 }
      control_input [
        { name: "first" control [ { kind: CONTROL_SEQUENCE_START fp32_false_true: [ 0, 1 ] } ] },
        { name: "who" control [ { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64 } ] } ]
      state [ { input_name: "h" output_name: "next_h" data_type: TYPE_FP32 dims: [ -1 ]
                initial_state: { data_type: TYPE_FP32 dims: [ 1 ] zero_data: true name: "start" } } ] }""",
    """platform: "ensemble" ensemble_scheduling { step [
      { model_name: "prepare" model_version: -1 input_map { key: "raw" value: "photo" }
        output_map { key: "out" value: "pixels" } }, { model_name: "classifier" model_version: 2 } ] }""",
    """input [{ name: "x" data_type: TYPE_FP32 dims: [-1] allow_ragged_batch: true }]
    batch_input [{ kind: BATCH_ACCUMULATED_ELEMENT_COUNT target_name: "ends"
                   data_type: TYPE_FP32 source_input: "x" }]
    batch_output [{ target_name: "y" kind: BATCH_SCATTER_WITH_INPUT_SHAPE source_input: "x" }]""",
    """backend: "pytorch" runtime: "model.py" default_model_filename: "net.pt" response_cache { enable: true }
    cc_model_filenames [ { key: "8.6" value: "a.plan" } ] metric_tags { key: "team" value: "b" }
    model_transaction_policy { decoupled: True } model_operations { op_library_filename: "/x.so" }
    model_repository_agents { agents [ { name: "checksum",
      parameters [ { key: "MD5:1/m", value: "00" } ] } ] }
    model_metrics { metric_control: [ { metric_identifier: { family: "f" }
      histogram_options: { buckets: [ 1, 2.5, 1e3 ] } } ] }""",
]

SPELLINGS = [
    "",
    "# only a comment, with no end of line",
    "input < name: 'x'; dims: 1, dims: [2, 3] dims: []; >, input: [] input: [<>, {}] # end",
    r"""name: "a" 'b"' "\a\b\f\n\r\t\v\\\'\"" # within
        "\101\x41\7 \303\251 \u00e9\U0001F600 é" """,
    "max_batch_size: 0x1F input { dims: [017, -0x10, 0, -9223372036854775808] data_type: 11 format: 9 }",
    "input { optional: t is_shape_tensor: 1 allow_ragged_batch: False is_non_linear_format_io: f }",
    "dynamic_batching{max_queue_delay_microseconds:18446744073709551615 "
    "priority_queue_policy{key:18446744073709551615}}",
    "sequence_batching { control_input { control { "
    "fp32_false_true: [1f, -2.5F, .5, 1., 1e-3, inf, -Infinity, 1e39] } } }",
    'parameters { key: "a" } parameters { value { } } metric_tags {} '
    'parameters { key: "a" value { string_value: "2" } }',
    "max_batch_size: 0 max_batch_size: 8",
]


def _random_value(dice: random.Random, field: Any) -> object:
    wide = dice.getrandbits(dice.choice([3, 31, 63]))
    makers: dict[int, Callable[[], object]] = {
        FieldDescriptor.TYPE_BOOL: lambda: dice.random() < 0.7,
        FieldDescriptor.TYPE_INT32: lambda: wide % 2**32 - 2**31 * dice.randrange(2) if wide < 2**31 else -1,
        FieldDescriptor.TYPE_INT64: lambda: wide * dice.choice([1, -1]),
        FieldDescriptor.TYPE_UINT32: lambda: wide % 2**32,
        FieldDescriptor.TYPE_UINT64: lambda: 2 * wide,
        FieldDescriptor.TYPE_FLOAT: lambda: dice.gauss(0, 10) * 10 ** dice.randint(-20, 20),
        FieldDescriptor.TYPE_DOUBLE: lambda: dice.gauss(0, 10) * 10.0 ** dice.randint(-200, 200),
        FieldDescriptor.TYPE_STRING: lambda: "".join(
            dice.choices("ab_ \n\t\"'\\#{é東😀\x7f\x01", k=dice.randrange(6))
        ),
        FieldDescriptor.TYPE_ENUM: lambda: dice.choice(field.enum_type.values).number,
    }
    return makers[field.type]()


def _fill(dice: random.Random, message: Any) -> None:
    for field in message.DESCRIPTOR.fields:
        target = getattr(message, field.name)
        for _ in range(dice.choice([0, 1, 1, 2 if field.is_repeated else 1])):
            if field.message_type and field.message_type.GetOptions().map_entry:
                key, value = field.message_type.fields
                if value.message_type:
                    _fill(dice, target[_random_value(dice, key)])
                else:
                    target[_random_value(dice, key)] = _random_value(dice, value)
            elif field.message_type and field.is_repeated:
                _fill(dice, target.add())
            elif field.message_type:
                target.SetInParent()
                _fill(dice, target)
            elif field.is_repeated:
                target.append(_random_value(dice, field))
            else:
                setattr(message, field.name, _random_value(dice, field))


def random_config(seed: int) -> Any:
    """Any field of tritonclient's message may be in it."""
    config = model_config_pb2.ModelConfig()
    _fill(random.Random(seed), config)
    return config
