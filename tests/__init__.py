"""The tests, by component. CONTRIBUTING.md says how to run each part."""
