"""Texts in many scripts for the real text models, and where those models come from."""

from pathlib import Path

from huggingface_hub import snapshot_download

from support.questions import Question

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

SHORT = [
    "The ferry to Tallinn leaves at nine, and Maria Lindqvist of Nordic Rail was on it.",
    "",
    " \tWhat a dull, overlong film!\r\n",
    "Der Bäcker in Köln öffnet früh; l'été à Besançon était très chaud. İstanbul ΟΔΟΣ",
    "Москва находится далеко от моря, сказал Иван Петров.",
    "東京の地下鉄はとても混んでいます。北京今天下雨了。",
    "서울에서 부산까지 기차로 갑니다",
    "ذهب أحمد إلى القاهرة يوم الجمعة. שלום עולם",
    "दिल्ली में आज बहुत गर्मी है। กรุงเทพมีรถติดมาก",
    "\uff46\uff55\uff4c\uff4c width ﬁgures ① ½ e\u0301 👩\u200d👩\u200d👧 \u200b\x00\ufffd [SEP] </s> <mask> "
    + "x".ljust(121, "y"),
]
# Both are past every model's limit.
LONG = [
    " ".join(f"On day {day}, Anna Berg rowed from Oslo to the next island and slept." for day in range(60)),
    " ".join(SHORT[3:9] * 12),
]
TEXTS = [*SHORT, *LONG]
EMBED = Question("embed", TEXTS)


def snapshot(name: str) -> Path:
    """The model's folder of links in the Hugging Face cache, with no export in it."""
    files = ["*.json", "vocab.txt", "model.safetensors"]
    return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["onnx/*", "openvino/*"]))
