"""Lua scripts and function libraries. Nothing here imports lupa until a script is compiled."""
