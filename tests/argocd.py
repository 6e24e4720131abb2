"""Runs the shipped health checks as Argo CD does: in Lua 5.1, without the string, math and io libraries."""

import yaml
from lupa.lua51 import LuaRuntime

from tests.lab.paths import CHECKOUT

SCRIPTS = yaml.safe_load((CHECKOUT / "examples/argocd/health.yaml").read_text())["data"]


def health(item):
    """The status and its message."""
    lua = LuaRuntime()
    lua.execute("string, math, io, debug, python = nil; getmetatable('').__index = nil")
    lua.globals().obj = lua.table_from(item, recursive=True)
    result = lua.execute(SCRIPTS[f"resource.customizations.health.hostfit.io_{item['kind']}"])
    return result.status, result.message
