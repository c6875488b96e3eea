"""A pytest plugin: `pytest -p tlc.standin.plugin` makes tlc stand in for tilelang."""

from . import install

install()
