"""Scoring a model, and tuning its decoding rules."""
