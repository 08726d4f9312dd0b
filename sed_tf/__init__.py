"""Polyphonic sound event detection."""
