"""`pip install ./slim`: the whole package, with only the dependencies that detection needs."""

import configparser
import os
from pathlib import Path

from setuptools import setup

os.chdir(Path(__file__).resolve().parents[1])
config = configparser.ConfigParser()
config.read("setup.cfg")
requirements = config["options"]["install_requires"].splitlines()
setup(install_requires=[line for line in requirements if line.endswith("# slim")])
