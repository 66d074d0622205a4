"""What the generated bindings are built on. A plugin has no need to import it."""
