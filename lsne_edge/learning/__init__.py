"""Learning from embeddings alone, in NumPy: mixtures, the frozen base, its expansion, novelty."""
