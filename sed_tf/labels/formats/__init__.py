"""A module for each label format that is read or written."""
