"""The SDK for lockpane plugins. `lockpane.imports` has a module for each interface that a plugin can call."""
