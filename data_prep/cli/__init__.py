"""Commands of the offline stage."""
