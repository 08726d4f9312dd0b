"""`sed-tf serve`: detection over HTTP, and live detection over a WebSocket."""
