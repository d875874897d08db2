"""Programs that run under each Triton. Each prints its readings as `name value` lines."""
