"""From stored features to a finished model."""
