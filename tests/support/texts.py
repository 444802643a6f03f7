"""Lays out texts, as lists of token ids, for the padded and the packed methods of a Hugging Face encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .wire import Array


@dataclass
class Text:
    ids: Array
    types: Array


def padded_inputs(texts: Sequence[Text], pad_id: int, has_types: bool) -> dict[str, Array]:
    longest = max(len(text.ids) for text in texts)

    def stack(rows: Sequence[Array], filler: int = 0) -> Array:
        return np.array(
            [np.pad(row, (0, longest - len(row)), constant_values=filler) for row in rows], np.int64
        )

    inputs = {
        "input_ids": stack([text.ids for text in texts], pad_id),
        "attention_mask": stack([np.ones_like(text.ids) for text in texts]),
    }
    return inputs | ({"token_type_ids": stack([text.types for text in texts])} if has_types else {})


def packed_inputs(texts: Sequence[Text], tokens: int, slots: int) -> dict[str, Array]:
    def fill(values: Array, size: int) -> Array:
        return np.pad(values, (0, size - len(values))).astype(np.int32)

    return {
        "input_ids": fill(np.concatenate([text.ids for text in texts]), tokens),
        "token_type_ids": fill(np.concatenate([text.types for text in texts]), tokens),
        "lengths": fill(np.array([len(text.ids) for text in texts]), slots),
    }


def without_padding(output: Array, texts: Sequence[Text]) -> Array:
    """The rows of the texts' own tokens, end to end."""
    return np.concatenate([rows[: len(text.ids)] for rows, text in zip(output, texts, strict=True)])
