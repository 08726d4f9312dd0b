"""The stored features: their manifest, shards and statistics."""
