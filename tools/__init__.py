"""Programs that check the product: stand-ins for hardware, differential tests and other people's suites."""
