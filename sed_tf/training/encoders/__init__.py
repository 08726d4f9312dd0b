"""Adding pretrained encoders to a trained log-mel network: their heads, and the fusion."""
