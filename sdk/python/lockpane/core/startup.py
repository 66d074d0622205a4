"""The top level of a plugin runs at build time, when there is no host to call."""

has_started = False
