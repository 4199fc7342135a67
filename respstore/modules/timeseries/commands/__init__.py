"""The module's families of commands, gathered where `Module` looks for them."""

from respstore.modules.timeseries.commands.definitions import series_definitions
from respstore.modules.timeseries.commands.info import series_info
from respstore.modules.timeseries.commands.reads import series_reads
from respstore.modules.timeseries.commands.selecting import series_by_label
from respstore.modules.timeseries.commands.writes import series_writes

__all__ = ["series_by_label", "series_definitions", "series_info", "series_reads", "series_writes"]
