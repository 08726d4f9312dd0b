"""The one engine that detects, in files, archives and live streams."""
