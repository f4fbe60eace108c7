"""Frames to embeddings: the extractor, its providers, and finding objects by patch tokens."""
