"""The release number, which setup.cfg reads."""

VERSION = "0.2.0.dev0"
