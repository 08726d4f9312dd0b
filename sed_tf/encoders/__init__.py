"""Frozen pretrained networks: samples in, embeddings out.

`sources.load_encoder` turns a name such as `yamnet` into an `Embedder`. Each kind of encoder has a
file here with one function, which converts its makers' weights to a network that runs without
TensorFlow. Features and models store that network, so they need no download.
"""
