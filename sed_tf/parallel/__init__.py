"""Per-recording work on all of one machine's cores, or on Apache Beam."""
