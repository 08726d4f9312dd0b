"""The model folder, and the recipes, windows and decoding rules that it records."""
