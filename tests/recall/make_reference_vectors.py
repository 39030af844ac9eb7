"""Rewrites reference_vectors.json from the models' reference implementation.

Run it in an environment of its own that has sentence-transformers; nothing else needs torch.
"""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer

MODELS = {
    "english": (
        "ibm-granite/granite-embedding-small-english-r2",
        "2ab6fa8ea2d674564defd37171ae19079b864b33",
    ),
    "multilingual": (
        "ibm-granite/granite-embedding-97m-multilingual-r2",
        "d0638e6c9b1f30388df3fd3187951b547c422883",
    ),
}
TEXTS = [
    "checkout retry logic must reopen the connection before retrying",
    "ConnectionResetError in src/pay/client.py:88",
    "Die Rechnung wird immer als PDF verschickt. 修复用户登录超时问题",
    # Longer than the window of the local attention layers.
    " ".join(f"Shard {n} was rebalanced after worker {n * 7} lost its lease." for n in range(16)),
]

vectors = {
    name: SentenceTransformer(repository, revision=revision, model_kwargs={"dtype": "float32"})
    .encode(TEXTS, normalize_embeddings=True)
    .astype(float)
    .round(5)
    .tolist()
    for name, (repository, revision) in MODELS.items()
}
Path(__file__).with_name("reference_vectors.json").write_text(
    json.dumps({"texts": TEXTS, "vectors": vectors}, ensure_ascii=False) + "\n", encoding="utf-8"
)
