"""Finding what is relevant: text analysis, embedding, ranking, the gate and snippets."""
