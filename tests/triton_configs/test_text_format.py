"""A config.pbtxt means to us what it means to tritonclient's own model_config_pb2."""

import subprocess

import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from e2e.helpers import assert_mentions
from support import BINARY
from support.process import PATIENCE_SECONDS, environment
from triton_configs.configs import DOCUMENTED, SPELLINGS, random_config

STYLES = [
    {},
    {"as_one_line": True, "as_utf8": False},
    {"pointy_brackets": True, "use_short_repeated_primitives": True, "as_utf8": True},
    {"force_colon": True, "use_index_order": True},
]


@pytest.fixture
def parse(tmp_path):
    def each_to_a_message_or_a_reason(*texts):
        paths = [tmp_path / str(index) for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        command = [BINARY.parent / "tests/triton_configs/driver", *paths]
        subprocess.run(command, check=True, env=environment(), timeout=PATIENCE_SECONDS)
        return [
            ModelConfig.FromString(wire.read_bytes())
            if wire.exists()
            else wire.with_suffix(".error").read_text()
            for wire in (path.with_suffix(".pb") for path in paths)
        ]

    return each_to_a_message_or_a_reason


@pytest.mark.parametrize("text", DOCUMENTED + SPELLINGS, ids=range(len(DOCUMENTED + SPELLINGS)))
def test_a_form(parse, text):
    assert parse(text) == [text_format.Parse(text, ModelConfig())]


def test_every_field_in_every_style(parse):
    configs = list(map(random_config, range(200)))
    texts = [text_format.MessageToString(each, **STYLES[i % len(STYLES)]) for i, each in enumerate(configs)]
    assert parse(*texts) == configs


def test_a_file_as_people_save_or_type_it(parse):
    text = "# A comment\n" + DOCUMENTED[0]
    saved = [
        "\ufeff" + text,
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        text.replace("  ", "\t"),
        text.replace("  ", "\u00a0"),
        text.replace("}\n    ]", "},\n    ]"),
        text.replace("dims:", "dims"),
        text.replace("A comment", "Café").encode("latin-1"),
    ]
    assert parse(*saved) == [text_format.Parse(text, ModelConfig())] * len(saved)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('name: "a"\nmax_batchsize: 8', ["line 2, column 1", 'did you mean "max_batch_size"']),
        ("input [{ data_type: TYPE_FLOAT32 }]", ["column 21", '"input": "data_type"', "TYPE_FP32"]),
        ('input [{ data_type: "TYPE_FP32" }]', ["no quotation marks"]),
        ("name: model", ["in quotation marks", '"model"']),
        ("name: “a”", ["curly"]),
        ('name: "a\nb"', ["line 1, column 7", "does not end"]),
        ('name: "\\377"', ["UTF-8"]),
        ('name: "\\ud800"', ["UTF-8"]),
        ("max_batch_size: ${batch}", ["placeholder"]),
        ("// a comment", ["begins with #"]),
        ("max_batch_size: 2147483648", ["32 bits"]),
        ("max_batch_size: 1.5", ["whole number"]),
        ("max_batch_size: [8]", ['found "["']),
        ("max_batch_size: 4 max_batch_size: 8", ["given twice"]),
        ("dynamic_batching { max_queue_delay_microseconds: -1 }", ["not negative"]),
        ("dynamic_batching {} sequence_batching {}", ['either "dynamic_batching" or "sequence_batching"']),
        ("input [{ dims: [1 2] }]", ['"," or "]"']),
        ("input { dims: 1", ["end of the file"]),
        ("input { > ", ['"}"']),
        ("}", ["a field's name"]),
        ("input: 3", ['expected "{"']),
        ('{"name": "a"}', ['found "{"']),
    ],
)
def test_a_mistake_is_named(parse, text, words):
    with pytest.raises((text_format.ParseError, ValueError)):
        text_format.Parse(text, ModelConfig())
    assert_mentions(parse(text)[0], *words)


def test_what_only_tritons_own_parser_refuses(parse):
    wide, path = parse('name: "a"'.encode("utf-16"), 'name: "C:\\models"')
    assert "UTF-16" in wide
    assert_mentions(path, "column 10", "backslash")
