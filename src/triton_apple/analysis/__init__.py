"""What is worked out about a kernel before any code is written. Nothing here changes the IR."""
