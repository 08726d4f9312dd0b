"""Keras layers and builders, and the set-up of their back end."""
